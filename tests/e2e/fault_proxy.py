"""An HTTP proxy that records requests and injects faults. Without an upstream, a mock server.

A fault is a function that takes the Exchange and responds in place of the proxy:

    proxy.inject(truncate_response, when=lambda request: request.method == "GET", count=2)
"""

import contextlib
import dataclasses
import http.client
import http.server
import math
import re
import socket
import struct
import threading
import time

ALWAYS = math.inf


@dataclasses.dataclass
class Request:
    method: str
    path: str  # with the query, as sent
    headers: dict  # names in lower case
    body: bytes
    status: int = 0
    response_size: int = 0  # bytes of the body that were sent


@dataclasses.dataclass
class Response:
    status: int
    headers: dict
    body: bytes


class Exchange(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with self.server.lock:
            self.server.connection_count += 1
        with contextlib.suppress(OSError):
            super().handle()

    def dispatch_request(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        body_size = int(headers.get("content-length", 0))
        self.message = Request(self.command, self.path, headers, self.rfile.read(body_size))
        if len(self.message.body) < body_size:
            self.close_connection = True
            return
        with self.server.track_request(self.message) as fault:
            fault(self)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = dispatch_request

    def fetch_upstream(self):
        request = self.message
        if self.server.upstream_port is None:
            return Response(404, {}, b"")
        connection = http.client.HTTPConnection("127.0.0.1", self.server.upstream_port)
        with contextlib.closing(connection):
            headers = {name: value for name, value in request.headers.items() if name != "expect"}
            connection.request(request.method, request.path, request.body or None, headers)
            response = connection.getresponse()
            headers = {name.lower(): value for name, value in response.getheaders()}
            return Response(response.status, headers, response.read())

    def send_head(self, response):
        self.message.status = response.status
        self.send_response_only(response.status)
        for name, value in {"content-length": len(response.body), **response.headers}.items():
            if name not in ("transfer-encoding", "connection") and value is not None:
                self.send_header(name, value)
        self.end_headers()

    def send_body(self, data):
        if self.command != "HEAD":
            self.message.response_size += len(data)
            self.wfile.write(data)

    def send_whole(self, response):
        self.send_head(response)
        self.send_body(response.body)


class FaultProxy(http.server.ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, upstream_port=None):
        super().__init__(("127.0.0.1", 0), Exchange)
        self.upstream_port = upstream_port
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.lock = threading.Lock()
        self.requests = []
        self.connection_count = 0
        self.injected_count = 0
        self.max_in_flight = 0
        self._in_flight = 0
        self._rules = []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    @property
    def response_size(self):
        return sum(request.response_size for request in self.requests)

    def inject(self, fault, when=lambda request: True, count=1):
        """Applies `fault` to the next `count` requests that satisfy `when`. Earlier rules win."""
        with self.lock:
            self._rules.append({"fault": fault, "when": when, "count": count})

    def clear(self):
        """Removes the rules, and resets the records."""
        with self.lock:
            self._rules, self.requests = [], []
            self.connection_count = self.injected_count = self.max_in_flight = 0

    def close(self):
        self.shutdown()
        self.server_close()

    @contextlib.contextmanager
    def track_request(self, request):
        with self.lock:
            self.requests.append(request)
            self._in_flight += 1
            self.max_in_flight = max(self.max_in_flight, self._in_flight)
            rule = next((r for r in self._rules if r["count"] and r["when"](request)), None)
            if rule:
                rule["count"] -= 1
                self.injected_count += 1
        try:
            yield rule["fault"] if rule else forward_request
        finally:
            with self.lock:
                self._in_flight -= 1


def forward_request(exchange):
    exchange.send_whole(exchange.fetch_upstream())


def reset_connection(exchange):
    """Sends a TCP reset. The request does not reach the upstream."""
    exchange.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    exchange.rfile.close()
    exchange.connection.close()
    exchange.close_connection = True


def drop_response(exchange):
    """The request takes effect, but the client gets a reset."""
    exchange.fetch_upstream()
    reset_connection(exchange)


def truncate_response(exchange):
    """Sends half of the body, and closes the connection."""
    response = exchange.fetch_upstream()
    exchange.send_head(response)
    exchange.send_body(response.body[: len(response.body) // 2])
    exchange.close_connection = True


def stall_response(exchange):
    """Sends half of the body, and waits until the client closes the connection."""
    truncate_response(exchange)
    exchange.rfile.read()


def throttle_response(exchange):
    """Sends the body in eight delayed pieces."""
    response = exchange.fetch_upstream()
    exchange.send_head(response)
    piece_size = len(response.body) // 8 + 1
    for offset in range(0, len(response.body), piece_size):
        time.sleep(0.005)
        exchange.send_body(response.body[offset : offset + piece_size])


def shift_range(exchange):
    """Responds with a range that starts one byte later than the requested one."""
    headers = exchange.message.headers
    start, end = re.fullmatch(r"bytes=(\d*)-(\d*)", headers.get("range", "bytes=0-")).groups()
    headers["range"] = f"bytes={int(start) + 1}-{end}" if start else f"bytes=-{int(end) // 2}"
    forward_request(exchange)


def remove_request_headers(*names):
    """Imitates a server that ignores headers such as "range" or "if-match"."""

    def fault(exchange):
        for name in names:
            exchange.message.headers.pop(name, None)
        forward_request(exchange)

    return fault


def call_before(callback):
    """Calls `callback`, which may replace the object, before forwarding the request."""

    def fault(exchange):
        callback()
        forward_request(exchange)

    return fault


def respond_with(status, body=b"", headers=None):
    return lambda exchange: exchange.send_whole(Response(status, headers or {}, body))


def respond_with_s3_error(status, code):
    return respond_with(status, f"<Error><Code>{code}</Code></Error>".encode())
