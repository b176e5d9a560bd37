"""Compressed input, as the real compressors write it, through the command and the mount."""

import bz2
import functools
import gzip
import os
import random
import re
import struct
import subprocess
import zlib
from pathlib import Path

import pytest

from harness import need

# A name for each way of compressing: its extension, and the command that does it.
COMPRESSORS = {
    "gzip": (".gz", "gzip"),
    "igzip": (".gz", "igzip -c"),
    "bgzip": (".gz", "bgzip"),
    "bzip2": (".bz2", "bzip2 -1"),
    "lbzip2": (".bz2", "lbzip2 -1"),
    "zstd": (".zst", "zstd"),
    "pzstd": (".zst", "pzstd -1 -p1 -c"),
    "xz": (".xz", "xz -0"),
    "xz-blocks": (".xz", "xz -0 -T2 --block-size=64K"),
    "lz4": (".lz4", "lz4 -B4 -c"),
}
SPLITTABLE = ["gzip", "igzip", "bgzip", "bzip2", "lbzip2", "zstd", "pzstd", "xz-blocks"]
ONE_A_CODEC = ["gzip", "bgzip", "bzip2", "zstd", "xz", "xz-blocks", "lz4"]


@functools.cache
def log(line_count=20000):
    rng = random.Random(line_count)
    return b"".join(b"%07d GET /%024x\n" % (i, rng.getrandbits(96)) for i in range(line_count))


@functools.cache
def compress(compressor, plain, *flags):
    command = [*COMPRESSORS[compressor][1].split(), *flags]
    need(command[0])
    return subprocess.run(command, input=plain, capture_output=True, check=True).stdout


def write(sm, name, content):
    path = sm.directory / name
    path.write_bytes(content)
    return path


def write_compressed(sm, compressor, plain, stem="in.log"):
    return write(sm, stem + COMPRESSORS[compressor][0], compress(compressor, plain))


def eighth(path):
    return path.stat().st_size // 8 + 1


def split_sizes(sm, *args):
    return list(map(int, sm("run", *args, "--", "wc", "-c").split()))


def assert_fails_naming(result, path):
    assert result.returncode == 1
    assert re.search(re.escape(path.name).encode() + rb": .*byte \d+", result.stderr), result.stderr


def read_count(proc_io):
    return int(re.search(rb"rchar: (\d+)", proc_io)[1])


def bytes_read(sm, *args):
    """Runs the program, and counts what it and its children got from read calls."""
    script = '"$@" >/dev/null && cat /proc/$$/io'
    return read_count(sm.tool("sh", "-c", script, "sh", sm.binary, *args).stdout)


def cache_size(sm):
    return sum(path.stat().st_size for path in sm.cache_dir.iterdir())


@pytest.mark.parametrize("compressor", COMPRESSORS)
def test_parts_are_decoded_even_and_seekable(sm, compressor):
    path = write_compressed(sm, compressor, log())
    with sm.mount("-s", eighth(path), path) as mount:
        parts = mount.parts()
        contents = [part.read_bytes() for part in reversed(parts)][::-1]
        assert b"".join(contents) == log()
        assert len(parts) == (8 if compressor in SPLITTABLE else 1)
        for part, content in zip(parts, contents):
            assert part.suffix == ".log" and part.stat().st_size == len(content)
            assert content.endswith(b"\n")
            assert 0.5 < len(content) * len(parts) / len(log()) < 1.5
            with part.open("rb") as file:
                assert os.pread(file.fileno(), 99, 5000) == content[5000:5099]


@pytest.mark.parametrize("compressor", ONE_A_CODEC)
def test_a_tiny_file_is_split_evenly(sm, compressor):
    plain = b"".join(b'{"id":%d}\n' % i for i in range(100, 200))
    path = write_compressed(sm, compressor, plain, "in.jsonl")
    with sm.mount("-n", 4, path) as mount:
        contents = [part.read_bytes() for part in mount.parts()]
        assert {part.suffix for part in mount.parts()} == {".jsonl"}
    assert b"".join(contents) == plain
    assert [15 <= content.count(b"\n") <= 35 for content in contents] == [True] * 4


@pytest.mark.parametrize("compressor", ["gzip", "bgzip", "bzip2", "zstd"])
def test_splits_depend_on_no_setting_or_cache(sm, compressor):
    path = write_compressed(sm, compressor, log())
    options = ["-s", eighth(path), path]
    sizes = split_sizes(sm, "--cache-dir", "first", *options)
    assert split_sizes(sm, "--cache-dir", "first", *options) == sizes
    assert split_sizes(sm, "--cache-dir", "dense", "--checkpoint-size", "10K", *options) == sizes
    assert split_sizes(sm, "--cache-dir", "paged", "--page-size", "4K", "-j1", *options) == sizes
    assert len(sm("cat", "--cache-dir", "alone", "--only", 6, *options)) == sizes[6]


