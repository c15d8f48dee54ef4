// The search's facets: lists of values, ranges of numbers, and a filter written by hand.

import { change, useAddress } from "../lib/address.js";
import { number, shown } from "../lib/format.js";
import { html, useState } from "../lib/html.js";
import { isContinuous } from "../lib/layout.js";
import { submitted } from "../lib/load.js";
import { choicesOf } from "../lib/scope.js";
import { Field, FreeInput, Options } from "./controls.js";

const FIRST_VALUES = 7;

const narrow = (changes) => change({ ...changes, page: "" });

/** The fields to show facets for: the automatic ones, those that the user added, and those that narrow the search. */
export function facetFields(address, layout) {
  return [...new Set([...layout.facets, ...address.getAll("facet"), ...choicesOf(address).map(({ field }) => field)])];
}

function Values({ field, facet }) {
  const chosen = useAddress().getAll(`is.${field}`);
  const [all, setAll] = useState(false);
  const counts = new Map();
  // The service spells a value as any one matching document does, and a filter ignores case.
  const spelt = (text) => chosen.find((each) => each.toLowerCase() === text.toLowerCase()) ?? text;
  const numeric = facet.values.every(({ value }) => typeof value === "number");
  for (const { value, count } of numeric ? facet.values.toSorted((a, b) => b.value - a.value) : facet.values) {
    const text = spelt(shown(value));
    counts.set(text, (counts.get(text) ?? 0) + count);
  }
  const values = [...new Set([...counts.keys(), ...chosen])];
  const listed = values.filter((value, at) => all || at < FIRST_VALUES || chosen.includes(value));
  const toggle = (value) =>
    narrow({ [`is.${field}`]: chosen.includes(value) ? chosen.filter((each) => each !== value) : [...chosen, value] });
  return html`
    ${listed.map(
      (value) => html`
      <label class="value" key=${value}>
        <input type="checkbox" checked=${chosen.includes(value)} onChange=${() => toggle(value)} />
        <span title=${value}>${value}</span>
        <span class="figure">${counts.has(value) && number(counts.get(value))}</span>
      </label>`,
    )}
    ${!values.length && html`<small>No hit has a value.</small>`}
    ${
      values.length > FIRST_VALUES &&
      html`
      <button class="plain" onClick=${() => setAll(!all)}>${all ? "Show fewer" : "Show more"}</button>`
    }`;
}

function Range({ field, facet }) {
  const address = useAddress();
  const bound = (kind, label) => html`
    <${FreeInput} type="number" step="any" aria-label="${label} ${field}" placeholder=${shown(facet[kind] ?? label)}
      value=${address.get(`${kind}.${field}`)}
      onChange=${(event) => narrow({ [`${kind}.${field}`]: event.target.value })} />`;
  return html`<div class="range">${bound("min", "Least")}<span>to</span>${bound("max", "Greatest")}</div>`;
}

function MoreFilters({ others }) {
  const address = useAddress();
  const written = address.get("filter") ?? "";
  function add(event) {
    change({ facet: [...address.getAll("facet"), event.target.value] });
    event.target.value = "";
  }
  return html`
    ${
      others.length > 0 &&
      html`
      <select aria-label="Add a facet" onChange=${add}>
        <${Options} options=${[["", "Add a facet…"], ...others]} value="" />
      </select>`
    }
    <form onSubmit=${submitted((values) => narrow({ filter: values.get("filter").trim() }))}>
      <${Field} label="Filter" hint="Such as year >= 2020 AND tag IN [a, b]. Enter applies it.">
        ${(field) => html`<${FreeInput} ...${field} name="filter" class="code" value=${written} />`}
      <//>
    </form>`;
}

export function Facets({ layout, facets = new Map() }) {
  const fields = facetFields(useAddress(), layout);
  const [open, setOpen] = useState(false);
  const kindOf = (name) => (layout.fields.some((field) => field.name === name && isContinuous(field)) ? Range : Values);
  return html`
    <aside class="facets ${open ? "open" : ""}" aria-label="Facets">
      <button class="opener" aria-expanded=${open} onClick=${() => setOpen(!open)}>
        ${open ? "Hide filters" : "Show filters"}
      </button>
      <div class="stack">
        ${fields
          .filter((field) => facets.has(field))
          .map(
            (field) => html`
          <fieldset key=${field}>
            <legend>${field}</legend>
            <${kindOf(field)} field=${field} facet=${facets.get(field)} />
          </fieldset>`,
          )}
        <${MoreFilters} others=${layout.filterable.filter((name) => !fields.includes(name))} />
      </div>
    </aside>`;
}
