import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import psutil
import pytest

from cliptrace import Control
from cliptrace.core.errors import (
    CancelledError,
    DiskFullError,
    LimitError,
    TimeLimitError,
    WorkerError,
)
from cliptrace.execution import fair_queue
from cliptrace.execution.executor import Task
from cliptrace.execution.local import executor, worker_process
from cliptrace.execution.local.executor import LocalExecutor
from support import executor_tasks
from support.server import wait_until

IDENTIFY = Task(executor_tasks.identify_worker)


class BlockingTasks:
    """Starts named tasks on `pool`, each of which runs until it is released."""

    def __init__(self, pool, directory, thread_pool):
        self.pool, self.directory, self.thread_pool = pool, directory, thread_pool

    def start_task(self, name, *, background=False, control=None):
        """Submit the task `name`, and return the future of its result."""
        paths = self.directory / name, self.directory / f"{name}-release"
        task = Task(partial(executor_tasks.block_until_released, *paths), background)
        return self.thread_pool.submit(self.pool.run_task, task, control or Control())

    def wait_for_pid(self, name):
        """Wait until the task `name` runs, and return its worker's process id."""
        wait_until((self.directory / name).exists)
        return int((self.directory / name).read_text())

    def release_task(self, name):
        """Let the task `name` return."""
        (self.directory / f"{name}-release").touch()


@pytest.fixture
def pool():
    with LocalExecutor(2, preload=()) as pool:
        yield pool


@pytest.fixture
def blocking_tasks(pool, tmp_path):
    with ThreadPoolExecutor(8) as thread_pool:
        yield BlockingTasks(pool, tmp_path, thread_pool)
        pool.close()


def has_exited(pid):
    """Return whether the process `pid` is gone or is a zombie."""
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_worker_is_reused_and_reports_progress_and_errors(pool):
    first_pid, _ = pool.run_task(IDENTIFY, Control())
    fractions = []
    pool.run_task(Task(executor_tasks.report_progress_steps), Control(progress=fractions.append))
    with pytest.raises(LimitError, match="Too long"):
        pool.run_task(Task(executor_tasks.raise_limit_error), Control())
    assert fractions == [0.25, 0.5, 1.0]
    assert pool.run_task(IDENTIFY, Control())[0] == first_pid != os.getpid()


def test_a_task_gets_the_idle_cores(pool, blocking_tasks):
    assert pool.run_task(IDENTIFY, Control())[1] == 2
    blocking_tasks.start_task("other")
    blocking_tasks.wait_for_pid("other")
    assert pool.run_task(IDENTIFY, Control())[1] == 1
    assert pool.run_task(Task(executor_tasks.identify_worker, threads=2), Control())[1] == 2


@pytest.mark.parametrize(
    ("task", "control", "error", "message"),
    [
        (Task(executor_tasks.kill_worker), Control(), WorkerError, "died"),
        (
            Task(executor_tasks.raise_unexpected_error),
            Control(),
            WorkerError,
            r"unexpected KeyError\.$",
        ),
        (
            Task(executor_tasks.report_progress_forever),
            Control(timeout_s=0.1),
            TimeLimitError,
            "limit of 0.1 s",
        ),
        (
            Task(executor_tasks.block_without_progress, stall_timeout_s=0.1),
            Control(),
            TimeLimitError,
            "no progress",
        ),
    ],
)
def test_a_failing_task_does_not_affect_other_tasks(
    pool, blocking_tasks, task, control, error, message
):
    other_task = blocking_tasks.start_task("other")
    pid = blocking_tasks.wait_for_pid("other")
    with pytest.raises(error, match=message):
        pool.run_task(task, control)
    assert pool.run_task(IDENTIFY, Control())[0] != pid
    blocking_tasks.release_task("other")
    assert other_task.result() == pid


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_in_a_worker_raises_disk_full_error(pool):
    with pytest.raises(DiskFullError):
        pool.run_task(Task(executor_tasks.write_to_full_device), Control())


def test_cancellation_stops_running_and_queued_tasks(blocking_tasks):
    cancel = threading.Event()
    tasks = [blocking_tasks.start_task(name, control=Control(cancel=cancel)) for name in "ab"]
    pids = [blocking_tasks.wait_for_pid(name) for name in "ab"]
    tasks.append(blocking_tasks.start_task("c", control=Control(cancel=cancel)))
    cancel.set()
    assert all(isinstance(task.exception(), CancelledError) for task in tasks)
    assert all(map(has_exited, pids))


def test_close_kills_running_tasks_and_rejects_new_ones(pool, blocking_tasks):
    task, pid = blocking_tasks.start_task("a"), blocking_tasks.wait_for_pid("a")
    pool.close()
    assert isinstance(task.exception(), CancelledError)
    assert has_exited(pid)
    with pytest.raises(CancelledError):
        pool.run_task(IDENTIFY, Control())


