"""The task that remeasures the quality of a reference's file. Only a worker imports the decoder."""

from pathlib import Path

from cliptrace.execution.executor import TaskContext
from cliptrace.execution.tasks import PROXY_LIMITS


def measure_quality(source: Path, context: TaskContext) -> bytes | None:
    """Decode `source` with deblocking, and return its serialized `QualityMeasurement`."""
    from cliptrace.media import PROXY_SAMPLING, decode_media

    with decode_media(
        source, PROXY_SAMPLING, limits=PROXY_LIMITS, threads=context.threads, measure_quality=True
    ) as decoding:
        for _ in decoding:
            context.report_progress(decoding.progress)
    return decoding.info.quality
