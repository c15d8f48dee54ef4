// The parts of the current search that are neither its query nor a facet.

import { useAddress } from "../lib/address.js";
import { html } from "../lib/html.js";
import { submitted } from "../lib/load.js";
import { narrow } from "../lib/scope.js";
import { Adder, Check, Field, FreeInput, Options } from "./controls.js";

export const MATCHES = [
  ["", "The good matches"],
  ["all", "All the words"],
  ["any", "Any of the words"],
];

/** Each flag of a search, with what it does and what it means when off. */
export const FLAGS = [
  ["typos", "Correct typos", "No corrections"],
  ["prefix", "Complete the last word", "Whole words"],
  ["operators", "Read quotes and minus signs", "No operators"],
];

export function FilterBox() {
  const written = useAddress().get("filter") ?? "";
  return html`
    <form onSubmit=${submitted((values) => narrow({ filter: values.get("filter").trim() }))}>
      <${Field} label="Filter">
        ${(field) => html`
          <${FreeInput} ...${field} name="filter" class="code" value=${written} placeholder="Such as year >= 2020"
            title="Enter applies it" autocapitalize="off" spellcheck=${false} />`}
      <//>
    </form>`;
}

export function MatchOptions({ layout }) {
  const address = useAddress();
  const searched = address.getAll("search_fields");
  return html`
    <details>
      <summary>Matching</summary>
      <div class="options">
        <select aria-label="Match" onChange=${(event) => narrow({ match: event.target.value })}>
          <${Options} options=${MATCHES} value=${address.get("match") ?? ""} />
        </select>
        <${Adder} label="Search only in" options=${layout.texts.filter((name) => !searched.includes(name))}
          onAdd=${(field) => narrow({ search_fields: [...searched, field] })} />
        ${FLAGS.map(
          ([name, label]) => html`
          <${Check} label=${label} checked=${address.get(name) !== "false"}
            onChange=${(event) => narrow({ [name]: event.target.checked ? "" : "false" })} />`,
        )}
      </div>
    </details>`;
}
