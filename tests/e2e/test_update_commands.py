"""How --update and --overwrite treat the command's program and the files that it creates."""

import os
import signal

import pytest
from harness import wait_until
from test_update_properties import read_tree, write_tree

# Writes a file and a tree under {#out}. Then fails on a row "bad", and blocks on a row "slow".
SCRIPT = """
cat >{#out}.csv
mkdir -p {#out}.d/empty {#out}.d/k=1~
cp {#out}.csv {#out}.d/k=1~/rows.csv
ln -s k=1~/rows.csv {#out}.d/link~
chmod 750 {#out}.csv
touch -d @1000000000 {#out}.csv
if grep -q slow {#out}.csv; then touch "$STARTED"; exec sleep 60; fi
! grep -q bad {#out}.csv
"""
JOB = ["run", "in", "-j", "1", "--name", "{#name}", "--output"]
COMMAND = ["--", "sh", "-c", SCRIPT]


def list_csv_files(directory):
    """Lists as DuckDB's DIR/**/*.csv does, which enters hidden directories."""
    return sorted(str(path.relative_to(directory)) for path in directory.rglob("*.csv"))


def test_a_script_on_the_path_is_compared_despite_a_directory_of_its_name(sm, tmp_path):
    write_tree(tmp_path, {"in/a.log": b"a\n", "lib/etl/module": b""})
    path = os.pathsep.join([str(tmp_path / "lib"), str(tmp_path / "bin"), sm.env["PATH"]])
    for version in (b"one", b"two"):
        write_tree(tmp_path, {"bin/etl": b"#!/bin/sh\necho %s\n" % version})
        (tmp_path / "bin/etl").chmod(0o755)
        sm("run", "in", "--output", "out", "--update", "--", "etl", env={"PATH": path})
        assert sm("cat", "out") == version + b"\n"


@pytest.mark.parametrize("option", ["--update", "--overwrite"])
def test_a_recursive_glob_finds_only_the_old_parts_of_an_unfinished_job(sm, tmp_path, option):
    out = tmp_path / "out"
    sm.env["STARTED"] = str(tmp_path / "started")
    write_tree(tmp_path / "in", {"a.log": b"1\n", "b.log": b"2\n"})
    sm(*JOB, "out", option, *COMMAND)
    expected = ["a.csv", "a.d/k=1~/rows.csv", "b.csv", "b.d/k=1~/rows.csv"]
    assert list_csv_files(out) == expected

    # The files of a.log are pending, and those of b.log are being written.
    write_tree(tmp_path / "in", {"a.log": b"3\n", "b.log": b"slow\n"})
    process = sm.start(*JOB, "out", option, *COMMAND)
    wait_until((tmp_path / "started").exists)
    assert list_csv_files(out) == expected
    process.terminate()
    assert process.wait() == -signal.SIGTERM
    assert list_csv_files(out) == expected
    assert not os.listdir(sm.temp_dir)

    write_tree(tmp_path / "in", {"b.log": b"4\n"})
    sm(*JOB, "out", option, "--resume", *COMMAND)
    sm(*JOB, "fresh", *COMMAND)
    assert read_tree(out) == read_tree(tmp_path / "fresh")
    assert (out / "a.d/link~").is_symlink() and (out / "a.d/link~").read_bytes() == b"3\n"
    assert (out / "a.d/empty").is_dir()
    status = (out / "a.csv").stat()
    assert (status.st_mode & 0o777, status.st_mtime) == (0o750, 1_000_000_000)
    assert not os.listdir(sm.temp_dir)


def test_no_pending_object_has_the_extension_of_a_part(sm, tmp_path, remote):
    def list_csv_keys():
        return [key for key in remote.list_keys("out/") if key.endswith(".csv")]

    words = [*JOB, f"{remote.s3_url}/out/", "--update", *COMMAND]
    write_tree(tmp_path / "in", {"a.log": b"1\n", "b.log": b"bad\n"})
    sm.run(*words, status=1)
    assert list_csv_keys() == []
    write_tree(tmp_path / "in", {"b.log": b"2\n"})
    sm(*words)
    names = ["a.csv", "a.d/k=1~/rows.csv", "b.csv", "b.d/k=1~/rows.csv"]
    assert list_csv_keys() == [f"out/{name}" for name in names]
    assert remote.get_object("out/a.d/link~") == b"1\n"
    assert remote.list_keys("out/a.d/empty/") == ["out/a.d/empty/.empty"]


def test_standard_output_and_a_file_of_the_same_name_are_an_error(sm, tmp_path):
    write_tree(tmp_path / "in", {"a.log": b"1\n"})
    result = sm.run(*JOB, "out", "--update", "--", "tee", "{#out}", status=1)
    assert b"both {#out} and what the command prints would be a;" in result.stderr
