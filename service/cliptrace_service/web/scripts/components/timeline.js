// A run's matches, best first, each as a row on the query's timeline.

import { h, setChildren } from "../dom.js";
import { formatInterval, formatPercent, formatTime } from "../format.js";
import { renderIcon } from "./icons.js";
import { renderIntervalBar } from "./interval-bar.js";

const TICK_STEPS_S = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400];
// The number of labels that fit on a phone's screen.
const MAX_TICKS = 6;

/** Return {element, updateRows}. `updateRows(selectedIndex)` shows the selection and verdicts. */
export function createTimeline(run, onSelect) {
  const rows = run.matches.map((match, index) =>
    renderRow(match, run.query, () => onSelect(index)),
  );
  const element = h(
    "section.timeline.card",
    { "aria-label": "Matches on the timeline of the clip" },
    h(
      ".axis",
      h("span", "Reference"),
      renderTicks(run.query.duration),
      h("span.score", "Confidence"),
    ),
    h(".lanes", rows),
  );
  const updateRows = (selectedIndex) => {
    for (const [index, { verdict }] of run.matches.entries()) {
      rows[index].ariaCurrent = index === selectedIndex ? "true" : null;
      rows[index].dataset.verdict = verdict ?? "";
      setChildren(rows[index].querySelector(".verdict"), verdict && renderVerdictMark(verdict));
    }
    const lanes = element.lastChild;
    lanes.scrollTop =
      rows[selectedIndex].offsetTop - (lanes.clientHeight - rows[selectedIndex].offsetHeight) / 2;
  };
  return { element, updateRows };
}

function renderRow(match, query, onclick) {
  const { query_start: start, query_end: end } = match;
  return h(
    "button.lane",
    { onclick, title: formatInterval(start, end) },
    h(
      "span.name",
      h("bdi.truncated", match.reference.name),
      h("small.muted.numeric", `at ${formatTime(match.reference_start)}`),
      match.shared && h("span.chip", "shared"),
      h("span.verdict"),
    ),
    renderIntervalBar(query.duration, [{ start, end }]),
    h("span.visually-hidden", formatInterval(start, end)),
    h("span.score", formatPercent(match.score)),
  );
}

function renderVerdictMark(verdict) {
  return [verdict === "confirmed" && renderIcon("check"), h("span.visually-hidden", verdict)];
}

function renderTicks(duration) {
  const step = TICK_STEPS_S.find((step) => duration / step <= MAX_TICKS) ?? duration / MAX_TICKS;
  const renderTick = (_, index) =>
    h("span", { style: { "--at": (index * step) / duration } }, formatTime(index * step));
  const length = Math.floor(duration / step) + 1;
  return h(".ticks", { "aria-hidden": "true" }, Array.from({ length }, renderTick));
}
