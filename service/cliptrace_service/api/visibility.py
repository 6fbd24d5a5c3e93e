"""Filtering of runs by the caller's role. Every route that returns a run or a job applies it.

Filtering on output also covers runs that were stored without any restriction, and leaves the
stored warnings complete for admin keys.
"""

from dataclasses import dataclass, replace
from typing import Annotated

from fastapi import Depends

from cliptrace.core.errors import NotFoundError
from cliptrace.core.records import Run
from cliptrace.core.roles import Role
from cliptrace.core.search_options import SearchOptions
from cliptrace.operations.jobs import StoredJob
from cliptrace.operations.run_warnings import redact_warnings
from cliptrace.operations.thresholds import read_lowest_threshold
from cliptrace_service.api.access import CallerDep, ServiceDep
from cliptrace_service.jobs.schemas import Job


@dataclass(frozen=True)
class Visibility:
    """One caller's filter.

    `min_score` is the collection's lowest threshold for a search key, and None for an admin key.
    """

    min_score: float | None

    def restrict_options(self, options: SearchOptions) -> SearchOptions:
        """Return `options` with its `min_score`, if set, raised to the caller's minimum."""
        if self.min_score is None or options.min_score is None:
            return options
        return replace(options, min_score=max(options.min_score, self.min_score))

    def filter_run(self, run: Run) -> Run:
        """Return `run` without the matches, warnings and timings that the caller may not see.

        Matches are sorted by descending score, so those that remain keep their indexes.
        """
        if self.min_score is None:
            return run
        # A profile's threshold was the collection's own at the time, even if it has risen since.
        threshold = run.threshold if run.min_score is None else max(run.threshold, self.min_score)
        # The time spent verifying candidates reveals whether any reference has one of `run.tags`.
        timings = {
            stage: seconds
            for stage, seconds in run.timings.items()
            if stage == "elapsed" or not run.tags
        }
        return replace(
            run,
            threshold=threshold,
            matches=tuple(match for match in run.matches if match.score >= threshold),
            warnings=redact_warnings(run.warnings),
            timings=timings,
        )

    def filter_job(self, job: StoredJob | Job) -> Job:
        """Return `job`, with `filter_run` applied to its result if the result is a `Run`."""
        job = Job.model_validate(job)
        if isinstance(job.result, Run):
            return job.model_copy(update={"result": self.filter_run(job.result)})
        return job

    def require_match(self, run: Run, match_index: int) -> None:
        """Raise `NotFoundError` unless `run` has a visible match at `match_index`.

        A hidden match and an out-of-range index give the same error.
        """
        if match_index >= len(self.filter_run(run).matches):
            raise NotFoundError("The run has no such match.")


def _get_visibility(service: ServiceDep, caller: CallerDep) -> Visibility:
    """Return the filter for `caller`, from the collection's current thresholds."""
    if caller.role is Role.ADMIN:
        return Visibility(min_score=None)
    return Visibility(min_score=read_lowest_threshold(service.collection.catalog))


VisibilityDep = Annotated[Visibility, Depends(_get_visibility)]
