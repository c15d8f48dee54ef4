// What a view shows in place of its content: waiting, a refusal, or nothing found.

import { Link, here } from "../lib/address.js";
import { html } from "../lib/html.js";
import { Icon } from "./icon.js";

export function Problem({ error, retry }) {
  if (!error) return null;
  const lostTopic = /topic/.test(error.code);
  return html`
    <div class="problem" role="alert">
      <${Icon} name="alert" />
      <p>${error.message}</p>
      ${lostTopic && html`<${Link} class="button" href=${here({ topic: "", topic_label: "" })}>Leave the topic<//>`}
      ${!lostTopic && retry && html`<button type="button" onClick=${retry}>Try again</button>`}
    </div>`;
}

/** Its child is a function of the load's data. The answer's warnings stand above it. */
export function Loaded({ load, children }) {
  if (load.error) return html`<${Problem} error=${load.error} retry=${load.reload} />`;
  if (!load.data) return html`<div class="waiting" role="status" aria-busy="true" aria-label="Loading" />`;
  return html`
    <div class="loaded" aria-busy=${load.loading}>
      ${load.data.warnings?.map((warning) => html`<p class="notice" role="alert">${warning}</p>`)}
      ${children(load.data)}
    </div>`;
}

export const Nothing = ({ title, children }) => html`<div class="nothing"><h2>${title}</h2><p>${children}</p></div>`;
