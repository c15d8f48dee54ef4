// The open collection, as every view gets it: its client (`api`), its stats, and how to show its documents.

import { Unauthenticated } from "../client.js";
import { client, keyStore, setKey, verbatim } from "./api.js";
import { useEffect } from "./html.js";
import { chooseLayout } from "./layout.js";
import { useLoad } from "./load.js";

const ABSENT = { documents: 0, rank: 0, pending: 0, terms: 0, revision: 0, energy_by_rank: [], searchable: {} };
const NO_FIELDS = { fields: [], examined: 0 };
const CONFINED = { confined: true };

async function readStats(name, signal) {
  try {
    return await client.collection(name).stats({ signal });
  } catch (error) {
    if (error.code === "collection_not_found") return { ...ABSENT, absent: true };
    if (error.code === "role_too_low") return CONFINED;
    throw error;
  }
}

function pollDelay(stats) {
  if (stats?.confined || stats?.absent) return 0;
  // Poll often while the first rebuild, which starts soon after the first upload, is still to come.
  return stats?.documents && stats.pending && !stats.rank ? 500 : 5000;
}

/** Loads the collection, in the form that `useLoad` gives. Its `version` changes when views should load again. */
export function useCollection(name) {
  const api = client.collection(name);
  const statsLoad = useLoad(async (signal) => ({ ...(await readStats(name, signal)), name }), [name], pollDelay);
  // A load keeps its last data, which after a switch is another collection's.
  const stats = statsLoad.data?.name === name ? statsLoad.data : undefined;
  const version = stats && [name, stats.documents > 0, stats.rank, stats.terms, stats.energy, stats.title].join();
  const profiles = useLoad(
    async (signal) => {
      if (!stats) return undefined;
      const answer = stats.documents ? await api.fields({ signal }) : NO_FIELDS;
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
  const data = stats &&
    profiles.data?.name === name && {
      name,
      stats,
      version,
      layout: profiles.data.layout,
      reload,
      api,
      read: (id, signal) => api.get(id, { signal, reviver: verbatim }),
      search: ({ q, ...parameters }, signal) => api.search(q, { ...parameters, signal }),
    };
  return { data, error: statsLoad.error ?? profiles.error, reload };
}
