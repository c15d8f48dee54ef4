// The share of the matrix's energy that the basis's first k dimensions capture.

import { percent } from "../lib/format.js";
import { html, useEffect } from "../lib/html.js";
import { useStore } from "../lib/store.js";
import { theme } from "../lib/theme.js";
import { useWidth } from "../lib/width.js";

/** A canvas cannot use the style sheet's variables, so its colours are read from the element that it is in. */
function options(element, width, rank) {
  const { color, borderTopColor, caretColor, fontFamily } = getComputedStyle(element);
  const line = { stroke: borderTopColor, width: 1 };
  const axis = { stroke: color, grid: line, ticks: line, font: `12px ${fontFamily}`, labelFont: `12px ${fontFamily}` };
  return {
    width,
    height: 300,
    scales: { x: { time: false, range: [0, rank] }, y: { range: (_, __, most) => [0, Math.min(most * 1.1, 1) || 1] } },
    cursor: { y: false, drag: { x: false } },
    axes: [
      { ...axis, label: "Rank", size: 34, incrs: [1, 2, 5, 10, 20, 50, 100, 200, 500] },
      { ...axis, values: (_, shares) => shares.map((share) => `${Number((100 * share).toFixed(1))}%`) },
    ],
    series: [
      { label: "Rank", value: (_, at) => at ?? "–" },
      {
        label: "Captured",
        stroke: caretColor,
        fill: `color-mix(in srgb, ${caretColor} 12%, transparent)`,
        width: 2,
        value: (_, share) => (share === null ? "–" : percent(share, 1)),
      },
    ],
  };
}

export function EnergyPlot({ energies }) {
  const [frame, width] = useWidth();
  const scheme = useStore(theme);
  useEffect(() => {
    if (!width) return undefined;
    const shares = [0, ...energies];
    const plot = new uPlot(options(frame.current, width, energies.length), [[...shares.keys()], shares], frame.current);
    return () => plot.destroy();
  }, [width, scheme, energies.join()]);
  const label = `Captured energy rises to ${percent(energies.at(-1))} at rank ${energies.length}`;
  return html`<div class="plot" ref=${frame} role="img" aria-label=${label} />`;
}
