"""`splitmount cache`."""

import csv
import gzip
import os
import random

from mounting import joined, write
from test_cli_terminal import Terminal, screen

ROWS = b"id,key\n" + b"".join(b"%d,%d\n" % (number, number % 3) for number in range(100))


def list_entries(sm, *options):
    return list(csv.DictReader(sm("cache", *options, text=True).splitlines(), delimiter="\t"))


def test_entries_are_listed_with_source_size_and_age(sm, tmp_path):
    assert list_entries(sm) == []
    sources = [write(tmp_path / name, ROWS) for name in ("a\t.csv", "b.csv")]
    sm("index", sources[0])
    sm("plan", "--key", "key", *sources)
    (index,) = list_entries(sm)
    os.utime(index["path"], (0, os.stat(index["path"]).st_mtime - 3 * 86400))
    sm("plan", "--key", "key", "--keep-scratch", *sources)
    copy, index = list_entries(sm)
    source = f"{tmp_path}/a\\t.csv"
    assert (copy["kind"], copy["source"], copy["source_count"]) == ("scratch copy", source, "2")
    assert (index["kind"], index["source"], index["source_count"]) == ("record index", source, "1")
    assert int(copy["bytes"]) == os.stat(copy["path"]).st_size
    assert int(index["age_seconds"]) // 86400 == 3
    heading, first, second, total = screen(Terminal(sm, "cache").finish())
    assert heading.split() == ["KIND", "SIZE", "AGE", "SOURCE"] and total.startswith("2 entries, ")
    assert first.endswith(f"{source} and 1 more") and second.endswith(f"3 days  {source}")


def test_clear_removes_only_what_splitmount_wrote(sm, tmp_path):
    write(tmp_path / "a.csv", ROWS)
    sm("index", "a.csv")
    (entry,) = list_entries(sm)
    sm("plan", "--shuffle", "--keep-scratch", "--scratch", "scratch", "a.csv")
    content = (tmp_path / entry["path"]).read_bytes()
    write(sm.cache_dir / "notes.smrecords", content)
    write(sm.cache_dir / "0123456789abcdef.smblocks", b"x" * 100)
    (sm.cache_dir / "0123456789abcdef.smrecords").symlink_to("notes.smrecords")
    (sm.cache_dir / "0123456789abcdef.smscratch").mkdir()
    os.mkfifo(sm.cache_dir / "0123456789abcdef.smdamage")
    own_names = {os.path.basename(entry["path"]) + suffix for suffix in ("", ".smsources")}
    foreign_names = set(os.listdir(sm.cache_dir)) - own_names
    assert b"removed 2 entries" in sm.run("cache", "--clear", "--scratch", "scratch").stderr
    assert set(os.listdir(sm.cache_dir)) == foreign_names and len(foreign_names) == 5
    assert os.listdir(tmp_path / "scratch") == []


def test_clear_keeps_a_scratch_copy_that_is_in_use(sm, tmp_path):
    write(tmp_path / "a.csv", ROWS)
    for _ in ("built", "reused"):
        with sm.mount("--key", "key", "--keep-scratch", "a.csv"):
            assert b"kept 1 that a running job" in sm.run("cache", "--clear").stderr
        assert len(list_entries(sm)) == 1
    sm("cache", "--clear")
    assert os.listdir(sm.cache_dir) == []


def test_a_mount_survives_the_removal_of_its_index(sm, tmp_path):
    digits = random.Random(1).randbytes(1 << 20).hex().encode()
    data = b"".join(digits[offset : offset + 64] + b"\n" for offset in range(0, len(digits), 64))
    write(tmp_path / "a.log.gz", gzip.compress(data, 1))
    options = ["--checkpoint-size", "64K", "--unit-size", "16K", "a.log.gz"]
    sm("index", *options)
    with sm.mount("-n", 8, "--memory", "256K", *options) as mount:
        parts = mount.parts()
        last = parts[-1].read_bytes()
        sm("cache", "--clear")
        assert list_entries(sm) == []
        earlier = [part.read_bytes() for part in reversed(parts[:-1])]
        assert b"".join(reversed(earlier)) + last == data == joined(parts)


def test_misuse_is_refused(sm):
    assert b"takes no operand" in sm.run("cache", "--clear", "a.csv", status=2).stderr
    assert b"--key is not an option" in sm.run("cache", "--key", "k", status=2).stderr
    result = sm.run("cache", "--clear", "--cache-dir", "s3://bucket/prefix", status=2)
    assert b"only a local cache" in result.stderr
