// The console's state lives in the page's query string, so that any view can be reloaded, shared and gone back to.

import { arrive, currentPlace, stay } from "./arrival.js";
import { html } from "./html.js";
import { createStore, useStore } from "./store.js";

const address = createStore(new URLSearchParams(location.search));

/** What the last move has to say, such as that a document was deleted. It ends with the next move. */
export const noticeStore = createStore();

export const currentAddress = address.get;
export const useAddress = () => useStore(address);

// Each entry of the history has a number, under which the reader's place on it is kept.
const places = new Map();
let entry = history.state;

function show(notice) {
  entry = history.state;
  noticeStore.set(notice);
  address.set(new URLSearchParams(location.search));
}

addEventListener("popstate", () => {
  places.set(entry, currentPlace());
  show();
  arrive(places.get(entry));
});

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

export function go(href, { replace = false, notice } = {}) {
  if (href === location.search) return;
  stay();
  places.set(entry, currentPlace());
  if (replace) history.replaceState(entry, "", href);
  else history.pushState(Math.random(), "", href);
  show(notice);
}

export const change = (changes, options) => go(here(changes), options);

/** A whole number from the address, which anyone may have edited. */
export function wholeNumber(parameters, name, fallback, least, most) {
  const number = Number.parseInt(parameters.get(name), 10);
  return Number.isNaN(number) ? fallback : Math.min(Math.max(number, least), most);
}

/** `focus` selects what gets the keyboard focus once the link has been followed. */
export function Link({ href, focus, children, ...attributes }) {
  function follow(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(href);
    scrollTo(0, 0);
    if (focus) arrive({ focus });
  }
  return html`<a href=${href} onClick=${follow} ...${attributes}>${children}</a>`;
}
