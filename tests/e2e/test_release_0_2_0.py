"""Plans, indexes, output directories and half-done jobs of 0.2.0 keep their splits.

Each input is one that later rules list, detect or split differently.
"""

import gzip
import io
import json
import tarfile
import zipfile

import pytest
from harness import need
from releases import build_release
from sharding import write

RECORD_COUNT = 240


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    return build_release("9934a2b", tmp_path_factory)


def join_records(make_record, count=RECORD_COUNT):
    return "".join(make_record(index) for index in range(count)).encode()


def make_tar(names):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w", format=tarfile.USTAR_FORMAT) as archive:
        for name in names:
            member = tarfile.TarInfo(name)
            member.size = len(name)
            archive.addfile(member, io.BytesIO(name.encode()))
    return stream.getvalue()


def make_zip(name, content):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(zipfile.ZipInfo(name), content)
    return stream.getvalue()


def make_warc_record(index):
    fields = f"WARC-Type: {['request', 'response'][index % 2]}\r\n"
    fields += f"WARC-Target-URI: urn:page:{index // 2}\r\nWARC-Record-ID: <urn:id:{index}>\r\n"
    fields += f"WARC-Concurrent-To: <urn:id:{index ^ 1}>\r\n"
    return f"WARC/1.1\r\n{fields}Content-Length: 2\r\n\r\nab\r\n\r\n"


TABLE = b"id,user\n" + join_records(lambda n: f"{n},u{n % 7}\n")
JSON_LINES = join_records(lambda n: json.dumps({"id": n, "user": f"u{n % 7}"}) + "\n")
LOG_ROWS = join_records(lambda n: f"2020-01-01\t{n}\n")
SORTED_SAM = b"@HD\tVN:1.6\tSO:coordinate\n@SQ\tSN:c\tLN:9000\n" + join_records(
    lambda n: f"r{n % 120}\t{65 + n // 120 * 64}\tc\t{n + 1}\t9\t4M\t=\t1\t0\tACGT\tIIII\n"
)
INPUTS = {
    "sorted_sam": {"a.sam": SORTED_SAM},
    "sorted_bam": {"a.bam": SORTED_SAM},
    "gff_with_fasta": {
        f"{name}.gff3": b"##gff-version 3\n"
        + join_records(lambda n: f"c\t.\tgene\t{n + 1}\t{n + 2}\t.\t+\t.\tID=g{n}\n", 60)
        + b"##FASTA\n>c\nACGT\n"
        for name in "ab"
    },
    "hive": {"dt=1/a.csv": TABLE, "dt=2/a.csv": TABLE},
    "delta": {"a.csv": TABLE, "_delta_log/00000000000000000000.json": b"{}\n"},
    "dataset_info": {"train.jsonl": JSON_LINES, "dataset_info.json": b'{"splits": {}}\n'},
    "tar_one_extension": {"a.tar": make_tar(f"cat.{n}.jpg" for n in range(60))},
    "tar_apple_double": {"a.tar": make_tar(f"{p}{n}.jpg" for n in range(30) for p in ("._", ""))},
    "zip": {"a.zip": make_zip("a.csv", TABLE)},
    "xml_first_element": {"a.xml": b"<db><book/>" + b"<article/>\n" * RECORD_COUNT + b"</db>\n"},
    "xml_no_declaration": {"a.osm": b"<osm>\n" + b"<node>\n</node>\n" * RECORD_COUNT + b"</osm>\n"},
    "headerless_tsv": {"a.tsv": join_records(lambda n: f"It is day {n}.\tEs ist Tag {n}.\n")},
    "pandas_header": {
        "a.csv": b"Price,Close,Open\nTicker,A,A\nDate,,\n"
        + join_records(lambda n: f"2020-01-01,{n}.5,1.5\n")
    },
    "w3c_log": {"a.log": b"#Version: 1.0\n#Fields: date\tbytes\n" + LOG_ROWS},
    "zeek_log": {"a.log": b"#separator \\x09\n#fields\tts\tbytes\n" + LOG_ROWS},
    "vcard": {"a.vcf": join_records(lambda n: f"begin:vcard\nfn:{n}\nend:vcard\n")},
    "warc": {"a.warc": join_records(make_warc_record)},
    "bulk": {"a.ndjson": join_records(lambda n: '{"index":{}}\n' + json.dumps({"n": n}) + "\n")},
    "gzip": {"a.csv.gz": gzip.compress(TABLE, mtime=0)},
}
JOBS = [
    *((name, "-n 5") for name in INPUTS),
    *((name, "-l 25") for name in ["sorted_sam", "sorted_bam", "tar_apple_double", "warc", "bulk"]),
    ("hive", "--combine -s 2000"),
    ("gff_with_fasta", "--combine -s 3000"),
    ("hive", "--shuffle -n 3"),
    ("gzip", "--key user"),
    ("gzip", "--key user -n 3"),
    ("gzip", "--weights 60,20,20"),
    ("dataset_info", "--shuffle --seed 7 -l 50 --include train*"),
    ("sorted_sam", "--shuffle -n 3"),
    ("sorted_sam", "--weights 10,60,30"),
    ("tar_one_extension", "--shuffle -n 3"),
    ("xml_first_element", "--weights 40,30,30"),
    ("warc", "--shuffle -n 3"),
]


