// Every image, or those with a label or a name.

import { counted, el, field, fill, route, state } from "./dom.js";
import { labelFilter } from "./filters.js";
import { grid } from "./grid.js";
import { chooser } from "./uploads.js";

export function browse(root, given, collection, signal, view = "search") {
  let { name = "", ...label } = given;
  let typing;
  const [count, holder] = [el("span.count"), el(".holder")];
  const hint = view === "search" ? "Click one to find its lookalikes." : `Click one to try the ${collection.model}.`;
  const names = el("input", { type: "search", value: name, placeholder: "Part of a path" });
  names.oninput = () => {
    name = names.value;
    clearTimeout(typing);
    typing = setTimeout(update, 250);
  };

  function update(chosen = label) {
    if (signal.aborted) return;
    label = chosen;
    const { column, value, without } = label;
    history.replaceState(null, "", route(view === "search" ? "browse" : view, { column, value, without, name }));
    fill(holder, grid({ ...(value && { column, value }), without, name }, {
      view,
      column: column || (collection.columns.includes("folder") ? "folder" : collection.columns[0]),
      empty: state("No image matches", "Choose another label, or clear the name."),
      told: (total) => fill(count, el("b", counted(total, "image")), total > 0 && el("span.hint", ` ${hint}`)),
    }));
  }

  const filter = labelFilter(collection, label, update, { offerUnlabelled: true });
  const takesUploads = view !== "search" || !collection.masked;
  root.classList.add("browse");
  fill(root, el(".bar", filter, field("Name", names), count, takesUploads && chooser()), holder);
  update();
}
