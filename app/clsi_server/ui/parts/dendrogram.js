// A dendrogram with its root on the left, and a cut that the pointer or a slider moves.

import { Link, change, useAddress } from "../lib/address.js";
import { colour, counted } from "../lib/format.js";
import { html, useMemo, useState } from "../lib/html.js";
import { cutAt, cutOf, placeNodes, topOf } from "../lib/tree.js";
import { useWidth } from "../lib/width.js";
import { Swatch } from "./controls.js";

const ROW = 22; // as in explore.css
const MARGIN = 8; // half the width of a slider's thumb, so that the thumb stands over the cut

function branches(nodes, clusters, x) {
  const y = (node) => (node.row + 0.5) * ROW;
  return nodes.map((node, at) => {
    if (node.left === undefined) return null;
    const [a, b] = [nodes[node.left], nodes[node.right]];
    const stroke = clusters[at] === undefined ? "currentColor" : colour(clusters[at]);
    return html`<path stroke=${stroke} d="M${x(a.height)} ${y(a)}H${x(node.height)}V${y(b)}H${x(b.height)}" />`;
  });
}

/** `hrefOf(leaf)` is where a leaf leads. */
export function Dendrogram({ answer, hrefOf }) {
  const [frame, width] = useWidth();
  const [moving, setMoving] = useState();
  const nodes = useMemo(() => placeNodes(answer), [answer]);
  const top = topOf(answer);
  const within = (height) => Math.min(Math.max(height, 0), top);
  const address = useAddress();
  const cut = moving ?? cutOf(answer, address);
  const { clusters, count } = cutAt(nodes, cut);
  const x = (height) => MARGIN + (1 - height / top) * (width - 2 * MARGIN);

  function drag(event) {
    const offset = event.clientX - frame.current.getBoundingClientRect().left;
    setMoving(within(top * (1 - (offset - MARGIN) / (width - 2 * MARGIN))));
  }
  function grab(event) {
    event.currentTarget.setPointerCapture(event.pointerId);
    drag(event);
  }
  function settle(height) {
    change({ cut: height.toPrecision(5) }, { replace: true });
    setMoving(undefined);
  }

  return html`
    <div class="card dendrogram">
      <div class="cutter">
        <input type="range" dir="rtl" aria-label="Cut" min="0" max="200" value=${Math.round((200 * cut) / top)}
          aria-valuetext="${cut.toPrecision(3)}, ${counted(count, "cluster")}"
          onInput=${(event) => setMoving((event.target.valueAsNumber * top) / 200)}
          onChange=${(event) => settle((event.target.valueAsNumber * top) / 200)} />
        <p><b>${counted(count, "cluster")}</b> at ${cut.toPrecision(3)}</p>
      </div>
      <div ref=${frame}>
        <svg width=${width} height=${answer.order.length * ROW} aria-hidden="true" onPointerDown=${grab}
          onPointerMove=${(event) => moving !== undefined && drag(event)} onPointerUp=${() => settle(cut)}
          onPointerCancel=${() => setMoving(undefined)}>
          ${branches(nodes, clusters, x)}
          <path class="cut" d="M${x(cut)} 0V${answer.order.length * ROW}" />
        </svg>
      </div>
      <ol aria-label="Leaves">
        ${answer.order.map(
          (at) => html`
          <li>
            <${Swatch} colour=${colour(clusters[at])} />
            <${Link} href=${hrefOf(answer.leaves[at])} title="Cluster ${clusters[at] + 1}: ${answer.leaves[at].label}">
              ${answer.leaves[at].label}
            <//>
          </li>`,
        )}
      </ol>
    </div>`;
}
