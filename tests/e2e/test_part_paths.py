"""Directories in --name, default extensions, and the names and times of pieces in files/."""

import gzip

import pytest

TABLE = "id,name\n1,a\n2,b\n"


def list_files(directory):
    names = (str(path.relative_to(directory)) for path in directory.rglob("*") if path.is_file())
    return sorted(name for name in names if not name.startswith((".splitmount/", "_SUCCESS")))


@pytest.mark.parametrize("command", [("split", "in", "out"), ("run", "in", "--output", "out")])
def test_name_may_have_directories(sm, tmp_path, command):
    (tmp_path / "in").mkdir()
    for name in "ab":
        (tmp_path / f"in/{name}.csv").write_text(TABLE)
    arguments = [*command, "--name", "x/{#name}/{#}.csv.gz", "--resume"]
    arguments += ["--", "cat"] if command[0] == "run" else []
    sm(*arguments)
    (tmp_path / "out/x/b/1.csv.gz").unlink()
    sm(*arguments)
    assert list_files(tmp_path / "out") == ["x/a/0.csv.gz", "x/b/1.csv.gz"]
    assert gzip.decompress((tmp_path / "out/x/b/1.csv.gz").read_bytes()).decode() == TABLE
    assert sm("cat", "out", text=True) == TABLE + "1,a\n2,b\n"


@pytest.mark.parametrize(
    "name", ["/a{#}", "../{#}", "a/../../{#}", "{#}/..", "a//{#}", "{#}/", "./{#}", "a/_{#}"]
)
def test_name_cannot_leave_the_directory_or_hide_a_part(sm, tmp_path, name):
    (tmp_path / "a.csv").write_text(TABLE)
    assert b"--name" in sm.run("split", "a.csv", "up/out", "--name", name, status=2).stderr
    assert not (tmp_path / "up").exists()


def test_key_in_a_directory_name_is_escaped(sm, tmp_path):
    (tmp_path / "a.csv").write_text("k,v\n..,1\n/x,2\n")
    sm("split", "--key", "k", "a.csv", "out", "--name", "{#key}/part.csv")
    assert list_files(tmp_path / "out") == ["%2E./part.csv", "%2Fx/part.csv"]


@pytest.mark.parametrize(
    ("script", "extension"),
    [
        ("cat", ".csv"),
        ("sed 's/$/,x/'", ".csv"),
        ("gzip", ".gz"),
        ("""sed 's/.*/{"a":"&"}/'""", ".jsonl"),
        ("wc -l", ""),
        ("tr , '\t'", ""),
    ],
)
def test_default_name_has_the_extension_of_the_output(sm, tmp_path, script, extension):
    (tmp_path / "a.csv").write_text(TABLE)
    arguments = ["run", "-l", 1, "a.csv", "--output", "out", "--resume", "--", "sh", "-c", script]
    sm(*arguments)
    names = [f"part-0000{index}{extension}" for index in range(2)]
    assert list_files(tmp_path / "out") == names
    assert not list(tmp_path.glob("out/.splitmount/*.*"))
    expected = sm("cat", "out")
    inode = (tmp_path / "out" / names[0]).stat().st_ino
    (tmp_path / "out" / names[1]).rename(tmp_path / "out/part-00001.bak")
    sm.run("cat", "out", status=1)
    sm(*arguments)
    assert (tmp_path / "out" / names[0]).stat().st_ino == inode
    assert sm("cat", "out") == expected


def test_a_new_file_changes_no_other_piece(sm, tmp_path):
    def read_pieces(*options):
        mount = sm.mount("-l", 1, *options, "in", at="mnt")
        paths = (mount / "files").iterdir()
        pieces = {path.name: (path.stat().st_mtime_ns, path.read_bytes()) for path in paths}
        mount.unmount()
        return pieces

    (tmp_path / "in").mkdir()
    (tmp_path / "in/b.txt.gz").write_bytes(gzip.compress(b"1\n2"))
    first = read_pieces()
    assert sorted(first) == ["b.txt.gz.part-00000.txt", "b.txt.gz.part-00001.txt"]
    for name in "ac":
        (tmp_path / f"in/{name}.txt").write_text("3\n")
    second = read_pieces()
    assert first.items() < second.items()
    assert second["a.txt.part-00000.txt"][0] > first["b.txt.gz.part-00000.txt"][0]
    (tmp_path / "in/a.txt").write_text("4\n")
    third = read_pieces()
    assert [name for name in third if third[name][0] > second[name][0]] == ["a.txt.part-00000.txt"]
    fourth = read_pieces("--header", 1)
    assert all(fourth[name][0] > third[name][0] for name in fourth)
