// Talking to the server.

const token = new URLSearchParams(location.search).get("token");

export const requests = { pending: 0 };

function query(parameters) {
  return new URLSearchParams(Object.entries(parameters).filter(([, value]) => value != null && value !== ""));
}

async function call(method, path, body, type) {
  const headers = { Authorization: `Bearer ${token}`, ...(type && { "Content-Type": type }) };
  requests.pending++;
  try {
    const response = await fetch(`/api/${path}`, { method, headers, body }).catch(() => {
      throw new Error("The server does not answer. Start “lookalike serve” again, and open its new link.");
    });
    if (response.ok) return response.status === 204 ? null : await response.json();
    const { detail } = await response.json().catch(() => ({ detail: "the server failed; its terminal says why" }));
    throw new Error(detail);
  } finally {
    requests.pending--;
  }
}

export const get = (path, parameters = {}) => call("GET", `${path}?${query(parameters)}`);
export const post = (path, body = {}) => call("POST", path, JSON.stringify(body), "application/json");
export const put = (path, body) => call("PUT", path, JSON.stringify(body), "application/json");
export const upload = (file) => call("POST", "uploads", file, "application/octet-stream");

/** For pictures and downloads, which cannot send a header. */
export const address = (path, parameters = {}) => `/api/${path}?${query({ ...parameters, token })}`;

/** An image's id is a number, and an upload's is text. */
export const idFrom = (text) => (/^\d+$/.test(text) ? Number(text) : text);
export const pathOf = (id) => `${typeof id === "number" ? "images" : "uploads"}/${encodeURIComponent(id)}`;
