// A background job's state, and the polling that keeps it live.

import { Link, there } from "../lib/address.js";
import { client } from "../lib/api.js";
import { capitalised, percent } from "../lib/format.js";
import { html } from "../lib/html.js";
import { useLoad } from "../lib/load.js";
import { ActionButton } from "./controls.js";

export const isActive = (job) => job.status === "queued" || job.status === "running";

/** Loads the latest jobs, newest first. */
export function useJobs(query) {
  const read = (signal) => client.jobs({ ...query, signal });
  return useLoad(read, [query], (jobs) => (jobs?.some(isActive) ? 250 : 2000));
}

const cancel = (job) => client.cancelJob(job.id);

export const JobStatus = ({ job }) => html`<span class="badge ${job.status}">${capitalised(job.status)}</span>`;

/** What follows when a collection's latest rebuild was cancelled. */
export const Restart = ({ job }) => html`
  <small>
    It starts again after 20 seconds if a changed setting needs it, or if documents have changed and${" "}
    <${Link} href=${there("settings", { collection: job.collection })}>automatic rebuilds<//> are on.
  </small>`;

const stageOf = (job) => (job.status === "queued" ? "Waiting for a worker" : capitalised(job.stage ?? "starting"));

export const JobProgress = ({ job }) => html`
  <div class="job-progress">
    <progress value=${job.progress} aria-label="Progress" />
    <small>${stageOf(job)} · ${percent(job.progress)}</small>
    ${job.error && html`<small>The last attempt failed: ${job.error}</small>`}
  </div>
  <${ActionButton} act=${() => cancel(job)}>Cancel<//>`;
