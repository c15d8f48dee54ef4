// Calls of the public HTTP API, with the user's key.

import { createStore } from "./store.js";

const KEY_ITEM = "clsi-key";
const UNREACHABLE = "The service did not answer. Check that it is running, then try again.";
const BROKEN_OFF = "The upload was broken off. The file may be too large or have changed, or the service be down.";

export class Refusal extends Error {
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

export class Unauthenticated extends Refusal {}

/** The key is kept for this tab only. A new `attempt` starts the console afresh. */
export const keyStore = createStore({ secret: sessionStorage.getItem(KEY_ITEM) ?? "", attempt: 0 });

export function setKey(secret) {
  sessionStorage.setItem(KEY_ITEM, secret);
  keyStore.set({ secret, attempt: keyStore.get().attempt + 1 });
}

function headersFor(type) {
  const { secret } = keyStore.get();
  // A header holds bytes, and the service reads them as UTF-8.
  const bytes = String.fromCharCode(...new TextEncoder().encode(secret));
  return { ...(secret && { Authorization: `Bearer ${bytes}` }), ...(type && { "Content-Type": type }) };
}

function withQuery(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => (value ?? "") !== "");
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

function refusal(status, text) {
  try {
    const { code, message } = JSON.parse(text).error;
    return new (status === 401 ? Unauthenticated : Refusal)(code, message);
  } catch {
    return new Refusal("unreadable_answer", `The answer had status ${status}, perhaps from a proxy on the way.`);
  }
}

async function send(method, path, { query, body, signal } = {}) {
  const headers = headersFor(body && "application/json");
  const request = { method, headers, signal, body: typeof body === "object" ? JSON.stringify(body) : body };
  const response = await fetch(withQuery(path, query), request).catch(() => {
    throw new Refusal("unreachable", UNREACHABLE);
  });
  if (!response.ok) throw refusal(response.status, await response.text());
  return response;
}

/** An integer past 53 bits stays as it was written. With `verbatim`, so does a number such as 1.0. */
function parse(text, verbatim) {
  return JSON.parse(text, (_, value, context) => {
    if (typeof value !== "number" || !context || String(value) === context.source) return value;
    return verbatim || Math.abs(value) > Number.MAX_SAFE_INTEGER ? JSON.rawJSON(context.source) : value;
  });
}

/** Options: `query`, `body` (an object, or JSON text), `signal` and `verbatim`. */
export async function call(method, path, options = {}) {
  return parse(await (await send(method, path, options)).text(), options.verbatim);
}

/** Downloads go through fetch, because a plain link cannot send the key. */
export async function download(path, query, filename) {
  const href = URL.createObjectURL(await (await send("GET", path, { query })).blob());
  Object.assign(document.createElement("a"), { href, download: filename }).click();
  URL.revokeObjectURL(href);
}

/** Unlike fetch, XMLHttpRequest reports how much has been sent. */
export function upload(path, query, file, type, onProgress) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", withQuery(path, query));
    for (const [name, value] of Object.entries(headersFor(type))) request.setRequestHeader(name, value);
    request.upload.onprogress = (event) => onProgress(event.loaded / (event.total || 1));
    request.onerror = () => reject(new Refusal("unreachable", BROKEN_OFF));
    request.onload = () => {
      if (request.status === 200) resolve(JSON.parse(request.responseText));
      else reject(refusal(request.status, request.responseText));
    };
    request.send(file);
  });
}
