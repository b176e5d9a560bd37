"""by/ and files/: the same input, shown in other ways."""

import errno
import gzip
import os
import random
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import is_running, wait_until
from mounting import (
    KIB,
    MIB,
    SlowStorage,
    bytes_read_by,
    fails_with,
    joined,
    lines,
    log_of,
    memory_kib,
    restore_ctrl_c,
    wait_for_request,
    write,
)

MAX_TREES = 32
TEXT = lines(64 * KIB)


def table(name, count):
    return b"id,name\n" + b"".join(b"%d,%s\n" % (number, name.encode()) for number in range(count))


def parts(tree):
    return sorted((tree / "parts").iterdir())


def files_under(directory):
    return sorted(str(p.relative_to(directory)) for p in directory.rglob("*") if p.is_file())


@pytest.fixture
def mount(sm, tmp_path):
    write(tmp_path / "in/a.log", TEXT)
    return sm.mount("-n", 2, "in", at="mnt")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("n=8", "-n 8"),
        ("s=20K", "-s 20K"),
        ("l=300", "-l 300"),
        ("splits=3,by=records", "-n 3 --by records"),
        ("max_bytes=10K", "-C 10K"),
        ("whole-files", "--whole-files"),
    ],
)
def test_a_tree_is_what_a_mount_with_its_options_shows(sm, mount, name, options):
    assert os.listdir(mount / "by") == []
    sm.mount(*options.split(), "in", at="other")
    assert sm.shell(f"diff -r mnt/by/{name} other", status=1).stdout == b"Only in other: by\n"
    assert joined(parts(mount / "by" / name)) == TEXT
    assert os.listdir(mount / "by") == [name]
    assert sm.shell(f"cd mnt/by/{name}; cat ../../parts/*").stdout == TEXT


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("n=0", "--splits takes"),
        ("n", "needs a value"),
        ("n=2,l=3", "two ways to split"),
        ("n=20000000", "ten million"),
        (",", "How to split"),
        ("x\ny", "x\\ny"),
        *((name, "How to split") for name in ("plugin=x.so", "plan=p", "format=csv", "D=a=b")),
    ],
)
def test_a_bad_name_is_absent_and_logged(sm, mount, name, cause):
    with fails_with(errno.ENOENT):
        os.listdir(mount / "by" / name)
    assert cause in log_of(sm).splitlines()[-1]
    assert os.listdir(mount / "by") == []


def test_trees_share_the_listing_and_the_index(sm, tmp_path):
    text = lines(4 * MIB)
    stored = gzip.compress(text, 1)
    write(tmp_path / "in/a.log.gz", stored)
    mount = sm.mount("--cache-size", 0, "--memory", "1M", "--checkpoint-size", "128K", "in")
    assert joined(mount.parts()) == text
    write(tmp_path / "in/later.log", b"later\n")
    before = bytes_read_by(mount.pid)
    last = parts(mount / "by/n=32")[-1].read_bytes()
    assert bytes_read_by(mount.pid) - before < len(stored) / 2
    assert last == sm("cat", "-n", 32, "--only", 31, "in/a.log.gz") != b""


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", b"id,N\n1,2\n3,4\n"),
        ("a.jsonl", b'{"id": 1, "x": {"s": 0}}\n{"id": "s", "N": 2}\n'),
        ("a.jsonl.gz", gzip.compress(b'{"id": 1}\n{"id": 2, "n": 2}\n')),
        ("a.json", b'[\n  {"id": 1, "x": {"s": 0}},\n  {"id": "s", "n" : 2}\n]\n'),
    ],
    ids=["csv", "jsonl", "gzip", "json"],
)
def test_no_tree_is_named_as_a_column_is(sm, tmp_path, name, text):
    write(tmp_path / "in" / name, text)
    mount = sm.mount("in")
    with fails_with(errno.ENOENT):
        os.listdir(mount / "by/n=2")
    assert len(parts(mount / "by/n:2")) == 2
    assert len(parts(mount / "by/s=1M")) == 1


