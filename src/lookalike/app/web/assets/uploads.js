// Outside images: dropped, pasted or chosen.

import { upload } from "./api.js";
import { el, route } from "./dom.js";
import { clearNotices, complain, say } from "./messages.js";

async function send(file) {
  if (file.size > 64 * 2 ** 20) throw new Error(`“${file.name}” is over the limit of 64 MB. Use a smaller copy.`);
  say(`Reading “${file.name}”…`);
  const bytes = await file.arrayBuffer().catch(() => {
    throw new Error(`“${file.name}” cannot be read. Give an image file, not a folder.`);
  });
  return upload(bytes);
}

async function open(file) {
  const view = location.hash.startsWith("#model") ? "model" : "search";
  try {
    const hash = route(view, { image: (await send(file)).id });
    // The same image may be dropped again because the server no longer held it.
    if (hash === location.hash) dispatchEvent(new HashChangeEvent("hashchange", { oldURL: location.href }));
    else location.hash = hash;
  } catch (error) {
    clearNotices();
    complain(error);
  }
}

export function chooser() {
  const input = el("input", { type: "file", accept: "image/*,.heic,.heif,.tif,.tiff", hidden: true });
  input.onchange = () => {
    if (input.files[0]) open(input.files[0]);
    input.value = ""; // Or choosing the same file again would be no change.
  };
  return el("span", el("button", { onclick: () => input.click() }, "Choose an image…"), input);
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
