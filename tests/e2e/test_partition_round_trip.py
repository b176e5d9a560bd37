"""Reading and replacing the directories that --partition-by writes."""

import json

import pytest
from test_partitions import read_parts

HEADER = "id,country,dt\n"
COUNTRIES = ["BR", "a/b", "", "null", "a+b %41"]
ROWS = [f"{index},{COUNTRIES[index % 5]},d{index % 2}\n" for index in range(20)]
RECORDS = [
    json.dumps({"id": index, "country": COUNTRIES[index % 5] or None, "dt": f"d{index % 2}"}) + "\n"
    for index in range(20)
]


def get_sorted_lines(output):
    return sorted(output.decode().splitlines(keepends=True))


@pytest.mark.parametrize(
    ("name", "lines"), [("in.csv", [HEADER, *ROWS]), ("in.jsonl", RECORDS)], ids=["csv", "jsonl"]
)
def test_partitions_whose_columns_are_in_the_records_can_be_mixed(sm, tmp_path, name, lines):
    (tmp_path / name).write_text("".join(lines))
    sm("split", "--partition-by", "country,dt", name, "lake")
    sm("run", "lake", "--output", "copy", "--", "cat")
    for command in (
        "cat lake",
        "cat copy",
        "run lake -- cat",
        "cat --sample 20 lake",
        "cat --shuffle lake",
        "cat --partition-by id lake",
    ):
        assert get_sorted_lines(sm(*command.split())) == sorted(lines), command
    sm("split", "--weights", "a=1,b=1", "lake", "sets")
    extension = name.split(".")[1]
    assert list(read_parts(tmp_path / "sets")) == [f"{n}/part-00000.{extension}" for n in "ab"]


def test_partitions_of_a_log_can_be_mixed(sm, tmp_path):
    (tmp_path / "in.log").write_text("1 a\n2 b\n1 c\n")
    sm("split", "--partition-by", r"~^(?<day>\S+)", "in.log", "lake")
    assert sm("cat", "lake") == b"1 a\n1 c\n2 b\n"
    sm("run", "--partition-by", r"~^(?<day>\S+)", "in.log", "--output", "counts", "--", "wc", "-l")
    assert b"would mix" in sm.run("cat", "counts", status=1).stderr


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [
        ("a.jsonl", '{"dt":1}\n', '{"dt":2}\n{"n":2}\n'),
        ("a.csv", "n,dt\n5,1\n", "n,dt\n6,3\n"),
    ],
    ids=["missing", "different"],
)
def test_a_record_without_its_partition_value_is_not_mixed(sm, tmp_path, name, first, second):
    for day, content in ((1, first), (2, second)):
        (tmp_path / f"lake/dt={day}").mkdir(parents=True)
        (tmp_path / f"lake/dt={day}" / name).write_text(content)
    sm("split", "lake", "copy")
    for command in ("cat lake", "cat copy", "cat --shuffle lake"):
        assert b"would mix" in sm.run(*command.split(), status=1).stderr


def test_a_group_cannot_span_partitions(sm, tmp_path):
    (tmp_path / "in.csv").write_text("user,dt\na,1\na,1\nb,1\nb,2\n")
    words = ["split", "--partition-by", "dt", "in.csv", "out", "--group-by"]
    assert b"add those columns to --group-by" in sm.run(*words, "user", status=1).stderr
    sm(*words, "user,dt")
    assert read_parts(tmp_path / "out")["dt=2/part-00000.csv"] == b"user,dt\nb,2\n"


def test_batches_of_commands_survive_a_failure_and_replace_old_parts(sm, tmp_path):
    count = 1000  # enough to be committed in batches
    (tmp_path / "in.csv").write_text("k,n\n" + "".join(f"{n},0\n" for n in range(count)))
    sm("split", "--partition-by", "n", "in.csv", "out")
    old_parts = read_parts(tmp_path / "out")
    script = 'test "$SPLITMOUNT_PARTITION" != "$FAILING" && echo "$SPLITMOUNT_PARTITION"'
    command = "splitmount run --overwrite --resume --partition-by k in.csv --output out"
    sm.shell(f"! FAILING=k=999 {command} -- sh -c '{script}'")
    assert read_parts(tmp_path / "out") == old_parts
    # Split k=0 would now fail, unless its pending part is reused.
    sm.shell(f"FAILING=k=0 {command} -- sh -c '{script}'")
    assert read_parts(tmp_path / "out") == {
        f"k={n}/part-00000": f"k={n}\n".encode() for n in range(count)
    }
    assert not list(tmp_path.glob("out/.splitmount/p[ae]*"))


def test_overwrite_keeps_directories_whose_content_was_not_recorded(sm, tmp_path):
    (tmp_path / "in.txt").write_text("a\n")
    sm("run", "in.txt", "--output", "out", "--", "sh", "-c", "mkdir {#out}; cat > {#out}/a")
    job = tmp_path / "out/.splitmount/job"
    job.write_text(job.read_text().replace("output 3\nrules 3\n", "output 2\n"))
    (tmp_path / "out/part-00000/notes").write_text("mine")
    assert b"no record" in sm.run("split", "--overwrite", "in.txt", "out", status=1).stderr
    assert (tmp_path / "out/part-00000/notes").read_text() == "mine"


def test_update_refuses_only_even_with_nothing_to_do(sm, tmp_path):
    (tmp_path / "in.txt").write_text("a\nb\n")
    words = ["split", "--update", "-l", "1", "in.txt", "out"]
    sm(*words)
    assert b"drop --only" in sm.run(*words, "--only", "0", status=2).stderr


@pytest.mark.parametrize("options", ["--overwrite", "--overwrite --update --prune"])
def test_a_job_never_replaces_its_own_input(sm, tmp_path, options):
    (tmp_path / "in.csv").write_text("".join([HEADER, *ROWS]))
    sm("split", "-n", 2, "in.csv", "out")
    parts = read_parts(tmp_path / "out")
    arguments = ["run", "out", "--output", "out/", *options.split(), "--", "head", "-2"]
    assert "is an input inside out/" in sm.run(*arguments, status=2, text=True).stderr
    assert read_parts(tmp_path / "out") == parts
    sm("run", "out", "--output", "output", *options.split(), "--", "cat")
