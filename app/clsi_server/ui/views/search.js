// Search as you type, with facets, sorting and pages.

import { Link, change, here, useAddress, wholeNumber } from "../lib/address.js";
import { counted, duration, number } from "../lib/format.js";
import { html } from "../lib/html.js";
import { useLoad } from "../lib/load.js";
import { scopeOf } from "../lib/scope.js";
import { Segments, Select } from "../parts/controls.js";
import { Facets, facetFields } from "../parts/facets.js";
import { Hit } from "../parts/hit.js";
import { Narrowings, QueryBox } from "../parts/query-box.js";
import { OtherViews } from "../parts/scope-bar.js";
import { Loaded, Nothing } from "../parts/status.js";

const PAGE = 10;
const LAST_PAGE = 10_000 / PAGE;
const MODES = [
  ["hybrid", "Hybrid"],
  ["semantic", "Semantic"],
  ["keyword", "Keyword"],
];

async function find(collection, address, page, signal) {
  const scope = scopeOf(address);
  const showing = { sort: address.getAll("sort"), facets: facetFields(address, collection.layout), highlight: true };
  const answer = await collection.search({ ...scope, ...showing, limit: PAGE, offset: (page - 1) * PAGE }, signal);
  return { ...answer, facets: new Map(Object.entries(answer.facets ?? {})), ranked: Boolean(scope.q) };
}

function Suggestions({ collection, q }) {
  const load = useLoad(
    async (signal) => {
      const found = q.trim() && q.length < 200 ? await collection.api.suggest(q, { limit: 6, signal }) : [];
      return found.filter(({ text }) => text !== q.trim());
    },
    [q],
  );
  return html`
    <div class="suggestions" role="group" aria-label="Suggestions">
      ${load.data?.map(({ text }) => html`<${Link} class="chip" href=${here({ q: text, page: "" })}>${text}<//>`)}
    </div>`;
}

function Pages({ page, total }) {
  const last = Math.min(Math.ceil(total / PAGE), LAST_PAGE);
  if (last <= 1 && page === 1) return null;
  const step = (to, text, possible) =>
    possible
      ? html`<${Link} class="button" href=${here({ page: to > 1 ? to : "" })}>${text}<//>`
      : html`<button disabled>${text}</button>`;
  return html`
    <nav class="pages" aria-label="Pages">
      ${step(Math.min(page - 1, last), "Previous", page > 1)}
      <span>Page ${number(page)} of ${number(Math.max(last, 1))}</span>
      ${step(page + 1, "Next", page < last)}
    </nav>`;
}

function Results({ collection, answer, page }) {
  const corrections = Object.entries(answer.corrections ?? {});
  return html`
    <div class="summary">
      <p role="status">
        <b>${answer.total_exact ? "" : "At least "}${counted(answer.total, answer.ranked ? "hit" : "document")}</b>
        ${` in ${duration(answer.took_ms)}`}
        ${corrections.map(([typed, word]) => html` · searched for <b>${word}</b> in place of ${typed}`)}
      </p>
      ${answer.total > 1 && !collection.stats.confined && html`<${OtherViews} />`}
    </div>
    ${
      answer.total === 0
        ? html`<${Nothing} title="Nothing matches">Try other words, another mode, or fewer filters.<//>`
        : html`
        <ol class="hits card">
          ${answer.hits.map(
            (hit) => html`
            <${Hit} key=${hit.id} hit=${hit} layout=${collection.layout}
              figure=${answer.ranked && hit.score.toFixed(2)} />`,
          )}
        </ol>`
    }
    <${Pages} page=${page} total=${answer.total} />`;
}

export function Search({ collection }) {
  const address = useAddress();
  const { layout, stats, version } = collection;
  const page = wholeNumber(address, "page", 1, 1, LAST_PAGE);
  const load = useLoad((signal) => find(collection, address, page, signal), [`${address}`, version, layout.facets]);
  const sorts = layout.sortable.flatMap((name) => [
    [`${name}:asc`, `${name} ↑`],
    [`${name}:desc`, `${name} ↓`],
  ]);
  return html`
    <h1 class="unseen">Search</h1>
    <div class="toolbar large">
      <${QueryBox} label="Search ${collection.name}" focused />
      <${Segments} label="Mode" options=${MODES} value=${address.get("mode") ?? load.data?.mode}
        onChange=${(mode) => change({ mode, page: "" })} />
      <${Select} label="Sort" options=${[["", "Best first"], ...sorts]} value=${address.get("sort") ?? ""}
        onChange=${(sort) => change({ sort, page: "" })} />
    </div>
    <${Suggestions} collection=${collection} q=${address.get("q") ?? ""} />
    ${
      stats.rank === 0 &&
      stats.pending > 0 &&
      html`
      <p class="notice">Searches go by keywords until the first rebuild has ended.</p>`
    }
    <div class="search">
      <${Facets} layout=${layout} facets=${load.data?.facets} />
      <section class="stack" aria-label="Results">
        <${Narrowings} />
        <${Loaded} load=${load}>${(answer) => html`<${Results} ...${{ collection, answer, page }} />`}<//>
      </section>
    </div>`;
}
