// Documents, topics or terms, merged step by step into a tree.

import { change, useAddress, wholeNumber } from "../lib/address.js";
import { download } from "../lib/api.js";
import { counted } from "../lib/format.js";
import { html } from "../lib/html.js";
import { useLoad } from "../lib/load.js";
import { along, inTopic, scopeOf } from "../lib/scope.js";
import { cutOf } from "../lib/tree.js";
import { ActionButton, Heading, Segments, Select, Slider } from "../parts/controls.js";
import { Dendrogram } from "../parts/dendrogram.js";
import { documentHref } from "../parts/hit.js";
import { Coverage, ScopeBar } from "../parts/scope-bar.js";
import { Loaded, Nothing } from "../parts/status.js";

const KINDS = [
  ["documents", "Documents"],
  ["topics", "Topics"],
  ["terms", "Terms"],
];
const METRICS = [
  ["cosine", "Cosine"],
  ["euclidean", "Euclidean"],
  ["cityblock", "City block"],
  ["minkowski", "Minkowski"],
  ["mahalanobis", "Mahalanobis"],
];
const LINKAGES = [
  ["average", "Average"],
  ["single", "Single"],
  ["complete", "Complete"],
  ["weighted", "Weighted"],
];
const EUCLIDEAN_LINKAGES = [
  ["ward", "Ward"],
  ["centroid", "Centroid"],
  ["median", "Median"],
];
const HREFS = {
  documents: ({ id }) => documentHref(id),
  topics: (leaf) => along("search", inTopic(leaf)),
  terms: ({ id }) => along("terms", { term: id }),
};

const needsEuclid = (linkage) => EUCLIDEAN_LINKAGES.some(([each]) => each === linkage);
const isEuclidean = (metric) => metric === "euclidean" || metric === "mahalanobis";
const redraw = (changes) => change({ ...changes, cut: "" }, { replace: true });

function queryOf(address, layout) {
  const of = address.get("of") ?? "documents";
  const metric = address.get("metric") ?? "cosine";
  return {
    ...scopeOf(address),
    of,
    metric,
    p: metric === "minkowski" ? wholeNumber(address, "p", 3, 1, 10) : undefined,
    linkage: address.get("linkage") ?? "average",
    limit: wholeNumber(address, "leaves", 30, 2, 500),
    label: of === "documents" ? layout.title : undefined,
  };
}

const Method = ({ query: { metric, linkage, limit, p } }) => html`
  <div class="toolbar">
    <${Select} label="Distance" options=${METRICS} value=${metric}
      onChange=${(next) => redraw({ metric: next, linkage: needsEuclid(linkage) && !isEuclidean(next) ? "" : linkage })} />
    ${p && html`<${Slider} label="p" min="1" max="10" value=${p} onChange=${(next) => redraw({ p: next })} />`}
    <${Select} label="Linkage" options=${[...LINKAGES, ...EUCLIDEAN_LINKAGES]} value=${linkage}
      onChange=${(next) => redraw({ linkage: next, metric: needsEuclid(next) && !isEuclidean(metric) ? "euclidean" : metric })} />
    <${Slider} label="Leaves" min="2" max=${Math.max(limit, 100)} value=${limit}
      onChange=${(leaves) => redraw({ leaves })} />
  </div>`;

export function Tree({ collection }) {
  const address = useAddress();
  const query = queryOf(address, collection.layout);
  const load = useLoad(
    async (signal) => ({ ...(await collection.api.dendrogram({ ...query, signal })), of: query.of }),
    [query, collection.version],
  );
  async function save() {
    const cut = load.data?.linkage.length ? cutOf(load.data, address) : undefined;
    download(new Blob([await collection.api.dendrogramSvg({ ...query, cut })]), "dendrogram.svg");
  }
  const drawn = (answer) => html`
    <${Coverage} answer=${answer}>
      <b>${counted(answer.leaves.length, answer.of.slice(0, -1))}</b>
      ${answer.cophenetic !== null && ` · cophenetic correlation ${answer.cophenetic.toFixed(3)}`}
    <//>
    <${Dendrogram} answer=${answer} hrefOf=${HREFS[answer.of]} />`;
  return html`
    <${Heading} title="Dendrogram" about="The nearest are joined first. Move the cut for more clusters or fewer.">
      <${ActionButton} icon="download" act=${save}>Save as SVG<//>
    <//>
    <${ScopeBar}>
      <${Segments} label="Leaves are" options=${KINDS} value=${query.of} onChange=${(of) => redraw({ of })} />
    <//>
    <${Method} query=${query} />
    <${Loaded} load=${load}>
      ${(answer) =>
        answer.linkage.length
          ? drawn(answer)
          : html`
        <${Nothing} title="Too few to join">A tree needs two leaves that have a place in the latent space.<//>`}
    <//>`;
}