@pytest.mark.parametrize("compressor", COMPRESSORS)
def test_joined_streams_are_read_through(sm, compressor):
    streams = [compress(compressor, plain) for plain in (b"", b"a\nb\n", b"", b"c\n")]
    path = write(sm, "in" + COMPRESSORS[compressor][0], b"".join(streams))
    for size in (1, 10, 1000):
        assert sm("cat", "-s", size, path) == b"a\nb\nc\n"


def test_bgzf_joined_with_gzip(sm):
    stored = compress("bgzip", log()) + compress("gzip", log())
    assert sm("cat", "-s", "50K", write(sm, "in.gz", stored * 2)) == log() * 4


def test_bgzf_without_its_end_block_has_no_good_split(sm):
    path = write(sm, "in.gz", compress("bgzip", log())[:-28])
    for command in (["cat", "--only", 0], ["run", "--output", "out", "--", "cat"]):
        result = sm.run(command[0], "-s", "50K", path, *command[1:], status=1)
        assert b"end block is missing" in result.stderr and not result.stdout
    assert not (sm.directory / "out/_SUCCESS").exists()
    sm.shell(re.search("`(.*)`", result.stderr.decode())[1].replace("FILE", path.name))
    assert sm("cat", "-s", "50K", path) == log()


def test_lz4_joined_with_its_legacy_format(sm):
    kinds = [compress("lz4", log()), compress("lz4", log(), "-l")]
    for stored in (b"".join(kinds * 2), b"".join(reversed(kinds * 2))):
        assert sm("cat", "-n", 5, write(sm, "in.lz4", stored)) == log() * 4


def test_xz_streams_with_different_checks_and_padding(sm):
    checks = ["crc32", "none", "sha256", "crc64"]
    streams = [compress("xz-blocks", log(), f"--check={check}") for check in checks]
    path = write(sm, "in.xz", (bytes(8) + compress("xz", b"")).join(streams) + bytes(4))
    options = ["-s", eighth(path), "--unit-size", "1K", path]
    assert b"".join(sm("cat", "--only", i, *options) for i in range(8)) == log() * 4


def test_xz_is_cut_as_before_under_the_first_rules(sm):
    path = write_compressed(sm, "xz-blocks", log())
    assert split_sizes(sm, "--rules", 1, "-s", eighth(path), path) == [len(log())]
    sizes = split_sizes(sm, "--rules", 1, "-n", 4, path)
    assert len(sizes) == 4 and max(sizes) - min(sizes) <= 2 * len(log(1))


def test_an_xz_block_that_ends_with_a_page_is_checked(sm):
    stored = compress("xz-blocks", log())
    listing = sm.tool("xz", "--robot", "-lv", write(sm, "in.xz", stored), text=True).stdout
    third_block = int(re.findall(r"^block\t1\t3\t3\t(\d+)", listing, re.M)[0])
    for command in ("cat", "index"):
        path = write(sm, command + ".xz", flip(stored, third_block - 1))
        result = sm.run(command, "--page-size", "4K", "--unit-size", "1K", path, status=None)
        assert_fails_naming(result, path)


def test_bgzf_inside_bgzf(sm):
    inner = compress("bgzip", log())
    path = write(sm, "in.gz", compress("bgzip", inner, "-l0"))
    assert sm("cat", "--format", "fixed", "--record-length", 1, "-s", "30K", path) == inner


@pytest.mark.parametrize("compressor", ["bgzip", "bzip2"])
def test_blocks_that_end_at_a_newline(sm, compressor):
    lines = [b"one\n", b"two\n", b"three\n"]
    stored = b"".join(compress(compressor, line) for line in lines)
    path = write(sm, "in" + COMPRESSORS[compressor][0], stored)
    for size in range(1, len(stored), 17):
        assert sm("cat", "--view", "records", "-s", size, path) == b"0\tone\n4\ttwo\n8\tthree\n"


@pytest.mark.parametrize("level,strategy", [(0, zlib.Z_DEFAULT_STRATEGY), (6, zlib.Z_FIXED)])
def test_stored_and_fixed_blocks(sm, level, strategy):
    deflater = zlib.compressobj(level, wbits=31, strategy=strategy)
    path = write(sm, "in.gz", deflater.compress(log()) + deflater.flush())
    assert sm("run", "-s", eighth(path), "--checkpoint-size", "20K", path, "--", "cat") == log()


