// The concepts detected in a reference.

import { encodePath, requestJson } from "../api.js";
import { h } from "../dom.js";
import { formatPercent, formatTime } from "../format.js";

// A concept is shown if its probability is at least this.
const MIN_SCORE = 0.5;

/**
 * Return a button for each concept detected in reference `id`, or null if there is none. A click
 * calls `seekTo` with the time of the detection.
 */
export async function renderConceptChips(id, seekTo, signal) {
  const { items } = await requestJson("GET", encodePath`references/${id}/concepts`, { signal });
  const renderChip = ({ concept, score, time }) => {
    const attributes = { onclick: () => seekTo(time), title: `${formatPercent(score)} likely` };
    return h("li", h("button", attributes, h("bdi", concept), h("small.muted", formatTime(time))));
  };
  const detections = items.filter(({ score }) => score >= MIN_SCORE);
  return detections.length
    ? h("ul.actions", { "aria-label": "Concepts" }, detections.map(renderChip))
    : null;
}
