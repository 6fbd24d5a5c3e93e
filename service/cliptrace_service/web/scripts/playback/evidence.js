// Plots of a match's video and audio similarity over time.

import { createSvgElement, h } from "../dom.js";
import { formatPercent } from "../format.js";

/** Return a match's two rows, each with one modality's score and similarity plot. */
export function renderEvidenceRows({ video, audio }) {
  return [renderRow("video", "Video", video), renderRow("audio", "Audio", audio)];
}

function renderRow(modality, label, evidence) {
  return h(
    `.evidence.${modality}`,
    h(
      ".label",
      h("span", label),
      evidence && h("span.muted.numeric", formatPercent(evidence.score)),
    ),
    h(".plot", evidence ? renderPlot(label, evidence.trace) : h("span.muted", "No match")),
  );
}

function renderPlot(label, trace) {
  if (!trace.length) return null;
  const similarities = [trace[0], ...trace, trace.at(-1)];
  const computeX = (index) => Math.min(Math.max(index - 0.5, 0), trace.length) / trace.length;
  const points = similarities
    .map((similarity, index) => `${computeX(index)},${1 - similarity}`)
    .join(" ");
  const [min, max] = [Math.min(...trace), Math.max(...trace)].map(formatPercent);
  return createSvgElement(
    "svg",
    {
      viewBox: "0 0 1 1",
      preserveAspectRatio: "none",
      role: "img",
      "aria-label": `${label} similarity over time, between ${min} and ${max}`,
    },
    createSvgElement("polygon", { points: `0,1 ${points} 1,1` }),
    createSvgElement("polyline", { points }),
  );
}
