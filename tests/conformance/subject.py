"""Asks splitmount, through its command line, what Hadoop is asked."""

from __future__ import annotations

import base64
import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from case import Answer, Case, Record, Split

TIMEOUT_SECONDS = 120


class Refused(Exception):
    """splitmount reported an error, which is right where Hadoop reports one."""


def _field(entry: dict[str, Any], name: str) -> str:
    if name in entry:
        return str(entry[name]).encode().decode("latin-1")
    return base64.b64decode(entry[name + "_base64"]).decode("latin-1")


def _records(jsonl: bytes) -> list[Record]:
    return [[_field(e, "key"), _field(e, "value")] for e in map(json.loads, jsonl.splitlines())]


@dataclass
class Subject:
    program: Path
    directory: Path  # where the case is laid out
    case: Case
    environment: dict[str, str] | None = None

    def call(self, verb: str, *words: str) -> bytes:
        """A crash or a hang is never an answer, so it is raised as it is."""
        command = [str(self.program), verb, "-q", "--cache-dir", "cache", *self.case.arguments()]
        done = subprocess.run(
            [*command, *words],
            cwd=self.directory,
            env=self.environment,
            capture_output=True,
            timeout=TIMEOUT_SECONDS,
        )
        if done.returncode in (1, 2) and done.stderr.startswith(b"splitmount"):
            raise Refused(done.stderr.decode(errors="replace").strip())
        done.check_returncode()
        return done.stdout

    def answer(self, apart: bool) -> Answer:
        """Reads each split in a process of its own if `apart`, or else all in one `run`."""
        view = ["--view", "records.jsonl"]
        try:
            rows = [row.split("\t") for row in self.call("plan").decode().splitlines()[1:]]
            if apart or not rows:
                views = [self.call("cat", *view, "--only", row[0]) for row in rows]
            else:
                joined = self.call("run", *view, "--", "sh", "-c", r"cat; printf '\0'")
                views = joined.split(b"\0")[:-1]
        except Refused as refusal:
            return str(refusal)
        return [
            Split(path, int(start), int(length), _records(jsonl))
            for (_, path, start, length, _), jsonl in zip(rows, views, strict=True)
        ]
