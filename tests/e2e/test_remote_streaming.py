"""A URL whose server ignores Range is streamed as a pipe is."""

import gzip
import io
import signal
import threading
import zipfile

import fault_proxy as faults
import pytest
from harness import wait_until

LINES = b"".join(b"%099d\n" % index for index in range(40_000))
SPOOL_NOTICE = b"copying the pipe"


def serve_without_ranges(remote, name, data, download_fault=None):
    """`download_fault` applies to the requests after the probe, which have no Range at first."""
    (remote.web_directory / name).write_bytes(data)
    proxy = remote.start_http_proxy()
    if download_fault:
        proxy.inject(download_fault, lambda request: "range" not in request.headers)
    proxy.inject(faults.remove_request_headers("range"), count=faults.ALWAYS)
    return proxy, f"{proxy.url}/{remote.bucket}/{name}"


def test_commands_stream_without_a_spool(sm, remote, tmp_path):
    proxy, url = serve_without_ranges(remote, "a.log.gz", gzip.compress(LINES, 0))
    for arguments in (["cat", url], ["run", "-l", 9000, url, "--", "cat"]):
        proxy.clear()
        proxy.inject(faults.remove_request_headers("range"), count=faults.ALWAYS)
        result = sm.run(*arguments)
        assert result.stdout == LINES and SPOOL_NOTICE not in result.stderr
        assert len(proxy.requests) == 2
    assert SPOOL_NOTICE not in sm.run("split", "-l", 30_000, f"{url}?key=hunter2", "out").stderr
    assert (tmp_path / "out/part-00001.log").read_bytes() == LINES[30_000 * 100 :]
    assert b"hunter2" not in sm.shell("find out -type f -exec cat {} +").stdout
    assert sorted(sm("cat", "--shuffle", url).splitlines()) == LINES.splitlines()


def test_first_split_runs_before_the_download_ends(sm, remote, tmp_path):
    may_finish = threading.Event()

    def pause_response(exchange):
        response = exchange.fetch_upstream()
        exchange.send_head(response)
        exchange.send_body(response.body[: len(LINES) // 2])
        may_finish.wait()
        exchange.send_body(response.body[len(LINES) // 2 :])

    _, url = serve_without_ranges(remote, "a.log", LINES, pause_response)
    process = sm.start("split", "-l", 10_000, url, "out")
    has_first_part = wait_until((tmp_path / "out/part-00000.log").exists)
    may_finish.set()
    assert has_first_part and process.wait() == 0
    assert sm("cat", "out") == LINES


def test_interrupt_ends_a_stalled_download(sm, remote, tmp_path):
    _, url = serve_without_ranges(remote, "a.log", LINES, faults.stall_response)
    process = sm.start("split", "-l", 10_000, url, "out", env={"SPLITMOUNT_HTTP_TIMEOUT": 600})
    assert wait_until((tmp_path / "out/part-00000.log").exists)
    process.send_signal(signal.SIGINT)
    assert process.wait() == -signal.SIGINT
    assert not (tmp_path / "out/_SUCCESS").exists()


def test_truncated_download_is_resumed_or_fails(sm, remote, tmp_path):
    _, url = serve_without_ranges(remote, "a.log", LINES, faults.truncate_response)
    assert sm("cat", url) == LINES
    _, url = serve_without_ranges(remote, "a.log", LINES, faults.truncate_response)
    sm.run("split", "-l", 10_000, url, "out", status=1, env={"AWS_MAX_ATTEMPTS": 1})
    assert not (tmp_path / "out/_SUCCESS").exists()


def test_failed_command_ends_the_download(sm, remote):
    _, url = serve_without_ranges(remote, "a.log", LINES)
    assert b"not processed" in sm.run("run", "-l", 10, url, "--", "false", status=1).stderr


def test_zip_falls_back_to_a_spool(sm, remote):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        writer.writestr("a.log", LINES)
    proxy, url = serve_without_ranges(remote, "a.zip", archive.getvalue())
    assert sm("cat", url) == LINES
    assert len(proxy.requests) == 2


@pytest.mark.parametrize("mode", [["-l", 9000], ["-n", 2], ["-n", 2, "--shuffle"]])
def test_resume_and_save_are_refused(sm, remote, tmp_path, mode):
    _, url = serve_without_ranges(remote, "a.log", LINES)
    assert b"read again" in sm.run("split", *mode, "--resume", url, "out", status=2).stderr
    assert b"read again" in sm.run("plan", *mode, "--save", "plan.json", url, status=2).stderr
    assert not (tmp_path / "out").exists() and not (tmp_path / "plan.json").exists()


def test_server_with_ranges_gets_one_request(sm, remote):
    (remote.web_directory / "a.log").write_bytes(LINES[:1000])
    proxy = remote.start_http_proxy()
    assert sm("cat", f"{proxy.url}/{remote.bucket}/a.log") == LINES[:1000]
    assert len(proxy.requests) == 1
