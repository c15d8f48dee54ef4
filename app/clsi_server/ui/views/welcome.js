// What an empty collection shows: how to begin.

import { go, there } from "../lib/address.js";
import { keyStore } from "../lib/api.js";
import { html } from "../lib/html.js";
import { enqueue } from "../lib/uploads.js";
import { Copyable, Heading } from "../parts/controls.js";
import { DropZone } from "../parts/drop-zone.js";

function commands(collection) {
  const service = new URL(".", location.href).href;
  const curl = [
    `curl ${service}${collection.api.path}/documents`,
    ...(keyStore.get().secret ? ['-H "Authorization: Bearer $CLSI_KEY"'] : []),
    "-H 'Content-Type: application/json'",
    `-d '[{"id": 1, "title": "Hello", "text": "My first document"}]'`,
  ];
  return [curl.join(" \\\n  "), `clsi import ./my-files --collection ${collection.name} --url ${service.slice(0, -1)}`];
}

export function Welcome({ collection }) {
  const [curl, importer] = commands(collection);
  function send(files) {
    for (const file of files) enqueue(collection, file);
    go(there("upload"));
  }
  return html`
    <div class="narrow stack">
      <${Heading} title="Add your first documents"
        about="The collection ${collection.name} is empty. What you add can be searched at once." />
      <${DropZone} onFiles=${send} />
      <h2>Or post them from a program</h2>
      <${Copyable} text=${curl} />
      <h2>Or import folders, workbooks, PDF and Word files</h2>
      <${Copyable} text=${importer} />
    </div>`;
}
