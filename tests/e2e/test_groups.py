"""Groups: no mode parts neighbouring records that have one key."""

import itertools
import json
import random

import pytest

from harness import need
from sharding import CODECS, read, refusal, splits, write

SAM_HEADER = b"@HD\tVN:1.6\tSO:queryname\n@SQ\tSN:c\tLN:9999\n"
VCF_HEADER = b"##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"


def alignment(group, n):
    flag = [77, 141][n] if n < 2 else 256
    return b"r%d\t%d\t*\t0\t0\t*\t*\t0\t0\tACGT\tIIII\n" % (group, flag)


def feature(group, n):
    family = b"ID=g%d" % group if n == 0 else b"ID=t%d.%d;Parent=g%d" % (group, n, group)
    return b"c\t.\t%s\t1\t9\t.\t+\t.\t%s\n" % (b"exon" if n else b"gene", family)


# A file's name: its options, its header, and how record `n` of a group is made.
KINDS = {
    "a.fastq": ([], b"", lambda g, n: read(b"r%d/%d" % (g, n % 2 + 1), b"ACGT" * (g % 5 + 1))),
    "wrapped.fq": ([], b"", lambda g, n: b"@r%d %d\nAC\nGT\n+\n@I\nII\n" % (g, n)),
    "a.fasta": ([], b"", lambda g, n: b">r%d/%d\nACGT\nAC\n" % (g, n % 2 + 1)),
    "a.sam": ([], SAM_HEADER, alignment),
    "a.vcf": ([], VCF_HEADER, lambda g, n: b"c%d\t%d\t.\tA\tC\t%d\t.\t.\n" % (g % 2, g // 2 + 1, n)),
    "a.gtf": ([], b"", lambda g, n: b'c\t.\texon\t%d\t99\t.\t+\t.\tgene_id "g%d";\n' % (n + 1, g)),
    "a.gff3": ([], b"##gff-version 3\n", feature),
    "a.csv": (
        ["--group-by", "user"],
        b"n,user\n",
        lambda g, n: b"%09d,%s\n" % (n, b'"u%d"' % g if n % 2 else b"u%d" % g),
    ),
    "a.jsonl": (
        ["--group-by", "user.id"],
        b"",
        lambda g, n: b'{"id":%d,"user":{"id":"%s%d"}}\n' % (n, b"\\u0075" if n % 2 else b"u", g),
    ),
    "fields.log": (["--group-by", "2,3"], b"", lambda g, n: b"step %d\t%d\t%d\n" % (n, g // 3, g % 3)),
    "a.log": (["--group-by", r"~req=(\d+)"], b"", lambda g, n: b"step %d req=%d\n" % (n, g)),
}


def make_groups(directory, name, codec, sizes):
    options, header, make = KINDS[name]
    groups = [[make(g, n) for n in range(size)] for g, size in enumerate(sizes)]
    write(directory, {name + codec: CODECS[codec](header + b"".join(map(b"".join, groups)))})
    return [*options, name + codec], header, groups


def count_groups(found, header, groups):
    """Returns the records in each split. Fails unless each holds whole groups, in order."""
    counts, left = [], list(groups)
    for data in found:
        assert data.startswith(header)
        body = data.removeprefix(header)
        counts.append(0)
        while body:
            assert left and body.startswith(b"".join(left[0]))
            counts[-1] += len(left[0])
            body = body.removeprefix(b"".join(left.pop(0)))
    assert not left
    return counts


@pytest.mark.parametrize("codec", ["", ".gz", ".bz2"])
@pytest.mark.parametrize("name", KINDS)
def test_no_mode_parts_a_group(sm, tmp_path, name, codec):
    chance = random.Random(name)
    sizes = [2, 1, *(chance.choice([1, 1, 2, 2, 3, 9]) for _ in range(60))]
    args, header, groups = make_groups(tmp_path, name, codec, sizes)
    tiny = ["--unit-size", 64, "--page-size", 32]
    for mode in (["-n", 23, *tiny], ["-n", 7, "--by", "records"], ["-l", 4], ["-C", 700]):
        found = splits(sm, *mode, *args)
        counts = count_groups(found, header, groups)
        assert sum(count > 0 for count in counts) > 2
        assert mode[0] != "-C" or max(map(len, found)) <= 700
        assert mode[0] != "-l" or all(0 < count <= 4 or count == 9 for count in counts)


@pytest.mark.parametrize("name", KINDS)
def test_a_cut_goes_to_the_very_next_group(sm, tmp_path, name):
    args, header, groups = make_groups(tmp_path, name, "", [2, 1, 3, 1, 2, 2])
    counts = count_groups(splits(sm, "-s", 9, *args), header, groups)
    assert [count for count in counts if count] == [2, 1, 3, 1, 2, 2]


@pytest.mark.parametrize("name", ["a.fastq", "a.sam", "a.vcf"])
def test_a_formats_own_groups_can_be_turned_off(sm, tmp_path, name):
    args, header, groups = make_groups(tmp_path, name, "", [2, 2, 2])
    found = splits(sm, "--group-by", "none", "-l", 1, *args)
    assert found == [header + record for record in itertools.chain(*groups)]


@pytest.mark.parametrize("name", ["a.log", "a.csv"])
def test_a_named_keys_group_may_be_larger_than_memory(sm, tmp_path, name):
    args, header, groups = make_groups(tmp_path, name, "", [1, 40000, 1])
    limits = ["--max-record-size", "128K", "--memory", "64K"]
    for mode in (["-n", 20], ["-l", 100]):
        counts = count_groups(splits(sm, *mode, *limits, *args), header, groups)
        assert max(counts) in (40000, 40001)
    assert "with the rest of its group" in refusal(sm, "plan", "-C", "64K", *args)


@pytest.mark.parametrize("options", [[], ["--group-by", "none"]])
def test_a_few_long_reads_split_evenly(sm, tmp_path, options):
    write(tmp_path, {"a.fq": b"".join(read(b"r%d" % n, b"A" * 100000) for n in range(8))})
    assert [data.count(b"\n+\n") for data in splits(sm, *options, "-n", 4, "a.fq")] == [2] * 4


def test_a_long_sequence_is_grouped_without_being_held(sm, tmp_path):
    records = [b">s/1\nAC\n", b">s/2\n" + b"ACGTACGTAC\n" * 300000, b">t\nAC\n"]
    write(tmp_path, {"a.fa": b"".join(records)})
    found = splits(sm, "-n", 3, "--max-record-size", "2M", "a.fa")
    assert [data for data in found if data] == [records[0] + records[1], records[2]]


def test_a_key_that_the_input_lacks_is_an_error(sm, tmp_path):
    write(tmp_path, {"a.csv": b"id,n\na,1\nb,2\n", "a.jsonl": b'{"a":1}\n{"b":2}\n{"a":1}\n'})
    assert "user" in refusal(sm, "cat", "--group-by", "user", "a.csv", status=2)
    assert "none of the first 3 records" in refusal(sm, "cat", "--group-by", "c", "a.jsonl", status=2)
    assert len(splits(sm, "--group-by", "b", "-l", 1, "a.jsonl")) == 3


def test_a_saved_plan_keeps_its_groups(sm, tmp_path):
    args, header, groups = make_groups(tmp_path, "a.csv", "", [3] * 20)
    lines = sm("plan", "--json", "-n", 7, *args).splitlines()
    assert json.loads(lines[0])["options"]["group-by"] == "user"
    found = [sm("cat", "--plan", "/dev/stdin", input=line) for line in lines]
    count_groups(found, header, groups)


def test_samtools_finds_every_mate(sm, tmp_path):
    need("samtools")
    make_groups(tmp_path, "a.sam", "", [2] * 500)
    script = "samtools fastq -1 /dev/stdout -2 /dev/null -s /dev/null - 2> /dev/null"
    whole = sm.shell(f"({script}) < a.sam | cat").stdout
    assert whole.count(b"\n+\n") == 500
    assert sm("run", "-n", 13, "a.sam", "--", "sh", "-c", script) == whole


def gene_lines(sequence, number, is_gtf):
    """Each gene reaches past the start of the next."""
    start, name = 100 * number + 1, b"%s.%d" % (sequence, number)
    parts = [(b"gene", 0, 150, b"ID=g@"), (b"mRNA", 0, 150, b"ID=t@;Parent=g@")]
    parts += [(b"exon", 0, 20, b"Parent=t@"), (b"exon", 130, 150, b"Parent=t@")]
    for kind, first, last, family in parts[2 * is_gtf :]:
        family = (b'gene_id "g@"; transcript_id "t@";' if is_gtf else family).replace(b"@", name)
        fields = (sequence, kind, start + first, start + last, family)
        yield start + first, b"%s\t.\t%s\t%d\t%d\t.\t+\t.\t%s\n" % fields


@pytest.mark.parametrize("name", ["a.gff3", "a.gtf", "a.gff3.bz2"])
@pytest.mark.parametrize("apart", [0, 1500], ids=["early", "late"])
def test_genes_sorted_by_position_keep_their_exons(sm, tmp_path, name, apart):
    need("gffread")
    numbers = [*range(0, 2 * apart, 2), *range(2 * apart, 2 * apart + 40)]
    text = b"##gff-version 3\n" * (name != "a.gtf")
    for sequence in (b"x", b"y", b"z"):
        lines = [line for n in numbers for line in gene_lines(sequence, n, name == "a.gtf")]
        text += b"".join(line for _, line in sorted(lines, key=lambda line: line[0]))
    write(tmp_path, {name: CODECS[".bz2" if name.endswith("2") else ""](text)})
    command = ["gffread", "--table", "@id,@geneid,@exons"]
    whole = sm.tool(*command, input=text).stdout.splitlines()
    assert len(whole) == 3 * len(numbers)
    for mode in (["-n", 7], ["-l", 50]):
        parts = [sm.tool(*command, input=data).stdout for data in splits(sm, *mode, name)]
        assert sorted(b"".join(parts).splitlines()) == sorted(whole)
        assert sum(map(bool, parts)) == 3
    assert b"only between sequences" in sm.run("plan", name).stderr


@pytest.mark.parametrize("count", [3, 9000])
def test_features_stay_with_their_sequences(sm, tmp_path, count):
    features = b"".join(feature(group, 0) for group in range(count))
    text = b"##gff-version 3\n" + features + b"##FASTA\n>c\n" + b"ACGT\n" * count
    write(tmp_path, {"a.gff": text})
    assert splits(sm, "-l", 2, "a.gff") == [text]
    assert len(splits(sm, "-l", count, "--group-by", "none", "a.gff")) == 3


def test_empty_splits_do_not_each_read_a_long_group(sm, tmp_path):
    args, _, _ = make_groups(tmp_path, "fields.log", "", [1, 300_000, 1])
    assert len(sm("plan", "--json", "--by", "records", "-n", 20_000, *args).splitlines()) == 20_000
