"""A zip is a directory of its members, whoever wrote it, and its damage is found."""

import gzip
import io
import json
import os
import random
import shutil
import struct
import warnings
import zipfile
import zlib
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZIP_STORED

import pytest

from harness import need

METHODS = pytest.mark.parametrize("method", [ZIP_STORED, ZIP_DEFLATED], ids=["stored", "deflated"])
DOS, UNIX = 0, 3


def rows(count, seed=0):
    chance = random.Random(seed)
    return b"".join(b"%d,%x\n" % (i, chance.getrandbits(64)) for i in range(count))


HEADER = b"id,code\n"
SALES = HEADER + rows(40_000)


def pack(members, method=ZIP_DEFLATED, system=UNIX):
    """`members` is a dictionary, or pairs where names repeat."""
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name, data in members.items() if isinstance(members, dict) else members:
            info = zipfile.ZipInfo(name)
            info.create_system = system
            archive.writestr(info, data, method)
    return out.getvalue()


def self_named(*names, **how):
    return pack([(name, name + "\n") for name in names], **how)


def patch(data, offset, form, *values):
    return data[:offset] + struct.pack(form, *values) + data[offset + struct.calcsize(form) :]


def patch_entry(data, offset, form, *values):
    """Changes a field in the directory's last entry."""
    return patch(data, data.rindex(b"PK\1\2") + offset, form, *values)


def pieces(sm, *args):
    return [piece for line in sm("plan", "--json", *args).splitlines() for piece in json.loads(line)["pieces"]]


def listed(sm, *args):
    return list(dict.fromkeys(piece["path"] for piece in pieces(sm, *args)))


def refusal(sm, *args):
    return sm.run(*args, status=1, text=True, errors="replace").stderr


# ---- Writers -------------------------------------------------------------------------------------

WRITERS = {
    "info-zip": "zip -qr ../a.zip .",
    "info-zip stored": "zip -qr0 ../a.zip .",
    "info-zip zip64": "zip -qr -fz ../a.zip .",
    "info-zip to a pipe": "zip -qr - . | cat > ../a.zip",
    "info-zip with a comment": "zip -qrz ../a.zip . <<< 'sales of 2026'",
    "python": "python3 -m zipfile -c ../a.zip *",
    "7-zip": "7z a ../a.zip .",
    "java": "jar cMf ../a.zip .",
}


@pytest.mark.parametrize("writer", WRITERS)
def test_a_zip_splits_as_its_directory_does(sm, tmp_path, writer):
    tool = WRITERS[writer].split()[0]
    if tool == "jar" and not shutil.which(tool):
        pytest.skip("Java is installed only for the benchmarks")
    need(tool)
    files = {"2026/año.csv": SALES, "2026/none.csv": b"", "b.csv": HEADER + rows(9, 1)}
    (tmp_path / "in/2026").mkdir(parents=True)
    for name, data in files.items():
        (tmp_path / "in" / name).write_bytes(data)
    sm.shell(f"cd in; LC_ALL=C.UTF-8 {WRITERS[writer]}")

    assert listed(sm, "a.zip") == [f"a.zip/{name}" for name in files]
    for mode in (["-n", 7], ["-s", "50K"], ["-l", 9000], ["-C", "200K"], ["--combine"]):
        assert sm("cat", *mode, "a.zip") == SALES + rows(9, 1)
    counts = sm("run", "-n", 7, "a.zip/2026/año.csv", "--", "grep", "-c", "^[0-9]").split()
    assert sum(map(int, counts)) == 40_000 and min(map(int, counts)) > 4000


def test_a_member_beyond_four_gibibytes(sm, tmp_path):
    with open(tmp_path / "a.zip", "wb") as file:
        file.seek(5 << 30)
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr("a.csv", SALES, ZIP_DEFLATED)
            archive.writestr("b.csv", SALES)
    assert sm("cat", "-n", 5, "a.zip") == SALES + SALES[len(HEADER) :]


def test_more_members_than_sixteen_bits_count(sm, tmp_path):
    (tmp_path / "a.zip").write_bytes(self_named(*(f"{i:05}.log" for i in range(66_000)), method=ZIP_STORED))
    assert sm("cat", "a.zip/6599?.log") == b"".join(b"6599%d.log\n" % i for i in range(10))


