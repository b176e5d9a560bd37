"""Concatenated zips, and the verification of stored members after a job and in a mount."""

import io
import zipfile

import pytest
from harness import need_fuse, wait_until

LINES = b"".join(b"%d\n" % number for number in range(1, 400_000))


def make_zip(name, content, comment=b"", prefix=b""):
    output = io.BytesIO(prefix)
    with zipfile.ZipFile(output, "a") as archive:
        archive.writestr(name, content)
        archive.comment = comment
    return output.getvalue()


@pytest.mark.parametrize("is_zip64", [False, True])
@pytest.mark.parametrize("first_size", [10, 90_000])
@pytest.mark.parametrize("second_size", [10, 90_000])
def test_concatenated_zips_are_an_error(
    sm, tmp_path, monkeypatch, is_zip64, first_size, second_size
):
    if is_zip64:
        monkeypatch.setattr(zipfile, "ZIP_FILECOUNT_LIMIT", 0)
    first = make_zip("a.txt", LINES[:first_size], comment=b"first")
    second = make_zip("b.txt", LINES[:second_size], comment=b"other")
    (tmp_path / "both.zip").write_bytes(first + second)
    for command in ("cat", "index"):
        error = sm.run(command, "both.zip", status=1, text=True).stderr
        assert f"head -c {len(first)} and tail -c +{len(first) + 1}" in error


def test_zip_followed_by_a_truncated_zip_is_an_error(sm, tmp_path):
    (tmp_path / "a.zip").write_bytes(make_zip("a.txt", b"a\n") + make_zip("b.txt", LINES)[:900])
    assert b"another starts" in sm.run("cat", "a.zip", status=1).stderr


def test_prefix_and_nested_zip_are_not_concatenation(sm, tmp_path):
    (tmp_path / "a.zip").write_bytes(make_zip("a.txt", b"a\n", prefix=b"#!/bin/sh\nexit\n"))
    assert sm("cat", "a.zip") == b"a\n"
    nested = make_zip("a.txt", b"a\n")
    (tmp_path / "b.zip").write_bytes(make_zip("b.txt", b"b\n", prefix=make_zip("a.jar", nested)))
    assert sm("cat", "b.zip/b.txt") == b"b\n"


def test_command_that_reads_part_of_a_stored_member_succeeds(sm, tmp_path):
    need_fuse()
    (tmp_path / "a.zip").write_bytes(make_zip("a.txt", LINES * 4))
    assert sm("run", "-n1", "a.zip", "--", "head", "-n1", "{}") == b"1\n"


def test_corruption_that_no_reader_reaches_is_detected(sm, tmp_path):
    need_fuse()
    stored = make_zip("a.txt", LINES * 4)
    (tmp_path / "a.zip").write_bytes(stored[:9_000_000] + b"x" + stored[9_000_001:])
    result = sm.run("run", "-n1", "a.zip", "--", "head", "-n1", "{}", status=1)
    assert b"checksum is wrong" in result.stderr
    with sm.mount("-n", 4, "--log", "log", "a.zip") as mount:
        assert wait_until(lambda: "checksum is wrong" in (tmp_path / "log").read_text())
        with pytest.raises(OSError):
            (mount / "parts/part-00000.txt").read_bytes()
