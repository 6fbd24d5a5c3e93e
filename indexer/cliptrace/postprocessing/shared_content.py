"""Detects shared content: an intro, outro or jingle that many distinct references contain.

An interval that many references contain may also be a scene of a film that was indexed in many
versions. Only the rest of those references separates the two cases, so the classification uses
the `SampleOverlaps` of some of them.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

from cliptrace.core.intervals import Interval
from cliptrace.core.records import MIN_SHARING_REFERENCES, Reference
from cliptrace.core.results import Match
from cliptrace.core.search_options import Modality
from cliptrace.postprocessing.match_intervals import (
    compute_covered_fraction,
    compute_evidence_intervals,
    get_evidence,
    get_query_interval,
    get_reference_interval,
)

# The fraction of a duration that counts as most of it. It exceeds 0.5 so that noise does not
# decide the case of an episode whose own content is as long as its intro.
MAJORITY_FRACTION = 0.6
# The total by which the starts and ends of two matches of the same content may differ.
BOUNDARY_TOLERANCE_S = 2.0
# A modality with a lower score is no evidence of what a match contains.
MIN_EVIDENCE_SCORE = 0.5
# A reference that another contains is a version of it if it has this fraction of its duration.
MIN_VERSION_DURATION_RATIO = 0.9
# Intervals are rounded to this resolution for a lookup. A finer one causes more cache misses.
INTERVAL_RESOLUTION_S = 0.25


@dataclass(frozen=True)
class SampleOverlaps:
    """The intervals of one reference's sample that each other reference contains.

    The sample lasts `duration_s`, and is a representative part of the reference or all of it.
    """

    duration_s: float
    intervals_by_digest: Mapping[str, Sequence[Interval]]

    @classmethod
    def from_matches(cls, duration_s: float, matches: Iterable[Match]) -> "SampleOverlaps":
        """Group the query intervals of a sample's `matches` by reference digest."""
        intervals_by_digest = defaultdict(list)
        for match in matches:
            intervals_by_digest[match.digest].append(get_query_interval(match))
        return cls(duration_s, dict(intervals_by_digest))

    def is_mostly_contained_in(self, digests: Iterable[str], *, min_references: int = 1) -> bool:
        """Return whether most of the sample occurs in at least `min_references` of `digests`."""
        covered = []
        for subset in combinations(digests, min_references):
            common = [Interval(0, self.duration_s)]
            for digest in subset:
                common = [a & b for a in common for b in self.intervals_by_digest.get(digest, ())]
                common = [interval for interval in common if interval.duration_s]
            covered += common
        return compute_covered_fraction(covered, self.duration_s) >= MAJORITY_FRACTION


class ContainmentIndex:
    """Looks up the references that contain an interval of one query, given its matches."""

    def __init__(self, matches: Iterable[Match]) -> None:
        self._intervals: dict[Modality, dict[str, list[Interval]]] = defaultdict(
            lambda: defaultdict(list)
        )
        self._cache: dict[tuple[Modality, Interval], frozenset[str]] = {}
        for match in matches:
            for modality, interval in compute_evidence_intervals(match).items():
                self._intervals[modality][match.digest].append(interval)

    def find_containing_references(self, match: Match) -> frozenset[str]:
        """Return the digests of the references that contain both the video and audio of `match`.

        A modality that scores below `MIN_EVIDENCE_SCORE` is ignored, unless it is the best one.
        """
        evidence = get_evidence(match)
        min_score = min(MIN_EVIDENCE_SCORE, max(each.score for each in evidence.values()))
        digest_sets = [
            self._find_covering_references(modality, _round_interval(interval))
            for modality, interval in compute_evidence_intervals(match).items()
            if evidence[modality].score >= min_score
        ]
        return frozenset.intersection(*digest_sets)

    def _find_covering_references(self, modality: Modality, interval: Interval) -> frozenset[str]:
        """Return the digests whose matches in `modality` cover `interval`, within tolerance."""
        if (modality, interval) not in self._cache:
            duration_s = interval.duration_s
            min_coverage_s = max(duration_s - BOUNDARY_TOLERANCE_S, MAJORITY_FRACTION * duration_s)
            self._cache[modality, interval] = frozenset(
                digest
                for digest, intervals in self._intervals[modality].items()
                if interval.measure_coverage_s(intervals) >= min_coverage_s
            )
        return self._cache[modality, interval]