def test_members_share_one_descriptor(sm, tmp_path):
    need("strace")
    (tmp_path / "a.zip").write_bytes(self_named(*(f"{i:03}.log" for i in range(200))))
    sm("plan", "--save", "plan", "a.zip")
    for source in (["a.zip"], ["--plan", "plan"]):
        trace = ["strace", "-f", "-e", "trace=openat", "-o", "trace", sm.binary]
        env = {"ASAN_OPTIONS": "detect_leaks=0"}
        assert sm.tool(*trace, "cat", "--threads", 1, *source, env=env).stdout.count(b"\n") == 200
        assert 1 <= (tmp_path / "trace").read_text().count('/a.zip"') <= 2


# ---- Listing -------------------------------------------------------------------------------------

TREE = ["a.log", "b.txt", "2026/c.log", "2026/q1/d.log", "2026x.log", "x[1].log"]
HIDDEN = [".e.log", "_tmp/f.log"]


@pytest.mark.parametrize(
    "args, expected",
    [
        (["in"], TREE),
        (["in/a.zip/"], TREE),
        (["in/*.zip"], TREE),
        (["--hidden", "in"], TREE + HIDDEN + ["a.log.md5"]),
        (["--include", "*.txt", "in"], ["b.txt"]),
        (["--include", "*.zip", "--exclude", "*.log*", "in"], ["b.txt"]),
        (["--include", "a.zip/2026/q*", "in"], ["2026/q1/d.log"]),
        (["--include", "2026/q*", "in/a.zip"], ["2026/q1/d.log"]),
        (["--exclude", "2026", "--exclude", "*x*", "in/a.zip"], ["a.log"]),
        (["--subdirectories", "skip", "in/a.zip/2026"], ["2026/c.log"]),
        (["in/a.zip/2026"], ["2026/c.log", "2026/q1/d.log"]),
        (["--include", "q1/*", "in/a.zip/2026/"], ["2026/q1/d.log"]),
        (["--exclude", "*", "in/a.zip/_tmp/f.log"], ["_tmp/f.log"]),
        (["in/a.zip/x[1].log"], ["x[1].log"]),
        (["in/a.zip/2*/*.log"], ["2026/c.log"]),
        (["in/a.zip/*"], TREE),
        (["in/a.zip/{b.*,2026/{c.log,q1},*.txt}"], ["2026/c.log", "2026/q1/d.log", "b.txt"]),
        (["in/*.zip/b.txt"], ["b.txt"]),
        (["in/a.zip", "in/a.zip/a.log", "in"], TREE),
        (["--format", "whole", "in/a.zip/a.log"], ["a.log"]),
    ],
    ids=" ".join,
)
def test_members_are_chosen_as_files_are(sm, tmp_path, args, expected):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.zip").write_bytes(self_named(*TREE, *HIDDEN, "a.log.md5", "__MACOSX/._a.log"))
    assert listed(sm, *args) == [f"in/a.zip/{name}" for name in sorted(expected)]
    assert sm("cat", *args, text=True).splitlines() == sorted(expected)


def test_what_is_not_there_is_said(sm, tmp_path):
    (tmp_path / "a.zip").write_bytes(self_named("2026/a.log"))
    assert "a.zip/20: the zip has no such member" in refusal(sm, "cat", "a.zip/20")
    assert "matches none" in refusal(sm, "cat", "a.zip/*.csv")
    assert "nothing matched" in refusal(sm, "cat", "--include", "*.csv", "a.zip")
    assert "a.zip/2026: a subdirectory" in refusal(sm, "cat", "--subdirectories", "refuse", "a.zip")
    (tmp_path / "none.zip").write_bytes(pack({}))
    assert sm("cat", "none.zip", "a.zip") == b"2026/a.log\n"


@pytest.mark.parametrize(
    "name, options",
    [
        ("a.xlsx", []),
        ("a.jar", []),
        ("a.npz", []),
        ("a", []),
        ("a.zip", ["--format", "whole"]),
        ("a.zip", ["--rules", "1"]),
        ("a.zip", ["--hadoop"]),
    ],
)
def test_other_zips_are_files(sm, tmp_path, name, options):
    data = pack({"a.csv": SALES})
    (tmp_path / name).write_bytes(data)
    assert listed(sm, *options, name) == [name]
    assert sm("cat", *options, name) == data


