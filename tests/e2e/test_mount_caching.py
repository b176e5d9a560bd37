"""What the kernel keeps of a file, and what the daemon reads unasked."""

import errno
import os
import random
import time

import pytest

from harness import cannot_run, process_status, wait_until
from mounting import KIB, MIB, TOOLS_ON_A_PART, bytes_read_by, fails_with, lines, write

TEXT = lines(8 * MIB)


@pytest.fixture
def source(tmp_path):
    return write(tmp_path / "in/a.log", TEXT)


def split_text(index, count):
    """A line that starts on an edge belongs to the split before."""
    size = len(TEXT) // count
    return TEXT[index * size + (64 if index else 0) : (index + 1) * size + 64]


@pytest.mark.parametrize("step", [4 * KIB, 128 * KIB])
def test_only_the_first_pass_reaches_the_daemon(sm, source, step):
    mount = sm.mount("-n", 2, source)
    for index, part in enumerate(mount.parts()):
        before = bytes_read_by(mount.pid)
        for _ in range(3):
            with open(part, "rb", buffering=0) as file:
                assert b"".join(iter(lambda: file.read(step), b"")) == split_text(index, 2)
        assert round((bytes_read_by(mount.pid) - before) / part.stat().st_size) == 1


def test_small_reads_at_random_read_the_file_once(sm, source):
    mount = sm.mount(source)
    before = bytes_read_by(mount.pid)
    with open(mount.parts()[0], "rb") as file:
        for offset in random.Random(1).choices(range(0, len(TEXT), 64), k=20_000):
            file.seek(offset)
            assert file.readline() == TEXT[offset : offset + 64]
    assert bytes_read_by(mount.pid) - before < 1.5 * len(TEXT)


@pytest.mark.unsanitized  # ThreadSanitizer has a thread that never does
def test_a_mount_comes_to_rest(sm, source):
    mount = sm.mount(source)

    def wakings():
        threads = os.scandir(f"/proc/{mount.pid}/task")
        return [process_status(thread.name)["voluntary_ctxt_switches"] for thread in threads]

    def is_at_rest():
        before = wakings()
        time.sleep(0.2)
        return wakings() == before

    before = bytes_read_by(mount.pid)
    assert mount.parts()[0].read_bytes() == TEXT
    assert wait_until(is_at_rest)
    assert bytes_read_by(mount.pid) - before < 1.5 * len(TEXT)


def test_the_cache_does_not_hide_an_edit(sm, source):
    (part,) = sm.mount(source).parts()
    assert part.read_bytes() == TEXT
    write(source, TEXT.swapcase())
    with fails_with(errno.ESTALE):
        part.read_bytes()


@pytest.mark.parametrize("script", TOOLS_ON_A_PART.values(), ids=TOOLS_ON_A_PART)
def test_tools_read_a_part_as_they_read_a_plain_file(sm, source, script):
    mount = sm.mount(source, at="mnt")
    found, expected = (sm.shell(script, env={"FILE": path}) for path in (mount.parts()[0], source))
    assert found.stdout == expected.stdout != b""


def test_truncation_is_no_early_end(sm, source):
    with open(sm.mount(source).parts()[0], "rb", buffering=0) as file:
        assert file.read(4 * KIB) == TEXT[: 4 * KIB]
        os.truncate(source, 7 * MIB)
        with fails_with(errno.ESTALE):
            file.readall()


def test_a_split_of_many_files_opens_cheaply_and_hides_no_edit(sm, tmp_path):
    texts = [b"%05d\n" % number for number in range(5000)]
    paths = [write(tmp_path / f"in/{text.decode().strip()}.log", text) for text in texts]
    mount = sm.mount("--combine", "in")
    (part,) = mount.parts()
    assert part.read_bytes() == b"".join(texts)
    away = (tmp_path / "in").rename(tmp_path / "away")
    part.open("rb").close()  # which shows that it looked at none of them
    away.rename(tmp_path / "in")
    assert part.read_bytes() == b"".join(texts)
    paths[2500].write_bytes(b"other\n")
    with fails_with(errno.ESTALE):
        part.read_bytes()


@pytest.fixture
def sixteen(sm, source):
    if len(os.sched_getaffinity(0)) < 2:
        cannot_run("needs two cores")
    return sm.mount("-n", 16, source, at="mnt")


def test_a_walk_has_the_next_files_sized(sixteen):
    paths = [sixteen / f"splits/{index:05}/values" for index in range(16)]
    before = bytes_read_by(sixteen.pid)
    sizes = [path.stat().st_size for path in paths[:2]]
    assert wait_until(lambda: bytes_read_by(sixteen.pid) - before >= 4 * len(TEXT) / 16 - KIB)
    sizes += [path.stat().st_size for path in paths[2:]]
    assert sizes == [len(split_text(index, 16)) for index in range(16)]
    assert [path.read_bytes() for path in paths] == [split_text(index, 16) for index in range(16)]


def test_jobs_that_take_a_split_each_have_nothing_sized_ahead(sm, sixteen):
    before = bytes_read_by(sixteen.pid)
    sm.shell("stat mnt/splits/00000/values; stat mnt/splits/00001/values")
    time.sleep(0.2)
    assert bytes_read_by(sixteen.pid) - before < 3.5 * len(TEXT) / 16


def test_reading_in_order_has_nothing_sized_ahead(sm, sixteen):
    found = sm.shell("cat mnt/splits/0000[0-2]/values").stdout
    assert found == b"".join(split_text(index, 16) for index in range(3))
    time.sleep(0.2)
    before = bytes_read_by(sixteen.pid)
    (sixteen / "splits/00003/values").stat()
    assert bytes_read_by(sixteen.pid) - before >= len(TEXT) / 16
