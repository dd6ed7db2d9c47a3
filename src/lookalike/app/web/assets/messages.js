// Notices, errors and the progress of slow requests, at the foot of the page.

import { address, requests } from "./api.js";
import { el, sentence } from "./dom.js";

const messages = document.querySelector("#messages");
const progress = document.querySelector("#progress");

/** An error stays until it is clicked away. */
export function say(text, kind = "notice") {
  text = sentence(text);
  for (const old of messages.querySelectorAll("button")) if (old.textContent === text) old.remove();
  const message = el(`button.${kind}`, { title: "Dismiss", onclick: () => message.remove() }, text);
  messages.append(message);
  if (kind === "notice") setTimeout(() => message.remove(), 4000 + 50 * text.length);
}

export const clearNotices = () => messages.querySelectorAll(".notice").forEach((message) => message.remove());
export const complain = (error) => say(error.message, "error");

/** A handler that disables its button while it works, and reports what goes wrong. */
export const action = (work) => async ({ currentTarget: button }) => {
  button.disabled = true;
  await work().catch(complain);
  button.disabled = false;
};

function told({ description, done, total }) {
  return total ? `${description}: ${done.toLocaleString()} of ${total.toLocaleString()}` : `${description}…`;
}

export async function watchActivity() {
  let heard = null;
  for (let busy = true; ; await new Promise((wake) => setTimeout(wake, 400))) {
    if (busy || requests.pending) {
      busy = requests.pending > 0; // One more look follows the last request, for its notices.
      const answer = fetch(address("activity")).then((reply) => reply.json());
      const { tasks = [], notices = [] } = await answer.catch(() => ({}));
      for (const [number, text] of notices) if (heard != null && number > heard) say(text);
      heard = notices.at(-1)?.[0] ?? heard ?? 0;
      progress.textContent = tasks.map(told).join(" · ");
      progress.hidden = !busy || !tasks.length;
    }
  }
}
