// Two videos side by side that play a matched interval in sync, with shared controls.

import { renderIcon } from "../components/icons.js";
import { renderIntervalBar } from "../components/interval-bar.js";
import { h, setChildren, setStyle } from "../dom.js";
import { formatInterval, formatPercent, formatTime } from "../format.js";
import { renderEvidenceRows } from "./evidence.js";
import { PlaybackSynchronizer } from "./synchronizer.js";
import { isRotated, VideoPlayer } from "./video-player.js";

// The seek step of an arrow key: one proxy frame.
const KEY_STEP_S = 0.2;

/**
 * Return {element, togglePlay} for the sides `left` and `right`.
 *
 * A side is {label, start, end, duration, fraction, source, renderFallback}. `match` supplies the
 * speed and the evidence. Without it, the speed is the ratio of the two intervals' durations.
 */
export function createComparison({ left, right, match, signal }) {
  const matchDuration = left.end - left.start;
  const speed = match?.speed ?? (right.end - right.start) / matchDuration;
  const panes = [createPane(left, 1), createPane(right, speed)];
  const synchronizer = new PlaybackSynchronizer(matchDuration, () => updateControls());
  const togglePlay = () => (synchronizer.isPlaying ? synchronizer.pause() : synchronizer.play());
  const playButton = h("button.primary.play", { onclick: togglePlay });
  const scrubber = renderPositionSlider(synchronizer);
  const audioSelector = createAudioSelector(panes);
  const undoToggle = match?.video && createUndoToggle(panes[0].player, match.video);
  setChildren(panes[0].controls, undoToggle?.element, audioSelector.buttons[0]);
  setChildren(panes[1].controls, audioSelector.buttons[1]);
  const graph = h(".graph", match && renderEvidenceRows(match), h(".scrub", playButton, scrubber));

  const updateControls = () => {
    const { position, isPlaying, canPlay } = synchronizer;
    const [iconName, label] = isPlaying ? ["pause", "Pause"] : ["play", "Play"];
    if (playButton.textContent !== label) setChildren(playButton, renderIcon(iconName), label);
    playButton.disabled = scrubber.disabled = !canPlay;
    scrubber.value = position;
    scrubber.ariaValueText = formatTime(left.start + position, 1);
    setStyle(graph, { "--at": position / matchDuration });
    for (const { showPosition } of panes) showPosition(position);
  };

  for (const [index, { side, player, rate }] of panes.entries()) {
    const onError = () => synchronizer.removeVideo(player.video);
    const { source, renderFallback } = side;
    const isLeader = index === 0;
    player.loadSource(source, signal, { renderFallback, onError }).then((isPlayable) => {
      audioSelector.setPlayable(index, isPlayable);
      if (isPlayable) synchronizer.addVideo(player.video, side.start, rate, { isLeader });
      if (isPlayable && isLeader) undoToggle?.applyTransform();
    });
  }
  if (match?.video) panes[0].player.outlineRegion(match.video.region);
  signal.addEventListener("abort", () => synchronizer.pause());
  // A hidden tab draws no frames, so nothing would keep the two in step or stop them at the end.
  document.addEventListener("visibilitychange", () => synchronizer.pause(), { signal });
  updateControls();

  const figures = panes.map(({ element }) => element);
  return { element: h(".comparison", h(".panes", figures), graph), togglePlay };
}

/** Return one side's player and caption. `rate` is its seconds per second of the left side. */
function createPane(side, rate) {
  const { label, start, end, duration, fraction } = side;
  const [player, time, controls] = [new VideoPlayer(), h("span.muted.numeric"), h(".controls")];
  player.video.ariaLabel = label;
  const element = h(
    "figure.pane",
    h("figcaption", h("strong.truncated", h("bdi", label)), time, controls),
    player.element,
    renderIntervalBar(duration, [side]),
    h(
      ".extent.muted.numeric",
      h("span", formatInterval(start, end)),
      h(
        "span",
        `${formatPercent(fraction ?? (end - start) / duration)} of ${formatTime(duration)}`,
      ),
    ),
  );
  const showPosition = (position) => (time.textContent = formatTime(start + position * rate, 1));
  return { side, rate, player, element, controls, showPosition };
}

function renderPositionSlider(synchronizer) {
  const onkeydown = (event) => {
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!direction || event.altKey) return;
    event.preventDefault();
    synchronizer.seek(synchronizer.position + direction * KEY_STEP_S);
  };
  const oninput = ({ target }) => synchronizer.seek(target.valueAsNumber);
  const range = { type: "range", min: 0, max: synchronizer.duration, step: "any" };
  return h("input", { ...range, "aria-label": "Position", oninput, onkeydown });
}

/**
 * Return {buttons, setPlayable}, which keep at most one pane unmuted: initially the left one, or
 * the right one once `setPlayable(0, false)` is called.
 */
function createAudioSelector(panes) {
  const selectAudio = (audibleIndex) => {
    for (const [index, { player }] of panes.entries()) {
      const isAudible = index === audibleIndex;
      player.video.muted = !isAudible;
      setChildren(buttons[index], renderIcon(isAudible ? "audio" : "muted"));
      buttons[index].ariaPressed = isAudible;
    }
  };
  const buttons = panes.map(({ side, player }, index) => {
    const onclick = () => selectAudio(player.video.muted ? index : null);
    const title = `${side.label}: audio`;
    return h("button.quiet.square", { onclick, title, "aria-label": title, hidden: true });
  });
  const setPlayable = (index, isPlayable) => {
    buttons[index].hidden = !isPlayable;
    if (index === 0 && !isPlayable) selectAudio(1);
  };
  selectAudio(0);
  return { buttons, setPlayable };
}

/**
 * Return {element, applyTransform} for the checkbox that undoes a mirror or a rotation, or null if
 * the copy has neither. The element is hidden until `applyTransform` is called.
 */
function createUndoToggle(player, { flipped, rotation }) {
  const edits = [flipped && "mirror", isRotated(rotation) && "rotation"].filter(Boolean);
  if (!edits.length) return null;
  const applyTransform = () => {
    element.hidden = false;
    player.undoTransform(checkbox.checked ? { flipped, rotation } : {});
  };
  const checkbox = h("input", { type: "checkbox", checked: true, onchange: applyTransform });
  const element = h(
    "label.inline-field",
    { hidden: true },
    checkbox,
    `Undo ${edits.join(" and ")}`,
  );
  return { element, applyTransform };
}
