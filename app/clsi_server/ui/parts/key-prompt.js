import { setKey } from "../lib/api.js";
import { html, useEffect, useRef } from "../lib/html.js";
import { submitted } from "../lib/load.js";
import { Field } from "./controls.js";
import { Problem } from "./status.js";

export function KeyPrompt({ error }) {
  const input = useRef();
  useEffect(() => input.current.focus(), []);
  return html`
    <main class="centred">
      <form class="card stack prompt" onSubmit=${submitted((values) => setKey(values.get("key").trim()))}>
        <img src="console/logo.svg" alt="" width="40" height="40" />
        <h1>This service needs a key</h1>
        <${Field} label="Key" hint="The value of CLSI_ADMIN_KEY, or an API key. It is kept until you close this tab.">
          ${(field) => html`<input ...${field} ref=${input} name="key" type="password" autocomplete="off" required />`}
        <//>
        <${Problem} error=${error} />
        <button class="primary">Continue</button>
      </form>
    </main>`;
}
