// The banner of a running job: a progress bar and a stop button.

import { h, setChildren } from "../dom.js";
import { cancelJob, pollJob } from "../jobs.js";
import { createActionHandler } from "./controls.js";
import { createProgressBar } from "./states.js";

/** Show `job` in `container` while it runs, and return its result as `pollJob` does. */
export async function watchJob(container, job, label, signal) {
  const progressBar = createProgressBar(label);
  const stopButton = h("button", { onclick: createActionHandler(() => cancelJob(job)) }, "Stop");
  setChildren(container, h(".card.banner", progressBar.element, stopButton));
  try {
    return await pollJob(job, label, progressBar.reportProgress, signal);
  } finally {
    setChildren(container);
  }
}
