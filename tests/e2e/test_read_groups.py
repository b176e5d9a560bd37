"""Gathering takes the union of the @RG and @PG lines of SAM, BAM and CRAM headers."""

import random

import pytest
from harness import need

COMMON_LINES = ["@HD\tVN:1.6", "@SQ\tSN:c\tLN:99"]
OUTPUT_FORMATS = {"sam": "sam", "sam.gz": "sam.gz", "bam": "bam", "cram": "cram,no_ref=1"}


@pytest.fixture(autouse=True)
def samtools(sm, tmp_path):
    need("samtools")
    sm.env["REF_PATH"] = str(tmp_path / "no-references")  # otherwise samtools may download them
    (tmp_path / "in").mkdir()
    for name in "abc":
        (tmp_path / "in" / f"{name}.txt").write_text("line\n")


def make_record(group):
    return f"{group}1\t4\t*\t0\t0\t*\t*\t0\t0\tAC\tII\tRG:Z:{group}"


def write_alignments(sm, path, group, lines):
    text = "\n".join([*COMMON_LINES, *lines, make_record(group), ""])
    output_format = OUTPUT_FORMATS[path.partition(".")[2]]
    sm.tool(
        "samtools", "view", "--no-PG", "-h", "-O", output_format, "-o", path, input=text.encode()
    )


def view_lines(sm, content):
    result = sm.tool("samtools", "view", "--no-PG", "-h", input=content)
    assert not result.stderr
    return result.stdout.decode().splitlines()


def list_jobs(extension):
    """Returns the commands that see all the headers of the files a, b and c first."""
    return [
        f"splitmount cat ?.{extension}",
        f"splitmount run ?.{extension} -- cat",
        f"splitmount run in -- cat {{#name}}.{extension}",
        f"splitmount run --output out in -- cat {{#name}}.{extension}; splitmount cat out",
    ]


@pytest.mark.parametrize("extension", ["sam", "sam.gz", "bam"])
def test_header_has_the_union(sm, extension):
    lines = {
        "a": ["@PG\tID:x\tPN:x\tCL:x a", "@RG\tID:a\tSM:1", "@CO\tfirst"],
        "b": ["@RG\tID:b", "@RG\tSM:1\tID:a", "@PG\tID:x\tPN:x\tCL:x b", "@PG\tID:y\tPP:x"],
        "c": ["@RG\tID:c", "@RG\tID:b", "@CO\tlast"],
    }
    for name in "abc":
        write_alignments(sm, f"{name}.{extension}", name, lines[name])
    expected = [*COMMON_LINES, *lines["a"][:2], "@RG\tID:b", "@RG\tID:c", "@PG\tID:y\tPP:x"]
    expected += ["@CO\tfirst", *map(make_record, "abc")]
    for job in list_jobs(extension):
        assert view_lines(sm, sm.shell(job).stdout) == expected, job


def test_cram_read_groups_keep_their_indexes(sm):
    groups = [f"@RG\tID:{name}" for name in "abc"]
    for index, name in enumerate("abc"):
        write_alignments(sm, f"{name}.cram", name, groups[: index + 1])
    for job in list_jobs("cram"):
        assert view_lines(sm, sm.shell(job).stdout)[2:] == [*groups, *map(make_record, "abc")]
    write_alignments(sm, "b.cram", "b", groups[1:2])
    for job in list_jobs("cram")[:3]:
        assert b"refer to @RG lines by index" in sm.shell(job, status=1).stderr


@pytest.mark.parametrize("line", ["@RG\tID:a\tSM:{}", "@PG\tID:a\tPN:{}"])
def test_one_id_with_two_meanings_is_an_error(sm, line):
    for name, value in zip("abc", "112"):
        write_alignments(sm, f"{name}.sam", name, [line.format(value)])
    for job in list_jobs("sam"):
        assert b"one ID has two meanings" in sm.shell(job, status=1).stderr


def test_new_read_group_after_the_header_names_a_remedy(sm):
    for index, name in enumerate("abc"):
        write_alignments(sm, f"{index}.bam", name, [f"@RG\tID:{name}"])
    job = ["in", "--", "cat", "{#}.bam"]
    assert b"splitmount cat DIR" in sm.run("run", *job, status=1).stderr
    sm("run", "--output", "out", *job)
    assert view_lines(sm, sm("cat", "out"))[2:5] == [f"@RG\tID:{name}" for name in "abc"]


def test_other_outputs_are_not_held_back(sm, tmp_path):
    script = 'echo "$0"; while [ ! -e seen ]; do sleep 0.01; done'
    process = sm.start("run", "in", "--", "sh", "-c", script, "{#name}")
    assert process.stdout.readline() == b"a\n"
    (tmp_path / "seen").touch()
    assert process.communicate()[0] == b"b\nc\n"
    assert sm("run", "in", "--", "printf", "@CO {#name}\\n") == b"@CO a\n@CO b\n@CO c\n"


def test_failed_job_prints_held_outputs_without_an_eof_block(sm):
    write_alignments(sm, "a.bam", "a", ["@RG\tID:a"])
    result = sm.run("run", "-j1", "in", "--", "cat", "{#name}.bam", status=1)
    viewed = sm.tool("samtools", "view", input=result.stdout, status=None)
    assert viewed.stdout.decode().splitlines() == [make_record("a")]
    assert b"EOF marker is absent" in viewed.stderr


def test_bwa_with_a_read_group_for_each_sample(sm, fuse, tmp_path):
    need("bwa")
    bases = "".join(random.Random(1).choices("ACGT", k=2000))
    (tmp_path / "ref.fa").write_text(f">c\n{bases}\n")
    (tmp_path / "reads").mkdir()
    for sample in ("s1", "s2"):
        for mate in (1, 2):
            (tmp_path / "reads" / f"{sample}_R{mate}.fq").write_text(
                f"@{sample}\n{bases[mate * 200 :][:60]}\n+\n{'I' * 60}\n"
            )
    sm.tool("bwa", "index", "ref.fa")
    command = ["bwa", "mem", "-R", r"@RG\tID:{#name}\tSM:{#name}", "ref.fa", "{R1}", "{R2}"]
    result = sm.run("run", "--paired", "reads", "--", *command)
    lines = view_lines(sm, result.stdout)
    assert b"; 2 samples;" in result.stderr
    assert lines[1:3] == ["@RG\tID:s1\tSM:s1", "@RG\tID:s2\tSM:s2"]
    assert [line.split("\t")[0] for line in lines[3:]] == ["@PG", "s1", "s1", "s2", "s2"]
