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
export class Gone extends ClsiError {
  name = "Gone";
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
export class NoAnswer extends Unavailable {
  name = "NoAnswer";
}
export class UnexpectedAnswer extends ClsiError {
  name = "UnexpectedAnswer";
}
export class JobFailed extends ClsiError {
  name = "JobFailed";
}

const ERRORS = {
  400: InvalidInput,
  401: Unauthenticated,
  403: Forbidden,
  404: NotFound,
  409: Conflict,
  410: Gone,
  413: TooLarge,
  415: InvalidInput,
  429: Busy,
  503: Unavailable,
};

function detailsOf({ status, headers }) {
  const retryAfter = Number(headers.get("Retry-After")) || undefined;
  return { status, retryAfter, requestId: headers.get("X-Request-Id") ?? undefined };
}

function unreadable(response) {
  const message = `The answer had status ${response.status} but is not the service's. It may be from a proxy on the way.`;
  return new UnexpectedAnswer("unreadable_answer", message, detailsOf(response));
}

function unreachable(url, cause, uploading) {
  const advice = uploading
    ? "The file may be too large or have changed, or the service be down."
    : "Check that it is running and, for a page of another origin, that CLSI_CORS_ORIGINS names that origin.";
  return new NoAnswer("unreachable", `The service did not answer at ${url}. ${advice}`, { cause });
}

function queryString(query = {}) {
  const isFlat = (value) => typeof value !== "object";
  const isPlain = (name, value) => name !== "vector" && [value].flat().every(isFlat);
  const text = (name, value) => (isPlain(name, value) ? String(value) : JSON.stringify(value));
  const given = Object.entries(query).filter(([, value]) => (value ?? "") !== "");
  return new URLSearchParams(given.map(([name, value]) => [name, text(name, value)])).toString();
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
    const error = (await this.#json(response, signal))?.error;
    if (!error?.code) throw unreadable(response);
    throw new (ERRORS[response.status] ?? ClsiError)(error.code, error.message, detailsOf(response));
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

  ownKey(options) {
    return this.call("GET", "key", options);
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

  healthy(options) {
    return this.#answers("health", options);
  }

  ready(options) {
    return this.#answers("ready", options);
  }

  async #answers(path, options) {
    try {
      await this.call("GET", path, options);
      return true;
    } catch (error) {
      if (error instanceof Unavailable || error.status >= 500) return false;
      throw error;
    }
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

  async #write(method, documents, options) {
    if (typeof documents === "string" || documents instanceof Blob || ArrayBuffer.isView(documents)) {
      throw new TypeError('Give documents as objects, or send a file with upload(file, "text/csv").');
    }
    const body = documents?.[Symbol.iterator] ? [...documents] : documents;
    return this.#call(method, "/documents", { ...inQuery(options), body });
  }

  async upload(file, type, { patch, onProgress, ...options } = {}) {
    if (!type) throw new TypeError('Give the type of the file, as in upload(file, "text/csv").');
    return this.#call(patch ? "PATCH" : "POST", "/documents", { ...inQuery(options), body: file, type, onProgress });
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

  digests(options) {
    return this.#client.send("GET", `${this.path}/digests`, options);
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

  configure(settings, options) {
    return this.#call("PATCH", "/settings", { ...options, body: settings });
  }

  reindex(options) {
    return this.#runJob("/admin/reindex", undefined, options);
  }

  evaluate(judgments, options) {
    return this.#call("POST", "/admin/evaluate", { ...options, body: judgments });
  }

  tune(judgments, options) {
    return this.#runJob("/admin/tune", judgments, options);
  }

  /** Polls, because a proxy, or Node after five minutes, would end a request that waits. */
  async #runJob(route, body, { wait = true, ...options } = {}) {
    let job = await this.#call("POST", route, { ...options, body });
    if (!wait) return job;
    for (let pause = 20; ["queued", "running"].includes(job.status); pause = Math.min(1.5 * pause, 1000)) {
      await new Promise((resolve) => setTimeout(resolve, pause));
      job = await this.#client.job(job.id, options);
    }
    if (job.status === "succeeded") return job;
    throw new JobFailed(`job_${job.status}`, job.error ?? `The job ${job.id} was cancelled.`);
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

// InstantSearch sends requests, and reads answers, in the form of Algolia's API.

// How deep the service pages.
const WINDOW = 10_000;
const SNIPPET_WORDS = 30;
// To ignore one of these would show hits that were meant to be left out.
const UNSUPPORTED = ["tagFilters", "aroundLatLng", "aroundLatLngViaIP", "insideBoundingBox", "insidePolygon"];

export function instantSearchClient(client, { indices = {}, ...defaults } = {}) {
  async function search(requests) {
    if (!requests.length) return { results: [] };
    const searches = requests.map(({ indexName, params = {} }) =>
      searchOf(params, { ...defaults, ...indexOf(indexName, indices) }),
    );
    const { results } = await client.multiSearch(searches);
    const failed = results.find((answer) => answer.error);
    if (failed) throw new ClsiError(failed.error.code, failed.error.message);
    return { results: results.map((answer, at) => resultOf(answer, requests[at], searches[at])) };
  }
  return { search, searchForFacetValues: async (requests) => (await search(requests)).results };
}

/** An index is one of those named, or a collection with an optional sort: `products:price:asc`. */
function indexOf(name, indices) {
  const [, collection, sort] = name.match(/^([^:]*):?(.*)$/s);
  const named = Object.hasOwn(indices, name) && indices[name];
  // A comma inside parentheses belongs to _geoPoint(lat,lng).
  return { collection, ...(sort && { sort: sort.split(/,(?![^(]*\))/) }), ...named };
}

function searchOf(params, base) {
  const unsupported = UNSUPPORTED.find((name) => params[name] && params[name].length !== 0);
  if (unsupported) throw new InvalidInput("unknown_parameter", `${unsupported} is not supported. Use filters.`);
  const { hitsPerPage = 20, page = 0, length = hitsPerPage, facetName } = params;
  const offset = Math.min(params.offset ?? page * hitsPerPage, WINDOW);
  const { filter, facet_filters } = refinementsOf(params);
  const scope = [base.filter ?? [], params.filters || [], filter].flat();
  const search = {
    prefix: true,
    highlight: true,
    ...base,
    q: params.query ?? "",
    filter: scope.length ? scope : undefined,
    facet_filters,
    offset,
    limit: Math.min(length, WINDOW - offset),
    facets: [params.facets ?? []].flat().filter((name) => name !== "*"),
    facet_limit: params.maxValuesPerFacet ?? base.facet_limit,
    fields: params.attributesToRetrieve ?? base.fields,
    search_fields: params.restrictSearchableAttributes ?? base.search_fields,
  };
  if (facetName === undefined) return search;
  const facet_query = { [facetName]: params.facetQuery ?? "" };
  return { ...search, offset: 0, limit: 0, facets: [facetName], facet_query, facet_limit: params.maxFacetHits ?? 10 };
}

const quoted = (text) => `"${text.replace(/["\\]/g, "\\$&")}"`;

/** Reads `brand:Acme`, or `brand:-Acme` for its opposite. A value's own minus comes as `\-`. */
function facetCondition(text) {
  const [, field, minus, value] = text.match(/^(.+?):(-?)(.*)$/s) ?? unreadableRefinement(text);
  const plain = value.replace(/^\\-/, "-");
  return { field, operator: minus ? "!=" : "=", value: plain, choice: minus ? undefined : plain };
}

function numericCondition(text) {
  const [, field, operator, value] = text.match(/^(.+?) *([<>!]=|[<>=]) *([-+.\de]+)$/s) ?? unreadableRefinement(text);
  const ranges = { ">=": { min: value }, "<=": { max: value }, "<": { below: value }, "=": { min: value, max: value } };
  return { field, operator, value, choice: ranges[operator] };
}

function unreadableRefinement(text) {
  throw new InvalidInput("invalid_filter", `Cannot read the refinement ${JSON.stringify(text)}.`);
}

/**
 * Both parameters are lists joined by AND, whose inner lists are joined by OR. What widgets send becomes
 * `facet_filters`, which leaves the match set alone, so that a count is the total that its click gives.
 * The rest, such as an OR across fields, joins the filter.
 */
function refinementsOf({ facetFilters = [], numericFilters = [] }) {
  const [chosen, filter] = [new Map(), []];
  const written = ({ field, operator, value }) => `${quoted(field)} ${operator} ${quoted(value)}`;
  for (const [filters, read] of [
    [facetFilters, facetCondition],
    [numericFilters, numericCondition],
  ]) {
    for (const group of [filters].flat().filter((each) => each.length)) {
      const conditions = [group].flat().map(read);
      const [{ field }] = conditions;
      if (conditions.every((each) => each.field === field && each.choice !== undefined)) {
        const choices = conditions.map((each) => each.choice);
        chosen.set(field, [...(chosen.get(field) ?? []), Array.isArray(group) ? choices : choices[0]]);
      } else {
        filter.push(conditions.map(written));
      }
    }
  }
  return { filter, facet_filters: Object.fromEntries(Array.from(chosen, ([field, all]) => [field, entryOf(all)])) };
}

/** One field's entry in `facet_filters`. Only a list joined by AND has its own choices applied to its counts. */
function entryOf(all) {
  if (all.length === 1 && Array.isArray(all[0])) return all[0];
  const bounds = all.flatMap((choice) => (choice.constructor === Object ? Object.keys(choice) : [null]));
  const isOneRange = !bounds.includes(null) && new Set(bounds).size === bounds.length;
  return isOneRange ? Object.assign({}, ...all) : { all };
}

function resultOf(answer, { indexName, params = {} }, search) {
  const { hitsPerPage = 20, page = 0, facetName } = params;
  const facets = Object.entries(answer.facets ?? {});
  const common = { processingTimeMS: Math.round(answer.took_ms), exhaustiveFacetsCount: answer.total_exact };
  if (facetName !== undefined) {
    const facetHits = Array.from(countsOf(answer.facets[facetName]), ([value, count]) => {
      return { value, count, highlighted: tagged(value, typedSpans(value, params.facetQuery ?? ""), params) };
    });
    return { ...common, facetHits };
  }
  return {
    ...common,
    index: indexName,
    query: search.q,
    params: "",
    hits: answer.hits.map((hit) => hitOf(hit, params)),
    nbHits: answer.total,
    exhaustiveNbHits: answer.total_exact,
    page,
    hitsPerPage,
    nbPages: hitsPerPage ? Math.ceil(Math.min(answer.total, WINDOW) / hitsPerPage) : 0,
    facets: Object.fromEntries(facets.map(([name, facet]) => [name, Object.fromEntries(countsOf(facet))])),
    facets_stats: Object.fromEntries(
      facets.filter(([, facet]) => "min" in facet).map(([name, { min, max }]) => [name, { min, max }]),
    ),
    corrections: answer.corrections,
    warnings: answer.warnings,
  };
}

/** InstantSearch knows a value only as text, so 10 and "10" are one. */
function countsOf({ values }) {
  const counts = new Map();
  for (const { value, count } of values) counts.set(String(value), (counts.get(String(value)) ?? 0) + count);
  return counts;
}

function hitOf({ id, score, distance, document, highlights = {} }, params) {
  const snippets = new Map(Object.entries(highlights).map(([field, snippet]) => [field, readSnippet(snippet)]));
  const lengths = new Map(params.attributesToSnippet?.map((entry) => entry.split(/:(?=\d+$)/)));
  const described = (cut) =>
    mapLeaves(document, "", (whole, field) => {
      const [text, spans] = cut(whole, spansIn(whole, snippets.get(field)), field);
      return {
        value: tagged(text, spans, params),
        matchLevel: spans.length ? "full" : "none",
        matchedWords: spans.map((span) => text.slice(...span)),
      };
    });
  return {
    ...document,
    objectID: id,
    _score: score,
    _distance: distance,
    _highlightResult: described((text, spans) => [text, spans]),
    _snippetResult: described((text, spans, field) => {
      const words = Number(lengths.get(field) ?? lengths.get("*") ?? SNIPPET_WORDS);
      return shortened(text, spans, words, params.snippetEllipsisText ?? "…");
    }),
  };
}

/** The same shape, with `change(text, field)` in place of each value. */
function mapLeaves(value, field, change) {
  if (Array.isArray(value)) return value.map((item) => mapLeaves(item, field, change));
  if (value === null || typeof value !== "object") return change(String(value ?? ""), field);
  const member = ([name, inner]) => [name, mapLeaves(inner, field ? `${field}.${name}` : name, change)];
  return Object.fromEntries(Object.entries(value).map(member));
}

const ENTITIES = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&#x27;" };
const CHARACTERS = Object.fromEntries(Object.entries(ENTITIES).map((pair) => pair.reverse()));

/** The plain text of one of the service's highlights, and the `[start, end]` of each mark in it. */
function readSnippet(snippet) {
  const pieces = snippet.replace(/^… | …$/g, "").split(/<\/?mark>/);
  const spans = [];
  let text = "";
  for (const [at, piece] of pieces.entries()) {
    const start = text.length;
    text += piece.replace(/&[#\w]+;/g, (entity) => CHARACTERS[entity]);
    if (at % 2) spans.push([start, text.length]);
  }
  return { text, spans };
}

/** The service sends a part of a field, and InstantSearch shows the whole. */
function spansIn(whole, snippet) {
  if (!snippet) return [];
  const origin = whole.indexOf(snippet.text);
  if (origin >= 0) return snippet.spans.map(([start, end]) => [origin + start, origin + end]);
  if (!/[<&]/.test(whole)) return []; // another item of the array
  // The service left out the field's HTML, so look for the marked words in turn.
  const spans = [];
  for (const word of snippet.spans.map((span) => snippet.text.slice(...span))) {
    const start = whole.indexOf(word, spans.at(-1)?.[1]);
    if (start >= 0) spans.push([start, start + word.length]);
  }
  return spans;
}

/** Where a word of a facet's value begins with what was typed. */
function typedSpans(value, typed) {
  const literal = typed.trim().replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
  const found = literal && new RegExp(`(?<![\\p{L}\\p{N}])${literal}`, "iu").exec(value);
  return found ? [[found.index, found.index + found[0].length]] : [];
}

/** So many words from shortly before the first mark, and the marks among them. */
function shortened(text, spans, count, ellipsis) {
  const words = [...text.matchAll(/\S+/g)];
  if (words.length <= count || count < 1) return [text, spans];
  const endOf = (word) => word.index + word[0].length;
  const marked = spans.length ? words.findIndex((word) => endOf(word) > spans[0][0]) : 0;
  const first = Math.max(0, Math.min(marked - Math.floor(count / 3), words.length - count));
  const [low, high] = [words[first].index, endOf(words[first + count - 1])];
  const [before, after] = [first > 0, first + count < words.length].map((isCut) => (isCut ? ellipsis : ""));
  const moved = (span) => span.map((at) => Math.min(at, high) - low + before.length);
  return [before + text.slice(low, high) + after, spans.filter(([start]) => start < high).map(moved)];
}

/**
 * InstantSearch usually asks for placeholders as tags, and then escapes the text itself.
 * If it asks for HTML tags it does not, so the text is escaped here.
 */
function tagged(text, spans, { highlightPreTag = "<mark>", highlightPostTag = "</mark>" }) {
  const isHtml = highlightPreTag.includes("<");
  const cuts = [0, ...spans.flat()];
  const pieces = cuts.map((start, at) => {
    const piece = text.slice(start, cuts[at + 1]);
    const safe = isHtml ? piece.replace(/[&<>"']/g, (character) => ENTITIES[character]) : piece;
    return at % 2 ? highlightPreTag + safe + highlightPostTag : safe;
  });
  return pieces.join("");
}
