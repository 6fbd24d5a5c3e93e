"""A real `cliptrace serve` process on a free loopback port, for tests and benchmarks."""

import contextlib
import json
import os
import secrets
import subprocess
import sys
import time
from pathlib import Path

import httpx
import psutil

COMMAND = [sys.executable, "-m", "cliptrace_service"]
# Long enough for a first start, which compiles, on a busy machine. Only failures wait this long.
TIMEOUT_S = 240


def wait_until(condition, timeout_s=TIMEOUT_S):
    """Poll `condition()` and return its first true value. Fail after `timeout_s` seconds."""
    deadline_s = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline_s, f"the condition is false after {timeout_s} s"
        time.sleep(0.05)
    return value


class Client(httpx.Client):
    """An HTTP client with shortcuts for the API's uploads, jobs and lists."""

    def upload_file(self, route, file, *, name=None, **options):
        """POST a path or bytes as the form field `file`, and return the response."""
        content = file.read_bytes() if isinstance(file, Path) else file
        name = name or getattr(file, "name", "clip.mp4")
        return self.post(route, files={"file": (name, content)}, **options)

    def search_file(self, file, **parameters):
        """Search for `file` with the query `parameters`, and return the response."""
        return self.upload_file("/v1/search", file, params=parameters)

    def add_reference(self, file, **fields):
        """Upload `file` as a reference with the form `fields`, and return the response."""
        return self.upload_file("/v1/references", file, data=fields)

    def wait_for_job_state(self, accepted_response, condition):
        """Poll the job of a 202 response until `condition(job)` is true, and return the job."""
        assert accepted_response.status_code == 202, accepted_response.text

        def poll_job():
            job = self.get(accepted_response.headers["location"]).raise_for_status().json()
            return condition(job) and job

        return wait_until(poll_job)

    def wait_for_job(self, accepted_response):
        """Poll the job of a 202 response until it has finished, and return the job."""
        return self.wait_for_job_state(accepted_response, lambda job: job["finished_at"])

    def list_items(self, route, **parameters):
        """Return the items of every page of `route`."""
        page = self.get(route, params=parameters).raise_for_status().json()
        cursor = page["next_cursor"]
        later_items = self.list_items(route, **parameters | {"cursor": cursor}) if cursor else []
        return page["items"] + later_items


class Server:
    """A server on the directory `data`, running for the duration of a `with` block.

    `settings` become CLIPTRACE_* variables. A restart keeps the port and appends to the log.
    """

    def __init__(self, data, *arguments, descriptor_limit=None, **settings):
        self.data = Path(data)
        self.log = self.data.with_name(f"{self.data.name}.log")
        self.settings = {"admin_key": secrets.token_urlsafe(), **settings}
        self.port = 0
        self._arguments = arguments
        self._launcher = (
            ["sh", "-c", f'ulimit -n {descriptor_limit} && exec "$@"', "sh"]
            if descriptor_limit
            else []
        )
        self._clients = contextlib.ExitStack()

    def __enter__(self):
        self.log.unlink(missing_ok=True)  # An earlier server's log would name the wrong port.
        try:
            self.start_process()
            self.admin = self.create_client(self.settings["admin_key"])
            self.wait_until_ready()
        except BaseException:
            self.kill_process()
            raise
        return self

    def __exit__(self, *_):
        self._clients.close()
        self.kill_process()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def environment(self):
        setting_variables = {
            f"CLIPTRACE_{name.upper()}": str(value) for name, value in self.settings.items()
        }
        inherited = {name: value for name, value in os.environ.items() if "CLIPTRACE_" not in name}
        return (
            inherited
            | setting_variables
            | {"CLIPTRACE_DATA": str(self.data), "no_proxy": "127.0.0.1"}
        )

    def start_process(self):
        """Start the server. On the first start, wait for its log to name the port."""
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [*self._launcher, *COMMAND, "serve", *self._arguments, "--port", str(self.port)],
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        if not self.port:
            log_events = wait_until(
                lambda: self._assert_running() and self.read_log_events("listening")
            )
            self.port = httpx.URL(log_events[-1]["url"]).port

    def wait_until_ready(self):
        """Wait until /health returns 200. Fail if the server exits."""

        def is_healthy():
            with contextlib.suppress(httpx.TransportError):
                return self.admin.get("/health").is_success

        wait_until(lambda: self._assert_running() and is_healthy())

    def stop_process(self):
        """Send SIGTERM, wait, and return the exit status."""
        self.process.terminate()
        return self.process.wait(TIMEOUT_S)

    def kill_process(self, *, include_workers=True):
        """Send SIGKILL to the server and, with `include_workers`, to its descendants."""
        workers = self.list_children() if include_workers and self.process.poll() is None else []
        self.process.kill()
        self.process.wait()
        for worker in workers:
            with contextlib.suppress(psutil.NoSuchProcess):
                worker.kill()

    def list_children(self):
        """Return all descendant processes of the server."""
        return psutil.Process(self.process.pid).children(recursive=True)

    def list_readers(self, upload):
        """Return the worker processes that have the file `upload` open."""
        readers = []
        for child in self.list_children():
            with contextlib.suppress(psutil.Error):
                if any(upload.name in file.path for file in child.open_files()):
                    readers.append(child)
        return readers

    def run_command(self, *arguments):
        """Run a `cliptrace` command on the server's data directory, and return its result."""
        return subprocess.run(
            [*COMMAND, *map(str, arguments)], env=self.environment, capture_output=True, text=True
        )

    def create_client(self, key=None):
        """Return a client that sends `key`, if given. It is closed with the server."""
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        client = Client(base_url=self.url, headers=headers, timeout=TIMEOUT_S, trust_env=False)
        return self._clients.enter_context(client)

    def read_log_events(self, name):
        """Return the complete JSON log lines whose `event` is `name`, parsed."""
        lines = self.log.read_text().splitlines(keepends=True)
        events = (json.loads(line) for line in lines if line[0] == "{" and line.endswith("}\n"))
        return [event for event in events if event["event"] == name]

    def list_uploads(self):
        """Return the paths of the spooled uploads."""
        return list((self.data / "uploads").iterdir())

    def _assert_running(self):
        """Assert that the server process is running, and return True.

        The assertion message is the server's log.
        """
        assert self.process.poll() is None, self.log.read_text()
        return True
