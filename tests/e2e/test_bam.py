"""BAM, as samtools judges it."""

import gzip
import random

import pytest

from harness import need

PAIRS = 3000
HEADER = "@HD\tVN:1.6\tSO:queryname\n@SQ\tSN:chr1\tLN:900000\n@SQ\tSN:chr2\tLN:900000\n"
END_BLOCK_SIZE = 28
MODES = [["-n", 7], ["-s", "20K"], ["-l", 999], ["-C", "100K"], ["-n", 5, "--by", "records"]]


def sam(pairs=range(PAIRS), header=HEADER):
    def line(i, flag):
        choose = random.Random(i * flag)
        place = f"chr{1 + i % 2}\t{choose.randrange(1, 800_000)}"
        bases = "".join(choose.choices("ACGT", k=50))
        return f"r{i}\t{flag}\t{place}\t{i % 61}\t50M\t=\t1\t0\t{bases}\t{'I' * 50}\n"

    # Every third read has a supplementary alignment too.
    return header + "".join(line(i, flag) for i in pairs for flag in (99, 147, 2147)[: 2 + (i % 3 == 0)])


def write_bam(sm, name, text):
    sm.tool("samtools", "view", "--no-PG", "-b", "-o", name, input=text.encode())


def view(sm, path, *options):
    sm.tool("samtools", "quickcheck", "-u", path)
    result = sm.tool("samtools", "view", "--no-PG", *options, path, text=True)
    assert not result.stderr
    return result.stdout


@pytest.fixture
def reads(sm):
    need("samtools")
    write_bam(sm, "reads.bam", sam())
    return sam()[len(HEADER) :]


@pytest.mark.parametrize("mode", MODES, ids=str)
def test_parts_are_valid_and_keep_name_groups(sm, reads, mode):
    with sm.mount(*mode, "reads.bam") as mount:
        parts = [view(sm, part) for part in mount.parts()]
        assert view(sm, mount.parts()[-1], "-H") == HEADER
        assert {part.suffix for part in mount.parts()} == {".bam"}
        assert mode[0] != "-C" or max(part.stat().st_size for part in mount.parts()) <= 100 << 10
        assert not (mount.splits()[0] / "values").exists()
    assert len(parts) > 4
    assert "".join(parts) == reads
    assert all(part.split("\t", 2)[1] == "99" for part in parts if part)


def test_empty_splits_are_valid(sm, reads):
    write_bam(sm, "few.bam", sam(range(2)))
    write_bam(sm, "none.bam", HEADER)
    for name, count in (("few.bam", 5), ("none.bam", 0)):
        with sm.mount("-n", 6, name) as mount:
            assert [view(sm, part, "-H") for part in mount.parts()] == [HEADER] * 6
            assert sum(int(view(sm, part, "-c")) for part in mount.parts()) == count


def test_reads_of_one_name_are_not_one_group(sm, reads):
    write_bam(sm, "nameless.bam", HEADER + "*\t4\t*\t0\t0\t*\t*\t0\t0\tA\tI\n" * 30)
    assert sm("run", "-l", 10, "nameless.bam", "--", "samtools", "view", "-c").split() == [b"10"] * 3


def test_sorted_parts_index_and_never_mix(sm, reads, tmp_path):
    (tmp_path / "in").mkdir()
    sm.shell("samtools sort --no-PG -o in/a.bam reads.bam; cp in/a.bam in/b.bam")
    region = "chr2:1000-500000"
    sm.tool("samtools", "index", "in/a.bam", "a.bai")
    wanted = sm.tool("samtools", "view", "-X", "in/a.bam", "a.bai", region).stdout
    found = b""
    with sm.mount("-n", 5, "in") as mount:
        for part in mount.parts():
            sm.tool("samtools", "index", part, "part.bai")
            found += sm.tool("samtools", "view", "-X", part, "part.bai", region).stdout
    assert wanted and found == wanted * 2


