// Synchronized playback. The position is in seconds of the left video from its interval's start.

// A follower with more drift than this seeks, which stalls it. With less, its rate is adjusted.
const SEEK_THRESHOLD_S = 0.5;
// Less drift than this is not corrected, because each rate change is audible.
const SYNC_TOLERANCE_S = 0.02;
// The time over which a rate adjustment would cancel the drift.
const CATCH_UP_S = 0.4;
const MAX_RATE_CORRECTION = 0.25;
// The range of playback rates that all browsers support.
const [MIN_RATE, MAX_RATE] = [0.0625, 16];

export class PlaybackSynchronizer {
  position = 0;
  isPlaying = false;
  // {video, start, speed} for each playable video. The first is the leader, which sets the
  // position.
  #tracks = [];
  #animationFrameId = 0;

  /**
   * Create a synchronizer for `duration` seconds. `onChange` is called when `position` or
   * `isPlaying` changes.
   */
  constructor(duration, onChange) {
    this.duration = duration;
    this.onChange = onChange;
  }

  /** Add `video`, whose time is `start + position * speed`. */
  addVideo(video, start, speed, { isLeader }) {
    this.#tracks[isLeader ? "unshift" : "push"]({ video, start, speed });
    this.seek(this.position);
    if (this.isPlaying) this.play();
  }

  removeVideo(video) {
    this.#tracks = this.#tracks.filter((track) => track.video !== video);
    if (!this.canPlay) this.pause();
  }

  get canPlay() {
    return this.#tracks.length > 0;
  }

  seek(position) {
    this.position = clamp(position, 0, this.duration);
    for (const track of this.#tracks) track.video.currentTime = this.#computeTargetTime(track);
    this.onChange();
  }

  play() {
    if (!this.canPlay) return;
    if (this.position >= this.duration) this.seek(0);
    this.isPlaying = true;
    for (const { video, speed } of this.#tracks) {
      setRate(video, speed);
      this.#startVideo(video);
    }
    cancelAnimationFrame(this.#animationFrameId);
    this.#updatePosition();
  }

  pause() {
    this.isPlaying = false;
    cancelAnimationFrame(this.#animationFrameId);
    for (const { video } of this.#tracks) video.pause();
    this.seek(this.position);
  }

  #startVideo(video) {
    // The promise rejects with AbortError if the video is paused before playback begins.
    video.play().catch((error) => error.name === "AbortError" || this.pause());
  }

  #updatePosition() {
    const [{ video, start, speed }, ...followers] = this.#tracks;
    this.position = video.ended ? this.duration : (video.currentTime - start) / speed;
    if (this.position >= this.duration || video.paused) return this.pause();
    if (!video.seeking) for (const track of followers) this.#correctDrift(track);
    this.onChange();
    this.#animationFrameId = requestAnimationFrame(() => this.#updatePosition());
  }

  /** Move a follower toward the leader's position, by seeking or by adjusting its rate. */
  #correctDrift(track) {
    const { video, speed } = track;
    if (video.seeking || video.ended) return;
    if (video.paused) this.#startVideo(video); // It had ended, and was then rewound.
    const drift = (this.#computeTargetTime(track) - video.currentTime) / speed;
    if (Math.abs(drift) > SEEK_THRESHOLD_S) video.currentTime = this.#computeTargetTime(track);
    const correction = clamp(drift / CATCH_UP_S, -MAX_RATE_CORRECTION, MAX_RATE_CORRECTION);
    setRate(video, Math.abs(drift) < SYNC_TOLERANCE_S ? speed : speed * (1 + correction));
  }

  #computeTargetTime({ start, speed }) {
    return start + this.position * speed;
  }
}

function setRate(video, rate) {
  video.playbackRate = clamp(rate, MIN_RATE, MAX_RATE);
}

function clamp(value, min, max) {
  return Math.min(Math.max(value, min), max);
}
