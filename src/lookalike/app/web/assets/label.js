// The view for labelling: choosing a column, and what to do with its labels.

import { address, get, idFrom, post } from "./api.js";
import { el, field, fill, option, route } from "./dom.js";
import { labelDesk } from "./label_desk.js";
import { action, say } from "./messages.js";
import { score } from "./teach.js";

let lastColumn;

export function label(root, given, collection, signal) {
  const own = collection.columns.filter((name) => !/^folder\d+$/.test(name));
  const column = given.column ?? lastColumn ?? own.find((name) => name !== "folder") ?? own[0] ?? "label";
  lastColumn = column;
  const desk = labelDesk(column, Boolean(given.review), given.image && idFrom(given.image), signal);

  const columns = el("input", { value: column, list: "columns", maxLength: 200, autocapitalize: "off" });
  const review = el("input", { type: "checkbox", checked: Boolean(given.review) });
  columns.onchange = review.onchange = () => {
    const image = !desk.queue.canUndo && given.image;
    location.hash = route("label", { column: columns.value.trim() || column, review: review.checked && 1, image });
  };
  const learn = action(async () => {
    say(`${score(await post("learn", { target: column, kind: "class" }))} Search can undo it.`);
  });
  const exported = action(async () => {
    await get("activity"); // It follows the last label, and fails aloud if the server is gone.
    el("a", { href: address("labels.csv"), download: "" }).click();
  });
  fill(root,
    el(".bar",
      field("Column", columns), el("datalist", { id: "columns" }, own.map((name) => option(name))),
      el("label.field", review, "Check existing labels"), desk.count,
      el("button", { onclick: learn, title: "Make search follow these labels, as classes" }, "Learn from labels"),
      el("button", { onclick: exported }, "Export CSV"),
    ),
    desk.stage,
  );
  document.activeElement.blur();
}
