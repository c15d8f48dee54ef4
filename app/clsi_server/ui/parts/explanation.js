// Why a hit ranked: its score as a bar of its parts, and the words behind them.

import { colour } from "../lib/format.js";
import { html } from "../lib/html.js";
import { Stretch, Swatch } from "./controls.js";

// Each part of a score: its name in an explanation, its label, and what earns it.
const PARTS = [
  ["keyword", "words", "It holds the query's words"],
  ["cosine", "meaning", "It is near the query in the latent space"],
  ["pairs", "word order", "The query's words stand side by side"],
  ["neighbours", "neighbours", "Documents like it score well"],
  ["feedback", "like top hits", "It is near the leading hits"],
  ["verbatim", "phrase", "It holds the whole query, word for word"],
  ["related", "related words", "It is near a query word that it lacks"],
  ["id", "its id", "The query is this document's id"],
];
const SMALLEST = 0.005;

export function Explanation({ explain }) {
  const parts = PARTS.map(([name, label, about], at) => ({
    label,
    about,
    score: explain.parts[name],
    fill: colour(at),
  })).filter(({ score }) => Math.abs(score) >= SMALLEST);
  const words = Object.keys(explain.terms);
  return html`
    <div class="explanation">
      <span class="bar" aria-hidden="true">
        ${parts.map(({ score, fill }) => html`<${Stretch} share=${score} colour=${fill} />`)}
      </span>
      <p class="parts">
        ${parts.map(
          ({ label, about, score, fill }) => html`
          <span title=${about}><${Swatch} colour=${fill} />${label} ${score.toFixed(2)}</span>`,
        )}
      </p>
      ${words.length > 0 && html`<p><b>Holds</b> ${words.join(", ")}</p>`}
      ${explain.links.length > 0 && html`<p><b>Linked by</b> ${explain.links.join(", ")}</p>`}
    </div>`;
}
