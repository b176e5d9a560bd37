"""Corners of the engine: options that meet, odd neighbours, and how far an index is trusted."""

import gzip
import itertools
import json
import lzma
import os
import random
import struct
import zlib

import pytest

from harness import need
from mounting import MIB, lines, log_of
from sharding import CODECS, read, refusal, splits, write
from test_codecs import bytes_read
from test_formats import sequence_file

BOM = b"\xef\xbb\xbf"


def table(row_count):
    generator = random.Random(1)
    rows = (b'%d,"%x\n"\n' % (n, generator.getrandbits(200)) for n in range(row_count))
    return b"id,note\n" + b"".join(rows)


def test_a_length_limit_cannot_part_paired_mates(sm, tmp_path):
    write(tmp_path, {"a_R1.fq": read(b"a", b"A" * 20), "a_R2.fq": read(b"a", b"A")})
    message = refusal(sm, "cat", "--paired", "--max-line-length", 20, ".", status=2)
    assert "--max-line-length cannot go with --paired" in message


def test_a_length_limit_judges_each_interleaved_read(sm, tmp_path):
    short, long = b"ACGT", b"ACGT" * 5
    pairs = [(b"a", short, short), (b"b", short, long), (b"c", long, short), (b"d", short, short)]
    runs = [read(name + b"/1", one) + read(name + b"/2", two) for name, one, two in pairs]
    write(tmp_path, {"a.fq": b"".join(runs)})
    limit = len(read(b"a/1", short)) + 1
    result = sm.run("cat", "--view", "values", "--max-line-length", limit, "a.fq")
    assert result.stdout == runs[0] + runs[3]
    assert b"skipped 4 records" in result.stderr


def test_a_length_limit_leaves_binary_records_alone(sm, tmp_path):
    header, blocks = sequence_file(2)
    write(tmp_path, {"a.seq": header + b"".join(blocks), "a.dat": b"abcdefgh"})
    limited = ["cat", "--view", "values", "--max-line-length", 4]
    assert sm(*limited, "a.seq") == b"hi\nhi\n"
    assert sm(*limited, "--record-length", 4, "a.dat") == b"abcd\nefgh\n"


@pytest.mark.parametrize("codec", ["", ".gz"])
def test_blank_lines_that_end_r2_go_with_its_last_read(sm, tmp_path, codec):
    one = read(b"a", b"ACGT")
    pair = {"a_R1.fq": one, "a_R2.fq": one + b"\n\n"}
    write(tmp_path, {name + codec: CODECS[codec](data) for name, data in pair.items()})
    assert splits(sm, "--paired", "-C", len(one) + 2, "--mate", "R2", ".") == [one + b"\n\n"]
    assert "does not fit" in refusal(sm, "plan", "--paired", "-C", len(one) + 1, ".")


def test_an_empty_compressed_file_does_not_cost_the_next_its_bom(sm, tmp_path):
    write(tmp_path, {"a.txt.gz": gzip.compress(b""), "b.txt": BOM + b"x\n"})
    assert sm("cat", ".") == BOM + b"x\n"
    assert splits(sm, "--combine", ".") == [BOM + b"x\n"]


def test_an_empty_whole_file_counts_for_nothing(sm, tmp_path):
    write(tmp_path, {"in/a.xml.gz": gzip.compress(b""), "in/b.txt": b"1\n2\n"})
    assert splits(sm, "-n", 2, "--by", "records", "in") == [b"1\n", b"2\n"]
    sm("plan", "-n", 5, "--save", "plan", "in")
    assert sm("cat", "--plan", "plan") == b"1\n2\n"


def test_overlapping_ranges_select_each_split_once(sm, tmp_path):
    write(tmp_path, {"a": b"".join(b"%d\n" % n for n in range(10))})
    assert sm("cat", "-l", 1, "--only", "8,2,1-5,3-4", "a") == b"1\n2\n3\n4\n5\n8\n"


@pytest.mark.parametrize(
    "data", [table(20000), b'id,note\n1,"%s"\n2,b\n' % (b"x" * 2**20)], ids=["short", "long"]
)
def test_small_splits_of_a_table_do_not_each_walk_far(sm, tmp_path, data):
    write(tmp_path, {"a.csv": data})
    assert sm("cat", "-n", 500, "a.csv") == data
    assert bytes_read(sm, "cat", "-n", 500, "a.csv") < 10 * len(data)


@pytest.mark.parametrize("mode", [["-n", 60], ["-l", 700]], ids=["bytes", "records"])
def test_jobs_over_one_frame_decode_it_a_bounded_number_of_times(sm, tmp_path, mode):
    stored = CODECS[".zst"](table(40000))
    write(tmp_path, {"a.csv.zst": stored})
    tiny = ["--memory", "32K", "--page-size", "2K", "--unit-size", "2K"]
    count = bytes_read(sm, "run", "-j", 2, *tiny, *mode, "a.csv.zst", "--", "wc", "-c")
    # Starting afresh for each split would read the file about 30 times.
    assert count < 18 * len(stored)


def test_index_unpacks_records_that_were_only_counted(sm, tmp_path):
    header, blocks = sequence_file(2)
    spoilt = blocks[1][:-1] + bytes([blocks[1][-1] ^ 1])
    write(tmp_path, {"a.seq": header + blocks[0] + spoilt})
    assert "a.seq" in refusal(sm, "index", "-q", "-l", 1, "a.seq")


