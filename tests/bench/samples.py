"""The speed targets of --sample, and of splitting a BAM file by read group."""

from __future__ import annotations

from collections.abc import Iterator

from data import MIB
from measure import Command, Gauge, Row
from targets import scaled

# The samples differ, so each is checked for its header, its share and rows that are the input's.
CHECK_SAMPLE = """
    head -1 out/sample.csv
    qsv count out/sample.csv | awk -v rows="$(qsv count {name})" \\
        '{{ print ($1 - rows / 100) ^ 2 < 25 * rows / 100 ? "about 1%" : "wrong share: " $1 }}'
    duckdb -csv -noheader -c "SELECT count(*) FROM (
        FROM read_csv('out/sample.csv', all_varchar = true)
        EXCEPT FROM read_csv('{name}', all_varchar = true))"
"""
CHECK_READ_GROUPS = 'for part in out/*.bam; do echo "$part"; samtools view "$part" | cksum; done'


def build_sample_command(program: str, name: str) -> Command:
    script = f"{program} {name} >out/sample.csv"
    return Command(script, check=CHECK_SAMPLE.format(name=name), answer=str.strip)


def list_rows(scale: float) -> Iterator[Row | Gauge]:
    size = scaled(283_000_000, scale)
    csv, large_csv = f"events-{size}.csv", f"events-{size * 10}.csv"
    program, work = "splitmount cat -q --threads 2 --sample 1%", "CSV, `cat --sample 1%`"
    ours = build_sample_command(program, csv)
    qsv = build_sample_command("qsv sample --bernoulli --seed 1 0.01", csv)
    yield Row("sample", [csv], ours, qsv, work, "`qsv sample --bernoulli`", faster=6)
    large = build_sample_command(program, large_csv)
    work += ", ten times the input"
    yield Row("sample-10x", [large_csv, csv], large, ours, work, "a tenth of it", within=12)

    job = f"/usr/bin/time -o peak -f %M splitmount cat -q --sample 10k {large_csv}"
    work = "Ten times that CSV, memory of `cat --sample 10k`"
    script = f"{job} >out/sample.csv; echo $(($(<peak) / 1024))"
    yield Gauge("memory-sample", [large_csv], work, script, " MiB", 32)

    bam = f"sam-{scaled(256 * MIB, scale)}.sam.rg.bam"
    script = f"splitmount split -q -j2 --key RG --name '{{#key}}.bam' {bam} out"
    ours = Command(script, check=CHECK_READ_GROUPS, answer=str.strip)
    script = f"samtools split -@2 --output-fmt bam,level=1 -f 'out/%!.bam' {bam}"
    samtools = Command(script, check=CHECK_READ_GROUPS, answer=str.strip)
    work, peer_name = "BAM, `split --key RG`", "`samtools split -@2`, level 1"
    yield Row("bam-read-group", [bam], ours, samtools, work, peer_name, faster=1.5)
