// Trying the detector, segmenter or tracker that `--model` names.

import { idFrom, post } from "./api.js";
import { browse } from "./browse.js";
import { el, field, fill, loader, percent, picture, state } from "./dom.js";
import { chooser } from "./uploads.js";

export function model(root, given, collection, signal) {
  if (!collection.model) {
    const advice = "Start “lookalike serve” with --model and a detector, segmenter or tracker.";
    return fill(root, state("No model is loaded", advice));
  }
  if (!given.image) return browse(root, given, collection, signal, "model");
  const image = idFrom(given.image);
  const stage = el(".stage");
  const load = loader(stage);
  const least = el("input", { type: "number", min: 0, max: 1, step: 0.05 });
  const shown = el("input", { type: "checkbox", checked: true });

  function run() {
    const min_score = least.value === "" ? null : Math.min(1, Math.max(0, least.value));
    load(`Running the ${collection.model}…`, () => post("model", { image, min_score }, signal), (trial) => {
      if (trial.min_score != null) least.value = Number(trial.min_score.toFixed(3));
      const overlay = el("img", { src: trial.overlay, alt: "The image with what was found" });
      const figure = el("figure.large");
      shown.onchange = () => fill(figure, shown.checked ? overlay : picture({ id: image }, 1024));
      shown.onchange();
      const advice = collection.model === "detector"
        ? "Lower the minimum score, or try another image."
        : "Try an image that shows more of the target.";
      const rows = trial.objects.map((found) => el("li", el("span", found.label), el("small", measure(found))));
      fill(stage, figure, rows.length ? el("ul.objects", rows) : state("Nothing found", advice));
    });
  }

  least.onchange = run;
  fill(root,
    el(".bar",
      el("a", { href: "#model" }, "← Pick another"),
      el("label.field", shown, "Overlay"),
      collection.model === "detector" && field("Minimum score", least),
      el("span.count"), chooser(),
    ),
    stage,
  );
  run();
}

function measure({ score, share, inliers }) {
  if (score != null) return score.toFixed(2);
  return share != null ? `${percent(share)} of the pixels` : `${inliers} landmarks`;
}
