// The documents laid out in two dimensions, coloured by topic.

import { Link, useAddress } from "../lib/address.js";
import { colour, counted, number } from "../lib/format.js";
import { html, useState } from "../lib/html.js";
import { useLoad } from "../lib/load.js";
import { along, inTopic, scopeOf } from "../lib/scope.js";
import { Heading, Swatch } from "../parts/controls.js";
import { Scatter } from "../parts/scatter.js";
import { Coverage, ScopeBar } from "../parts/scope-bar.js";
import { Loaded } from "../parts/status.js";
import { NoTopics, TopicCount, topicCount, unplacedOf } from "./topics.js";

function Chart({ answer }) {
  const [litId, light] = useState(null);
  const lit = answer.topics.findIndex((topic) => topic.id === litId);
  return html`
    <${Coverage} answer=${answer}><b>${counted(answer.points.length, "point")}</b><//>
    <div class="card map">
      <${Scatter} answer=${answer} lit=${lit < 0 ? null : lit} />
      <ul class="legend" aria-label="Topics" onPointerLeave=${() => light(null)} onFocusOut=${() => light(null)}>
        ${answer.topics.map(
          (topic, at) => html`
          <li onPointerEnter=${() => light(topic.id)} onFocusIn=${() => light(topic.id)}>
            <${Link} href=${along("map", inTopic(topic))} title="Map this topic alone">
              <${Swatch} colour=${colour(at)} /><span>${topic.label}</span>
              <span class="figure">${number(topic.size)}</span>
            <//>
          </li>`,
        )}
        ${
          answer.unplaced > 0 &&
          html`
          <li onPointerEnter=${() => light(null)}>
            <${Link} href=${along("search", inTopic(unplacedOf(answer)))} title="List these documents">
              <${Swatch} colour="transparent" /><span>In no topic, and not drawn</span>
              <span class="figure">${number(answer.unplaced)}</span>
            <//>
          </li>`
        }
      </ul>
    </div>`;
}

export function MapView({ collection }) {
  const address = useAddress();
  const query = { ...scopeOf(address), count: topicCount(address), label: collection.layout.title };
  const load = useLoad((signal) => collection.api.map({ ...query, signal }), [query, collection.version]);
  return html`
    <${Heading} title="Map" about="Like documents lie together. Choose a point to read it, or a topic to zoom in." />
    <${ScopeBar}><${TopicCount} count=${query.count} /><//>
    <${Loaded} load=${load}>
      ${(answer) => (answer.points.length ? html`<${Chart} answer=${answer} />` : html`<${NoTopics} answer=${answer} />`)}
    <//>`;
}
