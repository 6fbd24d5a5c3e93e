"""A real Dask scheduler and workers, started with the stock commands, on loopback only."""

import contextlib
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import psutil

from support.server import wait_until

LOOPBACK_OPTIONS = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]


def find_closed_port():
    """Return a loopback port on which nothing listens."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Cluster:
    """A scheduler and `workers` single-threaded workers, which log to files in `directory`.

    `environment` is added to that of every process.
    """

    def __init__(
        self,
        directory,
        workers=2,
        *,
        protocol="tcp",
        nanny=False,
        environment=(),
        python=sys.executable,
    ):
        self._python = python
        self.workers = []
        self.address = f"{protocol}://127.0.0.1:0"
        self._directory, self._worker_count, self._protocol = Path(directory), workers, protocol
        self._nanny_option = "--nanny" if nanny else "--no-nanny"
        self.python_path = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])
        self._environment = {"PYTHONPATH": self.python_path, **dict(environment)}
        self._processes = []

    def __enter__(self):
        try:
            self.start_scheduler()
            self.replace_dead_workers()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in self._processes:
            kill_process_tree(process)

    def start_scheduler(self):
        """Start the scheduler and wait until it listens. A restart uses the same port."""
        options = ["--port", self.address.rpartition(":")[2], "--protocol", self._protocol]
        self.scheduler = self._start_process("scheduler", *options)
        self.address = _wait_for_log_line(self.scheduler, r"Scheduler at: +(\S+)")

    def replace_dead_workers(self):
        """Start workers until the configured number are alive."""
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        self.workers += self.add_workers(self._worker_count - len(self.workers))

    def add_workers(self, count, **environment):
        """Start `count` workers, wait until they have registered, and return their processes."""
        options = ["--nthreads", "1", self._nanny_option, "--local-directory", self._directory]
        workers = [
            self._start_process("worker", self.address, *options, **environment)
            for _ in range(count)
        ]
        for worker in workers:
            worker.address = _wait_for_log_line(worker, r"Start worker at: +(\S+)")
            _wait_for_log_line(worker, "(Registered to)")
        return workers

    def find_worker(self, predicate):
        """Return a worker with a descendant `psutil.Process` that meets `predicate`, or None."""
        for worker in self.workers:
            with contextlib.suppress(psutil.Error, OSError):
                if any(map(predicate, psutil.Process(worker.pid).children(recursive=True))):
                    return worker
        return None

    def _start_process(self, role, *arguments, **environment):
        """Start `dask ROLE ARGUMENTS`, and return the process, with its `log_path` set."""
        log_path = self._directory / f"{role}{len(self._processes)}.log"
        with log_path.open("wb") as file:
            process = subprocess.Popen(
                [self._python, "-m", "dask", role, *arguments, *LOOPBACK_OPTIONS],
                env=os.environ | self._environment | environment,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
            )
        process.log_path = log_path
        self._processes.append(process)
        return process


def kill_process_tree(process):
    """Send SIGKILL to `process` and its descendants, to simulate the loss of a host."""
    children = psutil.Process(process.pid).children(True) if process.poll() is None else []
    process.kill()
    process.wait()
    for child in children:
        with contextlib.suppress(psutil.NoSuchProcess):
            child.kill()


def _wait_for_log_line(process, pattern):
    """Wait until `process` has logged a full line that matches `pattern`, and return group 1."""

    def search_log():
        text = process.log_path.read_text()
        assert process.poll() is None, text
        return re.search(pattern + r"[^\n]*\n", text)

    return wait_until(search_log)[1]