def test_indexing_cannot_starve_searches(pool, blocking_tasks):
    for name in ("add1", "add2", "search1"):
        blocking_tasks.start_task(name, background=name.startswith("add"))
        blocking_tasks.wait_for_pid(name)
    blocking_tasks.start_task("add3", background=True)
    wait_until(lambda: pool._background_queue.waiting)
    blocking_tasks.start_task("search2")
    wait_until(lambda: pool._search_queue.waiting)
    blocking_tasks.release_task("add1")
    assert blocking_tasks.wait_for_pid("search2") == blocking_tasks.wait_for_pid("add1")
    assert not (blocking_tasks.directory / "add3").exists()


def test_a_free_worker_goes_to_the_owner_with_the_fewest_running_tasks(
    pool, blocking_tasks, monkeypatch
):
    monkeypatch.setattr(fair_queue, "LONG_TASK_S", 3600)
    for name in ("a1", "a2"):
        blocking_tasks.start_task(name, control=Control(owner="a"))
        blocking_tasks.wait_for_pid(name)
    for waiting_count, name in enumerate(("a3", "b1"), start=1):
        blocking_tasks.start_task(name, control=Control(owner=name[0]))
        wait_until(lambda count=waiting_count: len(pool._search_queue.waiting) == count)
    blocking_tasks.release_task("a1")
    assert blocking_tasks.wait_for_pid("b1") == blocking_tasks.wait_for_pid("a1")
    assert not (blocking_tasks.directory / "a3").exists()


def test_long_searches_block_neither_other_owners_nor_indexing(pool, blocking_tasks, monkeypatch):
    monkeypatch.setattr(fair_queue, "LONG_TASK_S", 0)
    monkeypatch.setattr(executor, "MAX_ADDITIONAL_WORKERS", 1)
    names, tasks = ("a1", "a2", "b1", "add"), []
    for name in names:
        tasks.append(
            blocking_tasks.start_task(
                name, background=name == "add", control=Control(owner=name[0])
            )
        )
        blocking_tasks.wait_for_pid(name)
    tasks.append(blocking_tasks.thread_pool.submit(pool.run_task, IDENTIFY, Control(owner="c")))
    wait_until(lambda: pool._search_queue.waiting)  # The one additional worker is in use.
    for name in names:
        blocking_tasks.release_task(name)
    for task in tasks:
        task.result()
    assert (
        sum(not has_exited(blocking_tasks.wait_for_pid(name)) for name in names) == pool.cores + 1
    )


def test_a_worker_that_died_while_idle_is_replaced(pool):
    pid, _ = pool.run_task(IDENTIFY, Control())
    os.kill(pid, signal.SIGKILL)
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    assert pool.run_task(IDENTIFY, Control())[0] != pid


def test_compilation_is_reported_and_excluded_from_the_timeout():
    notices = []
    with LocalExecutor(1, preload=["numba"]) as pool:
        control = Control(timeout_s=0.5, on_compile=lambda: notices.append("compiling"))
        assert pool.run_task(Task(executor_tasks.compile_slow_kernel), control) == 7
    assert notices == ["compiling"]


def test_a_script_needs_no_main_guard_and_its_workers_exit_with_it(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import functools, pathlib, sys\n"
        f"sys.path.append({str(Path(executor_tasks.__file__).parents[1])!r})\n"
        "from cliptrace import Control\n"
        "from cliptrace.execution.executor import Task\n"
        "from cliptrace.execution.local.executor import LocalExecutor\n"
        "from support.executor_tasks import block_until_released\n"
        "paths = pathlib.Path('pid'), pathlib.Path('never')\n"
        "task = Task(functools.partial(block_until_released, *paths))\n"
        "LocalExecutor(preload=()).run_task(task, Control())\n"
    )
    with subprocess.Popen([sys.executable, script], cwd=tmp_path) as parent:
        wait_until((tmp_path / "pid").exists)
        parent.kill()
    assert wait_until(partial(has_exited, int((tmp_path / "pid").read_text())))


def test_workers_get_no_secrets_and_use_the_fallback_cache_only_if_needed(tmp_path, monkeypatch):
    monkeypatch.setenv("CLIPTRACE_ADMIN_KEY", "secret")
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    assert not {"CLIPTRACE_ADMIN_KEY", "NUMBA_CACHE_DIR"} & set(
        worker_process.build_worker_environment(tmp_path)
    )
    monkeypatch.setattr(os, "access", lambda *_: False)
    assert worker_process.build_worker_environment(tmp_path)["NUMBA_CACHE_DIR"] == str(tmp_path)


def test_a_worker_ignores_sigterm(blocking_tasks):
    task = blocking_tasks.start_task("first")
    os.kill(pid := blocking_tasks.wait_for_pid("first"), signal.SIGTERM)
    blocking_tasks.release_task("first")
    task.result()
    assert not has_exited(pid)
