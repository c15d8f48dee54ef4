// With no schema: which field is a document's text, and which are worth a facet or a sort.

import { shown } from "./format.js";

const TITLE_NAME = /^(title|headline|name|heading)$/i;
const MACHINE_NAME = /(^|[._ -])(id|objectid|uuid|url|uri|href|src|slug|permalink|thumbnail|_geo)($|[._ -])/i;
const LINK = /^https?:\/\/\S+$/;
const LONGEST_TITLE = 120;
const LONGEST_LABEL = 60;
const MOST_FACETS = 5;
const MOST_LISTED_NUMBERS = 25;
const LONG_LIST = 12; // values in a document, on average

/** Whether a field is named like an id or a link. Such fields are not shown. */
export const isForMachines = (name) => MACHINE_NAME.test(name);

/** Whether a number or date has so many values that its facet is a range rather than a list. */
export const isContinuous = (field) => (field.type === "number" || field.dates) && field.distinct > MOST_LISTED_NUMBERS;

const isLongList = (field) => field.values > LONG_LIST * field.documents;

function chooseFacets(fields, examined) {
  const repeats = (field) => field.distinct > 1 && field.distinct <= field.values * 0.6;
  // Words before numbers, and then the fields that most documents have and that have few values.
  const merit = (field) =>
    (field.type === "text" && !isLongList(field)) + (2 * field.documents) / examined - field.distinct / field.values;
  return fields
    .filter((field) => field.documents >= examined / 4 && field.length <= LONGEST_LABEL && repeats(field))
    .filter((field) => !isContinuous(field) || /year/i.test(field.name))
    .sort((a, b) => merit(b) - merit(a))
    .slice(0, MOST_FACETS);
}

/** The facets, tags, and fields to filter and sort by, chosen from the answer of /fields. */
export function chooseLayout({ fields, examined, title }) {
  const readable = fields.filter((field) => !isForMachines(field.name));
  const short = fields.filter((field) => field.length <= LONGEST_LABEL || field.name === title);
  const facets = chooseFacets(
    readable.filter((field) => field.name !== title),
    examined,
  );
  const names = (chosen) => chosen.map((field) => field.name);
  return {
    fields,
    title,
    facets: names(facets),
    tags: names(facets.filter((field) => !isLongList(field))),
    texts: names(fields.filter((field) => field.type === "text" && !field.dates)),
    filterable: names(short),
    sortable: names(short.filter((field) => field.values === field.documents && readable.includes(field))),
  };
}

/** A document's values as text, by field path, as the service names them. */
function valuesOf(document) {
  const found = new Map();
  function visit(path, value) {
    if (Array.isArray(value)) for (const item of value) visit(path, item);
    else if (typeof value === "object" && value && !JSON.isRawJSON?.(value)) {
      for (const [name, member] of Object.entries(value)) visit(path === null ? name : `${path}.${name}`, member);
    } else if (value !== null && value !== "") {
      if (!found.has(path)) found.set(path, []);
      found.get(path).push(shown(value));
    }
  }
  visit(null, document);
  return found;
}

/** How one document is shown. It may lack the collection's title field, and a confined key cannot learn that field. */
export function summarise(id, document, layout) {
  const values = valuesOf(document);
  const first = (name) => values.get(name)?.[0];
  const names = [...values.keys()].filter((name) => !isForMachines(name) && !LINK.test(first(name)));
  const titleField = values.has(layout.title)
    ? layout.title
    : names.find((name) => TITLE_NAME.test(name) && first(name).length <= LONGEST_TITLE);
  const others = names.filter((name) => name !== titleField && !layout.facets.includes(name));
  const textField = others
    .filter((name) => /\p{L}/u.test(first(name)))
    .sort((a, b) => first(b).length - first(a).length)[0];
  return { values, titleField, textField, title: first(titleField) ?? id, text: first(textField) ?? "" };
}
