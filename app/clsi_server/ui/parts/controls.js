// The small parts that views are made of.

import { html, useId, useLayoutEffect, useRef, useState } from "../lib/html.js";
import { submitted, useAction } from "../lib/load.js";
import { Icon } from "./icon.js";
import { Problem } from "./status.js";

export const Heading = ({ title, about, children }) => html`
  <header class="heading">
    <div><h1>${title}</h1>${about && html`<p>${about}</p>`}</div>
    ${children && html`<div class="row">${children}</div>`}
  </header>`;

/** An option is a value, or a pair of a value and its label. A `value` that is not among them is added. */
export function Options({ options, value }) {
  const labels = new Map(options.map((option) => (Array.isArray(option) ? option : [option, option])));
  if (value && !labels.has(value)) labels.set(value, value);
  return [...labels].map(
    ([each, label]) => html`<option key=${each} value=${each} selected=${each === value}>${label}</option>`,
  );
}

/** A list from which to add one thing after another. */
export function Adder({ label, options, onAdd }) {
  function add(event) {
    onAdd(event.target.value);
    event.target.value = "";
  }
  if (!options.length) return null;
  return html`
    <select class="adder" aria-label=${label} onChange=${add}>
      <${Options} options=${[["", `${label}…`], ...options]} value="" />
    </select>`;
}

export const Check = ({ label, ...attributes }) =>
  html`<label class="value"><input type="checkbox" ...${attributes} />${label}</label>`;

export const RemoveButton = ({ label, onClick }) => html`
  <button type="button" class="remove" aria-label=${label} title=${label} onClick=${onClick}>
    <${Icon} name="close" />
  </button>`;

export function Select({ label, value, options, onChange }) {
  const id = useId();
  return html`
    <span class="inline">
      <label for=${id}>${label}</label>
      <select id=${id} onChange=${(event) => onChange(event.target.value)}>
        <${Options} options=${options} value=${value} />
      </select>
    </span>`;
}

/** Radio buttons that look like one control. */
export function Segments({ label, value, options, onChange }) {
  const name = useId();
  return html`
    <div class="segments" role="radiogroup" aria-label=${label}>
      ${options.map(
        ([each, text]) => html`
        <label>
          <input type="radio" name=${name} checked=${each === value} onChange=${() => onChange(each)} />${text}
        </label>`,
      )}
    </div>`;
}

/** It shows its value while it moves, and reports it when let go. */
export function Slider({ label, value, onChange, format = String, ...range }) {
  const id = useId();
  const [moving, setMoving] = useState();
  function settle(event) {
    setMoving(undefined);
    onChange(event.target.valueAsNumber);
  }
  return html`
    <span class="inline">
      <label for=${id}>${label}</label>
      <input id=${id} type="range" ...${range} value=${moving ?? value} onChange=${settle}
        onInput=${(event) => setMoving(event.target.valueAsNumber)} />
      <b class="reading">${format(moving ?? value)}</b>
    </span>`;
}

/** An input that follows `value` when that changes, and is otherwise left to whoever is typing in it. */
export function FreeInput({ value, ...attributes }) {
  const input = useRef();
  useLayoutEffect(() => {
    input.current.value = value ?? "";
  }, [value]);
  return html`<input ref=${input} ...${attributes} />`;
}

/** A labelled control with a hint. Its child is a function of the control's attributes. */
export function Field({ label, hint, children }) {
  const id = useId();
  return html`
    <div class="field">
      <label for=${id}>${label}</label>
      ${children({ id, "aria-describedby": `${id}-hint` })}
      <small id="${id}-hint" hidden=${!hint}>${hint}</small>
    </div>`;
}

/** A coloured part of a bar. */
export const Stretch = ({ share, colour }) =>
  html`<span style=${{ width: `${100 * Math.max(share, 0)}%`, background: colour }} />`;

export const Bar = (stretch) => html`<span class="bar" aria-hidden="true"><${Stretch} ...${stretch} /></span>`;

export const Swatch = ({ colour }) => html`<span class="swatch" style=${{ background: colour }} />`;

/** A button whose work may fail. */
export function ActionButton({ act, icon, children, ...attributes }) {
  const action = useAction(act);
  return html`
    <button type="button" ...${attributes} aria-busy=${action.busy} onClick=${() => action.run()}>
      ${icon && html`<${Icon} name=${icon} />`}${children}
    </button>
    <${Problem} error=${action.error} />`;
}

function Dialog({ title, verb, act, danger, onClose, children }) {
  const dialog = useRef();
  const heading = useId();
  const action = useAction(async (values) => {
    await act(values);
    dialog.current?.close();
  });
  useLayoutEffect(() => dialog.current.showModal(), []);
  return html`
    <dialog ref=${dialog} aria-labelledby=${heading} onClose=${onClose}>
      <form class="stack" onSubmit=${submitted(action.run)}>
        <h2 id=${heading}>${title}</h2>
        ${children}
        <${Problem} error=${action.error} />
        <div class="row end">
          <button type="button" onClick=${() => dialog.current.close()}>Cancel</button>
          <button class="primary ${danger ? "danger" : ""}" aria-busy=${action.busy}>${verb}</button>
        </div>
      </form>
    </dialog>`;
}

/** A button that asks first. `act` gets the values of the dialog's form, which exists only while it is open. */
export function DialogButton({ label, title, verb, act, danger, children, ...attributes }) {
  const [open, setOpen] = useState(false);
  return html`
    <button type="button" class=${danger && "danger"} ...${attributes} onClick=${() => setOpen(true)}>${label}</button>
    ${open && html`<${Dialog} ...${{ title, verb, act, danger, children }} onClose=${() => setOpen(false)} />`}`;
}

/** Text to be copied, such as a command or a key. */
export function Copyable({ text }) {
  const code = useRef();
  const action = useAction(async () => {
    getSelection().selectAllChildren(code.current);
    await navigator.clipboard.writeText(text); // Absent over plain HTTP, where the selection has to do.
  });
  return html`
    <div class="copyable">
      <pre ref=${code} tabindex="0">${text}</pre>
      <button type="button" onClick=${action.run}>
        ${action.done ? "Copied" : action.error ? "Selected" : "Copy"}
      </button>
    </div>`;
}
