// Labelling from the keyboard.

import { address, get, idFrom, post } from "./api.js";
import { counted, el, examples, field, fill, loader, option, percent, picture, route, state } from "./dom.js";
import { action, complain, say } from "./messages.js";
import { LabelQueue } from "./label_queue.js";
import { score } from "./teach.js";

let lastColumn;

export function label(root, given, collection, signal) {
  const own = collection.columns.filter((name) => !/^folder\d+$/.test(name));
  const column = (lastColumn = given.column ?? lastColumn ?? own.find((name) => name !== "folder") ?? own[0] ?? "label");
  const queue = new LabelQueue(column, Boolean(given.review), given.image && idFrom(given.image));
  const [stage, count, known] = [el(".stage"), el("span.count"), el("datalist", { id: "known" })];
  const load = loader(stage);
  const typed = el("input", { list: "known", placeholder: "Type a label", ariaLabel: "Label", maxLength: 200, autocapitalize: "off" });
  let choices = [];

  const next = () => load(queue.current ? null : "Choosing an image…", () => queue.ready(), draw);
  const listKnown = () => get("labels/values", { column }).then((counts) => fill(known, Object.keys(counts).map((value) => option(value))));

  function enter(value) {
    if (!queue.current || value === undefined) return;
    if (value && ![...known.options].some((each) => each.value === value)) known.append(option(value));
    queue.enter(value).catch((error) => (complain(error), next()));
    next();
  }
  const skip = () => queue.current && (queue.skip(), next());
  const back = () => queue.canUndo && (queue.undo().catch(complain), next());

  function draw() {
    typed.value = "";
    typed.blur();
    fill(count, `${queue.labelled.toLocaleString()} labelled, ${queue.waiting.toLocaleString()} ${given.review ? "unchecked" : "to go"}`);
    const undo = el("button", { onclick: back, disabled: !queue.canUndo }, el("kbd", "←"), "Undo");
    if (!queue.current) return fill(stage, el(".empty", finished(), queue.canUndo && undo));
    const { image, votes, examples: near } = queue.current;
    const present = Object.hasOwn(image.labels, queue.column) ? image.labels[queue.column] : null;
    const shares = new Map(Object.entries(votes).sort(([, one], [, other]) => other - one));
    const unsuggested = [...known.options].map((each) => each.value);
    choices = [...new Set([present ?? [], ...shares.keys(), ...unsuggested.length <= 9 ? unsuggested : []].flat())].slice(0, 9);
    const buttons = choices.map((value, at) => {
      const note = [value === present && "now", shares.has(value) && percent(shares.get(value))].filter(Boolean).join(", ");
      return el("button.choice", { onclick: () => enter(value) }, el("kbd", `${at + 1}`), el("span", value), el("small", note));
    });
    const form = el("form", { onsubmit: (event) => (event.preventDefault(), enter(typed.value.trim() || choices[0])) }, typed, el("button", "Save"));
    const erase = image.entered.includes(queue.column) && el("button", { onclick: () => enter(null) }, "Remove my label");
    fill(stage,
      el("figure.large", picture(image, 640), el("figcaption", el("a", { href: route("search", { image: image.id }) }, image.path))),
      el(".choices",
        !choices.length && el("p", "Type the first label. Suggestions follow."),
        buttons, form,
        el(".buttons", undo, el("button", { onclick: skip }, "Skip", el("kbd", "→")), erase),
        el("p.hint.keys", "A digit picks a label, and Enter the first. Any letter starts a new one; / starts one with a digit."),
      ),
      near.length > 0 && el(".near", el("h2", "Nearest labelled images"), examples(near, queue.column)),
    );
  }

  function finished() {
    if (queue.skipped.size) return state(`${counted(queue.skipped.size, "image")} skipped`, "Reload the page to see them again.");
    if (given.review) return state("Nothing left to check", "Only labels from folders and tables are checked here. Export the labels, or learn from them.");
    const review = el("a", { href: route("label", { column, review: 1 }) }, "check the most doubtful ones");
    return state(`Every image has a label in “${column}”`, "Name a new column above, or ", review, ".");
  }

  addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (target === typed && key === "Escape") (typed.value = ""), typed.blur();
    if (target.matches("input:not([type=checkbox]), select") || event.altKey || event.metaKey || event.ctrlKey) return;
    const pressing = target.matches("a, button, input") && (key === "Enter" || key === " ");
    if (/^\p{L}$/u.test(key)) return typed.focus();
    const act = /^[1-9]$/.test(key)
      ? () => enter(choices[key - 1])
      : { Enter: () => enter(choices[0]), ArrowRight: skip, ArrowLeft: back, "/": () => typed.focus() }[key];
    if (!act || pressing) return;
    event.preventDefault();
    if (!event.repeat) act();
  }, { signal });

  const columns = el("input", { value: column, list: "columns", maxLength: 200, autocapitalize: "off" });
  const review = el("input", { type: "checkbox", checked: Boolean(given.review) });
  columns.onchange = review.onchange = () => {
    location.hash = route("label", { column: columns.value.trim() || column, review: review.checked && 1, image: !queue.canUndo && given.image });
  };
  const learn = action(async () => {
    await queue.stored;
    say(`${score(await post("learn", { target: column, kind: "class" }))} Search can undo it.`);
  });
  const exported = action(async () => (await queue.stored, el("a", { href: address("labels.csv"), download: "" }).click()));
  fill(root,
    el(".bar",
      field("Column", columns), el("datalist", { id: "columns" }, own.map((name) => option(name))),
      el("label.field", review, "Check existing labels"), count,
      el("button", { onclick: learn, title: "Make search follow these labels, as classes" }, "Learn from labels"),
      el("button", { onclick: exported }, "Export CSV"),
    ),
    stage, known,
  );
  document.activeElement.blur();
  load("Choosing an image…", () => Promise.all([queue.ready(), listKnown()]), draw);
}
