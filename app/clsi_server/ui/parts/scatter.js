// The map's drawing: a point for each document, and each topic's label where its points lie.

import { go } from "../lib/address.js";
import { clipped, colour } from "../lib/format.js";
import { html, useMemo, useState } from "../lib/html.js";
import { useWidth } from "../lib/width.js";
import { DocumentLink, documentHref } from "./hit.js";

const MARGIN = 36;
const REACH = 24; // of the pointer, in pixels
const LONGEST_LABEL = 230; // in pixels
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const CROWD = 50; // the radius within which points count as together

/** A function that gives a point's pixel on one axis, such that the points span the whole extent. */
function filling(points, axis, extent) {
  const values = points.map((point) => point[axis]);
  const [least, most] = [Math.min(...values), Math.max(...values)];
  return (point) => MARGIN + (most > least ? (point[axis] - least) / (most - least) : 0.5) * (extent - 2 * MARGIN);
}

/** The point for which `cost` is least and finite. */
function cheapest(points, cost) {
  const costs = points.map(cost);
  const least = Math.min(...costs);
  return least < Infinity ? points[costs.indexOf(least)] : undefined;
}

/** A topic may lie in several patches, so its mean could fall where it has no points. */
function densest(points) {
  const nearness = (a, b) => Math.max(CROWD ** 2 - (a.x - b.x) ** 2 - (a.y - b.y) ** 2, 0);
  return cheapest(points, (point) => -points.reduce((sum, other) => sum + nearness(point, other), 0));
}

const ruler = document.createElement("canvas").getContext("2d");

function widthOf(label) {
  ruler.font = `600 13px ${getComputedStyle(document.body).fontFamily}`; // as in explore.css
  return ruler.measureText(label).width;
}

/** As many of a label's whole terms as fit, and at least one. */
function shortened(label, room) {
  const terms = label.split(", ");
  while (terms.length > 1 && widthOf(terms.join(", ")) > room) terms.pop();
  return clipped(terms.join(", "), 40);
}

/** Larger topics choose first. A label with no free place near its points is left to the legend. */
function placeLabels(points, topics, width) {
  const placed = [];
  for (const [topic, members] of [...Map.groupBy(points, (point) => point.topic)].sort(([a], [b]) => a - b)) {
    const text = shortened(topics[topic].label, Math.min(width / 3, LONGEST_LABEL));
    const half = widthOf(text) / 2;
    const centre = densest(members);
    const x = Math.min(Math.max(centre.x, half + 6), width - half - 6);
    const free = (y) =>
      placed.every((other) => Math.abs(other.y - y) > 17 || Math.abs(other.x - x) > half + other.half);
    const y = [-16, 26, -34, 44].map((shift) => centre.y + shift).find((each) => each > 14 && free(each));
    if (y) placed.push({ topic, text, half, x, y });
  }
  return placed;
}

function drawing(points, topics, width, lit) {
  const radius = Math.min(Math.max(Math.sqrt((width * 14) / points.length), 2.2), 6);
  const faded = (topic) => (lit !== null && lit !== topic ? "faded" : null);
  return html`
    ${[...Map.groupBy(points, (point) => point.topic)].map(
      ([topic, members]) => html`
      <g class=${faded(topic)} fill=${colour(topic)}>
        ${members.map(({ x, y }) => html`<circle class="point" cx=${x} cy=${y} r=${radius} />`)}
      </g>`,
    )}
    ${placeLabels(points, topics, width).map(
      ({ topic, text, x, y }) => html`
      <text class=${faded(topic)} x=${x} y=${y}>${text}</text>`,
    )}`;
}

export function Scatter({ answer, lit }) {
  const [frame, width] = useWidth();
  const [pointed, setPointed] = useState();
  const height = Math.max(Math.min(width, innerHeight - 270), 340);
  const points = useMemo(() => {
    const [x, y] = [filling(answer.points, "x", width), filling(answer.points, "y", height)];
    return answer.points.map((point) => ({ ...point, x: x(point), y: y(point) }));
  }, [answer, width, height]);
  const marks = useMemo(() => width > 0 && drawing(points, answer.topics, width, lit), [points, lit]);
  const current = points.find((point) => point.id === pointed);

  function under(event) {
    const { left, top } = frame.current.getBoundingClientRect();
    return cheapest(points, ({ x, y }) => {
      const distance = Math.hypot(x + left - event.clientX, y + top - event.clientY);
      return distance < REACH ? distance : Infinity;
    });
  }
  function press(event) {
    const point = under(event);
    // A finger cannot hover, so its tap shows the title, which is a link.
    if (point && event.pointerType === "mouse") go(documentHref(point.id));
    else setPointed(point?.id);
  }
  function step(event) {
    if (event.key === "Enter" && current) go(documentHref(current.id));
    if (!Object.hasOwn(ARROWS, event.key)) return;
    event.preventDefault();
    const [right, down] = ARROWS[event.key];
    const from = current ?? { x: width / 2, y: height / 2 };
    const next = cheapest(points, ({ x, y }) => {
      const ahead = (x - from.x) * right + (y - from.y) * down;
      return ahead > 0 || !current ? 2 * Math.hypot(x - from.x, y - from.y) - ahead : Infinity;
    });
    setPointed((next ?? current).id);
  }

  const side = current?.x > width / 2 ? { right: `${width - current.x}px` } : { left: `${current?.x}px` };
  return html`
    <div class="scatter" ref=${frame}>
      <svg width=${width} height=${height} tabindex="0" role="application" onKeyDown=${step} onClick=${press}
        class=${current && "pointing"} aria-label="Map. Arrow keys move between documents, and Enter opens one."
        onPointerMove=${(event) => event.pointerType === "mouse" && setPointed(under(event)?.id)}
        onPointerLeave=${(event) => event.pointerType === "mouse" && setPointed(undefined)}>
        <g>${marks}</g>
        ${current && html`<circle class="ring" cx=${current.x} cy=${current.y} r="8" />`}
      </svg>
      <div aria-live="polite">
        ${
          current &&
          html`
          <div class="tip" style=${{ ...side, top: `${current.y + 14}px` }}>
            <${DocumentLink} id=${current.id} tabindex="-1">${current.label}<//>
            <small>${answer.topics[current.topic].label}</small>
          </div>`
        }
      </div>
    </div>`;
}
