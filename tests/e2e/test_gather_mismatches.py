"""Outputs that resemble the earlier ones, or the input, only in part."""

import gzip

import pytest

VERSION = "##gff-version 3\n"
REGIONS = VERSION + "#!genome-build X1\n##sequence-region Chr1 1 9000\n"
FEATURES = "".join(
    f"Chr1\tSrc\tgene\t{index}01\t{index}50\t.\t+\t.\tID=g{index}\n###\n#note\n"
    for index in range(1, 10)
)


@pytest.mark.parametrize("line_count", [10, 100_000])
def test_compressed_text_after_a_compressed_container_is_an_error(sm, line_count):
    (sm.directory / "t.txt").write_text("1\n2\n")
    (sm.directory / "o0").write_bytes(gzip.compress(b'[{"a":1}]\n'))
    (sm.directory / "o1").write_bytes(gzip.compress(b"text\n" * line_count))
    result = sm.run("run", "-l1", "t.txt", "--", "cat", "o{#}", status=1)
    assert b"split 1: it cannot be taken apart, as it has no envelope" in result.stderr


def run_unsplit(sm, header, command):
    (sm.directory / "a.gff3").write_text(header + FEATURES)
    return sm.shell(f"{command} < a.gff3").stdout


@pytest.mark.parametrize("header", [VERSION, REGIONS], ids=["version", "regions"])
@pytest.mark.parametrize("command", ["tr a-z A-Z", "tr A-Z a-z", "sed /^##sequence/d"])
def test_recased_or_shortened_gff_header_appears_once(sm, header, command):
    expected = run_unsplit(sm, header, command)
    assert sm("run", "-n3", "a.gff3", "--", *command.split()) == expected


@pytest.mark.parametrize(
    ("header", "command", "gather"),
    [
        (VERSION, "sed s/version/revision/", "gff"),
        (VERSION, "sed s/^/x/", "csv"),
        (REGIONS, "sed s/version/revision/", "gff"),
        (REGIONS, "sed s/Chr//", "gff"),
    ],
)
def test_edited_gff_header_is_an_error_whose_remedy_works(sm, header, command, gather):
    expected = run_unsplit(sm, header, command)
    result = sm.run("run", "-n3", "a.gff3", "--", *command.split(), status=1)
    assert f"--gather {gather} keeps it once".encode() in result.stderr
    assert sm("run", "-n3", "a.gff3", "--gather", gather, "--", *command.split()) == expected
