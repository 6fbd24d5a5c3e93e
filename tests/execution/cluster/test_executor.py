import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psutil
import pytest

from cliptrace import Control
from cliptrace.cluster import connect
from cliptrace.core.errors import (
    CancelledError,
    ConflictError,
    LimitError,
    TimeLimitError,
    WorkerError,
)
from cliptrace.execution.executor import Task
from support import executor_tasks
from support.server import wait_until


@pytest.fixture
def executor(cluster, tmp_path):
    with connect(cluster.address, tmp_path, spare_thread=True) as executor:
        yield executor


@pytest.fixture
def thread_pool(tmp_path):
    with ThreadPoolExecutor() as thread_pool:
        yield thread_pool
        (tmp_path / "release").touch()


def create_blocking_task(tmp_path, name, **options):
    """Return a task that creates the file `name`, and runs until the file "release" exists."""
    return Task(
        partial(executor_tasks.block_until_released, tmp_path / name, tmp_path / "release"),
        **options,
    )


def test_a_failing_task_does_not_kill_its_dask_worker(cluster, executor):
    for function, error in [
        (executor_tasks.raise_limit_error, LimitError),
        (executor_tasks.kill_worker, WorkerError),
    ]:
        with pytest.raises(error):
            executor.run_task(Task(function), Control())
    fractions = []
    with pytest.raises(TimeLimitError):
        executor.run_task(
            Task(executor_tasks.report_progress_forever), Control(fractions.append, timeout_s=1.5)
        )
    assert set(fractions) == {0.5}
    process_id, thread_count = executor.run_task(
        Task(executor_tasks.identify_worker, threads=9), Control()
    )
    assert psutil.Process(process_id).ppid() in {worker.pid for worker in cluster.workers}
    assert (thread_count, executor.cores) == (1, 2)
    assert [worker.poll() for worker in cluster.workers] == [None, None]


@pytest.mark.parametrize("trigger", ["cancel", "close"])
def test_an_abandoned_task_is_killed(executor, thread_pool, tmp_path, trigger):
    cancel = threading.Event()
    running = thread_pool.submit(
        executor.run_task, create_blocking_task(tmp_path, "started"), Control(cancel=cancel)
    )
    wait_until((tmp_path / "started").exists)
    cancel.set() if trigger == "cancel" else executor.close()
    assert isinstance(running.exception(), CancelledError)
    wait_until(lambda: not psutil.pid_exists(int((tmp_path / "started").read_text())))


def test_a_file_that_changes_while_queued_raises_conflict_error(executor, thread_pool, tmp_path):
    (input_path := tmp_path / "growing").touch()
    for name in ("first", "second"):
        thread_pool.submit(executor.run_task, create_blocking_task(tmp_path, name), Control())
        wait_until((tmp_path / name).exists)
    waiting = thread_pool.submit(
        executor.run_task, Task(executor_tasks.identify_worker, input_path=input_path), Control()
    )
    wait_until(lambda: len(executor._connection._event_queues) == 3)
    input_path.write_text("more")
    (tmp_path / "release").touch()
    assert isinstance(waiting.exception(), ConflictError)


def test_background_tasks_leave_a_thread_for_searches(executor, thread_pool, tmp_path):
    names = ["first", "second"]
    tasks = [create_blocking_task(tmp_path, name, background=True) for name in names]
    running = [thread_pool.submit(executor.run_task, task, Control()) for task in tasks]
    wait_until(lambda: any((tmp_path / name).exists() for name in names))
    executor.run_task(Task(executor_tasks.identify_worker), Control())
    assert sum((tmp_path / name).exists() for name in names) == 1
    (tmp_path / "release").touch()
    assert all(future.result() for future in running)


def test_one_owner_leaves_a_thread_for_other_owners(executor, thread_pool, tmp_path):
    for name in "ab":
        thread_pool.submit(
            executor.run_task, create_blocking_task(tmp_path, name), Control(owner="busy")
        )
    wait_until(lambda: any((tmp_path / name).exists() for name in "ab"))
    other = thread_pool.submit(
        executor.run_task, Task(executor_tasks.identify_worker), Control(owner="other")
    )
    assert other.result(timeout=60)
    assert sum((tmp_path / name).exists() for name in "ab") == 1
