// Outside images: dropped, pasted or chosen.

import { upload } from "./api.js";
import { el, route } from "./dom.js";
import { complain, say } from "./messages.js";

async function open(file) {
  const view = location.hash.startsWith("#model") ? "model" : "search";
  if (file.size > 64 * 2 ** 20) return say(`“${file.name}” is over the limit of 64 MB. Use a smaller copy.`, "error");
  await upload(file).then(({ id }) => (location.hash = route(view, { image: id })), complain);
}

export function chooser(text = "Choose an image…") {
  const input = el("input", { type: "file", accept: "image/*,.heic,.heif,.tif,.tiff", hidden: true });
  input.onchange = () => input.files[0] && open(input.files[0]);
  return el("span", el("button", { onclick: () => input.click() }, text), input);
}

export function acceptImages() {
  const curtain = document.querySelector("#drop");
  addEventListener("dragover", (event) => {
    event.preventDefault();
    curtain.hidden = !event.dataTransfer.types.includes("Files");
  });
  addEventListener("dragleave", (event) => event.relatedTarget || (curtain.hidden = true));
  addEventListener("drop", (event) => {
    event.preventDefault();
    curtain.hidden = true;
    const [file] = event.dataTransfer.files;
    if (file) open(file);
    else say("That was a link or text. Drop an image file, or copy the image and paste it here.");
  });
  addEventListener("paste", (event) => {
    const { files, types } = event.clipboardData;
    // A spreadsheet's cell is copied both as text and as a picture.
    if (files.length && !(event.target.matches?.("input") && types.includes("text/plain"))) open(files[0]);
  });
}
