// The collection's settings.

import { Link, there } from "../lib/address.js";
import { client, verbatim } from "../lib/api.js";
import { counted } from "../lib/format.js";
import { html, useState } from "../lib/html.js";
import { submitted, useAction, useLoad } from "../lib/load.js";
import { SECTIONS, automatic, patchOf } from "../lib/settings.js";
import { Field, Heading, Options } from "../parts/controls.js";
import { Loaded, Problem } from "../parts/status.js";

function Control({ kind, value, placeholder, ...attributes }) {
  if (kind.options)
    return html`<select ...${attributes}><${Options} options=${kind.options} value=${value} /></select>`;
  if (kind.lines) return html`<textarea ...${attributes} rows="5" value=${value} placeholder=${placeholder} />`;
  return html`<input ...${attributes} value=${value} placeholder=${placeholder} />`;
}

function Form({ collection, first }) {
  const [stored, setStored] = useState(first);
  const [edits, setEdits] = useState({});
  const edited = Object.keys(edits).length;
  const save = useAction(async () => {
    // The patch is JSON text, since the service tells 1 from 1.0.
    const patch = { body: patchOf(edits), type: "application/json", reviver: verbatim };
    setStored(await client.call("PATCH", `${collection.api.path}/settings`, patch));
    setEdits({});
    collection.reload();
  });
  function edit(name, text, original) {
    const { [name]: _, ...others } = edits;
    setEdits(text === original ? others : { ...others, [name]: text });
  }
  const setting = ([name, label, kind, hint]) => html`
    <${Field} label=${label} hint=${hint}>
      ${(field) => html`
        <${Control} ...${field} kind=${kind} value=${edits[name] ?? kind.text(stored[name])} title=${name}
          placeholder=${automatic(name, kind, collection.stats)}
          onInput=${(event) => edit(name, event.target.value, kind.text(stored[name]))} />`}
    <//>`;
  return html`
    <form class="stack" onSubmit=${submitted(save.run)}>
      ${SECTIONS.map(
        ({ title, about, settings }) => html`
        <section class="card">
          <header><h2>${title}</h2><small>${about}</small></header>
          <div class="fields">${settings.map(setting)}</div>
        </section>`,
      )}
      <div class="card saving">
        <${Problem} error=${edited > 0 && save.error} />
        <p role="status">
          ${
            edited
              ? counted(edited, "unsaved change")
              : !save.done
                ? "No changes"
                : html`
            Saved. <${Link} href=${there("index")}>See the index<//>`
          }
        </p>
        <button type="button" disabled=${!edited} onClick=${() => setEdits({})}>Undo</button>
        <button class="primary" disabled=${!edited} aria-busy=${save.busy}>Save</button>
      </div>
    </form>`;
}

export function Settings({ collection }) {
  const load = useLoad((signal) => collection.api.settings({ signal, reviver: verbatim }), []);
  return html`
    <${Heading} title="Settings" about="The defaults need no tuning. Clear a field to restore its default." />
    <${Loaded} load=${load}>${(settings) => html`<${Form} collection=${collection} first=${settings} />`}<//>`;
}
