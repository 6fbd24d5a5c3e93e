// The editor of a reference's excluded intervals.

import { encodePath, requestJson } from "../api.js";
import { h, setChildren } from "../dom.js";
import { formatInterval, formatTime, MODALITY_LABELS, parseTime } from "../format.js";
import { createActionHandler, renderField, renderSelect } from "./controls.js";
import { renderIcon } from "./icons.js";
import { renderIntervalBar } from "./interval-bar.js";
import { renderNotice } from "./states.js";

/**
 * Return the editor, which saves each change immediately. Its "Now" buttons read the position of
 * `video`, the reference's player.
 */
export function renderExclusionsCard({ id, duration, exclusions }, video) {
  const [list, errorArea] = [h(".stack.tight"), h("div")];
  const start = h("input", { required: true, placeholder: "0:00" });
  const end = h("input", { required: true, placeholder: "0:10" });
  const modality = renderSelect({}, MODALITY_LABELS);

  // Fetch the current list first, so that an interval added by another client is not lost.
  const updateExclusions = async (edit) => {
    const current = await requestJson("GET", encodePath`references/${id}`);
    const body = { items: edit(current.exclusions) };
    const updated = await requestJson("PUT", encodePath`references/${id}/exclusions`, { body });
    showExclusions(updated.exclusions);
    setChildren(errorArea);
  };
  const showError = (error) => setChildren(errorArea, renderNotice("error", error.message));

  const renderRow = (item) => {
    const isOtherItem = (other) => JSON.stringify(other) !== JSON.stringify(item);
    const onclick = createActionHandler(
      () => updateExclusions((items) => items.filter(isOtherItem)),
      showError,
    );
    const times = formatInterval(item.start, item.end);
    return h(
      "li.exclusion",
      h("span.numeric", times),
      h("span.muted", MODALITY_LABELS[item.modality]),
      h("button.quiet.square", { onclick, "aria-label": `Remove ${times}` }, renderIcon("cross")),
    );
  };
  const showExclusions = (items) => {
    setChildren(
      list,
      items.length > 0 && [renderIntervalBar(duration, items), h("ul", items.map(renderRow))],
    );
  };

  const onsubmit = createActionHandler(async () => {
    const [from, to] = [parseTime(start.value), parseTime(end.value)];
    if (Number.isNaN(from + to)) throw new Error("Give times as seconds, or as in 1:23.5.");
    await updateExclusions((items) => [
      ...items,
      { start: from, end: to, modality: modality.value },
    ]);
    start.value = end.value = "";
  }, showError);

  const renderTimeField = (label, input) => {
    const onclick = () => (input.value = formatTime(video.currentTime, 1));
    const attributes = { type: "button", onclick, "aria-label": `${label} the player's position` };
    return h(".time-field", renderField(label, input), h("button.quiet", attributes, "Now"));
  };

  showExclusions(exclusions);
  return h(
    "section.card.padded.stack",
    h(
      "div",
      h("h2", "Excluded intervals"),
      h("p.muted", "No search matches these: an intro, for example."),
    ),
    list,
    h(
      "form.exclusion-form",
      { onsubmit },
      renderTimeField("From", start),
      renderTimeField("To", end),
      renderField("Of", modality),
      h("button", "Exclude"),
    ),
    errorArea,
  );
}
