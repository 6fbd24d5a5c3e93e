"""The server's Prometheus metrics."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from cliptrace import Collection
from cliptrace.core.records import Run
from cliptrace.operations.backlog import count_backlog

_LATENCY_BUCKETS_S = (0.005, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300)


class Metrics:
    """This server's counters, and the catalog's sizes, which are read at each scrape."""

    def __init__(self, collection: Collection) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        registry.register(_CatalogCollector(collection))
        self.requests = Counter(
            "cliptrace_http_requests",
            "Completed HTTP requests.",
            ["method", "route", "status"],
            registry=registry,
        )
        self.request_seconds = Histogram(
            "cliptrace_http_request_seconds",
            "Time from a request's headers to the end of its response.",
            ["method", "route"],
            buckets=_LATENCY_BUCKETS_S,
            registry=registry,
        )
        self.in_progress = Gauge(
            "cliptrace_in_progress", "Requests that hold a slot.", ["queue"], registry=registry
        )
        self.connections = Gauge(
            "cliptrace_connections", "Open client connections.", registry=registry
        )
        self.dropped_connections = Counter(
            "cliptrace_connections_dropped",
            "Connections closed by a timeout or by eviction.",
            ["reason"],
            registry=registry,
        )
        self.finished_jobs = Counter(
            "cliptrace_jobs_finished", "Finished jobs.", ["kind", "status"], registry=registry
        )
        self.webhook_attempts = Counter(
            "cliptrace_webhook_attempts", "Webhook attempts.", ["outcome"], registry=registry
        )
        self._searches = Counter(
            "cliptrace_searches", "Completed searches.", ["outcome"], registry=registry
        )
        self._stage_seconds = Counter(
            "cliptrace_search_cpu_seconds", "CPU time of searches.", ["stage"], registry=registry
        )

    def count_run(self, run: Run) -> None:
        """Count `run` by outcome, and add its CPU time to each stage's counter."""
        self._searches.labels("match" if run.matches else "no_match").inc()
        for stage, seconds in run.timings.items():
            if stage != "elapsed":  # This is wall-clock time, not a stage's CPU time.
                self._stage_seconds.labels(stage).inc(seconds)


class _CatalogCollector(Collector):
    """Reports the sizes of the collection and of its queues as gauges."""

    def __init__(self, collection: Collection) -> None:
        self._collection = collection

    def collect(self) -> Iterator[GaugeMetricFamily]:
        summary = self._collection.summary()
        backlog = count_backlog(self._collection.catalog)
        for name, description, value in (
            ("references", "References in the collection.", summary.references),
            ("reference_seconds", "Total duration of the references.", summary.hours * 3600),
            ("segments", "Index segments.", summary.segments),
            ("index_bytes", "Total size of the index segments.", summary.index_bytes),
            ("jobs_unfinished", "Jobs queued or running.", backlog.unfinished_job_count),
            ("webhooks_pending", "Webhooks not yet delivered.", backlog.pending_delivery_count),
        ):
            yield GaugeMetricFamily(f"cliptrace_{name}", description, value)
