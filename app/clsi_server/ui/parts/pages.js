// Links to the previous and the next page of a list of documents.

import { Link, change, here } from "../lib/address.js";
import { number } from "../lib/format.js";
import { html, useEffect } from "../lib/html.js";

const named = (page) => ({ page: page > 1 ? page : "" });

/** A page past the last, as after a delete, gives way to the last. `focus` is as for a `Link`. */
export function Pages({ page, pages, focus }) {
  const last = Math.max(pages, 1);
  useEffect(() => {
    if (page > last) change(named(last), { replace: true });
  }, [page, last]);
  if (last === 1 || page > last) return null;
  const step = (to, text) =>
    to >= 1 && to <= last
      ? html`<${Link} key=${text} class="button" href=${here(named(to))} focus=${focus}>${text}<//>`
      : html`<button key=${text} disabled>${text}</button>`;
  return html`
    <nav class="pages" aria-label="Pages">
      ${step(page - 1, "Previous")}
      <span>Page ${number(page)} of ${number(last)}</span>
      ${step(page + 1, "Next")}
    </nav>`;
}
