"""Split equals unsplit: with no flags, `run` prints what the tool prints for the whole input.

A job is a row of JOBS, and an input a row of INPUTS.
"""

import csv
import gzip
import io
import json
import random
import re
import shlex
import shutil
import tarfile
from typing import NamedTuple

import pytest

from harness import need, need_fuse

SPLIT_COUNTS = (2, 7)
ROWS = 300
REFERENCE = "".join(random.Random(1).choices("ACGT", k=20_000))


def table(separator=",", ending="\n", notes=("plain", 'a "quote", and a comma', "two\nlines")):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=ending)
    writer.writerow(["id", "region", "amount", "note"])
    for i in range(ROWS):
        writer.writerow([i, "east" if i % 3 else "west", i % 101, notes[i % len(notes)]])
    return text.getvalue()


def reads(mate):
    def bases(i):
        fragment = REFERENCE[i * 60 : i * 60 + 300]
        return fragment[:70] if mate == 1 else fragment[:-71:-1].translate(str.maketrans("ACGT", "TGCA"))

    return "".join(f"@read{i}/{mate}\n{bases(i)}\n+\n{'@I' * 35}\n" for i in range(ROWS))


def alignments():
    rows = (
        f"read{i}\t{flag}\tchr1\t{i * 60 + 1}\t{i % 61}\t8M\t=\t{i * 60 + 1}\t0\tACGTACGT\tIIIIIIII\n"
        for i in range(ROWS)
        for flag in (99, 147)
    )
    return "@HD\tVN:1.6\tSO:queryname\n@SQ\tSN:chr1\tLN:20000\n" + "".join(rows)


def objects():
    marker = "0123456789abcdef"
    blocks = (f"\2\10\6{i:03}{marker}" for i in range(ROWS))
    return f'Obj\1\2\26avro.schema\20"string"\0{marker}' + "".join(blocks)


def variants():
    header = (
        "##fileformat=VCFv4.2\n##contig=<ID=chr1,length=20000>\n"
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">\n'
        "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tann\tbob\n"
    )
    rows = (
        f"chr1\t{i // 2 * 9 + 1}\t.\tA\t{'CG'[i % 2]}\t{i % 60}\t.\t.\tGT\t0/1\t{i % 2}/1\n"
        for i in range(ROWS)
    )
    return header + "".join(rows)


def genes():
    return "##gff-version 3\n" + "".join(
        f"chr1\t.\tgene\t{i * 50 + 1}\t{i * 50 + 40}\t.\t+\t.\tID=g{i}\n"
        f"chr1\t.\texon\t{i * 50 + 1}\t{i * 50 + 9}\t.\t+\t.\tParent=g{i}\n"
        for i in range(ROWS)
    )


def items():
    return [{"id": i, "note": '"],' * (i % 3)} for i in range(ROWS)]


def pages(tag="page"):
    return "".join(f" <{tag} id='{i}'><title>{i} &amp; co</title></{tag}>\n" for i in range(ROWS))


def stylesheet(dropped):
    return (
        '<stylesheet version="1.0" xmlns="http://www.w3.org/1999/XSL/Transform">'
        '<strip-space elements="*"/><output indent="yes"/>'
        '<template match="@*|node()"><copy><apply-templates select="@*|node()"/></copy></template>'
        f'<template match="{dropped}"/></stylesheet>'
    )


def archive():
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as tar:
        for i in range(ROWS):
            member = tarfile.TarInfo(f"{i // 2}.{'json' if i % 2 else 'txt'}")
            member.size = len(content := b"%d\n" % i)
            tar.addfile(member, io.BytesIO(content))
    return out.getvalue().decode()


