// One document, beside those most like it.

import { Link, change, currentAddress, there, useAddress } from "../lib/address.js";
import { clipped } from "../lib/format.js";
import { html, useState } from "../lib/html.js";
import { summarise } from "../lib/layout.js";
import { useLoad } from "../lib/load.js";
import { Copyable, DialogButton, Heading, Segments } from "../parts/controls.js";
import { Hit } from "../parts/hit.js";
import { Loaded } from "../parts/status.js";

// Laying out megabytes of text would freeze the page. The JSON has it all.
const MOST_CHARACTERS = 50_000;
const MOST_ITEMS = 200;

function Values({ field, values, layout }) {
  const first = values.slice(0, MOST_ITEMS);
  const more = values.length > MOST_ITEMS && html`<small>and ${values.length - MOST_ITEMS} more</small>`;
  const listed = layout.facets.includes(field) || (values.length > 1 && layout.filterable.includes(field));
  if (!listed) return [first.map((value) => html`<p dir="auto">${clipped(value, MOST_CHARACTERS)}</p>`), more];
  const chip = (value) => html`
    <${Link} class="chip" href=${there("search", { [`is.${field}`]: value })}><span>${value}</span><//>`;
  return html`<div class="row tight">${first.map(chip)}${more}</div>`;
}

function Stored({ collection, id, document }) {
  const [form, setForm] = useState("fields");
  const { title, titleField, values } = summarise(id, document, collection.layout);
  async function remove() {
    await collection.api.delete(id);
    collection.reload();
    const back = { view: currentAddress().get("from") ?? "search", id: "", from: "" };
    change(back, { replace: true, notice: `Deleted “${clipped(title, 200)}”.` });
  }
  return html`
    <${Heading} title=${clipped(title, 200)} about=${html`Id <code>${id}</code>`}>
      <${Segments} label="Form" options=${[
        ["fields", "Fields"],
        ["json", "JSON"],
      ]} value=${form} onChange=${setForm} />
      ${
        collection.may("write") &&
        html`
        <${DialogButton} label="Delete" title="Delete this document?" verb="Delete" act=${remove} danger>
          <p>${clipped(title, 200)} will be gone from ${collection.name} for good.</p>
        <//>`
      }
    <//>
    <div class="beside">
      ${
        form === "json"
          ? html`<${Copyable} text=${JSON.stringify(document, null, 2)} />`
          : html`
        <dl class="card facts">
          ${[...values]
            .filter(([field]) => field !== titleField || values.size === 1)
            .map(
              ([field, held]) => html`
            <div>
              <dt>${field}</dt>
              <dd><${Values} field=${field} values=${held} layout=${collection.layout} /></dd>
            </div>`,
            )}
        </dl>`
      }
      <${Similar} collection=${collection} id=${id} />
    </div>`;
}

function Similar({ collection, id }) {
  const load = useLoad((signal) => collection.api.similar({ id, limit: 8, signal }), [id, collection.version]);
  return html`
    <section class="card" aria-label="Similar documents">
      <header><h2>Similar documents</h2></header>
      <${Loaded} load=${load}>
        ${({ hits }) =>
          !hits.length
            ? html`<p class="none">No other document is like this one.</p>`
            : html`
          <ol class="hits">
            ${hits.map(
              (hit) => html`
              <${Hit} key=${hit.id} hit=${hit} layout=${collection.layout} figure=${hit.score.toFixed(2)} brief />`,
            )}
          </ol>`}
      <//>
    </section>`;
}

export function DocumentView({ collection }) {
  const id = useAddress().get("id") ?? "";
  const load = useLoad(async (signal) => ({ document: await collection.read(id, signal) }), [collection.version]);
  return html`<${Loaded} load=${load}>${({ document }) => html`<${Stored} ...${{ collection, id, document }} />`}<//>`;
}
