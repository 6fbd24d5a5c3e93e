// Polling and cancellation of jobs.

import { ApiError, encodePath, requestJson } from "./api.js";

// With backoff, a short job's result arrives promptly, and a long job costs one request a second.
const INITIAL_POLL_INTERVAL_MS = 100;
const MAX_POLL_INTERVAL_MS = 1000;
// A job survives a server restart, so polling continues after these errors.
const TRANSIENT_ERROR_CODES = new Set(["unreachable", "catalog_unavailable"]);

/**
 * Poll `job` until it finishes, and return its result or throw its error.
 *
 * `reportProgress(label, fraction)` receives its progress; `fraction` is undefined if unknown.
 * `signal` stops the polling and leaves the job running.
 */
export async function pollJob(job, label, reportProgress, signal) {
  let isConnected = true;
  for (let intervalMs = INITIAL_POLL_INTERVAL_MS; !job.finished_at; intervalMs *= 1.3) {
    if (!isConnected) reportProgress("Waiting for the server");
    else if (job.status === "queued") reportProgress("Queued");
    else reportProgress(label, job.progress || undefined);
    await new Promise((resolve) => setTimeout(resolve, Math.min(intervalMs, MAX_POLL_INTERVAL_MS)));
    try {
      job = await requestJson("GET", encodePath`jobs/${job.id}`, { signal });
      isConnected = true;
    } catch (error) {
      if (!TRANSIENT_ERROR_CODES.has(error.code)) throw error;
      isConnected = false;
    }
  }
  if (job.status === "cancelled") throw new DOMException("Cancelled.", "AbortError");
  if (job.error) throw new ApiError(job.error);
  return job.result;
}

/** Request the cancellation of `job`. */
export function cancelJob(job) {
  return requestJson("POST", encodePath`jobs/${job.id}/cancel`);
}

/** Return whether `error` reports an aborted request or a cancelled job. */
export function isAbortError(error) {
  return error.name === "AbortError";
}

/** Return the newest unfinished job of one of `kinds`, so that a view can resume polling it. */
export async function findRunningJob(kinds, signal) {
  const { items } = await requestJson("GET", "jobs", { signal });
  return items.find(({ kind, finished_at }) => kinds.includes(kind) && !finished_at);
}
