"""Transport faults give the correct result or an error, and the next run is correct."""

import gzip
import signal

import fault_proxy
import pytest
from fault_proxy import ALWAYS, call_before, respond_with, respond_with_s3_error
from harness import wait_until
from mounting import MIB, joined, lines
from remote_servers import CAT_INPUT

DATA = lines(3 * MIB)
FAULTS = {
    "reset": fault_proxy.reset_connection,
    "stall": fault_proxy.stall_response,
    "truncate": fault_proxy.truncate_response,
    "throttle": fault_proxy.throttle_response,
    "wrong_range": fault_proxy.shift_range,
    "429": respond_with(429),
    "503": respond_with_s3_error(503, "SlowDown"),
}


class StoredObject:
    """An object behind a proxy, in MinIO or nginx."""

    def __init__(self, remote, scheme):
        self.remote, self.scheme = remote, scheme
        self.proxy = remote.start_s3_proxy() if scheme == "s3" else remote.start_http_proxy()

    def write(self, name, data):
        if self.scheme == "s3":
            return self.remote.put_object(name, data)
        (self.remote.web_directory / name).write_bytes(data)
        return f"{self.proxy.url}/{self.remote.bucket}/{name}"


@pytest.fixture(params=["s3", "http"])
def stored(request, remote):
    return StoredObject(remote, request.param)


def has_range(request):
    return "range" in request.headers


def is_past_head(request):
    return not request.headers.get("range", "bytes=0-").startswith("bytes=0-")


@pytest.mark.parametrize("fault", FAULTS)
def test_transient_fault_is_retried(sm, stored, fault):
    url = stored.write("a.txt", DATA)
    stored.proxy.inject(FAULTS[fault], is_past_head, count=2)
    stored.proxy.inject(FAULTS[fault], has_range)
    # A spurious timeout on a loaded machine only adds an attempt.
    environment = {"SPLITMOUNT_HTTP_TIMEOUT": 0.3, "AWS_MAX_ATTEMPTS": 20}
    assert sm("cat", "-s", "1M", url, env=environment if fault == "stall" else {}) == DATA
    assert stored.proxy.injected_count >= 2


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("reset", "attempt 2 of 2"), ("wrong_range", "range"), ("503", "HTTP 503 SlowDown")],
)
def test_persistent_fault_is_an_error_and_not_corruption(sm, remote, fault, cause):
    url = remote.put_object("a.txt.gz", gzip.compress(DATA, 1))
    proxy = remote.start_s3_proxy()
    proxy.inject(FAULTS[fault], is_past_head, count=ALWAYS)
    result = sm.run("cat", "-s", "512K", url, status=1, env={"AWS_MAX_ATTEMPTS": 2}, text=True)
    assert url in result.stderr and cause in result.stderr
    assert DATA.decode().startswith(result.stdout)
    proxy.clear()
    assert sm("cat", "-s", "512K", url) == DATA


@pytest.mark.parametrize("ignored_headers", [(), ("if-match", "if-unmodified-since")])
def test_replaced_object_is_an_error(sm, stored, ignored_headers):
    url = stored.write("a.txt", DATA)
    replacement = lines(3 * MIB + 64, seed=1)
    stored.proxy.inject(call_before(lambda: stored.write("a.txt", replacement)), is_past_head)
    stored.proxy.inject(fault_proxy.remove_request_headers(*ignored_headers), count=ALWAYS)
    result = sm.run("cat", url, status=1)
    assert b"changed" in result.stderr
    assert DATA.startswith(result.stdout)
    assert sm("cat", url) == replacement


def test_mount_recovers_from_an_outage(sm, remote):
    data = lines(12 * MIB)
    url = remote.put_object("a.txt", data)
    proxy = remote.start_s3_proxy()
    with sm.mount("-s", "4M", url, env={"AWS_MAX_ATTEMPTS": 1}) as mount:
        proxy.inject(FAULTS["503"], count=ALWAYS)
        with pytest.raises(OSError):
            joined(mount.parts())
        proxy.clear()
        assert joined(mount.parts()) == data


def test_signal_ends_a_stalled_request(sm, stored):
    url = stored.write("a.txt", DATA)
    stored.proxy.inject(fault_proxy.stall_response, is_past_head, count=ALWAYS)
    process = sm.start("run", url, "--", "cat", env={"SPLITMOUNT_HTTP_TIMEOUT": 600})
    assert wait_until(lambda: stored.proxy.injected_count)
    process.terminate()
    process.communicate(timeout=30)
    assert process.returncode == -signal.SIGTERM


def test_permanent_error_is_not_retried(sm, remote):
    proxy = remote.start_s3_proxy()
    environment = {"AWS_SECRET_ACCESS_KEY": "wrong"}
    result = sm.run(*CAT_INPUT, f"{remote.s3_url}/logs/", env=environment, status=1)
    assert b"HTTP 403 SignatureDoesNotMatch" in result.stderr
    assert len(proxy.requests) == 1


def test_tls_is_verified(sm, remote):
    (remote.web_directory / "a.txt").write_bytes(DATA)
    sm.env["AWS_ENDPOINT_URL"] = remote.s3_tls_endpoint
    urls = [remote.put_object("a.txt", DATA), f"{remote.https_url}/a.txt"]
    for url in urls:
        # The daemon reads after a fork, on connections of its own.
        with sm.mount("-s", "1M", url) as mount:
            assert joined(mount.parts()) == DATA
    wrong_host = urls[1].replace("127.0.0.1", "localhost")
    assert b"TLS certificate" in sm.run("cat", wrong_host, status=1).stderr
    del sm.env["AWS_CA_BUNDLE"], sm.env["CURL_CA_BUNDLE"]
    for url in urls:
        assert b"TLS certificate" in sm.run("cat", url, status=1).stderr


def test_redirect_loop_is_an_error(sm, remote):
    server = remote.start_proxy()
    server.inject(respond_with(302, headers={"location": "/a.txt"}), count=ALWAYS)
    assert b"too many redirects" in sm.run("cat", f"{server.url}/a.txt", status=1).stderr


def test_range_with_status_200_is_not_the_whole_object(sm, remote):
    def respond_with_status_200(exchange):
        response = exchange.fetch_upstream()
        response.status = 200
        exchange.send_whole(response)

    stored = StoredObject(remote, "http")
    stored.proxy.inject(respond_with_status_200, count=ALWAYS)
    assert sm("cat", stored.write("a.txt", DATA)) == DATA
