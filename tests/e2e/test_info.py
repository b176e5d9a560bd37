"""`splitmount info`, and a mount's info.txt and counts.tsv."""

import bz2
import csv
import functools
import gzip
import io
import json
import lzma
import os
import random
import re
import tarfile
import unicodedata
from errno import EIO, ENOENT

import pytest
from harness import need
from mounting import bytes_read_by, fails_with, log_of, write
from reader_python import run_reader_script
from test_cli_terminal import Terminal

MIB = 1 << 20
ORDERS = 'id,city,price\n1,"São\nPaulo",9.50\n22,東京,110\n'.encode()
ORDERS_INFO = """\
a.csv
  format   csv
  size     48 B
  records  2
  dialect  separator: ,   quote: "   header: yes
  columns  id: number   city: text   price: number

  id  city        price
   1  São\\nPaulo   9.50
  22  東京          110
"""
SAM_ROWS = [
    line.split()
    for line in (
        "r1 99 chr1 10 60 3S6M = 200 -120 ACGTACGTN IIIIIII#!",
        "r2 65 chr2 30 0 2M chr1 5 0 AC *",
        "r3 4 * 0 0 * * 0 0 * *",
    )
]
VCF_ROWS = [
    ["chr1", "5", "rs1", "A", "C," + "G" * 20, "29.5", "PASS", "."],
    ["chr2", "50", ".", "A", ".", ".", ".", "."],
]


def list_groups(sm, *arguments, **options):
    return json.loads(sm("info", "--json", *arguments, **options))["groups"]


def describe(sm, *arguments, **options):
    (group,) = list_groups(sm, *arguments, **options)
    return group


def get_column_names(group):
    return [column["name"] for column in group["columns"]]


def get_display_width(line):
    return sum(
        0
        if unicodedata.combining(character)
        else 1 + (unicodedata.east_asian_width(character) in "WF")
        for character in line
    )


def read_tsv(path):
    return list(csv.DictReader(path.read_text().splitlines(), delimiter="\t"))


@functools.cache
def make_large_csv():
    """Returns 60,000 rows, about 6 MB. Later ids are longer, and a third have a quoted newline."""
    generator = random.Random(1)
    notes = ['"a\nb"', "c", "d" * 200]
    rows = (
        f"{number},{generator.getrandbits(96):x},{generator.choice(notes)}\n"
        for number in range(60_000)
    )
    return ("id,token,note\n" + "".join(rows)).encode()


def test_text_is_aligned(sm, tmp_path):
    write(tmp_path / "a.csv", ORDERS)
    result = sm.run("info", "a.csv", text=True)
    assert (result.stdout, result.stderr) == (ORDERS_INFO, "")


def test_a_terminal_gets_colour_and_lines_that_fit(sm, tmp_path):
    names = [f"列{number}" for number in range(30)]
    cells = ["\x1b[2J\u202e\x9b", "e\u0301" * 50, "界" * 99, *["x"] * 27]
    name = "d" * 100 + "\x1b.csv"
    write(tmp_path / name, f"{','.join(names)}\n{','.join(cells)}\n".encode() + b"\xff\n")
    styled = Terminal(sm, "info", "--header", 1, name).finish()
    plain = Terminal(sm, "info", "--header", 1, name, env={"NO_COLOR": "1"}).finish()
    assert "\x1b[36m列0\x1b[0m" in styled and re.sub(r"\x1b\[\d+m", "", styled) == plain
    lines = plain.split("\r\n")
    assert max(map(get_display_width, lines)) == 80
    assert all(line.isprintable() for line in lines)
    assert lines[0].startswith("…ddd") and lines[0].endswith(r"d\x1b.csv")
    assert all(f"{name}:" in plain for name in names)
    assert r"\x1b[2J\u202e" in plain and r"\xff" in plain and "界…" in plain
    assert re.search(r"\(\d+ more columns\)", plain)


