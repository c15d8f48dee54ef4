// The console's client, which sends the user's key.

import { Client, Unauthenticated } from "../client.js";
import { createStore } from "./store.js";

const KEY_ITEM = "clsi-key";

/** The key is kept for this tab only. A new `attempt` starts the console afresh, and a `refusal` asks for another. */
export const keyStore = createStore({ secret: sessionStorage.getItem(KEY_ITEM) ?? "", attempt: 0 });

export function setKey(secret) {
  sessionStorage.setItem(KEY_ITEM, secret);
  keyStore.set({ secret, attempt: keyStore.get().attempt + 1 });
}

/** A reviver that keeps each number as it was written, such as 1.0. */
export function verbatim(_, value, context) {
  const changed = typeof value === "number" && context && String(value) !== context.source;
  return changed ? JSON.rawJSON(context.source) : value;
}

/** Only an integer past 53 bits stays as it was written. */
function exactIntegers(name, value, context) {
  const isLarge = typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;
  return isLarge ? verbatim(name, value, context) : value;
}

class ConsoleClient extends Client {
  /** A key may be revoked or expire at any time, so any call may be the one that finds out. */
  async send(...call) {
    const used = keyStore.get();
    try {
      return await super.send(...call);
    } catch (error) {
      if (error instanceof Unauthenticated && used === keyStore.get()) keyStore.set({ ...used, refusal: error });
      throw error;
    }
  }
}

export const client = new ConsoleClient(".", { key: () => keyStore.get().secret, reviver: exactIntegers });

/** Downloads go through the client, because a plain link cannot send the key. */
export function download(blob, filename) {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: filename }).click();
  URL.revokeObjectURL(href);
}
