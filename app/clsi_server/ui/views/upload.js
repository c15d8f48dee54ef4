// Adding documents from files.

import { Link, there } from "../lib/address.js";
import { bytes, counted, percent } from "../lib/format.js";
import { html, useRef } from "../lib/html.js";
import { useStore } from "../lib/store.js";
import { enqueue, forget, uploads } from "../lib/uploads.js";
import { Field, Heading, Options } from "../parts/controls.js";
import { DropZone } from "../parts/drop-zone.js";
import { Icon } from "../parts/icon.js";
import { Problem } from "../parts/status.js";

const DATE_ORDERS = [
  ["", "Automatic"],
  ["dmy", "Day, month, year"],
  ["mdy", "Month, day, year"],
  ["ymd", "Year, month, day"],
];
const DECIMALS = [
  ["", "Automatic"],
  ["point", "Point: 1.5"],
  ["comma", "Comma: 1,5"],
];

function Added({ answer }) {
  const ids = answer.id_field ? `Ids are from ${[answer.id_field].flat().join(" and ")}.` : "Ids were generated.";
  return html`
    <p class="added" role="status">
      <${Icon} name="check" />
      <span>Added ${counted(answer.count, "document")}. ${ids} <${Link} href=${there("search")}>Search them<//></span>
    </p>
    ${answer.warnings?.map((warning) => html`<p class="notice">${warning}</p>`)}`;
}

function Sending({ sent, name }) {
  const stage = sent === undefined ? "Waiting" : sent < 1 ? `Sending, ${percent(sent)}` : "Reading and indexing";
  const attributes = sent === 1 ? {} : { value: sent ?? 0 };
  return html`<progress key=${sent === 1} aria-label=${name} ...${attributes} /><small>${stage}</small>`;
}

const Transfer = ({ upload: { file, sent, answer, error }, retry }) => html`
  <li class="card stack padded">
    <p><b>${file.name}</b> <small>${bytes(file.size)}</small></p>
    ${answer && html`<${Added} answer=${answer} />`}
    <${Problem} error=${error} retry=${retry} />
    ${!answer && !error && html`<${Sending} sent=${sent} name=${file.name} />`}
  </li>`;

const ReadingOptions = ({ form }) => html`
  <form ref=${form} class="card" onSubmit=${(event) => event.preventDefault()}>
    <header>
      <h2>How to read the files</h2>
      <small>Needed only where a file leaves it open. An error says when.</small>
    </header>
    <div class="fields">
      <${Field} label="Id field" hint="id_field: a document replaces the one with the same id.">
        ${(field) => html`<input ...${field} name="id_field" placeholder="Automatic" />`}
      <//>
      <${Field} label="Column types" hint="types: such as zip:string,tags:list">
        ${(field) => html`<input ...${field} name="types" placeholder="Automatic" />`}
      <//>
      <${Field} label="Date order" hint="date_order: for a table with dates such as 01/02/2024.">
        ${(field) => html`<select ...${field} name="date_order"><${Options} options=${DATE_ORDERS} /></select>`}
      <//>
      <${Field} label="Decimal mark" hint="decimal: for a table with numbers such as 1.234.">
        ${(field) => html`<select ...${field} name="decimal"><${Options} options=${DECIMALS} /></select>`}
      <//>
    </div>
  </form>`;

export function Upload({ collection }) {
  const form = useRef();
  const mine = useStore(uploads).filter((upload) => upload.collection === collection.name);
  const send = (file) => enqueue(collection, file, Object.fromEntries(new FormData(form.current)));
  function retry({ id, file }) {
    forget(id);
    send(file);
  }
  return html`
    <div class="narrow stack">
      <${Heading} title="Upload" about="Add documents to ${collection.name}. A file is stored whole or not at all." />
      <${DropZone} onFiles=${(files) => files.forEach(send)} />
      ${
        mine.length > 0 &&
        html`
        <ul class="stack" aria-label="Uploads">
          ${mine.map((upload) => html`<${Transfer} key=${upload.id} upload=${upload} retry=${() => retry(upload)} />`)}
        </ul>`
      }
      <${ReadingOptions} form=${form} />
    </div>`;
}
