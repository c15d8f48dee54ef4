// The collection's stats, and rebuilding its basis.

import { go, there } from "../lib/address.js";
import { useSettings } from "../lib/collection.js";
import { capitalised, counted, number, percent, time } from "../lib/format.js";
import { html, useEffect } from "../lib/html.js";
import { forgetKept } from "../lib/kept.js";
import { useAction } from "../lib/load.js";
import { ActionButton, DialogButton, Heading } from "../parts/controls.js";
import { EnergyPlot } from "../parts/energy-plot.js";
import { JobProgress, JobStatus, Restart, isActive, useJobs } from "../parts/job.js";
import { Problem } from "../parts/status.js";

function Figures({ stats, embeds }) {
  const figures = [
    ["Documents", number(stats.documents), `at revision ${number(stats.revision)}`],
    ["Pending", number(stats.pending), "since the last rebuild"],
    ["Terms", number(stats.terms), stats.rank ? `read as ${capitalised(stats.language)}` : "in the basis"],
    ["Rank", number(stats.rank), `from ${counted(stats.clusters ?? 0, "cluster")}`],
    ["Energy", percent(stats.energy ?? 0), "captured by the basis"],
  ];
  if (embeds) figures.splice(2, 0, ["Unembedded", number(stats.unembedded), "waiting for the embedder"]);
  return html`
    <dl class="figures">
      ${figures.map(
        ([name, value, about]) => html`
        <div class="card"><dt>${name}</dt><dd><b>${value}</b><small>${about}</small></dd></div>`,
      )}
    </dl>`;
}

function Rebuild({ collection }) {
  const jobs = useJobs({ collection: collection.name, limit: 20 });
  const rebuilds = jobs.data?.filter((job) => job.kind === "rebuild") ?? [];
  const job = rebuilds.find((each) => each.status === "running") ?? rebuilds[0];
  const start = useAction(async () => {
    await collection.api.reindex({ wait: false });
    jobs.reload();
  });
  useEffect(() => {
    if (job?.status === "succeeded") collection.reload();
  }, [job?.id, job?.status]);
  return html`
    <section class="card stack padded" aria-label="Rebuild">
      <div class="spread">
        <div>
          <h2>Rebuild</h2>
          <small>Learns the latent space again from every document. Searches and writes go on meanwhile.</small>
        </div>
        <button class="primary" aria-busy=${start.busy} onClick=${start.run}>Reindex now</button>
      </div>
      <${Problem} error=${start.error ?? jobs.error ?? (job?.status === "failed" && { message: job.error })} />
      ${
        job &&
        html`
        <div class="row" role="status">
          <${JobStatus} job=${job} />
          ${isActive(job) ? html`<${JobProgress} job=${job} />` : html`<small>${time(job.finished_at)}</small>`}
          ${job.status === "cancelled" && html`<${Restart} job=${job} />`}
        </div>`
      }
    </section>`;
}

function FieldTable({ collection: { layout, stats } }) {
  const weights = new Map(Object.entries(stats.searchable));
  const role = (name) => (name === layout.title ? "Title" : layout.facets.includes(name) ? "Facet" : "");
  return html`
    <section class="card" aria-label="Fields">
      <header><h2>Fields</h2><small>What each weighs in a search, and how the console shows it</small></header>
      <div class="scrolling" tabindex="0">
        <table>
          <thead><tr><th>Field</th><th>Type</th><th>Weight</th><th>Shown as</th></tr></thead>
          <tbody>
            ${layout.fields.map(
              ({ name, type }) => html`
              <tr>
                <td><code>${name}</code></td><td>${type}</td><td>${weights.get(name)}</td><td>${role(name)}</td>
              </tr>`,
            )}
          </tbody>
        </table>
      </div>
    </section>`;
}

export function Index({ collection }) {
  const { name, stats } = collection;
  const settings = useSettings(collection);
  async function drop() {
    await collection.api.drop();
    forgetKept(name);
    go(there("search", { collection: "" }), { notice: `Deleted the collection ${name}.` });
  }
  return html`
    <${Heading} title="Index" about="What ${name} holds, and what its last rebuild made of it.">
      <${ActionButton} icon="download" act=${collection.save}>Export<//>
      <${DialogButton} label="Delete collection" title="Delete ${name}?" verb="Delete" act=${drop} danger>
        <p>Its settings and all its documents (${number(stats.documents)}) will be gone for good.</p>
      <//>
    <//>
    <${Figures} stats=${stats} embeds=${settings?.embed} />
    <${Rebuild} collection=${collection} />
    <div class="halves">
      ${
        stats.rank > 0 &&
        html`
        <section class="card">
          <header>
            <h2>Captured energy against rank</h2>
            <small>Where the curve flattens, more dimensions add little</small>
          </header>
          <div class="padded"><${EnergyPlot} energies=${stats.energy_by_rank} /></div>
        </section>`
      }
      ${stats.documents > 0 && html`<${FieldTable} collection=${collection} />`}
    </div>`;
}
