// The console's entry: it finds out whether a key is needed and which collection to open.

import { client, keyStore } from "./lib/api.js";
import { html, render, useEffect } from "./lib/html.js";
import { useLoad } from "./lib/load.js";
import { change, useAddress } from "./lib/address.js";
import { useStore } from "./lib/store.js";
import { KeyPrompt } from "./parts/key-prompt.js";
import { Shell } from "./parts/shell.js";
import { Loaded } from "./parts/status.js";

/** Null for a key that may not list collections, and so may not manage anything. */
async function listCollections(signal) {
  try {
    return await client.collections({ signal });
  } catch (error) {
    if (error.code === "role_too_low") return null;
    throw error;
  }
}

function Session() {
  const named = useAddress().get("collection");
  const listing = useLoad(async (signal) => ({ collections: await listCollections(signal) }), [named]);
  const { collections } = listing.data ?? {};
  const name = named ?? (collections?.find((each) => each.revision) ?? collections?.[0])?.name ?? "default";
  const ready = Boolean(listing.data) && !listing.loading;
  useEffect(() => {
    if (ready && !named) change({ collection: name }, { replace: true });
  }, [ready, named]);

  if (listing.data && named) return html`<${Shell} name=${name} collections=${collections} />`;
  return html`<main class="centred"><${Loaded} load=${listing}>${() => null}<//></main>`;
}

function Console() {
  const { secret, attempt, refusal } = useStore(keyStore);
  return refusal ? html`<${KeyPrompt} error=${secret && refusal} />` : html`<${Session} key=${attempt} />`;
}

render(html`<${Console} />`, document.getElementById("console"));
