// The collection's vocabulary: related terms, clusters of terms, and words that go together.

import { Link, here, there, useAddress } from "../lib/address.js";
import { colour, number } from "../lib/format.js";
import { html } from "../lib/html.js";
import { useLoad } from "../lib/load.js";
import { Bar, Heading, Swatch } from "../parts/controls.js";
import { QueryBox } from "../parts/query-box.js";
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
        <small>By the cosine in the latent space</small>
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

function Collocations({ collection }) {
  const load = useLoad((signal) => collection.api.collocations({ limit: 40, signal }), [collection.version]);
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
              <${Link} class="chip" href=${there("search", { q: `"${text}"` })}>
                ${text}<span class="figure">${number(count)}</span>
              <//>`,
            )}
          </div>`}
      <//>
    </section>`;
}

export function Terms({ collection }) {
  const query = { count: 12, limit: 8 };
  const clusters = useLoad((signal) => collection.api.termClusters({ ...query, signal }), [collection.version]);
  const term = useAddress().get("term")?.trim() || clusters.data?.clusters[0]?.terms[0];
  return html`
    <${Heading} title="Terms" about="What the collection has taught the service about its words." />
    <div class="toolbar"><${QueryBox} label="Find the terms related to a word" name="term" pause=${250} /></div>
    <div class="halves">
      <div class="stack">
        ${(term || !clusters.loading) && html`<${Related} collection=${collection} term=${term} />`}
        <${Collocations} collection=${collection} />
      </div>
      <${Clusters} load=${clusters} />
    </div>`;
}
