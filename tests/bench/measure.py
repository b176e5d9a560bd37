"""Times shell commands beside one another, each in a scratch directory of its own."""

from __future__ import annotations

import json
import mmap
import os
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from shlex import quote

from tools import shell

JOBS = "xargs -P2 -n1"
MAX_LOADING_PASSES = 10
# bash reads the clock itself, so that its own start is left out.
TIMED = 'began=$EPOCHREALTIME\n{script}\necho "\n$began $EPOCHREALTIME"'

# Serves the working directory at HTTP_ROOT, in a network namespace that has only loopback.
HTTP_ROOT = "http://127.0.0.1:8080/"
SERVE = """ip link set lo up
rm -f nginx.pid
echo 'user root; master_process off; pid nginx.pid; events {} http { access_log off; sendfile on;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .;
    scgi_temp_path .; server { listen 127.0.0.1:8080; root .; } }' >nginx.conf
/usr/sbin/nginx -p . -c nginx.conf -e nginx.log -g 'daemon off; error_log nginx.log;' &
trap "kill $!" EXIT
until [[ -s nginx.pid ]]; do kill -0 $!; sleep 0.01; done
export no_proxy=127.0.0.1
"""


def add_server(script: str) -> str:
    """Returns a command that runs `script` beside an HTTP server, if it names HTTP_ROOT."""
    if HTTP_ROOT not in script:
        return script
    return f"unshare --map-root-user --net bash -e -o pipefail -c {quote(SERVE + script)}"


def total(output: str) -> object:
    """Adds up the first word of each line, as printed by `grep -c` and `wc`."""
    return sum(int(line.split()[0]) for line in output.splitlines() if line)


@dataclass(frozen=True)
class Command:
    script: str
    setup: str = ""  # runs before the clock starts
    check: str = ""  # runs after it stops, and then its output stands for the script's
    answer: Callable[[str], object] = total
    cold: bool = False  # whether the inputs are first dropped from the page cache
    fills_memory: bool = False  # whether it needs gigabytes of fresh pages, which are touched first


def hadoop_count(format: str, name: str, split_bytes: int) -> Command:
    """Hadoop on two threads. It answers with its records and the bytes in their values."""
    script = f"oracle count {format} {name} 2 -D fs.local.block.size={split_bytes}"
    return Command(script, answer=lambda out: "{records} {bytes}".format(**json.loads(out)))


@dataclass
class Timing:
    seconds: float
    answer: object


def _files(inputs: list[Path]) -> Iterator[Path]:
    for path in inputs:
        yield from path.iterdir() if path.is_dir() else [path]


def _drop_from_cache(inputs: list[Path]) -> None:
    for path in _files(inputs):
        with path.open("rb") as file:
            os.fdatasync(file)
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _load_into_cache(inputs: list[Path]) -> None:
    """Reads until a pass needs no disk, as the kernel may reclaim pages behind the first.

    The bytes are copied, since a virtual machine may fault on its first touch of a cached page.
    """
    room = bytearray(1 << 20)
    for _ in range(MAX_LOADING_PASSES):
        blocks_read = resource.getrusage(resource.RUSAGE_SELF).ru_inblock
        for path in _files([path for path in inputs if not path.name.startswith("sparse")]):
            with path.open("rb", buffering=0) as file:
                while file.readinto(room):
                    pass
        if resource.getrusage(resource.RUSAGE_SELF).ru_inblock == blocks_read:
            return
    raise ValueError("the input does not stay in the page cache; try a smaller --scale")


def _touch_free_memory() -> None:
    """A virtual machine gives free pages back to its host within seconds. A small job reuses those
    that it still has, while a large one would be timed as it waits for the host."""
    size = min(os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE // 2, 12 << 30)
    mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_POPULATE).close()


@contextmanager
def scratch(inputs: list[Path]) -> Iterator[Path]:
    """A directory with links to the inputs, an empty `mnt` and `out`, and no saved index."""
    data = inputs[0].parent
    with tempfile.TemporaryDirectory(
        prefix="scratch-", dir=data, ignore_cleanup_errors=True
    ) as name:
        directory = Path(name)
        (directory / "mnt").mkdir()
        (directory / "out").mkdir()
        for path in inputs:
            (directory / path.name).symlink_to(path)
        try:
            yield directory
        finally:
            unmount = ["fusermount3", "-uz", str(directory / "mnt")]
            if subprocess.run(unmount, capture_output=True).returncode == 0:
                time.sleep(0.2)  # lets the daemon save its index and free its pages