def write_input(sm, name):
    write(sm.directory / "in", INPUTS[name])
    if name == "sorted_bam":
        need("samtools")
        bam = sm.tool("samtools", "view", "--no-PG", "-b", input=SORTED_SAM).stdout
        (sm.directory / "in/a.bam").write_bytes(bam)


def read_parts(directory):
    return {path.name: path.read_bytes() for path in directory.glob("[!.]*")}


@pytest.mark.parametrize("name, mode", JOBS)
def test_plans_and_half_done_jobs_keep_their_splits(sm, tmp_path, release, name, mode):
    write_input(sm, name)
    by_input, by_plan = [*mode.split(), "in"], ["--plan", "plan"]
    sm.tool(release, "plan", "--save", "plan", *by_input)
    sm.tool(release, "split", *by_plan, "whole")
    expected = read_parts(tmp_path / "whole")
    for output, source in (("by-plan", by_plan), ("by-input", by_input)):
        sm.tool(release, "split", *source, "--only", "0::2", output)
        inodes = {path: path.stat().st_ino for path in (tmp_path / output).glob("part-*")}
        sm("split", *source, "--resume", output)
        assert read_parts(tmp_path / output) == expected
        assert {path: path.stat().st_ino for path in inodes} == inodes


@pytest.mark.parametrize("name", sorted(INPUTS.keys() - {"gff_with_fasta", "dataset_info"}))
def test_finished_directories_are_gathered_as_before(sm, release, name):
    write_input(sm, name)
    sm.tool(release, "run", "-n", 5, "in", "--output", "out", "--", "cat")
    expected, actual = sm.tool(release, "cat", "out").stdout, sm("cat", "out")
    if name == "sorted_bam":
        expected, actual = gzip.decompress(expected), gzip.decompress(actual)
    assert actual == expected


def test_half_done_job_keeps_uncompressed_parts_named_gz(sm, tmp_path, release):
    write_input(sm, "gzip")
    job = ["run", "-l", 100, "in", "--name", "{#}.gz", "--resume", "--output"]
    sm.tool(release, *job, "whole", "--", "cat")
    sm.tool(release, *job, "out", "--only", 0, "--", "cat")
    sm(*job, "out", "--", "cat")
    assert read_parts(tmp_path / "out") == read_parts(tmp_path / "whole")
    assert sm("cat", "out") == TABLE


def test_indexes_are_reused(sm, tmp_path, release):
    rows = b"id,text\n" + join_records(lambda n: f'{n},"{n**3}\n"\n', 300000)
    write(tmp_path, {"a.csv.gz": gzip.compress(rows, 1)})
    sm.tool(release, "index", "a.csv.gz")

    def list_entries():
        return {
            path.name: path.stat().st_ino
            for path in sm.cache_dir.iterdir()
            if path.suffix != ".smsources"
        }

    saved = list_entries()
    assert len(saved) == 2
    assert sm("cat", "--rules", 2, "-l", 70000, "a.csv.gz") == rows
    assert list_entries() == saved
    assert sm("cat", "-l", 70000, "a.csv.gz") == rows
    assert saved.items() <= list_entries().items()
