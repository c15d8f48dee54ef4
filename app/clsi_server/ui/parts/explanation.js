// Why a hit ranked: its score as a bar of its parts, and the words and boosts behind them.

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
  ["boost", "boosts", "What the collection's boosts add"],
  ["neural", "embedding", "Its embedding is near the query's"],
  ["everything", "no words", "The query has no words to match"],
  ["pinned", "pinned", "It is pinned for this query"],
];

/** Hundredths that add up to the rounded score: the parts that rounding down cuts most are rounded up. */
function inHundredths(parts, score) {
  const cut = (part) => 100 * part.score - Math.floor(100 * part.score);
  const spare = Math.round(100 * score.toFixed(2)) - parts.reduce((sum, part) => sum + Math.floor(100 * part.score), 0);
  const raised = parts.toSorted((a, b) => cut(b) - cut(a)).slice(0, Math.max(spare, 0));
  return parts.map((part) => ({ ...part, score: (Math.floor(100 * part.score) + raised.includes(part)) / 100 }));
}

function partsOf({ score, explain }) {
  const parts = PARTS.map(([name, label, about], at) => {
    return { label, about, score: explain.parts[name] ?? 0, fill: colour(at) };
  });
  return inHundredths(parts, score).filter((part) => part.score);
}

function boostName(boost, at) {
  if (!boost) return `boost ${at + 1}`;
  return boost.filter ?? `${boost.half_life ? "recent" : "high"} ${boost.field}`;
}

/** `boosts` is the setting, if the key may read it. */
export function Explanation({ hit, boosts }) {
  const { terms, links } = hit.explain;
  const parts = partsOf(hit);
  const factors = hit.explain.boosts?.map((factor, at) => `${boostName(boosts?.[at], at)} ×${factor.toFixed(2)}`);
  const line = (label, items) => items?.length > 0 && html`<p><b>${label}</b> ${items.join(", ")}</p>`;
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
      ${line("Holds", Object.keys(terms))}${line("Linked by", links)}${line("Boosted by", factors)}
    </div>`;
}
