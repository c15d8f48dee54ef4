// The collection's vocabulary: related terms, clusters of terms, and words that go together.

import { Link, here, there, useAddress } from "../lib/address.js";
import { colour, counted, number } from "../lib/format.js";
import { html } from "../lib/html.js";
import { useLoad } from "../lib/load.js";
import { along, scopeOf } from "../lib/scope.js";
import { Bar, Heading, Swatch } from "../parts/controls.js";
import { Icon } from "../parts/icon.js";
import { Narrowings, QueryBox } from "../parts/query-box.js";
import { Coverage } from "../parts/scope-bar.js";
import { Loaded } from "../parts/status.js";

function Related({ collection, term }) {
  const load = useLoad(
    async (signal) => (term ? collection.api.relatedTerms(term, { limit: 15, signal }) : { terms: [] }),
    [term, collection.version],
  );
  return html`
    <section class="card" aria-label="Related terms">
      <header>
        <h2>Related to ${term ? `“${term}”` : "a term"}</h2>
        ${term && html`<${Link} href=${there("search", { q: term })}>Search for it<//>`}
        <small>By the cosine in the whole collection's latent space</small>
      </header>
      <${Loaded} load=${load}>
        ${({ terms }) =>
          !terms.length
            ? html`<p class="none">The latent space lacks this term. It may be too rare.</p>`
            : html`
          <ol class="related">
            ${terms.map(
              (each) => html`
              <li>
                <${Link} href=${here({ term: each.term })}>${each.term}<//>
                <${Bar} share=${each.cosine} /><span class="figure">${each.cosine.toFixed(2)}</span>
              </li>`,
            )}
          </ol>`}
      <//>
    </section>`;
}

const Clusters = ({ load }) => html`
  <section class="card" aria-label="Term clusters">
    <header><h2>Term clusters</h2><small>Terms that occur in the same kinds of documents</small></header>
    <${Loaded} load=${load}>
      ${({ clusters }) => html`
        <ul class="clusters">
          ${clusters.map(
            ({ terms }, at) => html`
            <li>
              <${Swatch} colour=${colour(at)} />
              <div class="row tight">
                ${terms.map((term) => html`<${Link} class="chip" href=${here({ term })}>${term}<//>`)}
              </div>
            </li>`,
          )}
        </ul>`}
    <//>
  </section>`;

function Collocations({ collection, scope }) {
  const query = { ...scope, limit: 40 };
  const load = useLoad((signal) => collection.api.collocations({ ...query, signal }), [query, collection.version]);
  return html`
    <section class="card" aria-label="Collocations">
      <header><h2>Collocations</h2><small>Words that stand together far more often than by chance</small></header>
      <${Loaded} load=${load}>
        ${({ collocations }) =>
          !collocations.length
            ? html`<p class="none">No pair of words recurs often enough.</p>`
            : html`
          <div class="row tight padded">
            ${collocations.map(
              ({ text, count }) => html`
              <${Link} class="chip" href=${along("search", { q: `"${text}"` })}>
                ${text}<span class="figure">${number(count)}</span>
              <//>`,
            )}
          </div>`}
      <//>
    </section>`;
}

/** The box of this view takes a term, so the search's query is shown as a chip. */
const QueryChip = ({ q }) => html`
  <${Link} class="chip chosen" href=${here({ q: "" })} aria-label="Remove the query ${q}">
    <span>Hits of “${q}”</span><${Icon} name="close" />
  <//>`;

export function Terms({ collection }) {
  const address = useAddress();
  const scope = scopeOf(address);
  const query = { ...scope, count: 12, limit: 8 };
  const clusters = useLoad((signal) => collection.api.termClusters({ ...query, signal }), [query, collection.version]);
  const term = address.get("term")?.trim() || clusters.data?.clusters[0]?.terms[0];
  return html`
    <${Heading} title="Terms" about="What the collection has taught the service about its words." />
    <div class="toolbar">
      <${QueryBox} label="Find the terms related to a word" name="term" pause=${250} />
      ${scope.q && html`<${QueryChip} q=${scope.q} />`}
    </div>
    <${Narrowings} />
    ${
      clusters.data &&
      html`
      <${Coverage} answer=${clusters.data}><b>${counted(clusters.data.clusters.length, "cluster")}</b><//>`
    }
    <div class="halves">
      <div class="stack">
        ${(term || !clusters.loading) && html`<${Related} collection=${collection} term=${term} />`}
        <${Collocations} collection=${collection} scope=${scope} />
      </div>
      <${Clusters} load=${clusters} />
    </div>`;
}
