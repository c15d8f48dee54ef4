// The background jobs of every collection.

import { capitalised, duration, time } from "../lib/format.js";
import { html } from "../lib/html.js";
import { Copyable, Heading } from "../parts/controls.js";
import { JobProgress, JobStatus, Restart, isActive, useJobs } from "../parts/job.js";
import { Loaded, Nothing } from "../parts/status.js";

function Outcome({ job, jobs }) {
  if (isActive(job)) {
    return html`<div class="row"><${JobProgress} job=${job} /></div>`;
  }
  if (job.error) return job.error;
  const latest = jobs.find((each) => each.collection === job.collection && each.kind === job.kind);
  if (job === latest && job.kind === "rebuild" && job.status === "cancelled") return html`<${Restart} job=${job} />`;
  const took = job.started_at && `Took ${duration(new Date(job.finished_at) - new Date(job.started_at))}`;
  if (!job.result) return took;
  return html`<details><summary>${took}</summary><${Copyable} text=${JSON.stringify(job.result, null, 2)} /></details>`;
}

export function Jobs() {
  return html`
    <${Heading} title="Jobs" about="Background work in every collection, newest first." />
    <${Loaded} load=${useJobs({ limit: 50 })}>
      ${(jobs) =>
        !jobs.length
          ? html`<${Nothing} title="No jobs yet">Rebuilds start by themselves as documents change.<//>`
          : html`
        <div class="card">
          <table class="records">
            <thead><tr><th>Job</th><th>Status</th><th>Queued</th><th>Outcome</th></tr></thead>
            <tbody>
              ${jobs.map(
                (job) => html`
                <tr key=${job.id}>
                  <td>${capitalised(job.kind)} <b>${job.collection}</b></td>
                  <td><${JobStatus} job=${job} /></td>
                  <td>${time(job.created_at)}</td>
                  <td><${Outcome} job=${job} jobs=${jobs} /></td>
                </tr>`,
              )}
            </tbody>
          </table>
        </div>`}
    <//>`;
}
