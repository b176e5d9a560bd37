"""Runs the binary that $SPLITMOUNT names, in a private environment, and cleans up after it.

The test process adopts orphans, so a daemon becomes its child. That lets a test wait for the
daemon's exit, which is when a leak report is written, and end whatever it left running.
"""

import contextlib
import ctypes
import functools
import os
import re
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("SPLITMOUNT", ROOT / "build/splitmount")).resolve()
COMMAND_SECONDS = 60
TEST_SECONDS = 180
EXIT_SECONDS = 20
PR_SET_CHILD_SUBREAPER = 36


def cannot_run(reason):
    """Skips the test, except in CI, where a skip would hide that nothing was tested."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def need(*tools):
    for tool in tools:
        if not shutil.which(tool):
            cannot_run(f"{tool} is not installed")


def need_fuse():
    need("fusermount3")
    try:
        os.close(os.open("/dev/fuse", os.O_RDWR))
    except OSError as error:
        cannot_run(f"cannot mount: {error}")


@functools.cache
def is_sanitized():
    return re.search(rb"__[at]san_init", BINARY.read_bytes()) is not None


def wait_until(condition, seconds=EXIT_SECONDS):
    """Returns the condition's first true value, or its last false one when time is up."""
    deadline = time.monotonic() + seconds
    while not (value := condition()) and time.monotonic() < deadline:
        time.sleep(0.005)
    return value


def adopt_orphans():
    if ctypes.CDLL(None, use_errno=True).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != 0:
        raise OSError(ctypes.get_errno(), "prctl")


def reset_inherited_signals():
    """Gives child processes default dispositions and an empty signal mask, even under `nohup` or
    `&`. exec keeps SIG_IGN but resets a handler, so a no-op handler replaces each SIG_IGN."""
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGTSTP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])


def process_status(pid):
    """Returns the fields of /proc/PID/status, or none if the process is gone."""
    try:
        lines = Path(f"/proc/{pid}/status").read_text(errors="replace").splitlines()
    except (FileNotFoundError, ProcessLookupError):
        return {}
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def is_running(pid):
    """Use this, not os.kill(pid, 0): an adopted process stays a zombie until the test ends."""
    status = process_status(pid)
    return bool(status) and (status["State"][0] not in "ZX" or int(status["Threads"]) > 1)


