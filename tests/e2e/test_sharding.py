"""Each way to split, over formats and codecs, against a plain model."""

import gzip
import itertools
import json

import pytest

from sharding import CODECS, FORMATS, make_sample, pieces, read, refusal, splits, write

COUNTS = [61, 1, 17, 4]
PACKED = [codec for codec in CODECS if codec]
KINDS = [(extension, "") for extension in FORMATS] + list(zip(FORMATS, itertools.cycle(PACKED)))


@pytest.fixture(params=KINDS, ids="".join)
def sample(request, tmp_path):
    return make_sample(tmp_path, *request.param, COUNTS)


def chunks(records, size):
    return [records[at : at + size] for at in range(0, len(records), size)]


def dealt(records, count):
    """`count` runs as even as can be, the longer ones first."""
    share, extra = divmod(len(records), count)
    edges = [index * share + min(index, extra) for index in range(count + 1)]
    return [records[start:end] for start, end in itertools.pairwise(edges)]


def packed(records, room):
    groups = [[]]
    for record in records:
        if sum(map(len, groups[-1])) + len(record) > room:
            groups.append([])
        groups[-1].append(record)
    return groups


def hadoop_ranges(length, size):
    start = 0
    while (length - start) / size > 1.1:
        yield start, size
        start += size
    yield start, length - start


# ---- Every format and codec --------------------------------------------------------------------


def test_by_size(sm, sample, tmp_path):
    unsplittable = any(tmp_path.glob("in/*.xz")) or any(tmp_path.glob("in/*.lz4"))
    expected = [
        (f"in/{path.name}", *edges)
        for path in sorted((tmp_path / "in").iterdir())
        for edges in hadoop_ranges(path.stat().st_size, 1 << 30 if unsplittable else 300)
    ]
    assert [piece[1:4] for piece in pieces(sm, "-s", 300, *sample.args)] == expected
    assert len(sample.groups(splits(sm, "-s", 300, *sample.args))) == len(expected)


def test_n_splits_by_bytes(sm, sample):
    assert len(sample.groups(splits(sm, "-n", 7, *sample.args))) == 7
    sizes = [0] * 7
    for piece in pieces(sm, "-n", 7, *sample.args):
        sizes[piece.index] += piece.length
    assert max(sizes) - min(sizes) <= 1


def test_n_splits_by_records(sm, sample):
    actual = splits(sm, "-n", 9, "--by", "records", *sample.args)
    assert actual == sample.data(dealt(sample.records, 9))


def test_n_records_a_split(sm, sample):
    per_file = [group for records in sample.files for group in chunks(records, 17)]
    assert splits(sm, "-l", 17, *sample.args) == sample.data(per_file)
    # This second plan starts from the index that the first one saved.
    across = chunks(sample.records, 12)
    assert splits(sm, "-l", 12, "--combine", *sample.args) == sample.data(across)


def test_a_cap_on_bytes(sm, sample):
    room = 400 - len(sample.header)
    per_file = [group for records in sample.files for group in packed(records, room)]
    assert splits(sm, "-C", 400, *sample.args) == sample.data(per_file)
    across = packed(sample.records, room)
    assert splits(sm, "-C", 400, "--combine", *sample.args) == sample.data(across)


def test_whole_files(sm, sample):
    assert splits(sm, "--whole-files", "-s", 100, *sample.args) == sample.data(sample.files)


def test_a_split_is_read_from_its_description_alone(sm, sample, tmp_path):
    lines = sm("plan", "--json", "-n", 3, "--by", "records", *sample.args).splitlines()
    (tmp_path / "info.json").write_bytes(lines[2])
    (tmp_path / "in/added").write_bytes(b"no listing is made\n")
    data = sm(
        "cat", "--plan", "../info.json", "--cache-dir", tmp_path / "other", cwd=tmp_path / "in"
    )
    assert data == sample.data(dealt(sample.records, 3))[2]


# ---- By size -----------------------------------------------------------------------------------


@pytest.mark.parametrize(
    "length, options, expected",
    [
        (0, "-s 100", [0]),
        (110, "-s 100", [110]),
        (111, "-s 100", [100, 11]),
        (200, "-s 100", [100, 100]),
        (300, "-s 100 --min-split-size 200", [200, 100]),
        (100, "-s 100 --max-split-size 40", [40, 40, 20]),
        (100, "--min-split-size 60 --max-split-size 40", [60, 40]),
        (3000, "-s 1K", [1024, 1024, 952]),
    ],
)
def test_the_size_formula(sm, tmp_path, length, options, expected):
    write(tmp_path, {"f": b"\n" * length})
    assert [piece.length for piece in pieces(sm, *options.split(), "f")] == expected


def test_a_terabyte_is_planned_without_reading_it(sm, tmp_path):
    with open(tmp_path / "huge.log", "wb") as file:
        file.write(b"line\n" * 400_000)
        file.truncate(1 << 40)
    plan = pieces(sm, "huge.log")
    assert len(plan) == 16384 and plan[-1][2:4] == ((1 << 40) - (64 << 20), 64 << 20)


