// Changing the setting `pins` for one query.

const keyOf = (q) =>
  q
    .normalize("NFKD")
    .replace(/[\s\u0300-\u036f]/g, "")
    .toLowerCase();

/** The query's entry. As in the service, case, accents and spaces do not count. */
export const pinOf = (pins, q) => pins.find((pin) => keyOf(pin.q) === keyOf(q)) ?? { q: q.trim(), ids: [], hide: [] };

/** Puts a document in one of the entry's lists, `ids` or `hide`, or with no list leaves it to the ranking. */
export async function place(collection, q, id, list) {
  // Read afresh, since the whole setting is written, and someone else may have changed it.
  const { pins } = await collection.api.settings();
  const old = pinOf(pins, q);
  const changed = (name) => [...old[name].filter((each) => each !== id), ...(name === list ? [id] : [])];
  const pin = { q: old.q, ids: changed("ids"), hide: changed("hide") };
  const all = pins.includes(old) ? pins.with(pins.indexOf(old), pin) : [...pins, pin];
  await collection.api.configure({ pins: all.filter((each) => each !== pin || pin.ids.length || pin.hide.length) });
  collection.reload();
}
