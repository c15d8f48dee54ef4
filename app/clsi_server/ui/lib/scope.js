// The current search: which documents a view is about. It lives in the address, and every view sends all of it.
//
// The address uses the names of /search, but for `facet_filters`: `is.FIELD` (repeated), `min.FIELD` and `max.FIELD`.

import { change, currentAddress, there } from "./address.js";

const CHOICE = /^(is|min|max)\.(.*)$/s;
const SINGLE = ["q", "prefix", "mode", "match", "typos", "operators", "filter", "topic"];
const FLAGS = ["prefix", "typos", "operators"];
// These change how the documents are shown, not which they are.
const SHOWING = ["topic_label", "sort", "facet", "no_facet"];

/** Each parameter that narrows by a field: `{ name, kind, field, values }`. */
export function choicesOf(address) {
  return [...new Set(address.keys())].flatMap((name) => {
    const [, kind, field] = CHOICE.exec(name) ?? [];
    return kind ? [{ name, kind, field, values: address.getAll(name) }] : [];
  });
}

function entryOf(choices) {
  const bounds = choices.filter(({ kind }) => kind !== "is").map(({ kind, values }) => [kind, values[0]]);
  const values = choices.find(({ kind }) => kind === "is")?.values ?? [];
  return bounds.length ? [...values, Object.fromEntries(bounds)] : values;
}

/** The search as parameters of /search, of the exploring routes and of /export. Defaults are left out. */
export function scopeOf(address) {
  // A query is searched while it is typed, so its last word may be unfinished.
  const scope = address.get("q")?.trim() ? { prefix: true } : {};
  for (const name of SINGLE.filter((each) => address.get(each)?.trim())) {
    scope[name] = FLAGS.includes(name) ? address.get(name) !== "false" : address.get(name);
  }
  if (address.has("search_fields")) scope.search_fields = address.getAll("search_fields");
  const byField = [...Map.groupBy(choicesOf(address), ({ field }) => field)];
  if (byField.length) scope.facet_filters = Object.fromEntries(byField.map(([field, all]) => [field, entryOf(all)]));
  return scope;
}

/** The address of a view of the current search, with some parameters changed. */
export function along(view, changes = {}) {
  const address = currentAddress();
  const names = [...SINGLE, "search_fields", ...SHOWING, ...choicesOf(address).map(({ name }) => name)];
  return there(view, { ...Object.fromEntries(names.map((name) => [name, address.getAll(name)])), ...changes });
}

/** Changes the current search, which starts again at its first page. */
export const narrow = (changes) => change({ ...changes, page: "" });

/** For `along`, so that the rest of the search is still there when the topic is left, or a rebuild ends it. */
export const inTopic = (topic) => ({ topic: topic.id, topic_label: topic.label });

export const NO_TOPIC = { topic: "", topic_label: "", page: "" };