def test_a_mixed_directory_is_described_by_groups(sm, tmp_path):
    files = {
        "a-1.csv": ORDERS,
        "a-2.csv": ORDERS,
        "a-3.csv.gz": gzip.compress(ORDERS),
        "b.csv": b"name;age\r\nAna;3\r\n",
        "events-1.jsonl": b'{"time":1,"kind":"a"}\n',
        "events-2.jsonl": b'{"time":2,"kind":"b","extra":null}\n',
        "users.jsonl": b'{"name":"\\u00e9","tags":[1, 2]}\n{"age":1.5}\n',
        "app.log": b"one\n",
        "app.log.1": b"two\n",
        "README.md": b"text\n",
        "empty.csv": b"",
    }
    for name, data in files.items():
        write(tmp_path / "in" / name, data)
    groups = {
        " ".join(file["path"][3:] for file in group["files"]): group
        for group in list_groups(sm, "in")
    }
    assert {names: group["records"] for names, group in groups.items()} == {
        "a-1.csv a-2.csv": 4,
        "a-3.csv.gz": 2,
        "b.csv": 1,
        "events-1.jsonl events-2.jsonl": 2,
        "users.jsonl": 2,
        "app.log app.log.1": 2,
        "README.md": 1,
        "empty.csv": 0,
    }
    assert groups["b.csv"]["properties"].items() >= {"separator": ";", "line_end": "CRLF"}.items()
    assert groups["users.jsonl"]["first_records"] == [["é", "[1,2]", None], [None, None, "1.5"]]
    text = sm("info", "in", text=True)
    assert "\nin/a-*.csv\n" in "\n" + text and "\nin/app.log*\n" in text
    assert re.search(r"\n8 groups: 11 files, \d+ B, 14 records\n$", text)


def test_text_sums_up_the_smallest_of_many_groups(sm, tmp_path):
    for number in range(23):
        write(tmp_path / f"in/{number}.csv", b"id,name" + b"s" * number + b"\n1,2\n")
    text = sm("info", "in", text=True)
    assert text.count("  format ") == 20 and "\n3 smaller groups: 3 files, 39 B" in text
    assert len(list_groups(sm, "in")) == 23


def test_formats_have_columns_and_first_records(sm, tmp_path):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, data in (("a.bin", bytes(3 * MIB)), ("b.txt", b"hi")):
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    # name: (content, column names, first records)
    cases = {
        "a.tar": (
            archive.getvalue(),
            "name size content",
            [["a.bin", "3.0 MiB", "(binary)"], ["b.txt", "2 B", "hi"]],
        ),
        "utf16.csv": ("é,b\n1,2\n".encode("utf-16"), "é b", [["1", "2"]]),
        "headerless.tsv": (b"1\t2\n3\t4\n", "1 2", [["1", "2"], ["3", "4"]]),
        "a.json": (b'[\n {"a": true},\n 7\n]\n', "a (value)", [["true", None], [None, "7"]]),
        "a.jsonl": (b"{}\n{ }\n", "", ["{}", "{}"]),
        "a.xml": (b"<r><i>1</i><i>2</i></r>", "", ["<i>1</i>", "<i>2</i>"]),
        "a.fq": (b"@r\nAC\n+\nII\n", "", ["@r\nAC\n+\nII"]),
        "w3c.log": (b"#Version: 1.0\n#Fields: time uri\n1 /a\n", "time uri", [["1", "/a"]]),
        "a.bed": (b"chr1\t1\t2\tx\n", "chrom start end 4", [["chr1", "1", "2", "x"]]),
        "a.png": (b"\x89PNG\r\n\x1a\n\0", "", ["\ufffdPNG\r\n\x1a\n\0"]),
    }
    for name, (data, _, _) in cases.items():
        write(tmp_path / "in" / name, data)
    actual = {
        group["files"][0]["path"][3:]: (
            " ".join(get_column_names(group)),
            group["first_records"],
            group["records"],
        )
        for group in list_groups(sm, "in")
    }
    assert actual == {name: (names, rows, len(rows)) for name, (_, names, rows) in cases.items()}


