"""Output directories in S3."""

import gzip
import signal
import threading

import pytest
from fault_proxy import (
    ALWAYS,
    call_before,
    drop_response,
    reset_connection,
    respond_with_s3_error,
)
from harness import wait_until
from remote_servers import ACCESS_KEY_ID, SECRET_ACCESS_KEY

TABLE = b"id,value\n" + b"".join(b"%d,%d\n" % (index, index * index) for index in range(2000))
PARTS = ["part-00000.csv", "part-00001.csv", "part-00002.csv"]
FAIL_SPLIT_1 = ["sh", "-c", 'echo "$SPLITMOUNT_INDEX" >>runs; [ {#} != 1 ] || [ -e fixed ] && cat']
# One byte more than a single PUT takes.
MULTIPART_SIZE = (16 << 20) + 1
PRINT_LARGE_OUTPUT = ["sh", "-c", f"cat >/dev/null; head -c {MULTIPART_SIZE} /dev/zero"]


@pytest.fixture
def output_url(sm, remote):
    (sm.directory / "in.csv").write_bytes(TABLE)
    yield f"{remote.s3_url}/out/"
    assert not list(sm.temp_dir.glob("*staging*"))


def list_visible_names(remote):
    names = [key.removeprefix("out/") for key in remote.list_keys("out/")]
    return sorted(name for name in names if not name.startswith("."))


def is_job_creation(request):
    return request.method == "PUT" and request.path.endswith("/job")


def is_part_upload(request):
    return "partNumber=" in request.path


def is_completion(request):
    return request.method == "POST" and "uploadId=" in request.path


def assert_uploads_aborted(proxy):
    assert [request.status for request in proxy.requests if request.method == "DELETE"] == [204]


def test_split_writes_success_last_and_cat_gathers(sm, remote, output_url):
    proxy = remote.start_s3_proxy()
    sm("split", "-n", 3, "--name", "{##} é+%=.csv.gz", "in.csv", output_url.rstrip("/"))
    writes = [request.path for request in proxy.requests if request.method == "PUT"]
    assert writes[-1].endswith("/out/_SUCCESS")
    names = [f"0000{index} é+%=.csv.gz" for index in range(3)]
    assert list_visible_names(remote) == [*names, "_SUCCESS"]
    assert gzip.decompress(remote.get_object(f"out/{names[2]}")).startswith(b"id,value\n")
    assert sm("cat", output_url) == TABLE
    assert sorted(path.name for path in sm.directory.iterdir()) == ["in.csv"]


@pytest.mark.parametrize(
    "options", [[], ["--name", "part-{##}.csv"]], ids=["parts", "done markers"]
)
def test_resume_redoes_only_failed_and_removed_parts(sm, remote, output_url, options):
    run = ["run", "-n", 3, "in.csv", "--output", output_url, *options]
    sm.run(*run, "--", *FAIL_SPLIT_1, status=1)
    assert list_visible_names(remote) == [PARTS[0], PARTS[2]]
    assert b"has not finished" in sm.run("cat", output_url, status=1).stderr
    assert b"add --resume" in sm.run(*run, "--", *FAIL_SPLIT_1, status=1).stderr
    assert b"another job" in sm.run(*run, "--resume", "--", "cat", status=1).stderr

    (sm.directory / "fixed").touch()
    sm(*run, "--resume", "--", *FAIL_SPLIT_1)
    remote.delete_object("out/part-00002.csv")
    assert b"part-00002.csv is missing" in sm.run("cat", output_url, status=1).stderr
    sm(*run, "--resume", "--", *FAIL_SPLIT_1)
    assert sorted((sm.directory / "runs").read_text().split()) == list("01122")
    assert sm("cat", output_url) == TABLE


def test_concurrent_tasks_share_a_directory(sm, remote, output_url):
    (sm.directory / "in.csv.gz").write_bytes(gzip.compress(TABLE))
    run = ["run", "-n", 3, "in.csv.gz", "--output", output_url, "--resume"]
    tasks = [sm.start(*run, "--only", index, "--", "cat") for index in (0, 1, 2, 1)]
    for task in tasks:
        assert task.wait() == 0, task.stderr.read()
    assert list_visible_names(remote) == ["_SUCCESS", *PARTS]
    assert sm("cat", output_url) == TABLE


def test_finished_job_is_checked_without_a_request_for_each_part(sm, remote, output_url):
    sm("split", "-n", 20, "in.csv", output_url)
    proxy = remote.start_s3_proxy()
    sm("split", "-n", 20, "--resume", "in.csv", output_url)
    numbered = [r.path for r in proxy.requests if "/part-0" in r.path or "/done-0" in r.path]
    assert numbered == []


def test_output_prefix_uploads_files_and_directories(sm, remote, output_url):
    script = "cat >{#out}.csv; mkdir -p {#out}.d/a {#out}.empty; echo x >{#out}.d/a/b"
    sm("run", "-n", 1, "in.csv", "--output", output_url, "--", "sh", "-c", script)
    assert list_visible_names(remote) == [
        "_SUCCESS",
        "part-00000.csv",
        "part-00000.d/a/b",
        "part-00000.empty/.empty",
    ]
    assert remote.get_object("out/part-00000.csv") == TABLE


