"""A part's content agrees with the extensions of --name."""

import gzip
import random
import zlib

import pytest
from harness import need

TABLE = b"id,name\n" + b"".join(b"%d,n\n" % number for number in range(9000))
ALIGNMENTS = b"@HD\tVN:1.6\nr1\t4\t*\t0\t0\t*\t*\t0\t0\tA\tI\n"


@pytest.fixture(autouse=True)
def input_files(tmp_path):
    (tmp_path / "n.csv").write_bytes(TABLE)
    (tmp_path / "a.sam").write_bytes(ALIGNMENTS)


def run_job(sm, name, *command, **options):
    job = ["run", "-q", "-n", 3, "n.csv", "--output", "out", "--name", name]
    return sm.run(*job, "--", *command, **options)


@pytest.mark.parametrize("command", ["cat", None])
@pytest.mark.parametrize("extension, codec", [("gz", "gzip"), ("zst", "zstd")])
def test_run_compresses_exactly_once(sm, extension, codec, command):
    need(codec)
    run_job(sm, "p{#}.csv." + extension, command or codec)
    first_part = sm.tool(codec, "-dc", f"out/p0.csv.{extension}").stdout
    assert first_part == sm("cat", "-n", 3, "--only", 0, "n.csv")
    assert sm("cat", "out") == TABLE


def test_empty_output_is_a_valid_compressed_file(sm):
    run_job(sm, "p{#}.gz", "true")
    assert sm.tool("gzip", "-dc", "out/p0.gz").stdout == b""


@pytest.mark.parametrize(
    "name, command, expected",
    [
        ("p{#}.csv.xz", "cat", b"says xz, but the output of cat is text"),
        ("p{#}.csv.zst", "gzip", b"says zstd, but the output of gzip is gzip"),
        ("p{#}.csv", "gzip", b"says CSV, but the output of gzip is gzip"),
        ("p{#}.parquet", "cat", b"says Parquet"),
        ("p{#}.jsonl.gz", "cat", b"says JSON Lines"),
    ],
)
def test_run_rejects_output_of_another_type(sm, tmp_path, name, command, expected):
    assert expected in run_job(sm, name, command, status=1).stderr
    assert not list((tmp_path / "out").glob("[!.]*"))


def test_failed_command_is_reported_instead_of_its_output_type(sm):
    message = run_job(sm, "p{#}.bam", "sh", "-c", "echo usage; exit 3", status=1).stderr
    assert b"status 3" in message and b"BAM" not in message


@pytest.mark.parametrize(
    "source, extension",
    [("n.csv", ".parquet"), ("n.csv", ".jsonl.gz"), ("n.csv", ".tsv"), ("a.sam", ".bam")],
)
def test_split_rejects_the_extension_of_another_format(sm, tmp_path, source, extension):
    message = sm.run("split", "--name", "p{##}" + extension, source, "out", status=2).stderr
    assert b"use the extension " + source[1:].encode() in message
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "options", [["--name={#}.txt"], ["--name={#}.jsonl", "--view=records.jsonl"]]
)
def test_split_accepts_a_compatible_extension(sm, tmp_path, options):
    sm("split", *options, "n.csv", "out")
    assert (tmp_path / "out/_SUCCESS").exists()


def list_gzip_members(data):
    members = []
    while data:
        decoder = zlib.decompressobj(31)
        members.append(decoder.decompress(data))
        assert decoder.eof
        data = decoder.unused_data
    return members


@pytest.mark.parametrize("job", [["split", "out"], ["run", "--output=out", "--", "cat"]])
def test_warc_gz_has_one_member_per_record(sm, tmp_path, job):
    generator = random.Random(1)
    contents = [generator.randbytes(size) for size in [0, 9, 700_000, 65_480, *[1] * 3000]]
    contents.append(b"\r\n\r\nWARC/1.1\r\nContent-Length: 0\r\n\r\n")
    header = b"WARC/1.1\r\nWARC-Type: resource\r\nContent-Length: %d\r\n\r\n"
    records = [header % len(content) + content + b"\r\n\r\n" for content in contents]
    (tmp_path / "a.warc.gz").write_bytes(gzip.compress(b"".join(records), 1))
    sm(job[0], "-l", 2000, "--name", "{#}.warc.gz", "a.warc.gz", *job[1:])
    parts = sorted((tmp_path / "out").glob("*.gz"))
    assert list_gzip_members(b"".join(part.read_bytes() for part in parts)) == records
