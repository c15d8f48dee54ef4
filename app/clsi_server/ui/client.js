// The JavaScript client of CLSI Search, and a search client for InstantSearch. client.d.ts describes both.
// Pages import this file straight from the service, so it imports nothing.

export class ClsiError extends Error {
  name = "ClsiError";

  constructor(code, message, { status, requestId, retryAfter, cause } = {}) {
    super(message, cause && { cause });
    Object.assign(this, { code, status, requestId, retryAfter });
  }
}

// The names are written out because minifiers rename classes.
export class InvalidInput extends ClsiError {
  name = "InvalidInput";
}
export class Unauthenticated extends ClsiError {
  name = "Unauthenticated";
}
export class Forbidden extends ClsiError {
  name = "Forbidden";
}
export class NotFound extends ClsiError {
  name = "NotFound";
}
export class Conflict extends ClsiError {
  name = "Conflict";
}
export class TooLarge extends ClsiError {
  name = "TooLarge";
}
export class Busy extends ClsiError {
  name = "Busy";
}
export class Unavailable extends ClsiError {
  name = "Unavailable";
}

const ERRORS = {
  400: InvalidInput,
  401: Unauthenticated,
  403: Forbidden,
  404: NotFound,
  409: Conflict,
  410: NotFound,
  413: TooLarge,
  415: InvalidInput,
  429: Busy,
  503: Unavailable,
};

function errorOf({ code, message }, details) {
  return new (ERRORS[details.status] ?? ClsiError)(code, message, details);
}

function detailsOf({ status, headers }) {
  const retryAfter = Number(headers.get("Retry-After")) || undefined;
  return { status, retryAfter, requestId: headers.get("X-Request-Id") ?? undefined };
}

function unreadable(response) {
  const message = `The answer had status ${response.status} but is not the service's. It may be from a proxy on the way.`;
  return errorOf({ code: "unreadable_answer", message }, detailsOf(response));
}

function unreachable(url, cause, uploading) {
  const advice = uploading
    ? "The file may be too large or have changed, or the service be down."
    : "Check that it is running and, for a page of another origin, that CLSI_CORS_ORIGINS names that origin.";
  return new Unavailable("unreachable", `The service did not answer at ${url}. ${advice}`, { cause });
}

function queryString(query = {}) {
  const isFlat = (value) => typeof value !== "object";
  const text = (value) => ([value].flat().every(isFlat) ? String(value) : JSON.stringify(value));
  const given = Object.entries(query).filter(([, value]) => (value ?? "") !== "");
  return new URLSearchParams(given.map(([name, value]) => [name, text(value)])).toString();
}

/** Like fetch, which cannot report how much has been sent. */
function fetchWithProgress(url, { method, headers, body, signal }, onProgress) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const request = new XMLHttpRequest();
    request.open(method, url);
    headers.forEach((value, name) => request.setRequestHeader(name, value));
    signal?.addEventListener("abort", () => request.abort());
    request.upload.onprogress = (event) => onProgress(event.loaded / (event.total || 1));
    request.onerror = request.onabort = reject;
    request.onload = () => {
      const lines = request.getAllResponseHeaders().matchAll(/^(.+?): (.*)$/gm);
      const received = Array.from(lines, ([, name, value]) => [name, value]);
      resolve(new Response(request.responseText || null, { status: request.status, headers: received }));
    };
    request.send(body);
  });
}

const encode = encodeURIComponent;

export class Client {
  #options;

