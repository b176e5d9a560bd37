"""A case is an input with settings; an answer is the splits and records that they give."""

from __future__ import annotations

import base64
import json
import struct
from dataclasses import asdict, dataclass, field
from itertools import zip_longest
from pathlib import Path
from typing import Any

MIN_SIZE = "mapreduce.input.fileinputformat.split.minsize"
MAX_SIZE = "mapreduce.input.fileinputformat.split.maxsize"
RECURSIVE = "mapreduce.input.fileinputformat.input.dir.recursive"
IGNORE_SUBDIRS = "mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs"
BLOCK_SIZE = "fs.local.block.size"
MAPS = "mapreduce.job.maps"
DELIMITER = "textinputformat.record.delimiter"
MAX_LENGTH = "mapreduce.input.linerecordreader.line.maxlength"
SEPARATOR = "mapreduce.input.keyvaluelinerecordreader.key.value.separator"
LINES_PER_MAP = "mapreduce.input.lineinputformat.linespermap"
RECORD_LENGTH = "fixedlengthinputformat.record.length"

# Keys and values are held as Latin-1 text, a character a byte, so that answers are plain JSON.
Record = list[str]


@dataclass
class Split:
    path: str
    start: int
    length: int
    records: list[Record]


# A list of splits, or the message of a failure.
Answer = list[Split] | str


@dataclass
class Case:
    format: str  # as Oracle.java names it
    files: dict[str, bytes]
    settings: dict[str, str]
    links: dict[str, str] = field(default_factory=dict)
    input: str = "in"
    by_default: bool = False  # splitmount must agree with no option but -s
    writables: list[str] = field(default_factory=list)  # a SequenceFile's key and value classes
    decoded: bytes | None = None  # what the one text file holds, for the sequential parse

    def write(self, directory: Path) -> None:
        """Lays the files and links out under directory/in."""
        (directory / "in").mkdir(parents=True)
        for name in [*self.files, *self.links]:
            path = directory / "in" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if name in self.links:
                path.symlink_to(self.links[name])
            else:
                path.write_bytes(self.files[name])

    def defines(self) -> list[str]:
        """The -D arguments, with control characters written as both programs read them."""
        escapes = {code: f"\\x{code:02x}" for code in [*range(32), ord("\\")]}
        pairs = [f"{key}={value.translate(escapes)}" for key, value in self.settings.items()]
        return [word for pair in pairs for word in ("-D", pair)]

    def arguments(self) -> list[str]:
        """What tells splitmount to do as Hadoop's input format does."""
        if self.by_default:
            return ["-s", self.settings[MAX_SIZE], self.input]
        chosen = ["--format", self.format] if self.format in ("kv", "fixed", "seq") else []
        return ["--hadoop", *chosen, *self.defines(), self.input]


def _comparable(case: Case, record: Record | None) -> object:
    """Reals are compared by value, because JDK 17 prints surplus digits for some of them."""
    if record is None or not case.writables:
        return record
    packings = [{"FloatWritable": "f", "DoubleWritable": "d"}.get(w) for w in case.writables]
    return [
        (struct.pack(packing, float(text)), "E" in text) if packing else text
        for packing, text in zip(packings, record)
    ]


def records_difference(case: Case, expected: list[Record], actual: list[Record]) -> str | None:
    if expected == actual:
        return None
    for number, (right, ours) in enumerate(zip_longest(expected, actual)):
        if _comparable(case, right) != _comparable(case, ours):
            return f"record {number} is {ours!a:.200}, not {right!a:.200}"
    return None


def difference(case: Case, expected: Answer, actual: Answer) -> str | None:
    """Describes the first difference. Hadoop lists files in no set order, so they are sorted."""
    if isinstance(expected, str):
        return None if isinstance(actual, str) else f"no error, where Hadoop has {expected:.200}"
    if isinstance(actual, str):
        return f"failed: {actual}"
    expected, actual = (sorted(side, key=lambda split: split.path) for side in (expected, actual))
    right, ours = ([f"{s.path}:{s.start}+{s.length}" for s in side] for side in (expected, actual))
    if right != ours:
        return f"ranges are {' '.join(ours):.400}, not {' '.join(right):.400}"
    for place, right_split, our_split in zip(right, expected, actual):
        if found := records_difference(case, right_split.records, our_split.records):
            return f"in {place}, {found}"
    return None


def dump(name: str, case: Case, answer: Answer) -> str:
    """One line of the saved answers."""
    saved = {key: value for key, value in asdict(case).items() if value and key != "decoded"}
    saved["files"] = {path: base64.b64encode(data).decode() for path, data in case.files.items()}
    saved["settings"] = case.settings
    splits = [[s.path, s.start, s.length, s.records] for s in answer if isinstance(s, Split)]
    result = answer.partition(":")[0] if isinstance(answer, str) else splits
    return json.dumps([name, saved, result], separators=(",", ":"))


def load(line: str) -> tuple[str, Case, Answer]:
    name, saved, result = json.loads(line)
    saved["files"] = {path: base64.b64decode(text) for path, text in saved["files"].items()}
    return name, Case(**saved), result if isinstance(result, str) else [Split(*s) for s in result]
