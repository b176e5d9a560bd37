"""One long-lived JVM that answers for real Hadoop."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
import threading
from pathlib import Path
from typing import Any

from case import Answer, Case, Split


class Hadoop:
    def __init__(self) -> None:
        command = [str(Path(__file__).with_name("oracle")), "batch"]
        self._jvm = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._lock = threading.Lock()

    def close(self) -> None:
        self._jvm.communicate()

    def _ask(self, *words: object) -> list[dict[str, Any]]:
        assert self._jvm.stdin and self._jvm.stdout
        lines = []
        with self._lock:
            self._jvm.stdin.write("\t".join(map(str, words)).encode() + b"\n")
            self._jvm.stdin.flush()
            while (line := self._jvm.stdout.readline()) != b"\n":
                if not line:
                    raise SystemExit("conformance: the oracle has stopped")
                lines.append(line)
        return [json.loads(line) for line in lines]

    def read(self, directory: Path, case: Case) -> Answer:
        splits = []
        for row in self._ask("read", case.format, directory / case.input, *case.defines()):
            if "error" in row:
                return str(row["error"])
            records = [[bytes.fromhex(f).decode("latin-1") for f in r] for r in row["records"]]
            path = os.path.relpath(row["path"], directory)
            splits.append(Split(path, row["start"], row["length"], records))
        return splits

    def partition(self, path: Path, reducers: int) -> list[int]:
        return [row["reducer"] for row in self._ask("partition", path, reducers)]

    def _written(self, path: Path, *words: object) -> bytes:
        if errors := self._ask(*words):
            raise RuntimeError(errors)
        return path.read_bytes()

    def compress(self, data: bytes, suffix: str, buffer_size: int) -> bytes:
        """Hadoop's snappy and lz4 writers start a new block when their buffer is full."""
        sizes = [f"-Dio.compression.codec.{c}.buffersize={buffer_size}" for c in ("snappy", "lz4")]
        with tempfile.TemporaryDirectory() as scratch:
            source, target = Path(scratch, "plain"), Path(scratch, "packed" + suffix)
            source.write_bytes(data)
            return self._written(target, "compress", source, target, *sizes)

    def sequence_file(self, block_size: int, options: dict[str, object]) -> bytes:
        words = [word for name, value in options.items() for word in ("--" + name, value)]
        words.append(f"-Dio.seqfile.compress.blocksize={block_size}")
        with tempfile.TemporaryDirectory() as scratch:
            target = Path(scratch, "written")
            return self._written(target, "write-seq", target, *words)
