// Learning, its score, and undoing it.

import { get, post } from "./api.js";
import { counted, el, fill } from "./dom.js";
import { action } from "./messages.js";

export function score({ method, measure, before, after }) {
  if (before == null) return "Learned. For a score, mark both same and different results.";
  if (method === "plain" && before === after) return `Nothing beat the plain distance: held-out ${measure} ${before.toFixed(2)}.`;
  return `Held-out ${measure}: ${before.toFixed(2)} before, ${after.toFixed(2)} after.`;
}

/** `after` runs a change once the earlier ones have been stored, so that Learn sees every verdict. */
export function teacher(collection, reranked) {
  const node = el(".teach");
  const [summary, ranking, outcome] = [el("p"), el("p.hint"), el("p.outcome", { role: "status" })];
  let stored = Promise.resolve();

  function after(change) {
    const done = stored.then(change).then(async (result) => ((collection = await get("collection")), draw(), result));
    stored = done.catch(() => {});
    return done;
  }

  const button = (selector, text, doing, change, told) => el(selector, {
    onclick: async (event) => {
      await action(async () => {
        fill(outcome, doing);
        const result = await after(change).finally(() => fill(outcome));
        fill(outcome, told(result));
        await reranked();
      })(event);
      draw();
    },
  }, text);
  const learn = button("button.primary", "Learn", "Learning…", () => post("learn"), score);
  const undo = button("button", "Undo", "Undoing…", () => post("learn/undo"), () => "Undone. Your verdicts are kept.");

  function draw() {
    const { verdicts, learned, can_undo, feature } = collection;
    fill(summary, verdicts ? `${counted(verdicts, "verdict")} so far.` : "Mark results as the same kind of thing or different, then press Learn.");
    fill(ranking, learned?.in_use ? `Ranked by ${feature}, as learned from ${learned.target}.` : `Ranked by the plain distance of ${feature}.`);
    learn.disabled = !verdicts;
    undo.disabled = !can_undo;
  }

  draw();
  return { node: fill(node, summary, el(".buttons", learn, undo), outcome, ranking), after };
}
