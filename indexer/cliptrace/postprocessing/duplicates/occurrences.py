"""Finds shared content, such as an intro, and its occurrences in the references."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from operator import attrgetter
from typing import TypeVar

from cliptrace.core.intervals import merge_intervals
from cliptrace.core.records import Reference
from cliptrace.core.results import Match
from cliptrace.postprocessing.duplicates.records import Place, SharedContent
from cliptrace.postprocessing.match_intervals import (
    get_query_interval,
    get_reference_interval,
    swap_sides,
)
from cliptrace.postprocessing.shared_content import (
    ContainmentIndex,
    SampleOverlaps,
    VersionClassifier,
)

_Node = TypeVar("_Node", bound=Hashable)
# The matches of each pair, by the content hashes of their query and their reference.
Overlaps = Mapping[tuple[str, str], Sequence[Match]]


class SharedContentDetector:
    """Identifies the matches between references that consist only of shared content."""

    def __init__(self, references: Mapping[str, Reference], overlaps: Overlaps) -> None:
        matches_by_digest: dict[str, list[Match]] = defaultdict(list)
        for (digest, other_digest), matches in overlaps.items():
            matches_by_digest[digest] += matches
            matches_by_digest[other_digest] += [swap_sides(match, digest) for match in matches]
        samples = {
            digest: SampleOverlaps.from_matches(references[digest].duration, digest_matches)
            for digest, digest_matches in matches_by_digest.items()
        }
        self._containment_indexes = {
            digest: ContainmentIndex(digest_matches)
            for digest, digest_matches in matches_by_digest.items()
        }
        self._classifier = VersionClassifier(references, samples.__getitem__)

    def is_shared(self, digest: str, match: Match) -> bool:
        """Return whether enough distinct references contain `match`, whose query is `digest`.

        Both sides are checked: a search verifies a limited number of candidates, so the matches
        with the other references may exist for one side only.
        """
        return any(
            self._classifier.find_distinct_references(
                self._containment_indexes[side].find_containing_references(side_match) | {side}
            )
            for side, side_match in ((digest, match), (match.digest, swap_sides(match, digest)))
        )


def build_shared_content(
    references: Mapping[str, Reference], shared_matches: Sequence[tuple[str, Match]]
) -> tuple[SharedContent, ...]:
    """Return the occurrences of each item of shared content.

    `shared_matches` are (query digest, match) pairs. Occurrences that a match connects are one
    item.
    """
    match_sides = [
        ((digest, get_query_interval(match)), (match.digest, get_reference_interval(match)))
        for digest, match in shared_matches
    ]
    intervals_by_digest = defaultdict(list)
    for digest, interval in (side for sides in match_sides for side in sides):
        intervals_by_digest[digest].append(interval)
    occurrences_by_digest = {
        digest: [
            Place(references[digest].label, round(interval.start_s, 3), round(interval.end_s, 3))
            for interval in merge_intervals(intervals)
        ]
        for digest, intervals in intervals_by_digest.items()
    }

    def find_occurrence(digest: str, time_s: float) -> Place:
        """Return the occurrence in the reference `digest` that is nearest to `time_s`."""
        return min(
            occurrences_by_digest[digest],
            key=lambda occurrence: max(occurrence.start - time_s, time_s - occurrence.end),
        )

    edges = (
        (
            find_occurrence(query, query_interval.middle_s),
            find_occurrence(reference, reference_interval.middle_s),
        )
        for (query, query_interval), (reference, reference_interval) in match_sides
    )
    return tuple(
        SharedContent(tuple(sorted(occurrences, key=attrgetter("reference.name", "start"))))
        for occurrences in _find_connected_components(edges)
    )


def _find_connected_components(edges: Iterable[tuple[_Node, _Node]]) -> list[set[_Node]]:
    """Return the node sets that `edges` connect, in order of first appearance."""
    component_by_node: dict[_Node, set[_Node]] = {}
    for edge in edges:
        smaller, larger = sorted(
            (component_by_node.setdefault(node, {node}) for node in edge), key=len
        )
        if smaller is not larger:
            larger |= smaller
            component_by_node.update(dict.fromkeys(smaller, larger))
    return list({id(nodes): nodes for nodes in component_by_node.values()}.values())
