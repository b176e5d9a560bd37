"""Real files with real names: `split`, --name, {#out}, and reading them back."""

import gzip
import os
import random
import time

import pytest

from harness import need, wait_until

HEADER = b"id,text\n"
ROWS = [b'%d,"a\nb"\n' % number for number in range(6)]
TABLE = HEADER + b"".join(ROWS)


@pytest.fixture(autouse=True)
def six_rows(tmp_path):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(TABLE))


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def listing(directory):
    return sorted(name for name in os.listdir(directory) if name != ".splitmount")


def drafts(directory):
    return list(directory.glob(".splitmount/part-*"))


def write_reads(directory, sample, mates=("R1", "R2"), count=40):
    directory.mkdir(exist_ok=True)
    for mate in mates:
        reads = "".join(f"@{sample}{i} {mate}\nACGTACGT\n+\nIIIIIIII\n" for i in range(count))
        (directory / f"{sample}_{mate}.fq.gz").write_bytes(gzip.compress(reads.encode()))


def test_each_file_stands_alone(sm, out):
    sm("split", "-l2", "t.csv.gz", "out", umask=0o027)
    assert listing(out) == ["_SUCCESS", "part-00000.csv", "part-00001.csv", "part-00002.csv"]
    assert (out / "part-00001.csv").read_bytes() == HEADER + ROWS[2] + ROWS[3]
    assert (out / "part-00001.csv").stat().st_mode & 0o777 == 0o640
    assert sm("cat", "out") == TABLE
    assert drafts(out) == []


@pytest.mark.parametrize(("extension", "tool"), [("gz", "gzip"), ("gz", "bgzip"), ("zst", "zstd")])
def test_the_name_chooses_the_compression(sm, out, tmp_path, extension, tool):
    need(tool)
    chance = random.Random(1)
    noise = bytes(chance.choices(range(14, 256), k=200_000))
    data = b"first\n" * 2000 + noise + b"\n" + b"".join(b"%d\n" % i for i in range(900_000))
    (tmp_path / "a.log").write_bytes(data)
    (tmp_path / "b.log").write_bytes(b"")
    sm("split", "--name", "{#name}." + extension, "a.log", "b.log", "out")
    decoded = [sm.tool(tool, "-dc", f"out/{name}.{extension}") for name in "ab"]
    assert [(result.stdout, result.stderr) for result in decoded] == [(data, b""), (b"", b"")]
    assert sm("cat", "-n3", f"out/a.{extension}") == sm("cat", "out") == data


def test_tabix_indexes_what_split_compresses(sm, tmp_path):
    need("tabix")
    (tmp_path / "a.bed").write_text("".join(f"chr1\t{i}\t{i + 1}\n" for i in range(50_000)))
    sm("split", "-n2", "--name", "{#}.bed.gz", "a.bed", "out")
    assert sm.shell("tabix out/1.bed.gz; tabix out/1.bed.gz chr1:40001-40001").stdout == (
        b"chr1\t40000\t40001\n"
    )


def test_tasks_share_a_split_and_resume_it(sm, out):
    job = ["split", "-l1", "--name", "t{#}.csv", "--resume", "t.csv.gz", "out"]
    tasks = [sm.start(*job, "--only", only) for only in ("0::2", "0::2", "1", "5-")]
    assert [task.wait(30) for task in tasks] == [0] * 4
    assert b"not finished" in sm.run("cat", "out", status=1).stderr
    assert sm("cat", "out/*") == TABLE.replace(ROWS[3], b"")
    sm(*job)
    (out / "t4.csv").unlink()
    assert b"t4.csv is missing" in sm.run("cat", "out", status=1).stderr
    kept = (out / "t0.csv").stat().st_ino
    sm(*job)
    assert (sm("cat", "out"), (out / "t0.csv").stat().st_ino) == (TABLE, kept)
    assert b"--name" in sm.run(*job, "--name", "u{#}.csv", status=1).stderr


def test_an_unfinished_output_is_no_input_at_any_depth(sm):
    sm("split", "-l1", "--only", 0, "t.csv.gz", "all/out")
    for job in (["cat", "all"], ["plan", "all/out"], ["run", "all/*", "--", "cat"]):
        assert b"all/out: is the output of a job" in sm.run(*job, status=1).stderr