class VersionClassifier:
    """Separates distinct references from versions of one, with few calls of `get_sample`."""

    def __init__(
        self, references: Mapping[str, Reference], get_sample: Callable[[str], SampleOverlaps]
    ) -> None:
        self._references, self._get_sample = references, get_sample
        self._cache: dict[frozenset[str], list[str]] = {}

    def find_distinct_references(self, digests: frozenset[str]) -> list[str]:
        """Return `MIN_SHARING_REFERENCES` of `digests`, none of which is a version of another.

        Return an empty list if `digests` has fewer distinct references. The result is cached.
        """
        if digests not in self._cache:
            self._cache[digests] = self._select_distinct_references(digests)
        return self._cache[digests]

    def find_mostly_shared_references(self, digests: frozenset[str]) -> set[str]:
        """Return the `digests` whose references consist mostly of shared content.

        Scan by ascending duration, and stop at the first reference whose sample is not mostly
        contained in a majority of the distinct references.
        """
        distinct = self.find_distinct_references(digests)
        majority_count = MIN_SHARING_REFERENCES // 2 + 1
        mostly_shared = set()
        for digest in self._sort_digests_by_duration(digests):
            sample = self._get_sample(digest)
            others = [other for other in distinct if other != digest]
            if not sample.is_mostly_contained_in(others, min_references=majority_count):
                break
            mostly_shared.add(digest)
        return mostly_shared

    def _select_distinct_references(self, digests: frozenset[str]) -> list[str]:
        """Greedily select `MIN_SHARING_REFERENCES` distinct `digests`, shortest first.

        Return an empty list if there are fewer. A longer reference replaces the selected references
        that it contains: for example, an episode replaces its intro.
        """
        selected: list[str] = []
        for index, digest in enumerate(self._sort_digests_by_duration(digests)):
            if len(selected) + len(digests) - index < MIN_SHARING_REFERENCES:
                break
            contained = [
                other
                for other in selected
                if self._get_sample(other).is_mostly_contained_in([digest])
            ]
            min_version_s = MIN_VERSION_DURATION_RATIO * self._get_duration_s(digest)
            if any(self._get_duration_s(other) >= min_version_s for other in contained):
                continue  # It is a version of a selected reference, so its sample adds nothing.
            selected = [*(other for other in selected if other not in contained), digest]
            if len(selected) == MIN_SHARING_REFERENCES:
                return selected
        return []

    def _sort_digests_by_duration(self, digests: Collection[str]) -> list[str]:
        return sorted(digests, key=lambda digest: (self._get_duration_s(digest), digest))

    def _get_duration_s(self, digest: str) -> float:
        return self._references[digest].duration


def collapse_shared_matches(
    matches: Sequence[Match],
    references: Mapping[str, Reference],
    get_sample: Callable[[str], SampleOverlaps],
) -> list[tuple[Match, frozenset[str]]]:
    """Return a query's `matches` with each interval of shared content reduced to one match.

    Each match is paired with the digests that share it: an empty set for an ordinary match.
    Shared content is omitted where the query continues into one reference's own content, because
    that reference is then its source.
    """
    containment = ContainmentIndex(matches)
    classifier = VersionClassifier(references, get_sample)
    shared: dict[Match, frozenset[str]] = {}
    # A reference that is mostly shared content, such as a file of the intro, keeps its matches.
    mostly_shared = set[str]()
    for match in matches:
        containing = containment.find_containing_references(match)
        duration_s = get_reference_interval(match).duration_s
        longer = frozenset(
            digest
            for digest in containing
            if duration_s < MAJORITY_FRACTION * references[digest].duration
        )
        if classifier.find_distinct_references(longer):
            shared[match] = longer
            mostly_shared |= containing - longer
    for digests in set(shared.values()):
        mostly_shared |= classifier.find_mostly_shared_references(digests)

    ordinary = [match for match in matches if match not in shared or match.digest in mostly_shared]
    sources = ContainmentIndex(match for match in ordinary if match not in shared)
    unattributed = [
        match
        for match in shared
        if match.digest not in mostly_shared and not sources.find_containing_references(match)
    ]
    groups = _group_by_query_interval(unattributed, references, containment)
    return [*((match, frozenset()) for match in ordinary), *groups.items()]


def _group_by_query_interval(
    matches: Iterable[Match], references: Mapping[str, Reference], containment: ContainmentIndex
) -> dict[Match, frozenset[str]]:
    """Group `matches` that overlap in the query. Return each group's digests by its longest match.

    Among matches of equal duration in whole seconds, the highest score represents the group.
    """

    def get_sort_key(match: Match) -> tuple[int, float, str]:
        duration_s = round(get_query_interval(match).duration_s)
        return -duration_s, -match.score, references[match.digest].name

    groups: dict[Match, frozenset[str]] = {}
    for match in sorted(matches, key=get_sort_key):
        interval = get_query_interval(match)
        min_overlap_s = MAJORITY_FRACTION * interval.duration_s
        overlapping = (
            other
            for other in groups
            if (get_query_interval(other) & interval).duration_s >= min_overlap_s
        )
        representative = next(overlapping, match)
        digests = containment.find_containing_references(match) | {match.digest}
        groups[representative] = groups.get(representative, frozenset()) | digests
    return groups


def _round_interval(interval: Interval) -> Interval:
    """Return `interval` with both ends rounded to `INTERVAL_RESOLUTION_S`.

    The matches of one intro in a thousand episodes then share a single cache entry.
    """
    start_s = INTERVAL_RESOLUTION_S * round(interval.start_s / INTERVAL_RESOLUTION_S)
    end_s = INTERVAL_RESOLUTION_S * round(interval.end_s / INTERVAL_RESOLUTION_S)
    return Interval(start_s, end_s)
