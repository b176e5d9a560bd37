"""URLs as inputs: results, requests, pinning and secrets."""

import gzip
import io
import json
import random
import re
import threading
import zipfile
from itertools import pairwise
from pathlib import Path

import fault_proxy as faults
import pytest
from harness import need

KIB, MIB = 1 << 10, 1 << 20
SECRET = "hunter2secret"


def make_lines(size, seed=1):
    text = random.Random(seed).randbytes(size // 2).hex().encode()
    return b"".join(text[offset : offset + 99] + b"\n" for offset in range(0, len(text), 99))


def make_zip(members):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        for index, (name, data) in enumerate(members.items()):
            writer.writestr(name, data, zipfile.ZIP_DEFLATED if index else zipfile.ZIP_STORED)
    return archive.getvalue()


LINES = make_lines(6 * MIB)
SHORT_LINES = LINES[: 6000 * 100]
INPUTS = {
    "a.log": LINES,
    "a.csv": b"id,text\n" + LINES.replace(b"\n", b',"x\ny"\n'),
    "a.log.gz": gzip.compress(LINES, 1),
    "a.zip": make_zip({"a.log": LINES[: 10_000 * 100], "b/c.log": SHORT_LINES}),
}


def list_ranges(proxy):
    ranges = [request.headers.get("range", "") for request in proxy.requests]
    matches = [re.fullmatch(r"bytes=(\d+)-(\d+)", text) for text in ranges]
    return sorted((int(match[1]), int(match[2])) for match in matches if match)


def get_error(sm, *args):
    result = sm.run(*args, status=None, text=True)
    assert result.returncode > 0
    return result.stderr


def remove_response_headers(*names):
    def fault(exchange):
        response = exchange.fetch_upstream()
        response.headers.update(dict.fromkeys(names))
        exchange.send_whole(response)
        exchange.close_connection = "content-length" in names

    return fault


def serve_file(remote, name, data):
    """Returns a proxy for nginx, and the file's URL through it."""
    proxy = remote.start_http_proxy()
    (remote.web_directory / name).write_bytes(data)
    return proxy, f"{proxy.url}/{remote.bucket}/{name}"


@pytest.mark.parametrize("name", INPUTS)
@pytest.mark.parametrize("mode", ["-n 3", "-l 9000", "--shuffle --seed 1 -n 3"])
def test_a_job_matches_the_local_one_and_fetches_no_byte_twice(sm, tmp_path, remote, name, mode):
    (tmp_path / name).write_bytes(INPUTS[name])
    url = remote.put_object(name, INPUTS[name])
    proxy = remote.start_s3_proxy()
    # The input does not fit in the block cache, so a second pass reads the scratch file.
    # With several workers, timing would decide which consumed blocks are still cached.
    options = ["run", "-j1", "--memory", "8M", *mode.split()]
    assert sm(*options, url, "--", "cksum") == sm(*options, name, "--", "cksum")
    assert not [pair for pair in pairwise(list_ranges(proxy)) if pair[0][1] >= pair[1][0]]
    assert all("if-match" in request.headers for request in proxy.requests[1:])


def test_a_mount_fetches_only_what_is_read(sm, remote):
    proxy = remote.start_s3_proxy()
    for name in ("a.csv", "a.log.gz"):
        proxy.clear()
        sm.mount(remote.put_object(name, INPUTS[name])).unmount()
        assert len(proxy.requests) <= 3
    proxy.clear()
    with sm.mount("-n", 3, remote.put_object("a.log", LINES)) as mount:
        part = mount.parts()[1].read_bytes()
        assert len(part) > MIB and b"\n" + part in LINES
        assert proxy.response_size < len(part) + 512 * KIB
        assert b"".join(path.read_bytes() for path in mount.parts()) == LINES


@pytest.mark.parametrize("name", ["a.log", "a.parquet"])
def test_one_split_fetches_little_more_than_its_own_bytes(sm, tmp_path, remote, name):
    (tmp_path / "a.log").write_bytes(LINES)
    if name == "a.parquet":
        need("duckdb")
        query = "FROM read_csv('a.log', header = false, all_varchar = true)"
        options = "ROW_GROUP_SIZE 4096, COMPRESSION uncompressed"
        sm.tool("duckdb", "-c", f"COPY ({query}) TO 'a.parquet' ({options})")
    url = remote.put_object(name, (tmp_path / name).read_bytes())
    proxy = remote.start_s3_proxy()
    split = sm("cat", "-n", 3, "--only", 1, url)
    assert len(split) > MIB and split == sm("cat", "-n", 3, "--only", 1, name)
    assert proxy.response_size < len(split) + 512 * KIB


@pytest.mark.parametrize(
    ("path", "options", "expected"),
    [
        ("d/", "", "1 2 3 4 5"),
        ("d", "", "1 2 3 4 5"),
        ("d/a b+c=%é.log", "", "1"),
        ("d/*.log", "", "1 2"),
        ("d/{s*,x}/", "", "3"),
        ("d/b[1].log", "", "2"),
        ("d/", "--hidden", "0 1 2 3 4 5"),
        ("d/", "--subdirectories skip --exclude a*", "2"),
        ("d/", "--include e.log", "5"),
        ("d/z.zip/e.log", "", "5"),
        ("d/*.zip/d*", "", "4"),
    ],
)
def test_keys_are_listed_as_a_directory_is(sm, remote, path, options, expected):
    objects = {"_h.log": b"0\n", "a b+c=%é.log": b"1\n", "b[1].log": b"2\n", "sub/c.log": b"3\n"}
    objects["z.zip"] = make_zip({"d.log": b"4\n", "e.log": b"5\n"})
    remote.put_objects({"d2.log": b"9\n", **{f"d/{key}": data for key, data in objects.items()}})
    if "skip" in options:
        remote.delete_object("d/z.zip")
    output = sm("cat", *options.split(), f"{remote.s3_url}/{path}", text=True)
    assert output.split() == expected.split()


@pytest.mark.parametrize(
    ("keys", "path", "message"),
    [
        (["d/a.log"], "e", "no object has this key or prefix"),
        (["d/a.log"], "d/*.csv", "matches none"),
        (["d/a.log", "d/_temporary/0/b"], "d/", "has not finished"),
        (["t/x=1/a.parquet", "t/_delta_log/0.json"], "", "Delta Lake"),
        (["t/x=1/a.parquet", "t/_delta_log/0.json"], "t/x=1/", "Delta Lake"),
    ],
)
def test_a_listing_is_refused_with_the_reason(sm, remote, keys, path, message):
    remote.put_objects(dict.fromkeys(keys, b"1\n"))
    assert message in get_error(sm, "cat", f"{remote.s3_url}/{path}")


def test_a_prefix_is_opened_with_64_concurrent_requests_and_one_for_each_object(sm, remote):
    objects = {f"d/{index:03}.log": b"%d\n" % index for index in range(70)}
    remote.put_objects(objects)
    proxy = remote.start_s3_proxy()
    barrier = threading.Barrier(64, timeout=30)
    proxy.inject(faults.call_before(barrier.wait), lambda request: ".log" in request.path, 64)
    assert sm("cat", f"{remote.s3_url}/d/") == b"".join(objects.values())
    assert not barrier.broken
    assert sum(".log" in request.path for request in proxy.requests) == len(objects)


@pytest.mark.parametrize("name", ["a.log", "a.zip"])
def test_a_saved_plan_pins_the_etag(sm, tmp_path, remote, name):
    url = remote.put_object(name, INPUTS[name])
    sm("plan", "-n", 3, "--save", "plan", url)
    assert '"etag":' in (tmp_path / "plan").read_text()
    assert sm("cat", "--plan", "plan") == sm("cat", url)
    changed = bytearray(INPUTS[name])
    changed[len(changed) // 2] ^= 1
    remote.put_object(name, bytes(changed))
    assert "412" in get_error(sm, "cat", "--plan", "plan")
    remote.delete_object(name)
    assert "was removed" in get_error(sm, "cat", "--plan", "plan")


def test_an_object_that_is_replaced_under_a_mount_is_stale(sm, remote):
    with sm.mount("-n", 3, remote.put_object("a.log", LINES)) as mount:
        remote.put_object("a.log", LINES.upper())
        with pytest.raises(OSError, match="Stale file handle"):
            mount.parts()[1].read_bytes()


@pytest.mark.parametrize(
    "fault", [faults.truncate_response, faults.shift_range, faults.reset_connection]
)
def test_a_transport_error_is_not_recorded_as_corruption(sm, remote, fault):
    url = remote.put_object("a.log.gz", INPUTS["a.log.gz"])
    proxy = remote.start_s3_proxy()

    def is_in_middle(request):
        start, end = map(int, re.findall(r"\d+", request.headers["range"]))
        return start <= MIB <= end

    proxy.inject(fault, is_in_middle, faults.ALWAYS)
    result = sm.run("cat", url, status=None, env={"AWS_MAX_ATTEMPTS": 1})
    assert proxy.injected_count and LINES.startswith(result.stdout)
    assert (result.returncode == 0) == (result.stdout == LINES)
    proxy.clear()
    proxy.inject(fault, is_in_middle)
    assert sm("cat", url) == LINES


def test_a_stored_content_encoding_is_not_decoded(sm, remote):
    data = gzip.compress(SHORT_LINES)
    url = remote.put_object("a.log.gz", data, {"content-encoding": "gzip"})
    piece = json.loads(sm("plan", "--json", url).splitlines()[0])["pieces"][0]
    assert (piece["size"], piece["codec"]) == (len(data), "gzip")
    assert sm("cat", url) == SHORT_LINES


@pytest.mark.parametrize(
    "fault",
    [
        faults.remove_request_headers("range"),
        remove_response_headers("etag", "last-modified"),
        remove_response_headers("etag"),
    ],
    ids=["no-range", "no-validator", "no-etag"],
)
def test_a_limited_server_is_read(sm, remote, fault):
    proxy, url = serve_file(remote, "a.log", SHORT_LINES)
    proxy.inject(fault, count=faults.ALWAYS)
    assert sm("run", "-n", 3, url, "--", "cat") == SHORT_LINES


def test_urls_that_differ_in_the_query_are_different_inputs(sm, remote):
    (remote.web_directory / "a.log").write_bytes(b"1\n")
    url = f"{remote.https_url}/a.log"
    assert sm("cat", f"{url}?id=1", f"{url}?id=2", f"{url}?id=1") == b"1\n1\n"


def test_readers_of_a_file_on_fuse_have_their_own_descriptors(sm, tmp_path):
    (tmp_path / "a.log").write_bytes(LINES)
    count_descriptors = "cat >/dev/null; ls -l /proc/$PPID/fd | grep -c /parts/"
    with sm.mount("a.log") as mount:
        options = ["run", "-j1", "-n", 2, mount.parts()[0], "--"]
        assert sm(*options, "cat") == LINES
        # The shared descriptor, and one for each half.
        assert sm(*options, "sh", "-c", count_descriptors).split()[-1] == b"3"


def test_secrets_are_in_no_file_or_message(sm, tmp_path, remote):
    (remote.web_directory / "a.log.gz").write_bytes(INPUTS["a.log.gz"])
    base = remote.http_url.replace("//", f"//user:{SECRET}@")
    url = f"{base}/a.log.gz?token={SECRET}"
    texts = [get_error(sm, "cat", f"{base}/absent?token={SECRET}").encode()]
    texts.append(get_error(sm, "plan", "--save", "plan", url).encode())
    texts.append(get_error(sm, "mount", "-o", "allow_other", url, "mnt").encode())
    assert b"password or a query" in texts[1] and b"allow_other" in texts[2]
    for command in ("plan --json", "index", "run --output out -n 2"):
        result = sm.run(*command.split(), url, *["--", "env"] * command.startswith("run"))
        texts += [result.stdout, result.stderr]
    with sm.mount(url) as mount:
        assert f"{remote.http_url}/a.log.gz" in (mount / "manifest.tsv").read_text()
        texts += [mount.stderr, Path("/proc/self/mountinfo").read_bytes()]
        texts += [
            path.read_bytes() for path in (mount / "manifest.tsv", *mount.path.glob("*/*/*.json"))
        ]
    for directory in (tmp_path, sm.cache_dir, sm.state_dir):
        for path in filter(Path.is_file, directory.rglob("*")):
            texts += [bytes(path), path.read_bytes()]
    assert not [text for text in texts if SECRET.encode() in text]
