"""Which files a job reads, and in which order."""

import os
import socket

import pytest

from harness import need

TREE = """
    B.log a.log a.txt sub/c.log sub/deep/d.txt z.log é.log
    .dot _SUCCESS _tmp/e.log sub/.f.log
""".split()
VISIBLE = TREE[:7]


@pytest.fixture
def tree(tmp_path):
    """in/ holds TREE, each file one line with its own name."""
    for name in reversed(TREE):
        path = tmp_path / "in" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(name + "\n")
    return tmp_path / "in"


def read(sm, *args):
    return sm("cat", *args, text=True).splitlines()


def test_listing_is_recursive_sorted_and_without_hidden_names(sm, tree):
    rows = sm("plan", "in", text=True).splitlines()[1:]
    assert [row.split("\t")[1] for row in rows] == ["in/" + name for name in VISIBLE]
    assert read(sm, "in/") == read(sm, tree) == VISIBLE


@pytest.mark.parametrize(
    "args, expected",
    [
        (["--hidden", "in"], sorted(TREE)),
        (["in/_SUCCESS"], ["_SUCCESS"]),
        (["in/_tmp"], ["_tmp/e.log"]),
        (["in/*.log"], ["B.log", "a.log", "z.log", "é.log"]),
        (["in/*"], VISIBLE),
        (["in/[ab].???"], ["a.log", "a.txt"]),
        (["in/{a,z}.log"], ["a.log", "z.log"]),
        (["in/s*"], ["sub/c.log", "sub/deep/d.txt"]),
        (["in/s*/*/*.txt"], ["sub/deep/d.txt"]),
        (["--include", "*.txt", "in"], ["a.txt", "sub/deep/d.txt"]),
        (["--include", "a.*", "--include", "c.*", "in"], ["a.log", "a.txt", "sub/c.log"]),
        (["--exclude", "*.log", "in"], ["a.txt", "sub/deep/d.txt"]),
        (["--exclude", "sub", "in"], ["B.log", "a.log", "a.txt", "z.log", "é.log"]),
        (["--include", "*.txt", "--exclude", "a*", "in"], ["sub/deep/d.txt"]),
        (["--include", "sub/*.log", "in"], ["sub/c.log"]),
        (["--hidden", "--include", "*e.log", "in"], ["_tmp/e.log"]),
    ],
    ids=lambda words: " ".join(words)[:40],
)
def test_choosing_files(sm, tree, args, expected):
    assert read(sm, *args) == expected


def test_the_current_directory_is_no_hidden_name(sm, tree):
    assert sm("cat", ".", cwd=tree, text=True).splitlines() == VISIBLE
    assert sm("cat", "..", cwd=tree / "sub", text=True).splitlines() == VISIBLE


def test_a_name_that_looks_like_a_glob_is_taken_as_it_is(sm, tmp_path):
    (tmp_path / "a[1].log").write_text("bracketed\n")
    (tmp_path / "a1.log").write_text("plain\n")
    assert read(sm, "a[1].log") == ["bracketed"]


def test_overlapping_inputs_give_each_record_once(sm, tree):
    assert sorted(read(sm, "in", "in/a.log", "in/sub")) == VISIBLE


@pytest.mark.parametrize("name", ["missing", "in/*.none"])
def test_an_input_that_finds_nothing_is_an_error(sm, tree, name):
    result = sm.run("cat", "in", name, status=1, text=True)
    assert name in result.stderr and result.stdout == ""


def test_links_to_files_and_directories_are_followed(sm, tree, tmp_path):
    (tmp_path / "staged").mkdir()
    (tmp_path / "staged/1.log").symlink_to("../in/z.log")
    (tmp_path / "staged/2").symlink_to(tree / "sub")
    assert read(sm, "staged") == ["z.log", "sub/c.log", "sub/deep/d.txt"]
    assert "staged/1.log" in sm.run("cat", "--confine", "staged", status=1, text=True).stderr


def test_broken_links_make_one_error_that_lists_them(sm, tree):
    links = {"dangling": "nowhere", "itself": "itself", "sub/upward": ".."}
    for name, target in links.items():
        (tree / name).symlink_to(target)
    result = sm.run("cat", "in", status=1, text=True)
    assert result.stdout == ""
    assert all(word in result.stderr for word in [*links, "--skip-unreadable"])

    result = sm.run("cat", "--skip-unreadable", "in", text=True)
    assert result.stdout.splitlines() == VISIBLE
    assert "dangling" in result.stderr


def test_a_broken_link_that_is_left_out_anyway_is_no_error(sm, tree):
    (tree / ".#a.log").symlink_to("editor@host.123")
    (tree / "old.bak").symlink_to("nowhere")
    assert read(sm, "--exclude", "*.bak", "in") == VISIBLE
    assert read(sm, "--include", "*.txt", "in") == ["a.txt", "sub/deep/d.txt"]


