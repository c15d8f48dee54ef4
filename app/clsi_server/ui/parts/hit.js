// One hit: its title, a snippet, and the values that the facets count.

import { Link, currentAddress, here } from "../lib/address.js";
import { clipped } from "../lib/format.js";
import { html } from "../lib/html.js";
import { isForMachines, summarise } from "../lib/layout.js";
import { useLoad } from "../lib/load.js";

const ESCAPES = { "&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&#x27;": "'" };
const MOST_TAGS = 3; // of each field

/** A highlight is taken apart rather than parsed as HTML, so even here nothing but text and marks can result. */
function marked(snippet) {
  const pieces = snippet.replaceAll("</mark> <mark>", " ").split(/<\/?mark>/);
  return pieces.map((piece, at) => {
    const text = piece.replace(/&(amp|lt|gt|quot|#x27);/g, (escape) => ESCAPES[escape]);
    return at % 2 ? html`<mark>${text}</mark>` : text;
  });
}

/** The address keeps the view that led to the document, to return to after a delete. */
export function documentHref(id) {
  const address = currentAddress();
  return here({ view: "document", id, from: address.get(address.get("view") === "document" ? "from" : "view") });
}

export const DocumentLink = ({ id, children, ...attributes }) =>
  html`<${Link} href=${documentHref(id)} ...${attributes}>${children}<//>`;

/** A document's title, where only its id is at hand. */
export function DocumentName({ collection, id }) {
  const { data, error } = useLoad((signal) => collection.read(id, signal), [id]);
  if (error?.code === "document_not_found") return `${id} (no such document)`;
  return clipped(data ? summarise(id, data, collection.layout).title : id, 60);
}

export const Corrections = ({ answer }) =>
  Object.entries(answer.corrections ?? {}).map(
    ([typed, word]) => html` · searched for <b>${word}</b> in place of ${typed}`,
  );

export const HIT_LINKS = ".hit h3 a";

export const SkipToHits = () =>
  html`<button class="skip" onClick=${() => document.querySelector(HIT_LINKS)?.focus()}>Skip to the hits</button>`;

/** A key handler: the up and down arrows step from the query box through the hits. */
export function stepThroughHits(event) {
  const stops = [...document.querySelectorAll(`.query input, ${HIT_LINKS}`)];
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const next = stops.includes(event.target) && !event.isComposing && stops[stops.indexOf(event.target) + step];
  if (!next) return;
  event.preventDefault();
  next.focus();
}

function Tags({ values, fields, sortedBy }) {
  const tags = [...new Set([...sortedBy, ...fields])].flatMap((field) =>
    (values.get(field) ?? []).slice(0, MOST_TAGS).map((value) => [field, value]),
  );
  // A bare 2, 40 mins or true says nothing without its field's name.
  const text = (field, value) => clipped(/^(-?\d|true$|false$)/.test(value) ? `${field} ${value}` : value, 60);
  const tag = ([field, value]) =>
    html`<span title=${field} class=${sortedBy.includes(field) ? "sorted" : null}>${text(field, value)}</span>`;
  return tags.length > 0 && html`<p class="tags">${tags.map(tag)}</p>`;
}

/** `brief` leaves out the tags and the matches in other fields. The fields in `sortedBy` lead the tags. */
export function Hit({ hit, layout, figure, brief, sortedBy = [], children, ...attributes }) {
  const { values, title, titleField, text, textField } = summarise(hit.id, hit.document, layout);
  const highlights = new Map(Object.entries(hit.highlights ?? {}));
  const show = (field, plain) => (highlights.has(field) ? marked(highlights.get(field)) : clipped(plain, 240));
  const elsewhere = [...highlights].filter(
    ([field, snippet]) =>
      field !== titleField && field !== textField && !isForMachines(field) && /<mark>/.test(snippet),
  );
  return html`
    <li class="hit" ...${attributes}>
      <div class="hit-head">
        <h3 dir="auto"><${DocumentLink} id=${hit.id}>${show(titleField, title)}<//></h3>
        ${figure && html`<span class="figure" title="Score">${figure}</span>`}
      </div>
      ${text && html`<p class="snippet" dir="auto">${show(textField, text)}</p>`}
      ${
        !brief &&
        elsewhere.slice(0, 2).map(
          ([field, snippet]) => html`
        <p class="elsewhere"><b>${field}</b> ${marked(snippet)}</p>`,
        )
      }
      ${
        brief
          ? children
          : html`
        <div class="hit-foot">
          <${Tags} values=${values} fields=${layout.tags}
            sortedBy=${sortedBy.filter((field) => field !== titleField)} />
          ${children}
        </div>`
      }
    </li>`;
}
