"""Builds the result of a comparison of two files, and explains one that has no match."""

from dataclasses import dataclass, replace
from typing import Any

from cliptrace.core.formatting import format_interval
from cliptrace.core.records import Added, Coverage, Run, RunMatch
from cliptrace.core.search_options import DEFAULT_THRESHOLDS, Modality, SearchOptions
from cliptrace.postprocessing.thresholds import select_threshold


@dataclass(frozen=True)
class Comparison:
    """A run and, if it has no match, the best candidate and an explanation of its rejection.

    `report` is an HTML report, if one was requested.
    """

    run: Run
    nearest: RunMatch | None
    explanation: str | None
    report: str | None = None

    def to_json(self) -> dict[str, Any]:
        """Return the run's JSON object, with the additional fields `nearest` and `explanation`."""
        nearest = self.nearest and self.nearest.to_json()
        return self.run.to_json() | {"nearest": nearest, "explanation": self.explanation}


def build_comparison(run: Run, added: Added, options: SearchOptions) -> Comparison:
    """Return the comparison that results from applying the limits in `options` to `run`.

    `run` lists every candidate in the reference of `added`, best first.
    """
    min_score, min_duration = options.min_score, options.min_duration
    threshold = select_threshold(DEFAULT_THRESHOLDS, options.profile, min_score)
    nearest = next(iter(run.matches), None)
    matches = tuple(
        match
        for match in run.matches
        if match.score >= threshold and match.duration >= min_duration
    )
    run = replace(
        run,
        min_score=min_score,
        threshold=threshold,
        min_duration=min_duration,
        matches=matches,
        warnings=(*run.warnings, *(f"In the reference: {warning}" for warning in added.warnings)),
    )
    run = _adjust_coverage(run, added)
    if matches:
        return Comparison(run, None, None)
    return Comparison(run, nearest, _explain_no_match(nearest, run))


def _adjust_coverage(run: Run, added: Added) -> Run:
    """Return `run` with lower coverage if the reference is damaged or has no modality in common."""
    if run.coverage is Coverage.NONE:
        return run
    query, reference = run.query, added.reference
    has_common_video = query.width and reference.width and run.modality != Modality.AUDIO
    has_common_audio = query.has_sound and reference.has_sound and run.modality != Modality.VIDEO
    if not has_common_video and not has_common_audio:
        missing = "audio" if reference.width else "video"
        warning = f"Nothing could be compared: the reference has no {missing}."
        return replace(run, coverage=Coverage.NONE, warnings=(*run.warnings, warning))
    return replace(run, coverage=Coverage.PARTIAL) if added.warnings else run


def _explain_no_match(nearest: RunMatch | None, run: Run) -> str:
    """Return the reason why `run` has no match, given its best candidate `nearest`."""
    if run.coverage is Coverage.NONE:
        return "The two files have no video or audio that could be compared."
    if nearest is None:
        return (
            "There was no candidate to verify: no interval of the query has enough features "
            "in common with the reference, in the same order."
        )
    query_interval = format_interval(nearest.query_start, nearest.query_end)
    reference_interval = format_interval(nearest.reference_start, nearest.reference_end)
    subject = (
        f"The nearest candidate, {query_interval} of the query "
        f"against {reference_interval} of the reference,"
    )
    if nearest.score >= run.threshold:
        return f"{subject} lasts {nearest.duration:.1f} s, short of {run.min_duration:g} s."
    explanation = f"{subject} scores {nearest.score:.3f}, short of {run.threshold:g}."
    return f"{explanation} {nearest.doubt}".strip()
