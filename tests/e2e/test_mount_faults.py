"""The allocations and system calls of the daemon, and of `run`, fail in turn. See faults.c."""

import ctypes
import errno
import gzip
import itertools
import mmap
import os
from pathlib import Path

import pytest

from harness import is_mounted, need
from mounting import KIB, MIB, fails_with, lines, log_of, memory_kib, write

pytestmark = pytest.mark.unsanitized  # a sanitizer brings its own malloc


class Faults(ctypes.Structure):
    _fields_ = [("countdown", ctypes.c_long), ("loses_entries", ctypes.c_long)]


@pytest.fixture
def faults(sm, fuse, tmp_path):
    """Its `env` puts a process under its control."""
    need("cc")
    source = Path(__file__).with_name("faults.c")
    sm.tool("cc", "-D_GNU_SOURCE", "-shared", "-fPIC", source, "-o", "faults.so")
    with open(write(tmp_path / "faults", bytes(Faults())), "r+b") as file:
        control = Faults.from_buffer(mmap.mmap(file.fileno(), 0))
    control.env = {"LD_PRELOAD": tmp_path / "faults.so", "FAULTS": file.name}
    return control


def disarm(faults):
    """Returns whether the fault had struck."""
    struck = faults.countdown <= 0
    faults.countdown = 0
    return struck


def test_a_fault_at_start_up_gives_a_good_mount_or_none(sm, faults, tmp_path):
    write(tmp_path / "a.log", b"one\n")
    (mountpoint := tmp_path / "mnt").mkdir()
    for turn in itertools.count(1):
        faults.countdown = turn
        result = sm.run("-q", "a.log", "mnt", env=faults.env, status=None)
        struck = disarm(faults)
        if result.returncode == 0:
            assert (mountpoint / "parts/part-00000.log").read_bytes() == b"one\n", turn
            sm("unmount", "mnt")
        else:
            assert (result.returncode, struck) == (1, True), (turn, result.stderr)
            assert b"splitmount: " in result.stderr and b"daemon ended" not in result.stderr, turn
        assert not is_mounted(mountpoint), (turn, result.stderr)
        if not struck:
            break
    assert turn > 20


@pytest.mark.parametrize(
    ("name", "stored", "view"),
    [("a.log", lines(MIB), "data"), ("a.csv.gz", gzip.compress(b'h,t\n1,"a\nb"\n'), "records")],
    ids=["plain", "rendered"],
)
def test_a_fault_in_serving_is_logged_and_passes(sm, faults, tmp_path, name, stored, view):
    expected = sm("cat", "--view", view, write(tmp_path / name, stored))
    error_count = 0
    for turn in itertools.count(1):
        mount = sm.mount(name, at="mnt", env=faults.env)
        path = mount / "splits/00000" / view
        logged = log_of(sm)
        faults.countdown = turn
        try:
            assert path.read_bytes() == expected, turn
        except OSError as error:
            assert error.errno in (errno.EIO, errno.ENOMEM), turn
            assert f"Z {mount.path}: " in log_of(sm).removeprefix(logged), turn
            error_count += 1
        struck = disarm(faults)
        assert path.read_bytes() == expected, turn
        mount.unmount()
        assert os.waitpid(mount.pid, 0)[1] == 0, turn
        if not struck:
            break
    assert error_count > 5


@pytest.mark.parametrize("argument", ["-", "{}"])
def test_a_fault_in_run_gives_the_right_output_or_an_error(sm, faults, tmp_path, argument):
    write(tmp_path / "a.log", b"one\ntwo\n")
    for turn in itertools.count(1):
        faults.countdown = turn
        result = sm.run("run", "-qs2", "a.log", "--", "cat", argument, env=faults.env, status=None)
        if result.returncode == 0:
            assert result.stdout == b"one\ntwo\n", turn
        else:
            assert result.returncode == 1 and b"splitmount: " in result.stderr, (turn, result)
        assert os.listdir(sm.temp_dir) == [], (turn, result)
        if not disarm(faults):
            break
    assert result.returncode == 0 and turn > 20


def test_a_lookup_whose_reply_is_lost_holds_no_memory(sm, faults, tmp_path):
    count = 20_000
    mount = sm.mount("-s", 64, write(tmp_path / "a.log", lines(count * 64)), env=faults.env)
    assert len(os.listdir(mount / "parts")) == count
    before_kib = memory_kib(mount.pid, "RssAnon")
    faults.loses_entries = True
    for index in range(count):
        with fails_with(errno.EIO):
            os.stat(f"{mount.path}/parts/part-{index:05}.log")
    assert memory_kib(mount.pid, "RssAnon") - before_kib < KIB
    faults.loses_entries = False
    assert (mount / "parts/part-00000.log").read_bytes() == lines(count * 64)[:128]
