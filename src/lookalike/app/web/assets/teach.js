// Learning, its score, and undoing it.

import { get, post } from "./api.js";
import { counted, el, fill } from "./dom.js";
import { complain } from "./messages.js";

export function score({ method, measure, before, after }) {
  if (before == null) return "Learned. For a score, mark both same and different results.";
  if (method === "plain" && before === after) {
    return `Nothing beat the plain distance: held-out ${measure} ${before.toFixed(2)}.`;
  }
  return `Held-out ${measure}: ${before.toFixed(2)} before, ${after.toFixed(2)} after.`;
}

/** Call `refresh` after a verdict. */
export function teacher(collection, reranked) {
  const [summary, ranking, outcome] = [el("p"), el("p.hint"), el("p.outcome", { role: "status" })];
  const learn = el("button.primary", { onclick: () => change("learn", "Learning…", score) }, "Learn");
  const undo = el("button", "Undo");
  undo.onclick = () => change("learn/undo", "Undoing…", () => "Undone. Your verdicts are kept.");
  let busy = false;
  let latest;

  async function refresh() {
    const mine = (latest = get("collection").catch(() => collection));
    const answer = await mine;
    if (mine === latest) collection = answer;
    draw();
  }

  async function change(path, doing, told) {
    busy = true;
    draw();
    fill(outcome, doing);
    try {
      fill(outcome, told(await post(path)));
      await reranked();
    } catch (error) {
      fill(outcome);
      complain(error);
    }
    busy = false;
    await refresh();
  }

  function draw() {
    const { verdicts, learned, can_undo, feature } = collection;
    fill(summary, verdicts
      ? `${counted(verdicts, "verdict")} so far.`
      : "Mark results as the same kind of thing or different, then press Learn.");
    fill(ranking, learned?.in_use
      ? `Ranked by ${feature}, as learned from ${learned.target}.`
      : `Ranked by the plain distance of ${feature}.`);
    learn.disabled = busy || !verdicts;
    undo.disabled = busy || !can_undo;
  }

  draw();
  return { node: el(".teach", summary, el(".buttons", learn, undo), outcome, ranking), refresh };
}
