"""Sources that change or are damaged: the planned bytes or an error, and the cause in the log."""

import errno
import gzip
import os
import signal
import stat
import threading

import pytest

from harness import wait_until
from mounting import (
    CODECS,
    KIB,
    MIB,
    drop_cached_pages,
    fails_with,
    joined,
    lines,
    log_of,
    start_python,
    write,
)

OLD = lines(512 * KIB, seed=1)
NEW = lines(512 * KIB, seed=2)
SMALL_CACHE = ("--memory", "64K", "--page-size", "4K")


def append(path, stored):
    with open(path, "ab") as file:
        file.write(stored)


def truncate(path, _):
    os.truncate(path, path.stat().st_size // 2)


def rewrite(path, stored):
    with open(path, "r+b") as file:
        file.write(stored)


def rewrite_longer(path, stored):
    path.write_bytes(stored + stored)


def rewrite_keeping_times(path, stored):
    before = path.stat()
    rewrite(path, stored[: before.st_size])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def replace(path, stored):
    write(path.with_name("_new"), stored).replace(path)


def rotate(path, stored):
    path.rename(path.with_name("rotated"))
    path.write_bytes(stored)


def delete(path, _):
    path.unlink()


def replace_with_fifo(path, _):
    path.unlink()
    os.mkfifo(path)


IN_PLACE = [truncate, rewrite, rewrite_longer, rewrite_keeping_times]
BY_NAME = [replace, rotate, delete, replace_with_fifo]


def mount_changing(sm, suffix, changes, *options):
    """One split a change. Returns the parts, and a function that makes the changes."""
    old, new = CODECS[suffix](OLD), CODECS[suffix](NEW)
    paths = [sm.directory / f"in/{n}-{c.__name__}.log{suffix}" for n, c in enumerate(changes)]
    for path in paths:
        os.utime(write(path, old), (1000, 1000))
    mount = sm.mount(*SMALL_CACHE, *options, "in")
    return mount.parts(), lambda: [change(path, new) for change, path in zip(changes, paths)]


def growing(suffix):
    """Only a plain log may grow by default."""
    return ["--growing"] if suffix else []


def outcome(read):
    try:
        return "planned bytes" if read() == OLD else "wrong bytes"
    except OSError as error:
        return errno.errorcode[error.errno]


@pytest.mark.parametrize("suffix", ["", ".gz"])
@pytest.mark.parametrize("moment", ["before first use", "in mid-read", "after a whole read"])
def test_a_change_gives_the_planned_bytes_or_estale(sm, suffix, moment):
    changes = IN_PLACE + BY_NAME
    parts, make_changes = mount_changing(sm, suffix, changes)
    readers = [part.read_bytes for part in parts]
    files = []
    if moment == "in mid-read":
        files = [open(part, "rb", buffering=0) for part in parts]
        for file in files:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_RANDOM)  # no read-ahead
        readers = [lambda f=file, head=file.read(4096): head + f.readall() for file in files]
    elif moment == "after a whole read":
        assert joined(parts) == OLD * len(parts)
    make_changes()
    outcomes = {change: outcome(read) for change, read in zip(changes, readers)}
    for file in files:
        file.close()
    for change, result in outcomes.items():
        allowed = ["ESTALE"] if change in IN_PLACE else ["ESTALE", "planned bytes"]
        assert result in allowed, change.__name__
        assert result != "ESTALE" or f"-{change.__name__}.log" in log_of(sm)


@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_harmless_changes_disturb_nothing(sm, suffix):
    def chmod(path, _):
        path.chmod(0o600)

    def link(path, _):
        os.link(path, path.with_name("_link"))

    parts, make_changes = mount_changing(sm, suffix, [append, chmod, link], *growing(suffix))
    make_changes()
    assert [(part.stat().st_size, part.read_bytes()) for part in parts] == [(len(OLD), OLD)] * 3


@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_a_log_that_never_stops_growing(sm, tmp_path, suffix):
    source = write(tmp_path / f"live.log{suffix}", CODECS[suffix](OLD))
    mount = sm.mount(*SMALL_CACHE, *growing(suffix), "-s", "64K", source)
    manifest = (mount / "manifest.tsv").read_bytes()
    done = threading.Event()

    def keep_appending():
        while not done.wait(0.0001):
            append(source, CODECS[suffix](b"more\n"))

    writer = threading.Thread(target=keep_appending)
    writer.start()
    try:
        for _ in range(3):
            assert joined(mount.parts()) == OLD
            for part in mount.parts():
                drop_cached_pages(part)
    finally:
        done.set()
        writer.join()
    assert source.stat().st_size > len(CODECS[suffix](OLD))
    assert (mount / "manifest.tsv").read_bytes() == manifest


def test_truncation_is_never_an_early_end(sm):
    (part,), make_changes = mount_changing(sm, "", [truncate])
    with open(part, "rb", buffering=0) as file:
        make_changes()
        with fails_with(errno.ESTALE):
            file.readall()
        assert os.fstat(file.fileno()).st_size == len(OLD)