@METHODS
def test_a_binary_member_is_served_unpacked_and_whole(sm, tmp_path, method):
    members = {"a.png": b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 999, "b.zip": pack({"a.csv": SALES})}
    (tmp_path / "A.ZIP").write_bytes(pack(members, method))
    sm("split", "-s", "1K", "A.ZIP", "out")
    parts = sorted((tmp_path / "out").glob("part-*"))
    assert [(part.suffix, part.read_bytes()) for part in parts] == [(n[1:], d) for n, d in members.items()]


@pytest.mark.parametrize(
    "stated, system, name",
    [
        ("../../up.log", UNIX, "up.log"),
        ("/etc/./x//y.log", UNIX, "etc/x/y.log"),
        ("..\\2026\\a.log", DOS, "2026/a.log"),
        ("a\\b.log", UNIX, "a\\b.log"),
        ("..", UNIX, "unnamed"),
        ("-n $(x)\t\"\n.log", UNIX, "-n $(x)\t\"\n.log"),
        ("売上.log", DOS, "売上.log"),
        ("caf@.log", DOS, "café.log"),  # @ becomes é in CP437
        ("caf%%.log", UNIX, "café.log"),  # and %% in UTF-8, which the entry does not declare
    ],
)
def test_names_stay_text_and_inside(sm, tmp_path, stated, system, name):
    data = pack({stated: b"line\n"}, system=system)
    (tmp_path / "a.zip").write_bytes(data.replace(b"caf@", b"caf\x82").replace(b"caf%%", "café".encode()))
    assert listed(sm, "a.zip") == [f"a.zip/{name}"]
    sm("plan", "--save", "plan", f"a.zip/{name}")
    assert sm("cat", "--plan", "plan") == b"line\n"
    with sm.mount("a.zip") as mount:
        (file,) = (path for path in (mount / "files").rglob("*") if path.is_file())
        assert str(file.relative_to(mount / "files")).startswith(f"{name}.part-")
        assert file.read_bytes() == b"line\n"


def test_members_of_one_name_are_all_read(sm, tmp_path):
    (tmp_path / "a.zip").write_bytes(pack([("x.log", "1\n"), ("./x.log", "2\n"), ("x.log", "3\n")]))
    assert listed(sm, "a.zip") == ["a.zip/x.log", "a.zip/x~2.log", "a.zip/x~3.log"]
    result = sm.run("cat", "a.zip", text=True)
    assert result.stdout == "1\n2\n3\n" and "such as x~2.log" in result.stderr


def test_a_link_is_not_read_as_a_file(sm, tmp_path):
    need("zip")
    sm.shell("echo line > a.log; ln -s a.log b.log; zip -qy a.zip a.log b.log")
    result = sm.run("cat", "a.zip", text=True)
    assert result.stdout == "line\n" and "a.zip/b.log: skipped" in result.stderr


def test_mates_pair_up_inside_a_zip(sm, tmp_path):
    reads = {m: b"".join(b"@r%d/%d\nACGT\n+\nIIII\n" % (i, m) for i in range(900)) for m in (1, 2)}
    (tmp_path / "a.zip").write_bytes(pack({f"liver/R{m}.fq": data for m, data in reads.items()}))
    sm("plan", "--paired", "-n", 3, "--save", "plan", "a.zip")
    assert sm("cat", "--plan", "plan", "--mate", "R2") == reads[2]
    assert sm("run", "--plan", "plan", "--", "echo", "{#name}") == b"liver\n" * 3


# ---- Members that cannot be read in place --------------------------------------------------------


def test_a_compressed_member_splits_if_it_is_stored(sm, tmp_path):
    (tmp_path / "a.zip").write_bytes(pack({"a.csv.gz": gzip.compress(SALES)}, ZIP_STORED))
    assert [piece["codec"] for piece in pieces(sm, "-n", 3, "a.zip")] == ["gzip"] * 3
    assert sm("cat", "-n", 3, "a.zip") == SALES


