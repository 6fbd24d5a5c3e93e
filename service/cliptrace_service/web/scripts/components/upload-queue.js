// The queue of files to add as references. It keeps running while other views are shown.

import { uploadFile } from "../api.js";
import { h, setChildren } from "../dom.js";
import { formatCount, joinParts } from "../format.js";
import { cancelJob, isAbortError, pollJob } from "../jobs.js";
import { createActionHandler } from "./controls.js";
import { renderIcon } from "./icons.js";
import { createProgressBar } from "./states.js";

// A browser opens at most six connections to a host. These limits leave some for other requests.
const MAX_CONCURRENT_UPLOADS = 2;
const MAX_POLLED_JOBS = 4;

/** Uploads and indexes files, and dispatches the event "added" after each one. */
export class UploadQueue extends EventTarget {
  #summary = h("h2", { "aria-live": "polite" });
  #list = h("ul.rows");
  #clearButton = h("button.quiet", { onclick: () => this.#clearFinishedRows() }, "Clear finished");
  #limitUploads = createConcurrencyLimiter(MAX_CONCURRENT_UPLOADS);
  #limitPolling = createConcurrencyLimiter(MAX_POLLED_JOBS);
  #pendingUploadCount = 0;
  element = h("section.uploads.card", h("header", this.#summary, this.#clearButton), this.#list);

  constructor() {
    super();
    this.#updateSummary();
    addEventListener("beforeunload", (event) => this.#pendingUploadCount && event.preventDefault());
  }

  addFiles(files) {
    for (const file of files) this.#processFile(file, this.#list.appendChild(h("li.upload")));
    this.#updateSummary();
  }

  /** Upload `file`, poll its job, and show the progress and the outcome in `row`. */
  async #processFile(file, row) {
    const showState = (state, ...content) => {
      setChildren(row, h("bdi.truncated", file.name), content).dataset.state = state;
    };
    const [progressBar, uploadController] = [createProgressBar(file.name), new AbortController()];
    let job;
    const onclick = createActionHandler(() => {
      if (job) return cancelJob(job);
      uploadController.abort();
      showState("cancelled", h("span.muted", "Cancelled"));
    });
    const cancelAttributes = { "aria-label": `Cancel ${file.name}`, onclick };
    showState(
      "busy",
      progressBar.element,
      h("button.quiet.square", cancelAttributes, renderIcon("cross")),
    );
    try {
      job = await this.#sendFile(file, progressBar.reportProgress, uploadController.signal);
      progressBar.reportProgress("Queued");
      const result = await this.#limitPolling(() =>
        pollJob(job, "Indexing", progressBar.reportProgress),
      );
      const outcome = result.created ? "Added" : "Already in the collection";
      const link = h("a", { href: `#/references/${result.reference.id}` }, outcome);
      showState(
        "done",
        h(
          "span",
          link,
          result.created
            ? null
            : h("div", h("small.muted", describeExistingReference(result.reference))),
          result.warnings.map((text) => h("small.warning-text", text)),
        ),
      );
      this.dispatchEvent(new Event("added"));
    } catch (error) {
      const retryButton = h("button.quiet", { onclick: () => this.#retryFile(file, row) }, "Retry");
      if (isAbortError(error)) showState("cancelled", h("span.muted", "Cancelled"), retryButton);
      else showState("failed", h("span.failed", error.message), retryButton);
    }
    this.#updateSummary();
  }

  #retryFile(file, row) {
    this.#processFile(file, row);
    this.#updateSummary();
  }

  async #sendFile(file, reportProgress, signal) {
    reportProgress("Waiting");
    const onProgress = (fraction) => reportProgress("Uploading", fraction);
    this.#pendingUploadCount += 1;
    try {
      return await this.#limitUploads(() => uploadFile("references", file, { signal, onProgress }));
    } finally {
      this.#pendingUploadCount -= 1;
    }
  }

  #clearFinishedRows() {
    for (const row of this.#list.querySelectorAll("li:not([data-state=busy])")) row.remove();
    this.#updateSummary();
  }

  #updateSummary() {
    const [busyCount, doneCount, failedCount] = ["busy", "done", "failed"].map(
      (state) => this.#list.querySelectorAll(`[data-state=${state}]`).length,
    );
    const totalCount = this.#list.children.length;
    this.#summary.textContent = joinParts(
      `${doneCount} of ${formatCount(totalCount, "file")} done`,
      failedCount && `${failedCount} failed`,
    );
    this.#clearButton.hidden = busyCount === totalCount;
    this.element.hidden = totalCount === 0;
  }
}

function describeExistingReference({ title, name }) {
  return ["As “", h("bdi", title || name), "”, which keeps its title, description and tags."];
}

/** Return a function that runs async tasks in submission order, at most `limit` at a time. */
function createConcurrencyLimiter(limit) {
  const queue = [];
  let activeCount = 0;
  return async (task) => {
    if (activeCount < limit) activeCount += 1;
    else await new Promise((resolve) => queue.push(resolve));
    try {
      return await task();
    } finally {
      if (queue.length) queue.shift()();
      else activeCount -= 1;
    }
  };
}
