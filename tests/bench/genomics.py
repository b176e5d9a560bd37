"""The speed targets of BCF and CRAM: reading every split, against rewriting the file."""

from __future__ import annotations

from collections.abc import Iterator

from measure import Command, Row

RUN = "splitmount run -q -j2 -n 16"
SAMTOOLS = "env REF_PATH=. samtools"  # so that it never downloads a reference


def get_rows(text_size: int) -> Iterator[Row]:
    bcf, cram = f"cohort-{text_size}.vcf.bcf", f"sam-{text_size}.sam.cram"

    check = f"{RUN} {bcf} -- sh -c 'bcftools view -HG | wc -l'"
    ours = Command(f"{RUN} {bcf} -- wc -c", check=check)
    script = f"bcftools view --threads 2 -Ob1 -o out/a.bcf {bcf}"
    theirs = Command(script, check="bcftools view -HG out/a.bcf | wc -l")
    peer_name = "`bcftools view -Ob1 --threads 2`"
    yield Row("bcf", [bcf], ours, theirs, "BCF, `run -- wc -c`", peer_name, faster=2)

    run = f"{RUN} --group-by none {cram}"
    ours = Command(f"{run} -- wc -c", check=f"{run} -- {SAMTOOLS} view -c")
    script = f"{SAMTOOLS} view -@2 -O cram,no_ref=1 -o out/a.cram {cram}"
    theirs = Command(script, check=f"{SAMTOOLS} view -c out/a.cram")
    peer_name = "`samtools view -C -@2`"
    yield Row("cram", [cram], ours, theirs, "CRAM, `run -- wc -c`", peer_name, faster=10)
