"""A uvicorn server that accepts connections itself, to keep their number within a limit.

asyncio's accept loop takes connections until no descriptor is left, and then logs a traceback
for every pending connection.
"""

import asyncio
import heapq
import math
import socket
import time
from typing import cast

import structlog
import uvicorn

from cliptrace_service.connections.protocol import TrackedConnection
from cliptrace_service.service import Service

log = structlog.stdlib.get_logger(__name__)

_TIMEOUT_POLL_S = 1.0
_ACCEPT_RETRY_S = 0.05
_WARNING_INTERVAL_S = 60.0
# Selecting connections to evict scans them all, so one scan frees this fraction of the limit.
_EVICTED_FRACTION = 1 / 32


class ConnectionLimitingServer(uvicorn.Server):
    """At the limit, a new connection evicts those that have waited longest for their clients.

    While none is evictable, new connections wait in the backlog of `listener`.
    """

    def __init__(self, config: uvicorn.Config, service: Service, listener: socket.socket) -> None:
        super().__init__(config)
        self._service = service
        self._listener = listener
        self._max_connections = service.capacity.max_connections
        self._connections = cast(set[TrackedConnection], self.server_state.connections)
        self._warned_at_s: dict[str, float] = {}
        service.metrics.connections.set_function(lambda: len(self._connections))

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        """Start the application without sockets, so that asyncio accepts no connections."""
        await super().startup(sockets=[])

    async def main_loop(self) -> None:
        """Serve until `should_exit` is set. An unexpected error in either task stops the server."""
        self._listener.setblocking(False)
        with self._listener:
            async with asyncio.TaskGroup() as group:
                tasks = [
                    group.create_task(self._accept_connections()),
                    group.create_task(self._close_timed_out_connections()),
                ]
                await super().main_loop()
                for task in tasks:
                    task.cancel()

    async def _accept_connections(self) -> None:
        loop = asyncio.get_running_loop()
        while True:
            try:
                client_socket, _ = await loop.sock_accept(self._listener)
                try:
                    await self._wait_for_capacity()
                    await loop.connect_accepted_socket(self._create_connection, client_socket)
                except BaseException:
                    client_socket.close()
                    raise
            except ConnectionError:
                continue  # The client reset the connection while it was in the backlog.
            except OSError as error:
                self._log_throttled_warning("accept failed", error=error.strerror)
                self._evict_connections()
                await asyncio.sleep(_ACCEPT_RETRY_S)

    def _create_connection(self) -> TrackedConnection:
        return TrackedConnection(
            self._service.settings,
            config=self.config,
            server_state=self.server_state,
            app_state=self.lifespan.state,
        )

    async def _wait_for_capacity(self) -> None:
        while len(self._connections) >= self._max_connections:
            self._log_throttled_warning("connection limit reached", limit=self._max_connections)
            # An aborted connection is removed in the event loop's next iteration.
            await asyncio.sleep(0 if self._evict_connections() else _ACCEPT_RETRY_S)

    def _evict_connections(self) -> int:
        """Abort a batch of evictable connections, and return the number aborted.

        Stalled connections are aborted only if no evictable connection is idle.
        """
        evictable = [connection for connection in self._connections if connection.is_evictable]
        idle = [connection for connection in evictable if connection.is_idle]
        evicted = heapq.nsmallest(
            math.ceil(self._max_connections * _EVICTED_FRACTION),
            idle or evictable,
            key=lambda connection: connection.progress_at_s,
        )
        for connection in evicted:
            self._abort_connection(connection, "evicted")
        return len(evicted)

    async def _close_timed_out_connections(self) -> None:
        while True:
            await asyncio.sleep(_TIMEOUT_POLL_S)
            for connection in list(self._connections):
                connection.update_phase()
                if connection.is_timed_out:
                    self._abort_connection(connection, f"{connection.phase}_timeout")

    def _abort_connection(self, connection: TrackedConnection, reason: str) -> None:
        # `close` would keep the descriptor until the client has read the write buffer.
        connection.transport.abort()
        self._service.metrics.dropped_connections.labels(reason).inc()

    def _log_throttled_warning(self, event: str, **fields: object) -> None:
        now_s = time.monotonic()
        if now_s - self._warned_at_s.get(event, -math.inf) >= _WARNING_INTERVAL_S:
            self._warned_at_s[event] = now_s
            log.warning(event, **fields)
