// The collection's settings. Edits are kept until they are saved or undone, whatever is looked at meanwhile.

import { Link, there } from "../lib/address.js";
import { client, verbatim } from "../lib/api.js";
import { counted } from "../lib/format.js";
import { html, useState } from "../lib/html.js";
import { guardKept, kept } from "../lib/kept.js";
import { submitted, useAction, useLoad } from "../lib/load.js";
import { SECTIONS, automatic, patchOf } from "../lib/settings.js";
import { useStore } from "../lib/store.js";
import { Field, Heading, Options } from "../parts/controls.js";
import { Boosts, Pins, Synonyms, Weights } from "../parts/editors.js";
import { Loaded, Problem } from "../parts/status.js";
import { Tokens } from "../parts/tokens.js";

const EDITORS = { weights: Weights, synonyms: Synonyms, boosts: Boosts, pins: Pins };

/** The edited settings' drafts, by name. */
export const editsOf = (name) => kept(name, "settings", {});

guardKept("settings", (edits) => Object.keys(edits).length > 0);

function Control({ kind, value, onChange, collection, placeholder, ...field }) {
  const attributes = { ...field, onInput: (event) => onChange(event.target.value) };
  switch (kind.control) {
    case "choice":
      return html`<select ...${attributes}><${Options} options=${kind.options} value=${value} /></select>`;
    case "lines":
      return html`<textarea ...${attributes} rows="2" value=${value} placeholder=${placeholder} />`;
    case "fields":
      return html`
        <${Tokens} ...${{ ...field, onChange, placeholder }} values=${value}
          options=${collection.layout.filterable} />`;
    default:
      return html`<input ...${attributes} value=${value} placeholder=${placeholder} />`;
  }
}

function Setting({ setting: [name, label, kind, hint], ...control }) {
  const Editor = EDITORS[kind.control];
  if (Editor) {
    return html`
      <fieldset class="editor"><legend>${label}</legend><small>${hint}</small><${Editor} ...${control} /></fieldset>`;
  }
  return html`
    <${Field} label=${label} hint=${hint}>
      ${(field) => html`
        <${Control} ...${field} ...${control} kind=${kind} title=${name}
          placeholder=${automatic(name, control.collection.stats)} />`}
    <//>`;
}

function Form({ collection, loaded }) {
  // The answer to a save stands in until the settings have loaded again.
  const [saved, setSaved] = useState({});
  const stored = saved.over === loaded ? saved.settings : loaded;
  const store = editsOf(collection.name);
  const edits = useStore(store);
  const edited = Object.keys(edits).length;
  const save = useAction(async () => {
    const sent = store.get();
    // The patch is JSON text, since the service tells 1 from 1.0.
    const patch = { body: patchOf(sent), type: "application/json", reviver: verbatim };
    setSaved({ over: loaded, settings: await client.call("PATCH", `${collection.api.path}/settings`, patch) });
    store.set(Object.fromEntries(Object.entries(store.get()).filter(([name, draft]) => draft !== sent[name])));
    collection.reload();
  });
  function setting(each) {
    const [name, , kind] = each;
    const original = kind.draft(stored[name]);
    function edit(draft) {
      const { [name]: _, ...others } = store.get();
      store.set(JSON.stringify(draft) === JSON.stringify(original) ? others : { ...others, [name]: draft });
    }
    const value = name in edits ? edits[name] : original;
    return html`<${Setting} setting=${each} collection=${collection} value=${value} onChange=${edit} />`;
  }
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
        <button type="button" disabled=${!edited} onClick=${() => store.set({})}>Undo</button>
        <button class="primary" disabled=${!edited} aria-busy=${save.busy}>Save</button>
      </div>
    </form>`;
}

export function Settings({ collection }) {
  const load = useLoad((signal) => collection.api.settings({ signal, reviver: verbatim }), [collection.version]);
  return html`
    <${Heading} title="Settings" about="The defaults need no tuning. Clear a field to restore its default." />
    <${Loaded} load=${load}>${(settings) => html`<${Form} collection=${collection} loaded=${settings} />`}<//>`;
}
