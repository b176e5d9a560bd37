"""How much of a first job one thread must do, for each format and codec.

That is the time to reach the last of 256 splits with no index, beside the time to read them all.
Both run on one core, so that they are CPU times.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from matrix import DECODERS, FORMATS, MEDIUM, Input, generated
from measure import Command, Row
from targets import line_count, scaled

SAME_WORK = ("events", "kv", "10B-lines", "1MB-lines", "100-to-1")  # as that of other formats


def inputs(scale: float) -> Iterator[Input]:
    for format in FORMATS:
        if format not in SAME_WORK:
            yield replace(generated(scale, format), label=format)
    for codec in [*DECODERS, ".pzst", ".xz1"]:
        yield replace(generated(scale, "text", codec), label=f"text{codec}")


def row(name: str, files: list[str], flags: str, setup: str = "") -> Row:
    def read(only: str) -> Command:
        job = f"splitmount cat -q --gather none {flags} -n 256 --only {only} | wc -c"
        return Command(f"taskset -c 0 sh -c '{job}'", setup, answer=line_count)

    return Row(name, files, read("255"), read("0-"))


def rows(scale: float) -> list[Row]:
    first, second = (f"{shape}-{scaled(MEDIUM, scale) // 2}.fastq" for shape in ("fastq", "mate"))
    links = f"ln -s {first} s_R1.fastq; ln -s {second} s_R2.fastq"
    return [
        *(row(each.label, [each.name], each.flags) for each in inputs(scale)),
        row("paired fastq", [first, second], "--paired s_R1.fastq s_R2.fastq", links),
    ]
