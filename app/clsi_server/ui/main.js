// The console's entry: it finds out whether a key is needed, what the key may do, and which collection to open.

import { readAccess } from "./lib/access.js";
import { change, go, noticeStore, there, useAddress } from "./lib/address.js";
import { keyStore } from "./lib/api.js";
import { html, render, useEffect } from "./lib/html.js";
import { useLoad } from "./lib/load.js";
import { useStore } from "./lib/store.js";
import { KeyPrompt } from "./parts/key-prompt.js";
import { Shell } from "./parts/shell.js";
import { Loaded } from "./parts/status.js";

function Session() {
  const named = useAddress().get("collection");
  const load = useLoad(readAccess, [named]);
  const access = load.data;
  const isOpen = Boolean(named) && (access?.collections?.includes(named) ?? true);
  const mustChoose = Boolean(access) && !load.loading && !isOpen;
  useEffect(() => {
    if (!mustChoose) return;
    const collection = access.first;
    if (!named) return change({ collection }, { replace: true, notice: noticeStore.get() });
    go(there("search", { collection }), { replace: true, notice: `This key may not use ${named}.` });
  }, [mustChoose, named]);

  if (access && isOpen) return html`<${Shell} name=${named} access=${access} />`;
  return html`<main class="centred"><${Loaded} load=${load}>${() => null}<//></main>`;
}

function Console() {
  const { secret, attempt, refusal } = useStore(keyStore);
  return refusal ? html`<${KeyPrompt} error=${secret && refusal} />` : html`<${Session} key=${attempt} />`;
}

render(html`<${Console} />`, document.getElementById("console"));
