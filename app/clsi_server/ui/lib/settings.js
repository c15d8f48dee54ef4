// The settings form's content. Each kind of setting turns its value into a draft for its control, and an edited
// draft into JSON, where null restores the default. The service checks what a control cannot.

import { commaList, shown } from "./format.js";

const DECIMAL = /^\+?(-?)0*(\d*)(?:([.,])(\d*))?$/;

/** A typed number, such as .5 or 0,5, as JSON, or undefined. It keeps its point: 1 is a count, and 1.0 a share. */
function numberIn(text) {
  const [, sign, whole, mark, fraction] = (/\d/.test(text) && DECIMAL.exec(text.trim())) || [];
  // 1,024 may be either.
  if (sign === undefined || (mark === "," && whole && fraction.length === 3)) return undefined;
  return `${sign}${whole || 0}${mark ? `.${fraction || 0}` : ""}`;
}

function weightIn(text, owner) {
  if (numberIn(text) === undefined) throw new Error(`The weight of ${owner} must be a number, such as 2 or 0.5.`);
  return Number(numberIn(text));
}

/** A kind whose JSON is that of `value(draft)`. */
const structured = (control, draft, value) => ({ control, draft, json: (edited) => JSON.stringify(value(edited)) });

const scalar = {
  control: "text",
  draft: (value) => (value === null || value === "auto" ? "" : shown(value)),
  json: (text) => numberIn(text) ?? (/^(true|false)$/.test(text) ? text : JSON.stringify(text.trim() || null)),
};
const oneOf = (...options) => ({ ...scalar, control: "choice", options });
const plainText = structured(
  "text",
  (value) => value ?? "",
  (text) => text.trim() || null,
);
const names = structured(
  "fields",
  (value) => [value ?? []].flat(),
  (fields) => (fields.length > 1 ? fields : (fields[0] ?? null)),
);
const words = structured(
  "lines",
  (value) => (value?.length === 0 ? "none" : (value ?? []).join(", ")),
  (text) => (text.trim() === "none" ? [] : text.trim() ? commaList(text) : null),
);
const weights = structured(
  "weights",
  (value) => value && Object.entries(value).map(([field, weight]) => [field, String(Number(shown(weight)))]),
  (rows) => {
    if (rows?.length === 0) throw new Error("Add a field to search, or let the fields be chosen automatically.");
    return rows && Object.fromEntries(rows.map(([field, text]) => [field, weightIn(text, field)]));
  },
);
const groups = structured(
  "synonyms",
  (value) => value,
  (all) => {
    const alone = all.find((group) => group.length === 1);
    if (alone) throw new Error(`“${alone[0]}” has no synonym. Add one to its group, or remove the group.`);
    return all.filter((group) => group.length);
  },
);
const boosts = structured(
  "boosts",
  (value) =>
    value.map((boost) => ({
      kind: boost.filter ? "filter" : boost.half_life ? "recent" : "high",
      half_life: "30d",
      ...boost,
      weight: String(Number(shown(boost.weight))),
    })),
  (all) =>
    all.map(({ kind, field, filter, half_life, weight }, at) => {
      const source = kind === "filter" ? { filter } : { field };
      const [[part, given]] = Object.entries(source);
      if (!given?.trim()) throw new Error(`Boost ${at + 1} needs a ${part}.`);
      return { ...source, ...(kind === "recent" && { half_life }), weight: weightIn(weight, `boost ${at + 1}`) };
    }),
);
const pins = structured(
  "pins",
  (value) => value,
  (all) => {
    const idle = all.find((pin) => pin.q.trim() && !pin.ids.length && !pin.hide.length);
    if (idle) throw new Error(`The pin for “${idle.q}” names no document. Add an id, or remove the pin.`);
    return all.filter((pin) => pin.ids.length || pin.hide.length);
  },
);
const ON_OFF = [
  ["true", "On"],
  ["false", "Off"],
];

/** Sections, each with its settings as `[name, label, kind, hint]`. */
export const SECTIONS = [
  {
    title: "Ranking",
    about: "These apply at once. A change of which fields are searched also starts a rebuild.",
    settings: [
      ["searchable", "Searched fields", weights, "A word counts by its field's weight, from 0 to 100."],
      ["boost", "Boosts", boosts, "A weight of 1 can double a score. One between -1 and 0 lowers it."],
      ["pins", "Pins", pins, "For a query, documents that come first or are left out. Search can pin a hit too."],
      ["mode", "Default mode", oneOf("hybrid", "semantic", "keyword"), "For a search that names none."],
      ["semantic_weight", "Semantic weight", scalar, "The cosine's share in the hybrid blend, 0 to 1."],
    ],
  },
  {
    title: "Storing",
    about: "These apply at once",
    settings: [
      ["id_field", "Id field", names, "For later uploads. Several make one id together."],
      ["embed", "Embedding", oneOf(...ON_OFF), "Whether the service's embedder embeds documents and queries."],
      ["vector_field", "Vector field", plainText, "The field that holds each document's own vector."],
      ["auto_reindex", "Automatic rebuilds", oneOf(...ON_OFF), "Whether rebuilds start as documents change."],
    ],
  },
  {
    title: "Text",
    about: "A change starts a rebuild",
    settings: [
      ["synonyms", "Synonyms", groups, "Each word or phrase of a group finds all the others. A comma ends one."],
      ["stop_words", "Stop words", words, "They replace the language's. Write none for none."],
      ["language", "Language", scalar, "Chooses stems and stop words, such as german."],
      [
        "collocations",
        "Collocations",
        oneOf(["", "Automatic"], ...ON_OFF),
        "Whether frequent word pairs become terms.",
      ],
    ],
  },
  {
    title: "Latent space",
    about: "A change starts a rebuild",
    settings: [
      ["rank", "Rank", scalar, "The basis's dimension, k, up to 1,024."],
      ["clusters", "Clusters", scalar, "Their number, l. 1 is classic LSI."],
      ["allocation", "Allocation", oneOf("energy", "norm", "equal"), "How the clusters share the rank."],
      ["refine", "Refinement", scalar, "Power steps, up to 20. 0 is the paper's method."],
      ["weighting", "Weighting", scalar, "bm25, or three letters such as lec."],
      ["seed", "Seed", scalar, "Seeds every random choice."],
      ["min_df", "Rarest terms", scalar, "Terms in fewer documents stay out: a count, or a share such as 0.01."],
      ["max_df", "Commonest terms", scalar, "Terms in more documents stay out: a count, or a share such as 0.5."],
    ],
  },
];

/** The JSON of a PATCH with only the settings that were edited. */
export function patchOf(edits) {
  const members = SECTIONS.flatMap((section) => section.settings)
    .filter(([name]) => name in edits)
    .map(([name, , kind]) => `"${name}": ${kind.json(edits[name])}`);
  return `{${members.join(", ")}}`;
}

/** What a blank setting stands for: where /stats has it, the value that the service chose. */
export function automatic(name, stats) {
  const chosen = stats.rank && ["semantic_weight", "language", "rank", "clusters"].includes(name);
  if (chosen) return `Automatic: ${stats[name]}`;
  return { stop_words: "The language's", vector_field: "None" }[name] ?? "Automatic";
}
