// Cutting a file between its records, into pieces that the service reads as it would read them in the whole.
// It works on bytes: in every encoding but UTF-16, a quotation mark or a line end is never part of a character.

const [QUOTE, BACKSLASH, COMMA, SPACE, LF, CR, BRACKET, BRACE, END_BRACKET, END_BRACE] = new TextEncoder().encode(
  '"\\, \n\r[{]}',
);
const DELIMITERS = new Set(new TextEncoder().encode(",;|\t"));
// A record with no end, as after a quotation mark that is not closed, is sent at this size for the service to refuse.
const LONGEST_RECORD = 32 * 2 ** 20;

// Each scanner is a function that takes byte after byte, and says whether a record ends with it.

function tableScanner() {
  let [quoted, mayOpen] = [false, true];
  return (byte) => {
    if (quoted) {
      quoted = byte !== QUOTE;
      return false; // `mayOpen` stays true, so that "" goes back inside
    }
    // A quotation mark opens a cell only at its start; in 5" nail it is text.
    quoted = byte === QUOTE && mayOpen;
    if (!quoted && byte !== SPACE) mayOpen = byte === LF || byte === CR || DELIMITERS.has(byte);
    return byte === LF || byte === CR;
  };
}

function jsonScanner(isArray) {
  let [depth, quoted, escaped] = [0, false, false];
  return (byte) => {
    if (escaped) escaped = false;
    else if (byte === QUOTE) quoted = !quoted;
    else if (quoted) escaped = byte === BACKSLASH;
    else if (byte === BRACE || byte === BRACKET) depth++;
    else if (byte === END_BRACE || byte === END_BRACKET) return --depth === 0 && !isArray;
    else return isArray && depth === 1 && byte === COMMA;
    return false;
  };
}

/** CR and LF each end a line, but together only one. */
const endsLine = (bytes, at) => bytes[at] === LF || (bytes[at] === CR && bytes[at + 1] !== LF);

/** The bytes of a file, gunzipped and out of UTF-16, and the charset that they are then in. */
async function plainBytes(file, charset) {
  const start = async (stream) => (await stream.getReader().read()).value?.slice(0, 2).join();
  const zipped = (await start(file.stream())) === "31,139";
  const open = () => (zipped ? file.stream().pipeThrough(new DecompressionStream("gzip")) : file.stream());
  const wide = { "255,254": "utf-16le", "254,255": "utf-16be" }[await start(open())] ?? charset;
  if (!wide?.startsWith("utf-16")) return { stream: open(), charset };
  const text = open().pipeThrough(new TextDecoderStream(wide, { fatal: true }));
  return { stream: text.pipeThrough(new TextEncoderStream()), charset: "utf-8" };
}

export class Cutter {
  #reader;
  #isTable;
  #bytes = new Uint8Array(); // read but not yet taken; it starts with a record
  #ended = false;
  #isArray;
  #head = new Uint8Array(); // what a later piece starts with
  #headLines = 0;
  #taken = { bytes: 0, lines: 0, records: 0 };

  static async open(file, isTable, named) {
    const { stream, charset } = await plainBytes(file, named);
    const cutter = Object.assign(new Cutter(), { charset });
    cutter.#reader = stream.getReader();
    cutter.#isTable = isTable;
    return cutter;
  }

  async #fill(size) {
    const chunks = [this.#bytes];
    for (let held = this.#bytes.length; held <= size && !this.#ended; ) {
      const { value, done } = await this.#reader.read();
      this.#ended = done;
      held += done ? 0 : chunks[chunks.push(value) - 1].length;
    }
    if (chunks.length > 1) this.#bytes = new Uint8Array(await new Blob(chunks).arrayBuffer());
  }

  /** The records that end within `size` bytes, or else the first one: their length, and how many they are. */
  #measure(size) {
    const bytes = this.#bytes;
    const ends = this.#isTable ? tableScanner() : jsonScanner(this.#isArray);
    if (this.#isArray && this.#taken.bytes) ends(BRACKET);
    let [length, records] = [0, 0];
    for (let at = 0; at < bytes.length - 1 && (at < size || !length); at++) {
      if (ends(bytes[at]) && (!this.#isTable || endsLine(bytes, at))) [length, records] = [at + 1, records + 1];
    }
    return { length, records };
  }

  /** The next piece, of about `size` bytes, or null at the end. The same records come again until they are taken. */
  async next(size) {
    await this.#fill(size);
    if (this.#ended && this.#taken.bytes && this.#bytes.every((byte) => byte <= SPACE)) return null;
    this.#isArray ??= !this.#isTable && /^\s*\[/.test(new TextDecoder().decode(this.#bytes.subarray(0, 4096)));
    let { length, records } = this.#measure(size);
    if (!length) {
      await this.#fill(LONGEST_RECORD);
      ({ length, records } = this.#measure(size));
    }
    const isLast = this.#ended && (!length || this.#bytes.length <= size);
    const piece = (...parts) => ({ body: new Blob([this.#head, ...parts]), length, records, isLast });
    if (isLast || !length) length = this.#bytes.length;
    // In an array, a bracket takes the place of the comma at the cut.
    if (this.#isArray && records && !isLast) return piece(this.#bytes.subarray(0, length - 1), "]");
    return piece(this.#bytes.subarray(0, length));
  }

  /** Moves on past a piece that was stored. Of a table, the first `headerLine` lines go with each later piece. */
  take({ length, records }, headerLine) {
    const bytes = this.#bytes;
    if (!this.#taken.bytes && this.#isArray) this.#head = Uint8Array.of(BRACKET);
    if (!this.#taken.bytes && this.#isTable) this.#keepHeader(headerLine);
    for (let at = 0; at < length; at++) this.#taken.lines += endsLine(bytes, at);
    this.#taken.bytes += length;
    this.#taken.records += records;
    this.#bytes = bytes.subarray(length);
  }

  #keepHeader(headerLine) {
    const ends = tableScanner();
    for (let at = 0; headerLine && !this.#head.length && at < this.#bytes.length; at++) {
      const isRecordEnd = ends(this.#bytes[at]);
      if (!endsLine(this.#bytes, at)) continue;
      if (++this.#headLines >= headerLine && isRecordEnd) this.#head = this.#bytes.slice(0, at + 1);
    }
  }

  get bytesTaken() {
    return this.#taken.bytes;
  }

  /** A message about the next piece, with the file's own numbers for lines and items. */
  renumbered(message) {
    const { lines, records } = this.#taken;
    return message.replace(/\b([Ll]ine|item) (\d+)/g, (place, unit, number) => {
      if (unit === "item") return `item ${Number(number) + records}`;
      return number > this.#headLines ? `${unit} ${Number(number) - this.#headLines + lines}` : place;
    });
  }
}
