// One query, its results and their verdicts.

import { get, idFrom, pathOf, post, put } from "./api.js";
import { boxable } from "./box.js";
import { el, fileName, fill, loader, pathText, picture, route, state, tile } from "./dom.js";
import { labelFilter } from "./filters.js";
import { complain } from "./messages.js";
import { predictor } from "./predict.js";
import { teacher } from "./teach.js";
import { chooser } from "./uploads.js";

const STEP = 30;
const MOST = 1000;

export function search(root, given, collection) {
  if (!given.image) {
    const browse = el("a", { href: "#browse" }, "click one of the collection's");
    return fill(root, el(".empty", state("Search with an image", "Drop or paste an image here, or ", browse, "."), chooser()));
  }
  const query = { image: idFrom(given.image), box: given.box?.split(",").map(Number) ?? null };
  loader(root)("Loading…", () => get(pathOf(query.image)), (image) => show(root, image, query, given, collection));
}

function show(root, image, query, given, collection) {
  const [results, prediction] = [el(".results"), el(".prediction")];
  const load = loader(results);
  const teaching = teacher(collection, () => find());
  let { column, value } = given;
  let k = STEP;
  const here = (box) => route("search", { image: image.id, box: box?.join(","), column, value });

  function find(text = "Searching…") {
    const where = value ? { [column]: value } : null;
    return load(text, () => post("search", { ...query, k, where }), ({ results: found }) => {
      if (!found.length) return fill(results, state("Nothing else to show", "Choose another label, or add images and press Sync."));
      const more = el("button.more", { onclick: () => ((more.disabled = true), (k = Math.min(2 * k, MOST)), find(null)) }, "Show more");
      fill(results, el(".tiles", found.map(judgeable)), found.length === k && k < MOST && more);
    });
  }

  function judgeable({ image: found, distance, same }) {
    const shown = found.labels[column] ?? found.labels.folder ?? Object.values(found.labels)[0] ?? "";
    const node = tile(found, [el("span", fileName(found)), el("small", `${distance.toPrecision(3)}  ${shown}`)]);
    const buttons = [true, false].map((verdict) => {
      const onclick = () => judge(same === verdict ? null : verdict);
      return el(`button.${verdict ? "same" : "different"}`, { onclick }, verdict ? "Same" : "Different");
    });
    const mark = () => buttons.forEach((button, at) => (button.ariaPressed = same === !at));
    function judge(verdict) {
      const earlier = same;
      same = verdict;
      mark();
      teaching.after(() => put("verdicts", { query, image: found.id, same: verdict })).catch((error) => {
        same = earlier;
        mark();
        complain(error);
      });
    }
    mark();
    node.append(el(".verdict", buttons));
    return node;
  }

  const filter = labelFilter(collection, given, (chosen) => {
    ({ column, value } = chosen);
    history.replaceState(null, "", here(query.box));
    find();
  });
  const canBox = image.width && !collection.masked;
  const labels = Object.entries(image.labels ?? {}).filter(([name]) => !/^folder\d+$/.test(name));
  const about = el(".about",
    el("h2", pathText(image.path ?? "Your image")),
    labels.length > 0 && el("dl", labels.flatMap(([name, text]) => [el("dt", name), el("dd", text)])),
    canBox && el("p.hint", query.box ? el("a", { href: here(null) }, "Search with the whole image") : "Drag a box to search with a part."),
    el("p.links",
      image.path && el("a", { href: route("label", { image: image.id }) }, "Label it"),
      collection.model && el("a", { href: route("model", { image: image.id }) }, `Try the ${collection.model}`),
    ),
  );
  const shown = canBox ? boxable(image, query.box, (box) => (location.hash = here(box))) : el(".whole", picture(image, 512));
  fill(root,
    el("aside", el(".subject", shown, about), teaching.node),
    el(".found", el(".bar", filter, predictor(collection, query, prediction)), prediction, results),
  );
  find();
}
