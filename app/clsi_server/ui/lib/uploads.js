// The files being sent, one at a time. They go on while the user looks at other views.

import { ClsiError, InvalidInput } from "../client.js";
import { commaList } from "./format.js";
import { guardKept, kept } from "./kept.js";
import { Cutter } from "./pieces.js";

const TYPES = new Map([
  ["json", "application/json"],
  ["ndjson", "application/x-ndjson"],
  ["jsonl", "application/x-ndjson"],
  ["csv", "text/csv"],
  ["tsv", "text/tab-separated-values"],
]);
// The service's default limit. A file within it goes whole, so that it is stored whole or not at all.
const MOST_WHOLE = 100 * 2 ** 20;
const PIECE = 25 * 2 ** 20;

export const ENDINGS = [...TYPES.keys(), "gz"].map((ending) => `.${ending}`).join();

/**
 * Newest first: `{ id, file, sent, count, idField, warnings, done, error, resume }`. `sent` is a share, once the file's
 * turn has come, and `count` the documents stored so far. `resume` goes on after a failure that was not the file's.
 */
export const uploadsOf = (name) => kept(name, "uploads", []);

/** How to read the files: the upload route's parameters, `charset`, and `keepId`. */
export const readingOf = (name) => kept(name, "reading", { keepId: true });

guardKept("uploads", (uploads) => uploads.some((each) => !each.done && !each.error));

let queue = Promise.resolve();

function typeOf(file) {
  const type = TYPES.get(file.name.toLowerCase().replace(/\.gz$/, "").split(".").pop());
  if (type) return type;
  throw new InvalidInput(
    "unsupported_file",
    "The console takes files ending in .json, .ndjson, .jsonl, .csv or .tsv, gzipped or not. " +
      "For folders, workbooks, PDF, Word, HTML or plain text, run clsi import.",
  );
}

/** Whether a smaller request would pass. The limit may be the service's or a proxy's. */
const isTooMuch = (error) => error.status === 413 && ["body_too_large", "unreadable_answer"].includes(error.code);

class Transfer {
  state = { id: Math.random(), count: 0, warnings: [] };
  #cutter;
  #size;

  constructor(collection, file) {
    const { charset, keepId, ...parameters } = readingOf(collection.name).get();
    Object.assign(this, { collection, file, charset, keepId, parameters, store: uploadsOf(collection.name) });
    this.state.file = file;
    this.#size = file.size > MOST_WHOLE ? PIECE : undefined;
  }

  #update(changes) {
    this.state = { ...this.state, ...changes };
    this.store.set(this.store.get().map((each) => (each.id === this.state.id ? this.state : each)));
  }

  /** False once the collection has been deleted, which a further piece would bring back. */
  get #isWanted() {
    return this.store.get().includes(this.state);
  }

  async #post(body, charset, onProgress) {
    const type = typeOf(this.file) + (charset ? `; charset=${charset}` : "");
    const answer = await this.collection.api.upload(body, type, { ...this.parameters, onProgress });
    const warnings = (answer.warnings ?? []).map((warning) => this.#cutter?.renumbered(warning) ?? warning);
    this.#update({
      count: this.state.count + answer.count,
      idField: answer.id_field,
      warnings: [...new Set([...this.state.warnings, ...warnings])],
    });
    return answer;
  }

  async #sendWhole() {
    try {
      await this.#post(this.file, this.charset, (sent) => this.#update({ sent }));
    } catch (error) {
      if (!isTooMuch(error)) throw error;
      this.#size = Math.min(PIECE, this.file.size / 2);
    }
  }

  async #sendPieces() {
    const { columns, header } = this.parameters;
    const cutter = (this.#cutter ??= await Cutter.open(this.file, typeOf(this.file).startsWith("text/"), this.charset));
    while (this.#isWanted) {
      const piece = await cutter.next(this.#size);
      if (!piece) return;
      // How large a gzipped file is shows only at its end, so its share stays short of the whole.
      const whole = Math.max(this.file.size, cutter.bytesTaken + piece.length * (piece.isLast ? 1 : 2));
      const onProgress = (sent) => this.#update({ sent: (cutter.bytesTaken + sent * piece.length) / whole });
      try {
        const answer = await this.#post(piece.body, cutter.charset, onProgress);
        if (piece.isLast) return;
        cutter.take(piece, columns && !header ? 0 : (answer.header_line ?? 1));
        // The collection keeps the other types itself.
        const doubted = Object.entries(answer.doubted_types ?? {}).map((pair) => pair.join(":"));
        this.parameters.types = [this.parameters.types, ...doubted].filter(Boolean).join();
      } catch (error) {
        error.message = cutter.renumbered(error.message);
        if (!isTooMuch(error) || piece.records < 2) throw error;
        this.#size = piece.length / 2;
      }
    }
  }

  async #send() {
    if (!this.#size) await this.#sendWhole();
    if (this.#size) await this.#sendPieces();
    const { api, may } = this.collection;
    const fields = commaList(this.parameters.id_field ?? "");
    if (this.keepId && fields.length && may("admin") && this.#isWanted) {
      await api.configure({ id_field: fields.length > 1 ? fields : fields[0] });
    }
  }

  start() {
    this.#update({ error: undefined, resume: undefined });
    queue = queue.then(async () => {
      try {
        if (this.#isWanted) await this.#send();
        this.#update({ done: true });
      } catch (cause) {
        const isRead = cause instanceof ClsiError;
        const error = isRead ? cause : new Error(`The file could not be read: ${cause.message}`);
        const isPassing = isRead && !(cause instanceof InvalidInput) && cause.status !== 413;
        this.#update({ error, resume: isPassing && this.state.count ? () => this.start() : undefined });
      }
      this.collection.reload();
    });
  }
}

/** It takes the place of a failed upload of the same name. */
export function enqueue(collection, file) {
  const transfer = new Transfer(collection, file);
  const others = transfer.store.get().filter((each) => !(each.error && each.file.name === file.name));
  transfer.store.set([transfer.state, ...others]);
  transfer.start();
}

/** Once a chosen file has changed, Chromium refuses to read it, and Firefox would send it under its old size. */
export async function isSendable(file) {
  let size = 0;
  const counter = new WritableStream({ write: (chunk) => void (size += chunk.length) });
  return file.stream().pipeTo(counter).then(
    () => size === file.size,
    () => false,
  );
}
