"""Starting, failing to start, and ending."""

import errno
import os
import signal
import subprocess

import pytest

from harness import is_mounted, is_running, wait_until
from mounting import fails_with, joined, stopped, write

TEXT = b"one\ntwo\n"


@pytest.fixture(autouse=True)
def source(tmp_path, fuse):
    (tmp_path / "mnt").mkdir()
    return write(tmp_path / "in/a.log", TEXT)


def refusal(sm, *args, status=1):
    return sm.run(*args, status=status, text=True).stderr


def end(pid, number):
    os.kill(pid, number)
    assert wait_until(lambda: not is_running(pid))


def test_the_daemon_keeps_nothing_of_its_caller(sm, tmp_path):
    read_end, write_end = os.pipe()
    mount = sm.mount("in", at="mnt", pass_fds=[write_end])
    os.close(write_end)
    os.set_blocking(read_end, False)
    with open(read_end, "rb") as pipe:
        assert pipe.read() == b""
    assert os.readlink(f"/proc/{mount.pid}/cwd") == "/"
    assert os.getsid(mount.pid) == mount.pid
    assert len(mount.stderr.splitlines()) == 1
    assert joined(mount.parts()) == TEXT


def test_closed_standard_descriptors(sm):
    assert sm.shell("splitmount in mnt <&- >&- 2>&-; cat mnt/parts/*").stdout == TEXT


def test_mounting_inside_the_input(sm):
    script = "cd in; mkdir a b; splitmount . a; splitmount . b; cat b/parts/*"
    assert sm.shell(script).stdout == TEXT


def test_a_planning_failure_is_the_callers_status(sm, tmp_path):
    assert "absent" in refusal(sm, "./absent", "mnt")
    assert "split-size" in refusal(sm, "-s", "many", "in", "mnt", status=2)
    assert "below 2^61" in refusal(sm, "--seed", 2**61, "in", "mnt", status=2)
    assert not is_mounted(tmp_path / "mnt")


def test_a_daemon_that_dies_early_is_a_failure(sm, tmp_path):
    os.mkfifo(tmp_path / "plan")
    caller = sm.start("--plan", "plan", "mnt")
    with open(tmp_path / "plan", "wb"), open(f"/proc/{caller.pid}/task/{caller.pid}/children") as f:
        os.kill(int(f.read()), signal.SIGKILL)
    assert b"before the mount was ready: Killed" in caller.communicate(timeout=20)[1]
    assert caller.returncode == 1


@pytest.mark.parametrize("name", ["new", "new/deep/er", ".new", "new.csv/", "in/new"])
def test_a_missing_mountpoint_is_made(sm, name):
    assert f"made the mountpoint {name}" in sm.run("in", name, text=True).stderr
    assert sm.shell(f"cat {name}/parts/*; splitmount unmount {name}; ls {name}").stdout == TEXT


@pytest.mark.parametrize("name", ["b.log", "in/b.csv.gz", "app.log.1", "in/b*", "s3://b/c"])
def test_a_mistyped_input_is_no_mountpoint(sm, tmp_path, name):
    before = sorted(tmp_path.rglob("*"))
    assert "more like an input" in refusal(sm, "in/a.log", name)
    assert sorted(tmp_path.rglob("*")) == before


def test_a_failure_makes_no_mountpoint(sm, tmp_path):
    assert "absent" in refusal(sm, "./absent", "new")
    assert "a mountpoint are needed" in refusal(sm, "./new", status=2)
    assert not (tmp_path / "new").exists()


def test_unfit_mountpoints(sm, tmp_path):
    assert "not empty" in refusal(sm, "in", "in")
    assert "is a file; name a directory" in refusal(sm, "in", "in/a.log")
    sm.mount("in", at="mnt")
    assert "splitmount unmount mnt" in refusal(sm, "in", "mnt")


@pytest.mark.parametrize("name", ["mnt", "mnt/", "./in/../mnt", "link"])
def test_unmount_returns_once_the_daemon_is_gone(sm, tmp_path, name):
    (tmp_path / "link").symlink_to("mnt")
    mount = sm.mount("in", at="mnt")
    assert sm.run("unmount", name).stderr == b""
    assert not is_mounted(mount)
    assert wait_until(lambda: not is_running(mount.pid))


def test_unmount_waits_for_a_slow_exit(sm):
    mount = sm.mount("in", at="mnt")
    with open(mount / "manifest.tsv"):
        assert "busy" in refusal(sm, "unmount", "mnt")
    with stopped(mount.pid):
        unmounting = sm.start("unmount", "mnt")
        assert wait_until(lambda: not is_mounted(mount))
        with pytest.raises(subprocess.TimeoutExpired):
            unmounting.wait(0.1)
    assert unmounting.wait(20) == 0


def test_unmount_touches_only_its_own_kind(sm):
    assert "no splitmount is mounted" in refusal(sm, "unmount", "mnt")
    assert "absent" in refusal(sm, "unmount", "absent")
    mount = sm.mount("in", at="mnt")
    assert "no splitmount is mounted" in refusal(sm, "unmount", "mnt/parts")
    assert joined(mount.parts()) == TEXT


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_unmounts_even_when_busy(sm, tmp_path, number):
    daemon = sm.start("-f", "in", "mnt", preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    assert wait_until(lambda: is_mounted(tmp_path / "mnt"))
    fd = os.open(tmp_path / "mnt/parts/part-00000.log", os.O_RDONLY)
    daemon.send_signal(number)
    assert daemon.wait(20) == 0
    assert not is_mounted(tmp_path / "mnt")
    with fails_with(errno.ENOTCONN):
        os.read(fd, 1)
    os.closerange(fd, fd + 1)  # close itself may report ENOTCONN


def test_the_foreground_logs_to_standard_error(sm, tmp_path, source):
    daemon = sm.start("-f", "in", "mnt")
    assert wait_until(lambda: is_mounted(tmp_path / "mnt"))
    source.write_bytes(b"x")
    with fails_with(errno.ESTALE):
        (tmp_path / "mnt/parts/part-00000.log").read_bytes()
    sm("unmount", "mnt")
    assert b"splits/00000/data: " in daemon.communicate(timeout=20)[1]
    assert daemon.returncode == 0
    assert not (sm.state_dir / "mount.log").exists()


def test_a_dead_mount_is_named_and_cleared(sm):
    mount = sm.mount("in", at="mnt")
    held = os.open(mount / "manifest.tsv", os.O_PATH)
    end(mount.pid, signal.SIGKILL)
    assert "dead mount" in (message := refusal(sm, "in", "mnt"))
    assert "splitmount unmount mnt" in message
    sm("unmount", "mnt/")
    os.close(held)
    assert joined(sm.mount("in", at="mnt").parts()) == TEXT


def test_an_old_daemon_leaves_a_newer_mount_alone(sm):
    # libfuse frees its copy of the mountpoint's name only by unmounting it.
    old = sm.mount("in", at="mnt", env={"LSAN_OPTIONS": "detect_leaks=0"})
    fd = os.open(old.parts()[0], os.O_RDONLY)
    sm.tool("fusermount3", "-uz", old)
    sm("unmount", sm.mount("in", at="mnt"))
    new = sm.mount("in", at="mnt")
    assert os.read(fd, 100) == TEXT
    end(old.pid, signal.SIGTERM)
    os.closerange(fd, fd + 1)
    assert joined(new.parts()) == TEXT
