"""--paired: two FASTQ files cut at the same reads."""

import json
import re

import pytest

from sharding import CODECS, read, refusal, splits, write

COUNT = 41


def mates(mate, names):
    """R1 reads are longer than R2 reads, so equal byte ranges would part the mates."""
    return [read(b"%s/%d" % (name, mate), b"ACGTACGT" if mate == 1 else b"AC") for name in names]


def write_pair(directory, pattern, codecs=("", ""), tag=b"r"):
    """Returns each mate's reads."""
    pair = [mates(mate, [tag + b"%d" % n for n in range(COUNT)]) for mate in (1, 2)]
    for mate, reads, codec in zip((1, 2), pair, codecs):
        write(directory, {pattern % mate + codec: CODECS[codec](b"".join(reads))})
    return pair


def paired_splits(sm, *args):
    """Returns (R1's data, R2's data) for each split."""
    mount = sm.mount("--paired", *args)
    pairs = [
        tuple((s / mate / "data").read_bytes() for mate in ("R1", "R2")) for s in mount.splits()
    ]
    assert [part.read_bytes() for part in mount.parts()] == [data for p in pairs for data in p]
    return pairs


def counts(pairs, first, second):
    """Checks that each split holds the same reads of both mates, and returns how many."""
    result = [r1.count(b"\n") // 4 for r1, _ in pairs]
    start = 0
    for pair, count in zip(pairs, result):
        assert pair == tuple(b"".join(reads[start : start + count]) for reads in (first, second))
        start += count
    assert start == len(first)
    return result


@pytest.mark.parametrize("codecs", [("", ""), (".gz", ".gz"), (".bz2", ""), (".zst", ".bgz")])
def test_mates_are_cut_at_the_same_reads(sm, tmp_path, codecs):
    pair = write_pair(tmp_path, "in/s_R%d.fastq", codecs)
    assert counts(paired_splits(sm, "-l", 20, "in"), *pair) == [20, 20, 1]
    assert counts(paired_splits(sm, "-n", 4, "--by", "records", "in"), *pair) == [11, 10, 10, 10]
    assert len(counts(paired_splits(sm, "-n", 2, "in"), *pair)) == 2
    assert len(counts(paired_splits(sm, "-s", 60, "in"), *pair)) > 1


def test_the_cap_holds_for_each_mate(sm, tmp_path):
    pair = write_pair(tmp_path, "in/s_R%d.fastq")
    pairs = paired_splits(sm, "-C", 300, "in")
    assert len(counts(pairs, *pair)) > 3 and max(len(data) for p in pairs for data in p) <= 300


@pytest.mark.parametrize("pattern", ["%s_R%%d.fastq", "%s_%%d.fq", "%s_S1_L001_R%%d_001.fastq"])
def test_a_directory_is_paired_by_name(sm, tmp_path, pattern):
    a = write_pair(tmp_path / "in", pattern % "a_1", tag=b"a")
    b = write_pair(tmp_path / "in", pattern % "a_2", tag=b"b")
    both = [a[0] + b[0], a[1] + b[1]]
    assert counts(paired_splits(sm, "in"), *both) == [COUNT, COUNT]
    combined = paired_splits(sm, "--combine", "-n", 3, "--by", "records", "in")
    assert counts(combined, *both) == [28, 27, 27]


def test_two_files_of_any_name_are_taken_in_the_order_given(sm, tmp_path):
    pair = write_pair(tmp_path, "%d.fastq")
    (tmp_path / "1.fastq").rename(tmp_path / "z.fastq")
    assert counts(paired_splits(sm, "z.fastq", "2.fastq"), *pair) == [COUNT]


def test_run_names_both_mates(sm, fuse, tmp_path):
    first, second = write_pair(tmp_path, "in/s_R%d.fastq", (".gz", ".gz"))
    script = 'basename -a "$0" "$1"; cat "$0" "$1"'
    output = sm(
        "run", "--paired", "-l", 40, "--only", 1, "in", "--", "sh", "-c", script, "{R1}", "{R2}"
    )
    assert output == b"part-00001_R1.fastq\npart-00001_R2.fastq\n" + first[40] + second[40]


def test_cat_interleaves_from_a_saved_plan(sm, tmp_path):
    first, second = write_pair(tmp_path, "in/s_R%d.fastq", (".gz", ""))
    sm("plan", "--paired", "-l", 39, "--save", "job", "in")
    assert (
        sm("cat", "--plan", "job", "--only", 1) == first[39] + second[39] + first[40] + second[40]
    )


@pytest.mark.parametrize("options", [[], ["-n", 2], ["-l", 1]])
@pytest.mark.parametrize(
    "second, record", [("a c", 2), ("a x c", 2), ("a b", 3), ("a b c d", 4), ("", 1)]
)
def test_a_mismatch_names_the_record(sm, tmp_path, options, second, record):
    for mate, names in ((1, b"a b c"), (2, second.encode())):
        write(tmp_path, {f"in/s_R{mate}.fastq": b"".join(mates(mate, names.split()))})
    message = sm.run("cat", "--paired", *options, "in", status=1, text=True).stderr
    assert f"record {record}" in message and "s_R2.fastq" in message


def test_a_file_without_its_mate_is_named(sm, tmp_path):
    write_pair(tmp_path, "in/a_R%d.fastq")
    write_pair(tmp_path, "in/b_R%d.fastq")
    (tmp_path / "in/b_R2.fastq").unlink()
    assert "b_R1.fastq" in refusal(sm, "plan", "--paired", "in")


def test_files_that_start_with_different_reads_are_refused_at_once(sm, tmp_path):
    write(tmp_path, {"in/s_R1.fq": read(b"a", b"A"), "in/s_R2.fq": read(b"b", b"A")})
    assert "record 1 is a" in refusal(sm, "plan", "--paired", "in")


@pytest.mark.parametrize("codec", ["", ".gz"])
def test_a_late_mismatch_fails_its_split_and_those_after(sm, tmp_path, codec):
    names = [b"r%04d" % n for n in range(4000)]
    first, second = mates(1, names), mates(2, names[:2500] + names[2501:])
    for mate, reads in ((1, first), (2, second)):
        write(tmp_path, {f"in/s_R{mate}.fq{codec}": CODECS[codec](b"".join(reads))})
    options = ["--paired", "-n", 4, "in"]
    served = sm("cat", *options, "--only", "0-1")
    count = served.count(b"\n") // 8
    assert 1900 < count < 2100
    assert served == b"".join(one + two for one, two in zip(first[:count], second))

    cause = "record 2501 is r2500"
    result = sm.run("run", *options, "--", "cat", status=1)
    assert result.stdout == served and b"2 of 4 splits failed: 2-3" in result.stderr
    assert cause in refusal(sm, "cat", *options, "--only", 3, "--mate", "R1")
    assert cause in refusal(sm, "index", *options)
    assert cause in refusal(sm, "plan", *options, "--by", "records")
    with pytest.raises(OSError, match="Input/output error"):
        (sm.mount(*options) / "parts/part-00002_R1.fq").read_bytes()


def test_a_pair_is_planned_without_reading_it(sm, tmp_path):
    write_pair(tmp_path, "in/s_R%d.fastq")
    for path in (tmp_path / "in").iterdir():
        with path.open("ab") as file:
            file.write(path.read_bytes() * 20)
            file.truncate(2**40)
    assert len(sm("plan", "--paired", "-s", "256G", "in").splitlines()) == 1 + 2 * 4


def test_a_description_cuts_both_mates_alike(sm, tmp_path):
    write_pair(tmp_path, "in/s_R%d.fastq", (".gz", ""))
    options = ["--paired", "-n", 3, "in"]
    (tmp_path / "split.json").write_bytes(sm("plan", "--json", "--only", 1, *options))
    for mate in ("R1", "R2"):
        wanted = splits(sm, *options, "--mate", mate)[1]
        assert wanted and sm("cat", "--plan", "split.json", "--mate", mate) == wanted


def rows(sm, *args):
    """The sample and the files of each split."""
    found = [json.loads(line)["pieces"] for line in sm("plan", "--json", *args).splitlines()]
    return [(row[0]["sample"], *(piece["path"].removeprefix("in/") for piece in row)) for row in found]


@pytest.mark.parametrize(
    "samples",
    [
        [("s", "s_R1_val_1.fq", "s_R2_val_2.fq"), ("t", "t_R1_val_1.fq", "t_R2_val_2.fq")],
        [("s1", "s1_1P.fq", "s1_2P.fq"), ("s2", "s2_1P.fq", "s2_2P.fq")],
        [("WT_R1", "WT_R1_1.fq", "WT_R1_2.fq"), ("WT_R2", "WT_R2_1.fq", "WT_R2_2.fq")],
        [("a", "a_forward.fq", "a_reverse.fq"), ("b", "b.read1.fq", "b.read2.fq")],
        [("SRR7", "SRR7_1.fq", "SRR7_2.fq", "SRR7_3.fq")],
        [(s, *(f"{s}_{m}_001.fq" for m in ("R1", "R2", "I1", "I2"))) for s in ("a_S1", "b_S2")],
    ],
    ids=lambda samples: samples[0][1],
)
def test_the_first_read_settles_which_files_are_mates(sm, tmp_path, samples):
    for sample, *names in samples:
        reads = b"".join(read(b"%s.%d" % (sample.encode(), n), b"AC") for n in range(9))
        write(tmp_path / "in", dict.fromkeys(names, reads))
    others = {"s_R1_fastqc.html": b"<html>\n", "s_R2_fastqc.html": b"<html>\n", "notes.txt": b"a\n", "s_1U.fq": read(b"u", b"A")}
    write(tmp_path / "in", {**others, "s_2U.fq": read(b"v", b"A"), "MD5.txt": b"0a  s.fq\n"})
    assert rows(sm, "--paired", "in") == samples
    notices = sm.run("plan", "--paired", "in", text=True).stderr
    assert all(name in notices for name in [*others, "MD5.txt"])


@pytest.mark.parametrize("mode", [["-n", 3], ["-l", 14], ["-C", 400]])
def test_further_mates_are_cut_at_the_same_reads(sm, tmp_path, mode):
    for mate, bases in (("R1", b"ACGT"), ("R2", b"AC"), ("I1", b"ACGTACGTAC")):
        write(tmp_path, {f"in/s_{mate}.fq": b"".join(read(b"r%d" % n, bases) for n in range(COUNT))})
    sm("plan", "--paired", *mode, "--save", "plan", "in")
    for source in (["--paired", *mode, "in"], ["--plan", "plan"]):
        parts = sm.mount(*source).parts()
        names = {
            mate: [part.read_bytes().split(b"\n")[::4] for part in parts if f"_{mate}." in part.name]
            for mate in ("R1", "R2", "I1")
        }
        assert names["R1"] == names["R2"] == names["I1"]
        assert len(names["R1"]) >= 3 and sum(len(split) - 1 for split in names["I1"]) == COUNT


def test_samples_must_have_the_same_mates(sm, tmp_path):
    write_pair(tmp_path, "in/a_R%d.fq", tag=b"a")
    first, _ = write_pair(tmp_path, "in/b_R%d.fq", tag=b"b")
    write(tmp_path, {"in/b_I1.fq": b"".join(first)})
    assert "a_R1.fq: it has no I1" in refusal(sm, "plan", "--paired", "in")


def test_fasta_can_be_paired(sm, tmp_path):
    for mate, bases in ((1, b"ACGT\nACGT"), (2, b"A")):
        write(tmp_path, {f"in/s_{mate}.fa": b"".join(b">r%d\n%s\n" % (n, bases) for n in range(30))})
    found = [splits(sm, "--paired", "-n", 3, "--mate", mate, "in") for mate in ("R1", "R2")]
    first, second = ([re.findall(rb">\w+", data) for data in each] for each in found)
    assert first == second and all(first) and sum(map(len, first)) == 30


def test_samples_share_a_split_only_when_combined(sm, tmp_path):
    for tag in "ab":
        write_pair(tmp_path, f"in/{tag}_R%d.fq", tag=tag.encode())
    assert [len(row) for row in rows(sm, "--paired", "-n", 3, "in")] == [3, 3, 3]
    assert [len(row) for row in rows(sm, "--paired", "-n", 3, "--combine", "in")] == [3, 5, 3]
    assert [row[0] for row in rows(sm, "--paired", "-n", 2, "--per-file", "in")] == list("aabb")
    assert "only --combine mixes" in refusal(sm, "plan", "--paired", "-n", 1, "in")


def test_mates_that_are_cut_apart_are_remarked_on(sm, tmp_path):
    write_pair(tmp_path, "in/s_R%d.fq")
    assert b"look like mates" in sm.run("plan", "in").stderr
    assert b"look like mates" not in sm.run("plan", "in/s_R1.fq").stderr


def test_what_lies_beside_a_pair_is_left_out(sm, tmp_path):
    write_pair(tmp_path, "in/s_R%d.fq")
    single = read(b"single", b"ACGT")
    others = {"a.fq": single, "a_trimmed.fq": single, "PE-2.fa": b">p\nAC\n", "job_1.err": b""}
    write(tmp_path / "in", others)
    result = sm.run("plan", "--json", "--paired", "in")
    assert len(result.stdout.splitlines()) == 1
    assert all(b"in/%s: left out" % name.encode() in result.stderr for name in others)


def test_a_fourth_mate_is_not_lost(sm, tmp_path):
    write(tmp_path, {f"in/SRR1_{mate}.fq": read(b"r", b"ACGT") for mate in range(1, 5)})
    assert "SRR1_4.fq: it has no mate" in refusal(sm, "plan", "--paired", "in")