def test_a_flush_after_every_line(sm):
    deflater = zlib.compressobj(wbits=31)
    lines = log().splitlines(keepends=True)
    stored = b"".join(deflater.compress(line) + deflater.flush(zlib.Z_SYNC_FLUSH) for line in lines)
    path = write(sm, "in.gz", stored + deflater.flush())
    assert sm("run", "-s", eighth(path), path, "--", "cat") == log()


def test_csv_keeps_its_bytes(sm):
    plain = b"zip,p\n00501,1.50\n02134,2.00\n"
    with sm.mount(write_compressed(sm, "gzip", plain, "in.csv")) as mount:
        assert [(part.suffix, part.read_bytes()) for part in mount.parts()] == [(".csv", plain)]


def test_json_lines_named_json(sm):
    path = write_compressed(sm, "gzip", b'{"a":1}\n{"a":2}\n', "a.json")
    assert sm("run", "-l", 1, path, "--", "wc", "-l") == b"1\n1\n"


@pytest.mark.unsanitized
def test_zstd_long_needs_no_flag(sm):
    plain = b"".join(b"%d\n" % i for i in range(1, 10))
    assert sm("cat", write(sm, "in.zst", compress("zstd", plain, "--long=31"))) == plain


def test_hadoops_own_formats(sm):
    def framed(chunk):
        return struct.pack(">II", 4, len(chunk)) + chunk

    write(sm, "a.deflate", zlib.compress(b"a\n") + zlib.compress(b"b\n"))
    write(sm, "b.lz4", framed(b"\x40c\nd\n"))
    write(sm, "c.snappy", framed(b"\x04\x0ce\nf\n"))
    assert sm("cat", ".") == sm("cat", "--hadoop", ".") == b"a\nb\nc\nd\ne\nf\n"


def test_misnamed_files_read_right(sm):
    write(sm, "a.txt", gzip.compress(b"a\n"))
    write(sm, "b.BZ2", gzip.compress(b"b\n"))
    write(sm, "c.gz", b"c\n")
    write(sm, "d", b"BZh9 is text\n")
    write(sm, "e.gz", bz2.compress(b"e\n"))
    write(sm, "f.lz4", compress("lz4", b"f\n", "-l"))
    assert sm("cat", ".") == b"a\nb\nc\nBZh9 is text\ne\nf\n"


@pytest.mark.parametrize("name", ["in.gz", "in.bz2", "in.zst", "in.snappy"])
@pytest.mark.parametrize("content", [b"", bytes(range(256))], ids=["empty", "rubbish"])
def test_a_false_name_is_an_error(sm, name, content):
    path = write(sm, name, content)
    assert_fails_naming(sm.run("cat", path, status=None), path)


def flip(stored, offset):
    spoilt = bytearray(stored)
    spoilt[offset] ^= 0x10
    return bytes(spoilt)


