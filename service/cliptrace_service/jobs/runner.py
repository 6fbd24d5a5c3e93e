"""The job loop: claims due jobs under a lease, runs each on a thread, and stores its outcome."""

import math
import threading
import time
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta

import structlog
from pydantic_core import to_jsonable_python

from cliptrace import Collection
from cliptrace.core.control import Control
from cliptrace.core.errors import CancelledError
from cliptrace.core.records import Run
from cliptrace.operations.jobs import JobQueue, StoredJob
from cliptrace_service.jobs.loop import POLL_INTERVAL_S, BackgroundLoop
from cliptrace_service.jobs.outbox import Outbox
from cliptrace_service.jobs.schemas import Job
from cliptrace_service.jobs.tasks import TASK_TYPES, Task, TaskContext
from cliptrace_service.metrics import Metrics
from cliptrace_service.problems import PROBLEM_TYPES, Problem, convert_to_problem
from cliptrace_service.settings import Settings
from cliptrace_service.spool import Spool, SpooledFile

log = structlog.stdlib.get_logger(__name__)

# The interval at which running jobs' leases are renewed and their progress is stored.
_HEARTBEAT_INTERVAL_S = 1.0
# A short lease gets at least this many heartbeats, so that it survives a late one.
_MIN_HEARTBEATS_PER_LEASE = 4
# Exponential backoff: the delay before the second attempt, and the factor for each later one.
_FIRST_RETRY_DELAY = timedelta(seconds=1)
_RETRY_BACKOFF_FACTOR = 4
# Jobs of one kind that may run beyond its slots. Each holds a thread and a few descriptors.
_MAX_ADDITIONAL_JOBS = 16


@dataclass
class _Attempt:
    """One execution of a claimed job on this server."""

    job: StoredJob
    cancel_event: threading.Event = field(default_factory=threading.Event)
    progress: float = 0.0

    def set_progress(self, progress: float) -> None:
        self.progress = progress


