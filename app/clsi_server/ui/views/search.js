// Search as you type, with facets, sorting and pages.

import { Link, here, useAddress, wholeNumber } from "../lib/address.js";
import { useSettings } from "../lib/collection.js";
import { counted, duration } from "../lib/format.js";
import { html } from "../lib/html.js";
import { useLoad } from "../lib/load.js";
import { pinOf } from "../lib/pins.js";
import { narrow, scopeOf } from "../lib/scope.js";
import { ActionButton, Segments, Select } from "../parts/controls.js";
import { Facets, facetFields } from "../parts/facets.js";
import { Corrections, Hit, HIT_LINKS, SkipToHits, stepThroughHits } from "../parts/hit.js";
import { Pages } from "../parts/pages.js";
import { HiddenHits, PinButtons } from "../parts/pinning.js";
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

function requestOf(address, layout) {
  const page = wholeNumber(address, "page", 1, 1, LAST_PAGE);
  const showing = { sort: address.getAll("sort"), facets: facetFields(address, layout), highlight: true };
  return { ...scopeOf(address), ...showing, limit: PAGE, offset: (page - 1) * PAGE };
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

function ExportButton({ collection }) {
  const scope = scopeOf(useAddress());
  const save = () => collection.save(scope);
  return html`<${ActionButton} class="plain" act=${save} title="Save all these documents as NDJSON">Export<//>`;
}

function Results({ collection, answer, pins }) {
  const { q, sort, offset } = answer.request;
  const pin = q && pins && pinOf(pins, q);
  const sortedBy = sort.map((key) => key.replace(/:(asc|desc)$/, ""));
  const hit = (each) => html`
    <${Hit} key=${each.id} hit=${each} layout=${collection.layout} sortedBy=${sortedBy}
      figure=${q && each.score.toFixed(2)}>
      ${pin && html`<${PinButtons} collection=${collection} pin=${pin} id=${each.id} />`}
    <//>`;
  return html`
    <div class="summary">
      <p role="status">
        <b>${answer.total_exact ? "" : "At least "}${counted(answer.total, q ? "hit" : "document")}</b>
        ${` in ${duration(answer.took_ms)}`}<${Corrections} answer=${answer} />
      </p>
      <span class="row links">
        ${answer.total > 1 && collection.may("search") && html`<${OtherViews} />`}
        ${answer.total > 0 && collection.may("write") && html`<${ExportButton} collection=${collection} />`}
      </span>
    </div>
    ${pin && html`<${HiddenHits} collection=${collection} pin=${pin} />`}
    ${
      answer.total === 0
        ? html`<${Nothing} title="Nothing matches">Try other words, another mode, or fewer filters.<//>`
        : html`<ol class="hits card">${answer.hits.map(hit)}</ol>`
    }
    <${Pages} page=${offset / PAGE + 1} pages=${Math.min(Math.ceil(answer.total / PAGE), LAST_PAGE)}
      focus=${HIT_LINKS} />`;
}

export function Search({ collection }) {
  const address = useAddress();
  const { layout, stats, version } = collection;
  const request = requestOf(address, layout);
  const find = async (signal) => ({ ...(await collection.search(request, signal)), request });
  const load = useLoad(find, [request, version]);
  const pins = useSettings(collection)?.pins;
  const sorts = layout.sortable.flatMap((name) => [
    [`${name}:asc`, `${name} ↑`],
    [`${name}:desc`, `${name} ↓`],
  ]);
  return html`
    <h1 class="unseen">Search</h1>
    <div class="stack" onKeyDown=${stepThroughHits}>
      <div class="toolbar large">
        <${QueryBox} label="Search ${collection.name}" focused />
        <${SkipToHits} />
        <${Segments} label="Mode" options=${MODES} value=${address.get("mode") ?? load.data?.mode}
          onChange=${(mode) => narrow({ mode })} />
        <${Select} label="Sort" options=${[["", "Best first"], ...sorts]} value=${address.get("sort") ?? ""}
          onChange=${(sort) => narrow({ sort })} />
      </div>
      <${Suggestions} collection=${collection} q=${address.get("q") ?? ""} />
      ${
        stats.rank === 0 &&
        stats.pending > 0 &&
        html`
        <p class="notice">Searches go by keywords until the first rebuild has ended.</p>`
      }
      <div class="search">
        <${Facets} collection=${collection} facets=${load.data && new Map(Object.entries(load.data.facets ?? {}))} />
        <section class="stack" aria-label="Results">
          <${Narrowings} />
          <${Loaded} load=${load}>${(answer) => html`<${Results} ...${{ collection, answer, pins }} />`}<//>
        </section>
      </div>
    </div>`;
}
