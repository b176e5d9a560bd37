"""While one file is slow, everything else is quick and whoever waits can be interrupted."""

import os
import resource
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import is_mounted, is_running, process_status, wait_until
from mounting import (
    KIB,
    MIB,
    SlowStorage,
    joined,
    lines,
    restore_ctrl_c,
    start_python,
    stopped,
    wait_for_request,
    write,
)

SLOW = lines(4 * MIB)
SPLIT_SIZE = 32 * KIB
SLOW_COUNT = len(SLOW) // SPLIT_SIZE


def slow_split(index):
    """A line that starts on an edge belongs to the split before."""
    return SLOW[index * SPLIT_SIZE + 64 : (index + 1) * SPLIT_SIZE + 64]


@pytest.fixture
def storage(sm):
    return SlowStorage(sm, SLOW)


@pytest.fixture
def mount(sm, tmp_path, storage):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a-slow.log").symlink_to(storage.path)
    write(tmp_path / "in/b-quick.log", b"quick\n")
    return sm.mount("--memory", "64K", "-s", SPLIT_SIZE, "in", at="mnt")


def wait_for_pool():
    for thread in threading.enumerate():
        if thread.name.startswith("ThreadPool"):
            wait_for_request(thread.native_id)


def assert_the_rest_is_live(sm):
    script = f"ls mnt/parts | wc -l; ls mnt/splits/*/ | wc -l; cat mnt/splits/00{SLOW_COUNT}/*a*[as]"
    counts = b"%d\n%d\n" % (SLOW_COUNT + 1, (SLOW_COUNT + 1) * 9 - 1)
    assert sm.shell(script, timeout=20).stdout == counts + b"quick\n" * 2


def test_slow_sizes_stall_no_listing_and_no_other_file(sm, storage, mount):
    paths = [mount / f"splits/{index:05}/values" for index in range(20, 100)] * 2
    with ThreadPoolExecutor(len(paths)) as pool:
        with storage.stalled():
            sizes = [pool.submit(os.path.getsize, path) for path in paths]
            wait_for_pool()
            assert_the_rest_is_live(sm)
            assert not any(size.done() for size in sizes)
        assert [size.result() for size in sizes] == [SPLIT_SIZE] * len(paths)


def test_slow_reads_stall_no_other_file(sm, storage, mount):
    indexes = range(20, 100)
    files = [open(mount / f"splits/{index:05}/data", "rb") for index in indexes]
    with ThreadPoolExecutor(len(files)) as pool:
        with storage.stalled():
            for file in files:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_WILLNEED)
            reads = [pool.submit(file.read) for file in files]
            assert_the_rest_is_live(sm)
            assert not any(read.done() for read in reads)
        assert [read.result() for read in reads] == list(map(slow_split, indexes))
    for file in files:
        file.close()


def test_waiting_readers_do_not_use_up_the_descriptors(sm, tmp_path):
    stored = sm.mount("-s", SPLIT_SIZE, write(tmp_path / "stored.log", SLOW))
    limit = lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
    mount = sm.mount(stored / "parts", preexec_fn=limit)
    with ThreadPoolExecutor(SLOW_COUNT) as pool:
        with stopped(stored.pid):
            reads = [pool.submit(part.read_bytes) for part in mount.parts()]
            wait_for_pool()
        assert b"".join(read.result() for read in reads) == SLOW


@pytest.mark.parametrize("tool", ["stat", "dd"])
def test_a_signal_frees_a_waiting_reader_and_the_work_goes_on(storage, mount, tool):
    path = mount / "splits/00050/values"
    command = ["stat", path]
    if tool == "dd":
        path.stat()  # so that it waits in `read`
        joined(mount.path.glob("splits/0001?/values"))  # which pushes it out of the cache
        command = ["dd", f"if={path}", "iflag=direct", "bs=1M", "status=none"]
    with storage.stalled():
        numbers = [signal.SIGINT, signal.SIGTERM, signal.SIGKILL]
        patient, *readers = [
            subprocess.Popen(command, stdout=subprocess.PIPE, preexec_fn=restore_ctrl_c)
            for _ in range(1 + len(numbers))
        ]
        for number, reader in zip(numbers, readers):
            wait_for_request(reader.pid)
            reader.send_signal(number)
            reader.communicate(timeout=20)
            assert reader.returncode == -number
        assert patient.poll() is None
    assert patient.communicate(timeout=20)[0] and patient.returncode == 0
    assert path.read_bytes() == slow_split(50)


def test_a_harmless_signal_fails_nothing_and_ctrl_c_still_works(storage, mount):
    script = """if True:
        import ctypes, signal, sys
        signal.signal(signal.SIGALRM, lambda *_: None)
        signal.signal(signal.SIGINT, lambda *_: None)
        print(ctypes.CDLL(None).open(sys.argv[1].encode(), 0) >= 0)  # Python's own would retry
    """
    with storage.stalled():
        patient, leaving = (start_python(script, mount / "splits/00050/values") for _ in "12")
        for reader in (patient, leaving):
            wait_for_request(reader.pid)
            for number in (signal.SIGALRM, signal.SIGSTOP, signal.SIGCONT):
                reader.send_signal(number)
                time.sleep(0.03)  # long enough for the daemon to act on it
        leaving.send_signal(signal.SIGINT)
        assert leaving.communicate(timeout=20)[0] == b"False\n"
    assert patient.communicate(timeout=20)[0] == b"True\n"


def test_a_lookup_during_the_wait_leaves_no_empty_size(tmp_path, storage, mount):
    script = """if True:
        import os, sys
        os.sendfile(1, os.open(sys.argv[1], os.O_RDONLY), 0, 1 << 20)
    """
    with storage.stalled():
        reader = start_python(script, mount / "splits/00050/data")
        wait_for_request(reader.pid)
        time.sleep(0.05)  # its lookups are brief: let it reach the request that waits
        os.close(os.open(mount / "parts/part-00050.log", os.O_PATH))
    assert reader.communicate(timeout=20)[0] == slow_split(50)


def test_sigterm_fails_those_who_wait(storage, mount):
    with storage.stalled():
        reader = subprocess.Popen(["cat", mount / "splits/00050/values"], stderr=subprocess.PIPE)
        wait_for_request(reader.pid)
        os.kill(mount.pid, signal.SIGTERM)
        time.sleep(0.05)
    assert reader.communicate(timeout=20)[1] and reader.returncode == 1
    assert wait_until(lambda: not is_running(mount.pid))
    assert not is_mounted(mount)


@pytest.mark.parametrize("whole_group", [True, False])
def test_a_signal_during_planning_leaves_nothing(sm, tmp_path, fuse, whole_group):
    (tmp_path / "mnt").mkdir()
    os.mkfifo(tmp_path / "plan")
    caller = sm.start("--plan", "plan", "mnt", preexec_fn=restore_ctrl_c)
    with open(tmp_path / "plan", "wb"), open(f"/proc/{caller.pid}/task/{caller.pid}/children") as f:
        planner = int(f.read())
        if whole_group:
            os.killpg(caller.pid, signal.SIGINT)
        else:
            caller.kill()
        assert caller.wait(20) != 0
        assert wait_until(lambda: not is_running(planner)), process_status(planner)
    assert not is_mounted(tmp_path / "mnt")