def test_parts_are_read_back_in_split_order_not_by_name(sm, tmp_path):
    data = b"".join(b"%d\n" % number for number in range(12))
    (tmp_path / "f").write_bytes(data)
    sm("split", "-l1", "--name", "{#}", "f", "out")
    assert sm("cat", "out") == data


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("all.csv", b"two splits"),
        ("{#name}.csv", b"two splits"),
        ("../{#}", b"inside"),
        ("a/.{#}", b"hide"),
        ("_{#}", b"hide"),
        ("{name}-{#}", b"'{name}'"),
        ("{#key}", b"--key"),
        ("{#}.csv.xz", b".gz and .zst"),
        ("x" * 255 + "{#}", b"too long"),
    ],
)
def test_a_bad_name_is_refused_before_anything_is_written(sm, out, name, cause):
    assert cause in sm.run("split", "-l1", "--name", name, "t.csv.gz", "out", status=2).stderr
    assert not out.exists()


def test_a_files_name_stays_text(sm, out, tmp_path):
    names = ["_SUCCESS", "%5FSUCCESS", "a\nb", "$(touch x) {#}"]
    (tmp_path / "in").mkdir()
    for name in names:
        (tmp_path / "in" / f"{name}.log").write_text("1\n")
    script = 'printf "%s|%s" "$SPLITMOUNT_NAME" "$0"'
    sm("run", "--hidden", "in", "--output=out", "--name={#name}", "--", "sh", "-c", script, "{#name}")
    escaped = ["%5FSUCCESS", "%255FSUCCESS", "a%0Ab", "$(touch x) {#}"]
    assert listing(out) == sorted(["_SUCCESS", *escaped])
    assert [(out / name).read_text() for name in escaped] == [f"{name}|{name}" for name in names]


def test_a_split_of_several_files_has_no_name(sm, tmp_path):
    for name in "ab":
        (tmp_path / name).write_text("1\n")
    job = ["run", "--combine", "a", "b", "--"]
    assert b"--per-file" in sm.run(*job, "echo", "{#name}", status=2).stderr
    assert b"SPLITMOUNT_NAME" not in sm(*job, "env", env={"SPLITMOUNT_NAME": "outer"})


def test_names_that_collide_across_tasks_stop_the_later_one(sm, out):
    job = ["split", "-l3", "--name", "{#name}.csv", "--resume", "t.csv.gz", "out", "--only"]
    sm(*job, 0)
    first = (out / "t.csv").read_bytes()
    assert b"two splits the name 't.csv'" in sm.run(*job, 1, status=2).stderr
    sm(*job, 0)
    assert (listing(out), (out / "t.csv").read_bytes()) == (["t.csv"], first)


def test_files_that_two_commands_make_deny_success(sm, out):
    script = "touch $(dirname {#out})/same"
    result = sm.run("run", "-l3", "t.csv.gz", "--output", out, "--", "sh", "-c", script, status=1)
    assert b"two splits made same" in result.stderr and "_SUCCESS" not in listing(out)


@pytest.mark.parametrize("job", [["split", "t.csv.gz", "up/o"], ["run", "t.csv.gz", "--output", "up/o", "--", "cat"]])
def test_a_directory_that_has_lost_a_part_is_no_input(sm, tmp_path, job):
    (tmp_path / "up").mkdir()
    sm(job[0], "-l3", *job[1:])
    next((tmp_path / "up/o").glob("part-00001*")).unlink()
    for reader in (["cat", "up/o"], ["cat", "-n2", "up/o"], ["run", "up", "--", "cat"]):
        assert b"is missing" in sm.run(*reader, status=1).stderr
    assert sm("cat", "up/o/*") == HEADER + b"".join(ROWS[:3])


def test_skip_empty_knows_blank_lines_and_formats_with_no_record_views(sm, tmp_path):
    need("samtools")
    for name in ("a.jsonl", "a.txt"):
        (tmp_path / name).write_bytes(b"\n\n")
    assert sm("run", "--skip-empty", "a.jsonl", "a.txt", "--", "echo", "{#}") == b"1\n"
    sm.shell(r"printf 'r\t4\t*\t0\t0\t*\t*\t0\t0\tA\tI\n' | samtools view -b > a.bam")
    assert sm("run", "--skip-empty", "-n9", "a.bam", "--", "samtools", "view", "-c") == b"1\n"


def test_skip_empty_keeps_lines_that_are_too_long_to_be_records(sm, tmp_path):
    (tmp_path / "f").write_bytes(b"a long line\n")
    assert sm("run", "--skip-empty", "--max-line-length=3", "f", "--", "cat") == b"a long line\n"


def test_skip_empty(sm, out, tmp_path):
    sm("split", "-n9", "--by=records", "--skip-empty", "t.csv.gz", "out")
    assert sorted(path.read_bytes() for path in out.glob("part-*")) == [HEADER + r for r in ROWS]
    assert sm("cat", "out") == TABLE
    assert sm("run", "-n9", "--by=records", "--skip-empty", "t.csv.gz", "--", "echo") == b"\n" * 6


