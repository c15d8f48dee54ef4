// The console's state lives in the page's query string, so that any view can be reloaded, shared and gone back to.

import { html } from "./html.js";
import { createStore, useStore } from "./store.js";

const address = createStore(new URLSearchParams(location.search));
addEventListener("popstate", () => address.set(new URLSearchParams(location.search)));

export const useAddress = () => useStore(address);

/** A value may be a list. An empty or missing one removes the parameter. */
function withChanges(parameters, changes) {
  const changed = new URLSearchParams(parameters);
  for (const [name, value] of Object.entries(changes)) {
    changed.delete(name);
    for (const item of [value ?? []].flat()) if (item !== "") changed.append(name, item);
  }
  return `?${changed}`;
}

/** The address of this view with some parameters changed. */
export const here = (changes) => withChanges(address.get(), changes);

/** The address of a view of the same collection. */
export const there = (view, parameters = {}) =>
  withChanges("", { collection: address.get().get("collection"), view, ...parameters });

export function go(href, { replace = false } = {}) {
  if (href === location.search) return;
  history[replace ? "replaceState" : "pushState"](null, "", href);
  address.set(new URLSearchParams(href));
}

export const change = (changes, options) => go(here(changes), options);

/** A whole number from the address, which anyone may have edited. */
export function wholeNumber(parameters, name, fallback, least, most) {
  const number = Number.parseInt(parameters.get(name), 10);
  return Number.isNaN(number) ? fallback : Math.min(Math.max(number, least), most);
}

export function Link({ href, children, ...attributes }) {
  function follow(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(href);
    scrollTo(0, 0);
  }
  return html`<a href=${href} onClick=${follow} ...${attributes}>${children}</a>`;
}
