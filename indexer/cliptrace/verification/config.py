"""The thresholds of verification. `MatchingConfig` holds one `VerificationConfig`.

The constants that define a measurement are not here. They belong to the fitted weights, which
must be refitted when one changes.
"""

from dataclasses import dataclass
from pathlib import Path

from cliptrace.core.results import MIN_AUDIO_S, MIN_VIDEO_S

SHIPPED_WEIGHTS = Path(__file__).with_name("weights.json")


@dataclass(frozen=True)
class MinimumDurations:
    """The shortest intervals that each stage accepts. Lower values admit more chance matches."""

    # A video verification and an audio verification, and the audible part of the latter.
    video_s: float = MIN_VIDEO_S
    audio_s: float = MIN_AUDIO_S
    audible_s: float = 0.8
    # A run of similar frames between two gaps, and a run of blank frames.
    run_s: float = 0.4
    # An interval that only one modality matched. A shorter one is the other's boundary error.
    difference_s: float = 0.8
    # An unexplained interval that a costlier pass searches.
    unexplained_s: float = 1.5
    # The part of a verification that path selection keeps.
    selected_s: float = 1.0
    # The verified time in each part of a match that is split at a gap.
    part_s: float = 0.8


@dataclass(frozen=True)
class BoundaryConfig:
    """How the start and end of a copy are found, in both modalities."""

    # The first comparison extends this far beyond the candidate's hits.
    margin_s: float = 1.5
    # If the copy ends this near to an end of the comparison, that end is extended by this minimum.
    edge_s: float = 0.4
    min_extension_s: float = 4.0
    # A weak start or end of this duration is not claimed: chance or a shared overlay can cause it.
    # A shorter one is within the error of a boundary, and a longer one is evidence by its length.
    min_weak_end_s: float = 0.25
    max_weak_end_s: float = 3.0


@dataclass(frozen=True)
class TrackingConfig:
    """How a homography is tracked over time."""

    # From this median similarity on, the candidate's homography is used without tracking.
    skip_similarity: float = 0.88
    interval_s: float = 0.3
    # Only frames this similar update the homography, so that unrelated footage cannot move it.
    min_similarity: float = 0.1
    max_iterations: int = 5
    # Below this fraction of the first frame's similarity, the track is searched for by shifting.
    lost_fraction: float = 0.6
    # The fraction of the homography's last change that is predicted to recur.
    momentum: float = 0.7
    # An iteration that moves the corners by fewer grid pixels is the last.
    convergence_px: float = 0.2


@dataclass(frozen=True)
class ReverificationConfig:
    """Which competing hypotheses are verified for video whose time map is uncertain."""

    is_enabled: bool = True
    # Below this agreement of fast motion the camera may be fixed, so this tolerance is searched.
    max_unrelated_change: float = 0.3
    wide_tolerance_s: float = 30.0
    # So many probe frames are shifted along the reference this far, in these steps.
    probe_count: int = 3
    max_shift_s: float = 5.0
    shift_step_s: float = 0.4
    # A shift is verified if it is at least this long and raises the similarity by this much.
    min_shift_s: float = 0.3
    min_gain: float = 0.003
    # The full frame is verified if the corners are this far from its, as fractions of the frame.
    min_corner_offset: float = 0.012
    max_corner_offset: float = 0.15
    # The duration of the start and the end that are verified separately. At speed 1 they are not,
    # if fast motion agrees this well, or if they reach this fraction of the typical similarity.
    end_s: float = 1.5
    clear_change: float = 0.75
    weak_end_fraction: float = 0.7


