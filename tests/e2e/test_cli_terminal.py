"""What a person at a terminal sees."""

import contextlib
import fcntl
import os
import pty
import re
import signal
import struct
import subprocess
import termios
import time

import pytest

from harness import is_running, process_status, wait_until

BAR = re.compile(r"\rrun .*?\d+% .*?\d+/4 splits .*?B/s")


class Terminal:
    """Runs the program in the foreground of a new terminal, 80 columns wide."""

    def __init__(self, sm, *args, env=None, **options):
        self.master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
        self.raw = b""
        self.process = sm.start(
            *args,
            **{"stdin": slave, "stdout": slave, "stderr": slave, **options},
            env={"TERM": "xterm", "NO_COLOR": "", **(env or {})},
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(slave)

    def read_until(self, pattern):
        while not re.search(pattern, self.raw.decode()):
            self.raw += os.read(self.master, 65536)

    def finish(self, status=0):
        with contextlib.suppress(OSError):  # EIO, once nobody has the terminal open
            while chunk := os.read(self.master, 65536):
                self.raw += chunk
        os.close(self.master)
        assert self.process.wait(20) == status, self.raw
        return self.raw.decode()


def screen(text):
    """Returns the lines that a terminal would be left showing."""
    lines = []
    for line in re.sub(r"\x1b\[\d+m", "", text).split("\n"):
        shown = ""
        for stretch in line.split("\r"):
            written, erases, rest = stretch.partition("\x1b[K")
            shown = written + rest if erases else written + shown[len(written) :]
        lines.append(shown)
    return lines[:-1] if lines[-1] == "" else lines


@pytest.fixture(autouse=True)
def four_lines(tmp_path):
    (tmp_path / "f").write_bytes(b"a\nb\nc\nd\n")


def test_plan_is_a_table_with_bars(sm, tmp_path):
    (tmp_path / "big").write_bytes(b"x\n" * 2048)
    (tmp_path / "half\x1b").write_bytes(b"x\n" * 1024)
    assert screen(Terminal(sm, "plan", "-q", "big", "half\x1b").finish().replace("1B", "1b")) == [
        "SPLIT        SIZE                         START  FILE",
        "00000     4.0 KiB  ################         0 B  big",
        r"00001     2.0 KiB  ########                 0 B  half\x1b",
        "2 splits, 6.0 KiB: smallest 2.0 KiB, mean 3.0 KiB, largest 4.0 KiB",
    ]


@pytest.mark.parametrize("command", ["plan", "index"])
def test_colour_is_optional(sm, command):
    assert "\x1b[" in Terminal(sm, command, "f").finish()
    assert "\x1b" not in Terminal(sm, command, "f", env={"NO_COLOR": "1"}).finish()
    assert "\x1b" not in Terminal(sm, command, "f", env={"TERM": "dumb"}).finish()


def test_the_bar_makes_way_for_output_and_errors(sm, tmp_path):
    script = """read line; until [ -e go{#} ]; do sleep 0.02; done
        printf "$line"; sleep 0.15; echo " out"; sleep 0.1; echo "$line err" >&2"""
    # Gathering holds the head of an output until it is classified, so stderr could overtake it.
    terminal = Terminal(sm, "run", "--gather", "none", "-j1", "-l1", "f", "--", "sh", "-c", script)
    for index in range(4):
        terminal.read_until(f"{index}/4 splits")
        (tmp_path / f"go{index}").touch()
    text = terminal.finish()
    assert BAR.search(text)
    assert " left" in text
    assert screen(text)[1:] == [f"{line} {kind}" for line in "abcd" for kind in ("out", "err")]


@pytest.mark.parametrize(
    ("flags", "shows_bar"), [([], False), (["--progress"], True), (["--progress", "-q"], False)]
)
def test_the_bar_leaves_the_terminal_to_a_pipes_reader(sm, flags, shows_bar):
    command = ["run", *flags, "-j4", "-l1", "f", "--", "sh", "-c", "cat; sleep 0.8"]
    assert bool(BAR.search(Terminal(sm, *command, stdout=subprocess.PIPE).finish())) == shows_bar


def test_cat_shows_a_bar(sm, tmp_path):
    (tmp_path / "big").write_bytes(b"1234567\n" * 1_000_000)
    terminal = Terminal(sm, "cat", "--progress", "-n4", "big", stdout=subprocess.PIPE)
    terminal.process.stdout.read(1)
    time.sleep(0.5)
    terminal.process.stdout.read()
    text = terminal.finish()
    assert re.search(r"\rcat .*MiB  \d/4 splits", text)
    assert len(screen(text)) == 1


def test_ctrl_c_reaches_the_commands(sm, tmp_path):
    script = "trap 'touch cleaned; exit' INT; echo $$; while :; do sleep 0.02; done"
    terminal = Terminal(sm, "run", "-q", "f", "--", "sh", "-c", script)
    terminal.read_until(r"\d+\r\n")
    pid = int(terminal.raw)
    os.write(terminal.master, b"\x03")
    terminal.finish(-signal.SIGINT)
    assert (tmp_path / "cleaned").exists()
    assert not is_running(pid)


def test_a_command_that_reads_the_terminal_fails_instead_of_hanging(sm):
    assert "failed" in Terminal(sm, "run", "f", "--", "cat", "/dev/tty").finish(1)


def test_suspending_suspends_the_commands(sm):
    command = ["run", "f", "--", "sh", "-c", "echo $$; exec sleep 60"]
    process = sm.start(*command, start_new_session=False, preexec_fn=os.setpgrp)
    pids = (process.pid, int(process.stdout.readline()))
    process.send_signal(signal.SIGTSTP)
    assert wait_until(lambda: all(process_status(pid)["State"][0] == "T" for pid in pids))
    process.send_signal(signal.SIGCONT)
    assert wait_until(lambda: all(process_status(pid)["State"][0] == "S" for pid in pids))
    process.terminate()
    assert process.wait(20) == -signal.SIGTERM