def test_binary_genomics_formats_read_as_their_text(sm, tmp_path):
    need("samtools", "bcftools")
    header = "@HD\tVN:1.6\tSO:unsorted\n@SQ\tSN:chr1\tLN:999\n@SQ\tSN:chr2\tLN:999\n"
    (tmp_path / "a.sam").write_text(header + "".join("\t".join(row) + "\n" for row in SAM_ROWS))
    header = "##fileformat=VCFv4.2\n##contig=<ID=chr1>\n##contig=<ID=chr2>\n"
    header += "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"
    (tmp_path / "a.vcf").write_text(header + "".join("\t".join(row) + "\n" for row in VCF_ROWS))
    sm.shell(
        """samtools view -b a.sam >a.bam; samtools view -C --output-fmt-option no_ref a.sam >a.cram
        bcftools view -Ob a.vcf >a.bcf"""
    )
    groups = {group["format"]: group for group in list_groups(sm, "a.*")}
    assert groups["sam"]["first_records"] == groups["bam"]["first_records"] == SAM_ROWS
    for name in ("sam", "bam", "cram"):
        assert groups[name]["records"] == 3 and get_column_names(groups[name])[0] == "QNAME"
        assert groups[name]["properties"] == {"sort_order": "unsorted", "references": "2"}
    assert groups["bcf"]["first_records"] == VCF_ROWS
    assert groups["bcf"]["columns"] == groups["vcf"]["columns"]


def test_tags_of_the_first_alignment_are_listed(sm, tmp_path):
    need("samtools")
    line = "r\t4\t*\t0\t0\t*\t*\t0\t0\tAC\tII\tNM:i:1\tCB:Z:AC-1\n"
    (tmp_path / "a.sam").write_text("@SQ\tSN:chr1\tLN:9\n" + line)
    sm.shell("samtools view -b a.sam >a.bam")
    for name in ("a.sam", "a.bam"):
        group = describe(sm, name)
        assert group["properties"]["tags"] == "NM CB" and len(group["columns"]) == 11


@pytest.mark.parametrize("name", ["check_parquet", "check_avro"])
def test_schemas_and_rows_match_their_writers(sm, name):
    run_reader_script(sm, "info_checks.py", name)


@pytest.mark.parametrize(
    ("name", "compress"),
    [
        ("a.csv", bytes),
        ("a.csv.gz", functools.partial(gzip.compress, compresslevel=1)),
        ("a.csv.bz2", functools.partial(bz2.compress, compresslevel=1)),
        ("a.csv.xz", functools.partial(lzma.compress, preset=0)),
    ],
)
def test_an_estimate_is_within_10_percent(sm, tmp_path, name, compress):
    data = make_large_csv()
    write(tmp_path / name, compress(data))
    group = describe(sm, name)
    assert group["records_accuracy"] == "estimate"
    assert group["records"] == pytest.approx(60_000, rel=0.1)
    assert group["decoded_bytes"] == pytest.approx(len(data), rel=0.1)
    assert not sm.cache_dir.exists()


def test_a_count_is_exact_and_is_kept_in_the_index(sm, tmp_path):
    write(tmp_path / "a.csv.gz", gzip.compress(make_large_csv(), 1))
    assert re.search(r"\n  records  ~\d\d,\d00\n", sm("info", "a.csv.gz", text=True))
    counted = describe(sm, "--count", "a.csv.gz")
    assert (counted["records"], counted["records_accuracy"]) == (60_000, "exact")
    assert counted["decoded_bytes"] == len(make_large_csv())
    assert describe(sm, "a.csv.gz") == counted


def test_an_estimate_allows_for_lines_that_grow(sm, tmp_path):
    write(tmp_path / "a.log", b"a\n" * 500_000 + b"abcdefg\n" * 500_000)
    assert describe(sm, "a.log")["records"] == pytest.approx(1_000_000, rel=0.1)


def test_many_files_are_estimated_from_a_few(sm, tmp_path):
    for number in range(200):
        write(tmp_path / f"in/{number}.csv", b"id,name\n" + b"1,abc\n" * (number * 3))
    group = describe(sm, "in")
    assert group["records_accuracy"] == "estimate"
    assert group["records"] == pytest.approx(59_700, rel=0.1)
    assert describe(sm, "--count", "in")["records"] == 59_700