@dataclass(frozen=True)
class VideoVerificationConfig:
    """How a video candidate is compared with a proxy."""

    # The range and step of the search for the time map. Voting is imprecise where little moves.
    time_tolerance_s: float = 1.4
    time_step_s: float = 0.02
    # A time map this far from the best one is a competing hypothesis.
    min_separation_s: float = 0.5
    # Verification ends early below this mean similarity.
    min_similarity: float = 0.12
    # It also ends below this agreement of fine detail: in the best frames at first, and over the
    # interval after tracking. Large shapes and a simultaneous cut can agree by chance.
    best_frame_count: int = 4
    min_fine: float = 0.1
    min_tracked_fine: float = 0.17
    # A boundary is where the similarity falls to this fraction of its level, or to this minimum.
    boundary_fraction: float = 0.36
    min_boundary_similarity: float = 0.17
    # A start or end below this fraction of the level is weak.
    weak_end_fraction: float = 0.55
    # Unrelated frames are a gap from this duration on. A shorter dip is a flash or motion blur.
    min_gap_s: float = 0.4
    # A boundary is at most this far from the copy's outermost frame.
    max_frame_s: float = 0.6
    # The gain of a frame that is flat on both sides, so that such frames join what they separate.
    flat_gain: float = 0.01
    # The video of an audio match is first compared for this long.
    probe_s: float = 1.0
    # To find a difference, frames at this interval are compared with the reference's within this
    # time. This fraction of them must be below this similarity.
    difference_interval_s: float = 0.3
    difference_tolerance_s: float = 0.6
    min_different_fraction: float = 0.8
    different_similarity: float = 0.3
    tracking: TrackingConfig = TrackingConfig()
    reverification: ReverificationConfig = ReverificationConfig()


@dataclass(frozen=True)
class AudioVerificationConfig:
    """How an audio candidate is compared with a proxy."""

    # The range of the search for the time map. It admits audio that is out of sync with its video.
    time_tolerance_s: float = 0.7
    # A time map this far from the best one is a competing hypothesis.
    min_separation_s: float = 0.1
    min_compared_s: float = 0.2
    # Verification ends below this mean similarity, or if a competitor has this fraction of it.
    min_similarity: float = 0.045
    max_competing_fraction: float = 0.9
    # The time map is fitted again if the copy is longer than its hits by this factor.
    refit_factor: float = 1.3
    # The pitch is searched for if a candidate has more votes and less similarity than these.
    shifted_votes: float = 1.5
    shifted_similarity: float = 0.5
    pitch_steps_semitones: tuple[float, ...] = (0.3, 0.12)
    min_pitch_semitones: float = 0.15
    # About how many frames suffice to fit a time map and a pitch.
    ridge_frame_count: int = 400
    pitch_frame_count: int = 256
    # A frame's gain is its similarity above chance plus this weight of all of it, less a threshold
    # that is interpolated from the copy's level. A low one carries a copy through loud speech.
    chance_similarity: float = 0.15
    faint_weight: float = 0.4
    levels: tuple[float, ...] = (0.0, 0.5, 1.0)
    thresholds: tuple[float, ...] = (0.025, 0.06, 0.4)
    # The gain of a frame that is silent on both sides, so that such frames join what they separate.
    silent_gain: float = 1e-3
    # A start or end below this fraction of the level is weak.
    weak_end_fraction: float = 0.35
    # Unrelated audio is a gap from this duration on. A shorter dip is a loud word.
    min_gap_s: float = 0.6
    # On its best time map, unrelated audio of t seconds stays below scale / sqrt(t) + floor.
    different_scale: float = 0.12
    different_floor: float = 0.045


@dataclass(frozen=True)
class ScoringConfig:
    """How evidence becomes log odds, and which properties are read from it."""

    weights_path: Path = SHIPPED_WEIGHTS
    # If false, video is scored by its appearance alone.
    use_motion: bool = True
    # The weights hold up to this collection size. A larger one offers more chance resemblances,
    # but few of them are verified, so the odds fall only by this power of its size.
    fitted_hours: float = 1.0
    size_exponent: float = 0.33
    # With a lower fraction of oblique edges, a still frame is test bars or blank.
    min_obliqueness: float = 0.2
    # Video whose time map exceeds its competitors by less similarity is timed imprecisely.
    min_sharpness: float = 0.05
    # From this agreement of fast motion, or this audio similarity, a time map is unambiguous.
    unambiguous_change: float = 0.8
    unambiguous_similarity: float = 0.75
    # From this agreement of fine detail, video shows the reference's scene.
    same_scene_fine: float = 0.35
    # With less motion, a reference is a still scene, or has only its codec's noise.
    still_motion: float = 0.1
    static_motion: float = 0.01


@dataclass(frozen=True)
class VerificationConfig:
    """All thresholds of the verification stage."""

    video: VideoVerificationConfig = VideoVerificationConfig()
    audio: AudioVerificationConfig = AudioVerificationConfig()
    boundaries: BoundaryConfig = BoundaryConfig()
    scoring: ScoringConfig = ScoringConfig()
    min_durations: MinimumDurations = MinimumDurations()
