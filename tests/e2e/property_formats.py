"""A writer and a strict reader for each format that the property tests generate.

A row is a dict with the keys in COLUMNS, or a subset of them. A reader raises an exception unless
the data is exactly one valid file, so a repeated or missing header is a failure.
"""

import bz2
import csv
import gzip
import io
import json
import lzma
import os
import pickle
import re
import struct
import subprocess
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from xml.etree import ElementTree

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq

COLUMNS = ("id", "type", "text")
BGZF_EOF = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
CRAM_EOF = bytes.fromhex(
    "0f000000ffffffff0fe0454f4600000000010005bdd94f0001000606010001000100ee63014b"
)
QUOTED_SUFFIX = ', "a"\nb'


@dataclass(frozen=True)
class Format:
    name: str
    extension: str
    write: Callable  # (rows, columns) -> bytes
    read: Callable  # (data, columns) -> rows
    key: str | None = None  # selects the "type" column; None if the format cannot be reordered
    newline: bytes = b"\n"  # the optional last bytes of a file; empty for a binary format
    has_projection: bool = False  # it can hold any subset of COLUMNS
    is_input: bool = True
    is_joinable: bool = True  # gathering can make one file of it, with no option
    allows_codec: bool = True


def make_line_format(name, extension, template, header="", key="~=(\\w+)=", **options):
    """`template` is one record, with a {placeholder} for each column."""
    pattern = re.escape(template)
    for column in COLUMNS:
        placeholder = re.escape(f"{{{column}}}")
        pattern = pattern.replace(placeholder, f"(?P<{column}>\\w+)", 1)
        pattern = pattern.replace(placeholder, f"(?P={column})")
    record = re.compile(pattern)

    def write(rows, _):
        return (header + "".join(template.format(**row) for row in rows)).encode()

    def read(data, _):
        text = data.decode()
        text += "\n" if text and not text.endswith("\n") else ""
        # The sort order may be rewritten, and is not content.
        text = re.sub(r"\tSO:\w+", "\tSO:unsorted", text)
        assert text.startswith(header), f"bad header: {text[:200]!r}"
        rows, offset = [], len(header)
        while offset < len(text):
            match = record.match(text, offset)
            assert match, f"bad record: {text[offset : offset + 100]!r}"
            rows.append(match.groupdict())
            offset = match.end()
        return rows

    return Format(name, extension, write, read, key, **options)


def make_table_format(name, extension, name_header=str, encoding="utf-8", suffix="", **options):
    """`name_header` maps a column to its name in the header, and is None for no header."""
    dialect = {
        "delimiter": options.pop("delimiter", ","),
        "lineterminator": options.pop("lineterminator", "\n"),
    }
    bom = "" if encoding == "utf-8" else "\ufeff"

    def write(rows, columns):
        stream = io.StringIO()
        writer = csv.writer(stream, **dialect)
        writer.writerows([map(name_header, columns)] if name_header else [])
        writer.writerows([row[c] + suffix * (c == "text") for c in columns] for row in rows)
        return (bom + stream.getvalue()).encode(encoding)

    def read(data, columns):
        text = data.decode(encoding)
        assert text.startswith(bom), "no BOM"
        lines = list(csv.reader(io.StringIO(text[len(bom) :], newline=""), strict=True, **dialect))
        if name_header:
            assert lines[:1] == [list(map(name_header, columns))], f"bad header: {lines[:1]}"
            del lines[0]
        values = ([value.removesuffix(suffix) for value in line] for line in lines)
        return [dict(zip(columns, line, strict=True)) for line in values]

    newline = dialect["lineterminator"].encode(encoding)
    key = "type" if name_header else "2"
    return Format(name, extension, write, read, key, newline, has_projection=True, **options)


def make_delimited_format(name, terminator, **options):
    def write(rows, columns):
        return "".join(" ".join(row[c] for c in columns) + terminator for row in rows).encode()

    def read(data, columns):
        records = data.decode().removesuffix(terminator).split(terminator) if data else []
        return [dict(zip(columns, record.split(" "), strict=True)) for record in records]

    return Format(name, ".txt", write, read, "~ (\\w+) ", has_projection=True, **options)


