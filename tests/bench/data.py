"""Seeded inputs, each made on first use and then kept. An input's name says how to make it.

    log-2048.log          `generate log 2048`: a shape, a size in bytes and an extension
    log-2048.log.gz       the same, compressed
    log-2048.log.zip      a zip that holds it, deflated
    csv-2048.csv.parquet  the same rows by DuckDB; likewise sam-2048.sam.bam by samtools
    sam-2048.sam.rg       the same alignments in eight read groups
    sam-2048.sam.bam.10x  one file that holds those records ten times
    log-2048.log.tar      a tar file of it, in members of 20 KiB
    log-2048.log.8parts   a directory of it, in 8 files cut at line ends
    log-2048.log.8gzparts the same, each file gzipped
    none-2048.seq         a SequenceFile by Hadoop's writer, with that type of compression
    doubles-2048.seq      one of DoubleWritable values, not compressed
    sparse-2048.log       a few lines, and then a hole
"""

from __future__ import annotations

import gzip
import re
import shutil
import sys
from pathlib import Path

from tools import shell

MIB = 1 << 20
GIB = 1 << 30
SEQUENCE_RECORD_BYTES = 120
DOUBLE_RECORD_BYTES = 24
COMPRESSORS = {
    ".gz": "pigz -n",
    ".bgz": "bgzip -@2",
    ".bz2": "lbzip2",
    ".zst": "zstd -q -T2",
    ".pzst": "pzstd -q -p2",  # in many frames
    ".xz": "xz -0 -T2",
    ".xz1": "xz -0 -T1",  # one block
    ".xz6": "xz -6 -T2",  # the default level, in blocks of 24 MiB
    ".lz4": "lz4 -q",
}
CONVERTERS = {
    ".zip": "zip -q {target} {source}",
    ".parquet": "duckdb -c \"COPY (FROM '{source}') TO '{target}' (FORMAT parquet)\"",
    ".tar": "mkdir t; split -b 20K -a 6 {source} t/; tar --sort=name -cf {target} t; rm -r t",
    ".rg": r"""awk '/^@/ {{ print; next }} !n {{ for (i = 0; i < 8; i++) print "@RG\tID:g" i }}
        {{ print $0 "\tRG:Z:g" int(n / 2) % 8; n++ }}' {source} >{target}""",
    ".bam": "samtools view -@2 -b -o {target} {source}",
    ".bcf": "bcftools view --threads 2 -Ob -o {target} {source}",
    ".cram": "REF_PATH=. samtools sort -@2 -O cram,no_ref=1 -o {target} {source}",
    ".10x": "mkdir -p ten; seq 10 | xargs -I@ cp {source} ten/@; splitmount cat ten >{target}; rm -r ten",
}
HUGE_GZIP_COMPRESSOR = "igzip -3"  # pigz would take minutes


def _cut_up(source: Path, target: Path, count: int, compressed: bool) -> None:
    target.mkdir()
    size = source.stat().st_size
    with source.open("rb") as file:
        for number in range(count):
            data = file.read(max(size * (number + 1) // count - file.tell(), 0)) + file.readline()
            name = f"{number:06}.log{'.gz' * compressed}"
            (target / name).write_bytes(gzip.compress(data, 6, mtime=0) if compressed else data)


def _make(directory: Path, name: str, target: Path) -> None:
    stem, suffix = Path(name).stem, Path(name).suffix
    if suffix in COMPRESSORS:
        hurried = suffix == ".gz" and ensure(directory, stem).stat().st_size > GIB
        compressor = HUGE_GZIP_COMPRESSOR if hurried else COMPRESSORS[suffix]
        shell(f"{compressor} -c <{ensure(directory, stem).name} >{target.name}", directory)
        return
    if suffix in CONVERTERS:
        source = ensure(directory, stem).name
        shell(CONVERTERS[suffix].format(source=source, target=target.name), directory)
        return
    if parts := re.fullmatch(r"\.(\d+)(gz)?parts", suffix):
        _cut_up(ensure(directory, stem), target, int(parts[1]), bool(parts[2]))
        return
    shape, size = stem.split("-")
    if shape == "doubles":
        options = f"--value DoubleWritable --records {int(size) // DOUBLE_RECORD_BYTES}"
        shell(f"oracle write-seq {target.name} --type none --key LongWritable {options}", directory)
    elif suffix == ".seq":
        options = f"--type {shape} --records {int(size) // SEQUENCE_RECORD_BYTES} --max-len 200"
        shell(f"oracle write-seq {target.name} {options}", directory)
    elif shape == "sparse":
        shell(f"generate log {MIB} >{target.name}; truncate -s {size} {target.name}", directory)
    else:
        shell(f"generate {shape} {size} >{target.name}", directory)


def ensure(directory: Path, name: str) -> Path:
    path = directory / name
    if not path.exists():
        print(f"bench: making {path}", file=sys.stderr)
        unfinished = directory / f"{name}.unfinished"
        shutil.rmtree(unfinished, ignore_errors=True)
        _make(directory, name, unfinished)
        unfinished.rename(path)
    return path
