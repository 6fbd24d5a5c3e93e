"""The thresholds of alignment. `MatchingConfig` holds one `AlignmentConfig`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class AlignmentConfig:
    """How the verifications of one reference become matches."""

    # A verification below these log odds adds nothing to a match, and is listed only where none is.
    min_log_odds: float = -2.0
    # From these log odds on, which is a score of 0.99, a match has no `doubt`.
    certain_log_odds: float = 4.6

    # Path selection works in steps this short, unless that would take more cells than this.
    step_s: float = 0.02
    max_cells: int = 4_000_000
    # The cost of changing the time map, in similarity times seconds. Audio's similarity is noisier.
    video_switch_cost: float = 0.06
    audio_switch_cost: float = 0.15
    # The fraction that a time map gains where the other modality agrees with it.
    agreement_bonus: float = 0.5
    # Its weight is its score with these log odds added, so that only a doubtful one weighs less,
    # plus this for each unit of log odds, which decides where a still scene fits equally well.
    log_odds_offset: float = 2.0
    tie_break_weight: float = 0.004
    # A verification that wins only a part of its interval loses these log odds for each unit of
    # log duration, as the fitted weights would have it. Durations count up to this one.
    duration_weight: float = 4.0
    max_scored_duration_s: float = 8.0

    # One verification continues another across at most this gap or overlap in the query, if the
    # reference skips at most this, and their speeds differ by at most this fraction.
    max_gap_s: float = 2.5
    max_overlap_s: float = 0.5
    max_skip_s: float = 0.3
    max_speed_difference: float = 0.1
    # Audio determines the time map of ambiguous video if it covers this fraction of it.
    min_audio_coverage: float = 0.7
    # Video locates a cut more precisely than audio, so within this time its boundary is used.
    same_boundary_s: float = 0.6
    # A match that starts or ends with more blank time is trimmed to this.
    max_blank_edge_s: float = 0.4

    # A copy with more verifications is reported, and continues as a new match. It is hours long
    # by then, and memory stays bounded even if a stream is one endless loop.
    max_open_verifications: int = 2000
