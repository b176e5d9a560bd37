"""Sorted SAM and BAM: overlapping reads form a group, and no header claims a false order."""

import random
import re
import struct

import pytest
from harness import need

REFERENCE_LENGTH = 6000
REFERENCES = ["chr1", "chr2", "chr3"]
SEQUENCE_LINES = "".join(f"@SQ\tSN:{name}\tLN:{REFERENCE_LENGTH}\n" for name in REFERENCES)
CIGARS = ["30M", "5S25M", "10M2I18M", "15M4D15M", "10M300N20M", "20=1X9="]
SMALL_PAGES = ["--page-size", "1K", "--unit-size", "2K"]


@pytest.fixture(autouse=True)
def require_samtools():
    need("samtools")


def format_header(order="coordinate"):
    return (f"@HD\tVN:1.6\tSO:{order}\n" if order else "") + SEQUENCE_LINES


def format_read(name, reference, position, cigar="30M", flags=0):
    return (
        f"{name}\t{flags}\t{reference}\t{position}\t60\t{cigar}\t*\t0\t0\t{'A' * 30}\t{'I' * 30}\n"
    )


def generate_reads(prefix="r", unmapped_pair_count=20):
    generator = random.Random(22)
    reads = []
    for reference in REFERENCES:
        position = 1
        while position < REFERENCE_LENGTH - 400:
            cigar = generator.choices(CIGARS, [9, 3, 3, 3, 1, 3])[0]
            reads.append(format_read(f"{prefix}{len(reads)}", reference, position, cigar))
            position += generator.choice([0, 1, 5, 20, 29, 30, 33, 150])
    for number in range(unmapped_pair_count):
        reads += [format_read(f"{prefix}u{number}", "*", 0, "*", flags) for flags in (77, 141)]
    return reads


def write_input(sm, name, reads, order="coordinate"):
    path = sm.directory / name
    text = (format_header(order) + "".join(reads)).encode()
    if name.endswith(".bam"):
        text = sm.tool("samtools", "view", "--no-PG", "-b", "-", input=text).stdout
    elif name.endswith(".gz"):
        text = sm.tool("gzip", input=text).stdout
    path.write_bytes(text)
    return path


def read_splits(sm, *arguments):
    """Returns the header lines and the alignment lines of each split, and standard error."""
    directory = sm.directory / f"parts{len(list(sm.directory.glob('parts*')))}"
    stderr = sm.run("split", *arguments, directory, text=True).stderr
    splits = []
    for part in sorted(directory.glob("part-*")):
        if part.suffix == ".bam":
            text = sm.tool("samtools", "view", "--no-PG", "-h", part, text=True).stdout
        else:
            text = part.read_text()
        lines = text.splitlines(keepends=True)
        header = [line for line in lines if line.startswith("@")]
        splits.append((header, lines[len(header) :]))
    return splits, stderr


def get_covered_bases(reads):
    bases = set()
    for read in reads:
        _, _, reference, position, _, cigar, *_ = read.split("\t")
        length = sum(map(int, re.findall(r"(\d+)[MDN=X]", cigar)))
        bases.update((reference, int(position) + offset) for offset in range(length))
    return bases


@pytest.mark.parametrize("name", ["a.sam", "a.sam.gz", "a.bam"])
@pytest.mark.parametrize("mode", ["-n 9", "-n 7 --by records", "-l 60", "-C 12K", "-s 1500"])
def test_no_base_is_covered_in_two_splits(sm, name, mode):
    reads = generate_reads()
    splits, _ = read_splits(sm, *mode.split(), *SMALL_PAGES, write_input(sm, name, reads))
    assert [read for _, body in splits for read in body] == reads
    assert sum(len(get_covered_bases(body)) for _, body in splits) == len(get_covered_bases(reads))
    assert sum(bool(body) for _, body in splits) > 1


@pytest.mark.parametrize("order", ["coordinate", "unknown", None])
@pytest.mark.parametrize("name", ["a.sam", "a.bam"])
def test_depth_equals_the_unsplit_depth(sm, name, order):
    path = write_input(sm, name, generate_reads(), order)
    expected = sm.tool("samtools", "depth", path).stdout
    command = ["-n", 12, "--by", "records", path, "--", "samtools", "depth", "-"]
    assert sm("run", *command) == expected
    assert sm("run", "--group-by", "none", *command) != expected


@pytest.mark.parametrize("mode", ["-n 4", "-n 4 --by records", "-l 100"])
def test_one_long_group_gives_a_notice(sm, mode):
    reads = [format_read(f"r{position}", "chr1", position) for position in range(1, 401)]
    path = write_input(sm, "a.sam", reads)
    splits, stderr = read_splits(sm, *mode.split(), path)
    assert [body for _, body in splits if body] == [reads]
    assert stderr.count("--group-by none") == 1
    splits, stderr = read_splits(sm, *mode.split(), "--group-by", "none", path)
    assert sum(bool(body) for _, body in splits) == 4
    assert "--group-by none" not in stderr


