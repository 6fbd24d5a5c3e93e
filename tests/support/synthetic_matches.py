"""Synthetic references, and the matches that an exact search would find between them.

A file's content is a string with one character for each second. Equal characters match.
"""

from datetime import UTC, datetime
from difflib import SequenceMatcher

from cliptrace.core.records import Reference
from cliptrace.core.results import AudioEvidence, Match, VideoEvidence


def make_content(number, duration_s):
    """Return a string of `duration_s` characters, one per second, unique to `number`."""
    return "".join(chr(0x1000 + 200 * number + second) for second in range(duration_s))


def make_reference(name, content, **changes):
    """Return a reference for `content` whose id and digest are `name`. `changes` set fields."""
    media_fields = {
        "width": 640,
        "height": 360,
        "has_sound": True,
        "size_bytes": 1000 * len(content),
    }
    detail_fields = {"title": "", "description": "", "tags": (), "paths": ()}
    return Reference(
        id=name,
        name=name,
        digest=name,
        duration=len(content),
        added_at=datetime.now(UTC),
        **media_fields | detail_fields | changes,
    )


def make_match(digest, query_s, reference_s, duration_s, *, speed=1.0, video=0.99, audio=0.9):
    """Return a match with the scores `video` and `audio`. None omits that modality."""
    trace = (0.9,) * max(1, round(4 * duration_s))
    return Match(
        digest,
        query_s,
        query_s + duration_s,
        reference_s,
        reference_s + speed * duration_s,
        1 - (1 - (video or 0)) * (1 - (audio or 0)),
        speed,
        video and VideoEvidence(video, False, 0.0, (0, 0, 1, 1), trace),
        audio and AudioEvidence(audio, 0.0, trace),
        verified_video=((query_s, query_s + duration_s),) if video else (),
        verified_audio=((query_s, query_s + duration_s),) if audio else (),
    )


def find_matches(query, files, **evidence):
    """Return a match for each substring of 3 s or more common to `query` and a file.

    `files` maps names to content. `evidence` is passed to `make_match`.
    """
    return [
        make_match(name, *block, **evidence)
        for name, content in files.items()
        for block in SequenceMatcher(None, query, content, autojunk=False).get_matching_blocks()
        if block.size >= 3
    ]