def test_a_mapping_of_a_changed_source_faults(sm):
    (part,), make_changes = mount_changing(sm, "", [rewrite])
    script = """if True:
        import mmap, os, resource, sys
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        mapping = mmap.mmap(os.open(sys.argv[1], os.O_RDONLY), 0, prot=mmap.PROT_READ)
        print(flush=True)
        input()
        mapping[-1]
    """
    with start_python(script, part) as reader:
        reader.stdout.readline()
        make_changes()
        reader.communicate(b"\n")
    assert reader.returncode == -signal.SIGBUS


def test_a_source_swapped_for_a_link_into_the_mount(sm, tmp_path):
    source = write(tmp_path / "a.log", OLD)
    (part,) = sm.mount(source).parts()
    source.unlink()
    source.symlink_to(part)
    assert outcome(part.read_bytes) in ("ESTALE", "planned bytes")


def flip_checksum(stored):
    return stored[:-8] + bytes([stored[-8] ^ 1]) + stored[-7:]


@pytest.mark.parametrize("spoil", [flip_checksum, lambda s: s[:-9000], lambda s: s + b"junk"])
def test_damage_is_eio_and_spares_other_files(sm, tmp_path, spoil):
    write(tmp_path / "in/bad.gz", spoil(gzip.compress(OLD, 1)))
    write(tmp_path / "in/good.gz", gzip.compress(NEW, 1))
    mount = sm.mount("-s", "100K", "in")
    rows = [row.split("\t") for row in (mount / "manifest.tsv").read_text().splitlines()[1:]]
    bad = [part for part, row in zip(mount.parts(), rows) if "bad" in row[1]]
    with fails_with(errno.EIO):
        joined(bad)
    with fails_with(errno.EIO):
        open(bad[0], "rb")  # the fault is known by now
    assert joined(mount.parts()[len(bad) :]) == NEW
    assert any("splits/0000" in line and "bad.gz" in line for line in log_of(sm).splitlines())


@pytest.fixture
def broken(sm, tmp_path):
    """Mounts a source and spoils it. Returns the mount, with one failed read behind it."""

    def mount_broken(*args, **options):
        source = write(tmp_path / "a\nb.log", b"one\ntwo\n")
        mount = sm.mount(*args, source, **options)
        assert joined(mount.parts()) == b"one\ntwo\n"
        os.truncate(source, 1)
        with fails_with(errno.ESTALE):
            joined(mount.parts())
        return mount

    return mount_broken


def test_the_log_is_private_and_a_line_an_error(sm, broken):
    mount = broken()
    assert stat.S_IMODE(sm.state_dir.stat().st_mode) == 0o700
    assert stat.S_IMODE((sm.state_dir / "mount.log").stat().st_mode) == 0o600
    assert log_of(sm)
    for line in log_of(sm).splitlines():
        assert f"Z {mount.path}: cannot open splits/00000/data: " in line
        assert "a\\nb.log" in line


def test_the_log_can_be_named(tmp_path, broken):
    broken("--log", "named.txt")
    assert "cannot open" in (tmp_path / "named.txt").read_text()


def test_the_log_falls_back_on_home(tmp_path, broken):
    broken(env={"XDG_STATE_HOME": "", "HOME": tmp_path})
    assert "cannot open" in (tmp_path / ".local/state/splitmount/mount.log").read_text()


def test_an_unwritable_log_stops_nothing(broken):
    assert b"cannot write the log" in broken(env={"XDG_STATE_HOME": "/dev/null"}).stderr


def test_the_log_is_bounded_and_survives_removal(sm, broken):
    mount = broken()
    log = sm.state_dir / "mount.log"
    for prepare in (lambda: append(log, b"." * MIB), lambda: append(log, b"." * MIB), log.unlink):
        prepare()
        with fails_with(errno.ESTALE):
            joined(mount.parts())
        assert 0 < log.stat().st_size < 4 * KIB
        assert (sm.state_dir / "mount.log.old").stat().st_size < MIB + 4 * KIB
    assert sorted(os.listdir(sm.state_dir)) == ["mount.log", "mount.log.old", "times"]


def test_indexing_is_announced_done_and_saved(sm, tmp_path):
    source = write(tmp_path / "a.log.gz", gzip.compress(lines(8 * MIB), 1))
    mount = sm.mount("-s", "1M", source)
    assert b"still indexing 1 file;" in mount.stderr
    assert wait_until(lambda: "indexing is done" in log_of(sm))
    sm("unmount", mount)
    assert b"indexing" not in sm.mount("-s", "1M", source).stderr
    assert sm.mount("-q", "--cache-dir", "other", "-s", "1M", source).stderr == b""
    assert wait_until(lambda: log_of(sm).count("indexing is done") == 2)


def test_notices_reach_the_log(sm, tmp_path):
    mount = sm.mount("--max-line-length", 4, write(tmp_path / "a.log", b"a\ntoo long\nb\n"))
    assert (mount / "splits/00000/values").read_bytes() == b"a\nb\n"
    (line,) = log_of(sm).splitlines()
    assert f"Z {mount.path}: " in line and "--max-line-length leaves 1 out" in line
