"""Real tools give the same answer over parts/ as over the whole file."""

import csv
import io
import json
import random
import shutil

import pytest

from harness import need


def random_rows(count):
    rng = random.Random(1)
    pieces = ["word", " ", ",", ";", '"', "\n", "\r\n", "é", "1,2\n3"]
    notes = ("".join(rng.choices(pieces, k=rng.randrange(9))) for _ in range(count))
    return [[str(number), note, str(rng.randrange(999))] for number, note in enumerate(notes)]


def write_csv(path, rows, **dialect):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows([["id", "note", "amount"], *rows])


def mount_parts(sm, path, *options):
    parts = sm.mount("-n", 5, *options, path).parts()
    assert len({part.read_bytes() for part in parts}) == 5
    return parts


def assert_joins_up(sm, path, *command):
    """The command's outputs for the parts, joined, are its output for the file."""
    need(command[0])
    expected = sm.tool(*command, path).stdout
    assert expected
    assert b"".join(sm.tool(*command, part).stdout for part in mount_parts(sm, path)) == expected


@pytest.mark.parametrize(
    "dialect, options",
    [
        ({}, []),
        ({"delimiter": ";", "lineterminator": "\n", "quoting": csv.QUOTE_ALL}, []),
        ({"delimiter": "\t", "quotechar": "'"}, ["--quote", "'"]),
        ({"escapechar": "~", "doublequote": False}, ["--escape", "~"]),
        ({"escapechar": "~", "quoting": csv.QUOTE_NONE}, ["--escape", "~", "--quote", "none"]),
    ],
    ids=["excel", "semicolon", "apostrophe", "escape", "unquoted"],
)
def test_python_csv(sm, tmp_path, dialect, options):
    rows = random_rows(500)
    write_csv(tmp_path / "a.csv", rows, **dialect)
    found = []
    for part in mount_parts(sm, "a.csv", *options):
        header, *body = csv.reader(io.StringIO(part.read_bytes().decode(), newline=""), **dialect)
        assert header == ["id", "note", "amount"]
        found += body
    assert found == rows


def test_miller(sm, tmp_path):
    write_csv(tmp_path / "a.csv", random_rows(500))
    assert_joins_up(sm, "a.csv", "mlr", "--icsv", "--ojsonl", "cat")


@pytest.mark.skipif(not shutil.which("duckdb"), reason="Debian does not package DuckDB")
@pytest.mark.parametrize("copies", [1, 601], ids=["small", "large"])
def test_duckdb(sm, tmp_path, copies):
    rows = random_rows(500) * copies
    write_csv(tmp_path / "a.csv", rows)
    folder = mount_parts(sm, "a.csv")[0].parent
    query = f"select count(*) n, sum(amount)::int total from read_csv('{folder}/*.csv')"
    totals = json.loads(sm.tool("duckdb", "-json", "-c", query).stdout)
    assert totals == [{"n": len(rows), "total": sum(int(row[2]) for row in rows)}]


def random_reads(count):
    """Qualities are drawn from the letters that start other lines."""
    rng = random.Random(2)
    for number in range(count):
        size = rng.randrange(1, 50)
        yield f"r{number}", "".join(rng.choices("ACGT", k=size)), "".join(rng.choices("@+>I", k=size))


@pytest.mark.parametrize("name, template", [("a.fq", "@{}\n{}\n+\n{}\n"), ("a.fa", ">{}\n{}\nN\n")])
def test_seqkit(sm, tmp_path, name, template):
    (tmp_path / name).write_text("".join(template.format(*read) for read in random_reads(300)))
    sm.tool("gzip", name)
    assert_joins_up(sm, name + ".gz", "seqkit", "fx2tab")


def test_samtools(sm, tmp_path):
    rows = (f"{n}\t0\tc\t1\t9\t{len(s)}M\t*\t0\t0\t{s}\t{q}\n" for n, s, q in random_reads(300))
    (tmp_path / "a.sam").write_text("@HD\tVN:1.6\n@SQ\tSN:c\tLN:999\n" + "".join(rows))
    assert_joins_up(sm, "a.sam", "samtools", "view")


def test_bcftools(sm, tmp_path):
    header = "##fileformat=VCFv4.2\n##contig=<ID=c>\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"
    rows = (f"c\t{position}\t.\tA\tG\t9\t.\t.\n" for position in range(1, 300))
    (tmp_path / "a.vcf").write_text(header + "".join(rows))
    assert_joins_up(sm, "a.vcf", "bcftools", "view", "--no-header")
