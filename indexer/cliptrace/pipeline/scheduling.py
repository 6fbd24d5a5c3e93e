"""The budgets that bound the work of a search."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SchedulingConfig:
    """When a pass ends, and which candidates it skips. Higher budgets cost time."""

    # A pass ends after this many seeds in a row have given no candidate. Each costs a fit.
    max_failed_seeds: int = 12
    # It ends after this many candidates in a row have failed verification.
    max_failures: int = 2
    # And after this many in a row, plus one for each reference found, were skipped as redundant.
    # That happens in footage that repeats endlessly.
    max_skipped: int = 16

    # A pass is repeated without quotas for each second in which this count and this fraction of
    # the descriptors are saturated, and for all if it found this many references at one time.
    min_saturated_count: int = 5
    min_saturated_fraction: float = 0.1
    min_simultaneous_references: int = 3

    # A costlier video pass skips frames of which a smaller fraction is unexplained.
    min_unexplained_area: float = 0.045

    # An interval is covered if verifications, each padded by this, hold this fraction of it.
    coverage_margin_s: float = 0.5
    min_coverage: float = 0.8
    # Where a reference is found, another time map into it needs this fraction of its votes per
    # second. It may be a re-cut, or a better repetition of a loop. Rates assume this duration.
    min_competing_vote_rate: float = 0.5
    min_vote_duration_s: float = 2.0
    # At most this many time maps into one reference are verified for the same query time.
    max_competitors: int = 4
