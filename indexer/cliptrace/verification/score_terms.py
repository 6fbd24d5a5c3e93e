"""Computes the terms that each criterion of a score is summed from.

The names of criteria and terms are the keys of `weights.json`. Each term is signed so that a higher
value indicates a copy, and no weight is negative: under an edit that the fit never saw, better
agreement cannot lower a score. Terms are capped, so that no single one can carry a match.
"""

import math

from cliptrace.verification.evidence import AudioMeasurements, VideoMeasurements

# The value of each term, by criterion and term name.
Terms = dict[str, dict[str, float]]


def compute_video_terms(evidence: VideoMeasurements) -> Terms:
    """Return the terms of the criteria `looks`, `moves` and `still`."""
    appearance, motion = evidence.appearance, evidence.motion
    change, detail = evidence.change, evidence.detail
    log_duration = math.log(min(evidence.duration_s, 8))
    moving_fraction = min(motion.reference_fraction, 0.5)
    motion_in_agreeing = motion.in_agreeing * min(motion.agreeing_fraction, 0.5) * 2
    log_synchrony = math.log(min(max(change.synchrony, 1), 20))
    motion_deficit = _compute_motion_deficit(evidence)
    # Where both sides move strongly they must move alike: other people may walk the same way.
    conflict = math.sqrt(detail.shared_activity * max(0, 1 - change.in_agreeing))
    replacement = detail.shared_activity * max(0, detail.in_agreeing - detail.in_moving)
    # Faint motion that is synchronous is no such coincidence.
    faint_synchrony = max(0, log_synchrony - 1) * max(0, 1 - detail.shared_activity / 0.6)
    return {
        "looks": {
            "fine": detail.correlation,
            "fine_inside": detail.in_agreeing,
            "agreed": appearance.agreeing_fraction,
            "best_half": appearance.best_half,
            "motion": motion.correlation * moving_fraction * 2,
            "change": change.correlation,
            "timing": log_synchrony,
            "motion_inside": motion_in_agreeing,
            "detail": math.log(min(detail.energy, 0.6) + 0.02),
            "shown": math.log(evidence.visible_fraction),
            "unstretched": -min(evidence.anisotropy, 0.5),
            "unwarped": -evidence.abs_log_speed,
            "seconds": log_duration,
            "votes": math.log(min(evidence.votes, 10) + 1),
        },
        "moves": {
            "motion": motion.correlation,
            "shared_motion": motion.query_weighted,
            "change": change.correlation,
            "motion_inside": motion_in_agreeing,
            "change_inside": change.in_agreeing,
            "changing": min(change.reference_fraction, 0.5),
            "explained": -motion_deficit,
            "unconflicting": -conflict,
            "unreplaced": -replacement,
            "faint_timing": faint_synchrony,
            "unwarped": -evidence.abs_log_speed,
            "seconds": log_duration,
        },
        "still": {
            "fine": detail.correlation,
            "fine_inside": detail.in_agreeing,
            "best_half": appearance.best_half,
            "worst_quarter": appearance.worst_quarter,
            "still_reference": -moving_fraction,
            "explained": -motion_deficit,
            "unconflicting": -conflict,
            "unreplaced": -replacement,
            "faint_timing": faint_synchrony,
            "change": change.correlation,
            "timing": log_synchrony,
            "unwarped": -evidence.abs_log_speed,
            "seconds": log_duration,
        },
    }


def compute_audio_terms(evidence: AudioMeasurements) -> Terms:
    """Return the terms of the criterion `sounds`."""
    return {
        "sounds": {
            "similarity": math.log(max(evidence.similarity, 0.01)),
            "change": min(evidence.change, 0.3),
            "unrepeated": -evidence.recurrence,
            "weakest": min(evidence.weakest_quarter, 0.3),
            "unrivalled": -min(evidence.competing_fraction, 1),
            "seconds": math.log(min(evidence.audible_s, 12)),
            "variety": math.log(min(evidence.variety, 25) + 0.1),
            "unwarped": -evidence.warp_count,
        }
    }


def _compute_motion_deficit(evidence: VideoMeasurements) -> float:
    """Return the expected minus the measured motion correlation, clamped at 0.

    The expected correlation depends on the noise level, which is estimated from the most similar
    half of the cells. Similar footage that is not a copy has low noise in those cells and differs
    in the others.
    """
    signal = evidence.motion.reference_fraction
    noise = 2 * max(1 - evidence.appearance.best_half, 0.01)
    return max(0.0, math.sqrt(signal / (signal + noise)) - evidence.motion.correlation)
