"""--hadoop and -D, against answers saved from real Hadoop. No Java is needed.

`make conformance ARGS='--save tests/e2e/hadoop_answers.jsonl'` writes the answers. The snappy,
lz4 and SequenceFile inputs in them were made by Hadoop's own writers.
"""

import bz2
import gzip
import sys
from pathlib import Path

import pytest

from harness import ROOT

sys.path.append(str(ROOT / "tests/conformance"))
import case as keys
from case import Case, difference, load
from subject import Subject

SAVED = list(map(load, Path(__file__).with_name("hadoop_answers.jsonl").read_text().splitlines()))


def answer(sm, case):
    case.write(sm.directory)
    return Subject(sm.binary, sm.directory, case, sm.env).answer(apart=False)


@pytest.mark.parametrize("case, expected", [pytest.param(c, a, id=name) for name, c, a in SAVED])
def test_ranges_and_records_equal_hadoops(sm, case, expected):
    assert difference(case, expected, answer(sm, case)) is None


def delimited(data, delimiter, split_size):
    return Case("text", {"f": data}, {keys.DELIMITER: delimiter, keys.MAX_SIZE: str(split_size)})


def limited(data, split_size):
    return Case("text", {"f": data}, {keys.MAX_LENGTH: "3", keys.MAX_SIZE: str(split_size)})


def line_by_line(name, data):
    return Case("nline", {name: data}, {keys.LINES_PER_MAP: "1"})


# Numbered as in docs/hadoop.md. A slash separates splits, and a record is key=value.
BUGS = {
    1: (delimited(b"a---b", "--", 2), "0=a 3=-b//"),
    2: (delimited(b"a----b", "--", 2), "0=a 3=/5=b/"),
    3: (delimited(b"aaabx", "aab", 2), "0=a 4=x//"),
    4: (delimited(b"x" * 4094 + b"aaaby", "aab", 9999), f"0={'x' * 4094}a 4098=y"),
    5: (delimited(b"aaaaaba", "aab", 2), "0=aaa/6=a//"),
    6: (limited(b"abc\n", 2), "/"),
    7: (limited(b"abcde\n", 4), "/"),
    8: (limited(b"abc\nd", 99), "4=d"),
    9: (line_by_line("f", b"\na\n"), "0=/1=a"),
    10: (line_by_line("f.gz", gzip.compress(b"a\nb\n")), "0=a/2=b"),
}


@pytest.mark.parametrize("number", BUGS)
def test_hadoops_bug_is_not_copied(sm, number):
    case, right = BUGS[number]
    splits = answer(sm, case)
    assert "/".join(" ".join(map("=".join, split.records)) for split in splits) == right


MAGIC_SYMBOLS = "\"#')/1347:=>ACFGIKLO"
BZIP2_BUGS = {
    11: (bz2.compress(b"") + bz2.compress(b"a\nb\n"), ["a", "b"]),
    12: (bz2.compress(MAGIC_SYMBOLS.encode()), [MAGIC_SYMBOLS]),
}


@pytest.mark.parametrize("split_size", [3, 10, 18])
@pytest.mark.parametrize("number", BZIP2_BUGS)
def test_hadoops_bzip2_bug_is_not_copied(sm, number, split_size):
    stored, right = BZIP2_BUGS[number]
    splits = answer(sm, Case("text", {"f.bz2": stored}, {keys.MAX_SIZE: str(split_size)}))
    assert [value for split in splits for _, value in split.records] == right


def test_the_default_block_is_32_mib(sm, tmp_path):
    with open(tmp_path / "big", "wb") as file:
        file.truncate(70 << 20)
    rows = sm("plan", "--hadoop", "big", text=True).splitlines()[1:]
    assert [int(row.split("\t")[3]) for row in rows] == [32 << 20, 32 << 20, 6 << 20]


def test_a_stray_cr_ends_a_line_only_for_hadoop(sm, tmp_path):
    (tmp_path / "log").write_bytes(b"10%\r50%\r100%\nok\n")
    assert sm("cat", "--view", "keys", "log") == b"0\n13\n"
    assert sm("cat", "--view", "keys", "--hadoop", "log") == b"0\n4\n8\n13\n"


@pytest.mark.parametrize(
    "define", [keys.MAX_SIZE, keys.MAX_SIZE + "=ten", keys.DELIMITER + "=", keys.SEPARATOR + "="]
)
def test_a_bad_definition_is_misuse(sm, tmp_path, define):
    (tmp_path / "f").write_bytes(b"a\n")
    result = sm.run("plan", "--hadoop", "-D", define, "f", status=2, text=True)
    assert result.stdout == "" and result.stderr
