// Making and revoking API keys.

import { Link, here, useAddress } from "../lib/address.js";
import { client, keyStore } from "../lib/api.js";
import { capitalised, shown, time } from "../lib/format.js";
import { html, useState } from "../lib/html.js";
import { useLoad } from "../lib/load.js";
import { Check, Copyable, DialogButton, Field, Heading, Options } from "../parts/controls.js";
import { Loaded, Nothing } from "../parts/status.js";
import { Tokens } from "../parts/tokens.js";

const ROLES = [
  ["search", "Search: read and explore"],
  ["write", "Write: also change documents"],
  ["admin", "Admin: everything"],
];
const LIFETIMES = [
  ["", "Never"],
  ["1", "In a day"],
  ["30", "In 30 days"],
  ["90", "In 90 days"],
  ["365", "In a year"],
];
const DAY = 86_400_000;
const PAGE = 50;

function requestOf(values) {
  const days = Number(values.get("days"));
  const list = (name) => (values.has(name) ? values.getAll(name) : undefined);
  return {
    name: values.get("name").trim() || undefined,
    role: values.get("role"),
    collections: list("collections"),
    filter: values.get("filter")?.trim() || undefined,
    hidden_fields: list("hidden_fields"),
    allow_unknown_fields: values.has("unknown"),
    expires_at: days ? new Date(Date.now() + days * DAY).toISOString() : undefined,
  };
}

function Names({ label, hint, name, ...tokens }) {
  const [values, setValues] = useState([]);
  return html`
    <${Field} label=${label} hint=${hint}>
      ${(field) => html`<${Tokens} ...${field} ...${tokens} values=${values} onChange=${setValues} />`}
    <//>
    ${values.map((value) => html`<input type="hidden" name=${name} value=${value} />`)}`;
}

const Confinement = ({ fields }) => html`
  <${Field} label="Filter" hint="The key then sees only the documents that pass, such as tenant = acme.">
    ${(field) => html`<input ...${field} name="filter" placeholder="None" />`}
  <//>
  <${Check} name="unknown" label="Allow a field that no document has yet" />
  <${Names} label="Hidden fields" hint="The key can neither read nor search these." name="hidden_fields"
    placeholder="None" options=${fields.map(({ name }) => name)} />`;

function KeyForm({ collection }) {
  const [role, setRole] = useState("search");
  return html`
    <${Field} label="Name">
      ${(field) => html`
        <input ...${field} name="name" maxlength="200" placeholder="What it is for" autocomplete="off" />`}
    <//>
    <${Field} label="Role">
      ${(field) => html`
        <select ...${field} name="role" onChange=${(event) => setRole(event.target.value)}>
          <${Options} options=${ROLES} value=${role} />
        </select>`}
    <//>
    <${Names} label="Collections" name="collections" placeholder="All" options=${collection.names} />
    <${Field} label="Expires">
      ${(field) => html`<select ...${field} name="days"><${Options} options=${LIFETIMES} /></select>`}
    <//>
    ${role === "search" && html`<${Confinement} fields=${collection.layout.fields} />`}`;
}

function expiry({ expires_at: moment }) {
  if (!moment) return "Never expires";
  return `${new Date(moment) < new Date() ? "Expired" : "Expires"} ${time(moment)}`;
}

const KeyTable = ({ keys, revoke }) => html`
  <div class="card">
    <table class="records">
      <thead>
        <tr>
          <th>Key</th><th>Role</th><th>Reach</th><th>Made</th><th>Expiry</th><th><span class="unseen">Revoke</span></th>
        </tr>
      </thead>
      <tbody>
        ${keys.map(
          (key) => html`
          <tr key=${key.id}>
            <td>${key.name && html`<p><b>${key.name}</b></p>`}<code>${key.id}</code></td>
            <td><span class="badge">${capitalised(key.role)}</span></td>
            <td>
              ${key.collections?.join(", ") ?? "All collections"}
              ${key.filter && html`, where <code>${shown(key.filter)}</code>`}
              ${key.hidden_fields?.length > 0 && html`, without <code>${key.hidden_fields.join(", ")}</code>`}
            </td>
            <td>${time(key.created_at)}</td>
            <td>${expiry(key)}</td>
            <td class="last">
              <${DialogButton} label="Revoke" title="Revoke this key?" verb="Revoke" act=${() => revoke(key)} danger>
                <p>Whatever uses the key <b>${key.name ?? key.id}</b>, or a token of it, is refused from now on.</p>
              <//>
            </td>
          </tr>`,
        )}
      </tbody>
    </table>
  </div>`;

function KeyPages({ after, next }) {
  if (!after && !next) return null;
  return html`
    <nav class="pages" aria-label="Pages">
      ${after && html`<${Link} class="button" href=${here({ after: "" })}>Oldest keys<//>`}
      ${next && html`<${Link} class="button" href=${here({ after: next })}>Newer keys<//>`}
    </nav>`;
}

export function Keys({ collection }) {
  const after = useAddress().get("after");
  const load = useLoad((signal) => client.keys({ limit: PAGE, after, signal }), [after]);
  const [made, setMade] = useState();
  async function create(values) {
    setMade(await client.createKey(requestOf(values)));
    load.reload();
  }
  async function revoke({ id }) {
    await client.revokeKey(id);
    if (made?.id === id) setMade(undefined);
    load.reload();
  }
  return html`
    <${Heading} title="Keys" about="Give each program the least that it needs. Put only search keys in a web page.">
      <${DialogButton} label="New key" class="primary" title="New key" verb="Create" act=${create}>
        <${KeyForm} collection=${collection} />
      <//>
    <//>
    ${
      !keyStore.get().secret &&
      html`
      <p class="notice">With no CLSI_ADMIN_KEY, this service answers only its own machine, and needs no key.</p>`
    }
    ${
      made &&
      html`
      <section class="card stack padded" role="status" aria-label="The new key">
        <h2>Copy the new key now. It is not shown again.</h2>
        <${Copyable} key=${made.id} text=${made.key} />
      </section>`
    }
    <${Loaded} load=${load}>
      ${({ keys }) =>
        keys.length
          ? html`<${KeyTable} keys=${keys} revoke=${revoke} />`
          : html`
        <${Nothing} title=${after ? "No newer keys" : "No keys yet"}>
          A key can be limited to a role, to some collections, and to a filter.
        <//>`}
    <//>
    <${KeyPages} after=${after} next=${load.data?.next} />`;
}
