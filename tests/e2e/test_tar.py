"""Tar: corruption, sample groups, pax global headers and sparse members."""

import io
import tarfile

import pytest
from harness import need

BLOCK_SIZE = 512


def build_archive(names, content=b"x" * 700, **options):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.PAX_FORMAT, **options) as archive:
        for name in names:
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def list_members(data):
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        return archive.getnames()


def split_archive(sm, data, *options):
    """Returns the member names of each split."""
    (sm.directory / "a.tar").write_bytes(data)
    sm("split", *options, "a.tar", "out")
    return [list_members(path.read_bytes()) for path in sorted(sm.directory.glob("out/*.tar"))]


def concatenate_archives(first, second):
    """As `tar --concatenate` does, for members whose content ends with a nonzero byte."""
    body = first.rstrip(b"\0")
    return body + bytes(-len(body) % BLOCK_SIZE) + second


@pytest.mark.parametrize("member_index", [0, 20, 39])
@pytest.mark.parametrize("block_count", [1, 2])
def test_a_zeroed_header_is_an_error(sm, tmp_path, member_index, block_count):
    data = bytearray(build_archive(f"{index}.txt" for index in range(40)))
    offset = member_index * 3 * BLOCK_SIZE
    data[offset : offset + block_count * BLOCK_SIZE] = bytes(block_count * BLOCK_SIZE)
    (tmp_path / "a.tar").write_bytes(data)
    for command in (["index"], ["cat", "-n", 3]):
        stderr = sm.run(*command, "a.tar", status=1, text=True).stderr
        assert f"at byte {offset}: a tar header is all zeros" in stderr


def test_stale_bytes_in_the_last_record_are_padding(sm):
    data = build_archive(["a", "b"])[: 8 * BLOCK_SIZE].ljust(10240, b"x")
    assert split_archive(sm, data, "-l", 1) == [["a"], ["b"]]


SAMPLES = {
    "label and counter": [[f"{label}.{i}.jpg"] for label in ("cat", "dog") for i in range(4)],
    "labelled pairs": [[f"d/cat.{i}.jpg", f"d/cat.{i}.json"] for i in range(4)],
    "arXiv identifiers": [[f"2301.{i:05}.pdf", f"2301.{i:05}.txt"] for i in range(40)],
    "stereo images": [[f"{i}.left.jpg", f"{i}.right.jpg"] for i in range(4)],
    "numbered frames": [[f"{key}.{i}.jpg" for i in range(9)] for key in ("v1", "dQwXgcQ")],
    "AppleDouble": [[f"d/._{i}.cls", f"d/{i}.cls", f"d/._{i}.jpg", f"d/{i}.jpg"] for i in range(4)],
}


@pytest.mark.parametrize("case", SAMPLES)
def test_each_sample_is_one_group(sm, case):
    data = build_archive(name for sample in SAMPLES[case] for name in sample)
    assert [names for names in split_archive(sm, data, "-l", 1) if names] == SAMPLES[case]


def test_shuffling_keeps_appledouble_members_in_their_sample(sm):
    samples = SAMPLES["AppleDouble"]
    data = build_archive(name for sample in samples for name in sample)
    (names,) = split_archive(sm, data, "--shuffle", "-n", 1)
    assert sorted(names[start : start + 4] for start in range(0, 16, 4)) == samples


def test_rules_2_keep_their_groups(sm):
    data = build_archive(["cat.0.jpg", "cat.1.jpg", "._dog.0.jpg", "dog.0.jpg"])
    assert split_archive(sm, data, "--rules", 2, "-l", 1) == [
        ["cat.0.jpg", "cat.1.jpg", "._dog.0.jpg"],
        ["dog.0.jpg"],
    ]


def test_a_later_global_header_that_changes_members_is_an_error(sm, tmp_path):
    data = concatenate_archives(
        build_archive("a"), build_archive("bc", pax_headers={"uname": "ann"})
    )
    (tmp_path / "a.tar").write_bytes(data)
    stderr = sm.run("cat", "-n", 3, "a.tar", status=1, text=True).stderr
    assert "at byte 1536: a pax global header sets 'uname'" in stderr
    assert sm("cat", "--format", "whole", "a.tar") == data


@pytest.mark.parametrize(
    "first, second", [({"comment": "1"}, {"comment": "2"}), ({"uname": "ann"}, {"uname": "ann"})]
)
def test_archives_with_equivalent_global_headers_are_joined(sm, tmp_path, first, second):
    archives = build_archive("ab", pax_headers=first), build_archive("cd", pax_headers=second)
    (tmp_path / "1.tar").write_bytes(archives[0])
    (tmp_path / "2.tar").write_bytes(archives[1])
    assert list_members(sm("cat", "1.tar", "2.tar")) == list("abcd")
    assert list_members(sm("cat", "--combine", "1.tar", "2.tar")) == list("abcd")
    assert list_members(sm("run", "1.tar", "2.tar", "--", "cat")) == list("abcd")
    assert split_archive(sm, concatenate_archives(*archives), "-l", 3) == [list("abc"), ["d"]]


def test_archives_with_different_global_attributes_are_not_joined(sm, tmp_path):
    for user in ("ann", "bob"):
        (tmp_path / f"{user}.tar").write_bytes(build_archive("a", pax_headers={"uname": user}))
    assert "uname=bob" in sm.run("cat", "ann.tar", "bob.tar", status=1, text=True).stderr


@pytest.mark.parametrize(
    "form", ["--format=gnu", *(f"--sparse-version={version}" for version in ("0.0", "0.1", "1.0"))]
)
def test_the_value_of_a_sparse_member_is_its_content(sm, tmp_path, form):
    need("tar")
    with open(tmp_path / "sparse", "wb") as file:
        for index in range(30):
            file.seek(index * 16384 + 8192)
            file.write(b"extent %d" % index)
        file.truncate(600_000)
    sm.tool("tar", "cSf", "a.tar", *([] if "gnu" in form else ["--format=pax"]), form, "sparse")
    assert (tmp_path / "a.tar").stat().st_size < 300_000
    expected = (tmp_path / "sparse").read_bytes()
    assert sm("cat", "--view", "values", "a.tar") == expected + b"\n"
    options = "--view", "values", "--max-record-size", "400K"
    assert "expands to 600000" in sm.run("cat", *options, "a.tar", status=1, text=True).stderr
    assert list_members(sm("cat", "--shuffle", "a.tar")) == ["sparse"]