def test_hive_directories_are_kept(sm, remote, output_url):
    for day in "12":
        (sm.directory / f"table/dt={day}").mkdir(parents=True)
        (sm.directory / f"table/dt={day}/a.csv").write_bytes(TABLE)
    sm("split", "table", output_url)
    expected = ["_SUCCESS", "dt=1/part-00000.csv", "dt=2/part-00001.csv"]
    assert list_visible_names(remote) == expected


def test_piped_input(sm, output_url):
    sm("split", "-l", 700, "--stdin-name", "in.csv", "-", output_url, input=TABLE)
    assert sm("cat", output_url) == TABLE


def test_corrupt_input_leaves_no_part(sm, remote, output_url):
    compressed = bytearray(gzip.compress(TABLE * 100))
    compressed[-6] ^= 1
    (sm.directory / "in.txt.gz").write_bytes(compressed)
    sm.run("run", "-n", 3, "in.txt.gz", "--output", output_url, "--", "cat", status=1)
    assert list_visible_names(remote) == []


def test_unusable_destinations_are_refused(sm, remote, output_url):
    remote.put_object("out/a/notes.txt", b"x")
    assert b"is not empty" in sm.run("split", "in.csv", output_url, status=1).stderr
    assert remote.list_keys() == ["out/a/notes.txt"]
    assert b"NoSuchBucket" in sm.run("split", "in.csv", "s3://absent/out/", status=1).stderr
    error = sm.run("split", "in.csv", f"{remote.http_url}/?token=abc", status=None).stderr
    assert b"not an HTTP URL" in error
    assert b"token" not in error


@pytest.mark.parametrize(
    "fault", [respond_with_s3_error(409, "ConditionalRequestConflict"), drop_response]
)
def test_job_creation_is_retried(sm, remote, output_url, fault):
    proxy = remote.start_s3_proxy()
    proxy.inject(fault, is_job_creation)
    sm("split", "in.csv", output_url)
    assert proxy.injected_count == 1
    assert sm("cat", output_url) == TABLE


def test_job_that_loses_the_creation_race_is_refused(sm, remote, output_url):
    other_job = b"splitmount output 99\n"
    remote.start_s3_proxy().inject(
        call_before(lambda: remote.put_object("out/.splitmount/job", other_job)), is_job_creation
    )
    assert b"another job" in sm.run("split", "in.csv", output_url, status=1).stderr
    assert remote.get_object("out/.splitmount/job") == other_job


@pytest.mark.parametrize(
    ("fault", "when"),
    [
        (reset_connection, is_part_upload),
        (respond_with_s3_error(200, "InternalError"), is_completion),
        (drop_response, is_completion),
    ],
)
def test_multipart_upload_survives_a_fault(sm, remote, output_url, fault, when):
    proxy = remote.start_s3_proxy()
    proxy.inject(fault, when)
    sm("run", "in.csv", "--output", output_url, "--", *PRINT_LARGE_OUTPUT)
    assert proxy.injected_count == 1
    assert remote.get_object("out/part-00000") == bytes(MULTIPART_SIZE)


@pytest.mark.parametrize(("status", "when"), [(500, is_part_upload), (200, is_completion)])
def test_failed_multipart_upload_is_aborted(sm, remote, output_url, status, when):
    proxy = remote.start_s3_proxy()
    proxy.inject(respond_with_s3_error(status, "InternalError"), when, ALWAYS)
    run = ["run", "in.csv", "--output", output_url, "--", *PRINT_LARGE_OUTPUT]
    assert b"InternalError" in sm.run(*run, env={"AWS_MAX_ATTEMPTS": 1}, status=1).stderr
    assert_uploads_aborted(proxy)
    assert list_visible_names(remote) == []


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGKILL])
def test_signal_during_upload_leaves_no_part(sm, remote, output_url, signal_number):
    proxy = remote.start_s3_proxy()
    has_exited = threading.Event()
    proxy.inject(lambda _: has_exited.wait(), is_part_upload)
    run = ["run", "in.csv", "--output", output_url, "--resume", "--", *PRINT_LARGE_OUTPUT]
    process = sm.start(*run)
    assert wait_until(lambda: proxy.injected_count)
    process.send_signal(signal_number)
    assert process.wait() == -signal_number
    has_exited.set()
    assert list_visible_names(remote) == []
    if signal_number == signal.SIGTERM:
        assert_uploads_aborted(proxy)
    else:
        assert list(sm.temp_dir.glob("*staging*"))
        sm(*run)
        assert list_visible_names(remote) == ["_SUCCESS", "part-00000"]


def test_job_file_holds_no_secret(sm, remote, output_url):
    run = ["run", "in.csv", "--output", output_url, "--resume", "--", "sh", "-c", "cat"]
    secrets = [f"--key={SECRET_ACCESS_KEY}", ACCESS_KEY_ID, "https://host/a?token=first"]
    sm(*run, *secrets)
    stored = b"".join(map(remote.get_object, remote.list_keys("out/.splitmount/")))
    for secret in (SECRET_ACCESS_KEY, ACCESS_KEY_ID, "token=first"):
        assert secret.encode() not in stored
    changed = sm.run(*run, *secrets[:2], "https://host/a?token=second", status=1)
    assert b"the command has changed" in changed.stderr