def write_jsonl(rows, _):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def read_jsonl(data, _):
    return [json.loads(line) for line in data.splitlines()]


def write_json_rows(rows, columns):
    return "".join(json.dumps([row[c] for c in columns]) + "\n" for row in rows).encode()


def read_json_rows(data, columns):
    return [dict(zip(columns, values, strict=True)) for values in read_jsonl(data, columns)]


def write_json(rows, _, indent=None):
    return json.dumps(rows, indent=indent).encode() + b"\n"


def read_json(data, _):
    return json.loads(data)


def write_json_object(rows, columns):
    return write_json({"rows": rows}, columns, indent=1)


def write_xml(rows, _, declaration='<?xml version="1.0"?>\n'):
    template = '<row id="{id}"><type>{type}</type><text>{text}</text></row>\n'
    return f"{declaration}<rows>\n{''.join(template.format(**r) for r in rows)}</rows>\n".encode()


def read_xml(data, _):
    root = ElementTree.fromstring(data)
    return [{**row.attrib, **{e.tag: e.text for e in row}} for row in root.iter("row")]


def write_tar(rows, _):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w", format=tarfile.USTAR_FORMAT) as archive:
        for row in rows:
            content = json.dumps(row).encode()
            member = tarfile.TarInfo(f"{row['id']}={row['type']}=.json")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return stream.getvalue()


def read_tar(data, _):
    assert data.endswith(bytes(1024)), "no end-of-archive blocks"
    with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
        return [json.load(archive.extractfile(member)) for member in archive]


def write_zip(rows, _):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for row in rows:
            archive.writestr(zipfile.ZipInfo(row["id"]), json.dumps(row))
    return stream.getvalue()


def read_zip(data, _):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return [json.loads(archive.read(name)) for name in archive.namelist()]


def make_arrow_table(rows, columns):
    return pa.Table.from_pylist(rows, pa.schema((column, pa.string()) for column in columns))


def write_parquet(rows, columns):
    stream = io.BytesIO()
    pq.write_table(make_arrow_table(rows, columns), stream, row_group_size=5)
    return stream.getvalue()


def read_parquet(data, _):
    return pq.ParquetFile(pa.BufferReader(data)).read(use_threads=False).to_pylist()


def write_arrow(rows, columns):
    table, stream = make_arrow_table(rows, columns), io.BytesIO()
    with pa.ipc.new_stream(stream, table.schema) as writer:
        writer.write_table(table)
    return stream.getvalue()


def read_arrow(data, _):
    return pa.ipc.open_stream(data).read_all().to_pylist()


def write_avro(rows, columns):
    fields = [{"name": column, "type": "string"} for column in columns]
    stream = io.BytesIO()
    marker = zlib.crc32(repr(rows).encode()).to_bytes(4) + bytes(range(200, 212))
    schema = {"type": "record", "name": "row", "fields": fields}
    fastavro.writer(stream, schema, rows, sync_interval=60, sync_marker=marker)
    return stream.getvalue()


def read_avro(data, _):
    return list(fastavro.reader(io.BytesIO(data)))


def run_samtools_view(option, data):
    command = ["samtools", "view", "--no-PG", option, "-"]
    env = {**os.environ, "REF_PATH": "."}  # otherwise samtools may download a CRAM's reference
    return subprocess.run(command, input=data, capture_output=True, check=True, env=env).stdout


def write_bam(rows, columns):
    return run_samtools_view("-b", SAM.write(rows, columns))


def read_bam(data, columns):
    assert data.endswith(BGZF_EOF) and data.count(BGZF_EOF) == 1, "not exactly one EOF block"
    return SAM.read(run_samtools_view("-h", data), columns)


def write_cram(rows, columns):
    return run_samtools_view("-Ocram,seqs_per_slice=4,no_ref=1", SAM.write(rows, columns))


def read_cram(data, columns):
    assert data.endswith(CRAM_EOF) and data.count(CRAM_EOF) == 1, "not exactly one EOF container"
    text = run_samtools_view("-h", data)
    return SAM.read(re.sub(rb"\tM5:\w+", b"", text), columns)


def run_bcftools_view(option, data):
    command = ["bcftools", "view", "--no-version", option]
    return subprocess.run(command, input=data, capture_output=True, check=True).stdout


