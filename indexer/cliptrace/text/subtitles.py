"""Parses SubRip and WebVTT subtitles. The formats differ little, and files often mix them."""

import math
import re
from collections.abc import Iterable
from itertools import pairwise

from cliptrace.core.charsets import decode_text
from cliptrace.core.errors import InvalidInputError, LimitError
from cliptrace.text.markup import strip_markup
from cliptrace.text.records import Kind, Passage, Text

SUFFIXES = (".srt", ".vtt")
MAX_BYTES = 16 << 20
# The longest gap between two cues across which a repeated line counts as still displayed.
MAX_ROLLING_GAP_S = 0.25

_TIMESTAMP = r"(?:(\d{1,6}):)?(\d{1,2}):(\d{1,2})(?:[.,](\d{1,3}))?"
_TIMING = re.compile(rf"{_TIMESTAMP}\s*-+>\s*{_TIMESTAMP}(?:\s.*)?")
_TIMING_PREFIX = re.compile(r"-?\d+:[\d:.,]*\s*-+>")
_VTT_NON_CUE_BLOCK = re.compile(r"(?:NOTE|STYLE|REGION)\b")


def parse_subtitles(content: bytes) -> Text:
    """Return the timed passages in the `content` of a SubRip or WebVTT file.

    Raise `InvalidInputError` if any part cannot be parsed, and `LimitError` above `MAX_BYTES`.
    """
    if len(content) > MAX_BYTES:
        raise LimitError(f"Subtitles may have at most {MAX_BYTES:,} bytes.")
    text = decode_text(content, "The subtitle file")
    lines = [line.strip().lstrip("\ufeff") for line in re.split(r"\r{0,2}\n|\r", text)]
    cues = _parse_cues(lines)
    if not cues:
        raise InvalidInputError("No subtitles were found. Save them as SubRip or WebVTT.")
    return convert_cues(cues)


def convert_cues(cues: Iterable[tuple[float, str]]) -> Text:
    """Convert `cues`, each a time in seconds and text with markup, to plain passages.

    An empty cue marks the end of the previous cue. A line that is repeated in consecutive cues, as
    in roll-up captions, is included only once.
    """
    passages: list[Passage] = []
    displayed: set[str] = set()
    displayed_start_s, displayed_end_s = -math.inf, math.inf
    for time_s, text in cues:
        lines = [" ".join(line.split()) for line in strip_markup(text).splitlines()]
        if not (lines := list(filter(None, lines))):
            displayed_end_s = min(displayed_end_s, time_s)
            continue
        if not displayed_start_s <= time_s <= displayed_end_s + MAX_ROLLING_GAP_S:
            displayed = set()
        if new_lines := [line for line in lines if line not in displayed]:
            passages.append(Passage(round(max(time_s, 0.0), 3), " ".join(new_lines)))
        displayed, displayed_start_s, displayed_end_s = set(lines), time_s, math.inf
    return Text(Kind.SUBTITLES, tuple(passages))


def _parse_cues(lines: list[str]) -> list[tuple[float, str]]:
    """Return (start in seconds, text) for each cue, followed by (end in seconds, "").

    A cue's text extends from its timing line to the next cue's identifier.
    """
    cues: list[tuple[float, float, list[str]]] = []
    is_vtt, is_in_non_cue_block = next(filter(None, lines), "").upper().startswith("WEBVTT"), False
    for line_number, (previous_line, line) in enumerate(pairwise(["", *lines]), start=1):
        if timing := _TIMING.fullmatch(line):
            if cues:
                _remove_cue_identifier(cues[-1][2], len(cues) + 1)
            fields = timing.groups("0")
            cues.append((_parse_timestamp(*fields[:4]), _parse_timestamp(*fields[4:]), []))
            is_in_non_cue_block = False
        elif _TIMING_PREFIX.match(line):
            raise InvalidInputError(
                f"Line {line_number}: expected a cue timing such as 00:01:02,500 --> 00:01:04,000."
            )
        else:
            is_block_start = is_vtt and not previous_line and bool(_VTT_NON_CUE_BLOCK.match(line))
            is_in_non_cue_block = bool(line) and (is_in_non_cue_block or is_block_start)
            if cues and not is_in_non_cue_block:
                cues[-1][2].append(line)
    return [
        cue for start_s, end_s, text in cues for cue in ((start_s, "\n".join(text)), (end_s, ""))
    ]


def _parse_timestamp(hours: str, minutes: str, seconds: str, fraction: str) -> float:
    """Return the seconds that the digit groups of a timestamp represent."""
    return 3600 * int(hours) + 60 * int(minutes) + float(f"{seconds}.{fraction}")


def _remove_cue_identifier(lines: list[str], next_cue_number: int) -> None:
    """Remove the next cue's number or name from the end of the current cue's `lines`."""
    if lines and lines[-1] and (lines[-1].isdigit() or lines[-2:-1] == [""]):
        lines.pop()
    elif lines[-3:] == ["", str(next_cue_number), ""]:  # The file is double-spaced.
        del lines[-2:]
