// The box that a query is typed in, and the chips that show what else narrows a view.

import { Link, change, here, useAddress } from "../lib/address.js";
import { html, useEffect, useLayoutEffect, useRef, useState } from "../lib/html.js";
import { submitted } from "../lib/load.js";
import { NO_TOPIC, choicesOf } from "../lib/scope.js";
import { Icon } from "./icon.js";
import { FLAGS, MATCHES } from "./search-options.js";

/** It writes the address's parameter `name` after a pause in typing, or at Enter. The / key focuses it. */
export function QueryBox({ label, name = "q", pause = 90, focused }) {
  const value = useAddress().get(name) ?? "";
  const [draft, setDraft] = useState(null);
  const input = useRef();
  const timer = useRef();

  function commit() {
    clearTimeout(timer.current);
    // One step of history for a query, not one for each letter.
    change({ [name]: input.current.value, page: "", cut: "" }, { replace: value !== "" });
    setDraft(null);
  }
  function type(event) {
    setDraft(event.target.value);
    clearTimeout(timer.current);
    timer.current = setTimeout(commit, pause);
  }
  function shortcut(event) {
    if (event.key !== "/" || event.target.matches("textarea, select, input:not([type=checkbox], [type=radio])")) return;
    event.preventDefault();
    input.current.focus();
    input.current.select();
  }
  useLayoutEffect(() => () => clearTimeout(timer.current), []);
  useEffect(() => {
    // On a phone the keyboard would cover the page, and someone may be stepping through the list of collections.
    const unwelcome = matchMedia("(pointer: coarse)").matches || document.activeElement.matches("select");
    if (focused && !unwelcome) input.current.focus({ preventScroll: true });
    addEventListener("keydown", shortcut);
    return () => removeEventListener("keydown", shortcut);
  }, []);

  return html`
    <form class="query" role="search" onSubmit=${submitted(commit)}>
      <${Icon} name="search" />
      <input ref=${input} type="search" value=${draft ?? value} onInput=${type} aria-label=${label}
        placeholder=${label} autocomplete="off" autocapitalize="off" spellcheck=${false} />
      <kbd aria-hidden="true">/</kbd>
    </form>`;
}

const SIGNS = { is: ":", min: " ≥", max: " ≤" };

/** Each part of the current search besides its query, as a text and the change that removes it. */
function narrowingsOf(address) {
  const each = (name, describe) =>
    address.getAll(name).map((value, at, values) => [describe(value), { [name]: values.toSpliced(at, 1) }]);
  // Search and Compare show the mode themselves.
  const showsMode = ["search", "compare"].includes(address.get("view") ?? "search");
  return [
    ...(address.has("topic") ? [[`Topic: ${address.get("topic_label") ?? ""}`, NO_TOPIC]] : []),
    ...choicesOf(address).flatMap(({ name, kind, field }) => each(name, (value) => `${field}${SIGNS[kind]} ${value}`)),
    ...each("filter", String),
    ...each("search_fields", (field) => `Only in ${field}`),
    ...each("match", (match) => new Map(MATCHES).get(match) ?? `Match: ${match}`),
    ...FLAGS.flatMap(([name, , off]) => (address.get(name) === "false" ? each(name, () => off) : [])),
    ...(showsMode ? [] : each("mode", (mode) => `Mode: ${mode}`)),
  ];
}

export function Narrowings() {
  const chips = narrowingsOf(useAddress());
  if (!chips.length) return null;
  return html`
    <div class="row">
      ${chips.map(
        ([text, removal]) => html`
        <${Link} class="chip chosen" href=${here({ ...removal, page: "" })} aria-label="Remove ${text}">
          <span>${text}</span><${Icon} name="close" />
        <//>`,
      )}
    </div>`;
}