def test_trees_are_bounded_and_an_id_keeps_its_bytes(mount):
    first = parts(mount / "by/n=1")[0].stat().st_ino
    with open(parts(mount / "by/n=2")[0], "rb") as held:
        ids = [first]
        for count in range(3, MAX_TREES + 10):
            ids.append(parts(mount / f"by/n={count}")[0].stat().st_ino)
        names = os.listdir(mount / "by")
        assert len(names) == MAX_TREES and "n=2" in names and "n=1" not in names
        assert held.read() == mount.parts()[0].read_bytes()
    (again,) = parts(mount / "by/n=1")
    assert again.read_bytes() == TEXT
    assert len({*ids, again.stat().st_ino}) == len(ids) + 1


def test_open_trees_leave_no_room(sm, mount):
    held = [open(mount / f"by/n={count + 1}/manifest.tsv") for count in range(MAX_TREES)]
    with fails_with(errno.ENOSPC):
        os.listdir(mount / "by/l=1")
    assert "the tree cache is full" in log_of(sm)
    for file in held:
        file.close()
    assert wait_until(lambda: os.path.isdir(mount / "by/l=1"))


@pytest.mark.unsanitized
def test_trees_by_bytes_hold_no_memory_for_their_splits(sm, mount):
    for count in range(10_000_000 - 12, 10_000_000):
        assert (mount / f"by/n={count}/splits/{count - 1}/data").read_bytes() == b""
    assert len(os.listdir(mount / "by")) == 12
    assert memory_kib(mount.pid, "RssAnon") < 16 * KIB


@pytest.mark.unsanitized
def test_large_trees_make_room_sooner(sm, mount):
    for count in range(12):
        assert (mount / f"by/n={500_000 - count},by=records/splits/000000").is_dir()
    assert 2 <= len(os.listdir(mount / "by")) < 12
    assert memory_kib(mount.pid, "RssAnon") < 512 * KIB


@pytest.fixture
def storage(sm):
    return SlowStorage(sm, lines(4 * MIB))


@pytest.fixture
def slow_mount(sm, tmp_path, storage):
    write(tmp_path / "in/b-quick.log", b"quick\n")
    (tmp_path / "in/a-slow.log").symlink_to(storage.path)
    return sm.mount("in", at="mnt")


def start_listing(path):
    lister = subprocess.Popen(["ls", path], stdout=subprocess.PIPE, preexec_fn=restore_ctrl_c)
    wait_for_request(lister.pid)
    return lister


def test_counting_delays_nobody_and_can_be_left(sm, storage, slow_mount):
    with storage.stalled():
        patient = [start_listing(slow_mount / f"by/l={16384 + n}/parts") for n in range(20)]
        leaving = start_listing(slow_mount / "by/l=16384/parts")
        script = "cat mnt/parts/*1.log mnt/by/s=1M/files/b-*; ls -l mnt/by | grep -c ^d"
        assert sm.shell(script, timeout=20).stdout == b"quick\nquick\n1\n"
        leaving.send_signal(signal.SIGINT)
        leaving.communicate(timeout=20)
        assert leaving.returncode == -signal.SIGINT
        assert all(lister.poll() is None for lister in patient)
    assert {len(lister.communicate(timeout=20)[0].split()) for lister in patient} == {5}


def test_sigterm_ends_a_mount_that_is_counting(storage, slow_mount):
    with storage.stalled():
        lister = start_listing(slow_mount / "by/l=10/parts")
        os.kill(slow_mount.pid, signal.SIGTERM)
    lister.communicate(timeout=20)
    assert wait_until(lambda: not is_running(slow_mount.pid))


