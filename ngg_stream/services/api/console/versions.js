// The kept versions, and going back to one.

import { call } from "./api.js";
import { byId, element, percent, reporting, tableRow } from "./page.js";

const TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export async function showVersions() {
  const versions = (await call("versions")).sort((a, b) => b.version - a.version);
  byId("kept").replaceChildren(
    ...versions.map((kept) =>
      tableRow(
        kept.version, element("span", `state ${kept.state}`, kept.state), kept.cause,
        TIME.format(kept.trained_at * 1000), kept.posts, kept.labels,
        percent(kept.micro_f1), percent(kept.macro_f1),
        kept.state === "serving" ? "" : rollbackButton(kept.version),
      ),
    ),
  );
}

function rollbackButton(version) {
  const button = element("button", "", "Roll back");
  button.onclick = reporting(async () => {
    const question =
      `Serve version ${version}, with the posts that it had? ` +
      "The model as it is now is kept as a version.";
    if (!confirm(question)) return;
    button.disabled = true;
    byId("rolled-back").textContent = "";
    try {
      await call("rollback", { version });
    } finally {
      button.disabled = false;
    }
    await showVersions();
    byId("rolled-back").textContent = `Rolled back to version ${version}.`;
  });
  return button;
}
