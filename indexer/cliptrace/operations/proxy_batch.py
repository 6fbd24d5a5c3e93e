"""Runs one job on the proxy of each of many references, on all cores."""

from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from dataclasses import dataclass

from cliptrace.catalog import references
from cliptrace.catalog.database import Catalog
from cliptrace.core.control import Control
from cliptrace.core.errors import NotFoundError
from cliptrace.operations.batches import is_fatal_to_proxy_jobs, run_batch


@dataclass(frozen=True)
class ProxyJob:
    """The work on one reference. `function(threads, control)` stores its own result."""

    reference_id: str
    name: str
    duration_s: float
    function: Callable[[int, Control], None]


def run_proxy_jobs(
    catalog: Catalog, jobs: Iterable[ProxyJob], cores: int, control: Control
) -> list[str]:
    """Run `jobs`, and return a warning for each that failed, unless its reference was deleted."""
    warnings = []
    items = [(job, 1 + round(job.duration_s), job.function) for job in jobs]
    with closing(run_batch(items, cores, control, is_fatal_to_proxy_jobs)) as outcomes:
        for job, error in outcomes:
            if error:
                with suppress(NotFoundError), catalog.begin_read() as connection:
                    references.get_reference(connection, job.reference_id)
                    warnings.append(f"{job.name}: {error}")
    return warnings