def test_a_full_disk_leaves_no_part(sm, out, tmp_path):
    (tmp_path / "f").write_bytes(b"line\n" * 100_000)
    assert b"too large" in sm.shell("ulimit -f 100; splitmount split f out", status=1).stderr
    assert (listing(out), drafts(out)) == ([], [])


def test_split_writes_each_mate(sm, out, tmp_path):
    write_reads(tmp_path / "run", "s")
    sm("split", "--paired", "-n2", "--name", "{#name}.{#}.fq.gz", "run", "out")
    assert listing(out) == ["_SUCCESS", *(f"s.{i}_R{mate}.fq.gz" for i in "01" for mate in "12")]
    assert b"--paired" in sm.run("cat", "out", status=2).stderr
    assert sm("cat", "--paired", "out") == sm("cat", "--paired", "run")
    assert sm("cat", "--include", "*_R2.fq.gz", "out") == sm("cat", "run/s_R2.fq.gz")


def test_further_mates(sm, fuse, tmp_path):
    write_reads(tmp_path / "run", "s", ("R1", "R2", "I1"))
    job = ["run", "--paired", "-n3", "run", "--"]
    assert sm(*job, "cat", "{I1}") == sm("cat", "run/s_I1.fq.gz")
    assert sm("cat", "--paired", "--mate=I1", "run") == sm("cat", "run/s_I1.fq.gz")
    assert b"I1 is left out" in sm.run(*job, "cat").stderr
    assert b"{I2}" in sm.run(*job, "cat", "{I2}", status=2).stderr
    assert sm("run", "t.csv.gz", "--", "echo", "{I1}") == b"{I1}\n"


def test_cutadapt_trims_each_sample(sm, fuse, out, tmp_path):
    need("cutadapt")
    for sample in ("liver", "lung"):
        write_reads(tmp_path / "run", sample)
    sm.shell(
        "splitmount run --paired --per-file -n 2 run/ --output out --name '{#name}.{##}' -- "
        "cutadapt -o {#out}_R1.fq.gz -p {#out}_R2.fq.gz {R1} {R2}"
    )
    assert len(listing(out)) == 1 + 4 * 3
    assert sm("cat", "out/lung.*_R2.fq.gz") == sm("cat", "run/lung_R2.fq.gz")


def test_files_under_the_prefix_appear_only_after_success(sm, out, tmp_path):
    script = "cat > {#out}.csv; mkdir {#out}.d; touch {#out}.d/f; [ {#} = 0 -o -e mended ]"
    job = ["run", "-l3", "t.csv.gz", "--output", "out", "--resume", "--", "sh", "-c", script]
    sm(*job, status=1)
    assert (listing(out), drafts(out)) == (["part-00000.csv", "part-00000.d"], [])
    (tmp_path / "mended").touch()
    (out / "part-00000.csv").unlink()
    sm(*job)
    assert listing(out) == ["_SUCCESS", *(f"part-0000{i}.{e}" for i in "01" for e in ("csv", "d"))]
    assert sm("cat", "out/*.csv") == TABLE


def test_the_prefix_alone_may_be_the_part(sm):
    job = ["run", "-l3", "t.csv.gz", "--output"]
    sm(*job, "out", "--", "sh", "-c", "cat > {#out}")
    assert sm("cat", "out") == TABLE
    assert b"{#out}.txt" in sm.run(*job, "both", "--", "tee", "{#out}", status=1).stderr
    assert b"--output" in sm.run("run", "t.csv.gz", "--", "tee", "{#out}", status=2).stderr


def test_kill_9_leaves_only_whole_files(sm, out, tmp_path):
    chance = random.Random(1)
    contents = [b"%x\n" % chance.getrandbits(200) * 2000 for _ in range(30)]
    (tmp_path / "f").write_bytes(b"".join(contents))
    job = ["run", "-l2000", "f", "--output=out", "--name={#}", "--resume"]
    job += ["--", "tee", "{#out}.a", "{#out}.b"]
    for enough in range(0, 90, 15):
        process = sm.start(*job)
        assert wait_until(lambda: out.exists() and len(listing(out)) >= enough)
        time.sleep(chance.uniform(0, 0.005))
        process.kill()
        process.wait()
        assert all(path.read_bytes() == contents[int(path.stem)] for path in out.glob("[0-9]*"))
    sm(*job)
    assert (len(listing(out)), drafts(out)) == (91, [])


def test_files_go_when_the_checksum_fails(sm, out, tmp_path):
    stored = bytearray(gzip.compress(random.Random(1).randbytes(6_000_000).hex("\n", 32).encode(), 0))
    stored[-6] ^= 1
    (tmp_path / "a.gz").write_bytes(stored)
    assert b"corrupt input" in sm.run("split", "-n4", "-j1", "a.gz", "out", status=1).stderr
    assert listing(out) == []
