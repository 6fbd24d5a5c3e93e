// The references view: uploads, and text search in the collection.

import { renderChips, renderPageHeader } from "../components/controls.js";
import { listenForDrops, renderFileButton } from "../components/file-input.js";
import { renderIcon } from "../components/icons.js";
import { renderRemoteList } from "../components/lists.js";
import { renderEmptyState, renderErrorState } from "../components/states.js";
import { UploadQueue } from "../components/upload-queue.js";
import { h, setChildren } from "../dom.js";
import { formatMediaProperties, formatPercent, formatTime, joinParts } from "../format.js";

// The list is reloaded this long after the last keystroke or added file.
const DEBOUNCE_MS = 250;

let uploadQueue;

export async function renderReferencesView({ query, signal }) {
  if (query.has("concept")) return renderConceptRanking(query.get("concept"), signal);
  uploadQueue ??= new UploadQueue();
  const addFiles = (files) => uploadQueue.addFiles(files);
  const results = h("div");
  const searchInput = h("input", {
    type: "search",
    value: query.get("q"),
    "aria-label": "Search references",
    placeholder: "Search by name, or by what is said or shown",
  });
  let loadController, timer;

  const loadReferences = async () => {
    loadController?.abort();
    const { signal: loadSignal } = (loadController = new AbortController());
    const q = searchInput.value.trim();
    history.replaceState(null, "", `#/references${q && `?${new URLSearchParams({ q })}`}`);
    results.ariaBusy = "true";
    const list = await renderRemoteList("references", renderReferenceRow, {
      query: { q },
      signal: loadSignal,
    }).catch((error) => h(".card", renderErrorState(error, loadReferences)));
    if (loadSignal.aborted) return;
    setChildren(results, list ?? h(".card", renderEmptyList(q))).ariaBusy = null;
    searchInput.hidden = !list && !q;
  };
  const scheduleLoad = () => {
    clearTimeout(timer);
    timer = setTimeout(() => signal.aborted || loadReferences(), DEBOUNCE_MS);
  };

  searchInput.oninput = scheduleLoad;
  uploadQueue.addEventListener("added", scheduleLoad, { signal });
  listenForDrops(addFiles, signal);
  await loadReferences();
  return h(
    ".stack",
    renderPageHeader({
      title: "References",
      text: "The videos that clips are compared with.",
      actions: renderFileButton("button.primary", [renderIcon("plus"), "Add videos"], addFiles, {
        multiple: true,
      }),
    }),
    uploadQueue.element,
    searchInput,
    results,
  );
}

/** Return the view of the references ranked by their score for `concept`. */
async function renderConceptRanking(concept, signal) {
  const renderRankedRow = (reference) =>
    renderReferenceRow({ ...reference, snippet: `${formatPercent(reference.score)} likely` });
  const list = await renderRemoteList("concepts/references", renderRankedRow, {
    query: { concept },
    signal,
  });
  const back = { href: "#/concepts", label: "Concepts" };
  return h(
    ".stack",
    renderPageHeader({ title: concept, text: "The references likeliest to show it.", back }),
    list ?? h(".card", renderEmptyState("Nothing yet", "Go back, and choose “Detect now”.")),
  );
}

function renderEmptyList(searchText) {
  return searchText
    ? renderEmptyState("Nothing found", "No reference has any of these words.")
    : renderEmptyState(
        "No references yet",
        "Drop videos or a directory anywhere on this page to add them.",
      );
}

function renderReferenceRow(reference) {
  const { id, name, title, tags, duration, snippet, time } = reference;
  const hasTime = typeof time === "number";
  return h(
    "a.row.reference-row",
    { href: `#/references/${id}${hasTime ? `?t=${time}` : ""}` },
    h(
      "span.lines",
      h("strong.truncated", h("bdi", title || name)),
      h("small.muted.truncated", joinParts(title && name, formatMediaProperties(reference))),
      snippet && snippet !== (title || name)
        ? h("span.snippet", hasTime && h("span.chip.numeric", formatTime(time)), h("bdi", snippet))
        : null,
    ),
    renderChips(tags) || h("span"),
    h("span.muted.numeric", formatTime(duration)),
  );
}
