"""A plain sequential parse, which stands in for Hadoop where Hadoop has a bug.

A case is exempt only if it has a known bug's trigger and Hadoop's answer is in fact wrong.
docs/hadoop.md numbers the bugs.
"""

from __future__ import annotations

import re
from dataclasses import dataclass

from case import (
    DELIMITER,
    LINES_PER_MAP,
    MAX_LENGTH,
    Answer,
    Case,
    Record,
    Split,
    difference,
    records_difference,
)

BOM = b"\xef\xbb\xbf"
# A bzip2 block that uses just these bytes has the block magic in its symbol map.
MAGIC_SYMBOLS = b"\"#')/1347:=>ACFGIKLO"
EMPTY_BZIP2_TAIL = b"\x17\x72\x45\x38\x50\x90\0\0\0\0"


@dataclass
class Line:
    record: Record
    anchor: int  # the split that holds this byte owns the line
    too_long: bool


def _lines(case: Case) -> list[Line]:
    assert case.decoded is not None
    delimiter = b"" if case.format == "nline" else case.settings.get(DELIMITER, "").encode()
    ending = re.escape(delimiter) or rb"\r\n|\r|\n"
    limit = int(case.settings.get(MAX_LENGTH, 1 << 31))
    text_start = len(BOM) if case.decoded.startswith(BOM) else 0
    pattern = re.compile(rb"(?!\Z)(.*?)(" + ending + rb"|\Z)", re.DOTALL)
    lines: list[Line] = []
    anchor = 0
    for match in pattern.finditer(case.decoded, text_start):
        record = [str(match.start() if lines else 0), match[1].decode("latin-1")]
        lines.append(Line(record, anchor, len(match[0]) >= limit))
        anchor = match.start(2) if delimiter else match.end(2) - 1
    return lines


def _triggered_bugs(case: Case) -> str | None:
    """Names the bugs that this case may meet."""
    if case.decoded is None:
        return None
    (stored,) = case.files.values()
    if case.format == "nline":
        if stored != case.decoded:
            return "10"
        one_byte_line = re.match(rb"\n|\r(?!\n)", stored)
        return "9" if one_byte_line and case.settings[LINES_PER_MAP] == "1" else None
    delimiter = case.settings.get(DELIMITER, "").encode()
    if any(delimiter.endswith(delimiter[:size]) for size in range(1, len(delimiter))):
        return "1-2"
    if delimiter and delimiter[0] in delimiter[1:]:
        return "3-5"
    if MAX_LENGTH in case.settings and any(line.too_long for line in _lines(case)):
        return "6-8"
    if stored.startswith(b"BZh") and stored.startswith(EMPTY_BZIP2_TAIL, 4):
        return "11"
    return "12" if stored.startswith(b"BZh") and set(case.decoded) == set(MAGIC_SYMBOLS) else None


def _owns(split: Split, line: Line) -> bool:
    return split.start <= line.anchor < split.start + split.length


def sequential_difference(case: Case, hadoop: Answer, actual: Answer) -> str | None:
    """Holds `actual` to all that a sequential parse can tell, and to Hadoop's sound ranges."""
    if isinstance(actual, str):
        return f"failed: {actual}"
    ((name, stored),) = case.files.items()
    lines = [line for line in _lines(case) if not line.too_long]
    if case.format != "nline" and stored == case.decoded and not isinstance(hadoop, str):
        owned = [[line.record for line in lines if _owns(split, line)] for split in hadoop]
        right = [Split(s.path, s.start, s.length, records) for s, records in zip(hadoop, owned)]
        return difference(case, right, actual)

    if case.format == "nline":
        group = int(case.settings[LINES_PER_MAP])
        right_counts = [len(lines[at : at + group]) for at in range(0, len(lines), group)]
        if (counts := [len(split.records) for split in actual]) != right_counts:
            return f"the splits hold {counts} lines, not {right_counts}"
    first = 1 if name.lower().endswith(".bz2") else 0  # bzip2's keys are no offsets in the file
    joined = [record[first:] for split in actual for record in split.records]
    return records_difference(case, [line.record[first:] for line in lines], joined)


def exemption(case: Case, hadoop: Answer) -> str | None:
    """Names the bugs that spoil Hadoop's answer. Bug 10 spoils the ranges, if not the records."""
    bugs = _triggered_bugs(case)
    return bugs if bugs == "10" or (bugs and sequential_difference(case, hadoop, hadoop)) else None
