"""Raises the thresholds above the scores of clips that contain no copy."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from cliptrace.catalog import state
from cliptrace.catalog.database import Catalog
from cliptrace.core.control import Control
from cliptrace.core.records import Calibration, Failure, Searched
from cliptrace.core.search_options import Profile, SearchOptions
from cliptrace.operations.search import Searcher
from cliptrace.storage.inputs import StrPath

# The factor by which a threshold's odds must exceed those of the highest false alarm. The clips
# are only a sample, so `nofa` has a wide margin. A wider margin loses the weakest true copies.
ODDS_MARGINS = {Profile.BALANCED: 1.25, Profile.NOFA: 10.0}
# A clip with this score probably does contain a copy, and a threshold above it would also hide
# true copies. Such a clip is reported and excluded, and no threshold is raised above this value.
MAX_THRESHOLD = 0.999


def calibrate_thresholds(
    create_searcher: Callable[[SearchOptions], Searcher],
    paths: StrPath | Iterable[StrPath],
    control: Control,
    *,
    apply: bool,
) -> Calibration:
    """Search the clips at `paths` and return the calibration. With `apply`, store its thresholds.

    The clips' runs are not stored.
    """
    searcher = create_searcher(SearchOptions(min_score=0))
    outcomes = list(searcher.search_files(paths, control, store=False))
    with searcher.storage.catalog.begin_write() as connection:
        calibration = compute_calibration(outcomes, state.read_state(connection).thresholds)
        if apply and calibration.after != calibration.before:
            state.set_thresholds(connection, calibration.after)
    return calibration


def reset_thresholds(catalog: Catalog) -> None:
    """Delete the calibrated thresholds, so that the defaults apply."""
    with catalog.begin_write() as connection:
        state.set_thresholds(connection, {})


def compute_calibration(
    outcomes: Sequence[Searched | Failure], thresholds: Mapping[Profile, float]
) -> Calibration:
    """Return a calibration that raises `thresholds` above the highest false alarm score.

    No threshold is lowered. Each run in `outcomes` must list every verified candidate, as with
    `min_score=0`.
    """
    searched = [outcome for outcome in outcomes if isinstance(outcome, Searched)]
    suspects = tuple(clip for clip in searched if _get_best_score(clip) >= MAX_THRESHOLD)
    clips = tuple(clip for clip in searched if _get_best_score(clip) < MAX_THRESHOLD)
    max_score = max(map(_get_best_score, clips), default=0.0)
    raised = {
        profile: max(threshold, min(MAX_THRESHOLD, _scale_odds(max_score, ODDS_MARGINS[profile])))
        for profile, threshold in thresholds.items()
    }
    failures = tuple(outcome for outcome in outcomes if isinstance(outcome, Failure))
    return Calibration(clips, suspects, failures, before=thresholds, after=raised)


def _get_best_score(clip: Searched) -> float:
    return max((match.score for match in clip.run.matches), default=0.0)


def _scale_odds(score: float, factor: float) -> float:
    """Return the probability whose odds are `factor` times the odds of `score`."""
    return factor * score / (factor * score + 1 - score)
