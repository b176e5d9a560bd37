"""Record formats through the command and the mount."""

import base64
import gzip
import json
import struct
import zlib

import pytest

BOM = b"\xef\xbb\xbf"
UTF16 = b"\xff\xfe"


def read(name, quality=b"@+"):
    return b"@%s\nAC\n+\n%s" % (name, quality)


def lines(*records):
    return b"".join(record + b"\n" for record in records)


# name, options, header, body, the values of the records, the offsets in the body that may be cuts
CASES = {
    "crlf": ("a.txt", [], b"", b"a\r\nb\r\nc\r\n", [b"a", b"b", b"c"], {3, 6}),
    "stray-cr": ("a.txt", [], b"", b"1%\r5%\nok\n", [b"1%\r5%", b"ok"], {6}),
    "cr": ("a.txt", [], b"", b"a\rb\rc\r", [b"a", b"b", b"c"], {2, 4}),
    "delimiter": ("a.txt", ["--record-delimiter", "<>"], b"", b"1<<>2<>", [b"1<", b"2"], {4}),
    "utf16": (
        "a.txt",
        [],
        UTF16,
        "h\n上\nb\n".encode("utf-16-le"),
        [b"h", "上".encode(), b"b"],
        {4, 8},
    ),
    "header": ("a.txt", ["--header", 2], b"h\ni\n", b"a\nb\n", [b"a", b"b"], {2}),
    "traces": (
        "a.log",
        ["--record-start", r"^\d"],
        b"",
        b"1 oops\n at f\n2 ok\n",
        [b"1 oops\n at f", b"2 ok"],
        {13},
    ),
    "csv": ("a.csv", [], b"h,t\n", b'1,"a\nb"\n2,c\n', [b'1,"a\nb"', b"2,c"], {8}),
    "csv-no-header": (
        "a.csv",
        ["--header", 0],
        b"",
        b'1,"x\n2,y\n3,z"\n4,w\n',
        [b'1,"x\n2,y\n3,z"', b"4,w"],
        {14},
    ),
    "csv-stray": ("a.csv", [], b"a,b\n", b'1,5" x\n2,y\n', [b'1,5" x', b"2,y"], {7}),
    "csv-title": (
        "A.CSV",
        [],
        BOM + b"Sales report\n\nid;note\n",
        b'1;"a\nb"\n\n2;c',
        [b'1;"a\nb"', b"2;c"],
        {8, 9},
    ),
    "csv-escape": (
        "a.csv",
        ["--header", 0, "--escape", "~"],
        b"",
        b'1,"a~"\nb"\n2,c\n',
        [b'1,"a~"\nb"', b"2,c"],
        {10},
    ),
    "csv-utf16": (
        "a.csv",
        [],
        UTF16 + "h\tt\r\n".encode("utf-16-le"),
        '1\t"\n"\r\n2\té\r\n'.encode("utf-16-le"),
        [b'1\t"\n"', "2\té".encode()],
        {14},
    ),
    "tsv-unquoted": (
        "a.tsv",
        ["--quote", "none"],
        b"a\tb\n",
        b'1\t"Hi" x\n2\t"y\n3\tz\n',
        [b'1\t"Hi" x', b'2\t"y', b"3\tz"],
        {9, 14},
    ),
    "fastq": (
        "a.fq",
        [],
        b"",
        lines(read(b"a"), read(b"b"), read(b"c")),
        [read(b"a"), read(b"b"), read(b"c")],
        {22, 11},
    ),
    "fastq-interleaved": (
        "a.fastq",
        [],
        b"",
        lines(read(b"r/1"), read(b"r/2"), read(b"s/1"), read(b"s/2")),
        [read(b"r/1"), read(b"r/2"), read(b"s/1"), read(b"s/2")],
        {26},
    ),
    "fastq-wrapped": (
        "a.fq",
        [],
        b"",
        lines(b"@a\nA\nC\n+\n@\n+", read(b"b")),
        [b"@a\nA\nC\n+\n@\n+", read(b"b")],
        {13},
    ),
    "fasta": ("a.fa", [], b"", b">a >\nAC\nG\n>b\nT\n", [b">a >\nAC\nG", b">b\nT"], {10}),
    "vcf": ("a.vcf", [], b"##x\n#CHROM\n", b"1\n2\n", [b"1", b"2"], {2}),
    "sam": ("a.sam", [], b"@HD\n", b"r\t@\ns\t@\n", [b"r\t@", b"s\t@"], {4}),
    "kv": ("a", ["--format", "kv"], b"", b"k\tv\tw\nl\n", [b"v\tw", b""], {6}),
    "fixed": ("a", ["--record-length", 2], b"", b"a\nbcde", [b"a\n", b"bc", b"de"], {2, 4}),
    "json-lines": ("a.json", [], b"", b'{"a":1}\n{}\n', [b'{"a":1}', b"{}"], {8}),
}