class JobRunner:
    """Submits, runs and cancels the jobs of `queue`. Each server on a catalog has one runner."""

    def __init__(
        self,
        collection: Collection,
        settings: Settings,
        queue: JobQueue,
        spool: Spool,
        outbox: Outbox,
        metrics: Metrics,
    ) -> None:
        self._collection = collection
        self._settings = settings
        self._queue = queue
        self._spool = spool
        self._outbox = outbox
        self._metrics = metrics
        self._loop = BackgroundLoop("jobs", self._schedule_jobs)
        self._attempts: dict[threading.Thread, _Attempt] = {}
        self._renewed_at_s = 0.0

    @contextmanager
    def run_jobs(self) -> Iterator[None]:
        """Run jobs during the `with` block. On exit, interrupt and requeue the running ones."""
        try:
            with self._loop:
                yield
        finally:
            attempts = self._attempts.copy()
            for attempt in attempts.values():
                attempt.cancel_event.set()
            for thread in attempts:
                thread.join()

    def submit_job(self, task: Task, owner: str, upload: SpooledFile | None = None) -> Job:
        """Queue `task` and return its job. On return, the job and `upload` are durable."""
        if upload:
            upload.persist_file()
        job_id = upload.id if upload else uuid.uuid4().hex
        parameters = task.model_dump(mode="json")
        try:
            job = self._queue.add_job(job_id, task.kind, owner, parameters)
        except Exception:
            self._spool.remove_file(job_id)
            raise
        log.info("job queued", job_id=job.id, kind=job.kind)
        self._loop.wake_thread()
        return Job.model_validate(job)

    def cancel_job(self, job_id: str, owner: str | None) -> Job:
        """Request a job's cancellation, and return its current state.

        A queued job ends immediately, a running one shortly, and a finished one is unchanged.
        """
        self._finalize_finished_attempt(self._queue.cancel_job(job_id, owner))
        for attempt in self._attempts.copy().values():
            if attempt.job.id == job_id:
                attempt.cancel_event.set()
        return Job.model_validate(self._queue.get_job(job_id, owner))

    def _schedule_jobs(self) -> float:
        """Renew leases and start due jobs. Return the delay in seconds until the next call."""
        heartbeat_interval_s = min(
            _HEARTBEAT_INTERVAL_S, self._settings.job_lease_s / _MIN_HEARTBEATS_PER_LEASE
        )
        if time.monotonic() - self._renewed_at_s >= heartbeat_interval_s:
            self._renew_leases()
        # Each kind has its own slots, so that a long queue of one kind blocks no other.
        for kind, task_type in TASK_TYPES.items():
            while (owner := self._select_owner(task_type)) and self._start_attempt(kind, owner):
                pass
        return heartbeat_interval_s if self._attempts else POLL_INTERVAL_S

    def _select_owner(self, task_type: type[Task]) -> str | None:
        """Return the owner whose due job of `task_type` should start now, or None.

        Among owners with a due job, select the one with the fewest running jobs. An owner below its
        fair share of slots may exceed the slot count, so that the job reaches the executor, which
        divides the workers between owners.
        """
        running_counts = Counter(
            attempt.job.owner
            for attempt in self._attempts.copy().values()
            if attempt.job.kind == task_type.kind
        )
        slot_count = 1 if task_type.is_exclusive else self._collection.executor.cores
        max_running = slot_count + (0 if task_type.is_exclusive else _MAX_ADDITIONAL_JOBS)
        if running_counts.total() >= max_running:
            return None
        # Reading before claiming keeps an idle server from taking the write lock.
        due_owners = self._queue.list_due_owners(task_type.kind)
        if not due_owners:
            return None
        owner = min(due_owners, key=running_counts.__getitem__)
        fair_share = math.ceil(slot_count / len({owner, *running_counts}))
        if running_counts.total() < slot_count or running_counts[owner] < fair_share:
            return owner
        return None

    def _renew_leases(self) -> None:
        """Renew the lease of every running attempt.

        Interrupt each attempt whose lease was lost or whose job was cancelled.
        """
        if attempts := self._attempts.copy().values():
            heartbeats = [(attempt.job, attempt.progress) for attempt in attempts]
            renewals = self._queue.renew_leases(heartbeats)
            for attempt, is_renewed in zip(attempts, renewals, strict=True):
                if not is_renewed:
                    attempt.cancel_event.set()
        self._renewed_at_s = time.monotonic()

    def _start_attempt(self, kind: str, owner: str) -> bool:
        """Claim a due job and start its thread. Return False if there was none to claim."""
        job = self._queue.claim_job(kind, owner)
        if job is None:
            return False
        attempt = _Attempt(job)
        thread = threading.Thread(target=self._run_attempt, args=(attempt,), name="job")
        self._attempts[thread] = attempt
        thread.start()
        return True

    def _run_attempt(self, attempt: _Attempt) -> None:
        """Execute `attempt` on the current thread, and then free its slot."""
        structlog.contextvars.bind_contextvars(job_id=attempt.job.id, kind=attempt.job.kind)
        try:
            self._finalize_finished_attempt(self._execute_task(attempt))
        except Exception:
            log.exception("job outcome not stored; the job runs again when its lease expires")
        finally:
            del self._attempts[threading.current_thread()]
            self._loop.wake_thread()

    def _execute_task(self, attempt: _Attempt) -> StoredJob | None:
        """Run the task and store its outcome. Return the job, or None if its lease was lost."""
        job = attempt.job
        if job.cancel_requested:
            return self._queue.release_job(job)
        control = Control(
            progress=attempt.set_progress,
            cancel=attempt.cancel_event,
            timeout_s=self._settings.job_timeout_s,
            owner=job.owner,
        )
        upload_path = self._spool.get_path(job.id)
        context = TaskContext(self._collection, job.id, upload_path, job.owner, control)
        try:
            task = TASK_TYPES[job.kind].model_validate(job.parameters)
            result = to_jsonable_python(task.run_operation(context))
        except CancelledError:
            return self._queue.release_job(job)
        except Exception as error:
            return self._record_failure(job, convert_to_problem(error))
        return self._queue.complete_job(job, result)

    def _record_failure(self, job: StoredJob, problem: Problem) -> StoredJob | None:
        """Requeue or fail `job`, and return the updated job.

        The job is requeued if `problem` is transient and attempts remain.
        """
        log.warning("job attempt failed", code=problem.code)
        has_attempts_left = job.failures + 1 < self._settings.job_attempts
        if PROBLEM_TYPES[problem.code].is_transient and has_attempts_left:
            delay = _FIRST_RETRY_DELAY * _RETRY_BACKOFF_FACTOR**job.failures
            return self._queue.retry_job(job, delay)
        return self._queue.fail_job(job, problem.model_dump())

    def _finalize_finished_attempt(self, stored_job: StoredJob | None) -> None:
        """If `stored_job` has finished, count it, remove its upload and send its webhooks."""
        if stored_job is None or stored_job.finished_at is None:
            return
        job = Job.model_validate(stored_job)
        if isinstance(job.result, Run):
            self._metrics.count_run(job.result)
        self._spool.remove_file(job.id)
        self._outbox.wake_senders()
        self._metrics.finished_jobs.labels(job.kind, job.status).inc()
        log.info("job finished", job_id=job.id, kind=job.kind, status=job.status.value)