INPUTS = {
    "export.json.gz": lambda: json.dumps(items()),
    "map.geojson": lambda: json.dumps({"type": "x", "features": items(), "bbox": [0, 1]}),
    "pages.xml": lambda: f"<wiki>\n <siteinfo>a</siteinfo>\n{pages()}</wiki>\n",
    "feed.xml": lambda: f"<rss><channel>\n <link>a</link>\n{pages('item')}</channel></rss>\n",
    "few.xsl": lambda: stylesheet("page[@id > 0 and 280 > @id] | item[280 > @id]"),
    "bare.xsl": lambda: stylesheet("siteinfo | page[200 > @id or @id > 220]"),
    "a.tar": archive,
    "a.log": lambda: "".join(f"2027-01-01 {'INFO' if i % 4 else 'ERROR'} {i}\n" for i in range(ROWS)),
    "same.log": lambda: "service, started\n" * ROWS,
    "a.csv": table,
    "a.csv.gz": table,
    "plain.csv": lambda: table(notes=["x"]),
    "excel.csv": lambda: "\ufeff" + table(";", "\r\n"),
    "titled.csv": lambda: "Sales for 2027\n\n" + table(notes=["x"]),
    "units.csv": lambda: "time,temp\ns,degC\n" + "".join(f"{i},20.5\n" for i in range(ROWS)),
    "a.tsv": lambda: table("\t", notes=["x y"]),
    "a.jsonl": lambda: "".join(json.dumps({"id": i, "tags": ["a"] * (i % 3)}) + "\n" for i in range(ROWS)),
    "ref.fa": lambda: f">chr1\n{REFERENCE}\n",
    "a.fasta": lambda: "".join(f">s{i}\n{REFERENCE[i:i + 60]}\n{'A' * (i % 9 + 1)}\n" for i in range(ROWS)),
    "s_R1.fq.gz": lambda: reads(1),
    "s_R2.fq.gz": lambda: reads(2),
    "a.sam": alignments,
    "a.avro": objects,
    "a.vcf.gz": variants,
    "a.gff3": genes,
    "a.bed": lambda: "#chrom\tstart\tend\n" + "".join(f"chr1\t{i * 9}\t{i * 9 + 5}\n" for i in range(ROWS)),
}


class Job(NamedTuple):
    input: str
    command: str
    reader: str = "cat"  # both results go through it, so it must accept ours as one file
    prepare: str = "true"


SAM = "samtools view -h --no-PG"
VCF = "bcftools view --no-version"
PAIR = "--paired s_R1.fq.gz s_R2.fq.gz"
PIPELINE = "bash -o pipefail -c "
BAM = "samtools view -b -o a.bam a.sam"
PARQUET = "duckdb -c \"COPY (FROM range(9999) t(id)) TO 'a.parquet' (ROW_GROUP_SIZE 2048)\""
ROWS_OF_PARQUET = "cat > rows.parquet; duckdb -csv rows.parquet -c 'FROM file'"
NOT_IN_DEBIAN = {"duckdb", "fastavro"}

