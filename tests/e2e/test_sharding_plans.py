"""What spreads a job over machines: --only, saved plans, descriptions and hosts."""

import json
import os
import shutil

import pytest

from sharding import make_sample, pieces, refusal, splits, write


@pytest.fixture(params=["", ".gz"])
def job(request, sm, tmp_path):
    """Saves the plan `job`, and returns its splits' data."""
    make_sample(tmp_path, ".csv", request.param, [40, 25])
    sm("plan", "-n", 5, "--save", "job", "in")
    return splits(sm, "-n", 5, "in")


def first_file(directory):
    return min((directory / "in").iterdir())


@pytest.mark.parametrize(
    "only, indexes", [("3", [3]), ("0-2,7", [0, 1, 2, 7]), ("9,1,1-2", [1, 2, 9]), ("00008", [8])]
)
def test_only_keeps_the_whole_jobs_numbers(sm, tmp_path, only, indexes):
    write(tmp_path, {"f.csv": b"h\n" + b"".join(b"%d\n" % n for n in range(10))})
    args = ["-l", 1, "--only", only, "f.csv"]
    assert [piece.index for piece in pieces(sm, *args)] == indexes
    assert sm("cat", *args) == b"h\n" + b"".join(b"%d\n" % n for n in indexes)
    script = "echo $SPLITMOUNT_INDEX/$SPLITMOUNT_COUNT"
    output = sm("run", *args, "--", "sh", "-c", script, text=True)
    assert output.split() == [f"{index}/10" for index in indexes]


def test_only_past_the_last_split_is_an_error(sm, tmp_path):
    write(tmp_path, {"f": b"a\nb\n"})
    result = sm.run("cat", "-n", 2, "--only", "1-2", "f", status=None)
    assert result.returncode in (1, 2) and result.stdout == b""


def test_a_saved_plan_ignores_new_files_and_the_current_directory(sm, job, tmp_path):
    write(tmp_path, {"in/added.csv": b"id,note\n0,new\n"})
    assert splits(sm, "--plan", "job") == job
    assert sm("cat", "--plan", tmp_path / "job", "--only", 3, cwd="/") == job[3]
    assert [part.read_bytes() for part in sm.mount("--plan", "job").parts()] == job


def test_a_saved_plan_survives_new_inodes_as_on_another_node(sm, job, tmp_path):
    (tmp_path / "in").rename(tmp_path / "old")
    shutil.copytree(tmp_path / "old", tmp_path / "in")
    assert splits(sm, "--plan", "job", "--cache-dir", "other") == job


def test_an_append_leaves_a_saved_plan_as_it_was(sm, job, tmp_path):
    path = first_file(tmp_path)
    path.write_bytes(path.read_bytes() * 2)
    assert splits(sm, "--growing", "--plan", "job") == job


CHANGES = {
    "rewritten": lambda path: path.write_bytes(path.read_bytes()[:-3] + b"???"),
    "truncated": lambda path: os.truncate(path, 50),
    "deleted": os.unlink,
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_source_is_refused_by_the_splits_that_need_it(sm, job, tmp_path, change):
    path = first_file(tmp_path)
    CHANGES[change](path)
    assert path.name in sm.run("cat", "--plan", "job", "--only", 0, status=1, text=True).stderr
    assert sm("cat", "--plan", "job", "--only", 4) == job[4]


def test_a_saved_plan_pins_the_options(sm, tmp_path):
    write(tmp_path, {"f.txt": b"h\xff;a=1\xff;b=2\xff;c=3"})
    options = ["--record-delimiter", r"\xff;", "--header", 1, "-l", 2]
    sm("plan", *options, "--save", "job", "f.txt")
    assert splits(sm, "--plan", "job") == [b"h\xff;a=1\xff;b=2\xff;", b"h\xff;c=3"]
    assert refusal(sm, "cat", "--plan", "job", "-l", 1, status=2)
    assert refusal(sm, "cat", "--plan", "job", "f.txt", status=2)


def test_a_saved_plan_keeps_odd_file_names(sm, tmp_path):
    name = os.fsdecode(b'in/-a "b"\t\\n\n\xff')
    write(tmp_path, {name: b"x\n"})
    sm("plan", "--save", "job", "in")
    assert sm("cat", "--plan", "job") == b"x\n"
    assert sm("plan", "--plan", "job") == sm("plan", "in")


def test_a_spoilt_plan_is_refused(sm, job, tmp_path):
    saved = (tmp_path / "job").read_bytes()
    future = saved.replace(b'"version":2', b'"version":99')
    without_last_line = saved[: saved.rstrip().rfind(b"\n") + 1]
    for spoilt in (b"", b"not a plan\n", saved[:-9], without_last_line, future):
        (tmp_path / "spoilt").write_bytes(spoilt)
        assert "spoilt" in refusal(sm, "cat", "--plan", "spoilt")


def test_info_json_of_a_mount_opens_its_split(sm, job, tmp_path):
    with sm.mount("--plan", "job") as mount:
        lines = [(split / "info.json").read_bytes() for split in mount.splits()]
    assert lines == sm("plan", "--json", "-n", 5, "in").splitlines(keepends=True)
    (tmp_path / "two").write_bytes(lines[1] + lines[4])
    assert splits(sm, "--plan", "two") == [job[1], job[4]]
    assert sm("cat", "--plan", "/dev/stdin", input=lines[3]) == job[3]


def test_hosts_are_those_of_the_block_that_holds_the_start(sm, tmp_path):
    write(tmp_path, {"in/a": b"\n" * 300, "in/b": b"\n" * 10})
    blocks = "in/a\t160\t140\tn3\nin/a\t0\t160\tn1,n2\nin/other\t0\t9\tn4\n"
    (tmp_path / "blocks.tsv").write_text(blocks)
    assert {piece.hosts for piece in pieces(sm, "-s", 80, "in")} == {"localhost"}

    expected = ["n1,n2", "n1,n2", "n3", "n3", "localhost"]
    plan = pieces(sm, "-s", 80, "--locations", "blocks.tsv", "--save", "job", "in")
    assert [piece.hosts for piece in plan] == expected
    (tmp_path / "blocks.tsv").unlink()
    lines = sm("plan", "--json", "--plan", "job").splitlines()
    assert [",".join(json.loads(line)["hosts"]) for line in lines] == expected


@pytest.mark.parametrize(
    "blocks",
    [
        "{directory}/f\t0\t2\tn1\n",
        "./f\t0\t2\tn1",
        "\ufeffpath\toffset\tlength\thosts\r\n\r\nf\t0\t2\tn1\r\n",
    ],
    ids=["absolute", "dotted", "from a spreadsheet"],
)
def test_a_block_map_as_people_save_it(sm, tmp_path, blocks):
    write(tmp_path, {"f": b"a\n", "blocks.tsv": blocks.format(directory=tmp_path).encode()})
    assert pieces(sm, "--locations", "blocks.tsv", "f")[0].hosts == "n1"


@pytest.mark.parametrize("row", ["f\t0\t2", "f\tzero\t2\tn1", "f\t0\t-2\tn1"])
def test_a_bad_block_map_names_the_line(sm, tmp_path, row):
    write(tmp_path, {"f": b"a\n", "blocks.tsv": f"f\t0\t1\tn1\n{row}\n".encode()})
    message = refusal(sm, "plan", "--locations", "blocks.tsv", "f")
    assert "blocks.tsv" in message and "2" in message
