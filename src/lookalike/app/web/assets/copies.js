// Groups of copies side by side.

import { get, put } from "./api.js";
import { counted, el, fill, loader, pathText, picture, route, state } from "./dom.js";
import { action } from "./messages.js";

const STEP = 8;
const KINDS = { identical: "Identical file", "same-pixels": "Same pixels", edited: "Edited", similar: "Only alike" };

export function copies(root, given, collection, signal) {
  const similar = Boolean(given.similar);
  const [groups, foot, count] = [el(".groups"), el(".foot"), el("span.count")];
  const load = loader(foot);
  const toggle = el("input", { type: "checkbox", checked: similar });
  toggle.onchange = () => (location.hash = route("copies", { similar: toggle.checked && 1 }));

  function more(offset) {
    const comparing = `Comparing ${counted(collection.images, "image")}. Only the first time is slow.`;
    load(offset ? "Loading…" : comparing, () => get("copies", { offset, limit: STEP, similar }, signal), (page) => {
      const advice = similar
        ? "Add images and press Sync to look again."
        : "Tick the box above to see pictures that are only alike.";
      if (!page.total) return fill(foot, state("No copies", advice));
      const hint = " “lookalike dupes --move-to” moves copies away, and heeds your verdicts.";
      fill(count, el("b", counted(page.total, "group")), el("span.hint", hint));
      groups.append(...page.groups.map(row));
      fill(foot, offset + STEP < page.total && el("button.more", { onclick: () => more(offset + STEP) }, "Show more"));
    });
  }

  fill(root, el(".bar", el("label.field", toggle, "Also pictures that are only alike"), count), groups, foot);
  more(0);
}

function row({ keep, reason, label_conflicts, count, copies: members }) {
  const conflicts = Object.entries(label_conflicts).map(([column, values]) => `${column}: ${values.join(" / ")}`);
  const cards = members.map((copy) => {
    const button = copy.kind !== "identical" && verdict(keep, copy);
    return card(copy.image, KINDS[copy.kind], copy.edits.join(", "), button, copy.stays);
  });
  const rest = `${members.length} of ${count.toLocaleString()} copies are shown. “lookalike dupes” lists them all.`;
  return el("article",
    conflicts.length > 0 && el("p.warning", `Labels disagree. ${conflicts.join("; ")}`),
    el(".tiles.wide", card(keep, "Keep", reason), cards),
    count > members.length && el("p.hint", rest),
  );
}

function card(image, heading, note, button, stays) {
  const size = image.bytes < 1e6 ? `${Math.ceil(image.bytes / 1e3)} kB` : `${(image.bytes / 1e6).toFixed(1)} MB`;
  const facts = [image.width && `${image.width} × ${image.height}`, size].filter(Boolean).join(", ");
  const link = el("a", { href: route("search", { image: image.id }) }, picture(image, 384));
  const title = el("b", heading, note && el("i", ` · ${note}`));
  const caption = el("figcaption", title, el("span", pathText(image.path)), el("small", facts));
  if (stays) caption.append(el("small", `Stays: ${stays}`));
  return el("figure.tile", link, caption, button);
}

function verdict(keep, { image, kind }) {
  const same = kind === "similar";
  const button = same ? el("button.same", "Is a copy") : el("button.different", "Not a copy");
  button.ariaPressed = false;
  button.onclick = action(async () => {
    const pressed = button.ariaPressed !== "true";
    await put("copies/verdicts", { first: keep.id, second: image.id, same: pressed ? same : null });
    button.ariaPressed = pressed;
  });
  return el(".verdict", button);
}