def test_a_record_longer_than_the_sample_has_no_estimate(sm, tmp_path):
    write(tmp_path / "a.fa", b">chr1\n" + b"ACGTACG\n" * (MIB + 99) + b">chr2\nA\n")
    group = describe(sm, "a.fa")
    assert group["records"] is None and group["first_records"][0].startswith(">chr1\nACGT")
    assert describe(sm, "--count", "a.fa")["records"] == 2


def test_a_pipe_is_read_to_its_end_only_on_request(sm):
    group = describe(sm, "-", input=ORDERS)
    assert (group["records"], group["records_accuracy"]) == (2, "exact")
    assert group["first_records"][0] == ["1", "São\nPaulo", "9.50"]
    assert "  records  at least " in sm.shell("splitmount info <(yes)", text=True).stdout
    stored = gzip.compress(make_large_csv(), 1)
    group = describe(sm, "--count", "-", input=stored)
    assert (group["codec"], group["stored_bytes"], group["records"]) == (
        "gzip",
        len(stored),
        60_000,
    )


def test_an_object_is_sampled(sm, remote):
    with write(remote.web_directory / "a.csv", make_large_csv()).open("ab") as file:
        file.truncate(1 << 40)
    proxy = remote.start_http_proxy()
    group = describe(sm, f"{proxy.url}/{remote.bucket}/a.csv")
    assert group["stored_bytes"] == 1 << 40 and proxy.response_size < 8 * MIB
    group = describe(sm, remote.put_object("a.csv", make_large_csv()))
    assert group["records"] == pytest.approx(60_000, rel=0.1)


def test_a_corrupt_file_is_reported_beside_the_others(sm, tmp_path):
    write(tmp_path / "in/a.csv", ORDERS)
    write(tmp_path / "in/b.fq", b"@r\nAC\n+\nII\n@s\nAC\n")
    write(tmp_path / "in/c.log.gz", gzip.compress(b"text\n")[:12])
    write(tmp_path / "in/d.parquet", b"PAR1\x15\0")
    result = sm.run("info", "--json", "in", status=1)
    groups = {group["format"]: group for group in json.loads(result.stdout)["groups"]}
    assert groups["csv"]["records"] == 2 and groups["csv"]["error"] is None
    assert groups["fastq"]["records"] is None and "in/b.fq: at byte" in groups["fastq"]["error"]
    assert "truncated" in groups["text"]["error"] and b"in/b.fq" in result.stderr
    assert "in/d.parquet: at byte" in groups["whole"]["error"]


def test_options_that_split_are_refused(sm, tmp_path):
    write(tmp_path / "a.csv", ORDERS)
    result = sm.run("-o", "key=id", "info", "a.csv", status=2)
    assert b"--key is not an option of 'info'" in result.stderr


def test_listing_a_mount_reads_only_a_sample(sm, tmp_path):
    with write(tmp_path / "a.log", b"line\n" * MIB).open("ab") as file:
        file.truncate(1 << 40)
    with sm.mount("a.log") as mount:
        for tree in (mount.path, mount / "by/n=2"):
            sizes = {name: os.stat(tree / name).st_size for name in os.listdir(tree)}
            text = (tree / "info.txt").read_bytes()
            assert text == sm("info", "a.log") and len(text) == sizes["info.txt"]
            assert os.listdir(tree / "stats") == ["counts.tsv"]
        assert bytes_read_by(mount.pid) < 8 * MIB


@pytest.mark.parametrize(
    ("options", "tree"),
    [
        ("-s 100", ""),
        ("", "by/l=7"),
        ("", "by/n=30"),
        ("", "by/shuffle,n=3"),
        ("--sample 50% -n 3", ""),
    ],
)
def test_counts_agree_with_the_splits(sm, tmp_path, options, tree):
    rows = b"".join(b'%d,"x\ny"\n' % number for number in range(40))
    write(tmp_path / "in/a.csv", b"id,text\n" + rows)
    write(tmp_path / "in/b.csv.gz", gzip.compress(b"id,text\n" + rows))
    with sm.mount(*options.split(), "in") as mount:
        root = mount / tree
        expected, first_record = [], 1
        for index, split in enumerate(sorted((root / "splits").iterdir())):
            body = (split / "body").read_bytes()
            expected.append([index, body.count(b"x"), len(body), first_record, ""])
            first_record += body.count(b"x")
        actual = [list(row.values()) for row in read_tsv(root / "counts.tsv")]
        assert actual == [list(map(str, row)) for row in expected]
        assert os.path.samefile(root / "counts.tsv", root / "stats/counts.tsv")


