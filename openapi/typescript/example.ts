// Adds a reference and searches for a clip: node dist/example.js REFERENCE QUERY
import { openAsBlob } from "node:fs";
import { basename } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import createClient from "openapi-fetch";
import type { components, paths } from "./schema.js";

const client = createClient<paths>({
  baseUrl: process.env.CLIPTRACE_URL ?? "http://127.0.0.1:8000",
  headers: { Authorization: `Bearer ${process.env.CLIPTRACE_KEY}` },
});

/** Returns the request options that stream a file as the field `file`. */
async function createUploadOptions(path: string) {
  const form = new FormData();
  form.set("file", await openAsBlob(path), basename(path));
  return { body: { file: path }, bodySerializer: () => form };
}

/** Returns a successful response's body, or throws the problem's detail. */
function unwrapResponse<T>(response: { data?: T; error?: components["schemas"]["Problem"] }): T {
  if (response.data === undefined) throw new Error(response.error?.detail);
  return response.data;
}

const [reference, query] = process.argv.slice(2);

let job = unwrapResponse(await client.POST("/v1/references", await createUploadOptions(reference)));
while (job.status === "queued" || job.status === "running") {
  await sleep(200);
  job = unwrapResponse(await client.GET("/v1/jobs/{id}", { params: { path: { id: job.id } } }));
}
if (job.status !== "succeeded") throw new Error(job.error?.detail ?? job.status);

const run = unwrapResponse(await client.POST("/v1/search", await createUploadOptions(query)));
if (!("matches" in run)) throw new Error("Expected a run: only wait=false returns a job.");
for (const match of run.matches) {
  console.log(`${match.reference.name} from ${match.reference_start.toFixed(1)} s`);
}
if (run.matches.length === 0) console.log("no match");
