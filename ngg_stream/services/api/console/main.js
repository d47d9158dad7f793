// Shows the view that the address names.

import { call, keepToken } from "./api.js";
import { byId, counted, reporting } from "./page.js";
import { showQuality } from "./quality.js";
import { showReview } from "./review.js";
import { showTry } from "./try.js";
import { showVersions } from "./versions.js";

const VIEWS = { try: showTry, review: showReview, quality: showQuality, versions: showVersions };
const SUMMARY_MILLISECONDS = 5000;

async function summarise() {
  const status = await call("status");
  const size = `${counted(status.serving.length, "label")} · ${counted(status.learned, "post")}`;
  byId("summary").textContent = status.serving.length ? `${size} learned` : "No model yet";
  return status;
}

const show = reporting(async () => {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) {
    keepToken(token);
    history.replaceState(null, "", "#try"); // so that a copied address does not carry it
  }
  const current = Object.keys(VIEWS).find((name) => location.hash === `#${name}`) ?? "try";
  for (const name of Object.keys(VIEWS)) {
    byId(`${name}-view`).hidden = name !== current;
    document.querySelector(`nav a[href="#${name}"]`).ariaCurrent = name === current;
  }
  await VIEWS[current](await summarise());
});

byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  keepToken(byId("token").value.trim());
  event.target.reset();
  event.target.hidden = true;
  show();
};
addEventListener("hashchange", show);
setInterval(() => {
  if (document.hidden) return;
  summarise().catch(() => (byId("summary").textContent = "Status unavailable"));
}, SUMMARY_MILLISECONDS);
show();
