"""Builds released versions of the program from the git history."""

import fcntl
import subprocess
from pathlib import Path

import pytest
from harness import ROOT, need


def build_release(commit: str, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Builds `commit` once for all the test processes, and returns the program's path."""
    need("git", "make")
    shared = tmp_path_factory.getbasetemp()
    source = (shared.parent if shared.name.startswith("popen-") else shared) / commit
    source.mkdir(exist_ok=True)
    with open(source / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (source / "build/splitmount").exists():
            archive = subprocess.run(
                ["git", "archive", commit], cwd=ROOT, capture_output=True, check=False
            )
            if archive.returncode:
                pytest.skip("this copy of the source has no history")
            subprocess.run(["tar", "x"], cwd=source, input=archive.stdout, check=True)
            make = ["env", "-i", "PATH=/usr/local/bin:/usr/bin:/bin", "make", "-sj2", "CFLAGS=-O0"]
            subprocess.run([*make, "build/splitmount"], cwd=source, check=True)
    return source / "build/splitmount"
