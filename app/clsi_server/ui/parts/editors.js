// The controls of the settings that are lists. Each gets `value`, `onChange` and `collection`.

import { Link, there } from "../lib/address.js";
import { number } from "../lib/format.js";
import { html, useLayoutEffect, useRef, useState } from "../lib/html.js";
import { isForMachines } from "../lib/layout.js";
import { Adder, Check, Options, RemoveButton } from "./controls.js";
import { DocumentName } from "./hit.js";
import { Tokens } from "./tokens.js";

const ROWS = 10;
const NO_SEPARATOR = /\n/; // an id may hold a comma

const typed = (set) => (event) => set(event.target.value);

/** The last rows of a list that may be long. `children(row, set)` draws one, and `text` is what is searched in it. */
function Rows({ noun, value, onChange, blank, text, children }) {
  const [sought, setSought] = useState("");
  const [most, setMost] = useState(ROWS);
  const list = useRef();
  const added = useRef(false);
  useLayoutEffect(() => {
    if (added.current) list.current.querySelector("li:last-child :is(input, select)").focus();
    added.current = false;
  }, [value.length]);
  function add() {
    added.current = true;
    setSought("");
    onChange([...value, blank]);
  }
  const isSought = (row) => !sought || text(row).toLowerCase().includes(sought.toLowerCase());
  const found = [...value.keys()].filter((at) => isSought(value[at]));
  return html`
    ${
      text &&
      (sought || value.length > ROWS) &&
      html`
      <input type="search" aria-label="Find a ${noun}" placeholder="Find among ${number(value.length)}…"
        value=${sought} onInput=${typed(setSought)} />`
    }
    ${
      found.length > most &&
      html`
      <button type="button" class="plain" onClick=${() => setMost(most + 5 * ROWS)}>
        Show earlier ones (${number(found.length - most)})
      </button>`
    }
    <ul class="rows" ref=${list}>
      ${found.slice(-most).map(
        (at) => html`
        <li key=${at}>
          ${children(value[at], (row) => onChange(value.with(at, row)))}
          <${RemoveButton} label="Remove this ${noun}" onClick=${() => onChange(value.toSpliced(at, 1))} />
        </li>`,
      )}
    </ul>
    <button type="button" onClick=${add}>Add a ${noun}</button>`;
}

const Weight = ({ value, onChange, ...attributes }) => html`
  <input class="weight" inputmode="decimal" ...${attributes} value=${value} onInput=${typed(onChange)} />`;

/** The value is pairs of a field and its weight, or null for the automatic ones, from which a change starts. */
export function Weights({ value, onChange, collection: { stats, layout } }) {
  // The last rebuild weighed only the texts that it saw. Other fields count 1.
  const plain = layout.fields.filter(({ name, type }) => type !== "boolean" && !isForMachines(name));
  const inUse = new Map([...plain.map(({ name }) => [name, 1]), ...Object.entries(stats.searchable)]);
  const rows = value ?? [...inUse].map(([field, weight]) => [field, String(weight)]);
  const others = layout.fields.map(({ name }) => name).filter((name) => !rows.some(([field]) => field === name));
  return html`
    <${Check} label="Choose them automatically" checked=${!value}
      onChange=${(event) => onChange(event.target.checked ? null : rows)} />
    <ul class="rows weights">
      ${rows.map(
        ([field, weight], at) => html`
        <li key=${field}>
          <code>${field}</code>
          <${Weight} aria-label="Weight of ${field}" value=${weight}
            onChange=${(next) => onChange(rows.with(at, [field, next]))} />
          <${RemoveButton} label="Do not search ${field}" onClick=${() => onChange(rows.toSpliced(at, 1))} />
        </li>`,
      )}
    </ul>
    ${!layout.fields.length && html`<small>Fields are offered once there are documents.</small>`}
    <${Adder} label="Add a field" options=${others} onAdd=${(field) => onChange([...rows, [field, "1"]])} />`;
}

export const Synonyms = (list) => html`
  <${Rows} ...${list} noun="group" blank=${[]} text=${String}>
    ${(group, set) => html`
      <${Tokens} aria-label="Words of the group" placeholder="k8s, kubernetes" separator=${/,|=>|->/} values=${group}
        onChange=${set} />`}
  <//>`;

const BOOST_KINDS = [
  ["high", "A high number in"],
  ["recent", "A recent date in"],
  ["filter", "Passing the filter"],
];

function Boost({ boost, set, fields }) {
  const change = (name) => (value) => set({ ...boost, [name]: value });
  const fits = (field) => field.type === "number" || (field.dates && boost.kind === "recent");
  const offered = [["", "Choose a field…"], ...fields.filter(fits).map(({ name }) => name)];
  return html`
    <div class="row">
      <select aria-label="Boost for" onChange=${typed((kind) => set({ ...boost, kind, field: "" }))}>
        <${Options} options=${BOOST_KINDS} value=${boost.kind} />
      </select>
      ${
        boost.kind === "filter"
          ? html`
        <input class="code grown" aria-label="Boosted filter" placeholder="in_stock = true" value=${boost.filter ?? ""}
          onInput=${typed(change("filter"))} />`
          : html`
        <select aria-label="Boosted field" onChange=${typed(change("field"))}>
          <${Options} options=${offered} value=${boost.field} />
        </select>`
      }
      ${
        boost.kind === "recent" &&
        html`
        <label class="inline" title="A number, and h, d, w or y">
          Half-life <input class="weight" value=${boost.half_life} onInput=${typed(change("half_life"))} />
        </label>`
      }
      <label class="inline">Weight <${Weight} value=${boost.weight} onChange=${change("weight")} /></label>
    </div>`;
}

export const Boosts = ({ collection, ...list }) => html`
  <${Rows} ...${list} noun="boost" blank=${{ kind: "high", half_life: "30d", weight: "1" }}>
    ${(boost, set) => html`<${Boost} boost=${boost} set=${set} fields=${collection.layout.fields} />`}
  <//>`;

function Pin({ pin, set, collection }) {
  const show = (id) => html`<${DocumentName} collection=${collection} id=${id} />`;
  const ids = (name, label) => html`
    <small>${label}</small>
    <${Tokens} aria-label="Ids ${label.toLowerCase()}" placeholder="Ids" separator=${NO_SEPARATOR} values=${pin[name]}
      show=${show} onChange=${(values) => set({ ...pin, [name]: values })} />`;
  return html`
    <div class="pin">
      <small>Query</small>
      <div class="row">
        <input class="grown" aria-label="Pinned query" value=${pin.q} onInput=${typed((q) => set({ ...pin, q }))} />
        ${pin.q && html`<${Link} href=${there("search", { q: pin.q })}>See its hits<//>`}
      </div>
      ${ids("ids", "First")}${ids("hide", "Hidden")}
    </div>`;
}

export const Pins = ({ collection, ...list }) => html`
  <${Rows} ...${list} noun="pin" blank=${{ q: "", ids: [], hide: [] }} text=${(pin) => pin.q}>
    ${(pin, set) => html`<${Pin} ...${{ pin, set, collection }} />`}
  <//>`;