def test_keys_are_listed_with_counts_and_in_a_piped_plan(sm, tmp_path):
    write(tmp_path / "a.csv", b'id,key\n1,b\n2,"a\tc"\n3,b\n')
    with sm.mount("a.csv") as mount:
        assert (mount / "by/key:key/counts.tsv").read_text().splitlines() == [
            "index\trecords\tdecoded_bytes\tfirst_record\tkey",
            "0\t1\t8\t1\ta\\tc",
            "1\t2\t8\t2\tb",
        ]
    lines = sm("plan", "--key", "key", "a.csv", text=True).splitlines()
    assert [line.split("\t")[5] for line in lines] == ["key", "a\\tc", "b"]


def test_counts_of_selected_splits_and_of_whole_files(sm, tmp_path):
    write(tmp_path / "in/a.log", b"1\n2\n3\n")
    write(tmp_path / "in/b.yaml", b"a: 1\nb: 2\n")
    with sm.mount("-s", 4, "--only", "0,2", "in") as mount:
        rows = [list(row.values()) for row in read_tsv(mount / "counts.tsv")]
        assert rows == [["0", "3", "6", "1", ""], ["2", "1", "10", "", ""]]


@pytest.mark.parametrize(
    ("files", "tree", "code", "cause"),
    [
        ({"a.yaml": b"a: 1\n"}, "shuffle", ENOENT, "cannot be reordered"),
        ({"a.yaml": b"a: 1\n"}, "n=2", ENOENT, "cannot be cut"),
        ({"a.csv": ORDERS, "b.jsonl": b"{}\n"}, "shuffle", ENOENT, "formats differ"),
        ({"a.csv": ORDERS, "b.jsonl": b"{}\n"}, "n=1", ENOENT, "cannot share a split"),
        ({"d=1/a.csv": ORDERS, "d=2/a.csv": ORDERS}, "shuffle", ENOENT, "mix the partitions"),
        ({"a.fq": b"@r\nAC\n+\nII\n@s\nAC\n"}, "shuffle", EIO, "at byte"),
    ],
)
def test_an_unsupported_tree_is_absent_but_corruption_is_an_error(
    sm, tmp_path, files, tree, code, cause
):
    for name, data in files.items():
        write(tmp_path / "in" / name, data)
    with sm.mount("in") as mount, fails_with(code):
        os.listdir(mount / "by" / tree)
    assert cause in log_of(sm)


@pytest.mark.parametrize(
    ("paths", "pattern"),
    [
        ("lake/country=DE/part-0.csv lake/country=US/part-1.csv", "lake/country=*/part-*.csv"),
        ("2023/a.csv 2024/a.csv", "*/a.csv"),
        ("lake/a.csv lake/old/b.csv", "lake/**/*.csv"),
    ],
)
def test_title_of_a_group_is_a_glob_that_matches_its_files(sm, tmp_path, paths, pattern):
    for path in paths.split():
        write(tmp_path / "in" / path, ORDERS)
    assert sm("info", "in", text=True).startswith(f"in/{pattern}\n")
    assert len(list(tmp_path.glob(f"in/{pattern}"))) == 2


def test_types_of_missing_dotted_and_invalid_values(sm, tmp_path):
    rows = b"NULL,NULL,31.01.2024,10.0.0.1,1.234.567\n,7,01.02.2024,10.0.0.2,1.5\n"
    write(tmp_path / "a.csv", b"note,age,day,host,total\n" + rows)
    write(tmp_path / "a.jsonl", b'{"a":NaN,"b":false}\n# comment\n')
    for name, expected in (
        ("a.csv", "null number date text number"),
        ("a.jsonl", "number boolean invalid"),
    ):
        assert [column["type"] for column in describe(sm, name)["columns"]] == expected.split()