def test_files_keeps_directories_and_each_piece_stands_alone(sm, tmp_path):
    tables = {"dt=1/a.csv.gz": table("a", 9), "dt=1/b.csv": table("b", 3), "c.csv": table("c", 1)}
    for name, text in tables.items():
        write(tmp_path / "in" / name, gzip.compress(text) if name.endswith("gz") else text)
    mount = sm.mount("-l", 4, "in")
    assert files_under(mount / "files") == [
        "c.csv.part-00000.csv",
        *(f"dt=1/a.csv.gz.part-0000{index}.csv" for index in (0, 1, 2)),
        "dt=1/b.csv.part-00000.csv",
    ]
    for tree in (mount.path, mount / "by/combine", mount / "by/n=5"):
        for name, text in tables.items():
            pieces = [path.read_bytes() for path in sorted(tree.glob(f"files/{name}.part-*"))]
            assert all(piece.startswith(b"id,name\n") for piece in pieces)
            assert b"id,name\n" + b"".join(piece[8:] for piece in pieces) == text


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        ("in/dt=1 in/dt=2", ["dt=1/a.log.part-00000.log", "dt=2/a.log.part-00000.log"]),
        ("in/dt=1/a.log in/dt=2/a.log", ["dt=1/a.log.part-00000.log", "dt=2/a.log.part-00000.log"]),
        ("in/*/a.log", ["dt=1/a.log.part-00000.log", "dt=2/a.log.part-00000.log"]),
        ("./in/dt=1/a.log", ["a.log.part-00000.log"]),
        ("in/dt=1/a.log in/dt=2/../a.log", ["dt=1/a.log.part-00000.log", "dt=2/a.log.part-00000.log"]),
        ("in/dt=2/a.log in/dt=2/../a.log", ["a.log.part-00000.log", "a.log.part-00001.log"]),
    ],
)
def test_files_tells_inputs_apart(sm, tmp_path, inputs, expected):
    for name in ("dt=1/a.log", "dt=2/a.log", "a.log"):
        write(tmp_path / "in" / name, name.encode() + b"\n")
    mount = sm.mount("--combine", *inputs.split())
    assert files_under(mount / "files") == expected
    assert joined(mount / "files" / name for name in expected) == joined(mount.parts())


def test_files_of_a_random_tree(sm, tmp_path):
    rng = random.Random(1)
    words = ["a", "a.b", "a-", "a0", "a.part-00000", "b\n", "\udcff", "x" * 240]
    paths = {"/".join(rng.choices(words, k=rng.randint(1, 4))) + ".log" for _ in range(400)}
    for path in paths:
        write(tmp_path / "in" / path, os.fsencode(path).hex().encode() + b"\n")
    mount = sm.mount("in")
    found = files_under(mount / "files")
    assert sorted(name.rpartition(".part-")[0] for name in found) == sorted(paths)
    for name in found:
        text = (mount / "files" / name).read_text()
        assert os.fsdecode(bytes.fromhex(text)) == name.rpartition(".part-")[0]
    for name in ("a.log", "a.log.part-", "a.log.part-99999.log", f"{found[0]}x", "a/zz"):
        assert not (mount / "files" / name).exists()


def test_a_piece_depends_on_its_own_file_alone(sm, tmp_path):
    changed, _ = (write(tmp_path / f"in/{name}.log", b"one\n") for name in "ab")
    mount = sm.mount("--combine", "in")
    changed.write_bytes(b"x")
    assert (mount / "files/b.log.part-00000.log").read_bytes() == b"one\n"
    with fails_with(errno.ESTALE):
        (mount / "files/a.log.part-00000.log").read_bytes()
    assert "files/a.log.part-00000.log: " in log_of(sm)


def test_a_paired_mount_stays_paired(sm, tmp_path):
    reads = {m: [b"@r%d/%d\nACGT\n+\nIIII\n" % (n, m) for n in range(6)] for m in (1, 2)}
    for mate, records in reads.items():
        write(tmp_path / f"in/s_R{mate}.fastq", b"".join(records))
    tree = sm.mount("--paired", "in") / "by/l=2"
    for mate, records in reads.items():
        for name in (f"parts/part-00002_R{mate}", f"files/s_R{mate}.fastq.part-00002"):
            assert (tree / f"{name}.fastq").read_bytes() == b"".join(records[4:])


def test_trees_come_and_go_under_readers(mount):
    def read_some(seed):
        rng = random.Random(seed)
        for _ in range(60):
            tree = mount / f"by/n={rng.randint(1, 2 * MAX_TREES)}"
            paths = sorted((tree / rng.choice(["parts", "files"])).iterdir())
            assert sum(path.stat().st_size for path in paths) == len(TEXT)
            assert paths[-1].read_bytes() == TEXT[len(TEXT) - paths[-1].stat().st_size :]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(read_some, range(4)))


def test_no_tree_is_named_like_a_partition_by_one_of_the_columns(sm, tmp_path):
    rows = b'"N",size\n7,a\n8,b\n'
    mount = sm.mount(write(tmp_path / "a.csv", rows))
    assert not (mount / "by/n=1").exists()
    assert "write : for =" in log_of(sm)
    for name in ("n:1", "s=1M", "n=1,by=records", "n:1,by:records"):
        assert [part.read_bytes() for part in parts(mount / "by" / name)] == [rows]
