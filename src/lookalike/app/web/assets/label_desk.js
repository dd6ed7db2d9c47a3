// One image after another, labelled from the keyboard or by a click.

import { get } from "./api.js";
import { counted, el, examples, fill, loader, option, percent, picture, route, state } from "./dom.js";
import { LabelQueue } from "./label_queue.js";
import { complain, say } from "./messages.js";

const SIDE = 640;
const MOST_CHOICES = 9;

export function labelDesk(column, review, first, signal) {
  const queue = new LabelQueue(column, review, first, tell);
  const known = new Set();
  let choices = null; // Null while no image is shown, so that none is labelled unseen.

  // The controls stay in place between images, which keeps the focus and what is being typed.
  const typed = el("input", { list: "known", placeholder: "Type a label", ariaLabel: "Label", maxLength: 200 });
  typed.autocapitalize = "off";
  const undo = el("button", { onclick: back }, el("kbd", "←"), "Undo");
  const erase = el("button", { onclick: () => enter(null) }, "Remove my label");
  const [count, subject, near] = [el("span.count"), el(".shown"), el(".near")];
  const [list, hint, completions] = [el(".choices"), el("p.hint.keys"), el("datalist", { id: "known" })];
  const controls = el(".controls", { hidden: true },
    el(".buttons", undo, el("button", { onclick: skip }, "Skip", el("kbd", "→")), erase),
    list, el("form", { onsubmit: submit }, typed, el("button", "Save")), hint, completions,
  );
  // After a click on Undo, Enter must label the image and not undo another.
  controls.onclick = ({ detail, target }) => {
    if (detail) target.closest("button")?.blur();
  };
  const load = loader(subject);

  /** Where labels are numbers, 3 must mean the label 3 and not the third choice. */
  const digitsPick = () => known.size > 0 && ![...known].some((value) => /^[-+.]?\d/.test(value));

  function know(value) {
    if (!known.has(value)) completions.append(option(value));
    known.add(value);
  }

  function next(work = () => queue.ready()) {
    choices = null;
    typed.value = "";
    typed.blur();
    fill(list);
    fill(near);
    load("Choosing an image…", work, draw);
  }

  function enter(value) {
    if (!choices || value === undefined) return;
    if (value && !known.has(value)) {
      const twin = [...known].find((other) => other.toLowerCase() === value.toLowerCase());
      if (twin) say(`“${value}” and “${twin}” count as two labels. Press Undo if that was a slip.`);
      know(value);
    }
    queue.enter(value).catch(complain);
    next();
  }

  function submit(event) {
    event.preventDefault();
    if (choices && typed.value.trim()) enter(typed.value.trim());
    else typed.select(); // Whatever is typed next replaces it.
  }

  function skip() {
    if (!choices) return;
    queue.skip();
    next();
  }

  function back() {
    if (!queue.canUndo) return;
    queue.undo().catch(complain);
    next();
  }

  function tell() {
    const [labelled, waiting] = [queue.labelled.toLocaleString(), queue.waiting.toLocaleString()];
    fill(count, `${labelled} labelled, ${waiting} ${review ? "unchecked" : "to go"}`);
    undo.disabled = !queue.canUndo;
    if (queue.upcoming) picture(queue.upcoming.image, SIDE).loading = "eager";
  }

  function draw() {
    tell();
    controls.hidden = !queue.current;
    if (!queue.current) {
      return fill(subject, el(".empty", finished(), queue.canUndo && el("button", { onclick: back }, "Undo")));
    }
    const { image, votes, examples: voters } = queue.current;
    // An image that waits for a label can only have a table's mark for none, such as N/A.
    const present = review || image.id === first ? image.labels[queue.column] : null;
    const voted = Object.keys(votes).sort((one, other) => votes[other] - votes[one]);
    const others = known.size <= MOST_CHOICES ? [...known] : [];
    choices = [...new Set([present ?? [], voted, others].flat())].slice(0, MOST_CHOICES);
    const numbered = digitsPick();
    fill(list, choices.map((value, at) => {
      const notes = [value === present && "now", value in votes && percent(votes[value])];
      // The second half of a double click would fall on the next image.
      const onclick = ({ detail }) => detail === 2 || enter(value);
      const key = numbered ? `${at + 1}` : at === 0 && "↵";
      const note = el("small", notes.filter(Boolean).join(", "));
      return el("button.choice", { onclick }, el("kbd", key), el("span", value), note);
    }), !choices.length && el("p", "Type the first label. Suggestions follow."));
    fill(hint, numbered
      ? "A digit picks a label, and Enter the first. Or just type one; press / first if it starts with a digit."
      : `Just type a label, and press Enter.${choices.length ? " Enter alone gives the first." : ""}`);
    erase.hidden = !image.entered.includes(queue.column);
    const link = el("a", { href: route("search", { image: image.id }) }, image.path);
    fill(subject, el("figure.large", picture(image, SIDE), el("figcaption", link)));
    subject.scrollIntoView({ block: "nearest" });
    if (voters.length) fill(near, el("h2", "Nearest labelled images"), examples(voters, queue.column));
  }

  function finished() {
    if (queue.skipped.size) {
      return state(`${counted(queue.skipped.size, "image")} skipped`, "Reload the page to see skipped images again.");
    }
    if (review) {
      const advice = "Only labels from folders and tables are checked here. Export the labels, or learn from them.";
      return state("Nothing left to check", advice);
    }
    const check = el("a", { href: route("label", { column, review: 1 }) }, "check the most doubtful ones");
    return state(`Every image has a label in “${queue.column}”`, "Name a new column above, or ", check, ".");
  }

  function commandFor(key) {
    if (/^[1-9]$/.test(key) && digitsPick()) return () => enter(choices?.[key - 1]);
    return { Enter: () => enter(choices?.[0]), ArrowRight: skip, ArrowLeft: back, "/": () => typed.focus() }[key];
  }

  function press(event) {
    const { key, target, altKey } = event;
    if (target === typed && key === "Escape" && !event.isComposing) {
      typed.value = "";
      typed.blur();
    }
    if (target.matches("input:not([type=checkbox]), select")) return;
    if (key === "Enter" && target.matches("a, button")) return;
    // Many keyboards make letters such as ż with Option, or with AltGr, which Windows reports as Ctrl and Alt.
    const plain = !(altKey || event.ctrlKey || event.metaKey) || (altKey && /^[^\0-\x7f]$/u.test(key));
    const command = plain && commandFor(key);
    if (command) {
      event.preventDefault();
      if (!event.repeat) command();
    } else if ((plain && /^\S$/u.test(key)) || key === "Dead" || key === "Process") {
      typed.focus();
    }
  }

  addEventListener("keydown", press, { signal });
  next(async () => {
    const [counts] = await Promise.all([get("labels/values", { column }), queue.ready()]);
    Object.keys(counts).forEach(know);
  });
  return { queue, count, stage: el(".stage", subject, controls, near) };
}
