import { html, useEffect, useRef, useState } from "../lib/html.js";
import { ENDINGS } from "../lib/uploads.js";
import { Icon } from "./icon.js";

/** While it is shown, files may be dropped anywhere: a near miss would otherwise make the browser open the file. */
export function DropZone({ onFiles, picker: given }) {
  const [over, setOver] = useState(false);
  const own = useRef();
  const picker = given ?? own;
  const take = useRef();
  take.current = onFiles;

  useEffect(() => {
    const listeners = new AbortController();
    const on = (type, handle) =>
      addEventListener(
        type,
        (event) => {
          if (!event.dataTransfer.types.includes("Files")) return;
          event.preventDefault();
          setOver(type === "dragover");
          handle?.(event);
        },
        { signal: listeners.signal },
      );
    on("dragover");
    on("dragleave");
    on("drop", (event) => take.current([...event.dataTransfer.files]));
    return () => listeners.abort();
  }, []);

  function pick(event) {
    onFiles([...event.target.files]);
    event.target.value = ""; // so that the same file can be chosen again, once it is corrected
  }
  return html`
    <div class="drop ${over ? "over" : ""}">
      <${Icon} name="upload" />
      <h2>Drop files here</h2>
      <p>JSON, NDJSON, CSV or TSV, gzipped or not. No schema is needed.</p>
      <button class="primary" onClick=${() => picker.current.click()}>Choose files</button>
      <input ref=${picker} type="file" accept=${ENDINGS} multiple hidden onChange=${pick} />
    </div>`;
}
