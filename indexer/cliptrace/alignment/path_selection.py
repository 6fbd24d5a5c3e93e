"""Selects among time maps into one reference that claim the same time of the query.

A loop, a repeated chorus or a fixed camera fits at many times, and a re-cut at one after another.
Each time goes to the most similar time map, and each change of time map has a cost. So a repetition
loses entirely, while a re-cut wins its interval.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from cliptrace.alignment.config import AlignmentConfig
from cliptrace.core.intervals import Interval
from cliptrace.core.search_options import Modality
from cliptrace.verification.records import Verification
from cliptrace.verification.scoring import convert_to_probability
from cliptrace.verification.segmentation import find_best_path


def select_best_paths(
    verifications: Sequence[Verification], config: AlignmentConfig, min_duration_s: float
) -> list[Verification]:
    """Trim one reference's `verifications` so that they are disjoint in each modality.

    A part that is trimmed to less than `min_duration_s` is dropped, unless it retains 90% of its
    original duration.
    """
    switch_costs = {
        Modality.VIDEO: config.video_switch_cost,
        Modality.AUDIO: config.audio_switch_cost,
    }
    selected: list[Verification] = []
    for modality, switch_cost in switch_costs.items():
        others = [each for each in verifications if each.modality != modality]
        for group in _group_by_overlap([v for v in verifications if v.modality == modality]):
            if len(group) == 1:
                selected += group
                continue
            for verification, interval in _iterate_path(group, others, switch_cost, config):
                required_s = min(min_duration_s, 0.9 * verification.interval.duration_s)
                if interval.duration_s >= required_s and (
                    part := verification.restrict_interval(interval)
                ):
                    selected.append(_discount_part(part, verification, config))
    return selected


def _discount_part(
    part: Verification, whole: Verification, config: AlignmentConfig
) -> Verification:
    """Return `part` with its log odds reduced for the duration trimmed from `whole`.

    The trimmed duration is assigned to better time maps, so it is not evidence for the time map of
    `part`.
    """
    part_s, whole_s = (
        min(each.interval.measure_coverage_s(each.verified), config.max_scored_duration_s)
        for each in (part, whole)
    )
    log_odds = part.log_odds + config.duration_weight * math.log(part_s / whole_s)
    return replace(part, assessment=replace(part.assessment, log_odds=log_odds))


def _group_by_overlap(verifications: Sequence[Verification]) -> list[list[Verification]]:
    """Return groups that are connected by overlaps in the query, each sorted by interval."""
    groups: list[list[Verification]] = []
    end_s = -np.inf
    for verification in sorted(verifications, key=lambda each: each.interval):
        if verification.interval.start_s >= end_s:
            groups.append([])
        groups[-1].append(verification)
        end_s = max(end_s, verification.interval.end_s)
    return groups


def _iterate_path(
    group: Sequence[Verification],
    others: Sequence[Verification],
    switch_cost: float,
    config: AlignmentConfig,
) -> Iterator[tuple[Verification, Interval]]:
    """Yield each verification on the Viterbi path, with its assigned query interval.

    The path's states are the verifications of `group`, and each transition between two states costs
    `switch_cost`.
    """
    start_s, end_s = group[0].interval.start_s, max(each.interval.end_s for each in group)
    step_s = max(config.step_s, (end_s - start_s) * len(group) / config.max_cells)
    times_s = np.arange(start_s + step_s / 2, end_s, step_s)
    gains = np.zeros((len(times_s), len(group)))
    for column, verification in enumerate(group):
        mask = verification.interval.mask_times(times_s)
        similarity = np.interp(times_s[mask], verification.times_s, verification.trace)
        gains[mask, column] = similarity * _compute_weight(verification, others, config)
    path = find_best_path(gains * step_s, switch_cost)
    starts = np.flatnonzero(np.diff(path, prepend=-1))
    for start, stop in zip(starts, [*starts[1:], len(path)], strict=True):
        verification = group[path[start]]
        interval = Interval(float(times_s[start]), float(times_s[stop - 1])).add_margin(step_s)
        yield verification, interval & verification.interval


def _compute_weight(
    verification: Verification, others: Sequence[Verification], config: AlignmentConfig
) -> float:
    """Return the weight of the similarity trace of `verification` in path selection.

    The weight increases with the log odds, and by `config.agreement_bonus` if a verification of the
    other modality, in `others`, has the same alignment.
    """
    has_agreement = any(map(verification.has_same_alignment, others))
    confidence = convert_to_probability(verification.log_odds + config.log_odds_offset)
    tie_break = config.tie_break_weight * verification.log_odds
    return (1 + config.agreement_bonus * has_agreement) * (confidence + tie_break)