JOBS = [
    Job("a.log", "grep ERROR"),
    Job("a.log", "sed s/INFO/NOTE/"),
    Job("a.log", "gzip", "gzip -d"),
    Job("a.log", "xz", "xz -d"),
    Job("same.log", "awk '{ print toupper($0) }'"),
    Job("a.csv", "cat"),
    Job("sales.zip", "mlr --csv cut -f id", prepare="zip sales.zip a.csv"),
    Job("a.csv.gz", "mlr --csv put '$x = $amount * 2'"),
    Job("a.csv", "mlr --csv filter '$id > 280'"),
    Job("a.csv", "mlr --icsv --otsv cut -o -f amount,id"),
    Job("a.csv", "mlr --csv --quote-all rename id,number {}"),
    Job("a.csv", "mlr --csv cut -f region"),
    Job("a.csv", "mlr --icsv --ojsonl cat"),
    Job("a.csv", "mlr --csv --headerless-csv-output cut -f region"),
    Job("a.csv", "gzip", "gzip -d"),
    Job("a.csv", PIPELINE + "'mlr --csv cut -x -f note | zstd'", "zstd -d"),
    Job("excel.csv", "mlr --csv --ifs ';' put '$x = 1'"),
    Job("plain.csv", "awk -F, 'NR == 1 || $3 > 50'"),
    Job("plain.csv", "awk -F, 'NR > 1 { print $2 }'"),
    Job("plain.csv", "awk -F, '{ print $2, $3 * 2 }'"),
    Job("plain.csv", "grep -v east"),
    Job("plain.csv", "grep west"),
    Job("titled.csv", "cat"),
    Job("titled.csv", "cut -d, -f1,3"),
    Job("units.csv", "mlr --csv put '$x = 1'"),
    Job("units.csv", "mlr --csv filter 'is_numeric($temp)' then cut -f temp"),
    Job("a.tsv", "cut -f2,4"),
    Job("a.jsonl", "jq -c 'select(.id % 2 == 0) | .n = (.tags | length)'"),
    Job("a.jsonl", "jq -r '[.id, .tags[0]] | @csv'"),
    Job("export.json.gz", "jq 'map(.id)'"),
    Job("export.json.gz", "jq 'map(select(.id > 100 and .id < 140))'"),
    Job("export.json.gz", "jq -c '.[] | [.id, .note]'"),
    Job("export.json.gz", "jq '.[]'"),
    Job("export.json.gz", "jq -r '.[].id'"),
    Job("--records-at features map.geojson", "jq '.features |= map(select(.id > 250))'"),
    Job("--records-at features map.geojson", "jq '.features | map(.id)'"),
    Job("pages.xml", "xmllint --format -"),
    Job("pages.xml", "xmllint --xpath //title -"),
    Job("pages.xml", "xsltproc few.xsl -"),
    Job("pages.xml", "xsltproc bare.xsl -"),
    Job("--records-at item feed.xml", "xsltproc few.xsl -"),
    Job("a.tar", "tar t"),
    Job("a.tar", "tar xO"),
    Job("a.tar", "tar --delete --wildcards *.txt", "tar t"),
    Job("a.fasta", "seqkit seq --quiet -m 65"),
    Job("s_R1.fq.gz", "seqkit fq2fa"),
    Job("s_R1.fq.gz", "cutadapt --quiet -u 5 -"),
    Job("s_R1.fq.gz", "bwa mem -v1 ref.fa -", SAM, "bwa index ref.fa"),
    Job(PAIR, "bwa mem -v1 -I 300,30 ref.fa {R1} {R2}", SAM, "bwa index ref.fa"),
    Job("a.sam", "samtools view -h -q 30", SAM),
    Job("a.sam", "samtools view -q 30"),
    Job("a.sam", "samtools fixmate -O sam {} -", SAM),
    Job("a.sam", "samtools fastq -s /dev/null -"),
    Job("a.sam", PIPELINE + "'samtools view -h | bgzip'", SAM),
    Job("a.sam", "samtools view -b", SAM),
    Job("a.bam", "samtools view -q 30", prepare=BAM),
    Job("a.bam", "samtools view -u -q 59 {}", SAM, BAM),
    Job("a.bam", "samtools fixmate -m {} -", SAM, BAM),
    Job("a.avro", "fastavro {}"),
    Job("a.avro", "cat", "fastavro"),
    Job("a.parquet", "duckdb -csv -noheader {} -c 'FROM file WHERE id % 7 = 0'", prepare=PARQUET),
    Job("a.parquet", "cat", ROWS_OF_PARQUET, PARQUET),
    Job("a.vcf.gz", "bcftools +fill-tags", VCF),
    Job("a.vcf.gz", "bcftools view -Oz -i 'QUAL > 30' {}", VCF),
    Job("a.vcf.gz", "bcftools norm -m +any", VCF),
    Job("a.vcf.gz", r"bcftools query -f '%POS[\t%GT]\n' -"),
    Job("a.gff3", "awk '/^#/ || $3 == \"gene\"'"),
    Job("a.bed", "bedtools slop -header -b 2 -g genome -i -", prepare=r"printf 'chr1\t9999\n' > genome"),
]

