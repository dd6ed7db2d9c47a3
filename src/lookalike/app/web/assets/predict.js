// A label predicted for the query, with the examples behind it.

import { post } from "./api.js";
import { el, examples, fill, loader, option, percent } from "./dom.js";

/** The controls. The answer goes in `place`. */
export function predictor(collection, query, place, signal) {
  if (!collection.columns.length || collection.masked) return null;
  const columns = el("select", { ariaLabel: "Column to predict" }, collection.columns.map((name) => option(name)));
  const kinds = el("select", { ariaLabel: "What its values are" },
    option("", "automatically"), option("class", "as a class"),
    option("number", "as a number"), option("angle", "as an angle"),
  );
  const load = loader(place);
  columns.onchange = () => {
    kinds.hidden = /^folder\d*$/.test(columns.value);
    kinds.value = "";
  };
  columns.onchange();

  const predict = () => load("Predicting. The first time, a rule is chosen on held-out examples…", ask, show);
  kinds.onchange = predict;

  function ask() {
    return post("predict", { ...query, target: columns.value, kind: kinds.value || null }, signal).catch((error) => {
      throw new Error(error.message.replace(/add --as .*/, "choose above how to read it"));
    });
  }

  function show(found) {
    const [[column, guess]] = Object.entries(found.guess);
    const margin = found.margin[column];
    const answer = margin == null ? guess : `${Number(guess.toPrecision(4))} ± ${Number(margin.toPrecision(2))}`;
    const verdict = found.prediction
      ? [el("b", answer), ` with ${percent(found.confidence)} confidence`]
      : [el("b", "Unknown"), `: it is unlike every example. The nearest guess is ${answer}`];
    const close = el("button", { onclick: () => fill(place) }, "Close");
    const heading = el(".bar", el("p", `${column}: `, verdict, ". The nearest examples:"), close);
    fill(place, heading, examples(found.examples, column));
  }

  return el(".predict", el("button", { onclick: predict }, "Predict"), columns, kinds);
}
