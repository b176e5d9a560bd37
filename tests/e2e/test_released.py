"""What the released program stored is opened, and finished, by today's."""

import gzip
import json

import pytest

from releases import build_release
from sharding import CODECS, read, write

# The commit that released plan 1, index 1 and job file 1.
RELEASE = "f16e39c"


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    return build_release(RELEASE, tmp_path_factory)


def many(make, count=300):
    return b"".join(make(n) for n in range(count))


READS = many(lambda n: read(b"r%d/%d" % (n // 2, n % 2 + 1), b"ACGT" * (n % 7 + 1)))
# Today each is listed, recognised or cut in another way than it was, or is compressed.
INPUTS = {
    "sam": {"a.sam": b"@HD\tVN:1.6\n" + many(lambda n: b"r%d\t4\t*\t0\t0\n" % (n // 3))},
    "vcf and index": {
        "a.vcf": b"#CHROM\tPOS\n" + many(lambda n: b"c\t%d\n" % (n // 4)),
        "a.vcf.md5": b"0123  a.vcf\n",
    },
    "fastq": {"a.fq": READS},
    "wrapped fastq": {"a.fq": many(lambda n: b"@r%d\nAC\nGT\n+\nII\nII\n" % (n // 3))},
    "fastq of one name": {"a.fq": many(lambda n: read(b"r", b"A" * (n % 9 + 1)))},
    "fasta": {"a.fa": many(lambda n: b">r%03d/%d\nACGT\n" % (n // 2, n % 2 + 1), 280)},
    "unnamed fasta": {"nr": many(lambda n: b">s%d\nACGT\nAC\n" % n)},
    "escaped csv": {"a.csv": b"id,t\n" + many(lambda n: b'%d,"a \\"b\\" c\nd"\n' % n)},
    "csv with units": {"a.csv": b"time,temp\ns,degC\n" + many(lambda n: b"%d,2.5\n" % n)},
    "csv as text": {"a.txt": b"id,t\n" + many(lambda n: b'%d,"a\nb"\n' % n)},
    "jsonl": {"a.jsonl": many(lambda n: b'{\n"a":%d\n}\n\n' % n)},
    "json": {"a.json": b"[" + many(lambda n: b"%d,\n" % n) + b"0]\n", "b.log": READS},
    "gzip": {"a.log.gz": gzip.compress(READS)},
    "xz": {"a.log.xz": CODECS[".xz"](READS[:999]) + CODECS[".xz"](READS[999:])},
    "pairs": {f"{sample}_R{mate}.fq": READS for sample in "ab" for mate in "12"},
}
MODES = [["-n", 7], ["-s", 900], ["-l", 45]]


def cases():
    for name in INPUTS:
        for mode in MODES:
            yield pytest.param(name, [*mode, *["--paired"] * (name == "pairs")], id=f"{name} {mode[0]}")


def parts(directory):
    return {path.name: path.read_bytes() for path in directory.glob("[!.]*")}


@pytest.mark.parametrize("name, mode", cases())
def test_released_plans_and_jobs_keep_their_cuts(sm, tmp_path, release, name, mode):
    write(tmp_path / "in", INPUTS[name])
    sm.tool(release, "plan", "--save", "plan", *mode, "in")
    sm.tool(release, "run", "--plan", "plan", "--output", "whole", "--", "cat")
    expected = parts(tmp_path / "whole")
    some = ",".join(map(str, range(0, len(expected) - 1, 2)))
    for output, source in (("by-plan", ["--plan", "plan"]), ("by-input", [*mode, "in"])):
        sm.tool(release, "run", *source, "--only", some, "--output", output, "--", "cat")
        kept = (tmp_path / output / "part-00000").stat().st_ino
        sm("run", *source, "--resume", "--output", output, "--", "cat")
        assert parts(tmp_path / output) == expected
        assert (tmp_path / output / "part-00000").stat().st_ino == kept


def test_a_released_plan_saved_again_means_the_same(sm, tmp_path, release):
    write(tmp_path / "in", INPUTS["sam"])
    sm.tool(release, "plan", "--save", "old", "-n", 7, "in")
    sm("plan", "--plan", "old", "--save", "new")
    assert json.loads((tmp_path / "new").read_text().splitlines()[1])["rules"] == 1
    for index in range(7):
        expected = sm.tool(release, "cat", "--plan", "old", "--only", index).stdout
        assert sm("cat", "--plan", "new", "--only", index) == expected


def test_released_indexes_are_used_as_they_are(sm, tmp_path, release):
    rows = b"id,t\n" + many(lambda n: b'%d,"%d\n"\n' % (n, n**3), 300000)
    write(tmp_path, {"a.csv.gz": gzip.compress(rows, 1), "a.fq": READS * 400})
    sm.tool(release, "index", "a.csv.gz", "a.fq")

    def entries():
        return {path.name: path.stat().st_ino for path in sm.cache_dir.iterdir() if path.suffix != ".smsources"}

    saved = entries()
    assert len(saved) == 3
    assert sm("cat", "--rules", 1, "-l", 70000, "a.csv.gz") == rows
    assert sm("cat", "-l", 7001, "a.fq") == READS * 400
    assert entries() == saved
    # Today's walk of a table also rules out other dialects, so it alone is made again.
    assert sm("cat", "-l", 70000, "a.csv.gz") == rows
    assert saved.items() < entries().items() and len(entries()) == 4
