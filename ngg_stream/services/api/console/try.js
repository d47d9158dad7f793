// Type a post, and see its scores and the evidence for any of them.

import { call } from "./api.js";
import { REASONS, byId, element, ranked, reporting, scoreButton } from "./page.js";

const TYPING_PAUSE_MILLISECONDS = 250;
const FAINTEST_SHOWN = 0.15; // of the strongest weight
let timer;
let latest = 0;

export const showTry = () => byId("text").focus();

async function label(chosen) {
  const turn = ++latest;
  const post = { text: byId("text").value };
  if (!post.text.trim()) {
    byId("scores").replaceChildren();
    byId("verdict").textContent = "They appear as you type.";
    byId("evidence-card").hidden = true;
    return;
  }
  const record = await call("label", post);
  const query = chosen === undefined ? "" : `?${new URLSearchParams({ label: chosen })}`;
  const explanation = await call(`explain${query}`, post);
  if (turn !== latest) return; // a slow answer must not replace a newer one

  const given = record.labels.length ? `Labelled ${record.labels.join(", ")}.` : "No label applies.";
  byId("verdict").textContent = `${REASONS[record.reason] ?? given} Pick a score to see why.`;
  byId("scores").replaceChildren(
    ...ranked(record).map(([name, score]) =>
      scoreButton(name, score, name === explanation.label, () => label(name)),
    ),
  );
  byId("explained").textContent = explanation.label;
  byId("evidence").replaceChildren(...highlighted(post.text, explanation.spans));
  byId("evidence-card").hidden = false;
}

function* highlighted(text, spans) {
  const points = Array.from(text); // spans count code points, and strings count UTF-16 units
  const strongest = Math.max(0.5, ...spans.map((span) => Math.abs(span.weight)));
  let done = 0;
  for (const { start, end, weight } of spans) {
    const strength = Math.abs(weight) / strongest;
    if (strength < FAINTEST_SHOWN) continue;
    yield points.slice(done, start).join("");
    const mark = element("mark", weight > 0 ? "for" : "against", points.slice(start, end).join(""));
    mark.style.setProperty("--strength", 0.08 + 0.5 * strength);
    mark.title = `${weight > 0 ? "+" : ""}${weight.toFixed(2)} log-odds`;
    yield mark;
    done = end;
  }
  yield points.slice(done).join("");
}

byId("text").oninput = () => {
  clearTimeout(timer);
  timer = setTimeout(reporting(label), TYPING_PAUSE_MILLISECONDS);
};
