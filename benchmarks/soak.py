"""Load a real server on loopback, and check every response. Requires the `test` extra.

    python benchmarks/soak.py kills --count 100     # SIGKILL at random times
    python benchmarks/soak.py load --seconds 600    # 32 clients, and the server's memory

Clients mix searches, search jobs, adds, deletes and invalid files, on synthetic footage. At the end
the collection must hold exactly the acknowledged references, and `cliptrace check` must pass.
"""

import argparse
import contextlib
import itertools
import random
import shutil
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.footage import write_video
from support.server import Server, wait_until

REFERENCE_S, EXCERPT_START_S, EXCERPT_S = 7, 2, 4
# A client deletes its oldest reference beyond this many, so that the collection's size is constant.
MAX_REFERENCES_PER_CLIENT = 2
MAX_MEMORY_GROWTH = 1.15
MEMORY_SAMPLE_COUNT = 40
RETRY_TIMEOUT_S = 900
INTERRUPTED = "interrupted requests"


@dataclass
class UploadedReference:
    """A reference that a client has added, and an excerpt of it to search for."""

    name: str
    id: str
    excerpt: bytes
    # False after a repeated upload, whose second job may still run and would undo a delete.
    is_deletable: bool


class SoakClient:
    """One client, which tracks the references that the server must hold for it."""

    def __init__(
        self,
        server: Server,
        seeds: Iterator[int],
        rng: random.Random,
        directory: Path,
        *,
        expects_kills: bool,
    ) -> None:
        self.references: list[UploadedReference] = []
        self.counts: Counter[str] = Counter()
        self._http = server.create_client(server.settings["admin_key"])
        self._recently_deleted: list[UploadedReference] = []
        self._seeds, self._rng, self._directory = seeds, rng, directory
        self._expects_kills = expects_kills

    def run_actions(self, stop: threading.Event) -> None:
        """Run random actions until `stop` is set. On failure, set `stop` to end all clients."""
        weights: dict[Callable[[], None], int] = {
            self.search_excerpt: 10,
            self.run_search_job: 2,
            self.add_reference: 3,
            self.send_invalid_file: 2,
        }
        try:
            self.add_reference()
            while not stop.is_set():
                (action,) = self._rng.choices(list(weights), list(weights.values()))
                action()
        finally:
            stop.set()

    def add_reference(self) -> None:
        """Upload a new reference, and delete the oldest deletable one if over the limit.

        The limit is `MAX_REFERENCES_PER_CLIENT` deletable references.
        """
        seed = next(self._seeds)
        name, content = f"film{seed}.mp4", self._encode_video(seed, REFERENCE_S, 0)
        excerpt = self._encode_video(seed, EXCERPT_S, EXCERPT_START_S)
        interruptions = self.counts[INTERRUPTED]
        accepted = self._send_request(
            lambda: self._http.upload_file("/v1/references", content, name=name)
        )
        is_deletable = self.counts[INTERRUPTED] == interruptions
        reference_id = self._wait_for_result(accepted)["reference"]["id"]
        self.references.append(UploadedReference(name, reference_id, excerpt, is_deletable))
        self.counts["adds"] += 1
        deletable = [reference for reference in self.references if reference.is_deletable]
        if len(deletable) > MAX_REFERENCES_PER_CLIENT:
            self.delete_reference(deletable[0])

    def delete_reference(self, reference: UploadedReference) -> None:
        """Delete `reference`, and assert that its excerpt matches only before the deletion."""
        self.search_excerpt(reference)
        interruptions = self.counts[INTERRUPTED]
        route = f"/v1/references/{reference.id}"
        status = self._send_request(lambda: self._http.delete(route)).status_code
        assert status == 204 or (status == 404 and self.counts[INTERRUPTED] > interruptions), status
        self.references.remove(reference)
        self._recently_deleted = [*self._recently_deleted[-1:], reference]
        self.counts["deletes"] += 1
        self.search_excerpt(reference)

    def search_excerpt(self, reference: UploadedReference | None = None) -> None:
        """Search for the excerpt of `reference`, and assert the expected matches.

        If `reference` is None, use a random current or recently deleted reference.
        """
        target = reference or self._rng.choice(self.references + self._recently_deleted)
        response = self._send_request(lambda: self._http.search_file(target.excerpt))
        assert response.status_code == 200, response.text
        self._assert_matches(response.json(), target)

    def run_search_job(self) -> None:
        """Search for a random reference's excerpt in a job, and assert the expected match."""
        target = self._rng.choice(self.references)
        accepted = self._send_request(lambda: self._http.search_file(target.excerpt, wait=False))
        self._assert_matches(self._wait_for_result(accepted), target)

    def send_invalid_file(self) -> None:
        """Search for an empty, text or truncated file, and assert that it is rejected."""
        content = self._rng.choice([b"", b"notes\n" * 999, self.references[0].excerpt[:40]])
        response = self._send_request(lambda: self._http.search_file(content))
        assert response.json()["code"] == "unreadable_media", response.text
        self.counts["invalid files"] += 1

    def _assert_matches(self, run: dict[str, Any], reference: UploadedReference) -> None:
        """Assert that the only match in `run` locates the excerpt in `reference`.

        If `reference` has been deleted, assert that `run` has no matches.
        """
        context = reference.name, run
        actual_ids = [match["reference"]["id"] for match in run["matches"]]
        assert actual_ids == ([reference.id] if reference in self.references else []), context
        for match in run["matches"]:
            assert abs(match["query_end"] - match["query_start"] - EXCERPT_S) < 1, context
            offset_s = match["reference_start"] - match["query_start"]
            assert abs(offset_s - EXCERPT_START_S) < 0.5, context
        self.counts["searches"] += 1

    def _wait_for_result(self, accepted: httpx.Response) -> Any:
        """Return the result of the job that a 202 response names, which must succeed."""
        job = self._send_request(lambda: self._http.wait_for_job(accepted))
        assert job["status"] == "succeeded", job
        return job["result"]

    def _send_request(self, request: Callable[[], Any]) -> Any:
        """Return the result of `request`, retrying after a 429 or an expected connection error."""

        def try_request() -> Any:
            try:
                response = request()
            except httpx.TransportError as error:
                if not self._expects_kills or isinstance(error, httpx.TimeoutException):
                    raise
                self.counts[INTERRUPTED] += not isinstance(error, httpx.ConnectError)
                time.sleep(0.2)
                return None
            if getattr(response, "status_code", None) == 429:
                self.counts["overloads"] += 1
                time.sleep(int(response.headers["retry-after"]))
                return None
            return response

        return wait_until(try_request, timeout_s=RETRY_TIMEOUT_S)

    def _encode_video(self, seed: int, duration_s: float, start_s: float) -> bytes:
        """Return an MP4 of an interval of the synthetic footage with `seed`."""
        path: Path = write_video(self._directory / f"{seed}.mp4", seed, duration_s, start_s=start_s)
        content = path.read_bytes()
        path.unlink()
        return content


