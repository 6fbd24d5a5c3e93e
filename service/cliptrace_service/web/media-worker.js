// A service worker that adds the Authorization header to a <video>'s proxy requests, since the
// element cannot set headers. It stores no key: it queries the requesting tab each time.

const REFERENCES_URL = new URL("v1/references/", registration.scope).href;
// A player requests an open-ended range, which would occupy one of the browser's few connections.
// This limit is one or two minutes of a proxy; the player then requests the next range.
const MAX_RANGE_BYTES = 1 << 20;

addEventListener("install", () => skipWaiting());

// On a first visit or after a forced reload, a tab is uncontrolled until it requests a claim.
addEventListener("message", (event) => event.waitUntil(clients.claim()));

addEventListener("fetch", (event) => {
  const { url, destination } = event.request;
  if (destination === "video" && url.startsWith(REFERENCES_URL) && url.endsWith("/proxy")) {
    event.respondWith(fetchWithKey(event.request, event.clientId));
  }
});

/** Fetch `request` with the API key of the tab `clientId`, and return the response. */
async function fetchWithKey(request, clientId) {
  const client = await clients.get(clientId);
  if (!client) return Response.error();
  const { port1, port2 } = new MessageChannel();
  const reply = new Promise((resolve) => (port1.onmessage = resolve));
  client.postMessage("authorization", [port2]);
  const headers = new Headers({ Authorization: (await reply).data });
  if (request.headers.has("Range")) headers.set("Range", limitRange(request.headers.get("Range")));
  return fetch(request.url, { headers, signal: request.signal });
}

/** Return the Range header value `range`, limited to `MAX_RANGE_BYTES` if it is open-ended. */
function limitRange(range) {
  const start = /^bytes=(\d+)-$/.exec(range)?.[1];
  return start ? `${range}${Number(start) + MAX_RANGE_BYTES - 1}` : range;
}
