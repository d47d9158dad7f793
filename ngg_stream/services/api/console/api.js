// Calls to the API. The token lasts as long as the tab, and is sent only in a header.

import { byId } from "./page.js";

export const keepToken = (token) => sessionStorage.setItem("token", token);

/** GET, or POST if there is a body. Throws an Error whose message can be shown. */
export async function call(path, body) {
  const token = sessionStorage.getItem("token");
  const request = { headers: token ? { Authorization: `Bearer ${token}` } : {} };
  if (body !== undefined) {
    request.method = "POST";
    request.headers["Content-Type"] = "application/json";
    request.body = JSON.stringify(body);
  }
  const response = await fetch(`v1/${path}`, request).catch(() => {
    throw new Error("The API does not answer.");
  });
  if (response.ok) return response.json();

  if (response.status === 401) byId("sign-in").hidden = false;
  const { detail } = await response.json().catch(() => ({}));
  throw new Error(typeof detail === "string" ? detail : `The API answered ${response.status}.`);
}
