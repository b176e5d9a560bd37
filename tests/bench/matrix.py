"""Formats, codecs, modes and views through each interface, each cell beside its limit.

The limit is the time to read the stored bytes, or the codec's own tool to decode them, with the
result thrown away. So is ours while the clock runs. It is then read again, and must agree with what
another interface gives on one thread.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path

from data import GIB, MIB
from measure import HTTP_ROOT, JOBS, Command, Row
from targets import RUN, scaled

SMALL, MEDIUM, LARGE = 10_000, 100_000_000, 5 * GIB
DECODERS = {
    ".gz": "igzip -t",
    ".bgz": "igzip -t",
    ".bz2": "lbzip2 -n2 -t",
    ".zst": "zstd -qt",
    ".xz": "xz -T1 -t",
    ".lz4": "lz4 -qt",
}
OWN_SHAPES = """csv jsonl json xml warc fastq fasta sam vcf gtf gff bed maf genbank embl sdf mol2 mbox
    vcard tfrecord avro"""
# What is generated, its extension, and the options that read it.
FORMATS = {
    "text": ("log", ".log", ""),
    **{name: (name, "." + name, "") for name in OWN_SHAPES.split()},
    "events": ("events", ".csv", ""),
    "tar": ("log", ".log.tar", ""),
    "zip": ("csv", ".csv.zip", ""),
    "parquet": ("csv", ".csv.parquet", ""),
    "bam": ("sam", ".sam.bam", ""),
    "bcf": ("cohort", ".vcf.bcf", ""),
    "cram": ("sam", ".sam.cram", "group-by=none"),
    "kv": ("vcf", ".vcf", "format=kv"),
    "fixed": ("fastq", ".fastq", "format=fixed record-length=327"),
    "delimited": ("log", ".log", r"record-delimiter=ms\\n"),
    "multiline": ("fasta", ".fasta", "format=text record-start=^.contig"),
    "seq": ("none", ".seq", ""),
    "seq-block": ("block", ".seq", ""),
    "10B-lines": ("short", ".log", ""),
    "1MB-lines": ("long", ".log", ""),
    "quote-heavy": ("quoted", ".csv", ""),
    "100-to-1": ("repeated", ".log", ""),
}
OPAQUE = ("parquet", "bam", "bcf", "cram", "avro")
# Ways to split, of the format "events".
MODES = {
    "lines": "records=100k",
    "bytes": "max-bytes=8M",
    "even": "splits=8 by=records",
    "groups": "splits=8 group-by=region",
    "key-hash": "splits=8 key=user_id",
    "key-value": "key=region",
    "turns": "splits=8 by=turns",
    "weights": "weights=90,5,5",
    "shuffle": "splits=8 shuffle",
    "partition": "partition-by=region",
    "sample": "splits=8 sample=1%",
}
EVERY_WAY = ["mount", "cat", "run", "library"]


@dataclass(frozen=True)
class Way:
    """Scripts in which {reader} takes each split, and {sink} the whole output."""

    script: str
    reference: str
    mount: str = ""  # comes first, and is timed too
    check: str = ""  # if reading again is not the script itself


ALONE = "splitmount run -q -j1 --threads 1 --view {view} {flags}"
EACH_SPLIT = ALONE + " -- cksum"
MOUNT = "splitmount -q {flags} mnt"
LIBRARY = "iterate {name} {options}"
INDEX = "splitmount index -q {flags}"
COUNTED = INDEX + " | tail -n +2 | cut -f6"
WHOLE = "splitmount cat -q --threads 1 {flags} {sink}"
INFO_COUNT = "splitmount info --json --count {name} | jq .groups[0].records"
RECORD_COUNT = LIBRARY + " | cut -d' ' -f1"


def mounted(files: str, order: str = "cat", mount: str = MOUNT) -> Way:
    return Way(f"printf '%s\\n' mnt/{files} | {order} | {JOBS} {{reader}}", EACH_SPLIT, mount)


WAYS = {
    "library": Way(LIBRARY, COUNTED),
    "index": Way(INDEX, LIBRARY, check=COUNTED),
    "cat": Way("splitmount cat -q --view {view} {flags} {sink}", ALONE + " -- cat {sink}"),
    "gathered": Way(RUN + " {flags} -- cat {sink}", WHOLE),
    "run": Way(RUN + " --view {view} {flags} -- {reader}", EACH_SPLIT),
    "split": Way("splitmount split -q -j2 {flags} out", EACH_SPLIT, check="cksum out/part-*"),
    "pipe": Way("cat {name} | " + RUN + " --stdin-name {name} - -- cat {sink}", WHOLE),
    "http": Way(RUN + " " + HTTP_ROOT + "{name} -- cat {sink}", WHOLE),
    "info": Way("splitmount info {name}", RECORD_COUNT, check=INFO_COUNT),
    "info-count": Way("splitmount info --count {name}", RECORD_COUNT, check=INFO_COUNT),
    "mount": mounted("splits/*/{view}"),
    "reverse": mounted("splits/*/{view}", "tac"),
    "random": mounted("splits/*/{view}", "sort -R --random-source=/bin/sh"),
    "files": mounted("files/*"),
    "by": mounted("by/{tree}/parts/*", mount="splitmount -q {name} mnt"),
    "ls-lR": Way("ls -lR mnt", ALONE + " -- wc -c", MOUNT, "stat -c %s mnt/splits/*/{view}"),
}


@dataclass
class Input:
    label: str
    name: str
    options: list[str]

    @property
    def flags(self) -> str:
        return " ".join([*("--" + option for option in self.options), self.name])

    def fill(self, script: str, view: str, reader: str, sink: str) -> str:
        options, tree = " ".join(self.options), ",".join(self.options)
        names = {"name": self.name, "flags": self.flags, "options": options, "tree": tree}
        return script.format(view=view, reader=reader, sink=sink, **names)

    def checking(self, script: str, view: str) -> str:
        # A BAM's blocks end where the outputs that it was joined from did.
        sink = "| gzip -dc | cksum" if self.name.endswith((".bam", ".bcf")) else "| cksum"
        return self.fill(script, view, "cksum", sink)

    def ours(self, way: Way, view: str) -> Command:
        reader = "cat" if way.mount else "dd of=/dev/null bs=128K status=none"
        script = self.fill("; ".join(filter(None, [way.mount, way.script])), view, reader, "")
        check = self.checking(way.check or way.script, view)
        return Command(f"{{ {script}; }} >/dev/null", check=check)

    def limit(self, way: str) -> Command:
        path = Path(self.name)
        if way == "split":
            reader = "igzip -dc" if path.suffix == ".gz" else "cat"
            return Command(f"{reader} <{path} >out/all; sync out/all")
        if path.suffix in (".bam", ".bcf"):
            return Command(f"igzip -t <{path}")
        if path.suffix == ".zip":
            return Command(f"unzip -qt {path} >/dev/null")
        if path.suffix.endswith("gzparts"):
            return Command(f"cat {path}/* | igzip -t")
        if path.stem.startswith("block"):
            # Nothing but Hadoop reads it, so the limit is to inflate as much from a gzip file.
            return Command(f"igzip -t <{self.twin()}")
        return Command(f"{DECODERS.get(path.suffix, 'cat')} <{path} >/dev/null")

    def twin(self) -> str:
        return self.name.replace("block", "none") + ".gz"

    def cells(self, ways: list[str], views: list[str], cold: bool = False) -> Iterator[Row]:
        inputs = [self.name, self.twin()] if self.name.startswith("block") else [self.name]
        for way, view in product(ways, views):
            ours = replace(self.ours(WAYS[way], view), cold=cold)
            reference = self.checking(WAYS[way].reference, view)
            limit = replace(self.limit(way), cold=cold, check=reference)
            yield Row(f"{self.label}/{view}/{way}{'/cold' * cold}", inputs, ours, limit, within=3)


def generated(scale: float, format: str, codec: str = "", size: int = MEDIUM) -> Input:
    shape, extension, options = FORMATS[format]
    label = {SMALL: "10KB", MEDIUM: "100MB", GIB: "1GiB", LARGE: "5GiB"}[size]
    splits = [] if size == SMALL else [f"splits={max(size // (64 * MIB), 8)}"]
    name = f"{shape}-{size if size == SMALL else scaled(size, scale)}{extension}{codec}"
    return Input(f"{label}/{format}/{codec[1:] or 'plain'}", name, options.split() + splits)


def rows(scale: float) -> list[Row]:
    source = partial(generated, scale)
    cells: list[Row] = []
    for format in FORMATS:
        if format in OPAQUE:
            cells += source(format).cells(["mount", "cat", "run"], ["data"])
        elif format not in ("100-to-1", "events"):
            cells += source(format).cells(EVERY_WAY, ["data"])
            cells += source(format).cells(["cat"], ["records", "records.jsonl"])
    cells += source("text").cells(["mount", "run"], ["body", "records", "records.jsonl"])
    cells += source("text").cells(["mount", "cat"], ["keys", "values"])
    for codec in DECODERS:
        cells += source("text", codec).cells(EVERY_WAY, ["data"])
        cells += source("text", codec).cells(["cat"], ["records"])
    for format in ("csv", "fastq", "100-to-1"):
        cells += source(format, ".gz").cells(EVERY_WAY, ["data"])
    cells += source("csv", ".zst").cells(["mount", "run"], ["data"])
    for codec in ("", ".gz", ".zst"):
        cells += source("text", codec).cells(["reverse", "random", "ls-lR"], ["data"])
        cells += source("text", codec).cells(["mount", "run"], ["data"], cold=True)
        cells += source("text", codec, SMALL).cells(EVERY_WAY, ["data"])
    for format in ("csv", "jsonl", "json", "xml", "sam", "tar", "zip", "tfrecord", *OPAQUE):
        cells += source(format, "", SMALL).cells(["mount", "cat", "run"], ["data"])
        cells += source(format).cells(["gathered"], ["data"])
    for format, codec in (("text", ""), ("csv", ""), ("csv", ".gz")):
        cells += source(format, codec).cells(["split", "index", "by", "files"], ["data"])
    for format, codec in (("text", ""), ("csv", ""), ("csv", ".gz"), ("jsonl", ".zst")):
        for size in (SMALL, MEDIUM, GIB):
            ways = ["pipe", "http", "info", "info-count"]
            cells += source(format, codec, size).cells(ways, ["data"])
    for mode, options in MODES.items():
        for size, ways in ((SMALL, ["run"]), (MEDIUM, EVERY_WAY), (GIB, ["run"])):
            plain = source("events", "", size)
            label = plain.label.replace("events", f"csv-{mode}")
            # The library's count is checked against the index, which counts the whole input.
            ways = [way for way in ways if (mode, way) != ("sample", "library")]
            cells += Input(label, plain.name, options.split()).cells(ways, ["data"])
    for format in ("csv", "jsonl", "json", "xml", "fastq", "sam", "tfrecord", "avro"):
        cells += source(format, "", GIB).cells(["mount", "run"], ["data"])
    cells += source("text", "", LARGE).cells(EVERY_WAY, ["data"])
    cells += source("text", ".gz", LARGE).cells(["mount", "run"], ["data"])

    files = f"{source('text').name}.{max(int(5000 * scale), 10)}gzparts"
    cells += Input("100MB/small-files/gz", files, ["splits=8"]).cells(EVERY_WAY, ["data"])
    return cells
