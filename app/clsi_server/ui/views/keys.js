// Making and revoking API keys.

import { client, keyStore } from "../lib/api.js";
import { capitalised, commaList, shown, time } from "../lib/format.js";
import { html, useState } from "../lib/html.js";
import { useLoad } from "../lib/load.js";
import { Copyable, DialogButton, Field, Heading, Options } from "../parts/controls.js";
import { Loaded, Nothing } from "../parts/status.js";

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

function requestOf(values) {
  const collections = commaList(values.get("collections"));
  const days = Number(values.get("days"));
  return {
    role: values.get("role"),
    collections: collections.length ? collections : undefined,
    filter: values.get("filter").trim() || undefined,
    allow_unknown_fields: values.has("unknown"),
    expires_at: days ? new Date(Date.now() + days * DAY).toISOString() : undefined,
  };
}

const NewKey = ({ create }) => html`
  <${DialogButton} label="New key" class="primary" title="New key" verb="Create" act=${create}>
    <${Field} label="Role">
      ${(field) => html`<select ...${field} name="role"><${Options} options=${ROLES} /></select>`}
    <//>
    <${Field} label="Collections" hint="Names, parted by commas.">
      ${(field) => html`<input ...${field} name="collections" placeholder="All" />`}
    <//>
    <${Field} label="Filter" hint="A search key then sees only the documents that pass, such as tenant = acme.">
      ${(field) => html`<input ...${field} name="filter" placeholder="None" />`}
    <//>
    <label class="row tight"><input type="checkbox" name="unknown" />Allow a field that no document has yet</label>
    <${Field} label="Expires">
      ${(field) => html`<select ...${field} name="days"><${Options} options=${LIFETIMES} /></select>`}
    <//>
  <//>`;

function expiry({ expires_at: moment }) {
  if (!moment) return "Never expires";
  return `${new Date(moment) < new Date() ? "Expired" : "Expires"} ${time(moment)}`;
}

const KeyTable = ({ keys, revoke }) => html`
  <div class="card">
    <table class="records">
      <thead>
        <tr><th>Id</th><th>Role</th><th>Reach</th><th>Expiry</th><th><span class="unseen">Revoke</span></th></tr>
      </thead>
      <tbody>
        ${keys.map(
          (key) => html`
          <tr key=${key.id}>
            <td><code>${key.id}</code></td>
            <td><span class="badge">${capitalised(key.role)}</span></td>
            <td>
              ${key.collections?.join(", ") ?? "All collections"}
              ${key.filter && html`, where <code>${shown(key.filter)}</code>`}
            </td>
            <td>${expiry(key)}</td>
            <td class="last">
              <${DialogButton} label="Revoke" title="Revoke this key?" verb="Revoke" act=${() => revoke(key)} danger>
                <p>Whatever uses the key <code>${key.id}</code> is refused from now on.</p>
              <//>
            </td>
          </tr>`,
        )}
      </tbody>
    </table>
  </div>`;

export function Keys() {
  const load = useLoad((signal) => client.keys({ signal }), []);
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
      <${NewKey} create=${create} />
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
        <${Nothing} title="No keys yet">A key can be limited to a role, to some collections, and to a filter.<//>`}
    <//>`;
}
