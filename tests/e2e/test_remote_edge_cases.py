"""Empty objects, keys that look like relative paths, duplicate tasks, and libcurl's descriptors."""

import os
import threading

from fault_proxy import ALWAYS, call_before, respond_with, respond_with_s3_error
from harness import wait_until


def test_empty_object_is_a_file_and_not_a_pipe(sm, remote):
    urls = [remote.put_object("a.txt", b""), remote.put_object("b.txt", b"b\n")]
    assert b"pipe" not in sm.run("plan", "--save", "plan", *urls).stderr
    assert sm("cat", "--plan", "plan") == b"b\n"


def test_command_inherits_only_the_callers_descriptors(sm, remote):
    url = remote.put_object("a.txt", b"a\n")
    list_descriptors = ["sh", "-c", "cat >/dev/null; ls /proc/$$/fd; true"]
    with open(os.devnull) as file:
        fd = os.dup2(file.fileno(), 200)
    try:
        output = sm("run", url, "--", *list_descriptors, pass_fds=[fd])
    finally:
        os.close(fd)
    assert sorted(map(int, output.split())) == [0, 1, 2, fd]


def test_dot_segments_in_a_key_stay_inside_the_output_directory(sm, remote):
    # MinIO refuses such keys, but AWS stores them.
    key = "d/k=1/../../../j=2/a.csv"
    table = b"id,value\n1,2\n"
    fields = f"<Key>{key}</Key><Size>{len(table)}</Size><ETag>e</ETag>"
    listing = f"<ListBucketResult><Contents>{fields}</Contents></ListBucketResult>".encode()
    proxy = remote.start_s3_proxy()
    proxy.inject(respond_with(200, listing), lambda request: "list-type" in request.path, ALWAYS)
    proxy.inject(respond_with(200, table), lambda request: "/../../../" in request.path, ALWAYS)
    sm("split", "--hidden", f"{remote.s3_url}/d/", "a/b/out")
    assert list(sm.directory.rglob("*.csv")) == [sm.directory / "a/b/out/j=2/part-00000.csv"]
    assert sm("cat", "a/b/out/j=2/part-00000.csv") == table


def test_failed_duplicate_task_keeps_the_committed_directory(sm, remote):
    (sm.directory / "in.txt").write_bytes(b"a\n")
    script = "mkdir -p {#out}/sub; cat >{#out}/sub/data"
    run = ["run", "in.txt", "--output", f"{remote.s3_url}/out/", "--resume", "--", "sh", "-c"]
    direct_endpoint = {"AWS_ENDPOINT_URL": sm.env["AWS_ENDPOINT_URL"]}
    proxy = remote.start_s3_proxy()
    has_finished = threading.Event()
    proxy.inject(call_before(has_finished.wait), lambda request: "part-00000%2F" in request.path)
    proxy.inject(
        respond_with_s3_error(403, "AccessDenied"),
        lambda request: request.method == "PUT" and request.path.endswith("/data"),
        ALWAYS,
    )
    duplicate = sm.start(*run, script)
    assert wait_until(lambda: proxy.injected_count)
    sm(*run, script, env=direct_endpoint)
    has_finished.set()
    duplicate.wait()
    assert proxy.injected_count == 2
    assert remote.list_keys("out/_SUCCESS") == ["out/_SUCCESS"]
    assert remote.get_object("out/part-00000/sub/data") == b"a\n"


def test_directory_replaces_the_objects_of_a_failed_attempt(sm, remote):
    (sm.directory / "in.txt").write_bytes(b"a\n")
    script = "test -e fixed && mkdir {#out} && cat >{#out}/data"
    run = ["run", "in.txt", "--output", f"{remote.s3_url}/out/", "--resume", "--", "sh", "-c"]
    sm.run(*run, script, status=1)
    remote.put_objects({"out/part-00000/data": b"old", "out/part-00000/stale": b"old"})
    (sm.directory / "fixed").touch()
    sm(*run, script)
    assert remote.list_keys("out/part") == ["out/part-00000/data"]
    assert remote.get_object("out/part-00000/data") == b"a\n"
