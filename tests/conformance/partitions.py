"""--hadoop --key, against where HashPartitioner sends the keys that Hadoop itself has read."""

from __future__ import annotations

import random
import shutil
import subprocess
from pathlib import Path

from hadoop import Hadoop

NAME = "partitions"
CASES = 100
REDUCERS = [1, 2, 3, 8, 16, 31, 257, 1000]
ALPHABETS = [b"ab", "aé語😀 ,\"".encode(), bytes(sorted(set(range(1, 256)) - set(b"\t\n\r")))]


def difference(hadoop: Hadoop, program: Path, directory: Path, number: int) -> tuple[int, str]:
    """Returns the case's count of records, and how the answers differ, if they do."""
    chance = random.Random(number)
    count, alphabet = chance.choice(REDUCERS), chance.choice(ALPHABETS)
    keys = [bytes(chance.choices(alphabet, k=chance.choice([0, 1, 3, 9, 70]))) for _ in range(500)]
    lines = [key + chance.choice([b"", b"\t", b"\t%d\tx" % n]) + b"\n" for n, key in enumerate(keys)]
    directory.mkdir()
    (directory / "map").write_bytes(b"".join(lines))

    theirs = [b""] * count
    for line, reducer in zip(lines, hadoop.partition(directory / "map", count), strict=True):
        theirs[reducer] += line
    options = ["-q", "--hadoop", "--key", "1", "-n", str(count), "--cache-size", "0"]
    subprocess.run([program, "split", *options, "map", "out"], cwd=directory, check=True)
    if [path.read_bytes() for path in sorted(directory.glob("out/part-*"))] != theirs:
        return len(lines), f"{NAME}:{number}: the parts in {directory}/out are not Hadoop's"
    shutil.rmtree(directory)
    return len(lines), ""
