"""Parallel gzip gives the same output, index and errors as one thread, for common compressors."""

import functools
import random
import shutil
import subprocess
import zipfile
from itertools import pairwise

import pytest
from harness import need

# A chunk is a few pages or blocks, so a few megabytes make many chunks.
SMALL_PAGES = ["--page-size", "8K", "--unit-size", "16K", "--checkpoint-size", "128K"]
COMPRESSORS = [
    "gzip -1",
    "pigz -p2 -4",
    "igzip -0",
    "igzip -3",
    "libdeflate-gzip -6",
]


@functools.cache
def make_table() -> bytes:
    generator = random.Random(1)
    words = [generator.randbytes(4).hex().encode() for _ in range(3000)]
    rows = (
        b'%d,"%s\n%s"\n' % (number, *map(b" ".join, (generator.choices(words, k=5), words[:2])))
        for number in range(70_000)
    )
    return b"id,text\n" + b"".join(rows)


@functools.cache
def compress_table(compressor: str) -> bytes:
    command = [*compressor.split(), "-c"]
    need(command[0])
    return subprocess.run(command, input=make_table(), capture_output=True, check=True).stdout


def run_first_pass(sm, thread_count, command, *args, status=0):
    """Returns the output and messages of a run that starts with no index."""
    shutil.rmtree(sm.cache_dir, ignore_errors=True)
    result = sm.run(command, "-q", *SMALL_PAGES, "--threads", thread_count, *args, status=status)
    return result.stdout, result.stderr


def build_index(sm, thread_count, name):
    counts = run_first_pass(sm, thread_count, "index", name)
    index = {path.name: path.read_bytes() for path in sm.cache_dir.rglob("*") if path.is_file()}
    assert index
    return counts, index


@pytest.mark.parametrize("compressor", COMPRESSORS)
def test_the_index_and_the_output_do_not_depend_on_the_thread_count(sm, tmp_path, compressor):
    (tmp_path / "a.csv.gz").write_bytes(compress_table(compressor))
    assert build_index(sm, 8, "a.csv.gz") == build_index(sm, 1, "a.csv.gz")
    assert run_first_pass(sm, 8, "cat", "-n", 3, "a.csv.gz")[0] == make_table()


def test_a_zip_member_has_the_same_index_and_splits(sm, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("a.csv", make_table())
    assert build_index(sm, 8, "a.zip") == build_index(sm, 1, "a.zip")
    job = ["run", "-j2", "-n", 5, "a.zip", "--", "cksum"]
    assert run_first_pass(sm, 8, *job) == run_first_pass(sm, 1, *job)


@pytest.mark.parametrize("fault", ["truncation", "zeros", "checksum"])
def test_corruption_gives_the_same_error(sm, tmp_path, fault):
    stored = compress_table("gzip -1")
    offset = len(stored) * 3 // 4
    corrupt = {
        "truncation": stored[:offset],
        "zeros": stored[:offset] + bytes(200_000) + stored[offset:],
        "checksum": stored[:-8] + bytes(4) + stored[-4:],
    }
    (tmp_path / "a.txt.gz").write_bytes(corrupt[fault])
    job = ["index", "--format", "text", "a.txt.gz"]
    serial_result = run_first_pass(sm, 1, *job, status=1)
    assert b"at stored byte" in serial_result[1]
    assert run_first_pass(sm, 8, *job, status=1) == serial_result


def test_a_mount_shows_the_same_parts(sm, tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(compress_table("gzip -1"))

    def read_parts(thread_count):
        shutil.rmtree(sm.cache_dir, ignore_errors=True)
        with sm.mount(*SMALL_PAGES, "--threads", thread_count, "-n", 3, "a.csv.gz") as mount:
            return [part.read_bytes() for part in reversed(mount.parts())]

    assert read_parts(8) == read_parts(1)


def test_an_object_is_fetched_once(sm, remote):
    url = remote.put_object("a.csv.gz", compress_table("gzip -1"))
    proxy = remote.start_s3_proxy()
    assert run_first_pass(sm, 8, "cat", "-n", 3, url)[0] == make_table()
    headers = [request.headers.get("range", "") for request in proxy.requests]
    ranges = sorted(tuple(map(int, text[6:].split("-"))) for text in headers if text)
    assert ranges
    assert all(first[1] < second[0] for first, second in pairwise(ranges))


@pytest.mark.unsanitized
def test_a_rising_compression_ratio_stays_within_the_memory_limit(sm, tmp_path):
    """Ranges that were sized for the table then decode to a thousand times their size."""
    need("/usr/bin/time", "igzip")
    (tmp_path / "a.txt").write_bytes(make_table())
    sm.shell("{ cat a.txt a.txt; head -c 120M /dev/zero | tr '\\0' '\\n'; } | igzip -1 >a.txt.gz")
    options = "--threads 16 --memory 32M --page-size 32K --format text"
    result = sm.shell(f"/usr/bin/time -f %M splitmount cat -q {options} a.txt.gz | wc -c")
    assert int(result.stdout) == 2 * len(make_table()) + (120 << 20)
    assert int(result.stderr) < 48 << 10
