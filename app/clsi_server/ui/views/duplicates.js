// Groups of documents that have nearly the same words.

import { change, useAddress, wholeNumber } from "../lib/address.js";
import { counted, number, percent } from "../lib/format.js";
import { html } from "../lib/html.js";
import { useLoad } from "../lib/load.js";
import { scopeOf } from "../lib/scope.js";
import { Heading, Slider } from "../parts/controls.js";
import { Hit } from "../parts/hit.js";
import { Coverage, ScopeBar } from "../parts/scope-bar.js";
import { Loaded, Nothing } from "../parts/status.js";

const MOST_GROUPS = 20;
const MOST_MEMBERS = 3;

function Group({ collection, group }) {
  const ids = group.ids.slice(0, MOST_MEMBERS);
  const load = useLoad(
    (signal) => Promise.all(ids.map(async (id) => ({ id, document: await collection.read(id, signal) }))),
    [ids],
  );
  return html`
    <section class="card">
      <header>
        <h2>${counted(group.size, "document")}</h2>
        <span class="badge">${percent(group.similarity)} alike</span>
      </header>
      <${Loaded} load=${load}>
        ${(members) => html`
          <ol class="hits">
            ${members.map(
              (hit) => html`
              <${Hit} hit=${hit} layout=${collection.layout} brief><small>Id <code>${hit.id}</code></small><//>`,
            )}
          </ol>`}
      <//>
      ${group.size > ids.length && html`<p class="none">and ${number(group.size - ids.length)} more</p>`}
    </section>`;
}

export function Duplicates({ collection }) {
  const address = useAddress();
  const alike = wholeNumber(address, "alike", 80, 50, 100);
  const query = { ...scopeOf(address), threshold: alike / 100, limit: MOST_GROUPS };
  const load = useLoad((signal) => collection.api.duplicates({ ...query, signal }), [query, collection.version]);
  return html`
    <${Heading} title="Duplicates" about="Documents that have nearly the same words, not merely the same subject." />
    <${ScopeBar}>
      <${Slider} label="At least this alike" min="50" max="100" step="5" value=${alike} format=${(value) => `${value}%`}
        onChange=${(value) => change({ alike: value }, { replace: true })} />
    <//>
    <${Loaded} load=${load}>
      ${(answer) => html`
        <${Coverage} answer=${answer}>
          <b>${counted(answer.total_groups, "group")}</b>
          ${answer.total_groups > answer.groups.length && `, the first ${answer.groups.length} shown`}
        <//>
        ${!answer.groups.length && html`<${Nothing} title="No duplicates">No two documents were found this alike.<//>`}
        <div class="grid">
          ${answer.groups.map((group) => html`<${Group} key=${group.ids[0]} ...${{ collection, group }} />`)}
        </div>`}
    <//>`;
}