def split_data(sm, *args):
    """Each split's `data`, in order."""
    output = sm("run", *args, "--", "sh", "-c", "base64 -w0; echo")
    return [base64.b64decode(line) for line in output.splitlines()]


@pytest.mark.parametrize("compressed", [False, True], ids=["plain", "gzip"])
@pytest.mark.parametrize("case", CASES)
def test_each_split_stands_alone(sm, tmp_path, case, compressed):
    name, options, header, body, values, allowed_cuts = CASES[case]
    path = tmp_path / (name + ".gz" * compressed)
    path.write_bytes(gzip.compress(header + body) if compressed else header + body)

    mount = sm.mount("-s", 1, *options, path)
    bodies = []
    for part in mount.parts():
        data = part.read_bytes()
        assert data.startswith(header)
        bodies.append(data[len(header) :])
    assert b"".join(bodies) == body
    cuts = {len(b"".join(bodies[:count])) for count in range(len(bodies))} - {0, len(body)}
    assert cuts and cuts <= allowed_cuts

    for size in (1, 7, 1000):
        found = sm("cat", "-z", "--view", "values", "-s", size, *options, path)
        assert found.split(b"\0")[:-1] == values


@pytest.mark.parametrize(
    "name, content, options, expected",
    [
        ("a.csv", b"h\naaa\nbbb\nccc\n", ["-C", 10], [b"h\naaa\nbbb\n", b"h\nccc\n"]),
        ("a.csv", b"h\n1\n2\n3\n", ["-l", 2], [b"h\n1\n2\n", b"h\n3\n"]),
        ("a.csv", b"h,t\n1,a\n\n2,b\n\n", ["-l", 2], [b"h,t\n1,a\n\n2,b\n\n"]),
        ("a.csv", b"h,t", [], [b"h,t"]),
        ("a.csv", b"", [], [b""]),
        (
            "a.vcf",
            b"##x\n#CHROM\n1\n2\n3\n4\n",
            ["-n", 2, "--by", "records"],
            [b"##x\n#CHROM\n1\n2\n", b"##x\n#CHROM\n3\n4\n"],
        ),
        (
            "a.csv.gz",
            gzip.compress(b"zip,p\n00501,1.50\n02134,2.00\n"),
            [],
            [b"zip,p\n00501,1.50\n02134,2.00\n"],
        ),
    ],
)
def test_splits_hold_these_very_bytes(sm, tmp_path, name, content, options, expected):
    (tmp_path / name).write_bytes(content)
    assert split_data(sm, *options, name) == expected


def test_files_saved_differently_share_a_split(sm, tmp_path):
    (tmp_path / "a.csv").write_bytes(b"h,t\r\n1,a")
    (tmp_path / "b.csv").write_bytes(BOM + b"Title\n\nh,t\n2,b\n")
    (tmp_path / "c.csv").write_bytes(b"h,t")
    (tmp_path / "d.csv").write_bytes(b"h,u\n3,c\n")
    assert split_data(sm, "--combine", "*.csv") == [b"h,t\r\n1,a\r\n2,b\n", b"h,u\n3,c\n"]