def run_kill_loop(server: Server, args: argparse.Namespace, stop: threading.Event) -> None:
    """Kill and restart the server `args.count` times, at random times."""
    rng = random.Random(args.seed)
    for _ in range(args.count):
        # Most kills hit a server that is ready, and the rest one that is starting.
        if rng.random() < 0.8:
            server.wait_until_ready()
        if stop.wait(rng.uniform(0, 2)):
            return
        server.kill_process(include_workers=rng.random() < 0.5)
        server.start_process()
    print(f"kills: {args.count}")


def monitor_memory(server: Server, args: argparse.Namespace, stop: threading.Event) -> None:
    """Sample the server's resident memory for `args.seconds`, and assert that it is stable."""
    samples_mb = []
    for _ in range(MEMORY_SAMPLE_COUNT):
        if stop.wait(args.seconds / MEMORY_SAMPLE_COUNT):
            return
        assert server.admin.get("/health").status_code == 200
        resident_bytes = 0
        for process in psutil.Process(server.process.pid), *server.list_children():
            with contextlib.suppress(psutil.NoSuchProcess):
                resident_bytes += process.memory_info().rss
        samples_mb.append(resident_bytes / 1e6)
    quarter = MEMORY_SAMPLE_COUNT // 4
    early = statistics.median(samples_mb[quarter : 2 * quarter])
    late = statistics.median(samples_mb[-quarter:])
    print(f"memory with workers: {early:.0f} MB in the second quarter, {late:.0f} in the last")
    assert late <= early * MAX_MEMORY_GROWTH


def assert_final_state(server: Server, clients: list[SoakClient]) -> None:
    """Assert that the jobs, references, log and data directory are consistent. Stop the server."""
    server.wait_until_ready()
    wait_until(lambda: all(job["finished_at"] for job in server.admin.list_items("/v1/jobs")))
    jobs = server.admin.list_items("/v1/jobs")
    assert [job for job in jobs if job["status"] != "succeeded" or job["failures"]] == []
    actual = [(item["name"], item["id"]) for item in server.admin.list_items("/v1/references")]
    expected = [(each.name, each.id) for client in clients for each in client.references]
    assert sorted(actual) == sorted(expected)
    for client in clients:
        for reference in client.references:
            client.search_excerpt(reference)
    wait_until(lambda: not server.list_uploads(), timeout_s=10)
    assert [event for event in server.read_log_events("request") if event["status"] == 500] == []
    assert server.stop_process() == 0
    result = server.run_command("check")
    assert result.returncode == 0, result.stdout + result.stderr
    print(f"references at the end: {len(actual)}; check is clean")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("mode", choices=["kills", "load"])
    parser.add_argument("--count", type=int, default=100, help="the number of kills")
    parser.add_argument("--seconds", type=float, default=600, help="the duration of the load")
    parser.add_argument("--clients", type=int, help="default: 6 with kills, 32 for load")
    parser.add_argument("--cores", default="", help="for the server; default: all")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    expects_kills = args.mode == "kills"
    client_count = args.clients or (6 if expects_kills else 32)

    directory = Path(tempfile.mkdtemp(prefix="cliptrace-soak-"))
    print(f"working in {directory}, which is kept after a failure", flush=True)
    # A short lease lets interrupted jobs resume between kills.
    lease_s = 2 if expects_kills else ""
    with Server(directory / "data", cores=args.cores, job_lease_s=lease_s) as server:
        clients = [
            SoakClient(
                server,
                itertools.count(args.seed * 1_000_000 + index, client_count),
                random.Random(f"{args.seed}/{index}"),
                directory,
                expects_kills=expects_kills,
            )
            for index in range(client_count)
        ]
        stop = threading.Event()
        with ThreadPoolExecutor(client_count) as pool:
            futures = [pool.submit(client.run_actions, stop) for client in clients]
            try:
                (run_kill_loop if expects_kills else monitor_memory)(server, args, stop)
            finally:
                stop.set()
        for future in futures:
            future.result()
        assert_final_state(server, clients)
    for name, count in sorted(sum((client.counts for client in clients), Counter()).items()):
        print(f"{name}: {count}")
    shutil.rmtree(directory)


if __name__ == "__main__":
    main()
