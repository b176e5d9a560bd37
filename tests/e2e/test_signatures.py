"""A binary signature must agree with the file's extension and with --format."""

import gzip

import pytest

BINARY = bytes(range(256)) * 8


@pytest.mark.parametrize("name", ["a.tar", "a.bam", "a.parquet", "a.avro", "a.bcf", "A.PARQUET.1"])
def test_a_missing_signature_is_an_error(sm, tmp_path, name):
    (tmp_path / name).write_bytes(BINARY)
    for command in ("cat", "index"):
        stderr = sm.run(command, name, status=1, text=True).stderr
        assert f"{name}: at byte 0" in stderr and "signature is missing" in stderr
    assert sm("cat", "--format", "whole", name) == BINARY
    assert sm("cat", "--rules", 2, name) == BINARY


@pytest.mark.parametrize("name", ["a.parquet", "a.avro", "a.bam"])
def test_an_empty_file_is_an_error_with_a_working_remedy(sm, tmp_path, name):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / name).touch()
    (tmp_path / "in/b.txt").write_bytes(b"b\n")
    assert "--exclude" in sm.run("cat", "in", status=1, text=True).stderr
    assert sm("cat", "--exclude", name, "in") == b"b\n"


def test_text_under_a_binary_extension_is_read_with_its_format(sm, tmp_path):
    text = b"@HD\tVN:1.6\nr1\t4\t*\t0\t0\t*\t*\t0\t0\tA\tI\n"
    (tmp_path / "a.bam").write_bytes(text)
    assert "name its --format" in sm.run("cat", "a.bam", status=1, text=True).stderr
    assert sm("cat", "--format", "sam", "a.bam") == text


@pytest.mark.parametrize("start", [b"PK\3\4", b"\x80\x02"])
def test_a_pytorch_checkpoint_stays_whole(sm, tmp_path, start):
    (tmp_path / "a.pth.tar").write_bytes(start + BINARY)
    assert sm("cat", "a.pth.tar") == start + BINARY


@pytest.mark.parametrize(
    "forced, content, actual",
    [
        ("vcf", gzip.compress(b"BCF\2\2" + BINARY), "bcf"),
        ("sam", gzip.compress(b"BAM\1" + BINARY), "bam"),
        ("sam", b"CRAM\3\0" + BINARY, "cram"),
        ("csv", b"PK\3\4" + BINARY, "zip"),
        ("text", b"PAR1\x15" + BINARY, "parquet"),
        ("parquet", b"Obj\1" + BINARY, "avro"),
    ],
)
def test_a_format_that_contradicts_the_signature_is_an_error(sm, tmp_path, forced, content, actual):
    (tmp_path / "input").write_bytes(content)
    result = sm.run("cat", "--format", forced, "input", status=None, text=True)
    assert result.returncode and not result.stdout
    assert f"--format {forced} contradicts the file's {actual} signature" in result.stderr


def test_text_that_starts_like_a_signature_is_text(sm, tmp_path):
    (tmp_path / "genes").write_bytes(b"PAR1,1\nORC1,2\n")
    assert sm("cat", "--format", "csv", "genes") == b"PAR1,1\nORC1,2\n"


@pytest.mark.parametrize("option", [["-n", 2], ["--shuffle"]])
def test_no_message_advises_a_format_for_a_binary_file(sm, tmp_path, option):
    (tmp_path / "a.npy").write_bytes(b"\x93NUMPY" + BINARY)
    assert "--format" not in sm.run("cat", *option, "a.npy", status=1, text=True).stderr
