// The rows of the duplicates view: file groups, overlapping pairs and shared content.

import { h, setChildren } from "../dom.js";
import {
  formatBytes,
  formatCount,
  formatInterval,
  formatMediaProperties,
  formatPercent,
  formatTime,
  joinParts,
  MODALITY_LABELS,
} from "../format.js";
import { createComparison } from "../playback/comparison.js";
import { createProxySource } from "../playback/sources.js";
import { renderSelect } from "./controls.js";
import { renderIntervalBar } from "./interval-bar.js";
import { renderLocalList } from "./lists.js";
import { renderReferenceLink } from "./match-panel.js";

/** Return the row of two byte-identical files. */
export function renderIdenticalRow({ first, second }) {
  const warning =
    "These files are one reference. Deleting it from either link removes it for both; " +
    "to drop one copy, delete that file on disk.";
  return h(".overlap", renderFileLine(first), renderFileLine(second), h("p.muted", warning));
}

/** Return the row of a group. Its same-video `pairs` are rendered on first expansion. */
export function renderGroupRow({ files, best, reason }, pairs, signal) {
  const isBest = (file) => file.id === best?.id && file.path === best.path;
  const evidence = h("div");
  const ontoggle = ({ target }) => {
    if (target.open && !evidence.hasChildNodes()) {
      setChildren(
        evidence,
        renderLocalList(pairs, (pair) => renderPairRow(pair, signal)),
      );
    }
  };
  return h(
    ".overlap",
    files.map((file) => renderFileLine(file, isBest(file) && h("span.chip.good", "Best copy"))),
    h("p.muted", !best && h("strong", "No best copy. "), reason),
    h(
      "details",
      { ontoggle },
      h("summary", `Evidence: ${formatCount(pairs.length, "pair")}`),
      evidence,
    ),
  );
}

function renderFileLine(file, badge) {
  return h(
    ".file-line",
    renderFileName(file),
    h("span", badge),
    h(
      "small.muted.numeric.end",
      joinParts(
        formatMediaProperties(file),
        formatTime(file.duration),
        formatBytes(file.size_bytes),
      ),
    ),
  );
}

/** Return the row of an overlapping pair, with the matched intervals of both files. */
export function renderPairRow(pair, signal) {
  const renderLine = (side) => {
    const file = pair[side];
    const intervals = pair.parts.map((part) => getPartInterval(part, side));
    const coverage = `${formatPercent(pair[`${side}_share`])} of ${formatTime(file.duration)}`;
    return h(
      ".file-line",
      renderFileName(file),
      renderIntervalBar(file.duration, intervals),
      h("small.muted.numeric.end", coverage),
    );
  };
  const difference = pair.difference ? h("p.muted", pair.difference) : null;
  return h(
    ".overlap",
    renderLine("first"),
    renderLine("second"),
    difference,
    renderPairPlayer(pair, signal),
  );
}

/** Return the row of one item of shared content, with its interval in each reference. */
export function renderSharedRow({ places }) {
  const renderLine = ({ reference, start, end }) =>
    h(
      ".file-line",
      h("strong.truncated", renderReferenceLink(reference, start)),
      renderIntervalBar(reference.duration, [{ start, end }]),
      h("small.muted.numeric.end", formatInterval(start, end)),
    );
  const seconds = Math.round(places[0].end - places[0].start);
  const summary = h("summary", `${seconds} s that ${formatCount(places.length, "reference")} hold`);
  return h("details.overlap", summary, places.map(renderLine));
}

function renderFileName(file) {
  const pathLabel = h("small.muted.path", h("bdi", file.path ?? "Uploaded"));
  return h("span.lines", h("strong.truncated", renderReferenceLink(file)), pathLabel);
}

function getPartInterval(part, side) {
  return { start: part[`${side}_start`], end: part[`${side}_end`] };
}

/** Return a collapsed side-by-side player, which loads the proxies when it is expanded. */
function renderPairPlayer(pair, signal) {
  const container = h("div");
  let abortController;
  const closePlayer = () => abortController?.abort();
  const openPlayer = (part) => {
    closePlayer();
    abortController = new AbortController();
    const [left, right] = ["first", "second"].map((side) => {
      const { id, name, duration } = pair[side];
      return {
        label: name,
        duration,
        ...getPartInterval(part, side),
        source: createProxySource(id),
      };
    });
    setChildren(
      container,
      createComparison({ left, right, signal: abortController.signal }).element,
    );
  };
  const partSelect = renderSelect(
    { onchange: () => openPlayer(pair.parts[partSelect.value]) },
    pair.parts.map((part) => formatInterval(part.first_start, part.first_end)),
  );
  signal.addEventListener("abort", closePlayer);
  return h(
    "details",
    {
      ontoggle: ({ target }) =>
        target.open ? openPlayer(pair.parts[partSelect.value]) : closePlayer(),
    },
    h(
      "summary",
      joinParts("Play side by side", pair.modality !== "both" && MODALITY_LABELS[pair.modality]),
    ),
    pair.parts.length > 1 && h("label.inline-field", "Part", partSelect),
    container,
  );
}