@pytest.mark.parametrize(
    "script, cause",
    [
        ("zip -P secret a.zip bad.csv", "is encrypted; unpack it first"),
        ("7z a -psecret -mem=AES256 a.zip bad.csv", "is encrypted; unpack it first"),
        ("7z a -mm=Deflate64 a.zip bad.csv", "method 9 (Deflate64)"),
        ("7z a -mm=LZMA a.zip bad.csv", "method 14 (LZMA)"),
        ("gzip -1 < bad.csv > bad.gz; python3 -m zipfile -c a.zip bad.gz", "compressed twice, by gzip"),
    ],
)
def test_an_unsupported_member_is_refused_with_a_way_out(sm, tmp_path, script, cause):
    need("zip", script.split()[0])
    (tmp_path / "bad.csv").write_bytes(SALES)
    sm.shell(f"{script}; echo line > good.log; zip a.zip good.log")
    message = refusal(sm, "cat", "a.zip")
    assert "a.zip/bad." in message and cause in message and "--skip-unreadable" in message
    for way_out in (["--skip-unreadable"], ["--exclude", "bad.*"]):
        assert sm("cat", *way_out, "a.zip") == b"line\n"


# ---- Damage --------------------------------------------------------------------------------------

SOUND = pack({"a.csv": SALES})
STORED = pack({"a.csv": SALES}, ZIP_STORED)
CRC_AT, SIZE_AT, DECODED_SIZE_AT, OFFSET_AT = 16, 20, 24, 42
TWO = self_named("a.log", "b.log")

MALFORMED = {
    "empty": (b"", "at byte 0 of the zip"),
    "a web page": (b"<html>Not found</html>\n" * 9, "at byte 0 of the zip: it does not start as one"),
    "half": (SOUND[:200_000], "at byte 200000 of the zip: its directory is missing"),
    "all but a byte": (SOUND[:-1], "its directory is missing"),
    "cut after a zip inside": (pack({"b.zip": TWO}, ZIP_STORED)[:-60], "its directory is missing"),
    "cut after an empty zip": (pack({"b.zip": pack({})}, ZIP_STORED)[:-60], "its directory is missing"),
    "bad entry": (patch_entry(SOUND, 0, "<I", 0), "its directory is missing or corrupt"),
    "offset too large": (patch_entry(SOUND, OFFSET_AT, "<I", 1 << 30), "runs past the end"),
    "size too large": (patch_entry(SOUND, SIZE_AT, "<I", 1 << 30), "at byte 35 of the zip: the member runs past"),
    "sizes differ": (patch_entry(STORED, DECODED_SIZE_AT, "<I", 5), "two sizes differ"),
    "size too small": (patch_entry(SOUND, SIZE_AT, "<I", 99_000), "at stored byte 99000: the compressed data is truncated"),
    "junk after the data": (patch_entry(TWO, SIZE_AT, "<I", 12), "at stored byte 8: garbage"),
    "wrong decoded size": (patch_entry(SOUND, DECODED_SIZE_AT, "<I", 5), "size is not what the zip says"),
    "overlap": (patch_entry(TWO, OFFSET_AT, "<I", 0), "at byte 35 of the zip: the member overlaps"),
    "unknown method": (pack({"a.csv": b"id\n"}, ZIP_BZIP2), "method 12 (bzip2)"),
    "long name": (pack({"x" * 800: b"id\n"}), "xxx"),
    "too many members": (
        TWO[:-22] + b"PK\6\6" + struct.pack("<Q12x4Q", 44, *[10_000_001] * 2, 0, 0) + b"PK\6\7" + bytes(16) + TWO[-22:],
        "has 10000001 members, and the limit is 10000000",
    ),
}


@pytest.mark.parametrize("kind", MALFORMED)
def test_a_malformed_zip_is_an_error(sm, tmp_path, kind):
    data, cause = MALFORMED[kind]
    (tmp_path / "a.zip").write_bytes(data)
    message = refusal(sm, "cat", "a.zip")
    assert "a.zip" in message and cause in message
    assert sm("cat", "--format", "whole", "a.zip") == data


def with_wrong_crc(members, method):
    return patch_entry(pack(members, method), CRC_AT, "<I", zlib.crc32(SALES) ^ 1)


