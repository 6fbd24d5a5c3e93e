"""`cliptrace serve`."""

import socket
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from cliptrace.cli.console import report_errors
from cliptrace.cli.index import index_paths
from cliptrace.cli.options import DEFAULT_DATA, Cluster, Cores, Data
from cliptrace.cli.session import connect_cluster
from cliptrace.core.errors import InvalidInputError


@report_errors
def serve_api(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="PATH", help="Files or directories to index first.", exists=True),
    ] = None,
    data: Data = DEFAULT_DATA,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 selects any free port.")] = 8000,
    cores: Cores = None,
    cluster: Cluster = None,
) -> None:
    """Serve the review page and the HTTP API.

    Further settings come from CLIPTRACE_* variables.
    """
    from cliptrace.execution.local.executor import LocalExecutor
    from cliptrace.storage.data_directory import DataDirectory
    from cliptrace_service.settings import read_settings

    settings = read_settings()
    with ExitStack() as stack:
        listener = stack.enter_context(_bind_socket(host, port))
        cluster_executor = (
            stack.enter_context(connect_cluster(cluster, data, spare_thread=True))
            if cluster
            else None
        )
        local_executor = stack.enter_context(
            LocalExecutor(cores, kernel_cache=DataDirectory(data).kernels)
        )
        if not cluster_executor:
            # The workers import their libraries while this process imports its own.
            local_executor.start_workers()

        from cliptrace import Collection
        from cliptrace_service.server import run_server

        collection = Collection(
            data,
            limits=settings.limits,
            executor=cluster_executor or local_executor,
            run_retention=settings.retention,
        )
        stack.callback(collection.close, wait=False)
        if cluster_executor:
            cluster_executor.check_shared_paths(paths or ())
        if paths:
            index_paths(collection, paths)
        run_server(collection, settings, listener)


def _bind_socket(host: str, port: int) -> socket.socket:
    """Return a socket that is bound to `host` and `port`, but not yet listening.

    Binding first reports a port conflict before the indexing, which can take hours.
    """
    try:
        family, socket_type, protocol, _, address = socket.getaddrinfo(
            host, port, type=socket.SOCK_STREAM
        )[0]
        # asyncio disables Nagle's algorithm, a 40 ms delay, only if `protocol` is explicit.
        listener = socket.socket(family, socket_type, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        raise InvalidInputError(
            f"Cannot listen on {host}, port {port}: {error}. Change --host or --port."
        ) from error
    return listener
