"""The per-request options of a search: its threshold and its filters."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from cliptrace.core.errors import InvalidInputError
from cliptrace.core.names import normalize_tags


class Profile(StrEnum):
    """Which threshold a search uses: `nofa` trades a few misses for no false alarms."""

    BALANCED = "balanced"
    NOFA = "nofa"


class Modality(StrEnum):
    """Video, audio, or both."""

    BOTH = "both"
    VIDEO = "video"
    AUDIO = "audio"


DEFAULT_THRESHOLDS: Mapping[Profile, float] = {Profile.BALANCED: 0.5, Profile.NOFA: 0.99}


@dataclass(frozen=True)
class SearchOptions:
    """The threshold and filters of one search.

    `min_score` replaces the profile's threshold; 0 lists every verified candidate. The filters
    keep only references with any of `tags`, only the evidence of `modality`, and only matches
    that last at least `min_duration` seconds in the query.
    """

    profile: Profile = Profile.BALANCED
    min_score: float | None = None
    tags: tuple[str, ...] = ()
    modality: Modality = Modality.BOTH
    min_duration: float = 0.0

    def __post_init__(self) -> None:
        if self.profile not in DEFAULT_THRESHOLDS:
            raise InvalidInputError(
                f"The profile must be one of {', '.join(Profile)}, not {self.profile!r}."
            )
        if self.min_score is not None and not 0 <= self.min_score <= 1:
            raise InvalidInputError(f"The minimum score must be from 0 to 1, not {self.min_score}.")
        if not 0 <= self.min_duration < math.inf:
            raise InvalidInputError(
                f"The minimum duration must be 0 or more seconds, not {self.min_duration}."
            )
        validate_modality(self.modality)
        tags = normalize_tags(self.tags)
        if self.tags and not tags:
            raise InvalidInputError("A tag to search by cannot be blank.")
        object.__setattr__(self, "tags", tuple(tags))


def validate_modality(modality: Modality) -> None:
    """Raise `InvalidInputError` unless `modality` equals a member of `Modality`."""
    if modality not in tuple(Modality):
        raise InvalidInputError(
            f"The modality must be one of {', '.join(Modality)}, not {modality!r}."
        )
