// Adding documents from files.

import { Link, there } from "../lib/address.js";
import { bytes, counted, percent } from "../lib/format.js";
import { html, useId, useRef, useState } from "../lib/html.js";
import { useStore } from "../lib/store.js";
import { enqueue, isSendable, readingOf, uploadsOf } from "../lib/uploads.js";
import { Check, Field, Heading, Options } from "../parts/controls.js";
import { DropZone } from "../parts/drop-zone.js";
import { Icon } from "../parts/icon.js";
import { Problem } from "../parts/status.js";

const DATE_ORDERS = [
  ["dmy", "Day, month, year"],
  ["mdy", "Month, day, year"],
  ["ymd", "Year, month, day"],
];
const DECIMALS = [
  ["point", "Point: 1.5"],
  ["comma", "Comma: 1,5"],
];
const ENCODINGS = [
  ["utf-8", "UTF-8"],
  ["utf-16", "UTF-16"],
  ["windows-1252", "Western European (Windows-1252)"],
  ["windows-1250", "Central European (Windows-1250)"],
  ["windows-1251", "Cyrillic (Windows-1251)"],
  ["windows-1253", "Greek (Windows-1253)"],
  ["windows-1254", "Turkish (Windows-1254)"],
  ["windows-1255", "Hebrew (Windows-1255)"],
  ["windows-1256", "Arabic (Windows-1256)"],
  ["windows-1257", "Baltic (Windows-1257)"],
  ["cp874", "Thai (Windows-874)"],
  ["cp932", "Japanese (Shift JIS)"],
  ["cp949", "Korean (Windows-949)"],
  ["gb18030", "Simplified Chinese (GB 18030)"],
  ["big5hkscs", "Traditional Chinese (Big5)"],
];

function Added({ count, idField }) {
  const ids = idField ? `Ids are from ${[idField].flat().join(" and ")}.` : "Ids were generated.";
  return html`
    <p class="added" role="status">
      <${Icon} name="check" />
      <span>Added ${counted(count, "document")}. ${ids} <${Link} href=${there("search")}>Search them<//></span>
    </p>`;
}

function Sending({ sent, count, file }) {
  const stage = sent === undefined ? "Waiting" : sent < 1 ? `Sending, ${percent(sent)}` : "Reading and indexing";
  const attributes = sent === 1 ? {} : { value: sent ?? 0 };
  return html`
    <progress key=${sent === 1} aria-label=${file.name} ...${attributes} />
    <small>${stage}${count > 0 && ` · ${counted(count, "document")} stored`}</small>`;
}

function storedText({ count, error }) {
  // A request that got no answer may still have been stored.
  const isOpen = !error.status && error.code === "unreachable";
  const again = "A document that is sent again unchanged is stored once.";
  if (count) return `Stored so far: ${isOpen ? "at least " : ""}the first ${counted(count, "document")}. ${again}`;
  return isOpen ? `No answer came, so it is stored whole or not at all. ${again}` : "Nothing was stored.";
}

function Failure({ upload, send, choose }) {
  const [changed, setChanged] = useState(false);
  async function retry() {
    if (await isSendable(upload.file)) return send(upload.file);
    setChanged(true);
    choose();
  }
  return html`
    <${Problem} error=${upload.error} retry=${upload.resume ?? retry} verb=${upload.resume && "Continue"} />
    <small>${changed ? "The file has changed since it was chosen. Choose it again." : storedText(upload)}</small>`;
}

const Transfer = ({ upload, ...actions }) => html`
  <li class="card stack padded">
    <p><b>${upload.file.name}</b> <small>${bytes(upload.file.size)}</small></p>
    ${upload.done && html`<${Added} ...${upload} />`}
    ${upload.error && html`<${Failure} upload=${upload} ...${actions} />`}
    ${!upload.done && !upload.error && html`<${Sending} ...${upload} />`}
    ${upload.warnings.map((warning) => html`<p class="notice">${warning}</p>`)}
  </li>`;

function ReadingOptions({ collection }) {
  const store = readingOf(collection.name);
  const reading = useStore(store);
  const names = useId();
  const set = (name, value) => store.set({ ...store.get(), [name]: value });
  const bound = (name) => ({ onInput: (event) => set(name, event.target.value) });
  const text = (name, label, hint, attributes) => html`
    <${Field} label=${label} hint=${hint}>
      ${(field) => html`
        <input ...${field} ...${bound(name)} value=${reading[name] ?? ""} placeholder="Automatic" ...${attributes} />`}
    <//>`;
  const choice = (name, label, hint, options) => html`
    <${Field} label=${label} hint=${hint}>
      ${(field) => html`
        <select ...${field} ...${bound(name)}>
          <${Options} options=${[["", "Automatic"], ...options]} value=${reading[name]} />
        </select>`}
    <//>`;
  const setting = [collection.stats.id_field ?? []].flat().join();
  return html`
    <section class="card">
      <header>
        <h2>How to read the files</h2>
        <small>Needed only where a file leaves it open. An error says when.</small>
      </header>
      <div class="fields">
        <div>
          ${text("id_field", "Id field", "id_field: a document replaces the one with the same id.", {
            list: names,
            placeholder: setting ? `${setting}, as in the settings` : "Automatic",
          })}
          <datalist id=${names}><${Options} options=${collection.layout.filterable} /></datalist>
          ${
            reading.id_field &&
            reading.id_field !== setting &&
            collection.may("admin") &&
            html`
            <${Check} label="Keep for all later uploads" checked=${reading.keepId}
              onChange=${(event) => set("keepId", event.target.checked)} />`
          }
        </div>
        ${choice("charset", "Encoding", "charset: if letters come out wrong.", ENCODINGS)}
        ${text("types", "Column types", "types: such as zip:string,tags:list")}
        ${choice("date_order", "Date order", "date_order: for a table with dates such as 01/02/2024.", DATE_ORDERS)}
        ${choice("decimal", "Decimal mark", "decimal: for a table with numbers such as 1.234.", DECIMALS)}
        ${choice("header", "Header", "header: for a header that looks like data.", [["true", "The table has one"]])}
        ${text("columns", "Column names", "columns: for a table with no header, such as id,name,price")}
      </div>
    </section>`;
}

export function Upload({ collection }) {
  const uploads = useStore(uploadsOf(collection.name));
  const picker = useRef();
  const actions = { send: (file) => enqueue(collection, file), choose: () => picker.current.click() };
  return html`
    <div class="narrow stack">
      <${Heading} title="Upload" about="Add documents to ${collection.name}. A very large file goes in pieces." />
      <${DropZone} picker=${picker} onFiles=${(files) => files.forEach(actions.send)} />
      ${
        uploads.length > 0 &&
        html`
        <ul class="stack" aria-label="Uploads">
          ${uploads.map((upload) => html`<${Transfer} key=${upload.id} upload=${upload} ...${actions} />`)}
        </ul>`
      }
      <${ReadingOptions} collection=${collection} />
    </div>`;
}
