"""Groups the verifications of both modalities into matches (INRIA 4)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter

from cliptrace.alignment.audio_timing import retime_ambiguous_video
from cliptrace.alignment.config import AlignmentConfig
from cliptrace.alignment.gaps import split_group_at_gaps
from cliptrace.alignment.match_builder import build_match, rank_verifications
from cliptrace.alignment.path_selection import select_best_paths
from cliptrace.core.results import Match
from cliptrace.verification.config import MinimumDurations
from cliptrace.verification.records import Difference, Verification


@dataclass(frozen=True)
class Aligner:
    """Turns verifications into matches."""

    config: AlignmentConfig
    min_durations: MinimumDurations

    def fuse_verifications(
        self, verifications: Sequence[Verification], differences: Sequence[Difference]
    ) -> list[Match]:
        """Return one match for each copied interval and reference, best first."""
        get_digest = attrgetter("digest")
        min_part_s, max_blank_edge_s = self.min_durations.part_s, self.config.max_blank_edge_s
        matches: list[Match] = []
        for digest, of_reference in groupby(sorted(verifications, key=get_digest), get_digest):
            own_differences = [each for each in differences if each.digest == digest]
            for group in self._group_verifications(rank_verifications(of_reference)):
                # Beside convincing verifications, one that is more likely chance is no evidence.
                convincing = [each for each in group if each.is_convincing]
                parts = split_group_at_gaps(convincing or group, min_part_s, max_blank_edge_s)
                matches += (build_match(part, own_differences, self.config) for part in parts)
        return rank_matches(matches)

    def _group_verifications(self, ranked: Sequence[Verification]) -> list[list[Verification]]:
        """Return one reference's verifications, grouped by the copy that they belong to."""
        config = self.config
        plausible = [each for each in ranked if each.log_odds >= config.min_log_odds]
        retimed = [retime_ambiguous_video(each, plausible, config) for each in plausible]
        selected = select_best_paths(retimed, config, self.min_durations.selected_s)
        groups = self._link_continuations(selected)
        for implausible in ranked[len(plausible) :]:
            claimed = (each.interval for group in groups for each in group)
            if not implausible.interval.measure_coverage_s(claimed):
                groups.append([implausible])
        return groups

    def _link_continuations(self, selected: Sequence[Verification]) -> list[list[Verification]]:
        """Group `selected` into the connected components of the `_is_continuation` relation."""
        groups: list[list[Verification]] = []
        for later in sorted(selected, key=lambda each: each.interval):
            linked, unlinked = [later], []
            for group in groups:
                if any(self._is_continuation(earlier, later) for earlier in reversed(group)):
                    linked = group + linked
                else:
                    unlinked.append(group)
            groups = [*unlinked, linked]
        return groups

    def _is_continuation(self, earlier: Verification, later: Verification) -> bool:
        """Return whether `later` belongs to the same copy as `earlier`.

        If the intervals overlap by more than `config.max_overlap_s`, the alignments must agree.
        Otherwise, the query gap, the speed difference and the reference offset must be within the
        configured limits.
        """
        config, start_s = self.config, later.interval.start_s
        gap_s = start_s - earlier.interval.end_s
        if gap_s > config.max_gap_s:
            return False
        if gap_s < -config.max_overlap_s:
            return earlier.has_same_alignment(later)
        # Across a cutaway the reference advances. Across a freeze or an insert it pauses.
        pause_s = earlier.time_map.map_time(start_s) - later.time_map.map_time(start_s)
        speed = earlier.time_map.speed
        has_same_speed = abs(later.time_map.speed / speed - 1) < config.max_speed_difference
        return has_same_speed and -config.max_skip_s <= pause_s <= config.max_gap_s * speed


def rank_matches(matches: Iterable[Match]) -> list[Match]:
    """Return `matches` by descending score, and then by descending duration."""
    return sorted(matches, key=lambda m: (-m.score, m.query_start_s - m.query_end_s, m.digest))