@pytest.mark.parametrize(
    "name, content",
    [
        ("a.parquet", b"PAR1" + b"row\n" * 999 + b"PAR1"),
        ("000000_0", b"ORC" + b"\x08row\n" * 999 + b"ORC\x17"),
        ("a.csi", gzip.compress(b"CSI\1" + b"row\n" * 999)),
        ("a.cpio.gz", gzip.compress(b"name\0" + b"row\n" * 999)),
        ("a.json", json.dumps({"a": list(range(999))}, indent=1).encode()),
        ("a.xml", b"<a><list>\n" + b"<b/>\n" * 999 + b"</list></a>\n"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("options", [["-s", 10], ["--combine"], ["-l", 1]], ids=str)
def test_what_cutting_would_ruin_stays_whole(sm, tmp_path, name, content, options):
    for folder in ("in/1", "in/2"):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / name).write_bytes(content)
    assert split_data(sm, *options, "in") == [content, content]


def test_a_whole_file_is_counted_without_being_held(sm, tmp_path):
    (tmp_path / "a.pdf").write_bytes(bytes(1 << 20))
    counts = sm("index", "--max-record-size", "64K", "a.pdf").splitlines()[1]
    assert counts.split(b"\t")[-2:] == [b"1048576", b"1"]


def sequence_file(count):
    """Block-compressed, IntWritable to Text. Returns the header and the blocks."""

    def string(data):
        return bytes([len(data)]) + data

    marker = bytes(range(16))
    package = b"org.apache.hadoop.io."
    header = b"SEQ\6" + string(package + b"IntWritable") + string(package + b"Text") + b"\1\1"
    header += string(package + b"compress.DefaultCodec") + bytes(4) + marker
    blocks = []
    for key in range(count):
        streams = [b"\4", struct.pack(">i", -key), b"\3", string(b"hi")]
        blocks.append(b"\xff" * 4 + marker + b"\1")
        blocks[-1] += b"".join(string(zlib.compress(stream)) for stream in streams)
    return header, blocks


def test_each_split_of_a_sequence_file_is_one(sm, tmp_path):
    header, blocks = sequence_file(3)
    (tmp_path / "part-r-00000").write_bytes(header + b"".join(blocks))
    parts = split_data(sm, "-s", 20, "part-r-00000")
    assert [part for part in parts if part != header] == [header + block for block in blocks]
    assert sm("cat", "--view", "records", "-s", 20, "part-r-00000") == b"0\thi\n-1\thi\n-2\thi\n"


def cut_sequence_file():
    header, blocks = sequence_file(1)
    return header + blocks[0][:-1]


@pytest.mark.parametrize("options", [[], ["-s", 3]], ids=["unsplit", "split"])
@pytest.mark.parametrize(
    "name, content, format_options, words",
    [
        ("a.csv", b"1,5,ill\n2,6,7\n", [], ["byte 0", "--header"]),
        ("a.csv", b'a,b\n1,x\n2,"cut sho', [], ["byte 10", "--quote none"]),
        ("a.fq", lines(read(b"a"), read(b"b", b"I"), read(b"c")), [], ["byte 11", "quality"]),
        ("a.fq", lines(read(b"a"), b"@b\nAC"), [], ["byte 11", "truncated"]),
        ("a.fa", b"ACGT\n", [], ["byte 0", "'>'"]),
        ("a.dat", b"abcde", ["--record-length", 2], ["byte 4", "--record-length"]),
        ("a.seq", cut_sequence_file(), [], ["byte 128", "truncated"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_malformed_input_is_named(sm, tmp_path, name, content, format_options, words, options):
    (tmp_path / name).write_bytes(content)
    message = sm.run("cat", "-q", *options, *format_options, name, status=1).stderr
    for word in [name, *words]:
        assert word.encode() in message
