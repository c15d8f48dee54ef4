// The topics of the collection, or of any part of it.

import { Link, change, useAddress, wholeNumber } from "../lib/address.js";
import { clipped, colour, counted, percent } from "../lib/format.js";
import { html } from "../lib/html.js";
import { summarise } from "../lib/layout.js";
import { useLoad } from "../lib/load.js";
import { along, inTopic, scopeOf } from "../lib/scope.js";
import { Bar, Heading, Slider, Swatch } from "../parts/controls.js";
import { DocumentLink } from "../parts/hit.js";
import { Coverage, ScopeBar } from "../parts/scope-bar.js";
import { Loaded, Nothing } from "../parts/status.js";

const MOST_TOPICS = 100;

export const topicCount = (address) => wholeNumber(address, "count", 12, 1, MOST_TOPICS);

export const TopicCount = ({ count }) => html`
  <${Slider} label="Topics" min="1" max=${Math.max(count, 50)} value=${count}
    onChange=${(value) => change({ count: value }, { replace: true })} />`;

export const NoTopics = ({ answer }) =>
  answer.total
    ? html`<${Nothing} title="No topics here">None of these documents has a place in the latent space.<//>`
    : html`<${Nothing} title="Nothing matches">Try other words, or fewer filters.<//>`;

/** The documents that have no word of the latent space, as if they were a topic. */
export const unplacedOf = (answer) => ({ id: answer.unplaced_id, label: "In no topic", size: answer.unplaced });

function Share({ size, total, fill, estimated }) {
  const share = size / total;
  const shown = share < 0.01 ? "under 1%" : share > 0.99 && share < 1 ? "over 99%" : percent(share);
  return html`
    <div class="share">
      <${Bar} share=${share} colour=${fill} />
      <small>${estimated && "About "}${counted(size, "document")} · ${shown}</small>
    </div>`;
}

function Unplaced({ answer }) {
  const unplaced = unplacedOf(answer);
  const href = along("search", inTopic(unplaced));
  return html`
    <article class="card topic unplaced">
      <h2><${Link} href=${href}>${unplaced.label}<//></h2>
      <${Share} size=${unplaced.size} total=${answer.total} fill="var(--edge)" />
      <p>They have no text, or only words that are too rare or too new for the latent space.</p>
      <div class="row"><${Link} class="button" href=${href}>Open<//></div>
    </article>`;
}

function Topic({ topic, fill, answer, layout }) {
  const parts = along("topics", { ...inTopic(topic), count: 4 });
  const label = (hit) => {
    const { titleField, title, text } = summarise(hit.id, hit.document, layout);
    return clipped(titleField || !text ? title : text, 120);
  };
  return html`
    <article class="card topic">
      <h2><${Swatch} colour=${fill} /><${Link} href=${along("search", inTopic(topic))}>${topic.label}<//></h2>
      <${Share} size=${topic.size} total=${answer.total} fill=${fill} estimated=${answer.sampled} />
      <p class="tags">${topic.terms.map((term) => html`<span>${term}</span>`)}</p>
      <ul aria-label="Typical documents">
        ${topic.examples.map((hit) => html`<li><${DocumentLink} id=${hit.id}>${label(hit)}<//></li>`)}
      </ul>
      <div class="row">
        <${Link} class="button" href=${along("search", inTopic(topic))}>Open<//>
        ${topic.size > 1 && html`<${Link} class="button" href=${parts}>Split<//>`}
      </div>
    </article>`;
}

export function Topics({ collection }) {
  const address = useAddress();
  const query = { ...scopeOf(address), count: topicCount(address) };
  const load = useLoad((signal) => collection.api.topics({ ...query, signal }), [query, collection.version]);
  return html`
    <${Heading} title="Topics" about="What the documents are about. Open a topic to list them, or split it further." />
    <${ScopeBar}><${TopicCount} count=${query.count} /><//>
    <${Loaded} load=${load}>
      ${(answer) =>
        !answer.total
          ? html`<${NoTopics} answer=${answer} />`
          : html`
        <${Coverage} answer=${answer}><b>${counted(answer.topics.length, "topic")}</b><//>
        <div class="grid">
          ${answer.topics.map(
            (topic, at) => html`
            <${Topic} key=${topic.id} ...${{ topic, answer }} fill=${colour(at)} layout=${collection.layout} />`,
          )}
          ${answer.unplaced > 0 && html`<${Unplaced} answer=${answer} />`}
        </div>`}
    <//>`;
}
