// The geometry of a dendrogram, from a linkage in scipy's form.

/** Leaves first, then one node for each merge: its `row`, its `height`, and the `highest` merge at or under it. */
export function placeNodes({ order, linkage }) {
  const nodes = Array(order.length);
  order.forEach((leaf, row) => (nodes[leaf] = { row, height: 0, highest: 0 }));
  for (const [left, right, height] of linkage) {
    const [a, b] = [nodes[left], nodes[right]];
    // Centroid and median linkages can merge lower than an earlier merge.
    nodes.push({ row: (a.row + b.row) / 2, height, highest: Math.max(height, a.highest, b.highest), left, right });
  }
  return nodes;
}

/** Each node's cluster, numbered from the top of the drawing; undefined for the nodes above the cut. */
export function cutAt(nodes, cut) {
  const clusters = Array(nodes.length);
  let count = 0;
  function descend(at, inherited) {
    const { highest, left, right } = nodes[at];
    clusters[at] = inherited ?? (highest <= cut ? count++ : undefined);
    if (left === undefined) return;
    for (const child of [left, right].sort((a, b) => nodes[a].row - nodes[b].row)) descend(child, clusters[at]);
  }
  descend(nodes.length - 1);
  return { clusters, count };
}

/** A first cut: through the widest gap between the highest merges, which leaves a handful of clusters. */
function naturalCut({ linkage }) {
  const heights = linkage
    .map(([, , height]) => height)
    .sort((a, b) => b - a)
    .slice(0, 10);
  if (heights.length < 2) return heights[0] / 2;
  const gaps = heights.slice(1).map((lower, at) => ({ width: heights[at] - lower, middle: (heights[at] + lower) / 2 }));
  return gaps.slice(gaps.length > 4 ? 2 : 0).sort((a, b) => b.width - a.width)[0].middle;
}

/** The height of the drawing: a little above the highest merge. */
export const topOf = ({ linkage }) => Math.max(...linkage.map(([, , height]) => height)) * 1.02 || 1;

/** The cut on screen: the address's, or else a natural one. */
export function cutOf(answer, address) {
  const kept = Number.parseFloat(address.get("cut"));
  return Math.min(Math.max(Number.isNaN(kept) ? naturalCut(answer) : kept, 0), topOf(answer));
}
