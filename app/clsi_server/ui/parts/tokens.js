// A list of short texts, as chips beside the box that adds one.

import { html, useId, useRef } from "../lib/html.js";
import { Options, RemoveButton } from "./controls.js";

/** Enter, leaving the box, or anything that `separator` matches, ends an item. `options` are offered while typing. */
export function Tokens({ values, onChange, options = [], separator = /,/, show = String, ...attributes }) {
  const input = useRef();
  const list = useId();
  // Keys may come faster than the list is drawn again.
  const latest = useRef();
  latest.current = values;
  function change(next) {
    latest.current = next;
    onChange(next);
  }
  function add() {
    const typed = input.current.value.split(separator).map((item) => item.trim());
    input.current.value = "";
    if (typed.some(Boolean)) change([...new Set([...latest.current, ...typed.filter(Boolean)])]);
  }
  function remove(value) {
    change(latest.current.filter((each) => each !== value));
    input.current.focus();
  }
  function press(event) {
    if (event.isComposing) return;
    if (event.key === "Backspace" && !input.current.value && values.length) remove(values.at(-1));
    if (event.key !== "Enter" || !input.current.value) return;
    event.preventDefault();
    add();
  }
  function type(event) {
    const wasOffered = [undefined, "insertReplacementText"].includes(event.inputType) && options.length > 0;
    if (wasOffered || separator.test(input.current.value)) add();
  }
  return html`
    <div class="tokens">
      ${values.map(
        (value) => html`
        <span class="chip" key=${value}>
          <span>${show(value)}</span><${RemoveButton} label="Remove ${value}" onClick=${() => remove(value)} />
        </span>`,
      )}
      <input key="" ref=${input} ...${attributes} list=${options.length ? list : null} autocomplete="off"
        placeholder=${values.length ? "" : attributes.placeholder} onKeyDown=${press} onInput=${type} onBlur=${add} />
      <datalist id=${list}><${Options} options=${options.filter((each) => !values.includes(each))} /></datalist>
    </div>`;
}