def write_bcf(rows, columns):
    return run_bcftools_view("-Ob", TYPED_VCF.write(rows, columns))


def read_bcf(data, columns):
    assert data.endswith(BGZF_EOF) and data.count(BGZF_EOF) == 1, "not exactly one EOF block"
    return TYPED_VCF.read(run_bcftools_view("-Ov", data), columns)


SAM = make_line_format(
    "sam",
    ".sam",
    "r{id}\t0\tchr1\t{id}\t60\t4M\t*\t0\t0\tACGT\tIIII\tXT:Z:={type}=\tXX:Z:{text}\n",
    "@HD\tVN:1.6\tSO:unsorted\n@SQ\tSN:chr1\tLN:99999\n@CO\tcomment\n",
)
VCF_HEADER = (
    "##fileformat=VCFv4.2\n##contig=<ID=chr1>\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"
)
TYPED_VCF = make_line_format(
    "vcf",
    ".vcf",
    "chr1\t{id}\t{text}\tA\tC\t.\t.\tT=={type}=\n",
    VCF_HEADER.replace(
        "##contig",
        '##FILTER=<ID=PASS,Description="All filters passed">\n'
        '##INFO=<ID=T,Number=1,Type=String,Description="type">\n##contig',
    ),
)
BINARY = {"newline": b""}
OUTPUT_ONLY = {"is_input": False}
NOT_JOINABLE = {"is_input": False, "is_joinable": False}

FORMATS = [
    make_delimited_format("lines", "\n"),
    make_delimited_format("nul", "\0", **BINARY, **OUTPUT_ONLY),
    make_table_format("csv", ".csv"),
    make_table_format("csv-quoted", ".csv", suffix=QUOTED_SUFFIX, lineterminator="\r\n"),
    make_table_format("csv-utf16", ".csv", encoding="utf-16-be"),
    make_table_format("csv-headerless", ".csv", None),
    make_table_format("csv-renamed", ".csv", "new_{}".format, **NOT_JOINABLE),
    make_table_format("tsv", ".tsv", delimiter="\t"),
    Format("jsonl", ".jsonl", write_jsonl, read_jsonl, "type", has_projection=True),
    Format("json-rows", ".jsonl", write_json_rows, read_json_rows, **OUTPUT_ONLY),
    Format("json", ".json", write_json, read_json, "type", has_projection=True),
    Format("json-indented", ".json", partial(write_json, indent=1), read_json, "type"),
    Format(
        "json-object",
        ".json",
        write_json_object,
        lambda d, _: json.loads(d)["rows"],
        **NOT_JOINABLE,
    ),
    Format("xml", ".xml", write_xml, read_xml, "~<type>(\\w+)"),
    Format("xml-undeclared", ".xml", partial(write_xml, declaration=""), read_xml, "~<type>(\\w+)"),
    make_line_format("fasta", ".fa", ">r{id} ={type}= {text}\nACGT\nGG\n"),
    make_line_format("fastq", ".fq", "@r{id} ={type}= {text}\nACGT\n+\n@III\n"),
    SAM,
    make_line_format("vcf", ".vcf", "chr1\t{id}\t{text}\tA\tC\t.\t.\tT={type}=\n", VCF_HEADER),
    make_line_format(
        "gff",
        ".gff3",
        "chr1\t={type}=\tgene\t{id}\t{id}\t.\t+\t.\tID=g{id};Name={text}\n",
        "##gff-version 3\n",
    ),
    make_line_format(
        "gff-commented",
        ".gff3",
        "# gene {id}\nchr1\t={type}=\tgene\t{id}\t{id}\t.\t+\t.\tID=g{id};Name={text}\n",
        **OUTPUT_ONLY,
    ),
    make_line_format("bed", ".bed", "chr1\t{id}\t{id}\t={type}={text}\n"),
    make_line_format("vcard", ".vcf", "BEGIN:VCARD\nUID:{id}\nFN:={type}={text}\nEND:VCARD\n"),
    Format("tar", ".tar", write_tar, read_tar, "~=(\\w+)=", **BINARY),
    Format("parquet", ".parquet", write_parquet, read_parquet, allows_codec=False, **BINARY),
    Format("avro", ".avro", write_avro, read_avro, allows_codec=False, **BINARY),
    Format("bam", ".bam", write_bam, read_bam, "XT", allows_codec=False, **BINARY),
    Format("bcf", ".bcf", write_bcf, read_bcf, "T", allows_codec=False, **BINARY),
    Format("cram", ".cram", write_cram, read_cram, allows_codec=False, **BINARY),
    Format("arrow", ".arrows", write_arrow, read_arrow, **BINARY, **NOT_JOINABLE),
    Format("zip", ".zip", write_zip, read_zip, **BINARY, **NOT_JOINABLE),
    Format(
        "pickle",
        ".pkl",
        lambda rows, _: pickle.dumps(rows),
        lambda data, _: pickle.loads(data),
        **BINARY,
        **NOT_JOINABLE,
    ),
]
INPUT_FORMATS = [file_format for file_format in FORMATS if file_format.is_input]


