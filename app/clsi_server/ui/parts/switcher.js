// Choosing a collection, or making one.

import { go, there } from "../lib/address.js";
import { client } from "../lib/api.js";
import { html } from "../lib/html.js";
import { submitted } from "../lib/load.js";
import { DialogButton, Field, FreeInput, Options } from "./controls.js";
import { Icon } from "./icon.js";

async function create(values) {
  const collection = values.get("name").trim();
  await client.collection(collection).configure({});
  go(there("upload", { collection }));
}

const NewCollection = () => html`
  <${DialogButton} label=${html`<${Icon} name="plus" />`} aria-label="New collection" title="New collection"
    verb="Create" act=${create}>
    <${Field} label="Name" hint="Up to 64 letters, digits, _ and -.">
      ${(field) => html`<input ...${field} name="name" pattern="[A-Za-z0-9][\\w\\-]{0,63}" required />`}
    <//>
  <//>`;

/** If the collections cannot be known, the user types a name instead. */
export function Switcher({ name, access, view }) {
  const open = (collection) => go(there(view === "document" ? "search" : view, { collection }));
  if (!access.names) {
    return html`
      <form class="switcher" onSubmit=${submitted((values) => open(values.get("name").trim()))}>
        <${FreeInput} name="name" aria-label="Collection" title="A collection's name, then Enter" value=${name} />
      </form>`;
  }
  return html`
    <div class="switcher">
      <select aria-label="Collection" onChange=${(event) => open(event.target.value)}>
        <${Options} options=${access.names} value=${name} />
      </select>
      ${access.may("owner") && html`<${NewCollection} />`}
    </div>`;
}