def time_once(command: Command, inputs: list[Path]) -> Timing:
    with scratch(inputs) as directory:
        shell(command.setup, directory)
        (_drop_from_cache if command.cold else _load_into_cache)(inputs)
        if command.fills_memory:
            _touch_free_memory()
        if command.script.startswith("oracle"):  # it times itself, without the JVM's start-up
            output = shell(command.script, directory)
            return Timing(json.loads(output)["seconds"], command.answer(output))
        timed_script = add_server(TIMED.format(script=command.script))
        output, clock = shell(timed_script, directory)[:-1].rsplit("\n", 1)
        began, ended = map(float, clock.split())
        if command.check:
            output = shell(add_server(command.check), directory)
        return Timing(ended - began, command.answer(output))


@dataclass
class Stopwatch:
    """Gives the best of `runs`. Commands take turns, so that a busy spell slows them alike."""

    runs: int
    patience_seconds: float  # a command whose first run takes longer is not run again, in any row
    _first: dict[Command, Timing] = field(default_factory=dict)

    def _time(self, command: Command, inputs: list[Path]) -> Timing:
        first = self._first.get(command)
        if first and first.seconds >= self.patience_seconds:
            return first
        timing = time_once(command, inputs)
        self._first.setdefault(command, timing)
        return timing

    def compare(self, row: Row, inputs: list[Path]) -> tuple[float, float]:
        """Returns our seconds and the peer's."""
        turns = [self._time(command, inputs) for command in self.runs * [row.ours, row.peer]]
        if len({timing.answer for timing in turns}) > 1:
            answers = [f"{timing.answer!r:.200}" for timing in turns]
            raise ValueError(f"we answered {answers[::2]}, and the peer {answers[1::2]}")
        seconds = [timing.seconds for timing in turns]
        return min(seconds[::2]), min(seconds[1::2])


@dataclass
class Row:
    name: str
    inputs: list[str]
    ours: Command
    peer: Command
    work: str = ""
    peer_name: str = ""
    # The goal, if any: ours is so many times as fast, takes at most so many times as long, or
    # takes at most so many seconds more.
    faster: float = 0
    within: float = 0
    adds_seconds: float = 0


@dataclass
class Gauge:
    """A row that is no race: its script prints one number."""

    name: str
    inputs: list[str]
    work: str
    script: str
    unit: str
    limit: float
    is_lower_limit: bool = False

    def read(self, inputs: list[Path]) -> float:
        with scratch(inputs) as directory:
            return float(shell(self.script, directory))


def memory_row(name: str, inputs: list[str], work: str, options: str, limit_mib: int) -> Gauge:
    """The peak of a mount, all of whose `data` is read."""
    script = f"""
        /usr/bin/time -o peak -f %M splitmount -qf {options} {inputs[0]} mnt &>log &
        until [[ -e mnt/parts ]]; do kill -0 $!; sleep 0.01; done
        ls -d mnt/parts/* | {JOBS} cat >/dev/null
        splitmount unmount mnt; wait $!; echo $(($(<peak) / 1024))"""
    return Gauge(name, inputs, work, script, " MiB", limit_mib)


def passes_row(name: str, files: dict[str, str], work: str, job: str, most: int = 2) -> Gauge:
    """How many times over a job reads, and so decodes, its files. strace can mount only as root."""
    links = "; ".join(f"ln -L {source} {link}" for link, source in files.items())
    script = f"""
        {links}
        strace -f --seccomp-bpf -qq -e trace=pread64 -o calls -P {' -P '.join(files)} {job} &>log
        awk -v size="$(cat {' '.join(files)} | wc -c)" \\
            '$(NF - 1) == "=" {{ sum += $NF }} END {{ print sum / size }}' calls"""
    return Gauge(name, list(files.values()), work, script, " passes", most + 0.05)
