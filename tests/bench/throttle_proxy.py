"""A loopback TCP proxy that gives a local HTTP server the latency and rate of an object store."""

from __future__ import annotations

import contextlib
import fcntl
import os
import socket
import threading
import time
from dataclasses import dataclass

splice = os.splice  # type: ignore[attr-defined]  # missing from the stubs of mypy 1.0

CHUNK_SIZE = 1 << 20
LATENCY_SECONDS = 0.03  # of each request
BYTES_PER_SECOND = 50e6  # of each connection, in each direction


@dataclass
class Connection:
    client: socket.socket
    upstream: socket.socket
    expects_request: bool = True


class ThrottleProxy:
    """Serves on `port` from daemon threads, and counts what passes."""

    def __init__(self, upstream_port: int) -> None:
        self._upstream_port = upstream_port
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self._lock = threading.Lock()
        self.port: int = self._listener.getsockname()[1]
        self.request_count = self.response_bytes = 0
        threading.Thread(target=self._accept_clients, daemon=True).start()

    def reset_counters(self) -> None:
        self.request_count = self.response_bytes = 0

    def _accept_clients(self) -> None:
        while True:
            client = self._listener.accept()[0]
            threading.Thread(target=self._serve_client, args=(client,), daemon=True).start()

    def _serve_client(self, client: socket.socket) -> None:
        with client, socket.create_connection(("127.0.0.1", self._upstream_port)) as upstream:
            for endpoint in (client, upstream):
                endpoint.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection = Connection(client, upstream)
            responder = threading.Thread(
                target=self._forward_bytes, args=(connection, True), daemon=True
            )
            responder.start()
            self._forward_bytes(connection, False)
            responder.join()

    def _forward_bytes(self, connection: Connection, is_response: bool) -> None:
        source, target = connection.client, connection.upstream
        if is_response:
            source, target = target, source
        read_end, write_end = os.pipe()
        with contextlib.suppress(PermissionError):  # beyond the user's limit on pipe memory
            fcntl.fcntl(write_end, fcntl.F_SETPIPE_SZ, CHUNK_SIZE)
        deadline = 0.0
        with contextlib.suppress(OSError):
            while size := splice(source.fileno(), write_end, CHUNK_SIZE):
                is_new_request = connection.expects_request and not is_response
                connection.expects_request = is_response
                with self._lock:
                    self.response_bytes += size * is_response
                    self.request_count += is_new_request
                if is_new_request:
                    time.sleep(LATENCY_SECONDS)
                deadline = max(deadline, time.monotonic() - 0.005) + size / BYTES_PER_SECOND
                time.sleep(max(0.0, deadline - time.monotonic()))
                while size:
                    size -= splice(read_end, target.fileno(), size)
        with contextlib.suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)
        os.close(read_end)
        os.close(write_end)
