// The open collection, as every view gets it: its routes, its stats, and how to show its documents.

import { Unauthenticated, call, keyStore, setKey } from "./api.js";
import { useEffect } from "./html.js";
import { chooseLayout } from "./layout.js";
import { useLoad } from "./load.js";

const ABSENT = { documents: 0, rank: 0, pending: 0, terms: 0, revision: 0, energy_by_rank: [], searchable: {} };
const NO_FIELDS = { fields: [], examined: 0 };
const CONFINED = { confined: true };

export const routeOf = (name, path = "") => `collections/${encodeURIComponent(name)}${path}`;

async function readStats(name, signal) {
  try {
    return await call("GET", routeOf(name, "/stats"), { signal });
  } catch (error) {
    if (error.code === "collection_not_found") return { ...ABSENT, absent: true };
    if (error.code === "role_too_low") return CONFINED;
    throw error;
  }
}

async function readDocument(name, id, signal) {
  // A browser takes the ids . and .. for steps in the path, however they are encoded. A search finds them first.
  if (/^\.\.?$/.test(id)) {
    const [first] = (await call("GET", routeOf(name, "/search"), { query: { q: id }, signal })).hits;
    if (first?.id === id) return first.document;
  }
  return call("GET", routeOf(name, `/documents/${encodeURIComponent(id)}`), { signal, verbatim: true });
}

function pollDelay(stats) {
  if (stats?.confined || stats?.absent) return 0;
  // Poll often while the first rebuild, which starts soon after the first upload, is still to come.
  return stats?.documents && stats.pending && !stats.rank ? 500 : 5000;
}

/** Loads the collection, in the form that `useLoad` gives. Its `version` changes when views should load again. */
export function useCollection(name) {
  const statsLoad = useLoad(async (signal) => ({ ...(await readStats(name, signal)), name }), [name], pollDelay);
  // A load keeps its last data, which after a switch is another collection's.
  const stats = statsLoad.data?.name === name ? statsLoad.data : undefined;
  const version = stats && [name, stats.documents > 0, stats.rank, stats.terms, stats.energy, stats.title].join();
  const profiles = useLoad(
    async (signal) => {
      if (!stats) return undefined;
      const answer = stats.documents ? await call("GET", routeOf(name, "/fields"), { signal }) : NO_FIELDS;
      return { name, layout: chooseLayout(answer) };
    },
    [version],
  );

  const revoked = statsLoad.error instanceof Unauthenticated;
  useEffect(() => {
    if (revoked) setKey(keyStore.get().secret);
  }, [revoked]);

  function reload() {
    statsLoad.reload();
    profiles.reload();
  }
  const route = (path) => routeOf(name, path);
  const data = stats &&
    profiles.data?.name === name && {
      name,
      stats,
      version,
      layout: profiles.data.layout,
      reload,
      route,
      get: (path, query, signal) => call("GET", route(path), { query, signal }),
      read: (id, signal) => readDocument(name, id, signal),
      search: (body, signal) => call("POST", route("/search"), { body, signal }),
    };
  return { data, error: statsLoad.error ?? profiles.error, reload };
}
