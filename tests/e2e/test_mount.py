"""The tree, as unmodified tools see it."""

import contextlib
import errno
import gzip
import json
import mmap
import os
import random
import resource
import stat

import pytest

from harness import need
from mounting import (
    CODECS,
    KIB,
    MIB,
    VIEWS,
    bytes_read_by,
    descriptor_count,
    fails_with,
    joined,
    lines,
    make_kernel_forget,
    memory_kib,
    need_root,
    write,
)

GIB = 1 << 30
TEXT = lines(600 * KIB)


@pytest.fixture(params=["", ".gz"])
def mount(sm, tmp_path, request):
    stored = CODECS[request.param](TEXT)
    source = write(tmp_path / f"in/a.log{request.param}", stored)
    return sm.mount("-s", len(stored) // 3 + 1, source.parent, at="mnt")


def test_tree_of_the_contract(sm, tmp_path):
    write(tmp_path / "in/a.csv", b"name,n\nab,1\ncd,2\n")
    write(tmp_path / "in/b.log.gz", gzip.compress(b"one\r\ntwo"))
    mount = sm.mount("in")
    assert sorted(os.listdir(mount)) == ["by", "files", "info.txt", "manifest.tsv", "parts", "splits", "stats"]
    assert os.listdir(mount / "splits") == ["00000", "00001"]
    assert os.listdir(mount / "parts") == ["part-00000.csv", "part-00001.log"]
    assert (mount / "manifest.tsv").read_bytes() == sm("plan", "in")
    assert (mount / "splits/00000/body").read_bytes() == b"ab,1\ncd,2\n"
    assert (mount / "splits/00001/records").read_bytes() == b"0\tone\n5\ttwo\n"
    for index, (split, part) in enumerate(zip(mount.splits(), mount.parts())):
        assert sorted(os.listdir(split)) == VIEWS
        assert part.samefile(split / "data")
        assert json.loads((split / "info.json").read_bytes())["index"] == index
        for view in set(VIEWS) - {"info.json"}:
            expected = sm("cat", "--only", index, "--view", view, "in")
            assert (split / view).stat().st_size == len(expected)
            assert (split / view).read_bytes() == expected


def test_paired_tree(sm, tmp_path):
    reads = {m: [b"@r%d/%d\nACGT\n+\nIIII\n" % (n, m) for n in range(6)] for m in (1, 2)}
    for mate, records in reads.items():
        write(tmp_path / f"in/s_R{mate}.fastq", b"".join(records))
    mount = sm.mount("--paired", "-l", 3, "in")
    names = [f"part-0000{index}_R{mate}.fastq" for index in (0, 1) for mate in (1, 2)]
    assert os.listdir(mount / "parts") == names
    assert os.listdir(mount / "splits/00001") == ["R1", "R2", "info.json"]
    assert json.loads((mount / "splits/00001/info.json").read_bytes())["index"] == 1
    for mate, records in reads.items():
        directory = mount / f"splits/00001/R{mate}"
        assert sorted(os.listdir(directory)) == VIEWS
        assert (directory / "data").read_bytes() == b"".join(records[3:])
        assert (mount / f"parts/part-00000_R{mate}.fastq").read_bytes() == b"".join(records[:3])


def test_a_plan_of_some_splits_keeps_their_numbers(sm, tmp_path):
    source = write(tmp_path / "a.txt", b"".join(b"%d\n" % n for n in range(10)))
    described = sm("plan", "--json", "-l", 1, "--only", "3,7-8", source)
    mount = sm.mount("--plan", write(tmp_path / "some.json", described))
    assert os.listdir(mount / "splits") == ["00003", "00007", "00008"]
    assert (mount / "parts/part-00007.txt").read_bytes() == b"7\n"
    assert not (mount / "splits/00000").exists()


def test_each_node_has_one_name(sm, tmp_path):
    mount = sm.mount(write(tmp_path / "a.txt", b"x\n"))
    for name in [
        *(f"splits/{n}" for n in ("0", "000000", "+0000", "00001", "9" * 30, str(1 << 64))),
        *(f"parts/part-{n}" for n in ("", "00000", "00000.TXT", "00000_R1.txt", "00000.txt.gz")),
        *(f"splits/00000/{n}" for n in ("R1", "manifest.tsv", "Data")),
        "data",
    ]:
        with fails_with(errno.ENOENT):
            (mount / name).stat()


def test_listing_gives_true_inode_numbers_types_and_link_counts(mount):
    seen = {}
    for directory, subdirectories, _ in os.walk(mount):
        is_counted = os.path.basename(directory) not in ("by", "files")
        assert os.stat(directory).st_nlink == (2 + len(subdirectories) if is_counted else 1)
        for entry in os.scandir(directory):
            status = os.stat(entry.path)
            assert entry.inode() == status.st_ino != 0
            assert entry.is_dir() == stat.S_ISDIR(status.st_mode)
            seen.setdefault(status.st_ino, []).append(status)
    assert len(seen) == 8 + 3 * (2 + len(VIEWS))
    for names in seen.values():
        assert len(names) == (names[0].st_nlink if stat.S_ISREG(names[0].st_mode) else 1)


def test_text_tools(sm, mount):
    assert sm.shell("cat mnt/parts/*").stdout == TEXT
    assert sm.shell("tail -n 2 mnt/splits/00002/data").stdout == TEXT[-128:]
    assert sm.shell("wc -c mnt/splits/*/values | tail -n 1").stdout.split()[0] == b"%d" % len(TEXT)
    assert sm.shell("LC_ALL=C sort mnt/parts/*").stdout == b"".join(sorted(TEXT.splitlines(True)))
    assert sm.shell("stat -c %h,%w mnt/splits/00000/data").stdout == b"2,-\n"
    assert sm.shell("ls -a mnt/parts | head -n 2").stdout == b".\n..\n"


@pytest.mark.parametrize("command", ["cp -r mnt/. out", "tar -C mnt -Scf - . | tar -C out -xf -"])
def test_copying_tools(sm, tmp_path, mount, command):
    sm.shell(f"mkdir out; {command}; chmod -R u+w out; diff -r mnt out")
    assert joined(sorted(tmp_path.glob("out/parts/*"))) == TEXT


def read_by_mapping(fd, size, _):
    with mmap.mmap(fd, size, mmap.MAP_SHARED, mmap.PROT_READ) as mapping:
        return mapping[:]


def read_by_sendfile(fd, _, scratch):
    with open(scratch, "wb") as out:
        while os.sendfile(out.fileno(), fd, None, MIB):
            pass
    return scratch.read_bytes()


def read_by_seeking(fd, _, __):
    assert os.lseek(fd, 0, os.SEEK_DATA) == 0
    return os.pread(fd, os.lseek(fd, 0, os.SEEK_HOLE), 0)


def test_system_calls_that_trust_the_size_need_no_stat_first(sm, tmp_path, mount):
    for index, read in enumerate([read_by_mapping, read_by_sendfile, read_by_seeking]):
        for view in ("data", "records"):
            expected = sm("cat", "--plan", mount / f"splits/0000{index}/info.json", "--view", view)
            fd = os.open(mount / f"splits/0000{index}/{view}", os.O_RDONLY)
            try:
                assert read(fd, len(expected), tmp_path / "scratch") == expected
            finally:
                os.close(fd)


def test_any_uncached_read_is_that_slice(mount):
    rng = random.Random(1)
    for view in VIEWS:
        path = mount / "splits/00001" / view
        whole = path.read_bytes()
        fd = os.open(path, os.O_RDONLY | os.O_DIRECT)
        try:
            for offset in [len(whole), len(whole) + 5, *rng.choices(range(len(whole)), k=10)]:
                size = rng.choice([1, 100, 5000, MIB])
                assert os.pread(fd, size, offset) == whole[offset : offset + size]
        finally:
            os.close(fd)


def test_empty_splits_exist(sm, tmp_path):
    mount = sm.mount("-n", 4, write(tmp_path / "a.csv", b"name,n\nab,1\n"))
    assert sorted(part.read_bytes() for part in mount.parts()) == [
        *[b"name,n\n"] * 3,
        b"name,n\nab,1\n",
    ]
    assert joined(split / "body" for split in mount.splits()) == b"ab,1\n"


def test_findmnt_and_df(sm, tmp_path):
    need("findmnt")
    source = write(tmp_path / 'a,ro "b" c/x.log', TEXT).parent
    mount = sm.mount(source.name)
    (row,) = json.loads(sm.tool("findmnt", "--json", mount).stdout)["filesystems"]
    assert (row["source"], row["fstype"]) == (str(source), "fuse.splitmount")
    assert {"ro", "nosuid", "nodev", "default_permissions"} <= set(row["options"].split(","))
    table = sm.tool("df", "-k", "--output=size,used,avail,itotal", mount).stdout
    assert table.split()[-4:] == [b"600", b"600", b"0", b"1"]


def test_nothing_can_be_written(sm, tmp_path):
    need_root()
    mount = sm.mount(write(tmp_path / "a.txt", b"x\n"))
    (part,) = mount.parts()
    for attempt in (part.touch, part.unlink, (mount / "new").mkdir, lambda: part.write_text("")):
        with fails_with(errno.EROFS):
            attempt()
    sm.tool("mount", "-i", "--options-mode=ignore", "-o", "remount,rw", mount)
    for flags in (os.O_WRONLY, os.O_RDWR, os.O_RDONLY | os.O_TRUNC):
        with fails_with(errno.EROFS):
            os.open(part, flags)
    assert part.read_bytes() == b"x\n"


def test_odd_names_stay_text(sm, tmp_path):
    names = [b"-n", b"a\nb.log", b"c\td", b'e"f\\', b"g\xff\xfe.l\xffg", b"h." + b"x" * 250, b"i. \n"]
    for number, name in enumerate(names):
        write(tmp_path / "in" / os.fsdecode(name), b"%d\n" % number)
    mount = sm.mount("in", at="m n\tt\n\\")
    assert joined(mount.parts()) == b"0\n1\n2\n3\n4\n5\n6\n"
    rows = (mount / "manifest.tsv").read_text().splitlines()
    assert [row.count("\t") for row in rows] == [4] * (1 + len(names))
    for split in mount.splits():
        assert json.loads((split / "info.json").read_text())["count"] == len(names)
    sm("unmount", mount)


def test_forgotten_files_come_back_the_same(mount):
    need_root()
    with open(mount / "splits/00000/records", "rb") as held:
        before = {path: path.read_bytes() for path in mount.path.glob("splits/*/*")}
        make_kernel_forget(mount)
        assert {path: path.read_bytes() for path in before} == before
        assert held.read() == before[mount / "splits/00000/records"]


def write_sparse(path, size, texts):
    with open(path, "wb") as file:
        file.truncate(size)
        for offset, text in {0: TEXT, size - len(TEXT): TEXT, **texts}.items():
            os.pwrite(file.fileno(), text, offset)
    return path


def test_a_terabyte_mounts_without_being_read(sm, tmp_path):
    mount = sm.mount(write_sparse(tmp_path / "big.log", 1 << 40, {(1 << 40) - 64 * MIB: b"\nat"}))
    assert len(os.listdir(mount / "parts")) == 16384
    with open(mount / "parts/part-16383.log", "rb") as last:
        assert last.read(2) == b"at"
        last.seek(-64, os.SEEK_END)
        assert last.read() == TEXT[-64:]
    assert len(os.listdir(mount / "by/s=1G/files")) == 1024
    assert bytes_read_by(mount.pid) < 64 * MIB


def test_offsets_past_4_gib(sm, tmp_path):
    source = write_sparse(tmp_path / "big.log", 6 * GIB, {4 * GIB - 4: b"straddle"})
    (part,) = sm.mount("--whole-files", source).parts()
    assert part.stat().st_size == 6 * GIB
    with open(part, "rb") as file:
        assert os.pread(file.fileno(), 8, 4 * GIB - 4) == b"straddle"
        assert os.pread(file.fileno(), 100, 6 * GIB - 64) == TEXT[-64:]


@pytest.mark.unsanitized
def test_a_million_splits_list_in_little_memory(sm, tmp_path):
    mount = sm.mount("-s", 2, write(tmp_path / "a.txt", b"x\n" * 1_000_001))
    planned_kib = memory_kib(mount.pid)
    assert os.listdir(mount / "splits") == [f"{index:07}" for index in range(1_000_001)]
    assert (mount / "parts/part-0999999.txt").read_bytes() == b"x\n"
    assert memory_kib(mount.pid) < min(planned_kib + 4 * KIB, 128 * KIB)


@pytest.mark.unsanitized
def test_many_files_need_few_descriptors(sm, tmp_path):
    count = 100_000
    for folder in range(count // 1000):
        first = write(tmp_path / f"in/{folder:03}/000", b"%d\n" % folder)
        for number in range(1, 1000):
            os.link(first, f"{first.parent}/{number:03}")
    limit = lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
    mount = sm.mount("--combine", "-s", "32K", "in", preexec_fn=limit)
    assert joined(mount.parts()) == b"".join(b"%d\n" % n * 1000 for n in range(count // 1000))
    sm.tool("rm", "-r", "in")


def test_open_files_hold_no_descriptors(sm, tmp_path):
    for number in range(200):
        write(tmp_path / f"in/{number:03}", b"%d\n" % number)
    limit = lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))
    mount = sm.mount("in", preexec_fn=limit)
    files = [open(part, "rb") for part in mount.parts()]
    try:
        assert [int(file.read()) for file in files] == list(range(200))
        assert descriptor_count(mount.pid) < 100
    finally:
        for file in files:
            file.close()


@pytest.mark.unsanitized
def test_plain_data_takes_under_32_mib(sm, tmp_path):
    for number in range(4):
        ends = {offset: b"\n" for offset in range(4 * MIB, 64 * MIB, 4 * MIB)}
        write_sparse(tmp_path / f"{number}.log", 112 * MIB, ends)  # then one line of 52 MiB
    mount = sm.mount("-s", "4M", "*.log", at="mnt")
    counts = sm.shell("ls mnt/parts/* | xargs -P64 -n1 sh -c 'cat $0 | wc -c'").stdout
    assert sum(map(int, counts.split())) == 4 * 112 * MIB
    assert memory_kib(mount.pid) < 32 * KIB


@pytest.mark.unsanitized
def test_forgetting_frees_memory(sm, tmp_path):
    need_root()
    mount = sm.mount("-s", 64, write(tmp_path / "a.log", lines(40_000 * 64)))
    used_kib = []
    for first in range(0, 40_000, 10_000):
        # The descriptors stay open, or reclaim could evict inodes before the sample is taken.
        with contextlib.ExitStack() as descriptors:
            limits = resource.getrlimit(resource.RLIMIT_NOFILE)
            descriptors.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
            resource.setrlimit(resource.RLIMIT_NOFILE, [max(limit, 11_000) for limit in limits])
            for index in range(first, first + 10_000):
                path = f"{mount.path}/parts/part-{index:05}.log"
                descriptors.callback(os.close, os.open(path, os.O_PATH))
            used_kib.append(memory_kib(mount.pid, "RssAnon"))
        make_kernel_forget(mount)
    assert used_kib[-1] - used_kib[0] < 1.5 * KIB