def test_files_that_differ_only_in_the_middle_share_no_boundaries(sm, tmp_path):
    edge = b"line\n" * 2000
    write(tmp_path, {"a": edge + b"x\ny\n" + edge, "b": edge + b"x y\n" + edge})
    paths = [tmp_path / "a", tmp_path / "b"]
    for _ in range(20):  # until both fall in one tick of the clock
        for path in paths:
            os.utime(path, (0, 0))
        if len({path.stat().st_ctime_ns for path in paths}) == 1:
            break
    counts = [sm("index", name).split()[-1] for name in "ab"]
    assert counts == [b"4002", b"4001"]


@pytest.mark.parametrize("codec", ["", ".gz", ".bgz", ".zst"])
@pytest.mark.parametrize("mode", [["-n", 3], ["-l", 1000]], ids=["bytes", "records"])
def test_a_saved_plan_and_index_outlive_an_append(sm, tmp_path, codec, mode):
    name, data, more = "a.csv" + codec, table(3000), b'7,"late"\n'
    write(tmp_path, {name: CODECS[codec](data)})
    sm("plan", *mode, "--save", "plan", name)
    sm("index", "--plan", "plan")
    before = splits(sm, "--plan", "plan")
    with open(tmp_path / name, "ab") as log:
        log.write(CODECS[codec](more))
    assert splits(sm, "--growing", "--plan", "plan") == before
    assert sm("cat", *mode, name) == data + more


@pytest.mark.parametrize(
    "name, data",
    [
        ("a.jsonl", b'{"a":1}\n' + b"\n" * 4 * MIB + b'{"a":2}\n'),
        ("a.fasta.xz", b">a\n" + lines(4 * MIB) + b">b\nAC\n"),
    ],
)
def test_splits_inside_one_record_do_not_each_read_to_its_end(sm, tmp_path, name, data):
    write(tmp_path, {name: lzma.compress(data, preset=0) if name.endswith(".xz") else data})
    options = ["-n", 100, "--memory", "1M", "--page-size", "16K", name]
    assert bytes_read(sm, "cat", *options) < 10 * len(data)
    assert sm("cat", *options) == data


def stored_block(size, last=False):
    return struct.pack("<?HH", last, size, size ^ 0xFFFF)


def trailer(data):
    return struct.pack("<II", zlib.crc32(data), len(data))


def bgzf_member(data):
    header = b"\x1f\x8b\x08\x04" + bytes(6) + b"\x06\0BC\x02\0" + struct.pack("<H", len(data) + 30)
    return header + stored_block(len(data), last=True) + data + trailer(data)


def gzip_that_looks_like_bgzf(member_count):
    """An ordinary member whose own block headers lie inside the data of a chain of BGZF members."""
    member = bgzf_member(stored_block(995) + b"line of text\n" * 74 + b"x\n")
    before, after = member[:23], member[28:]
    data = before + (after + before) * (member_count - 1) + after + bytes(23)
    blocks = stored_block(23) + member * member_count + bytes(23) + stored_block(0, last=True)
    return b"\x1f\x8b\x08" + bytes(7) + blocks + trailer(data)


def test_false_bgzf_blocks_give_the_true_content(sm, tmp_path):
    stored = bgzf_member(b"first\n") + gzip_that_looks_like_bgzf(1500)
    write(tmp_path, {"a.gz": stored})
    assert sm("cat", "--format", "text", "--whole-files", "a.gz") == gzip.decompress(stored)

    fresh = ["--format", "text", "--cache-dir", "fresh", "--threads", 1, "a.gz"]
    assert sm("cat", "-l", 10000, *fresh) == gzip.decompress(stored)


def test_reading_one_zstd_frame_backwards_makes_one_copy_and_says_so(sm, tmp_path):
    need("zstd")
    text = lines(16 * MIB)
    (tmp_path / "a.log").write_bytes(text)
    sm.tool("zstd", "-q1", "--rm", "a.log")
    with sm.mount("--memory", "3M", "-n", 16, "a.log.zst") as mount:
        assert b"".join([part.read_bytes() for part in mount.parts()[::-1]][::-1]) == text
    assert log_of(sm).count("a decoded copy") == 1


@pytest.mark.parametrize("codec", ["", ".gz", ".zst"])
@pytest.mark.parametrize("view", ["records", "records.jsonl"])
def test_a_record_view_is_the_same_on_any_number_of_threads(sm, tmp_path, codec, view):
    lines = [b'%d "q" %s\n' % (n, b"\xc3\xa9" * (n % 40)) for n in range(20000)]
    write(tmp_path, {"a.log" + codec: CODECS[codec](b"".join(lines))})
    starts = itertools.accumulate(map(len, lines), initial=0)
    expected = [[start, line.decode()[:-1]] for start, line in zip(starts, lines)]
    options = ["--page-size", "1K", "--threads", 5, "a.log" + codec]
    text = sm("cat", "--view", view, *options)
    assert (sm.mount(*options) / "splits/00000" / view).read_bytes() == text
    if view == "records":
        assert text.decode() == "".join(f"{key}\t{value}\n" for key, value in expected)
    else:
        assert [list(json.loads(line).values()) for line in text.splitlines()] == expected


def test_threads_report_the_first_fault_after_all_before_it(sm, tmp_path):
    reads = [b"@r%d\nACGT\n+\nIIII\n" % n for n in range(20000)]
    reads[9000] = reads[9500] = b"@bad\nACGT\n+\nI\n"
    write(tmp_path, {"a.fq": b"".join(reads)})
    result = sm.run("cat", "--view", "values", "--page-size", "1K", "--threads", 5, "a.fq", status=1)
    assert b"".join(reads[:9000]).startswith(result.stdout)
    assert b"at byte %d:" % len(b"".join(reads[:9000])) in result.stderr
