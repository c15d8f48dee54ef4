// State has one of three lives:
//
// - What can be shared or gone back to is in the address (address.js).
// - A component's own state ends with its view, its collection or its document: the shell keys each view by those.
// - Work that must survive a look at another view is kept here, for as long as its collection exists.

import { createStore } from "./store.js";

const collections = new Map();

export function kept(collection, name, initial) {
  if (!collections.has(collection)) collections.set(collection, new Map());
  const stores = collections.get(collection);
  if (!stores.has(name)) stores.set(name, Object.assign(createStore(initial), { initial }));
  return stores.get(name);
}

export function forgetKept(collection) {
  for (const store of collections.get(collection)?.values() ?? []) store.set(store.initial);
}

/** Has the browser ask before the page is closed, while `isUnfinished` holds for any collection's value. */
export function guardKept(name, isUnfinished) {
  addEventListener("beforeunload", (event) => {
    const stores = [...collections.values()].flatMap((each) => each.get(name) ?? []);
    if (stores.some((store) => isUnfinished(store.get()))) event.preventDefault();
  });
}
