// The panel of one match: its edits, evidence and verdict.

import { h, setChildren } from "../dom.js";
import { formatCount, formatPercent } from "../format.js";
import { createComparison } from "../playback/comparison.js";
import { createFileSource, createProxySource } from "../playback/sources.js";
import { session } from "../session.js";
import { createActionHandler } from "./controls.js";
import { renderIcon } from "./icons.js";
import { renderNotice } from "./states.js";

// Below this score, the panel shows `match.doubt`: the check that came closest to failing.
const CONFIDENT_SCORE = 0.95;

/**
 * Return {element, verdictButtons, togglePlay} for `match`. `clip` is the local query file, if
 * available. `saveVerdict(verdict)` stores a verdict, or clears it if given null.
 */
export function createMatchPanel({ query, match, clip, renderClipChooser, saveVerdict, signal }) {
  const { reference } = match;
  const comparison = createComparison({
    left: {
      label: "Clip",
      ...query,
      start: match.query_start,
      end: match.query_end,
      fraction: match.query_share,
      source: createFileSource(clip, query),
      renderFallback: renderClipChooser,
    },
    right: {
      label: "Reference",
      ...reference,
      start: match.reference_start,
      end: match.reference_end,
      fraction: match.reference_share,
      source: createProxySource(reference.id),
    },
    match,
    signal,
  });
  const verdictButtons = createVerdictButtons(match, saveVerdict);
  const element = h(
    "section.match.card",
    h(
      "header",
      h("div", h("h2", renderReferenceLink(reference)), h("p.edits", describeEdits(match))),
      h(".actions", { role: "group", "aria-label": "Verdict" }, Object.values(verdictButtons)),
    ),
    match.shared && renderSharedNotice(match.shared_by),
    match.score < CONFIDENT_SCORE &&
      renderNotice("warning", `Confidence is ${formatPercent(match.score)}. ${match.doubt ?? ""}`),
    comparison.element,
  );
  return { element, verdictButtons, togglePlay: comparison.togglePlay };
}

/** Return a link to a reference at `time` seconds, or only its name without an admin key. */
export function renderReferenceLink({ id, name }, time) {
  const href = `#/references/${id}${time ? `?t=${time}` : ""}`;
  return session.isAdmin ? h("a", { href }, h("bdi", name)) : h("bdi", name);
}

function describeEdits({ edits }) {
  const text = edits.join(", ");
  return text ? text[0].toUpperCase() + text.slice(1) : "No edits were found";
}

function renderSharedNotice(references) {
  const names = references.map((reference) => h("li", renderReferenceLink(reference)));
  const countText = formatCount(references.length, "reference");
  const summary = `Shared content, such as an intro: ${countText} hold it`;
  return renderNotice("info", h("details", h("summary", summary), h("ul.inline", names)));
}

/** Return the toggle buttons {confirmed, dismissed}. Pressing the active one clears the verdict. */
function createVerdictButtons(match, saveVerdict) {
  const choices = { confirmed: ["check", "Confirm"], dismissed: ["cross", "Dismiss"] };
  const buttons = {};
  const updateButtons = () => {
    for (const [verdict, [iconName, label]] of Object.entries(choices)) {
      setChildren(buttons[verdict], renderIcon(iconName), label);
      buttons[verdict].ariaPressed = match.verdict === verdict;
    }
  };
  for (const verdict of Object.keys(choices)) {
    const onclick = createActionHandler(async () => {
      await saveVerdict(match.verdict === verdict ? null : verdict);
      updateButtons();
    });
    buttons[verdict] = h(`button.${verdict}`, { onclick });
  }
  updateButtons();
  return buttons;
}
