// Line icons on a 20 x 20 grid. Each accompanies a label, so it is hidden from screen readers.

import { createSvgElement } from "../dom.js";

const PATHS = {
  back: "M12 5l-5 5 5 5",
  check: "M4.5 10.5l3.5 3.5 7.5-8",
  cross: "M5.5 5.5l9 9m0-9l-9 9",
  download: "M10 3.5v9m-3.5-3.5l3.5 3.5 3.5-3.5M4 16h12",
  muted: "M3.5 8v4h3l4 3.5v-11l-4 3.5zM13.5 8l4 4m0-4l-4 4",
  pause: "M6.5 4.5h1.5v11h-1.5zM12 4.5h1.5v11h-1.5z",
  play: "M6.5 4.5v11l9-5.5z",
  plus: "M10 4.5v11M4.5 10h11",
  audio: "M3.5 8v4h3l4 3.5v-11l-4 3.5zM13.5 7.5a4 4 0 010 5m2.5-7.5a7.5 7.5 0 010 10",
  upload: "M10 13v-9m-3.5 3.5l3.5-3.5 3.5 3.5M4 16h12",
};

/** Return the SVG element of the icon `name`, a key of `PATHS`. */
export function renderIcon(name) {
  const attributes = { viewBox: "0 0 20 20", "aria-hidden": "true" };
  return createSvgElement("svg.icon", attributes, createSvgElement("path", { d: PATHS[name] }));
}
