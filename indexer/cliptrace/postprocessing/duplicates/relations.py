"""Derives the duplicates of a collection from the matches between its references."""

from collections.abc import Collection, Iterable, Mapping

from cliptrace.core.records import Reference
from cliptrace.core.results import Match
from cliptrace.postprocessing.duplicates.groups import build_groups
from cliptrace.postprocessing.duplicates.occurrences import (
    Overlaps,
    SharedContentDetector,
    build_shared_content,
)
from cliptrace.postprocessing.duplicates.pairs import (
    build_identical_pairs,
    build_pair,
    get_pair_sort_key,
    swap_files,
)
from cliptrace.postprocessing.duplicates.ranking import MeasurementLoader
from cliptrace.postprocessing.duplicates.records import Duplicates, Relation
from cliptrace.postprocessing.exclusions import apply_exclusions
from cliptrace.postprocessing.match_intervals import swap_sides
from cliptrace.postprocessing.shared_content import MAJORITY_FRACTION


def compute_duplicates(
    references: Mapping[str, Reference],
    overlaps: Overlaps,
    min_part_score: float,
    load_measurement: MeasurementLoader,
    outdated: Collection[str] = (),
) -> tuple[Duplicates, set[str]]:
    """Return the duplicates, and the content hashes whose files are worth measuring again.

    `references` are keyed by content hash, and have only paths that are distinct files. `overlaps`
    have each pair once, in either order. A `share_a_part` pair needs `min_part_score`. A pair whose
    query is in `outdated` is at most `share_a_part`, because its matches may include unverified
    time.
    """
    detector = SharedContentDetector(references, overlaps)
    pairs = [pair for reference in references.values() for pair in build_identical_pairs(reference)]
    shared_matches: list[tuple[str, Match]] = []
    for (query_digest, reference_digest), matches in overlaps.items():
        query, reference = references[query_digest], references[reference_digest]
        distinctive = [match for match in matches if not detector.is_shared(query_digest, match)]
        shared_matches += [(query_digest, match) for match in matches if match not in distinctive]
        full_pair = build_pair(query, reference, matches, load_measurement)
        covers_majority = max(full_pair.first_share, full_pair.second_share) >= MAJORITY_FRACTION
        remaining = _remove_excluded_intervals(
            query, reference, matches if covers_majority else distinctive
        )
        if not remaining:
            continue
        if full_pair.relation is not Relation.SHARE_A_PART and query_digest not in outdated:
            pairs.append(full_pair)
        else:
            partial_pair = build_pair(query, reference, remaining, None)
            if partial_pair.score >= min_part_score:
                pairs.append(partial_pair)
    groups, uncertain_digests = build_groups(references, pairs, load_measurement)
    best_ids = {group.best.id for group in groups if group.best}
    pairs = [
        swap_files(pair)
        if pair.relation is Relation.SAME_VIDEO and pair.second.id in best_ids
        else pair
        for pair in pairs
    ]
    pairs.sort(key=lambda pair: (list(Relation).index(pair.relation), get_pair_sort_key(pair)))
    shared_content = build_shared_content(references, shared_matches)
    return Duplicates(tuple(pairs), groups, shared_content), uncertain_digests


def _remove_excluded_intervals(
    query: Reference, reference: Reference, matches: Iterable[Match]
) -> list[Match]:
    """Return the parts of `matches` outside the exclusions of both `query` and `reference`."""
    return [
        swap_sides(remainder, reference.digest)
        for match in matches
        for part in apply_exclusions(match, reference.exclusions)
        for remainder in apply_exclusions(swap_sides(part, query.digest), query.exclusions)
    ]
