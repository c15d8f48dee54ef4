// The files being sent, one at a time. They go on while the user looks at other views.

import { InvalidInput } from "../client.js";
import { createStore } from "./store.js";

const TYPES = new Map([
  ["json", "application/json"],
  ["ndjson", "application/x-ndjson"],
  ["jsonl", "application/x-ndjson"],
  ["csv", "text/csv"],
  ["tsv", "text/tab-separated-values"],
]);

export const ENDINGS = [...TYPES.keys(), "gz"].map((ending) => `.${ending}`).join();

/** Newest first: `{ id, collection, file, sent, answer, error }`. `sent` is a share, once the file's turn has come. */
export const uploads = createStore([]);

let queue = Promise.resolve();
let count = 0;

export const forget = (id) => uploads.set(uploads.get().filter((each) => each.id !== id));

function update(id, changes) {
  uploads.set(uploads.get().map((each) => (each.id === id ? { ...each, ...changes } : each)));
}

function typeOf(file) {
  const type = TYPES.get(file.name.toLowerCase().replace(/\.gz$/, "").split(".").pop());
  if (type) return type;
  throw new InvalidInput(
    "unsupported_file",
    "The console takes files ending in .json, .ndjson, .jsonl, .csv or .tsv, gzipped or not. " +
      "For folders, workbooks, PDF, Word, HTML or plain text, run clsi import.",
  );
}

export function enqueue(collection, file, options) {
  const id = ++count;
  uploads.set([{ id, collection: collection.name, file }, ...uploads.get()]);
  queue = queue.then(async () => {
    try {
      const onProgress = (sent) => update(id, { sent });
      update(id, { answer: await collection.api.upload(file, typeOf(file), { ...options, onProgress }) });
      collection.reload();
    } catch (error) {
      update(id, { error });
    }
  });
}

addEventListener("beforeunload", (event) => {
  if (uploads.get().some((each) => !each.answer && !each.error)) event.preventDefault();
});
