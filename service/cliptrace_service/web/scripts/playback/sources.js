// Sources for a <video>: a local file, or a reference's proxy. A source is a function `async
// (video, signal)` that loads the video, or throws an error with a message for the user.

import { buildUrl, encodePath, sendRequest } from "../api.js";
import { session } from "../session.js";

const WORKER_TIMEOUT_MS = 3000;
let workerStartup;

/** Return a source for the local `file`. A nonzero `width` means that it must have video. */
export function createFileSource(file, { width }) {
  return async (video, signal) => {
    if (!file) throw new Error("The server keeps no clips. Choose your copy to play it here.");
    const isPlayable = await loadVideo(video, createObjectUrl(file, signal));
    // A browser that supports only the audio codec plays the audio and reports no error.
    if (!isPlayable || (width && !video.videoWidth)) {
      throw new Error("This browser cannot play the clip's format. The search is not affected.");
    }
  };
}

/**
 * Return a source for the proxy of reference `id`. It uses range requests through the service
 * worker, or downloads the whole proxy if no worker is available.
 */
export function createProxySource(id) {
  const route = encodePath`references/${id}/proxy`;
  return async (video, signal) => {
    if (!session.isAdmin) throw new Error("Playing a reference needs an admin key.");
    workerStartup ??= startWorker().catch(() => false);
    // A <video> does not expose the HTTP error, and would play a deleted proxy from its cache.
    await sendRequest("GET", encodePath`references/${id}`, { signal }).catch((error) => {
      throw error.code === "not_found" ? new Error("This reference has been deleted.") : error;
    });
    if ((await workerStartup) && (await loadVideo(video, buildUrl(route)))) return;
    const response = await sendRequest("GET", route, { signal });
    if (!(await loadVideo(video, createObjectUrl(await response.blob(), signal)))) {
      throw new Error("This browser cannot play H.264 with AAC.");
    }
  };
}

/** Load `url` into `video`, and resolve to whether the browser can play it. */
function loadVideo(video, url) {
  return new Promise((resolve) => {
    video.onloadedmetadata = () => resolve(true);
    video.onerror = () => resolve(false);
    video.src = url;
  });
}

/** Return an object URL for `blob` that is revoked when `signal` aborts. */
function createObjectUrl(blob, signal) {
  signal.throwIfAborted();
  const url = URL.createObjectURL(blob);
  signal.addEventListener("abort", () => URL.revokeObjectURL(url));
  return url;
}

/**
 * Register the service worker, and resolve to whether it controls this page. Browsers provide
 * service workers only over HTTPS and on localhost.
 */
async function startWorker() {
  const workers = navigator.serviceWorker;
  if (!workers) return false;
  workers.onmessage = ({ ports }) => ports[0].postMessage(session.authorization);
  const policyOptions = { createScriptURL: () => "web/media-worker.js" };
  const policy =
    globalThis.trustedTypes?.createPolicy("media-worker", policyOptions) ?? policyOptions;
  if (!(await workers.register(policy.createScriptURL(""), { scope: "./" }))) return false;
  if (workers.controller) return true;
  workers.ready.then(({ active }) => active.postMessage("claim"));
  return new Promise((resolve) => {
    workers.oncontrollerchange = () => resolve(true);
    setTimeout(resolve, WORKER_TIMEOUT_MS, false);
  });
}