DAMAGE = {
    "magic-only": lambda stored: stored[:2],
    "half": lambda stored: stored[: len(stored) // 2],
    "last-byte-missing": lambda stored: stored[:-1],
    "flip-in-the-middle": lambda stored: flip(stored, len(stored) // 2),
    "flip-in-the-trailer": lambda stored: flip(stored, -3),
    "junk": lambda stored: stored + b"junk\n",
}


@pytest.mark.parametrize("compressor", ONE_A_CODEC)
def test_damage_never_succeeds(sm, compressor):
    for kind, spoil in DAMAGE.items():
        path = write(sm, kind + COMPRESSORS[compressor][0], spoil(compress(compressor, log(8000))))
        # Each command meets whatever the one before it saved.
        for command in (["index"], ["cat"], ["run", "--", "wc"]):
            result = sm.run(command[0], "-s", "40K", path, *command[1:], status=None)
            assert_fails_naming(result, path)


@pytest.mark.parametrize("compressor", ["gzip", "bgzip", "bzip2", "zstd"])
@pytest.mark.parametrize("kind", ["flip-in-the-middle", "flip-in-the-trailer"])
def test_damage_fails_one_of_separate_tasks(sm, compressor, kind):
    path = write(sm, "in" + COMPRESSORS[compressor][0], DAMAGE[kind](compress(compressor, log())))
    options = ["-s", eighth(path), path]
    assert 1 in [sm.run("cat", "--only", i, *options, status=None).returncode for i in range(8)]


@pytest.mark.parametrize("compressor", ["gzip", "zstd", "xz", "lz4"])
def test_damage_is_remembered_until_the_file_is_mended(sm, compressor):
    stored = compress(compressor, log(100000))
    path = write(sm, "in" + COMPRESSORS[compressor][0], flip(stored, len(stored) - 9000))
    first = ["cat", "-n", 9, "--only", 0]
    assert_fails_naming(sm.run("index", path, status=None), path)
    assert b"found by an earlier run" in sm.run(*first, path, status=1).stderr
    path.chmod(0o600)
    assert b"found by an earlier run" in sm.run(*first, "--unit-size", "9K", path, status=1).stderr

    times = path.stat()
    path.write_bytes(stored)
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert log(100000).startswith(sm(*first, path))
    assert not list(sm.cache_dir.glob("*.smdamage"))


def test_index_looks_for_itself(sm):
    stored = compress("gzip", log())
    path = write(sm, "in.gz", flip(stored, len(stored) - 9000))
    for _ in range(2):
        assert b"earlier run" not in sm.run("index", path, status=1).stderr
    times = path.stat()
    path.write_bytes(stored)
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert list(sm.cache_dir.glob("*.smdamage"))
    sm("index", path)
    assert not list(sm.cache_dir.glob("*.smdamage"))


def test_a_damaged_bgzf_block_spoils_only_its_own_split(sm):
    stored = compress("bgzip", log(100000))
    path = write(sm, "in.gz", flip(stored, len(stored) - 9000))
    assert_fails_naming(sm.run("index", path, status=None), path)
    assert log(100000).startswith(sm("cat", "-n", 9, "--only", 0, path))


@pytest.mark.parametrize("compressor", ONE_A_CODEC)
def test_truncation_is_eio_through_the_mount(sm, compressor):
    path = write(sm, "in" + COMPRESSORS[compressor][0], compress(compressor, log(100000))[:-9])
    with sm.mount("-s", eighth(path), path) as mount:
        with pytest.raises(OSError, match="Input/output error"):
            mount.parts()[-1].read_bytes()


@pytest.mark.unsanitized
@pytest.mark.parametrize("compressor", ["gzip", "bzip2", "zstd", "xz"])
def test_a_bomb_streams_in_bounded_memory(sm, compressor):
    need("/usr/bin/time")
    line = b"a" * (8 << 20)
    path = write(sm, "in" + COMPRESSORS[compressor][0], compress(compressor, line) * 20)
    script = f"/usr/bin/time -f %M splitmount cat -q --memory 16M -s 64K {path.name} | wc -c"
    result = sm.shell(script)
    assert int(result.stdout) == 20 * len(line)
    assert int(result.stderr) < 64 << 10


class TestOneZstdFrameIsNotQuadratic:
    """Starting each of 40 splits from the frame's start would read the file 20 times."""

    @pytest.fixture
    def path(self, sm):
        return write_compressed(sm, "zstd", log(600000))

    @staticmethod
    def options(path):
        return ["--memory", "8M", "-n", 40, path]

    def test_cat(self, sm, path):
        assert bytes_read(sm, "cat", *self.options(path)) < 3 * path.stat().st_size

    def test_run(self, sm, path):
        total = bytes_read(sm, "run", "-j3", *self.options(path), "--", "wc", "-c")
        assert total - len(log(600000)) < 8 * path.stat().st_size

    def test_the_mount_in_order(self, sm, path):
        with sm.mount(*self.options(path)) as mount:
            assert b"".join(part.read_bytes() for part in mount.parts()) == log(600000)
            assert read_count(Path(f"/proc/{mount.pid}/io").read_bytes()) < 8 * path.stat().st_size

    @pytest.mark.parametrize("scratch", ["room", "in.log.zst/not-a-directory"])
    def test_paths_in_any_order_with_a_copy_or_without(self, sm, fuse, path, scratch):
        options = ["--scratch", scratch, *self.options(path)]
        # The first split is read after the last, as chance alone may keep the readers in order.
        script = """
            until [ $SPLITMOUNT_INDEX != 0 ] || [ -e done$SPLITMOUNT_COUNT ]; do sleep 0.05; done
            cat "$0" && touch done$((SPLITMOUNT_INDEX + 1))"""
        result = sm.run("run", "-j16", *options, "--", "sh", "-c", script, "{}")
        assert result.stdout == log(600000)
        (notice,) = (line for line in result.stderr.splitlines() if b"--scratch" in line)
        assert scratch.encode() in notice
        assert (b"a decoded copy" if scratch == "room" else b"costs only speed") in notice
        assert not list(sm.directory.glob("room/*")) + list(sm.directory.glob("room/.*"))


def test_gzip_in_one_block_is_not_quadratic(sm):
    path = write(sm, "in.log.gz", compress("igzip", log(600000), "-0"))
    with sm.mount("--memory", "1M", "--page-size", "16K", "-n", 40, path) as mount:
        parts = [part.read_bytes() for part in reversed(mount.parts())]
        count = read_count(Path(f"/proc/{mount.pid}/io").read_bytes())
    assert b"".join(reversed(parts)) == log(600000)
    assert count < 8 * path.stat().st_size


@pytest.mark.parametrize("compressor", ["bgzip", "bzip2"])
def test_the_last_split_needs_no_pass(sm, compressor):
    stream = compress(compressor, log())
    path = write(sm, "in" + COMPRESSORS[compressor][0], stream * 160)
    options = ["-s", len(stream), "--only", 159, path]
    assert bytes_read(sm, "cat", *options) < 160 * len(stream) / 4


class TestIndex:
    @pytest.fixture
    def path(self, sm):
        return write(sm, "in.gz", self.stored(log()))

    @staticmethod
    def stored(plain):
        return compress("gzip", plain) * 100

    @staticmethod
    def last_split(sm, path, *options):
        return sm("cat", "-n", 50, "--only", 49, *options, path)

    def test_is_saved_small_private_and_used(self, sm, path):
        expected = self.last_split(sm, path, "--cache-dir", "elsewhere")
        sm("index", path, umask=0)
        assert 0 < cache_size(sm) <= path.stat().st_size / 100
        assert {file.stat().st_mode & 0o077 for file in sm.cache_dir.iterdir()} == {0}
        assert self.last_split(sm, path) == expected
        assert bytes_read(sm, "cat", "-n", 50, "--only", 49, path) < path.stat().st_size / 2

    def test_a_stale_one_is_rebuilt(self, sm, path):
        sm("index", path)
        path.write_bytes(self.stored(log().lower()))
        fresh = self.last_split(sm, path, "--cache-dir", "elsewhere")
        assert b"get" in fresh and self.last_split(sm, path) == fresh

    def test_a_spoilt_one_is_rebuilt(self, sm, path):
        sm("index", path)
        expected = self.last_split(sm, path)
        (index,) = sm.cache_dir.glob("*.smblocks")
        saved = index.read_bytes()
        for spoilt in (saved[:-1], flip(saved, 9), flip(saved, len(saved) // 2), flip(saved, -99)):
            index.write_bytes(spoilt)
            assert self.last_split(sm, path) == expected

    def test_an_unwritable_cache_costs_only_speed(self, sm, path):
        assert self.last_split(sm, path, "--cache-dir", path / "x") == self.last_split(sm, path)

    def test_the_cache_is_bounded(self, sm, path):
        sm("index", path)
        bound = cache_size(sm) * 5 // 2
        for name in "abc":
            stored, path = path.read_bytes(), path.with_name(name + ".gz")
            path.write_bytes(stored)
            os.utime(path, (ord(name), ord(name)))
            sm("index", "--cache-size", bound, path)
        assert 0 < cache_size(sm) <= bound

    def test_concurrent_builders_agree(self, sm, path):
        tasks = [sm.start("run", "-n", 4, "--only", i, path, "--", "cksum") for i in range(4)]
        output = b"".join(task.communicate()[0] for task in tasks)
        assert [task.returncode for task in tasks] == [0] * 4
        assert output == sm("run", "--cache-dir", "elsewhere", "-n", 4, path, "--", "cksum")
        assert sum(map(int, output.split()[1::2])) == len(log()) * 100
        assert len(list(sm.cache_dir.glob("*.smblocks"))) == 1


@pytest.mark.parametrize("compressor", ["bgzip", "bzip2 -1"])
def test_a_walk_that_is_decoded_for_finds_the_same_cuts(sm, tmp_path, compressor):
    need(compressor.split()[0])
    rows = [b'%d,"a\n%x"\n' % (number, number**3) for number in range(60_000)]
    packed = sm.tool(*compressor.split(), input=b"id,text\n" + b"".join(rows)).stdout
    (tmp_path / "a.csv").write_bytes(packed)
    job = ["-n", 9, "--unit-size", "4K", "--view", "body", "a.csv"]
    last = sm("cat", "--only", 8, "--threads", 1, *job)
    assert last and sm("cat", "--only", 8, "--threads", 8, *job) == last
    assert sm("run", "-j", 8, "--threads", 8, *job, "--", "cat") == b"".join(rows)