# ---- -n ----------------------------------------------------------------------------------------


def test_n_is_even_across_unequal_files(sm, tmp_path):
    write(tmp_path, {f"in/{name}": b"equal\n" * n for name, n in zip("abc", [90, 5, 5])})
    counts = [data.count(b"\n") for data in splits(sm, "-n", 4, "in")]
    assert len(counts) == 4 and sum(counts) == 100 and all(24 <= n <= 26 for n in counts)


def test_nine_reads_in_four_splits(sm, tmp_path):
    sample = make_sample(tmp_path, ".fastq", "", [9])
    groups = sample.groups(splits(sm, "-n", 4, "--by", "records", "in"))
    assert list(map(len, groups)) == [3, 2, 2, 2]


@pytest.mark.parametrize("by", ["bytes", "records"])
@pytest.mark.parametrize("rows", [b"", b"1\n2\n"])
def test_n_keeps_empty_splits_with_their_header(sm, tmp_path, by, rows):
    write(tmp_path, {"f.csv": b"h\n" + rows})
    actual = splits(sm, "-n", 9, "--by", by, "f.csv")
    assert len(actual) == 9 and all(data.startswith(b"h\n") for data in actual)
    assert b"".join(data[2:] for data in actual) == rows


@pytest.mark.parametrize("by", ["bytes", "records"])
def test_n_splits_of_an_empty_file(sm, tmp_path, by):
    write(tmp_path, {"f": b""})
    assert splits(sm, "-n", 3, "--by", by, "f") == [b""] * 3


def test_a_tiny_gzip_file_is_shared_out(sm, tmp_path):
    lines = [b'{"id": %d}\n' % number for number in range(100)]
    write(tmp_path, {"a.jsonl.gz": gzip.compress(b"".join(lines))})
    parts = sm.mount("-n", 4, "a.jsonl.gz").parts()
    assert [part.name for part in parts] == [f"part-0000{index}.jsonl" for index in range(4)]
    assert all(part.stat().st_size for part in parts)
    assert b"".join(part.read_bytes() for part in parts) == b"".join(lines)


def test_the_header_lines_of_vcf_go_to_every_split(sm, tmp_path):
    header = b"##x\n#CHROM\n"
    write(tmp_path, {"f.vcf": header + b"1\n2\n3\n4\n"})
    actual = splits(sm, "-n", 2, "--by", "records", "f.vcf")
    assert actual == [header + b"1\n2\n", header + b"3\n4\n"]


@pytest.mark.parametrize("other", ["b.csv", "b.fasta"])
@pytest.mark.parametrize("by", ["bytes", "records"])
def test_unlike_files_in_one_split_are_both_named(sm, tmp_path, other, by):
    write(tmp_path, {"in/a.csv": b"h\n1\n", f"in/{other}": b">k\n2\n"})
    message = refusal(sm, "plan", "-n", 1, "--by", by, "in")
    assert "a.csv" in message and other in message


def test_plain_and_compressed_files_share_a_split(sm, tmp_path):
    write(tmp_path, {"in/a.csv": b"h\n1", "in/b.csv.gz": gzip.compress(b"h\n2\n"), "in/c.csv": b""})
    assert splits(sm, "-n", 1, "in") == [b"h\n1\n2\n"]


# ---- -l and -C ---------------------------------------------------------------------------------


@pytest.mark.parametrize(
    "name, data, options, expected",
    [
        ("f.csv", b"h\n1\n2\n3\n", "-l 2", [b"h\n1\n2\n", b"h\n3\n"]),
        ("f.log", b"a\nb\nc\nd\n", "-l 2", [b"a\nb\n", b"c\nd\n"]),
        ("f.log", b"\n\n\nend", "-l 3", [b"\n\n\n", b"end"]),
        ("f.log", b"a\rb\rc\r", "-l 2", [b"a\rb\r", b"c\r"]),
        ("f.csv", b"h\naaa\nbbb\nccc\n", "-C 10", [b"h\naaa\nbbb\n", b"h\nccc\n"]),
        ("f.csv", b"h\naaa\nbbb\n", "-C 9", [b"h\naaa\n", b"h\nbbb\n"]),
        ("f.log", b"a\nb\nc", "-C 5", [b"a\nb\nc"]),
    ],
)
def test_counted_splits(sm, tmp_path, name, data, options, expected):
    write(tmp_path, {name: data})
    assert splits(sm, *options.split(), name) == expected


def test_a_record_over_the_cap_is_an_error(sm, tmp_path):
    write(tmp_path, {"f.csv": b"h\naaa\n123456789\n"})
    message = refusal(sm, "cat", "-C", 11, "f.csv")
    assert "f.csv" in message and "6" in message
    assert len(splits(sm, "-C", 12, "f.csv")) == 2


