// Pinning and hiding a query's hits, from the results.

import { html } from "../lib/html.js";
import { place } from "../lib/pins.js";
import { ActionButton } from "./controls.js";
import { DocumentName } from "./hit.js";

export function PinButtons({ collection, pin, id }) {
  const pinned = pin.ids.includes(id);
  const put = (list) => () => place(collection, pin.q, id, list);
  return html`
    <div class="row pinning">
      ${pinned && html`<span class="badge">Pinned</span>`}
      <${ActionButton} key="pin" class="plain" act=${put(pinned ? null : "ids")}
        title="For everyone who searches for this">
        ${pinned ? "Unpin" : "Pin"}
      <//>
      <${ActionButton} key="hide" class="plain" act=${put("hide")} title="From everyone who searches for this">Hide<//>
    </div>`;
}

export const HiddenHits = ({ collection, pin }) =>
  pin.hide.length > 0 &&
  html`
  <div class="row" role="group" aria-label="Hidden for this query">
    <small>Hidden for this query:</small>
    ${pin.hide.map(
      (id) => html`
      <${ActionButton} key=${id} class="chip" icon="close" title="Show it again"
        act=${() => place(collection, pin.q, id)}>
        <span><${DocumentName} collection=${collection} id=${id} /></span>
      <//>`,
    )}
  </div>`;
