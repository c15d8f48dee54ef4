// What a view shows in place of its content: waiting, a refusal, or nothing found.

import { change } from "../lib/address.js";
import { html, useEffect, useRef } from "../lib/html.js";
import { NO_TOPIC } from "../lib/scope.js";
import { Icon } from "./icon.js";

const Waiting = () => html`<div class="waiting" role="status" aria-busy="true" aria-label="Loading" />`;

/** A topic ends with the rebuild that it was found in. The rest of the search goes on. */
function TopicEnded() {
  const notice = "That topic ended with a rebuild, so this is the same search without it.";
  useEffect(() => change(NO_TOPIC, { replace: true, notice }), []);
  return html`<${Waiting} />`;
}

export function Problem({ error, retry, verb = "Try again" }) {
  const box = useRef();
  // The control that caused it may be far away.
  useEffect(() => void box.current?.scrollIntoView({ block: "nearest" }), [error?.message]);
  if (!error) return null;
  return html`
    <div ref=${box} class="problem" role="alert">
      <${Icon} name="alert" />
      <p>${error.message}</p>
      ${retry && html`<button type="button" onClick=${retry}>${verb}</button>`}
    </div>`;
}

/** Its child is a function of the load's data. The answer's warnings stand above it. */
export function Loaded({ load, children }) {
  if (load.error?.code === "topic_expired") return html`<${load.loading ? Waiting : TopicEnded} />`;
  if (load.error) return html`<${Problem} error=${load.error} retry=${load.reload} />`;
  if (!load.data) return html`<${Waiting} />`;
  return html`
    <div class="loaded" aria-busy=${load.loading}>
      ${load.data.warnings?.map((warning) => html`<p class="notice" role="alert">${warning}</p>`)}
      ${children(load.data)}
    </div>`;
}

export const Nothing = ({ title, children }) => html`<div class="nothing"><h2>${title}</h2><p>${children}</p></div>`;
