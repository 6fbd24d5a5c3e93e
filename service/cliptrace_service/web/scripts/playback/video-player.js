// A video element with its status message and the outline of the copied region.

import { h, setChildren, setStyle } from "../dom.js";

const STAGE_ASPECT = 16 / 9;
// A smaller rotation is within the noise of the homography estimate.
const MIN_ROTATION_DEGREES = 2;

export class VideoPlayer {
  video = h("video", { playsinline: true, preload: "auto" });
  #viewport = h(".viewport", { hidden: true }, this.video);
  #message = h(".message", { role: "status" }, h(".spinner"), h("span.visually-hidden", "Loading"));
  element = h(".stage", this.#viewport, this.#message);

  /**
   * Load `source`, and resolve to whether it is playable. On a failure, show the error and
   * `renderFallback()`. `onError` is called if playback fails after loading.
   */
  async loadSource(source, signal, { renderFallback, onError } = {}) {
    const releaseSource = () => {
      this.video.onerror = null;
      this.video.removeAttribute("src");
      this.video.load();
    };
    const showError = (text) => {
      releaseSource();
      this.#viewport.hidden = true;
      setChildren(this.#message, h("p", text), renderFallback?.());
    };
    signal.addEventListener("abort", releaseSource);
    try {
      await source(this.video, signal);
      signal.throwIfAborted();
    } catch (error) {
      showError(error.message);
      return false;
    }
    this.video.onerror = () => {
      onError?.();
      showError("Playback failed.");
    };
    this.#viewport.hidden = false;
    setStyle(this.#viewport, { "--aspect": this.#aspect });
    setChildren(this.#message, !this.video.videoWidth && h("p", "Audio only"));
    return true;
  }

  /** Outline a region whose edges are given as fractions of the frame. */
  outlineRegion([left, top, right, bottom]) {
    const inset = [top, 1 - right, 1 - bottom, left].map((side) => `${Math.max(side, 0) * 100}%`);
    this.#viewport.append(h(".region", { style: { inset: inset.join(" ") } }));
  }

  /** Show the copy in its reference's orientation: undo the rotation, and then the mirror. */
  undoTransform({ flipped = false, rotation = 0 }) {
    const degrees = isRotated(rotation) ? rotation : 0;
    const [cos, sin] = [Math.cos, Math.sin].map((fn) => Math.abs(fn((degrees * Math.PI) / 180)));
    const width = Math.min(this.#aspect, STAGE_ASPECT);
    const height = width / this.#aspect;
    const scale = Math.min(
      STAGE_ASPECT / (width * cos + height * sin),
      1 / (width * sin + height * cos),
    );
    const transform = `scale(${flipped ? -scale : scale}, ${scale}) rotate(${-degrees}deg)`;
    setStyle(this.#viewport, { transform });
  }

  get #aspect() {
    return this.video.videoWidth / this.video.videoHeight || STAGE_ASPECT;
  }
}

/** Return whether `rotation`, in degrees, is large enough to undo. */
export function isRotated(rotation) {
  return Math.abs(rotation) >= MIN_ROTATION_DEGREES;
}
