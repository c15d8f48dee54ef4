// Groups of documents that have nearly the same words. With `group`, a document's id, only the group that holds it.

import { Link, change, here, useAddress, wholeNumber } from "../lib/address.js";
import { counted } from "../lib/format.js";
import { html } from "../lib/html.js";
import { useLoad } from "../lib/load.js";
import { scopeOf } from "../lib/scope.js";
import { Heading, Slider } from "../parts/controls.js";
import { HIT_LINKS, Hit } from "../parts/hit.js";
import { Pages } from "../parts/pages.js";
import { Coverage, ScopeBar } from "../parts/scope-bar.js";
import { Loaded, Nothing } from "../parts/status.js";

const PAGE = 12; // groups, or the members of one
const LAST_PAGE = 20_000;
const SHOWN_MEMBERS = 3; // of each of several groups

// Rounded down, so that 100% is never said of documents that differ. The service gives four decimals.
const likeness = (share) => (share === 1 ? "Same words" : `${Math.floor(Math.round(share * 1e4) / 100)}% alike`);

async function readMember(collection, id, signal) {
  try {
    return [{ id, document: await collection.read(id, signal) }];
  } catch (error) {
    if (error.code === "document_not_found") return []; // deleted since the group was found
    throw error;
  }
}

async function find(collection, query, group, page, signal) {
  const skipped = (page - 1) * PAGE;
  const paging = group
    ? { id: group, member_limit: PAGE, member_offset: skipped }
    : { limit: PAGE, offset: skipped, member_limit: SHOWN_MEMBERS };
  const answer = await collection.api.duplicates({ ...query, ...paging, signal });
  const withMembers = async (each) => ({
    ...each,
    members: (await Promise.all(each.ids.map((id) => readMember(collection, id, signal)))).flat(),
  });
  return { ...answer, groups: await Promise.all(answer.groups.map(withMembers)), alone: Boolean(group), page };
}

const Group = ({ group, layout, children }) => html`
  <section class="card group">
    <header>
      <h2>${counted(group.size, "document")}</h2>
      <span class="badge">${likeness(group.similarity)}</span>
    </header>
    <ol class="hits">
      ${group.members.map(
        (hit) => html`
        <${Hit} key=${hit.id} hit=${hit} layout=${layout} brief><small>Id <code>${hit.id}</code></small><//>`,
      )}
    </ol>
    ${children}
  </section>`;

const OneGroup = ({ group, page, layout }) => html`
  <p><${Link} href=${here({ group: "", page: "" })}>All groups<//></p>
  ${
    group
      ? html`
    <${Group} group=${group} layout=${layout} />
    <${Pages} page=${page} pages=${Math.ceil(group.size / PAGE)} focus=${HIT_LINKS} />`
      : html`<${Nothing} title="No such group">Its document was deleted, or is no longer this alike to another.<//>`
  }`;

const AllGroups = ({ answer, layout }) => html`
  ${!answer.total_groups && html`<${Nothing} title="No duplicates">No two documents were found this alike.<//>`}
  <div class="grid">
    ${answer.groups.map(
      (group) => html`
      <${Group} key=${group.ids[0]} group=${group} layout=${layout}>
        ${
          group.size > group.ids.length &&
          html`
          <${Link} href=${here({ group: group.ids[0], page: "" })} focus=${HIT_LINKS}>
            All ${counted(group.size, "document")}
          <//>`
        }
      <//>`,
    )}
  </div>
  <${Pages} page=${answer.page} pages=${Math.ceil(answer.total_groups / PAGE)} focus=${HIT_LINKS} />`;

export function Duplicates({ collection }) {
  const address = useAddress();
  const { layout, version } = collection;
  const alike = wholeNumber(address, "alike", 80, 50, 100);
  const [group, page] = [address.get("group"), wholeNumber(address, "page", 1, 1, LAST_PAGE)];
  const query = { ...scopeOf(address), threshold: alike / 100 };
  const load = useLoad((signal) => find(collection, query, group, page, signal), [query, group, page, version]);
  return html`
    <${Heading} title="Duplicates" about="Documents that have nearly the same words, not merely the same subject." />
    <${ScopeBar}>
      <${Slider} label="At least this alike" min="50" max="100" step="5" value=${alike} format=${(value) => `${value}%`}
        onChange=${(value) => change({ alike: value, page: "" }, { replace: true })} />
    <//>
    <${Loaded} load=${load}>
      ${(answer) => html`
        <${Coverage} answer=${answer}><b>${counted(answer.total_groups, "group")}</b><//>
        ${
          answer.alone
            ? html`<${OneGroup} group=${answer.groups[0]} page=${answer.page} layout=${layout} />`
            : html`<${AllGroups} answer=${answer} layout=${layout} />`
        }`}
    <//>`;
}
