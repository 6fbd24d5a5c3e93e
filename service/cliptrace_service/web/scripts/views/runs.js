// The runs view: past runs, newest first.

import { renderDownloadButton, renderPageHeader } from "../components/controls.js";
import { renderIntervalBar } from "../components/interval-bar.js";
import { renderRemoteList } from "../components/lists.js";
import { renderEmptyState } from "../components/states.js";
import { h } from "../dom.js";
import { formatCount, formatDateTime, formatTime, joinParts } from "../format.js";
import { COVERAGE_LABELS } from "./run.js";

export async function renderRunsView({ signal }) {
  const list = await renderRemoteList("runs", renderRunRow, { signal });
  const searchLink = h("a.button.primary", { href: "#/" }, "Search for a clip");
  return h(
    ".stack",
    renderPageHeader({
      title: "Runs",
      text: "Past searches, newest first.",
      actions: list && renderDownloadButton("Export verdicts", "verdicts.csv", "truth.csv"),
    }),
    list ??
      h(
        ".card",
        renderEmptyState("No runs yet", "Each search is kept here, with its verdicts.", searchLink),
      ),
  );
}

function renderRunRow({ id, query, matches, coverage, created_at }) {
  const undismissedMatches = matches.filter(({ verdict }) => verdict !== "dismissed");
  const intervals = undismissedMatches.map((match) => ({
    start: match.query_start,
    end: match.query_end,
  }));
  return h(
    "a.row.run-row",
    { href: `#/runs/${id}` },
    h(
      "span.lines",
      h("strong.truncated", h("bdi", query.name)),
      h("small.muted", joinParts(formatDateTime(created_at), formatTime(query.duration))),
    ),
    renderIntervalBar(query.duration, intervals),
    h("span.lines.end", renderOutcome(matches, coverage)),
  );
}

function renderOutcome(matches, coverage) {
  if (!matches.length) return h("span.muted", COVERAGE_LABELS[coverage] ?? "No match");
  const formatVerdictCount = (verdict, label = verdict) => {
    const matchCount = matches.filter((match) => match.verdict === verdict).length;
    return matchCount && `${matchCount} ${label}`;
  };
  return [
    h("span", formatCount(matches.length, "match", "matches")),
    h(
      "small.muted",
      joinParts(
        formatVerdictCount("confirmed"),
        formatVerdictCount("dismissed"),
        formatVerdictCount(null, "to review"),
      ),
    ),
  ];
}