def test_unreadable_files_make_one_error_that_lists_them(sm, tree):
    command = [sm.binary, "cat", "in"]
    if os.geteuid() == 0:
        need("setpriv")
        command[:0] = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
    (tree / "a.txt").chmod(0)
    (tree / "sub/deep").chmod(0)
    refused = sm.tool(*command, status=1, text=True)
    skipped = sm.tool(*command, "--skip-unreadable", text=True)
    (tree / "sub/deep").chmod(0o755)

    assert refused.stdout == ""
    assert all(word in refused.stderr for word in ["a.txt", "sub/deep", "--skip-unreadable"])
    assert skipped.stdout.splitlines() == [name for name in VISIBLE if name.endswith(".log")]


def test_pipes_and_sockets_in_a_directory_are_skipped_with_a_notice(sm, tree, monkeypatch):
    os.mkfifo(tree / "fifo")
    monkeypatch.chdir(tree)  # a socket's path must be short
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("socket")
    result = sm.run("cat", "in", text=True)
    assert result.stdout.splitlines() == VISIBLE
    assert "fifo" in result.stderr and "socket" in result.stderr


def touch(directory, *names):
    directory.mkdir(exist_ok=True)
    for name in names:
        (directory / name).write_text(f"{name}\n")


@pytest.mark.parametrize("options", [["--include", "*.lgo"], ["--exclude", "*"]])
def test_patterns_that_leave_nothing_are_an_error(sm, tmp_path, options):
    touch(tmp_path / "in", "a.log")
    result = sm.run("run", "in", *options, "--output", "o", "--", "cat", status=1)
    assert b"nothing matched" in result.stderr and not (tmp_path / "o").exists()


def test_skipped_names_are_counted_but_markers_are_not(sm, tmp_path):
    touch(tmp_path / "in", "_SUCCESS", ".a.log.crc", "_2027.log")
    assert b"--hidden keeps them" in sm.run("cat", "in", status=1).stderr
    touch(tmp_path / "in", "a.log")
    assert b"skipped 1 name " in sm.run("cat", "in").stderr
    (tmp_path / "in/_2027.log").unlink()
    assert b"skipped" not in sm.run("cat", "in").stderr


def test_indexes_and_checksums_of_the_data_are_left_out(sm, tmp_path):
    sidecars = ["MD5SUMS", "a.bai", "a.log.csi", "a.log.fai", "a.log.md5", "a.log.tbi"]
    touch(tmp_path / "in", "a.log", "lone.md5", *sidecars)
    for result in (sm.run("cat", "in"), sm.shell("splitmount cat in/*")):
        assert result.stdout == b"a.log\nlone.md5\n" and b"left out 6 sidecars" in result.stderr
    assert sm("cat", "in/a.log.md5") == b"a.log.md5\n"
    assert len(sm("plan", "--hidden", "in").splitlines()) == 1 + 8


def test_rotated_logs_keep_their_extension(sm, tmp_path):
    touch(tmp_path / "in", "app.log", "app.log.1", "app.log.2.gz", "app.log-20270101")
    assert [part.suffix for part in sm.mount("in").parts()] == [".log"] * 4


def test_a_file_that_cannot_be_cut_stops_a_count_of_splits(sm, tmp_path):
    (tmp_path / "a.sql").write_bytes(b"INSERT INTO t VALUES\n" + b"(1),\n" * 2**20 + b"(2);\n")
    assert b"cannot be cut, as " in sm.run("plan", "-n", 4, "a.sql", status=1).stderr
    assert b"a.sql stays whole, as " in sm.run("plan", "a.sql").stderr
    assert len(sm("plan", "-n", 4, "--format", "text", "a.sql").splitlines()) == 1 + 4


@pytest.mark.parametrize("name", ["a.tar", "a.xml"])
def test_a_container_of_no_bytes_is_said_to_be_empty(sm, tmp_path, name):
    (tmp_path / name).touch()
    assert sm.run("plan", "-n", 2, name, status=1).stderr.endswith(b"it is empty; leave -n out\n")


@pytest.mark.parametrize(
    "options, expected",
    [
        (["-n", 12, "--only", "9-"], [9, 10, 11]),
        (["-n", 12, "--only", "3::4,0"], [0, 3, 7, 11]),
        (["-n", 2, "--only", "5::8"], []),
        (["-l", "1k"], [0, 1, 2]),
        (["-l", "1M"], [0]),
    ],
)
def test_counts_and_selections(sm, tmp_path, options, expected):
    (tmp_path / "a.log").write_bytes(b"line\n" * 2001)
    lines = sm("plan", *options, "a.log").splitlines()[1:]
    assert [int(line.split()[0]) for line in lines] == expected


def test_an_unfinished_spark_job_is_not_read_as_whole(sm, tmp_path):
    (tmp_path / "out/_temporary/0").mkdir(parents=True)
    (tmp_path / "out/part-00000").write_bytes(b"a\n")
    assert b"has not finished" in sm.run("cat", "out", status=1).stderr
    assert sm("cat", "--growing", "out") == sm("cat", "--hadoop", "out") == b"a\n"
    (tmp_path / "out/_SUCCESS").touch()
    assert sm("cat", "out") == b"a\n"
