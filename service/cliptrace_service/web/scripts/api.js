// The client of the public API. URLs are relative, so the page works under any path prefix.

import { h } from "./dom.js";
import { session } from "./session.js";

/** A failed request or job, with the `code` of its problem document. */
export class ApiError extends Error {
  constructor({ code, detail }) {
    super(detail);
    this.code = code;
  }
}

const UNREACHABLE = { code: "unreachable", detail: "The server cannot be reached." };

/** Return a path with its values URL-encoded. This is a template tag: encodePath`runs/${id}`. */
export function encodePath(strings, ...values) {
  return String.raw(strings, ...values.map(encodeURIComponent));
}

/** Return the URL of `route`. Empty `query` values are omitted, and an array repeats its name. */
export function buildUrl(route, query = {}) {
  const pairs = Object.entries(query).flatMap(([name, values]) =>
    [values].flat().flatMap((value) => ((value ?? "") === "" ? [] : [[name, value]])),
  );
  return `v1/${route}${pairs.length ? `?${new URLSearchParams(pairs)}` : ""}`;
}

/** Send a request as `sendRequest` does, and return the parsed JSON, or null for status 204. */
export async function requestJson(method, route, options) {
  const response = await sendRequest(method, route, options);
  return response.status === 204 ? null : response.json();
}

/**
 * Send an authorized request and return the response, or throw an `ApiError`. A Blob `body` is sent
 * as is, and any other as JSON.
 */
export async function sendRequest(method, route, { query, body, signal } = {}) {
  const headers = { Authorization: session.authorization };
  const isJson = body && !(body instanceof Blob);
  if (body) headers["Content-Type"] = isJson ? "application/json" : "application/octet-stream";
  const response = await fetch(buildUrl(route, query), {
    method,
    headers,
    signal,
    body: isJson ? JSON.stringify(body) : body,
  }).catch(() => {
    signal?.throwIfAborted();
    throw new ApiError(UNREACHABLE);
  });
  if (response.ok) return response;
  throw createApiError(response.status, await response.json().catch(() => null));
}

/**
 * Post `file` as a form and return the parsed response. `onProgress` receives the fraction sent,
 * which XMLHttpRequest reports and `fetch` does not.
 */
export function uploadFile(route, file, { query, signal, onProgress }) {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const xhr = new XMLHttpRequest();
    xhr.open("POST", buildUrl(route, query));
    xhr.setRequestHeader("Authorization", session.authorization);
    xhr.responseType = "json";
    xhr.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
    xhr.onload = () => {
      if (xhr.status < 300) resolve(xhr.response);
      else reject(createApiError(xhr.status, xhr.response));
    };
    xhr.onerror = () => {
      const detail = "The upload failed: the server is unreachable or the file is unreadable.";
      reject(new ApiError({ ...UNREACHABLE, detail }));
    };
    xhr.onabort = () => reject(signal.reason);
    signal.addEventListener("abort", () => xhr.abort());
    const formData = new FormData();
    formData.append("file", file);
    xhr.send(formData);
  });
}

/** Save the response of `route` as the file `name`. A plain link could not send the API key. */
export async function downloadFile(route, name, query) {
  const response = await sendRequest("GET", route, { query });
  const href = URL.createObjectURL(await response.blob());
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Return the error for a failed response. Dispatch "unauthorized" if the session's key failed. */
function createApiError(status, problem) {
  if (status === 401 && session.role) dispatchEvent(new Event("unauthorized"));
  if (problem?.code) return new ApiError(problem);
  const code = status >= 500 ? UNREACHABLE.code : "refused";
  return new ApiError({ code, detail: `The server responded with status ${status}.` });
}
