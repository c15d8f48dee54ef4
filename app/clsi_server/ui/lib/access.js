// What the user's key may do, so that the console offers nothing that would be refused.

import { client } from "./api.js";

// Each may do all that those before it may. A key with a filter or hidden fields is confined, and only an admin
// of every collection is an owner.
const LEVELS = ["confined", "search", "write", "admin", "owner"];

/** `collections` is the key's limit, or null. `names` are those to choose from, or null if they cannot be known. */
export async function readAccess(signal) {
  const { role, confined, collections } = await client.ownKey({ signal });
  const level = confined ? "confined" : role === "admin" && !collections ? "owner" : role;
  const listed = role === "admin" ? await client.collections({ signal }) : null;
  const names = collections ?? listed?.map(({ name }) => name) ?? null;
  return {
    collections,
    names,
    first: listed?.find(({ revision }) => revision)?.name ?? names?.[0] ?? "default",
    may: (needed) => LEVELS.indexOf(level) >= LEVELS.indexOf(needed),
  };
}
