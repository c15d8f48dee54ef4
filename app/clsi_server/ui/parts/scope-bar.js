// What the exploring views share: the scope's controls, and a line on how much was looked at.

import { Link, useAddress } from "../lib/address.js";
import { counted } from "../lib/format.js";
import { html } from "../lib/html.js";
import { along } from "../lib/scope.js";
import { Narrowings, QueryBox } from "./query-box.js";

const SCOPED = [
  ["search", "Documents"],
  ["topics", "Topics"],
  ["map", "Map"],
  ["tree", "Dendrogram"],
  ["terms", "Terms"],
];

export const ScopeBar = ({ children }) => html`
  <div class="toolbar"><${QueryBox} label="Narrow to a query's hits" pause=${400} />${children}</div>
  <${Narrowings} />`;

/** Links to the other views of the same documents. */
export function OtherViews() {
  const address = useAddress();
  const others = SCOPED.filter(([view]) => view !== (address.get("view") ?? "search"));
  return html`
    <span class="row links">
      ${others.map(([view, title]) => html`<${Link} href=${along(view)}>${title}<//>`)}
    </span>`;
}

export const Coverage = ({ answer, children }) => html`
  <div class="summary">
    <p role="status">
      ${children} · ${answer.sampled && "sampled from "}${counted(answer.total, "document")}
    </p>
    <${OtherViews} />
  </div>`;
