"""Limits on one input file. Each is enforced on the decoded content, not on headers."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    """Input limits. The defaults exceed normal input, which includes a 4-hour 4K film."""

    max_duration_s: float = 24 * 3600
    max_pixels: int = 8192 * 4352
    max_streams: int = 128
