// A value that outlives components, and redraws those that read it.

import { useLayoutEffect, useState } from "./html.js";

export function createStore(value) {
  const listeners = new Set();
  return {
    listeners,
    get: () => value,
    set(next) {
      value = next;
      for (const listener of listeners) listener(next);
    },
  };
}

export function useStore(store) {
  const [, redraw] = useState(store.get());
  useLayoutEffect(() => {
    store.listeners.add(redraw);
    redraw(store.get());
    return () => store.listeners.delete(redraw);
  }, [store]);
  return store.get();
}
