// Talking to the server. Changes are sent one at a time, and any other request waits for the changes before it.

const token = new URLSearchParams(location.search).get("token");

export const requests = { pending: 0, unsaved: 0 };
let changes = Promise.resolve();

function query(parameters) {
  return new URLSearchParams(Object.entries(parameters).filter(([, value]) => value != null && value !== ""));
}

/** Labels are keys, so a column called "constructor" must not find an inherited one. */
const bare = (key, value) => (value && typeof value === "object" && !Array.isArray(value)
  ? Object.setPrototypeOf(value, null)
  : value);

async function call(method, path, body, signal) {
  const type = typeof body === "string" ? "application/json" : "application/octet-stream";
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": type };
  requests.pending++;
  try {
    const response = await fetch(`/api/${path}`, { method, headers, body, signal }).catch(() => {
      throw new Error("The server does not answer. Start “lookalike serve” again, and open its new link.");
    });
    if (response.status >= 500) throw new Error("The server failed; its terminal says why.");
    const answer = JSON.parse((await response.text()) || "null", bare);
    if (!response.ok) throw new Error(answer.detail);
    return answer;
  } finally {
    requests.pending--;
  }
}

// Slow requests take their view's signal: a browser has only six connections, which they would use up.
export async function get(path, parameters = {}, signal = null) {
  await changes;
  return call("GET", `${path}?${query(parameters)}`, null, signal);
}

export async function post(path, body = {}, signal = null) {
  await changes;
  return call("POST", path, JSON.stringify(body), signal);
}

export function put(path, body) {
  requests.unsaved++;
  const done = changes.then(() => call("PUT", path, JSON.stringify(body))).finally(() => requests.unsaved--);
  changes = done.catch(() => {});
  return done;
}

export const upload = (bytes) => call("POST", "uploads", bytes);

/** For pictures and downloads, which cannot send a header. */
export const address = (path, parameters = {}) => `/api/${path}?${query({ ...parameters, token })}`;

/** An image's id is a number, and an upload's is text. */
export const idFrom = (text) => (/^\d+$/.test(text) ? Number(text) : text);
export const pathOf = (id) => `${typeof id === "number" ? "images" : "uploads"}/${encodeURIComponent(id)}`;