def test_what_is_written_is_compressed(sm, reads, tmp_path):
    sm("split", "-n", 3, "reads.bam", "out")
    parts = sorted((tmp_path / "out").glob("*.bam"))
    assert "".join(view(sm, part) for part in parts) == reads
    sizes = [sum(part.stat().st_size for part in parts)]
    for command in ("cat -n 4 reads.bam", "cat out", "run -n 4 reads.bam -- cat"):
        sm.shell(f"splitmount {command} > joined.bam")
        assert view(sm, "joined.bam", "-h") == HEADER + reads
        sizes.append((tmp_path / "joined.bam").stat().st_size)
    assert max(sizes) < 1.5 * (tmp_path / "reads.bam").stat().st_size


def test_fixmate_in_splits(sm, reads, fuse):
    sm.shell("splitmount run -n 32 reads.bam -- samtools fixmate -m {} - > fixed.bam")
    sm.shell("samtools fixmate -m reads.bam whole.bam")
    assert view(sm, "fixed.bam") == view(sm, "whole.bam")


def test_files_join_only_with_the_same_references_and_read_groups(sm, reads, tmp_path):
    (tmp_path / "in").mkdir()
    headers = [HEADER, HEADER + "@PG\tID:x\n", HEADER + "@RG\tID:y\n", HEADER.replace("900000", "900001")]
    for i, header in enumerate(headers):
        write_bam(sm, f"in/{i}.bam", sam([3 * i + 1], header))
    assert sm("run", "--combine", "in", "--", "samtools", "view", "-c").split() == [b"4", b"2", b"2"]
    for command in (["cat", "in/0.bam", "in/3.bam"], ["run", "in/0.bam", "in/3.bam", "--", "cat"]):
        assert b"do not make one file" in sm.run(*command, status=1).stderr


def test_a_long_read_and_a_long_header(sm, reads):
    header = HEADER + "".join(f"@SQ\tSN:scaffold{i}\tLN:9\n" for i in range(20_000))
    body = "".join(f"r{i}\t4\t*\t0\t0\t*\t*\t0\t0\t{'AC' * (10, 10**6)[i % 2]}\t*\n" for i in range(5))
    write_bam(sm, "long.bam", header + body)
    sm.shell("splitmount run -l 2 long.bam -- cat > joined.bam")
    assert view(sm, "joined.bam", "-h") == header + body


@pytest.mark.parametrize("command", ["cat", "index"])
def test_damage_is_an_error_with_its_offset(sm, reads, tmp_path, command):
    need("bgzip")
    stored = (tmp_path / "reads.bam").read_bytes()
    decoded = gzip.decompress(stored)
    last = decoded.rindex(b"r%d\0" % (PAIRS - 1)) - 36

    def error(content):
        (tmp_path / "bad.bam").write_bytes(content)
        return sm.run(command, "-n", 3, "bad.bam", status=1).stderr

    def packed(content):
        return sm.tool("bgzip", input=content).stdout

    for content, cause in (
        (decoded[:-1], b"is truncated"),
        (decoded[:last] + b"\1\0\0\0" + decoded[last + 4 :], b"lengths are invalid"),
        (decoded[: last + 4] + b"\2\0\0\0" + decoded[last + 8 :], b"reference"),
    ):
        message = error(packed(content))
        assert cause in message and str(last).encode() in message
    assert b"header is truncated" in error(packed(decoded[:30]))
    assert b"bad.bam" in error(stored[: len(stored) // 2])
    assert b"bad.bam" in error(stored[:-END_BLOCK_SIZE])


def test_gathering_leaves_one_end_block(sm, reads, tmp_path):
    end_block = (tmp_path / "reads.bam").read_bytes()[-END_BLOCK_SIZE:]
    gathered = sm("run", "-n", 4, "reads.bam", "--", "samtools", "view", "-b")
    assert gathered.index(end_block) == len(gathered) - END_BLOCK_SIZE


@pytest.mark.parametrize(
    "second, cause",
    [("head -c -28", "truncated"), ("cat; yes | head -99", "garbage"), ("wc | bgzip", "one is bam")],
)
def test_gathering_refuses_an_output_that_is_no_bam(sm, reads, second, cause):
    need("bgzip")
    script = f"if [ $0 = 1 ]; then {second}; else cat; fi"
    result = sm.run("run", "-n", 3, "reads.bam", "--", "sh", "-c", script, "{#}", status=1)
    assert cause.encode() in result.stderr
