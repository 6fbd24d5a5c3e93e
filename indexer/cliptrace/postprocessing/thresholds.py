"""Selects the score threshold of a search, a comparison or a duplicate listing."""

from collections.abc import Mapping

from cliptrace.core.search_options import Profile


def select_threshold(
    thresholds: Mapping[Profile, float], profile: Profile, min_score: float | None
) -> float:
    """Return `min_score` if it is given, and otherwise the threshold of `profile`."""
    return thresholds[profile] if min_score is None else min_score
