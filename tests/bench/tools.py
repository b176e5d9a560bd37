"""The shell that commands run in, and the peers that it needs."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SPLITMOUNT", ROOT / "build/splitmount")).resolve().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "splitmount-bench"
CONDA_PEERS = {  # commands, and their packages
    "duckdb": "duckdb-cli",
    "minio": "minio-server",
    "qsv": "qsv",
    "rapidgzip": "rapidgzip",
    "ratarmount": "ratarmount",
    "rclone": "rclone",
    "s5cmd": "s5cmd",
}
SEARCHED = [BUILD, BUILD / "tests/bench", ROOT / "tests/conformance", os.environ["PATH"]]
PATH = ":".join(map(str, [*SEARCHED, CACHE / "peers/bin"]))
VERSION_COMMANDS = {
    "splitmount": "splitmount --version",
    "libfuse": "fusermount3 --version",
    "coreutils": "split --version",
    "grep": "grep --version",
    "parallel": "parallel --version",
    "ISA-L": "pkg-config --modversion libisal",
    "zstd": "zstd --version",
    "lbzip2": "lbzip2 --version",
    "seqkit": "seqkit version",
    "bcftools": "bcftools --version",
    "samtools": "samtools --version",
    "DuckDB": "duckdb --version",
    "qsv": "qsv --version",
    "rapidgzip": "rapidgzip --version",
    "ratarmount": "ratarmount --version",
    "s5cmd": "s5cmd version",
    "rclone": "rclone version",
    "Java": "java --version",
}


def shell(script: str, directory: Path) -> str:
    """Runs `script` in bash and returns its output. Every index goes to `directory`/cache."""
    environment = {**os.environ, "PATH": PATH, "LC_ALL": "C"}
    if not script.startswith("oracle"):  # whose jars stay in the user's own cache
        environment["XDG_CACHE_HOME"] = str(directory / "cache")
    return subprocess.run(
        ["bash", "-e", "-o", "pipefail", "-c", script],
        cwd=directory,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=True,
        encoding="latin-1",
    ).stdout


def install(scripts: str) -> None:
    """Installs Debian's peers, and those from conda-forge that `scripts` use and PATH lacks."""
    subprocess.run([ROOT / "scripts/setup", "bench"], check=True)
    if all(shutil.which(peer, path=PATH) for peer in CONDA_PEERS if peer in scripts):
        return
    if not shutil.which("micromamba"):
        raise SystemExit(f"bench: put {' and '.join(CONDA_PEERS)}, or micromamba, on PATH")
    create = ["micromamba", "create", "-q", "-y", "-p", str(CACHE / "peers"), "-c", "conda-forge"]
    subprocess.run([*create, *CONDA_PEERS.values()], check=True, stdout=2)


def describe_machine(directory: Path) -> str:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    versions = [
        f"{name} {found[0]}"
        for name, command in VERSION_COMMANDS.items()
        if (found := re.search(r"\d+(\.\d+)+|\d{8}", shell(command + " || true", directory)))
    ]
    return (
        f"{processor[1] if processor else os.uname().machine}, {len(os.sched_getaffinity(0))} cores,"
        f" {memory_gib:.0f} GiB, Linux {os.uname().release.partition('-')[0]}; {', '.join(versions)}."
    )
