"""Files that a command's ARGs name, and that every split therefore shares."""

import contextlib
import sqlite3
import sys

import pytest

ROWS = b"".join(b"%d\n" % number for number in range(9000))


@pytest.fixture(autouse=True)
def input_file(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/ids.txt").write_bytes(ROWS)


@pytest.mark.parametrize(
    "command",
    [
        ["cat", "in/ids.txt"],
        ["dd", "status=none", "if=./in/ids.txt"],
        ["sh", "-c", "cat <in/ids.txt | cat"],
        ["grep", "-rh", "", "in/"],
    ],
)
def test_unsplit_input_argument_with_unread_stdin_is_an_error(sm, command):
    message = sm.run("run", "-q", "-n", 4, "in", "--", *command, status=1).stderr
    assert b"never read its standard input" in message and b"{}" in message


def test_placeholder_remedy_gives_the_unsplit_result(sm, fuse):
    assert sm("run", "-n", 4, "in", "--", "cat", "{}") == ROWS


def test_input_as_lookup_table_is_accepted(sm):
    script = "NR == FNR { seen[$1]; next } $1 in seen"
    assert sm("run", "-n", 4, "in", "--", "awk", script, "in/ids.txt", "-") == ROWS


def test_command_that_selects_its_own_shard_is_accepted(sm):
    command = ["awk", "-v", "shard={#}", "$1 == shard", "in/ids.txt"]
    assert sm("run", "-n", 3, "in", "--", *command) == b"0\n1\n2\n"


@pytest.mark.parametrize("job_count", [1, 4])
@pytest.mark.parametrize(
    "command",
    [
        ["sort", "-o", "hits.tsv"],
        ["sort", "--output=hits.tsv"],
        ["sh", "-c", "cat >hits.tsv"],
    ],
)
def test_overwritten_argument_file_is_an_error(sm, command, job_count):
    message = sm.run("run", "-q", "-n", 4, "-j", job_count, "in", "--", *command, status=1).stderr
    assert b"hits.tsv" in message and b"{#out}.tsv" in message


def test_output_prefix_remedy_gives_the_unsplit_result(sm):
    sm("run", "-n", 4, "--output", "out", "in", "--", "sort", "-n", "-o", "{#out}.tsv")
    assert sm("cat", "out") == ROWS


def test_appended_log_is_accepted(sm, tmp_path):
    (tmp_path / "all.log").write_bytes(b"start\n")
    assert sm("run", "-n", 8, "-j", 4, "in", "--", "tee", "-a", "all.log") == ROWS
    assert (tmp_path / "all.log").stat().st_size == len(b"start\n" + ROWS)


def test_file_that_one_split_replaces_is_accepted(sm, tmp_path):
    (tmp_path / "first.txt").write_bytes(ROWS)
    script = "if [ $SPLITMOUNT_INDEX = 0 ]; then head -n 1 >first.txt; fi"
    sm("run", "-n", 4, "in", "--", "sh", "-c", script)
    assert (tmp_path / "first.txt").read_bytes() == b"0\n"


def test_sqlite_load_is_accepted(sm, tmp_path):
    script = (
        "import sqlite3, sys\n"
        "with sqlite3.connect(sys.argv[1], timeout=30) as database:\n"
        "    database.execute('create table if not exists t(id)')\n"
        "    database.executemany('insert into t values(?)', ([row] for row in sys.stdin))\n"
    )
    sm("run", "-n", 4, "in", "--", sys.executable, "-c", script, "ids.db")
    with contextlib.closing(sqlite3.connect(tmp_path / "ids.db")) as database:
        assert database.execute("select count(*) from t").fetchone() == (9000,)


def test_literal_braces_beside_the_placeholder_are_an_error(sm):
    command = ["awk", 'NR == 1 { print "{}" }']
    assert b"--no-replace" in sm.run("run", "in", "--", *command, "{}", status=2).stderr
    assert sm("run", "--no-replace", "in", "--", *command) == b"{}\n"
