// Which documents a view is about: a query, facet choices, a written filter and a topic, all read from the address.
//
// A facet's choices are `is.FIELD` (repeated), `min.FIELD` and `max.FIELD`.

const CHOICE = /^(is|min|max)\.(.*)$/s;
const PLAIN = ["q", "filter", "topic", "topic_label"];

const quoted = (text) => `"${text.replace(/[\\"]/g, "\\$&")}"`;

/** Each parameter that narrows by a field: `{ name, kind, field, values }`. */
export function choicesOf(address) {
  return [...new Set(address.keys())].flatMap((name) => {
    const [, kind, field] = CHOICE.exec(name) ?? [];
    return kind ? [{ name, kind, field, values: address.getAll(name) }] : [];
  });
}

function condition({ kind, field, values }) {
  if (kind === "is") return `${quoted(field)} IN [${values.map(quoted).join(", ")}]`;
  return `${quoted(field)} ${kind === "min" ? ">=" : "<="} ${quoted(values[0])}`;
}

/** The scope as parameters of the API, optionally without one field's choices. */
export function scopeOf(address, without) {
  const conditions = choicesOf(address)
    .filter((choice) => choice.field !== without)
    .map(condition);
  const written = address.get("filter")?.trim();
  // The written filter goes first and, where it can, bare, so that an error's position is the user's own.
  if (written) conditions.unshift(conditions.length ? `(${written})` : written);
  return {
    q: address.get("q") ?? "",
    filter: conditions.join(" AND ") || undefined,
    topic: address.get("topic") ?? undefined,
  };
}

/** The scope as parameters of another view's address. */
export function carried(address) {
  const names = [...PLAIN, ...choicesOf(address).map((choice) => choice.name)];
  return Object.fromEntries(names.map((name) => [name, address.getAll(name)]));
}

/** A topic's id already holds the scope that it was found in. */
export const inTopic = (topic) => ({ topic: topic.id, topic_label: topic.label });