# Under --key, a command may also treat each key's records together.
REORDERED_JOBS = [
    ("-n 7 --by turns", Job("a.log", "grep ERROR")),
    ("--key amount -n 7", Job("a.csv.gz", "mlr --csv stats1 -a sum,p50 -f id -g amount")),
    ("--key region,amount", Job("a.csv", "mlr --csv count -g region,amount {}")),
    ("--key region -n 7", Job("excel.csv", "mlr --csv --ifs ';' step -a rsum -f id -g region")),
    ("--weights 9,0,1", Job("titled.csv", "cut -d, -f1,3")),
    ("--shuffle -l 50", Job("a.jsonl", "jq -c '.n = (.tags | length)'")),
    ("--key note -n 7", Job("export.json.gz", "jq 'map(.id)'", "jq .[]")),
    ("--shuffle -n 3", Job("pages.xml", "xmllint --format -")),
    ("--shuffle -n 3", Job("a.tar", "tar t")),
    ("--weights 1,1", Job("a.fasta", "seqkit seq --quiet -m 65")),
    ("--shuffle -n 3", Job(PAIR, "bwa mem -v1 -I 300,30 ref.fa {R1} {R2}", SAM, "bwa index ref.fa")),
    ("--key 5 -n 7", Job("a.sam", "samtools fixmate -O sam {} -", SAM)),
    ("-n 7 --by turns", Job("a.vcf.gz", "bcftools norm -m +any", VCF)),
]


def without_provenance(output):
    """Command lines hold paths and dates."""
    return re.sub(rb"(?m)^(@PG\t|##bcftools_).*\n", b"", output)


def prepare(sm, tmp_path, job):
    """Returns the unsplit job's result, and a function that gives any script's."""
    tools = {re.sub(f"^{PIPELINE}'", "", line).split()[0] for line in job[1:]}
    if not all(map(shutil.which, tools & NOT_IN_DEBIAN)):
        pytest.skip("scripts/test installs this tool where micromamba is")
    need(*tools)
    for name, make in INPUTS.items():
        if name in " ".join(job):
            data = make().encode()
            (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    if re.search(r"\{(R1)?\}", job.command):
        need_fuse()

    def result(script):
        return without_provenance(sm.shell(f"{script} | {job.reader}").stdout)

    sm.shell(job.prepare)
    paths = {"{}": job.input, "{R1}": "s_R1.fq.gz", "{R2}": "s_R2.fq.gz"}
    words = shlex.split(job.command)
    command = shlex.join(paths.get(word, word) for word in words)
    whole = result(command if paths.keys() & words else f"gzip -dcf {job.input.split()[-1]} | {command}")
    assert whole.count(b"\n") > 10
    return whole, result


@pytest.mark.parametrize(("mode", "job"), REORDERED_JOBS, ids=lambda value: " ".join(value[:2]) if isinstance(value, Job) else value)
def test_reordered_equals_unsplit_but_for_order(sm, tmp_path, mode, job):
    whole, result = prepare(sm, tmp_path, job)
    found = result(f"splitmount run {mode} {job.input} -- {job.command}")
    whole = whole.replace(b"\tSO:queryname", b"\tSO:unsorted")
    assert found != whole and sorted(found.splitlines()) == sorted(whole.splitlines())


@pytest.mark.parametrize("job", JOBS, ids=lambda job: f"{job.input} {job.command}")
def test_split_equals_unsplit(sm, tmp_path, job):
    whole, result = prepare(sm, tmp_path, job)
    for count in SPLIT_COUNTS:
        assert result(f"splitmount run -n {count} {job.input} -- {job.command}") == whole
    sm.shell(f"splitmount run -n 3 {job.input} --output out -- {job.command}")
    is_decoded = job.reader.endswith(" -d")
    assert (sm("cat", "out") if is_decoded else result("splitmount cat out")) == whole
