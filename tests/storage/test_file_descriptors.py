"""File descriptor exhaustion is reported as a resource error, not as a fault of the file."""

import resource
from contextlib import contextmanager

import pytest

from cliptrace import CliptraceError, Control
from cliptrace.execution.local.executor import LocalExecutor
from cliptrace.index.codebooks import load_model
from cliptrace.index.segment import open_segment
from cliptrace.index.shipped_model import SHIPPED_MODEL
from cliptrace.operations.maintenance import integrity


@contextmanager
def exhaust_descriptors():
    """Set the soft limit on open files to 0 for the duration of the block."""
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


@pytest.mark.parametrize(
    "operation",
    [
        open_segment,
        load_model,
        lambda path: integrity.find_file_problem(path, "0" * 64),
        lambda path: integrity.compute_input_checksum(path, Control()),
        lambda _path: LocalExecutor(1, preload=()).start_workers(),
    ],
)
def test_error_names_the_descriptor_limit(operation, tmp_path):
    (path := tmp_path / "file").symlink_to(SHIPPED_MODEL)
    with (
        pytest.raises(CliptraceError, match="limit of 0 open files") as raised,
        exhaust_descriptors(),
    ):
        operation(path)
    assert raised.value.code == "resource_exhausted"
