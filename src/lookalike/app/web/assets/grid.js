// A grid of any number of images, which asks only for the rows that are in sight.

import { get } from "./api.js";
import { el, fileName, fill, loader, tile } from "./dom.js";

const CAPTION = 44;
const TALLEST = 8e6; // Browsers limit an element's height, so a longer grid scrolls faster.
const places = new Map();

/** `empty` is shown if no image passes the filter, and `told` hears the total. */
export function grid(filter, { view, column, empty, told, signal }) {
  const [scroller, sheet] = [el(".grid", { tabIndex: 0 }), el(".sheet")];
  const [images, tiles, load, key] = [new Map(), new Map(), loader(scroller), JSON.stringify([view, filter])];
  let total = null;
  let fetching = false;

  function layout() {
    const { clientWidth, clientHeight, scrollTop } = scroller;
    const columns = Math.max(3, Math.floor(clientWidth / 160));
    const [width, rows] = [clientWidth / columns, Math.ceil((total ?? 1e4) / columns)];
    const [height, full] = [width + CAPTION - 12, rows * (width + CAPTION - 12)];
    const top = full > TALLEST ? (scrollTop * (full - clientHeight)) / (TALLEST - clientHeight) : scrollTop;
    const first = Math.floor(top / height) * columns;
    const end = Math.min(Math.ceil((top + clientHeight) / height) * columns, total ?? Infinity);
    return { columns, width, height, full, first, end, shift: scrollTop - top };
  }

  function draw() {
    if (!scroller.clientWidth || total === 0) return;
    if (total) sheet.style.height = `${Math.min(layout().full, TALLEST)}px`;
    const { columns, width, height, first, end, shift } = layout();
    for (const [place, node] of tiles) if (place < first || place >= end) node.remove(), tiles.delete(place);
    const lacking = [];
    for (let place = first; place < end; place++) {
      const image = images.get(place);
      if (!image) lacking.push(place);
      else {
        if (!tiles.has(place)) {
          const captions = [el("span", fileName(image)), el("small", image.labels[column] ?? "")];
          const next = Math.min(...[...tiles.keys()].filter((other) => other > place)); // For the Tab key.
          tiles.set(place, sheet.insertBefore(tile(image, captions, view), tiles.get(next) ?? null));
        }
        const [left, top] = [(place % columns) * width, Math.floor(place / columns) * height + shift];
        Object.assign(tiles.get(place).style, { left: `${left}px`, top: `${top}px`, width: `${width}px` });
      }
    }
    if (lacking.length && !fetching) fetchFrom(lacking[0], lacking.at(-1) - lacking[0] + 1);
  }

  function fetchFrom(offset, limit) {
    fetching = true;
    load(total == null ? "Loading images…" : null, () => get("images", { ...filter, offset, limit: Math.min(limit, 1000) }), (page) => {
      const opening = !sheet.isConnected;
      if (page.total !== total) images.clear(), tiles.clear(), fill(sheet); // A sync has moved them.
      page.images.forEach((image, place) => images.set(offset + place, image));
      told((total = page.total));
      fetching = false;
      if (opening || !total) fill(scroller, total ? sheet : empty);
      if (opening) {
        sheet.style.height = `${Math.min(layout().full, TALLEST)}px`;
        scroller.scrollTop = places.get(key) ?? 0;
      }
      draw();
    });
  }

  scroller.onscroll = () => (sheet.isConnected && places.set(key, scroller.scrollTop), draw());
  const resizing = new ResizeObserver(draw);
  resizing.observe(scroller);
  signal.addEventListener("abort", () => resizing.disconnect());
  return scroller;
}