@METHODS
@pytest.mark.parametrize(
    "job",
    [
        "cat a.zip",
        "cat -n 9 --view records a.zip",
        "cat -n 9 --only 8 a.zip",
        "run -n 9 -j 3 a.zip -- wc -l",
        "run -n 9 --gather none a.zip -- head -c 1 {}",
        "index a.zip",
    ],
)
def test_a_wrong_checksum_fails_the_job(sm, tmp_path, fuse, method, job):
    (tmp_path / "a.zip").write_bytes(pack({"a.csv": SALES}, method))
    sm(*job.split())
    (tmp_path / "a.zip").write_bytes(with_wrong_crc({"a.csv": SALES}, method))
    message = refusal(sm, *job.split())
    assert "a.zip/a.csv: " in message and "the member's checksum is wrong" in message


@METHODS
def test_parts_of_a_damaged_member_are_removed_and_the_others_stay(sm, tmp_path, method):
    (tmp_path / "a.zip").write_bytes(with_wrong_crc({"a.csv": SALES, "b.csv": SALES}, method))
    job = ["run", "-n", 3, "--per-file", "--output", "out", "--resume", "a.zip"]
    for only in range(5):
        sm.run(*job, "--only", only, "--", "head", "-1", status=None if only > 2 else 0)
    assert "checksum is wrong" in refusal(sm, *job, "--only", 5, "--", "head", "-1")
    assert sorted(path.name[:10] for path in (tmp_path / "out").glob("[p_]*")) == [f"part-0000{i}" for i in range(3)]


@METHODS
def test_a_mount_does_not_give_all_of_a_damaged_member(sm, tmp_path, method):
    (tmp_path / "a.zip").write_bytes(with_wrong_crc({"a.csv": SALES, "b.csv": SALES}, method))
    with sm.mount("-n", 4, "--per-file", "a.zip") as mount:
        parts = [mount / f"parts/part-0000{i}.csv" for i in range(8)]
        assert b"".join(part.read_bytes()[len(HEADER) :] for part in parts[:4]) == SALES[len(HEADER) :]
        with pytest.raises(OSError):
            for part in reversed(parts[4:]):
                part.read_bytes()


# ---- What is kept of a zip -----------------------------------------------------------------------


@METHODS
def test_a_saved_plan_holds_until_the_zip_changes(sm, tmp_path, method):
    path = tmp_path / "a.zip"
    path.write_bytes(pack({"a.csv": SALES, "b.csv": SALES}, method))
    sm("plan", "-n", 4, "--save", "plan", "a.zip")
    for only in range(4):
        assert sm("cat", "--plan", "plan", "--only", only) == sm("cat", "-n", 4, "--only", only, "a.zip")
    sm("run", "--plan", "plan", "--only", 0, "--output", "out", "--", "cat")
    resume = ["run", "-n", 4, "a.zip", "--output", "out", "--resume", "--", "cat"]
    sm(*resume)
    assert sm("cat", "out") == SALES + SALES[len(HEADER) :]

    before = path.stat()
    path.write_bytes(pack({"a.csv": SALES.replace(b"20000,", b"20001,"), "b.csv": SALES}, method))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "a.zip: the file was" in refusal(sm, "cat", "--plan", "plan")
    assert "input" in refusal(sm, *resume).splitlines()[-1]


@METHODS
def test_each_member_has_an_index_of_its_own(sm, tmp_path, method):
    """Stored, these agree in size and at both ends."""
    ends = b"line\n" * 4000
    members = {"a.log": ends + b"ab\n" * 9000 + ends, "b.log": ends + b"abcdefgh\n" * 3000 + ends}
    (tmp_path / "a.zip").write_bytes(pack(members, method))
    sm("index", "--cache-dir", "cache", "a.zip")
    assert len(list((tmp_path / "cache").glob("*.smrecords"))) == 2
    counts = sm("run", "--cache-dir", "cache", "-l", 10_000, "a.zip", "--", "wc", "-l")
    assert counts.split() == [b"10000", b"7000", b"10000", b"1000"]


def test_a_change_to_the_zip_reaches_every_member(sm, tmp_path):
    path = tmp_path / "a.zip"
    path.write_bytes(TWO)
    with sm.mount("a.zip") as mount:
        parts = mount.parts()
        path.write_bytes(self_named("c.log", "d.log"))
        for part in parts:
            with pytest.raises(OSError):
                part.read_bytes()


def test_a_zip_that_is_being_written_is_refused(sm, tmp_path):
    with open(tmp_path / "a.zip", "wb") as file:
        file.write(SOUND[:1000])
        file.flush()
        assert "a.zip: the file is still being written" in refusal(sm, "cat", "a.zip")
