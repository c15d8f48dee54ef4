// The open collection, as every view gets it: its client (`api`), its stats, and how to show its documents.

import { client, download, verbatim } from "./api.js";
import { useState } from "./html.js";
import { forgetKept } from "./kept.js";
import { chooseLayout } from "./layout.js";
import { useLoad } from "./load.js";

const ABSENT = { documents: 0, rank: 0, pending: 0, terms: 0, revision: 0, energy_by_rank: [], searchable: {} };
const NO_FIELDS = { fields: [], examined: 0 };

const revisions = new Map();

async function readStats(name, signal) {
  try {
    return await client.collection(name).stats({ signal });
  } catch (error) {
    if (error.code === "collection_not_found") return ABSENT;
    throw error;
  }
}

/** A revision that is back at 0 means that the collection was deleted, here or elsewhere. */
async function watch(name, signal) {
  const stats = await readStats(name, signal);
  if (stats.revision === 0 && revisions.get(name) > 0) forgetKept(name);
  revisions.set(name, stats.revision);
  return stats;
}

function pollDelay(stats) {
  // Poll often while the first rebuild, which starts soon after the first upload, is still to come.
  if (stats?.documents && stats.pending && !stats.rank) return 500;
  return stats?.unembedded ? 1000 : 5000;
}

/**
 * Loads the collection, in the form that `useLoad` gives. Its `version` changes with a write, a rebuild or `reload()`.
 * A view that lists it among its load's inputs refreshes itself, and keeps its address and its place.
 */
export function useCollection(name, access) {
  const api = client.collection(name);
  const [round, setRound] = useState(0);
  // A confined key may read neither the stats nor the fields.
  const informed = access.may("search");
  const statsLoad = useLoad(
    async (signal) => ({ ...(informed && (await watch(name, signal))), name, round }),
    [name, round],
    informed ? pollDelay : undefined,
  );
  // A load keeps its last data, which after a switch is another collection's.
  const stats = statsLoad.data?.name === name ? statsLoad.data : undefined;
  // The fields are not read again at each write, so that the facets stay in place.
  const shape = stats && [name, stats.round, stats.documents > 0, stats.generation, stats.title].join();
  const profiles = useLoad(
    async (signal) => {
      if (!stats) return undefined;
      const answer = stats.documents ? await api.fields({ signal }) : NO_FIELDS;
      return { name, layout: chooseLayout(answer) };
    },
    [shape],
  );

  function reload() {
    setRound((count) => count + 1);
    if (profiles.error) profiles.reload();
  }
  const data = stats &&
    profiles.data?.name === name && {
      name,
      stats,
      version: [shape, stats.revision].join(),
      layout: profiles.data.layout,
      reload,
      api,
      may: access.may,
      names: access.names,
      read: (id, signal) => api.get(id, { signal, reviver: verbatim }),
      save: async (scope) => download(await (await api.export(scope)).blob(), `${name}.ndjson`),
      search: ({ q, ...parameters }, signal) => api.search(q, { ...parameters, signal }),
    };
  return { data, error: statsLoad.error ?? profiles.error, reload };
}

/** The collection's settings, once they have loaded, and only for a key that may read them. */
export function useSettings(collection) {
  const read = async (signal) => (collection.may("admin") ? collection.api.settings({ signal }) : undefined);
  return useLoad(read, [collection.version]).data;
}
