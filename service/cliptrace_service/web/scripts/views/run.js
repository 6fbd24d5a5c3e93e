// The view of one run: its matches on a timeline, and the details of the selected match.

import { encodePath, requestJson } from "../api.js";
import { renderDownloadButton, renderPageHeader } from "../components/controls.js";
import { listenForDrops, renderFileButton } from "../components/file-input.js";
import { createMatchPanel } from "../components/match-panel.js";
import { renderEmptyState, renderNotice, showToast } from "../components/states.js";
import { createTimeline } from "../components/timeline.js";
import { h, setChildren } from "../dom.js";
import {
  formatCount,
  formatDateTime,
  formatMediaProperties,
  formatTime,
  joinParts,
  MODALITY_LABELS,
} from "../format.js";

export const COVERAGE_LABELS = { partial: "Only partly searched", none: "Not searched" };

/** The local query file for each run id. The server does not store query files. */
export const clipFiles = new Map();

export async function renderRunView({ id, query, signal }) {
  const run = await requestJson("GET", encodePath`runs/${id}`, { signal });
  const exportButton = renderDownloadButton("Export verdicts", "verdicts.csv", "truth.csv", {
    run_id: id,
  });
  const onVerdictChange = () => (exportButton.hidden = !run.matches.some(({ verdict }) => verdict));
  onVerdictChange();
  return h(
    ".stack",
    renderPageHeader({
      title: run.query.name,
      text: formatSummary(run),
      back: { href: "#/runs", label: "Runs" },
      actions: [exportButton, h("a.button", { href: "#/" }, "New search")],
    }),
    run.warnings.map((warning) => renderNotice("warning", warning)),
    run.matches.length
      ? renderReview(run, Number(query.get("match")) - 1, onVerdictChange, signal)
      : renderNoMatches(run),
  );
}

function formatSummary(run) {
  return joinParts(
    run.matches.length && formatCount(run.matches.length, "match", "matches"),
    COVERAGE_LABELS[run.coverage],
    formatTime(run.query.duration),
    formatMediaProperties(run.query),
    formatDateTime(run.created_at),
    ...describeFilters(run),
  );
}

/** Return a label for each search option that differs from its default. */
function describeFilters({ profile, min_score, modality, tags, min_duration }) {
  return [
    min_score === null ? profile === "nofa" && "No false alarms" : `Scores from ${min_score}`,
    modality !== "both" && MODALITY_LABELS[modality],
    tags.length && `Tagged ${tags.join(" or ")}`,
    min_duration && `At least ${min_duration} s`,
  ].filter(Boolean);
}

function renderNoMatches(run) {
  if (run.coverage === "none") {
    return h(".card", renderEmptyState("Not searched", "Nothing in this clip could be compared."));
  }
  const scope = describeFilters(run).length ? " under this search's options" : "";
  if (run.coverage === "partial") {
    const text = `No copy was found${scope} in the part that could be compared.`;
    return h(".card", renderEmptyState("Only partly searched", text));
  }
  return h(
    ".card",
    renderEmptyState("No copy found", `Nothing in this clip matches a reference${scope}.`),
  );
}

/** Return the timeline and the match panel, with keyboard shortcuts until `signal` aborts. */
function renderReview(run, initialIndex, onVerdictChange, signal) {
  const [container, timeline] = [h("div"), createTimeline(run, (index) => selectMatch(index))];
  let selectedIndex, panel, abortController;

  const selectMatch = (index) => {
    if (!run.matches[index]) return;
    abortController?.abort();
    abortController = new AbortController();
    selectedIndex = index;
    const match = run.matches[index];
    const saveVerdict = async (verdict) => {
      await requestJson("PUT", encodePath`runs/${run.id}/matches/${index}/verdict`, {
        body: { verdict },
      });
      match.verdict = verdict;
      timeline.updateRows(selectedIndex);
      onVerdictChange();
    };
    const clip = clipFiles.get(run.id);
    const renderClipChooser = clip
      ? null
      : () => renderFileButton("button", "Choose the clip", attachClip);
    panel = createMatchPanel({
      query: run.query,
      match,
      clip,
      renderClipChooser,
      saveVerdict,
      signal: abortController.signal,
    });
    setChildren(container, panel.element);
    timeline.updateRows(index);
    history.replaceState(null, "", `#/runs/${run.id}${index ? `?match=${index + 1}` : ""}`);
  };

  const attachClip = ([file]) => {
    if (file.name !== run.query.name) showToast(`This run was made from “${run.query.name}”.`);
    clipFiles.set(run.id, file);
    selectMatch(selectedIndex);
  };

  const shortcuts = {
    j: () => selectMatch(selectedIndex + 1),
    k: () => selectMatch(selectedIndex - 1),
    p: () => panel.togglePlay(),
    c: () => panel.verdictButtons.confirmed.click(),
    d: () => panel.verdictButtons.dismissed.click(),
  };
  const onKey = ({ key, repeat, altKey, ctrlKey, metaKey }) => {
    if (repeat || altKey || ctrlKey || metaKey) return;
    shortcuts[key.toLowerCase()]?.();
  };
  addEventListener("keydown", onKey, { signal });
  signal.addEventListener("abort", () => abortController.abort());
  listenForDrops(attachClip, signal);
  selectMatch(run.matches[initialIndex] ? initialIndex : 0);
  return [timeline.element, container, renderShortcutHints(run.matches.length > 1)];
}

function renderShortcutHints(hasMultipleMatches) {
  const hints = {
    P: "play",
    C: "confirm",
    D: "dismiss",
    ...(hasMultipleMatches && { J: "next", K: "previous" }),
  };
  const renderHint = ([key, description]) => h("li", h("kbd", key), description);
  return h("ul.shortcuts.muted", { "aria-label": "Keys" }, Object.entries(hints).map(renderHint));
}