def children():
    pids = set()
    for listing in Path("/proc/self/task").glob("*/children"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # the thread has ended
            pids.update(map(int, listing.read_text().split()))
    return pids


def mounts_under(directory):
    """Lists mountpoints at or below `directory`, newest first, without touching them."""
    lines = Path("/proc/self/mountinfo").read_bytes().splitlines()
    fields = (line.split(b" ")[4] for line in reversed(lines))
    names = (re.sub(rb"\\([0-7]{3})", lambda m: bytes([int(m[1], 8)]), field) for field in fields)
    return [path for name in names if (path := Path(os.fsdecode(name))).is_relative_to(directory)]


def is_mounted(path):
    return Path(path) in mounts_under(path)


def force_unmount(path):
    """Aborts the connection, which frees even a deadlocked daemon, then detaches the mount."""
    for command in (["umount", "-c", "-f"], ["umount", "-c", "-l"], ["fusermount3", "-uz"]):
        if subprocess.run([*command, path], capture_output=True, check=False).returncode == 0:
            return


def _word(argument):
    return argument if isinstance(argument, (bytes, os.PathLike)) else str(argument)


class Mount:
    """A live mount: `mount / "manifest.tsv"` is a path in it. Leaving a `with` unmounts it."""

    def __init__(self, path, pid, stderr):
        self.path = path
        self.pid = pid
        self.stderr = stderr

    def __truediv__(self, name):
        return self.path / name

    def __fspath__(self):
        return str(self.path)

    def __enter__(self):
        return self

    def __exit__(self, error_type, *_):
        if error_type is None:
            self.unmount()

    def splits(self):
        return sorted((self / "splits").iterdir())

    def parts(self):
        return sorted((self / "parts").iterdir())

    def unmount(self):
        """Unmounts as a user would, and expects the daemon to exit."""
        subprocess.run(["fusermount3", "-u", self.path], check=True, timeout=COMMAND_SECONDS)
        assert wait_until(lambda: not is_running(self.pid)), "the daemon outlived its mount"


class Splitmount:
    """Arguments may be strings, bytes, paths or numbers. Output is bytes unless text=True.

    Other keywords go to subprocess, but `env` adds to the private environment.
    """

    binary = BINARY

    def __init__(self, directory):
        self.directory = directory
        self._home = Path(tempfile.mkdtemp(prefix="splitmount-test-")).resolve()
        self._home.chmod(0o755)
        self.cache_dir = self._home / "cache/splitmount"
        self.state_dir = self._home / "state/splitmount"
        self.temp_dir = self._shared_directory("tmp")
        self._reports = self._shared_directory("reports")
        self.env = self._environment()
        self._bystanders = children()
        self._started = []
        self._timed_out = False
        self._watchdog = threading.Timer(TEST_SECONDS, self._time_out)
        self._watchdog.start()

    def __call__(self, *args, **options):
        """Runs the program, expects success, and returns its standard output."""
        return self.run(*args, **options).stdout

    def run(self, *args, **options):
        """Runs the program and returns the CompletedProcess."""
        return self.tool(self.binary, *args, **options)

    def shell(self, script, **options):
        """Runs a bash script, with -e and pipefail, and with the program on its PATH."""
        return self.tool("bash", "-e", "-o", "pipefail", "-c", script, **options)

    def tool(self, *command, status=0, timeout=COMMAND_SECONDS, **options):
        """Runs any command, and expects the exit status `status` unless that is None."""
        options = self._with_defaults(options)
        result = subprocess.run(list(map(_word, command)), timeout=timeout, check=False, **options)
        self.check_sanitizers()
        if status is not None and result.returncode != status:
            pytest.fail(f"{result.args} exited {result.returncode}, not {status}:\n{result.stderr}")
        return result

    def start(self, *args, **options):
        """Starts the program in a session of its own, and returns the Popen."""
        options = self._with_defaults({"start_new_session": True, **options})
        self._started.append(subprocess.Popen([self.binary, *map(_word, args)], **options))
        return self._started[-1]

    def mount(self, *args, at=None, **options):
        """Runs `splitmount mount ARGS AT`, by default on a new directory, and returns a Mount."""
        need_fuse()
        path = self.directory / (at or tempfile.mkdtemp(prefix="mnt-", dir=self._home))
        path.mkdir(exist_ok=True)
        before = children()
        result = self.run("mount", *args, path, **options)
        (pid,) = filter(is_running, children() - before)
        return Mount(path, pid, result.stderr)

    def check_sanitizers(self):
        reports = "".join(path.read_text(errors="replace") for path in self._reports.iterdir())
        # A process that a test kills in its final leak check leaves warnings, but no summary.
        if "SUMMARY: " in reports or "runtime error: " in reports:
            pytest.fail(reports, pytrace=False)

    def close(self):
        self._watchdog.cancel()
        try:
            self._unmount_all()
            stuck = self._end_children(signal.SIGTERM)
            self._end_children(signal.SIGKILL)
            self._unmount_all()
            self._reap()
            self.check_sanitizers()
            assert not self._timed_out, f"the test took over {TEST_SECONDS} seconds"
            assert not stuck, f"processes {stuck} ignored SIGTERM"
        finally:
            shutil.rmtree(self._home, ignore_errors=True)

    def _shared_directory(self, name):
        """Makes a directory that stays writable when a test drops to another user."""
        path = self._home / name
        path.mkdir()
        path.chmod(0o1777)
        return path

    def _environment(self):
        reporting = f"log_path={self._reports}/report:exitcode=99"
        return {
            **os.environ,
            "PATH": f"{self.binary.parent}:{os.environ['PATH']}",
            "LC_ALL": "C.UTF-8",
            "TMPDIR": str(self.temp_dir),
            "XDG_CACHE_HOME": str(self.cache_dir.parent),
            "XDG_STATE_HOME": str(self.state_dir.parent),
            "ASAN_OPTIONS": f"{reporting}:handle_abort=1:allocator_may_return_null=1",
            "UBSAN_OPTIONS": f"{reporting}:print_stacktrace=1",
            "TSAN_OPTIONS": f"{reporting}:atexit_sleep_ms=0",
        }

    def _with_defaults(self, options):
        defaults = {"cwd": self.directory, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        if options.get("input") is None:
            defaults["stdin"] = subprocess.DEVNULL
        added = {name: _word(value) for name, value in options.get("env", {}).items()}
        return {**defaults, **options, "env": {**self.env, **added}}

    def _running_children(self):
        return set(filter(is_running, children() - self._bystanders))

    def _unmount_all(self):
        for path in mounts_under(self.directory) + mounts_under(self._home):
            force_unmount(path)

    def _end_children(self, signal_number):
        """Signals each child once, those orphaned meanwhile too. Returns the ones that stay."""
        signalled = set()

        def all_ended():
            running = self._running_children()
            for pid in running - signalled:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal_number)
            signalled.update(running)
            return not running

        # A daemon that has lost its mount gets a moment to leave in the ordinary way.
        wait_until(lambda: not self._running_children(), seconds=0.5)
        wait_until(all_ended)
        return self._running_children()

    def _reap(self):
        for process in self._started:
            process.poll()
            for stream in filter(None, (process.stdin, process.stdout, process.stderr)):
                with contextlib.suppress(BrokenPipeError):
                    stream.close()
        for pid in children() - self._bystanders:
            os.waitpid(pid, os.WNOHANG)

    def _time_out(self):
        """Frees a test that is blocked on a mount or a pipe."""
        self._timed_out = True
        self._unmount_all()
        self._end_children(signal.SIGKILL)
