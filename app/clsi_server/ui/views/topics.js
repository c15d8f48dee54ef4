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

export const NoTopics = () =>
  html`<${Nothing} title="No topics here">No document in this scope has a place in the latent space.<//>`;

function Topic({ topic, fill, answer, layout }) {
  const share = topic.size / answer.total;
  const parts = along("topics", { ...inTopic(topic), count: 4 });
  const label = (hit) => {
    const { titleField, title, text } = summarise(hit.id, hit.document, layout);
    return clipped(titleField || !text ? title : text, 120);
  };
  return html`
    <article class="card topic">
      <h2><${Swatch} colour=${fill} /><${Link} href=${along("search", inTopic(topic))}>${topic.label}<//></h2>
      <div class="share">
        <${Bar} share=${share} colour=${fill} />
        <small>${answer.sampled && "About "}${counted(topic.size, "document")} · ${percent(share)}</small>
      </div>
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
        !answer.topics.length
          ? html`<${NoTopics} />`
          : html`
        <${Coverage} answer=${answer}><b>${counted(answer.topics.length, "topic")}</b><//>
        <div class="grid">
          ${answer.topics.map(
            (topic, at) => html`
            <${Topic} key=${topic.id} ...${{ topic, answer }} fill=${colour(at)} layout=${collection.layout} />`,
          )}
        </div>`}
    <//>`;
}
