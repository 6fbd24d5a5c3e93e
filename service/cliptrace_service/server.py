"""Runs the service on a socket until a signal stops it."""

import signal
import socket
from dataclasses import asdict

import structlog
import uvicorn

from cliptrace import Collection
from cliptrace.execution.cores import count_available_cores
from cliptrace_service.admin_key import bootstrap_admin_key
from cliptrace_service.api.app import create_app
from cliptrace_service.capacity import Capacity, compute_capacity, raise_descriptor_limit
from cliptrace_service.connections.listener import ConnectionLimitingServer
from cliptrace_service.connections.protocol import KEEP_ALIVE_TIMEOUT_S
from cliptrace_service.logs import configure_logging
from cliptrace_service.service import Service
from cliptrace_service.settings import Settings

log = structlog.stdlib.get_logger(__name__)


def run_server(collection: Collection, settings: Settings, listener: socket.socket) -> None:
    """Serve until SIGINT or SIGTERM. Requests in progress then get `stop_grace_s` to finish."""
    configure_logging(settings.log_level)
    if settings.admin_key is None:
        bootstrap_admin_key(collection)
    descriptor_limit = raise_descriptor_limit()
    requested = Capacity(settings.max_connections, settings.max_searches, settings.max_uploads)
    capacity = compute_capacity(requested, descriptor_limit, count_available_cores())
    log.info("capacity", descriptor_limit=descriptor_limit, **asdict(capacity))
    service = Service(collection, settings, capacity)
    config = uvicorn.Config(
        create_app(service),
        http="h11",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=KEEP_ALIVE_TIMEOUT_S,
        timeout_graceful_shutdown=settings.stop_grace_s,
    )
    server = ConnectionLimitingServer(config, service, listener)
    # uvicorn raises the signal again on exit, where the default handler would abort the cleanup.
    for stop_signal in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop_signal, server.handle_exit)
    with service.run_background_threads():
        listener.listen(config.backlog)
        host, port = listener.getsockname()[:2]
        log.info("listening", url=f"http://{f'[{host}]' if ':' in host else host}:{port}")
        server.run()
    log.info("stopped")
