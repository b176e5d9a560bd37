"""Inputs and helpers that the mount tests share."""

import bz2
import contextlib
import errno
import gzip
import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from harness import cannot_run, process_status, wait_until

VIEWS = ["body", "data", "info.json", "keys", "records", "records.jsonl", "values"]
KIB = 1 << 10
MIB = 1 << 20
STOP_SECONDS = 45
CODECS = {"": bytes, ".gz": lambda data: gzip.compress(data, 1), ".bz2": bz2.compress}
# Each prints the same for any two files, named by $FILE, that hold the same bytes.
TOOLS_ON_A_PART = {
    "cp": "cp -f $FILE $TMPDIR/copy; cksum < $TMPDIR/copy",
    "tar": "tar -Scf - $FILE 2> /dev/null | tar -xOf - | cksum",
    "sort": "LC_ALL=C sort $FILE | cksum",
    "tail": "tail -n 20000 $FILE | cksum",
    "tac": "tac $FILE | cksum",
    "mmap": "/usr/bin/python3 -Sc 'import mmap, os; "
    "os.write(1, mmap.mmap(0, 0, prot=mmap.PROT_READ))' < $FILE | cksum",
    "sendfile": "/usr/bin/python3 -Sc 'import os\n"
    "while os.sendfile(1, 0, None, 1 << 20): pass' < $FILE | cksum",
}


def lines(size, seed=0):
    """Returns about `size` bytes of 64-byte lines that compress to half."""
    digits = random.Random(seed).randbytes(size // 64 * 32).hex().encode()
    return b"".join(digits[at : at + 63] + b"\n" for at in range(0, len(digits), 64))


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def joined(paths):
    return b"".join(path.read_bytes() for path in paths)


def need_root():
    if os.geteuid() != 0:
        cannot_run("needs root")


@contextlib.contextmanager
def fails_with(code):
    with pytest.raises(OSError) as caught:
        yield
    assert errno.errorcode[caught.value.errno] == errno.errorcode[code]


def log_of(sm):
    return (sm.state_dir / "mount.log").read_text()


def drop_cached_pages(path):
    with open(path, "rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def make_kernel_forget(mount):
    """A remount drops the unused names and inodes of that filesystem alone."""
    subprocess.run(["mount", "-i", "--options-mode=ignore", "-o", "remount,ro", mount], check=True)


def memory_kib(pid, field="VmHWM"):
    return int(process_status(pid)[field].split()[0])


def bytes_read_by(pid):
    return int(Path(f"/proc/{pid}/io").read_text().split()[1])


def descriptor_count(pid):
    return len(os.listdir(f"/proc/{pid}/fd"))


def restore_ctrl_c():
    """A shell's `&` leaves it ignored."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def start_python(script, *arguments):
    command = [sys.executable, "-S", "-c", script, *map(str, arguments)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def wait_for_request(pid):
    """Waits until a process or thread is asleep on a FUSE request."""
    place = Path(f"/proc/{pid}/wchan")
    assert wait_until(lambda: place.read_text().startswith(("request_wait", "fuse_", "__fuse_")))


@contextlib.contextmanager
def stopped(pid):
    """Another process ends the stop if this one hangs, which its own threads could not."""
    script = f"read -t {STOP_SECONDS}; kill -CONT {pid}"
    with subprocess.Popen(["bash", "-c", script], stdin=subprocess.PIPE) as waker:
        os.kill(pid, signal.SIGSTOP)
        assert wait_until(lambda: process_status(pid)["State"][0] == "T")
        yield
        assert waker.poll() is None, "the test was stuck until the stop ran out"


class SlowStorage:
    """A file that stalls on demand: it lies in another mount, whose daemon can be stopped."""

    def __init__(self, sm, data):
        self._mount = sm.mount("--whole-files", write(sm.directory / "stored.log", data))
        (self.path,) = self._mount.parts()

    def stalled(self):
        drop_cached_pages(self.path)
        return stopped(self._mount.pid)
