"""BCF as input and as a command's output, judged by bcftools."""

import gzip
import re

import pytest
from harness import need

DEFINITIONS = [
    '##INFO=<ID=DP,Number=1,Type=Integer,Description="Depth">\n',
    '##INFO=<ID=NS,Number=1,Type=Integer,Description="Samples">\n',
]
SITES = [(contig, position) for contig in ("chr2", "chr1") for position in range(1, 1500, 3)]
BGZF_EOF_SIZE = 28


def make_vcf(sites, definitions=DEFINITIONS):
    """Each site has two records."""
    header = (
        "##fileformat=VCFv4.2\n##contig=<ID=chr1>\n##contig=<ID=chr2>\n"
        + "".join(definitions)
        + '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">\n'
        + "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\ta\tb\n"
    )
    return header + "".join(
        f"{contig}\t{position}\t.\tA\t{allele}\t9\t.\tDP={position}\tGT\t0/1\t{position % 2}/1\n"
        for contig, position in sites
        for allele in "CG"
    )


def write_bcf(sm, name, text, output_type="b"):
    sm.tool("bcftools", "view", f"-O{output_type}", "-o", name, input=text.encode())


def read_records(sm, path):
    result = sm.tool("bcftools", "view", "-H", path, text=True)
    assert not result.stderr
    return result.stdout


@pytest.fixture
def records(sm):
    need("bcftools")
    write_bcf(sm, "cohort.bcf", make_vcf(SITES))
    return read_records(sm, "cohort.bcf")


@pytest.mark.parametrize("mode", [["-n", 5], ["-l", 499], ["-C", "30K"]], ids=str)
def test_parts_are_valid_and_keep_sites_whole(sm, records, mode):
    with sm.mount(*mode, "cohort.bcf") as mount:
        assert {part.suffix for part in mount.parts()} == {".bcf"}
        assert mode[0] != "-C" or max(part.stat().st_size for part in mount.parts()) <= 30 << 10
        parts = [read_records(sm, part) for part in mount.parts()]
    assert sum(map(bool, parts)) > 2
    assert "".join(parts) == records
    assert all(part.count("\n") % 2 == 0 for part in parts)


def test_empty_splits_are_valid(sm, records, tmp_path):
    write_bcf(sm, "few.bcf", make_vcf(SITES[:1]))
    sm("split", "-n", 3, "few.bcf", "out")
    counts = [read_records(sm, part).count("\n") for part in (tmp_path / "out").glob("*.bcf")]
    assert sorted(counts) == [0, 0, 2]


@pytest.mark.parametrize(
    "job",
    [
        "splitmount run -n 4 cohort.bcf -- bcftools +fill-tags -Ob",
        "splitmount run -s 20K - -- bcftools +fill-tags -Ou < <(cat cohort.bcf)",
        "splitmount run -n 3 --output out cohort.bcf -- bcftools +fill-tags -Ob; splitmount cat out",
    ],
)
def test_job_in_splits_equals_unsplit_job(sm, records, job):
    sm.shell(f"{{ {job}; }} > split.bcf; bcftools +fill-tags -Ob cohort.bcf > whole.bcf")
    assert read_records(sm, "split.bcf") == read_records(sm, "whole.bcf")


def test_files_join_only_with_equal_dictionaries(sm, records):
    write_bcf(sm, "0.bcf", make_vcf(SITES[:2]))
    write_bcf(sm, "1.bcf", make_vcf(SITES[2:4]))
    sm.shell("splitmount cat 0.bcf 1.bcf > joined.bcf")
    assert read_records(sm, "joined.bcf").splitlines() == records.splitlines()[:8]
    write_bcf(sm, "1.bcf", make_vcf(SITES[2:4], DEFINITIONS[::-1]))
    for command in (
        ["cat", "0.bcf", "1.bcf"],
        ["cat", "-n", 1, "0.bcf", "1.bcf"],
        ["run", "-n", 2, "cohort.bcf", "--", "cat", "{#}.bcf"],
    ):
        message = sm.run(*command, status=1, text=True, errors="replace").stderr
        assert re.search("ID=DP.* in the first and ##INFO=<ID=NS.* in the second", message)


def test_outputs_out_of_order_are_an_error(sm, records):
    write_bcf(sm, "0.bcf", make_vcf(SITES[2:4]))
    write_bcf(sm, "1.bcf", make_vcf(SITES[:2]))
    job = ["-n", 2, "cohort.bcf", "--", "cat", "{#}.bcf"]
    assert b"add --gather bcf" in sm.run("run", *job, status=1).stderr
    sorted_output = sm.tool("bcftools", "sort", input=sm("run", "--gather", "bcf", *job)).stdout
    assert sorted_output.decode().splitlines()[-8:] == records.splitlines()[:8]


def test_truncation_is_an_error_with_an_offset(sm, records, tmp_path):
    stored = (tmp_path / "cohort.bcf").read_bytes()
    for content in (stored[:-BGZF_EOF_SIZE], stored[:-100], gzip.decompress(stored)[:-3]):
        (tmp_path / "cut.bcf").write_bytes(content)
        assert re.search(rb"cut.bcf: .*byte \d+", sm.run("cat", "cut.bcf", status=1).stderr)
