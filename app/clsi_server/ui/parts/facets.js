// The search's facets: values to tick, which can be searched, and ranges of numbers and dates.

import { change, useAddress } from "../lib/address.js";
import { number, shown } from "../lib/format.js";
import { html, useState } from "../lib/html.js";
import { isContinuous } from "../lib/layout.js";
import { useLoad } from "../lib/load.js";
import { choicesOf, narrow, scopeOf } from "../lib/scope.js";
import { Adder, FreeInput, RemoveButton } from "./controls.js";
import { FilterBox, MatchOptions } from "./search-options.js";
import { Problem } from "./status.js";

const FIRST_VALUES = 7;
const SEARCHED_FROM = 15;
const NO_VALUES = { values: [] };

/** The automatic facets but those that the user removed, those that they added, and those that narrow the search. */
export function facetFields(address, layout) {
  const automatic = layout.facets.filter((field) => !address.getAll("no_facet").includes(field));
  return [...new Set([...automatic, ...address.getAll("facet"), ...choicesOf(address).map(({ field }) => field)])];
}

function countsOf({ values }, chosen) {
  const counts = new Map();
  // The service spells a value as any one matching document does, and a filter ignores case.
  const spelt = (text) => chosen.find((each) => each.toLowerCase() === text.toLowerCase()) ?? text;
  const numeric = values.every(({ value }) => typeof value === "number");
  for (const { value, count } of numeric ? values.toSorted((a, b) => b.value - a.value) : values) {
    const text = spelt(shown(value));
    counts.set(text, (counts.get(text) ?? 0) + count);
  }
  return counts;
}

function useFacetSearch(collection, field, text) {
  const scope = scopeOf(useAddress());
  const request = text && { ...scope, limit: 0, facet_query: { [field]: text } };
  const find = async (signal) => request && (await collection.search(request, signal)).facets[field];
  return useLoad(find, [request, collection.version]);
}

function Values({ collection, field, facet, searchable }) {
  const chosen = useAddress().getAll(`is.${field}`);
  const [all, setAll] = useState(false);
  const [text, setText] = useState("");
  const found = useFacetSearch(collection, field, text.trim());
  const listing = (text.trim() && found.data) || facet;
  const counts = countsOf(listing, chosen);
  const values = [...new Set([...counts.keys(), ...chosen])];
  const listed = values.filter((value, at) => all || at < FIRST_VALUES || chosen.includes(value));
  function toggle(value) {
    const next = chosen.includes(value) ? chosen.filter((each) => each !== value) : [...chosen, value];
    narrow({ [`is.${field}`]: next, [`min.${field}`]: "", [`max.${field}`]: "" });
  }
  return html`
    ${
      searchable &&
      (text || facet.values.length >= SEARCHED_FROM) &&
      html`
      <input type="search" aria-label="Find in ${field}" placeholder="Find…" maxlength="200" value=${text}
        onInput=${(event) => setText(event.target.value)} />`
    }
    <${Problem} error=${found.error} />
    <div>
      ${listed.map(
        (value) => html`
        <label class="value" key=${value}>
          <input type="checkbox" checked=${chosen.includes(value)} onChange=${() => toggle(value)} />
          <span title=${value}>${value}</span>
          <span class="figure">${counts.has(value) && number(counts.get(value))}</span>
        </label>`,
      )}
    </div>
    ${!counts.size && html`<small>${listing === facet ? "No hit has a value." : "No value begins so."}</small>`}
    ${all && listing.truncated && html`<p><small>These are only the ${counts.size} commonest.</small></p>`}
    ${
      values.length > FIRST_VALUES &&
      html`
      <button class="plain" onClick=${() => setAll(!all)}>${all ? "Show fewer" : "Show more"}</button>`
    }`;
}

function Range({ field, facet, type }) {
  const address = useAddress();
  const bound = (kind, label) => html`
    <${FreeInput} type=${type} step="any" aria-label="${label} ${field}" placeholder=${shown(facet[kind] ?? label)}
      value=${address.get(`${kind}.${field}`)}
      onChange=${(event) => narrow({ [`${kind}.${field}`]: event.target.value, [`is.${field}`]: "" })} />`;
  return html`<div class="range ${type}">${bound("min", "Least")}<span>to</span>${bound("max", "Greatest")}</div>`;
}

function Facet({ collection, field, facet }) {
  const address = useAddress();
  const { fields, facets: automatic } = collection.layout;
  const profile = fields.find(({ name }) => name === field) ?? {};
  const type = profile.dates ? "date" : profile.type === "number" && "number";
  const remove = () =>
    narrow({
      ...Object.fromEntries(["is", "min", "max"].map((kind) => [`${kind}.${field}`, ""])),
      facet: address.getAll("facet").filter((each) => each !== field),
      no_facet: [...new Set([...address.getAll("no_facet"), field])].filter((each) => automatic.includes(each)),
    });
  return html`
    <fieldset>
      <legend>${field}</legend>
      <${RemoveButton} label="Remove the facet ${field}" onClick=${remove} />
      ${type && profile.distinct > 2 && html`<${Range} ...${{ field, facet, type }} />`}
      ${!isContinuous(profile) && html`<${Values} ...${{ collection, field, facet }} searchable=${!type} />`}
    </fieldset>`;
}

export function Facets({ collection, facets }) {
  const address = useAddress();
  const { layout } = collection;
  const fields = facetFields(address, layout);
  const [open, setOpen] = useState(false);
  const facet = (field) =>
    html`<${Facet} key=${field} ...${{ collection, field }} facet=${facets.get(field) ?? NO_VALUES} />`;
  return html`
    <aside class="facets ${open ? "open" : ""}" aria-label="Facets">
      <button class="opener" aria-expanded=${open} onClick=${() => setOpen(!open)}>
        ${open ? "Hide filters" : "Show filters"}
      </button>
      <div class="stack">
        <${FilterBox} />
        ${facets && fields.map(facet)}
        <${Adder} label="Add a facet" options=${layout.filterable.filter((name) => !fields.includes(name))}
          onAdd=${(field) => change({ facet: [...address.getAll("facet"), field] })} />
        <${MatchOptions} layout=${layout} />
      </div>
    </aside>`;
}