def test_unmapped_reads_split_in_pairs(sm):
    reads = generate_reads(unmapped_pair_count=200)[-401:]
    splits, stderr = read_splits(sm, "-n", 7, write_input(sm, "a.sam", reads))
    names = [{read.split("\t")[0] for read in body} for _, body in splits]
    assert all(names)
    assert sum(map(len, names)) == 201
    assert "--group-by none" not in stderr


def test_span_comes_from_the_long_cigar_tag(sm):
    def pack_read(position, operation, tags=b""):
        fields = struct.pack("<iiBBHHHiiii", 0, position, 2, 60, 0, 1, 0, 2, -1, -1, 0)
        body = fields + b"%c\0" % (97 + position // 100) + struct.pack("<I", operation)
        body += b"\x11\x20\x20" + tags
        return struct.pack("<I", len(body)) + body

    text = b"@HD\tVN:1.6\tSO:coordinate\n"
    header = b"BAM\1" + struct.pack("<I", len(text)) + text + struct.pack("<II2sI", 1, 2, b"c", 999)
    long_cigar = b"CGBI" + struct.pack("<4I", 3, 1 << 4, 150 << 4 | 3, 1 << 4)
    reads = pack_read(0, 2 << 4 | 4, long_cigar) + pack_read(100, 2 << 4) + pack_read(200, 2 << 4)
    path = sm.directory / "a.bam"
    path.write_bytes(sm.tool("gzip", input=header + reads).stdout)
    splits, _ = read_splits(sm, "-l", 1, path)
    assert [len(body) for _, body in splits] == [2, 1]


def get_orders(splits):
    return [re.search(r"SO:(\w+)", header[0])[1] for header, _ in splits]


@pytest.mark.parametrize(
    ("mode", "file_count", "expected"),
    [
        ("--shuffle -n 2", 1, "unsorted"),
        ("--key 3", 1, "coordinate"),
        ("--weights 1,1", 1, "coordinate"),
        ("-n 2 --by turns", 1, "coordinate"),
        ("--key 3", 2, "unsorted"),
        ("--weights 1,1", 2, "unsorted"),
        ("-n 2 --by turns", 2, "unsorted"),
    ],
)
def test_reordered_splits_state_their_order(sm, mode, file_count, expected):
    paths = [write_input(sm, f"{i}.sam", generate_reads(f"f{i}r")) for i in range(file_count)]
    splits, _ = read_splits(sm, *mode.split(), *paths)
    assert set(get_orders(splits)) == {expected}
    assert all(body for _, body in splits)


@pytest.mark.parametrize("extension", ["sam", "bam"])
@pytest.mark.parametrize("order", ["coordinate", "queryname\tSS:queryname:natural"])
def test_a_split_of_several_files_is_unsorted(sm, extension, order):
    bodies = [generate_reads(prefix) for prefix in "ab"]
    paths = [write_input(sm, f"{i}.{extension}", body, order) for i, body in enumerate(bodies)]
    for mode in (["--combine"], ["-n", 1]):
        [(header, body)], _ = read_splits(sm, *mode, *paths)
        assert "".join(header) == format_header("unsorted")
        assert body == bodies[0] + bodies[1]


def test_sorted_files_stay_apart_if_there_are_enough_splits(sm):
    paths = [write_input(sm, f"{prefix}.sam", generate_reads(prefix)) for prefix in "ab"]
    splits, _ = read_splits(sm, "-n", 3, *paths)
    assert get_orders(splits) == ["coordinate"] * 3


def test_a_mount_serves_the_rewritten_header(sm, fuse):
    paths = [write_input(sm, f"{prefix}.bam", generate_reads(prefix)) for prefix in "ab"]
    with sm.mount("--combine", *paths) as mount:
        header = sm.tool("samtools", "view", "--no-PG", "-H", *mount.parts(), text=True).stdout
    assert header == format_header("unsorted")


@pytest.mark.parametrize("options", [[], ["--shuffle"]])
def test_weights_draw_by_read_name(sm, options):
    reads = [
        format_read(f"r{i % 200}", "chr1", i + 1, flags=65 + i // 200 * 64) for i in range(400)
    ]
    splits, _ = read_splits(sm, "--weights", "10,90", *options, write_input(sm, "a.sam", reads))
    small, large = ({read.split("\t")[0] for read in body} for _, body in splits)
    assert 5 < len(small) < 40
    assert len(small) + len(large) == 200
