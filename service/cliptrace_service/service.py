"""The components of one server, and their lifecycle."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from functools import partial

import structlog

from cliptrace import Collection
from cliptrace.core.control import Control
from cliptrace.core.errors import CancelledError
from cliptrace.core.records import Run
from cliptrace.operations.jobs import JobQueue
from cliptrace.operations.webhook_deliveries import DeliveryQueue
from cliptrace_service.capacity import Capacity
from cliptrace_service.jobs.cleanup import run_cleanup
from cliptrace_service.jobs.loop import BackgroundLoop
from cliptrace_service.jobs.outbox import Outbox
from cliptrace_service.jobs.runner import JobRunner
from cliptrace_service.jobs.tasks import SearchTask, TaskContext
from cliptrace_service.metrics import Metrics
from cliptrace_service.settings import Settings
from cliptrace_service.slots import SlotPool
from cliptrace_service.spool import Spool, SpooledFile

log = structlog.stdlib.get_logger(__name__)

# The delay after a failed warm-up, such as when the cluster has no workers yet.
_WARM_UP_RETRY_DELAY_S = 10


class Service:
    """The state that all requests share. `is_ready` is set once the workers have warmed up."""

    def __init__(self, collection: Collection, settings: Settings, capacity: Capacity) -> None:
        self.collection = collection
        self.settings = settings
        self.capacity = capacity
        self.metrics = metrics = Metrics(collection)
        self.spool = Spool(collection.directory.uploads, settings.min_free_space)
        self.search_slots = SlotPool("searches", capacity.max_searches, metrics.in_progress)
        self.upload_slots = SlotPool("uploads", capacity.max_uploads, metrics.in_progress)
        self.is_ready = False
        self._outbox = Outbox(settings, DeliveryQueue(collection.catalog), metrics)
        self.job_queue = JobQueue(
            collection.catalog,
            max_jobs_per_owner=settings.max_queued_jobs,
            lease_duration=timedelta(seconds=settings.job_lease_s),
            build_messages=self._outbox.build_job_messages,
        )
        self.job_runner = JobRunner(
            collection, settings, self.job_queue, self.spool, self._outbox, metrics
        )

    @contextmanager
    def run_background_threads(self) -> Iterator[None]:
        """Run the warm-up, the cleanup, the webhook senders and the jobs during the block."""
        cleanup_step = partial(
            run_cleanup, self.collection, self.job_queue, self.spool, self.settings.retention
        )
        with ExitStack() as stack:
            stop_event = threading.Event()
            stack.callback(stop_event.set)
            threading.Thread(target=self._warm_up_workers, args=(stop_event,), daemon=True).start()
            stack.enter_context(BackgroundLoop("cleanup", cleanup_step))
            stack.enter_context(self._outbox.run_senders())
            stack.enter_context(self.job_runner.run_jobs())
            yield

    def run_search(
        self, task: SearchTask, upload: SpooledFile, owner: str, cancel_event: threading.Event
    ) -> Run:
        """Search for `upload` synchronously, without storing a job, and return the run."""
        timeout_s = self.settings.search_timeout_s
        control = Control(cancel=cancel_event, timeout_s=timeout_s, owner=owner)
        run = task.run_operation(TaskContext(self.collection, None, upload.path, owner, control))
        self.metrics.count_run(run)
        self._outbox.publish_run(run)
        return run

    def _warm_up_workers(self, stop_event: threading.Event) -> None:
        """Warm up the collection and set `is_ready`. Retry until `stop_event` is set."""
        log.info("loading; the first start after an install compiles for up to a minute")
        while not stop_event.is_set():
            try:
                self.collection.warm_up()
            except CancelledError:
                return
            except Exception:
                log.exception("not ready")
                stop_event.wait(_WARM_UP_RETRY_DELAY_S)
            else:
                self.is_ready = True
                log.info("ready")
                return
