"""Builds the webhook events of runs and jobs, and queues them for every configured URL."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from cliptrace.core.records import Run
from cliptrace.operations.jobs import StoredJob
from cliptrace.operations.webhook_deliveries import DeliveryQueue, WebhookMessage
from cliptrace_service.jobs.schemas import Event, Job
from cliptrace_service.jobs.webhooks import WebhookSender
from cliptrace_service.metrics import Metrics
from cliptrace_service.settings import Settings


class Outbox:
    """Owns one `WebhookSender` for each of `settings.webhook_urls`."""

    def __init__(self, settings: Settings, queue: DeliveryQueue, metrics: Metrics) -> None:
        secret = settings.webhook_secret.get_secret_value() if settings.webhook_secret else ""
        self._queue = queue
        self._senders = [
            WebhookSender(str(url), secret, queue, metrics) for url in set(settings.webhook_urls)
        ]

    @contextmanager
    def run_senders(self) -> Iterator[None]:
        """Deliver the queued events during the `with` block."""
        with ExitStack() as stack:
            for sender in self._senders:
                stack.enter_context(sender.loop)
            yield

    def wake_senders(self) -> None:
        """Make every sender check its queue now."""
        for sender in self._senders:
            sender.loop.wake_thread()

    def publish_run(self, run: Run) -> None:
        """Queue and send the events of a synchronous search."""
        if messages := self._build_event_messages(_build_run_events(run)):
            self._queue.enqueue_messages(messages)
            self.wake_senders()

    def build_job_messages(self, finished_job: StoredJob) -> list[WebhookMessage]:
        """Return the messages for `finished_job`. Call `wake_senders` once they are committed."""
        job = Job.model_validate(finished_job)
        events = [Event(type="job.finished", data=job)]
        if isinstance(job.result, Run):
            events += _build_run_events(job.result)
        return self._build_event_messages(events)

    def _build_event_messages(self, events: Sequence[Event]) -> list[WebhookMessage]:
        """Return one `WebhookMessage` per event in `events` and webhook endpoint."""
        return [
            WebhookMessage(sender.endpoint, event.model_dump_json())
            for event in events
            for sender in self._senders
        ]


def _build_run_events(run: Run) -> list[Event]:
    """Return the `run.matched` event of `run`, or no event if it has no matches."""
    return [Event(type="run.matched", data=run)] if run.matches else []
