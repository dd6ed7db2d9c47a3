// Choosing the view by the address. A view is a function of (root, parameters, collection, signal).

import { get, post, requests } from "./api.js";
import { browse } from "./browse.js";
import { copies } from "./copies.js";
import { counted, el, fill, loader, state } from "./dom.js";
import { label } from "./label.js";
import { action, clearNotices, say, watchActivity } from "./messages.js";
import { model } from "./model.js";
import { search } from "./search.js";
import { acceptImages } from "./uploads.js";

const views = new Map(Object.entries({ browse, search, label, copies, model }));
const main = document.querySelector("main");
const load = loader(main);
let leaving = new AbortController();

function show() {
  const [wanted, query] = location.hash.slice(1).split("?");
  const name = views.has(wanted) ? wanted : "browse";
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  for (const tab of document.querySelectorAll("nav a")) {
    tab.ariaCurrent = tab.hash.split("?")[0] === `#${name}` ? "page" : null;
  }
  load("Loading…", () => get("collection"), (collection) => {
    document.title = `${collection.name} · Lookalike`;
    document.querySelector("#name").textContent = collection.name;
    document.querySelector("nav a:last-child").hidden = !collection.model;
    const root = el(`section.${name}`);
    if (!collection.images && name !== "model") {
      fill(main, state("No images yet", `Put images in the folder “${collection.name}”, then press Sync.`));
    } else {
      fill(main, root);
      views.get(name)(root, Object.fromEntries(new URLSearchParams(query)), collection, signal);
    }
  });
}

/** A tab leads back to where its view was left. */
function remember({ oldURL }) {
  const { hash } = new URL(oldURL);
  for (const tab of document.querySelectorAll("nav a")) {
    const own = tab.hash.split("?")[0];
    if (own === location.hash.split("?")[0]) tab.hash = own;
    else if (own === hash.split("?")[0]) tab.hash = hash;
  }
}

document.querySelector("#sync").onclick = action(async () => {
  const { images, added, removed, changed, renamed } = await post("sync");
  const news = Object.entries({ added: added - changed, removed: removed - changed, changed, renamed })
    .filter(([, count]) => count)
    .map(([what, count]) => `${count.toLocaleString()} ${what}`);
  say(`${counted(images, "image")}: ${news.join(", ") || "nothing new"}`);
  show();
});
addEventListener("hashchange", (event) => {
  remember(event);
  clearNotices();
  show();
});
addEventListener("beforeunload", (event) => requests.unsaved && event.preventDefault());
acceptImages();
watchActivity();
show();
