"""Formats times and edits for display."""

from cliptrace.core.results import Match, VideoEvidence

# Smaller changes than these are imperceptible, and within the measurement error.
MIN_ROTATION_DEGREES = 2.0
MIN_SPEED_CHANGE = 0.02
MIN_PITCH_SEMITONES = 0.3
# A copy that spans less than this fraction of the frame in both dimensions is an inset.
MAX_INSET_SIDE = 0.75
# An inset within this fraction of the frame's side from the center is centered on that axis.
MAX_CENTER_OFFSET = 0.08


def format_timestamp(seconds: float) -> str:
    """Return `seconds` as `m:ss.s` or `h:mm:ss.s`. Negative values are clamped to 0."""
    minutes, tenths = divmod(round(10 * max(0.0, seconds)), 600)
    hours, minutes = divmod(minutes, 60)
    prefix = f"{hours}:{minutes:02}" if hours else str(minutes)
    return f"{prefix}:{tenths / 10:04.1f}"


def format_interval(start_s: float, end_s: float) -> str:
    """Return the two timestamps joined by a hyphen, such as `0:05.0-1:02.5`."""
    return f"{format_timestamp(start_s)}-{format_timestamp(end_s)}"


def describe_edits(match: Match) -> list[str]:
    """Return the edits that the evidence of `match` shows, such as "mirrored" and "1.25x"."""
    video, audio, descriptions = match.video, match.audio, []
    if video and video.flipped:
        descriptions.append("mirrored")
    if video and abs(video.rotation) >= MIN_ROTATION_DEGREES:
        direction = "clockwise" if video.rotation > 0 else "anticlockwise"
        descriptions.append(f"turned {abs(video.rotation):.0f} degrees {direction}")
    if abs(match.speed - 1) >= MIN_SPEED_CHANGE:
        descriptions.append(f"{round(match.speed, 2):g}x")
    if video and (position := _describe_inset_position(video)):
        descriptions.append(f"inset at {position}")
    if audio and abs(audio.pitch_semitones) >= MIN_PITCH_SEMITONES:
        descriptions.append(f"pitch {audio.pitch_semitones:+.1f} semitones")
    return descriptions


def _describe_inset_position(video: VideoEvidence) -> str | None:
    """Return a position such as "top left", or None if the copy is not an inset."""
    left, top, right, bottom = video.region
    if max(right - left, bottom - top) >= MAX_INSET_SIDE:
        return None

    def describe_axis(center: float, low: str, high: str) -> list[str]:
        return [] if abs(center - 0.5) <= MAX_CENTER_OFFSET else [low if center < 0.5 else high]

    vertical = describe_axis((top + bottom) / 2, "top", "bottom")
    horizontal = describe_axis((left + right) / 2, "left", "right")
    return " ".join(vertical + horizontal) or "centre"