  constructor(url = new URL(".", import.meta.url), options = {}) {
    this.url = new URL(url, globalThis.location?.href).href.replace(/\/*$/, "/");
    if (!/^https?:/.test(this.url)) {
      throw new TypeError(`Give the service's address, such as http://127.0.0.1:8000, in place of ${url}.`);
    }
    if (typeof options !== "object") throw new TypeError("Give the key as an option: new Client(url, { key }).");
    this.#options = options;
  }

  async send(method, path, { query, body, type, signal, onProgress } = {}) {
    // fetch would resolve such a step, and call another route.
    if (/(^|\/)\.{0,2}(\/|$)/.test(path)) {
      throw new InvalidInput("invalid_parameter", `A name or id in ${path} is empty, or only dots.`);
    }
    const { key, headers: extra, fetch = globalThis.fetch } = this.#options;
    const secret = await (typeof key === "function" ? key() : key);
    const headers = new Headers(extra);
    // A header holds bytes, and the service reads them as UTF-8.
    if (secret) headers.set("Authorization", `Bearer ${String.fromCharCode(...new TextEncoder().encode(secret))}`);
    if (body !== undefined) headers.set("Content-Type", type ?? "application/json");
    const request = { method, headers, signal, body: type ? body : JSON.stringify(body), duplex: "half" };
    const url = [this.url + path, queryString(query)].filter(Boolean).join("?");

    const sent = onProgress ? fetchWithProgress(url, request, onProgress) : fetch(url, request);
    const response = await sent.catch((cause) => this.#broken(cause, signal, Boolean(type)));
    if (response.ok) return response;
    const { error } = await this.#json(response, signal);
    throw error?.code ? errorOf(error, detailsOf(response)) : unreadable(response);
  }

  async call(method, path, options = {}) {
    const response = await this.send(method, path, options);
    return this.#json(response, options.signal, options.reviver ?? this.#options.reviver);
  }

  async #json(response, signal, reviver) {
    const text = await response.text().catch((cause) => this.#broken(cause, signal));
    try {
      return JSON.parse(text, reviver);
    } catch {
      throw unreadable(response);
    }
  }

  #broken(cause, signal, uploading) {
    signal?.throwIfAborted();
    throw unreachable(this.url, cause, uploading);
  }

  collection(name = "default") {
    return new Collection(this, name);
  }

  async collections(options) {
    return (await this.call("GET", "collections", options)).collections;
  }

  multiSearch(searches, options) {
    return this.call("POST", "multi-search", inBody(options, { searches }));
  }

  async jobs(options) {
    return (await this.call("GET", "admin/jobs", inQuery(options))).jobs;
  }

  job(id, options) {
    return this.call("GET", `admin/jobs/${encode(id)}`, options);
  }

  cancelJob(id, options) {
    return this.call("DELETE", `admin/jobs/${encode(id)}`, options);
  }

  keys(options) {
    return this.call("GET", "admin/keys", inQuery(options));
  }

  createKey(options) {
    return this.call("POST", "admin/keys", inBody(options));
  }

  revokeKey(id, options) {
    return this.call("DELETE", `admin/keys/${encode(id)}`, options);
  }

  async createToken(options) {
    return (await this.call("POST", "tokens", inBody(options))).token;
  }

  health(options) {
    return this.call("GET", "health", options);
  }

  ready(options) {
    return this.call("GET", "ready", options);
  }

  async metrics(options) {
    return (await this.send("GET", "metrics", options)).text();
  }
}

// A method's options hold the route's parameters beside those of the call itself.
function inQuery({ signal, reviver, ...parameters } = {}, more = {}) {
  return { signal, reviver, query: { ...parameters, ...more } };
}

function inBody({ signal, reviver, ...parameters } = {}, more = {}) {
  return { signal, reviver, body: { ...parameters, ...more } };
}

export class Collection {
  #client;

  constructor(client, name) {
    this.#client = client;
    this.name = name;
    this.path = `collections/${encode(name)}`;
  }

  #call(method, route, options) {
    return this.#client.call(method, this.path + route, options);
  }

  search(q = "", options) {
    return this.#call("POST", "/search", inBody(options, { q }));
  }

  similar(options) {
    return this.#call("POST", "/similar", inBody(options));
  }

  async suggest(q, options) {
    return (await this.#call("GET", "/suggest", inQuery(options, { q }))).suggestions;
  }

  add(documents, options) {
    return this.#write("POST", documents, options);
  }

  update(documents, options) {
    return this.#write("PATCH", documents, options);
  }

  async #write(method, documents, { type, onProgress, ...options } = {}) {
    const isFile = typeof documents === "string" || documents instanceof Blob || ArrayBuffer.isView(documents);
    if (isFile && !type) throw new TypeError('Give the type of a file, such as { type: "text/csv" }.');
    const body = !type && documents?.[Symbol.iterator] ? [...documents] : documents;
    return this.#call(method, "/documents", { ...inQuery(options), body, type, onProgress });
  }

  async get(id, options) {
    if (id !== "." && id !== "..") return this.#call("GET", `/documents/${encode(id)}`, options);
    // No URL can end in these ids, however they are encoded. A search for an id finds its document first.
    const [first] = (await this.search(id, { ...options, mode: "keyword", limit: 1 })).hits;
    if (first?.id === id) return first.document;
    throw new NotFound("document_not_found", `There is no document with the id '${id}'.`, { status: 404 });
  }

  delete(ids, options) {
    return this.#call("POST", "/documents/delete", inBody(options, { ids: [ids].flat() }));
  }

  deleteWhere(filter, options) {
    return this.#call("POST", "/documents/delete", inBody(options, { filter }));
  }

  async *documents(options) {
    let after = options?.after;
    do {
      const page = await this.#call("GET", "/documents", inQuery(options, { after }));
      yield* page.documents;
      after = page.next;
    } while (after !== null);
  }

  export(options) {
    return this.#client.send("GET", `${this.path}/export`, inQuery(options));
  }

  stats(options) {
    return this.#call("GET", "/stats", options);
  }

  fields(options) {
    return this.#call("GET", "/fields", options);
  }

  settings(options) {
    return this.#call("GET", "/settings", options);
  }

  updateSettings(settings, options) {
    return this.#call("PATCH", "/settings", { ...options, body: settings });
  }

  reindex(options) {
    return this.#call("POST", "/admin/reindex", inQuery(options));
  }

  evaluate(judgments, options) {
    return this.#call("POST", "/admin/evaluate", { ...options, body: judgments });
  }

  tune(judgments, options) {
    return this.#call("POST", "/admin/tune", { ...inQuery(options), body: judgments });
  }

  swap(other, options) {
    return this.#call("POST", "/swap", inBody(options, { with: other }));
  }

  drop(options) {
    return this.#call("DELETE", "", options);
  }

  topics(options) {
    return this.#call("GET", "/topics", inQuery(options));
  }

  map(options) {
    return this.#call("GET", "/map", inQuery(options));
  }

  dendrogram(options) {
    return this.#call("GET", "/dendrogram", inQuery(options));
  }

  async dendrogramSvg(options) {
    return (await this.#client.send("GET", `${this.path}/dendrogram`, inQuery(options, { format: "svg" }))).text();
  }

  duplicates(options) {
    return this.#call("GET", "/duplicates", inQuery(options));
  }

  relatedTerms(term, options) {
    return this.#call("GET", "/terms/related", inQuery(options, { term }));
  }

  termClusters(options) {
    return this.#call("GET", "/terms/clusters", inQuery(options));
  }

  collocations(options) {
    return this.#call("GET", "/terms/collocations", inQuery(options));
  }
}
