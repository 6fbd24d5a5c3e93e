"""The non-fatal faults of a decoding pass, and their warning messages."""

from enum import Enum


class DecodeFault(Enum):
    """A kind of non-fatal fault. Its value is the template of its warning."""

    CORRUPT_VIDEO = "Part of the video is damaged, from about {time}."
    CORRUPT_AUDIO = "Part of the audio is damaged, from about {time}."
    CORRUPT_CONTAINER = "Part of the file could not be read, from about {time}."
    TRUNCATED = "The file ends at {time}, earlier than its header declares."
    TIMESTAMP_JUMP = "The timestamps jump at {time}; later content is timed as continuous."
    LATE_DATA = "Video or audio that arrived too late is skipped, from about {time}."
    NO_DECODER = "A video stream or audio track is in a format that cannot be decoded."
    NEW_TRACK = "A track that starts mid-file is skipped."
    TOO_MANY_AUDIO_TRACKS = "The file has more audio tracks than are read."
    EMPTY_STREAM = "A video stream or audio track has no decodable data; it may be encrypted."
    UNSUPPORTED_PIXEL_FORMAT = "Video in an unsupported pixel format is skipped, from about {time}."
    TOO_MANY_VIDEO_STREAMS = "The file has more video streams than are read."


# Every other fault means that some video or audio was not delivered.
LOSSLESS_FAULTS = frozenset({DecodeFault.TIMESTAMP_JUMP})
# These are defects of the file, as opposed to limits of the reader.
CORRUPTION_FAULTS = frozenset(
    {
        DecodeFault.CORRUPT_VIDEO,
        DecodeFault.CORRUPT_AUDIO,
        DecodeFault.CORRUPT_CONTAINER,
        DecodeFault.TRUNCATED,
    }
)


class DecodeWarnings:
    """The time of the first occurrence of each `DecodeFault` in a file."""

    def __init__(self) -> None:
        self._first_times_s: dict[DecodeFault, float] = {}

    def record_fault(self, fault: DecodeFault, time_s: float = 0.0) -> None:
        """Record `fault` at `time_s`, unless it has already been recorded."""
        self._first_times_s.setdefault(fault, max(time_s, 0.0))

    @property
    def is_partial(self) -> bool:
        """Whether some of the file's video or audio was not delivered."""
        return not LOSSLESS_FAULTS.issuperset(self._first_times_s.copy())

    def get_corruption_times_s(self) -> list[float]:
        """Return the time of the first occurrence of each recorded fault in `CORRUPTION_FAULTS`."""
        return [
            time_s
            for fault, time_s in self._first_times_s.copy().items()
            if fault in CORRUPTION_FAULTS
        ]

    def format_messages(self) -> tuple[str, ...]:
        """Return one warning for each recorded fault, in the order of recording."""
        first_times_s = self._first_times_s.copy()  # Another thread may still be decoding.
        return tuple(
            fault.value.format(time=f"{time_s:.1f} s") for fault, time_s in first_times_s.items()
        )
