// Groups of copies side by side.

import { get, put } from "./api.js";
import { counted, el, fill, loader, pathText, picture, route, state } from "./dom.js";
import { action } from "./messages.js";

const STEP = 8;
const KINDS = { identical: "Identical file", "same-pixels": "Same pixels", edited: "Edited", similar: "Only alike" };

export function copies(root, given, collection) {
  const similar = Boolean(given.similar);
  const [groups, foot, count] = [el(".groups"), el(".foot"), el("span.count")];
  const load = loader(foot);
  const toggle = el("input", { type: "checkbox", checked: similar });
  toggle.onchange = () => (location.hash = route("copies", { similar: toggle.checked && 1 }));

  function more(offset) {
    const text = offset ? "Loading…" : `Comparing ${counted(collection.images, "image")}. Only the first time is slow.`;
    load(text, () => get("copies", { offset, limit: STEP, similar }), (page) => {
      groups.append(...page.groups.map(row));
      fill(count, page.total > 0 && [el("b", counted(page.total, "group")), el("span.hint", " “lookalike dupes --move-to” moves copies away, and heeds your verdicts.")]);
      const advice = similar ? "Add images and press Sync to look again." : "Tick the box above to see pictures that are only alike.";
      fill(foot, page.total ? offset + STEP < page.total && el("button.more", { onclick: () => more(offset + STEP) }, "Show more") : state("No copies", advice));
    });
  }

  fill(root, el(".bar", el("label.field", toggle, "Also pictures that are only alike"), count), groups, foot);
  more(0);
}

function row({ keep, reason, label_conflicts, count, copies: members }) {
  const conflicts = Object.entries(label_conflicts).map(([column, values]) => `${column}: ${values.join(" / ")}`);
  const cards = members.map((copy) => card(copy.image, KINDS[copy.kind], copy.edits.join(", "), copy.kind !== "identical" && verdict(keep, copy)));
  return el("article",
    conflicts.length > 0 && el("p.warning", `Labels disagree. ${conflicts.join("; ")}`),
    el(".tiles.wide", card(keep, "Keep", reason), cards),
    count > members.length && el("p.hint", `${members.length} of ${count.toLocaleString()} copies are shown. “lookalike dupes” lists them all.`),
  );
}

function card(image, heading, note, button) {
  const size = image.bytes < 1e6 ? `${Math.ceil(image.bytes / 1e3)} kB` : `${(image.bytes / 1e6).toFixed(1)} MB`;
  const facts = [image.width && `${image.width} × ${image.height}`, size].filter(Boolean).join(", ");
  const link = el("a", { href: route("search", { image: image.id }) }, picture(image, 384));
  return el("figure.tile", link, el("figcaption", el("b", heading, note && el("i", ` · ${note}`)), el("span", pathText(image.path)), el("small", facts)), button);
}

function verdict(keep, { image, kind }) {
  const same = kind === "similar";
  const button = el(`button.${same ? "same" : "different"}`, { ariaPressed: false }, same ? "Is a copy" : "Not a copy");
  button.onclick = action(async () => {
    const pressed = button.ariaPressed !== "true";
    await put("copies/verdicts", { first: keep.id, second: image.id, same: pressed ? same : null });
    button.ariaPressed = pressed;
  });
  return el(".verdict", button);
}
