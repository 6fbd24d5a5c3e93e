// A bar that shows the position of intervals within a video.

import { h } from "../dom.js";

/** Return a bar for `duration` seconds, with a mark for each {start, end} of `intervals`. */
export function renderIntervalBar(duration, intervals) {
  const renderMark = ({ start, end }) =>
    h("span.mark", { style: { "--from": start / duration, "--to": Math.min(end / duration, 1) } });
  return h("span.track", { "aria-hidden": "true" }, intervals.map(renderMark));
}
