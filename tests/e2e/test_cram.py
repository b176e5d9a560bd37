"""CRAM as input and as a command's output, judged by samtools."""

import random
import re

import pytest
from harness import need

CONTIG_SIZE = 20_000
GENERATOR = random.Random(1)
CONTIGS = {name: "".join(GENERATOR.choices("ACGT", k=CONTIG_SIZE)) for name in ("c1", "c2", "c3")}
REFERENCES = "".join(f"@SQ\tSN:{name}\tLN:{CONTIG_SIZE}\n" for name in CONTIGS)
# Clusters of overlapping reads, which straddle some containers and not others.
POSITIONS = [start + 7 * index for start in range(1, 19_000, 500) for index in range(15)]


def make_sam(order="coordinate", positions=POSITIONS):
    mapped = (
        f"{name}r{start}\t0\t{name}\t{start}\t{start % 61}\t40M\t*\t0\t0\t"
        f"{bases[start - 1 : start + 39]}\t{'I' * 40}\n"
        for name, bases in CONTIGS.items()
        for start in positions
    )
    # After the unpaired read, every container boundary lies between two mates.
    unplaced = (
        f"u{(index + 1) // 2}\t{(141, 77)[index % 2] if index else 4}\t*\t0\t0\t*\t*\t0\t0\tAC\tII\n"
        for index in range(len(positions) // 4 * 2 + 1)
    )
    return f"@HD\tVN:1.6\tSO:{order}\n{REFERENCES}" + "".join(mapped) + "".join(unplaced)


def write_cram(sm, name, text, options="version=3.0"):
    output_format = f"cram,seqs_per_slice=50,{options}"
    command = ["view", "--no-PG", "-T", "ref.fa", "-O", output_format, "-o", name]
    sm.tool("samtools", *command, input=text.encode())


def view(sm, path, *options):
    sm.tool("samtools", "quickcheck", "-u", path)
    result = sm.tool("samtools", "view", "--no-PG", "-T", "ref.fa", *options, path, text=True)
    assert not result.stderr
    return result.stdout


@pytest.fixture
def reads(sm, tmp_path):
    need("samtools")
    sm.env["REF_PATH"] = str(tmp_path / "no-references")  # otherwise samtools may download them
    (tmp_path / "ref.fa").write_text("".join(f">{n}\n{bases}\n" for n, bases in CONTIGS.items()))
    write_cram(sm, "reads.cram", make_sam())
    return view(sm, "reads.cram")


@pytest.mark.parametrize(
    ("version", "mode"), [("2.1", ["-n", 5]), ("3.0", ["-l", 500]), ("3.1", ["-C", "6K"])], ids=str
)
def test_parts_are_valid(sm, reads, tmp_path, version, mode):
    write_cram(sm, "reads.cram", make_sam(), f"version={version}")
    with sm.mount(*mode, "--group-by", "none", "reads.cram") as mount:
        assert {part.suffix for part in mount.parts()} == {".cram"}
        assert mode[0] != "-C" or max(part.stat().st_size for part in mount.parts()) <= 6 << 10
        parts = [view(sm, part) for part in mount.parts()]
    assert sum(map(bool, parts)) > 2
    assert mode[0] != "-l" or max(part.count("\n") for part in parts) <= 500
    assert "".join(parts) == reads
    assert (
        sm("cat", *mode[:2], "--group-by", "none", "reads.cram")[:-30]
        == ((tmp_path / "reads.cram").read_bytes()[:-30])
    )


@pytest.mark.parametrize("options", ["multi_seq_per_slice=0", "multi_seq_per_slice=1"])
def test_overlapping_reads_and_unplaced_mates_share_a_split(sm, reads, tmp_path, options):
    write_cram(sm, "reads.cram", make_sam(), options)
    sm("split", "-s", "2K", "reads.cram", "out")
    parts = sorted((tmp_path / "out").glob("*.cram"))
    depths = [sm.tool("samtools", "depth", part).stdout for part in parts]
    assert b"".join(depths) == sm.tool("samtools", "depth", "reads.cram").stdout
    assert options.endswith("1") or sum(map(bool, depths)) > 5
    counts = [sm.tool("samtools", "view", "-c", "-f4", part).stdout for part in parts]
    assert sum(int(count) > 0 for count in counts) == 1


def test_unsorted_file_is_one_group(sm, reads, tmp_path):
    write_cram(sm, "reads.cram", make_sam("unsorted"))
    result = sm.run("split", "-n", 3, "reads.cram", "out", text=True)
    assert "mates" in result.stderr and "--group-by none" in result.stderr
    assert [view(sm, part) for part in sorted(tmp_path.glob("out/*.cram"))] == [reads, "", ""]


@pytest.mark.parametrize(
    "job",
    [
        "splitmount run -n 6 reads.cram -- $filter {}",
        "splitmount run -n 3 --group-by none --output out reads.cram -- $filter; splitmount cat out",
        "cat reads.cram | splitmount run -s 8K - -- $filter",
        "samtools view -b reads.cram | splitmount run -l 700 - -- $filter -O cram,version=2.1",
    ],
)
def test_job_in_splits_equals_unsplit_job(sm, reads, fuse, job):
    sm.shell(f"filter='samtools view -T ref.fa -C -q 30'; {{ {job}; }} > filtered.cram")
    assert view(sm, "filtered.cram") == view(sm, "reads.cram", "-q", 30)
    assert "SO:coordinate" in view(sm, "filtered.cram", "-H")
    sm.tool("samtools", "index", "filtered.cram")


@pytest.mark.parametrize("version", ["2.1", "3.0"])
def test_joined_files_do_not_claim_an_order(sm, reads, version):
    write_cram(sm, "reads.cram", make_sam(), f"version={version}")
    sm.shell("cp reads.cram copy.cram")
    for command in ("cat reads.cram copy.cram", "run reads.cram copy.cram -- cat"):
        sm.shell(f"splitmount {command} > joined.cram")
        assert view(sm, "joined.cram") == reads * 2
        assert "SO:unsorted" in view(sm, "joined.cram", "-H")


def test_outputs_that_do_not_join(sm, reads, tmp_path):
    (tmp_path / "lines.txt").write_text("a\nb\n")
    job = ["run", "-l", 1, "lines.txt", "--", "cat", "{#}.cram"]
    write_cram(sm, "0.cram", make_sam(positions=[1, 9]))
    for options, message in (("version=3.0", b"samtools merge"), ("version=2.1", b"versions")):
        write_cram(sm, "1.cram", make_sam(positions=[5]), options)
        result = sm.run(*job, status=1)
        assert message in result.stderr
        assert b"EOF" not in result.stdout[-38:]


def test_truncation_is_an_error_with_an_offset(sm, reads, tmp_path):
    content = (tmp_path / "reads.cram").read_bytes()
    for size in (40, len(content) // 2, len(content) - 38):
        (tmp_path / "cut.cram").write_bytes(content[:size])
        for job in ("splitmount cat -n 3 cut.cram", "cat cut.cram | splitmount cat -"):
            assert re.search(rb"byte \d+.*truncated", sm.shell(job, status=1).stderr)
