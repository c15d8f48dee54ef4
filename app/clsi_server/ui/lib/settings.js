// The settings form's content. Each kind of setting turns its value into text, and edited text into JSON.
// Blank text is null, which restores the default. The service checks the values.

import { commaList, shown } from "./format.js";

const JSON_NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?$/;

// A number is sent as it was typed, since 1 is a count and 1.0 a share.
const scalar = {
  text: (value) => (value === null || value === "auto" ? "" : shown(value)),
  json: (text) => (JSON_NUMBER.test(text) || /^(true|false)$/.test(text) ? text : JSON.stringify(text)),
};
const names = {
  text: (value) => [value ?? []].flat().join(", "),
  json: (text) => JSON.stringify(text.includes(",") ? commaList(text) : text),
};
const words = {
  lines: true,
  text: (value) => (value?.length === 0 ? "none" : (value ?? []).join(", ")),
  json: (text) => JSON.stringify(text === "none" ? [] : commaList(text)),
};
const groups = {
  lines: true,
  text: (value) => value.map((group) => group.join(", ")).join("\n"),
  json: (text) =>
    JSON.stringify(
      text
        .split("\n")
        .map(commaList)
        .filter((group) => group.length),
    ),
};
const weights = {
  lines: true,
  text: (value) =>
    Object.entries(value ?? {})
      .map(([field, weight]) => `${field}: ${Number(shown(weight))}`)
      .join("\n"),
  json(text) {
    const entry = (line) => {
      const [, field, weight = 1] = /^(.*?)(?:\s*:\s*(\d*\.?\d+))?$/.exec(line.trim());
      return [field, Number(weight)];
    };
    return JSON.stringify(
      Object.fromEntries(
        text
          .split("\n")
          .filter((line) => line.trim())
          .map(entry),
      ),
    );
  },
};
const oneOf = (...options) => ({ ...scalar, options });
const ON_OFF = [
  ["true", "On"],
  ["false", "Off"],
];

/** Sections, each with its settings as `[name, label, kind, hint]`. */
export const SECTIONS = [
  {
    title: "Searching and storing",
    about: "These apply at once",
    settings: [
      ["mode", "Default mode", oneOf("hybrid", "semantic", "keyword"), "For a search that names none."],
      ["semantic_weight", "Semantic weight", scalar, "The cosine's share in the hybrid blend, 0 to 1."],
      ["id_field", "Id field", names, "For later uploads. Several, parted by commas, make one id."],
      ["auto_reindex", "Automatic rebuilds", oneOf(...ON_OFF), "Whether rebuilds start as documents change."],
    ],
  },
  {
    title: "Text",
    about: "A change starts a rebuild",
    settings: [
      [
        "searchable",
        "Searched fields",
        weights,
        "One a line with its weight, such as title: 2. No others are searched.",
      ],
      ["synonyms", "Synonyms", groups, "One group a line, such as k8s, kubernetes."],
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

/** The JSON of a PATCH with only the settings whose text was edited. */
export function patchOf(edits) {
  const members = SECTIONS.flatMap((section) => section.settings)
    .filter(([name]) => name in edits)
    .map(([name, , kind]) => `"${name}": ${edits[name].trim() ? kind.json(edits[name].trim()) : "null"}`);
  return `{${members.join(", ")}}`;
}

/** The value that the service chose for a blank setting, from /stats. */
export function automatic(name, kind, stats) {
  const chosen = stats.rank && ["semantic_weight", "searchable", "language", "rank", "clusters"].includes(name);
  if (chosen) return `Automatic:${kind.lines ? "\n" : " "}${kind.text(stats[name])}`;
  return { synonyms: "None", stop_words: "The language's" }[name] ?? "Automatic";
}