def compress_bgzf(data):
    blocks = []
    for offset in range(0, len(data), 300):
        chunk = data[offset : offset + 300]
        payload = zlib.compress(chunk, wbits=-15)
        trailer = struct.pack("<II", zlib.crc32(chunk), len(chunk))
        blocks.append(BGZF_EOF[:16] + struct.pack("<H", len(payload) + 25) + payload + trailer)
    return b"".join(blocks) + BGZF_EOF


def decompress_bgzf(data):
    assert data.endswith(BGZF_EOF) and data.count(BGZF_EOF) == 1, "not exactly one EOF block"
    return gzip.decompress(data)


def decompress_zstd(data):
    return pa.CompressedInputStream(pa.BufferReader(data), "zstd").read()


@dataclass(frozen=True)
class Codec:
    name: str
    extension: str
    compress: Callable
    decompress: Callable


PLAIN = Codec("plain", "", bytes, bytes)
CODECS = [
    Codec("gzip", ".gz", partial(gzip.compress, mtime=0), gzip.decompress),
    Codec("bgzf", ".gz", compress_bgzf, decompress_bgzf),
    Codec("bzip2", ".bz2", partial(bz2.compress, compresslevel=1), bz2.decompress),
    Codec("xz", ".xz", partial(lzma.compress, preset=0), lzma.decompress),
    Codec("zstd", ".zst", partial(pa.compress, codec="zstd", asbytes=True), decompress_zstd),
]


@dataclass(frozen=True)
class Encoding:
    """How one program writes its files."""

    format: Format
    codec: Codec = PLAIN
    has_final_newline: bool = True
    columns: tuple = COLUMNS

    def __str__(self):
        newline = "" if self.has_final_newline else ",no-final-newline"
        columns = "" if self.columns == COLUMNS else f",columns={'+'.join(self.columns)}"
        return f"{self.format.name},{self.codec.name}{newline}{columns}"

    @property
    def extension(self):
        return self.format.extension + self.codec.extension

    def project_rows(self, rows):
        return [{column: row[column] for column in self.columns} for row in rows]

    def encode_rows(self, rows):
        return self.encode_content(self.format.write(self.project_rows(rows), self.columns))

    def encode_content(self, data):
        newline = b"" if self.has_final_newline else self.format.newline
        return self.codec.compress(data.removesuffix(newline))

    def decode_rows(self, data):
        return self.format.read(self.codec.decompress(data), self.columns)


def choose_encoding(random, file_format, columns=COLUMNS):
    has_codec = file_format.allows_codec and random.random() < 0.3
    has_final_newline = not file_format.newline or random.random() < 0.7
    codec = random.choice(CODECS) if has_codec else PLAIN
    return Encoding(file_format, codec, has_final_newline, columns)


def generate_rows(random, row_count, has_column_names=False):
    """Each id and each ordinary text is unique. With `has_column_names`, many values are names."""
    types = ["type", "text", "id", "disk"] if has_column_names else ["disk", "net", "cpu", "ram"]
    return [
        {
            "id": str(100 + index),
            "type": random.choice(types),
            "text": "text" if has_column_names and random.random() < 0.5 else f"word{index}",
        }
        for index in range(row_count)
    ]
