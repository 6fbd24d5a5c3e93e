"""The checks on connecting to a cluster, and the behavior when the cluster fails."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest
import trustme
from typer.testing import CliRunner

from cliptrace import Control
from cliptrace.cli import app
from cliptrace.cluster import connect
from cliptrace.core.errors import ClusterError, InvalidInputError
from cliptrace.execution.executor import Task
from support import executor_tasks
from support.dask_cluster import Cluster, find_closed_port, kill_process_tree
from support.server import wait_until

# Each process has its own working directory, so no worker finds the caller's files here.
UNSHARED_DIRECTORY = Path("/proc/self/cwd")


@pytest.fixture
def short_connect_timeout(dask, monkeypatch):
    monkeypatch.setattr("cliptrace.execution.cluster.scheduler_connection.CONNECT_TIMEOUT_S", 0.3)


def run_index(*arguments):
    """Run `cliptrace index`, and return its exit status and standard error."""
    result = CliRunner().invoke(app, ["index", *map(str, arguments)], catch_exceptions=False)
    return result.exit_code, result.stderr


@pytest.mark.parametrize("address", ["", "host", "inproc://a/1", "tcp://:1", "tcp://127.0.0.1:x"])
def test_an_address_without_a_host_and_a_port_is_rejected(dask, address, tmp_path):
    with pytest.raises(InvalidInputError, match="tcp://HOST:PORT"):
        connect(address, tmp_path)


def test_an_unreachable_scheduler_is_an_error_and_creates_no_directory(
    short_connect_timeout, tmp_path
):
    address = f"127.0.0.1:{find_closed_port()}"
    status, message = run_index(tmp_path, "--data", tmp_path / "data", "--cluster", address)
    assert status == 1
    assert message.startswith(f"Error: No Dask scheduler can be reached at {address}")
    assert not (tmp_path / "data").exists()


def test_a_peer_that_sends_nothing_times_out(short_connect_timeout, tmp_path):
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        pytest.raises(ClusterError, match="No"),
    ):
        connect(f"127.0.0.1:{listener.getsockname()[1]}", tmp_path)


def test_workers_must_share_the_data_directory_and_the_input_files(
    cluster, short_clips, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.mp4").write_bytes(short_clips[0].read_bytes())
    status, message = run_index(
        short_clips[0], "--data", UNSHARED_DIRECTORY / "data", "--cluster", cluster.address
    )
    assert (status, "cannot write to the data directory" in message) == (1, True)
    status, message = run_index(
        UNSHARED_DIRECTORY / "own.mp4", "--data", "data", "--cluster", cluster.address
    )
    assert (status, f"cannot read {UNSHARED_DIRECTORY}/own.mp4" in message) == (1, True)
    with connect(cluster.address, tmp_path) as executor, pytest.raises(ClusterError, match="own"):
        executor.run_task(
            Task(executor_tasks.identify_worker, input_path=UNSHARED_DIRECTORY / "own.mp4"),
            Control(),
        )


@pytest.mark.filterwarnings("ignore:Mismatched versions")
def test_executor_reconnects_and_rejects_missing_or_mismatched_workers(dask, tmp_path, monkeypatch):
    def run_task_if_connected():
        with suppress(ClusterError):
            return executor.run_task(Task(executor_tasks.identify_worker), Control())

    with Cluster(tmp_path, workers=0) as cluster, ThreadPoolExecutor() as thread_pool:
        with pytest.raises(ClusterError, match="has no workers"):
            connect(cluster.address, tmp_path)
        cluster.add_workers(1)
        with connect(cluster.address, tmp_path) as executor:
            task = Task(
                partial(
                    executor_tasks.block_until_released, tmp_path / "started", tmp_path / "never"
                )
            )
            running = thread_pool.submit(executor.run_task, task, Control())
            wait_until((tmp_path / "started").exists)
            kill_process_tree(cluster.scheduler)
            assert isinstance(running.exception(), ClusterError)
            assert executor.run_priority_function(partial(int, "7")) == 7

            cluster.start_scheduler()
            [worker] = cluster.add_workers(1)
            wait_until(run_task_if_connected)
            kill_process_tree(worker)
            with monkeypatch.context() as patch, pytest.raises(ClusterError, match="no workers"):
                patch.setattr("cliptrace.execution.cluster.executor.NO_WORKERS_TIMEOUT_S", 0.5)
                executor.run_task(Task(executor_tasks.identify_worker), Control())

            (metadata_directory := tmp_path / "newer" / "numpy-99.dist-info").mkdir(parents=True)
            (metadata_directory / "METADATA").write_text("Name: numpy\nVersion: 99\n")
            cluster.add_workers(1, PYTHONPATH=f"{metadata_directory.parent}:{cluster.python_path}")
            with pytest.raises(ClusterError, match="has numpy 99, not"):
                executor.run_task(Task(executor_tasks.identify_worker), Control())
        with pytest.raises(ClusterError, match="has numpy 99, not"):
            connect(cluster.address, tmp_path)


def test_tls_admits_only_callers_with_a_trusted_certificate(dask, tmp_path):
    from dask import config

    def write_certificate(name, authority):
        identity = authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem
        identity.write_to_path(tmp_path / name)
        return str(tmp_path / name)

    authority, prefix = trustme.CA(), "DASK_DISTRIBUTED__COMM__"
    authority.cert_pem.write_to_path(ca_path := str(tmp_path / "ca.pem"))
    trusted_certificate = write_certificate("trusted.pem", authority)
    untrusted_certificate = write_certificate("untrusted.pem", trustme.CA())
    environment = {
        f"{prefix}TLS__{role}__CERT": trusted_certificate for role in ("SCHEDULER", "WORKER")
    }
    environment |= {f"{prefix}TLS__CA_FILE": ca_path, f"{prefix}REQUIRE_ENCRYPTION": "True"}

    def run_task_with_certificate(certificate):
        tls = {"ca-file": ca_path, "client.cert": certificate}
        with (
            config.set({f"distributed.comm.tls.{name}": value for name, value in tls.items()}),
            connect(cluster.address, tmp_path) as executor,
        ):
            return executor.run_task(Task(executor_tasks.identify_worker), Control())

    with Cluster(tmp_path, workers=1, protocol="tls", environment=environment) as cluster:
        assert run_task_with_certificate(trusted_certificate)
        for certificate in (untrusted_certificate, None):
            with pytest.raises(ClusterError, match="TLS"):
                run_task_with_certificate(certificate)
