"""Selects the engine's matches that a search may report, by score, tags and exclusions."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from cliptrace.core.records import Reference
from cliptrace.core.results import Match


@dataclass(frozen=True)
class MatchSelection:
    """The matches of one query, as they pass from stage to stage of a search.

    `references` has each match's reference, by digest. A match is reported if it scores at least
    `threshold`, and is evidence of shared content if it scores at least `min_shared_score`.
    `shared_by` maps each match that represents shared content to the digests that share it.
    """

    matches: Sequence[Match]
    references: Mapping[str, Reference]
    threshold: float
    min_shared_score: float
    shared_by: Mapping[Match, frozenset[str]] = field(default_factory=dict)


def filter_matches(
    matches: Iterable[Match], references: Mapping[str, Reference], tags: Sequence[str]
) -> list[Match]:
    """Return the parts of `matches` that lie outside their references' exclusions.

    A match is dropped if its reference was deleted during the search, and so is missing from
    `references`, or if `tags` is not empty and the reference has none of them.
    """
    parts = []
    for match in matches:
        reference = references.get(match.digest)
        if not reference or (tags and set(tags).isdisjoint(reference.tags)):
            continue
        if reference.exclusions:
            # Exclusions are rare, so their module is imported on demand.
            from cliptrace.postprocessing.exclusions import apply_exclusions

            parts += apply_exclusions(match, reference.exclusions)
        else:
            parts.append(match)
    return parts
