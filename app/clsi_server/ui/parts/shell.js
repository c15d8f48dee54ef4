// The frame around every view: the collection, the navigation, and the view that the address names.

import { Link, noticeStore, there, useAddress } from "../lib/address.js";
import { keyStore, setKey } from "../lib/api.js";
import { useCollection } from "../lib/collection.js";
import { counted } from "../lib/format.js";
import { html, useEffect, useRef } from "../lib/html.js";
import { along } from "../lib/scope.js";
import { useStore } from "../lib/store.js";
import { switchTheme } from "../lib/theme.js";
import { VIEWS } from "../views/all.js";
import { editsOf } from "../views/settings.js";
import { Welcome } from "../views/welcome.js";
import { Icon } from "./icon.js";
import { Loaded, Nothing } from "./status.js";
import { Switcher } from "./switcher.js";

const isAllowed = (view, may) => may(view.level ?? "search");

function Navigation({ name, current, may }) {
  const unsaved = Object.keys(useStore(editsOf(name))).length > 0;
  const nav = useRef();
  useEffect(() => {
    nav.current.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
  }, [current]);
  const allowed = VIEWS.filter((view) => view.group && isAllowed(view, may));
  const link = (view) => html`
    <${Link} href=${along(view.name)} aria-current=${view === current ? "page" : null}>
      <${Icon} name=${view.name} />${view.title}
      ${view.name === "settings" && unsaved && html`<span class="badge">Unsaved</span>`}
    <//>`;
  return html`
    <nav ref=${nav} aria-label="Views">
      ${[...Map.groupBy(allowed, (view) => view.group)].map(
        ([group, views]) => html`
        <div role="group" aria-label=${group}><span class="eyebrow">${group}</span>${views.map(link)}</div>`,
      )}
    </nav>`;
}

const Tools = () => html`
  <div class="tools">
    <a href="docs" title="API reference"><${Icon} name="book" /><span>API reference</span></a>
    <button onClick=${switchTheme} title="Light or dark"><${Icon} name="theme" /><span>Light or dark</span></button>
    ${
      keyStore.get().secret &&
      html`
      <button onClick=${() => setKey("")} title="Forget the key">
        <${Icon} name="leave" /><span>Forget the key</span>
      </button>`
    }
  </div>`;

function Content({ view, collection }) {
  const { documents, rank, pending } = collection.stats;
  if (!isAllowed(view, collection.may)) {
    return html`
      <${Nothing} title="This key may not open ${view.title}"><${Link} href=${along("search")}>Go to Search<//><//>`;
  }
  if (documents === 0 && view.needs) {
    if (collection.may("write")) return html`<${Welcome} collection=${collection} />`;
    return html`
      <${Nothing} title="No documents yet">The collection ${collection.name} is empty, or does not exist.<//>`;
  }
  if (rank === 0 && view.needs === "basis") {
    return html`
      <${Nothing} title="No latent space yet">
        ${pending ? "This view appears when a rebuild has ended. " : "The documents have no words to learn from. "}
        ${collection.may("admin") && html`<${Link} href=${there("index")}>See the index<//>`}
      <//>`;
  }
  return html`<${view.component} collection=${collection} />`;
}

export function Shell({ name, access }) {
  const address = useAddress();
  const notice = useStore(noticeStore);
  const view = VIEWS.find((each) => each.name === address.get("view")) ?? VIEWS[0];
  // A view's own state, such as an open dialog, ends with what it is about.
  const subject = JSON.stringify([name, view.name, address.get("id")]);
  const load = useCollection(name, access);
  const stats = load.data?.stats;
  const main = useRef();
  useEffect(() => {
    document.title = `${view.title} · ${name} · CLSI Search`;
    // The link that led here may be gone, and the keyboard focus with it.
    if (document.activeElement === document.body) main.current.focus({ preventScroll: true });
  }, [subject]);

  return html`
    <div class="shell">
      <button class="skip" onClick=${() => main.current.focus()}>Skip to the content</button>
      <aside class="side">
        <${Link} class="brand" href=${there("search")} aria-label="CLSI Search">
          <img src="console/logo.svg" alt="" width="28" height="28" /><span>CLSI Search</span>
        <//>
        <${Switcher} name=${name} access=${access} view=${view.name} />
        <p class="size">${stats?.documents >= 0 && counted(stats.documents, "document")}</p>
        <${Navigation} name=${name} current=${view} may=${access.may} />
        <${Tools} />
      </aside>
      <main ref=${main} tabindex="-1">
        ${load.data && load.error && html`<p class="notice" role="alert">${load.error.message}</p>`}
        ${notice && html`<p class="notice" role="status">${notice}</p>`}
        <${Loaded} load=${load.data ? { data: load.data } : load}>
          ${(collection) => html`<${Content} key=${subject} view=${view} collection=${collection} />`}
        <//>
      </main>
    </div>`;
}
