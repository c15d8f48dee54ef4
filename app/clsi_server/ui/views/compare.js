// One query in the three modes, side by side.

import { Link, useAddress } from "../lib/address.js";
import { useSettings } from "../lib/collection.js";
import { capitalised, counted, duration } from "../lib/format.js";
import { html, useState } from "../lib/html.js";
import { useLoad } from "../lib/load.js";
import { along, scopeOf } from "../lib/scope.js";
import { Heading } from "../parts/controls.js";
import { Explanation } from "../parts/explanation.js";
import { Corrections, Hit, SkipToHits, stepThroughHits } from "../parts/hit.js";
import { Narrowings, QueryBox } from "../parts/query-box.js";
import { Loaded, Nothing } from "../parts/status.js";

const MODES = [
  ["keyword", "BM25 over the query's words"],
  ["semantic", "The cosine in the latent space"],
  ["hybrid", "Words and meaning together"],
];

function Column({ mode, about, answer, others, layout, boosts, pointed, point }) {
  const elsewhere = new Set(others.flatMap((other) => other.hits.map((hit) => hit.id)));
  return html`
    <section class="card" aria-label=${capitalised(mode)}>
      <header>
        <h2>${capitalised(mode)}</h2>
        <${Link} href=${along("search", { mode })}>${counted(answer.total, "hit")}<//>
        <small>
          ${answer.mode === mode ? about : "By keywords, until a rebuild"} · ${duration(answer.took_ms)}
          <${Corrections} answer=${answer} />
        </small>
      </header>
      ${!answer.hits.length && html`<p class="none">Nothing matches in this mode.</p>`}
      <ol class="hits">
        ${answer.hits.map(
          (hit) => html`
          <${Hit} key=${hit.id} hit=${hit} layout=${layout} figure=${hit.score.toFixed(2)} brief
            data-pointed=${hit.id === pointed} onPointerEnter=${() => point(hit.id)} onPointerLeave=${() => point(null)}
            onFocusIn=${() => point(hit.id)}>
            <${Explanation} hit=${hit} boosts=${boosts} />
            ${!elsewhere.has(hit.id) && html`<span class="badge">Only in this list</span>`}
          <//>`,
        )}
      </ol>
    </section>`;
}

export function Compare({ collection }) {
  const scope = scopeOf(useAddress());
  const [pointed, point] = useState(null);
  const boosts = useSettings(collection)?.boost;
  const load = useLoad(
    async (signal) => {
      const ask = ([mode]) => collection.search({ ...scope, mode, highlight: true, explain: true }, signal);
      return scope.q ? Promise.all(MODES.map(ask)) : [];
    },
    [scope, collection.version],
  );
  const columns = (answers) => html`
    <div class="columns" onKeyDown=${stepThroughHits}>
      ${MODES.map(
        ([mode, about], at) => html`
        <${Column} ...${{ mode, about, boosts, pointed, point }} answer=${answers[at]}
          others=${answers.toSpliced(at, 1)} layout=${collection.layout} />`,
      )}
    </div>`;
  return html`
    <${Heading} title="Compare" about="One query in the three modes, with why each hit ranked." />
    <div class="toolbar large" onKeyDown=${stepThroughHits}>
      <${QueryBox} label="A query to compare" pause=${250} focused /><${SkipToHits} />
    </div>
    <${Narrowings} />
    <${Loaded} load=${load}>
      ${(answers) =>
        answers.length
          ? columns(answers)
          : html`
        <${Nothing} title="Type a query">The modes differ most where documents say the same thing in other words.<//>`}
    <//>`;
}