def test_the_cap_counts_a_terminator_supplied_between_files(sm, tmp_path):
    write(tmp_path, {"in/a": b"aaa", "in/b": b"bbb"})
    assert splits(sm, "-C", 6, "--combine", "in") == [b"aaa\n", b"bbb"]
    assert splits(sm, "-C", 7, "--combine", "in") == [b"aaa\nbbb"]


def test_interleaved_mates_are_never_parted(sm, tmp_path):
    reads = [read(b"r%d/%d" % (number, mate), b"ACGT") for number in range(5) for mate in (1, 2)]
    write(tmp_path, {"f.fastq": b"".join(reads)})
    for options in (["-l", 3], ["-n", 4, "--by", "records"], ["-C", 60], ["-n", 4]):
        actual = splits(sm, *options, "f.fastq")
        assert b"".join(actual) == b"".join(reads) and len(actual) > 1
        assert all(data.count(b"/1\n") == data.count(b"/2\n") for data in actual)


@pytest.mark.parametrize("codec", ["", ".gz", ".bz2"])
@pytest.mark.parametrize("extension", [".log", ".csv", ".fastq"])
def test_counting_does_not_depend_on_threads_grain_or_cache(sm, tmp_path, extension, codec):
    sample = make_sample(tmp_path, extension, codec, [3000])
    fine = ["--threads", 5, "--page-size", "4K", "--checkpoint-size", "4K", "--cache-dir", "fine"]
    assert pieces(sm, "-l", 701, "--threads", 1, "in") == pieces(sm, "-l", 701, *fine, "in")
    assert splits(sm, "-l", 499, *fine, "in") == sample.data(chunks(sample.records, 499))


# ---- --combine ---------------------------------------------------------------------------------


def test_combined_files_share_a_header_and_never_fuse(sm, tmp_path):
    write(tmp_path, {"in/a.csv": b"h\n1", "in/b.csv": b"h\n2\n"})
    assert splits(sm, "--combine", "in") == [b"h\n1\n2\n"]


@pytest.mark.parametrize("codec", ["", ".gz"])
def test_combine_fills_splits_and_still_cuts_large_files(sm, tmp_path, codec):
    sample = make_sample(tmp_path, ".csv", codec, [2] * 20 + [400] + [2] * 20)
    groups = sample.groups(splits(sm, "--combine", "-s", 1000, "in"))
    plan = pieces(sm, "--combine", "-s", 1000, "in")
    sizes = [sum(p.length for p in plan if p.index == index) for index in range(len(groups))]
    assert max(sizes) <= 1100 and len(sizes) <= sum(sizes) // 1000 + 4


def test_combine_keeps_unlike_files_apart(sm, tmp_path):
    parquet = b"PAR1" + bytes(range(0x20, 0x7F)) * 30 + b"\0PAR1"
    files = {"a.csv": b"h\n1\n", "b.csv": b"k\n2\n", "c.log": b"x\n", "d.parquet": parquet}
    files |= {"e.parquet": parquet, "orc": b"ORC\0" * 999}
    write(tmp_path / "in", files)
    assert splits(sm, "--combine", "-s", "1K", "in") == list(files.values())


def test_combine_needs_no_descriptor_a_file(sm, tmp_path):
    sample = make_sample(tmp_path, ".log", "", [1] * 500)
    output = sm.shell("ulimit -n 64; splitmount run --combine in -- cat").stdout
    assert output == b"".join(sample.records)


# ---- Misuse and limits -------------------------------------------------------------------------


@pytest.mark.parametrize(
    "options",
    "-n 0|-l 0|-C 0|-s 0|-n -1|-n 2x|-s 99999999T|-n 2 -l 2|-l 2 -C 9|-n 2 --whole-files".split("|")
    + ["--by records", "-n 2 --by weight", "--only 2-1", "--only x", "--only 1,,2"],
)
def test_senseless_options_are_misuse(sm, tmp_path, options):
    write(tmp_path, {"f": b"a\nb\n"})
    assert refusal(sm, "plan", *options.split(), "f", status=2)


@pytest.mark.unsanitized
@pytest.mark.parametrize("options", ["-s 1", "-s 1 --combine", "-n 10000001", "-l 1", "-C 1"])
def test_over_ten_million_splits_are_refused_in_little_memory(sm, tmp_path, options):
    write(tmp_path, {"f": b"\n" * 10_000_001})
    script = f"ulimit -v 300000 -t 10; splitmount plan --threads 2 {options} f"
    result = sm.shell(script, status=None, text=True)
    assert result.returncode in (1, 2) and result.stdout == ""
    assert "million" in result.stderr or "10000000" in result.stderr.replace(",", "")


def test_indexes_are_padded_to_the_width_of_the_last(sm, tmp_path):
    write(tmp_path, {"f": b"a\n" * 10})
    mount = sm.mount("-n", 100_001, "f")
    assert json.loads((mount / "splits/100000/info.json").read_text())["index"] == 100_000
    assert (mount / "parts/part-000000").exists() and not (mount / "splits/00000").exists()
