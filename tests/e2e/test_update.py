"""--update, --prune and --overwrite. See also test_update_properties.py."""

import fcntl
import gzip
import os
import subprocess

import pytest
from fault_proxy import ALWAYS, respond_with_s3_error
from harness import need
from releases import build_release
from test_update_properties import read_tree, write_tree

# Appends each split's source to the file $RUNS, and fails on a row with "bad".
SCRIPT = b'#!/bin/sh\necho "$SPLITMOUNT_NAME" >>"$RUNS"\nawk "/bad/ {exit 1} 1"\n'
UPDATE = ["run", "in", "--output", "out", "--update"]


@pytest.fixture(autouse=True)
def daily_files(sm, tmp_path):
    write_tree(tmp_path, {"in/b.csv": b"k,v\nb,1\n", "in/c.csv.gz": gzip.compress(b"k,v\nc,1")})
    write_tree(tmp_path, {"etl.sh": SCRIPT, "runs": b""})
    (tmp_path / "etl.sh").chmod(0o755)
    sm.env["RUNS"] = str(tmp_path / "runs")


def run_etl(sm, *options, words=UPDATE, status=0):
    """Returns the sources of the splits that were run."""
    (sm.directory / "runs").write_text("")
    sm.run(*words, *options, "--", "./etl.sh", status=status)
    return sorted((sm.directory / "runs").read_text().split())


def get_error(sm, *words, status=1, **options):
    return sm.run(*words, status=status, **options).stderr.decode()


def test_only_new_changed_and_missing_parts_are_made(sm, tmp_path):
    assert run_etl(sm) == ["b", "c"]
    names = ["_SUCCESS", "b.csv.part-00000.csv", "c.csv.gz.part-00000.csv"]
    assert sorted(read_tree(tmp_path / "out")) == names
    assert run_etl(sm) == []
    write_tree(tmp_path / "in", {"a.csv": b"k,v\na,1\n", "d/e.csv": b"k,v\ne,1\n"})
    assert run_etl(sm) == ["a", "e"]
    write_tree(tmp_path / "in", {"b.csv": b"k,v\nb,2\n"})
    assert run_etl(sm) == ["b"]
    (tmp_path / "out/d/e.csv.part-00000.csv").unlink()
    assert "d/e.csv.part-00000.csv is missing" in get_error(sm, "cat", "out")
    assert run_etl(sm, words=[*UPDATE[:-1], "--resume"]) == ["e"]
    assert sm("cat", "out") == b"k,v\na,1\nb,2\nc,1\ne,1\n"
    assert "--update" in get_error(sm, *UPDATE[:-1], "--", "./etl.sh")
    assert "another job" in get_error(sm, *UPDATE[:-1], "--resume", "--", "cat")


def test_an_update_with_nothing_to_do_opens_no_input(sm, tmp_path):
    need("strace")
    run_etl(sm)
    trace = ["strace", "-f", "-o", "trace", "-e", "trace=open,openat"]
    environment = {"ASAN_OPTIONS": "detect_leaks=0"}
    result = sm.tool(*trace, sm.binary, *UPDATE, "--", "./etl.sh", env=environment)
    assert result.stderr == b"splitmount: out: is up to date\n"
    assert ".csv" not in (tmp_path / "trace").read_text()


def test_a_missing_source_stops_the_update_unless_pruned(sm, tmp_path):
    run_etl(sm)
    expected = read_tree(tmp_path / "out")
    (tmp_path / "in/b.csv").unlink()
    error = get_error(sm, *UPDATE, "--", "./etl.sh")
    assert "b.csv" in error and "--prune" in error
    assert read_tree(tmp_path / "out") == expected
    assert run_etl(sm, "--prune") == []
    del expected["b.csv.part-00000.csv"]
    assert read_tree(tmp_path / "out") == expected


def test_a_source_has_not_gone_when_the_common_directory_changes(sm, tmp_path):
    write_tree(tmp_path, {"days/1/a.log": b"1\n", "days/2/a.log": b"2\n"})
    sm("split", "--update", "days/1/a.log", "out")
    sm("split", "--update", "days/1/a.log", "days/2/a.log", "out")
    expected = ["1/a.log.part-00000.log", "2/a.log.part-00000.log", "_SUCCESS"]
    assert sorted(read_tree(tmp_path / "out")) == expected


def test_a_failed_update_changes_nothing_and_keeps_its_work(sm, tmp_path):
    run_etl(sm)
    expected = read_tree(tmp_path / "out")
    write_tree(tmp_path / "in", {"a.csv": b"k,v\na,1\n", "b.csv": b"k,v\nbad,1\n"})
    assert run_etl(sm, status=1) == ["a", "b"]
    assert read_tree(tmp_path / "out") == expected
    assert len(list((tmp_path / "out").rglob("*.csv"))) == 2
    write_tree(tmp_path / "in", {"b.csv": b"k,v\nb,2\n"})
    assert run_etl(sm) == ["b"]
    assert sm("cat", "out") == b"k,v\na,1\nb,2\nc,1\n"


def test_a_bad_checksum_replaces_nothing(sm, tmp_path):
    sm(*UPDATE, "--", "head", "-1")
    expected = read_tree(tmp_path / "out")
    data = gzip.compress(b"k,v\n" + b"c,1\n" * 1_000_000)
    write_tree(tmp_path / "in", {"d.csv.gz": data[:-8] + bytes(4) + data[-4:]})
    for _ in range(2):
        assert "d.csv.gz" in get_error(sm, *UPDATE, "--", "head", "-1")
        assert read_tree(tmp_path / "out") == expected


def test_a_changed_script_option_or_argument_file_redoes_the_parts(sm, tmp_path):
    run_etl(sm)
    write_tree(tmp_path, {"etl.sh": SCRIPT + b"# a comment\n"})
    assert run_etl(sm) == ["b", "c"]
    write_tree(tmp_path, {"etl.sh": SCRIPT})
    assert run_etl(sm, "--allow-script-change") == []
    assert run_etl(sm, "--header", 0) == ["b", "c"]
    assert run_etl(sm, "--name", "{#name}/{#}.csv.gz") == ["b", "c"]
    assert sorted(read_tree(tmp_path / "out")) == ["_SUCCESS", "b/0.csv.gz", "c/0.csv.gz"]
    for key in (b"b", b"c"):
        write_tree(tmp_path, {"keys": key})
        sm(*UPDATE, "--ok-status", "0,1", "--", "grep", "-f", "keys")
        assert sm("cat", "out") == key + b",1\n"


def test_a_log_that_the_command_appends_to_is_no_change(sm, tmp_path):
    for _ in range(2):
        sm(*UPDATE, "--", "tee", "-a", "log")
    assert (tmp_path / "log").read_text().count("k,v") == 2


@pytest.mark.parametrize("index", ["{#}", "$SPLITMOUNT_INDEX"])
def test_a_command_that_uses_its_index_is_run_when_that_changes(sm, tmp_path, index):
    sm(*UPDATE, "--", "sh", "-c", f"echo {index}")
    write_tree(tmp_path / "in", {"a.csv": b"k,v\na,1\n"})
    sm(*UPDATE, "--", "sh", "-c", f"echo {index}")
    assert sm("cat", "out") == b"0\n1\n2\n"


def test_a_header_that_a_new_sibling_turns_into_data_is_noticed(sm, tmp_path):
    for number, rows in enumerate([b"ant,bee\ncat,dog\n", b"eel,fox\ngnu,hen\n"]):
        write_tree(tmp_path, {f"export/data_0{number}.csv": rows})
        sm("split", "--update", "--view", "body", "export", "out")
    assert sm("cat", "out") == b"ant,bee\ncat,dog\neel,fox\ngnu,hen\n"


def test_partitions_pairs_and_hidden_names(sm, tmp_path):
    write_tree(tmp_path, {f"hive/dt={day}/a.csv": b"k,v\na,1\n" for day in (1, 2)})
    sm("split", "--update", "hive", "tables")
    assert (tmp_path / "tables/dt=2/a.csv.part-00000.csv").exists()
    assert "mix the partitions" in get_error(sm, "cat", "tables")
    write_tree(tmp_path, {f"reads/s_R{mate}.fq": b"@r\nA\n+\nI\n" for mate in (1, 2)})
    sm("split", "--update", "--paired", "reads", "pairs")
    expected = ["_SUCCESS", "s.part-00000_R1.fq", "s.part-00000_R2.fq"]
    assert sorted(read_tree(tmp_path / "pairs")) == expected
    write_tree(tmp_path, {"logs/.d/_a.log": b"1\n", "logs/dt=1/b.log": b"2\n"})
    sm("split", "--update", "--hidden", "logs", "visible")
    assert (tmp_path / "visible/%2Ed/%5Fa.log.part-00000.log").exists()
    assert sm("cat", "visible") == b"1\n2\n"


@pytest.mark.parametrize("option", ["--update", "--overwrite"])
def test_foreign_files_are_never_removed_or_replaced(sm, tmp_path, option):
    def run(text, status=0, option=option):
        script = f"mkdir -p {{#out}}.d/empty; echo {text} > {{#out}}.d/{text}"
        return get_error(sm, *UPDATE[:-1], option, "--", "sh", "-c", script, status=status)

    run("one", option=option if option == "--update" else "--resume")
    part = min((tmp_path / "out").glob("*.d"))
    assert (part / "empty").is_dir()
    write_tree(part, {"empty/mine": b"1", "three": b"2"})
    run("two")
    assert read_tree(part) == {"empty/mine": b"1", "three": b"2", "two": b"two\n"}
    assert "which splitmount did not write" in run("three", status=1)
    assert read_tree(part) == {"empty/mine": b"1", "three": b"2", "two": b"two\n"}
    assert "is not empty" in get_error(sm, "split", option, "etl.sh", "in")
    assert sorted(os.listdir(tmp_path / "in")) == ["b.csv", "c.csv.gz"]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ("--update -n 2 in", "--per-file"),
        ("--update --combine in", "--combine"),
        ("--update --key k in", "--key"),
        ("--update --shuffle in", "--shuffle"),
        ("--update --only 0 in", "--only"),
        ("--overwrite --only 0 in", "--only"),
        ("--update -", "pipe"),
        ("--update --plan p", "--plan"),
        ("--prune in", "--update"),
    ],
)
def test_unsupported_options_are_refused(sm, tmp_path, options, reason):
    assert reason in get_error(sm, "split", *options.split(), "out", status=2, input=b"a\n")
    assert not (tmp_path / "out").exists()


def test_overwrite_replaces_a_job_only_on_success(sm, tmp_path):
    words = UPDATE[:-1]
    sm("split", "-n", 5, "in", "out")
    expected = read_tree(tmp_path / "out")
    write_tree(tmp_path / "in", {"a.csv": b"k,v\nbad,1\n"})
    assert run_etl(sm, "--overwrite", words=words, status=1) == ["a", "b", "c"]
    assert run_etl(sm, "--overwrite", "--resume", words=words, status=1) == ["a"]
    assert read_tree(tmp_path / "out") == expected
    (tmp_path / "in/a.csv").unlink()
    run_etl(sm, "--overwrite", words=words)
    sm("run", "in", "--output", "fresh", "--", "./etl.sh")
    assert read_tree(tmp_path / "out") == read_tree(tmp_path / "fresh")
    (tmp_path / "out/part-00001.csv").unlink()
    assert run_etl(sm, "--resume", words=words) == ["c"]
    assert sm("cat", "out") == b"k,v\nb,1\nc,1\n"


def test_overwrite_from_a_pipe_and_of_an_unfinished_one(sm, tmp_path):
    words = ["run", "-l", 1, "-", "--output", "out"]
    sm.run(*words, "--", "grep", "-v", "2", input=b"1\n2\n3\n", status=1)
    write_tree(tmp_path / "out", {"unknown": b""})
    assert "unknown" in get_error(sm, *words, "--overwrite", "--", "cat", input=b"4\n")
    (tmp_path / "out/unknown").unlink()
    sm(*words, "--overwrite", "--", "cat", input=b"4\n")
    sm.run(*words, "--overwrite", "--", "false", input=b"5\n", status=1)
    assert read_tree(tmp_path / "out") == {"_SUCCESS": b"", "part-00000": b"4\n"}
    assert sm("cat", "out") == b"4\n"


@pytest.mark.parametrize("commit", ["f16e39c", "9934a2b"], ids=["0.1.0", "0.2.0"])
def test_a_directory_of_a_release_needs_overwrite_once(sm, tmp_path, tmp_path_factory, commit):
    release = build_release(commit, tmp_path_factory)
    sm.tool(release, "run", "-s", 4, "in", "--output", "out", "--", "cat")
    words = ["split", "in"] if commit == "9934a2b" else ["run", "in", "--output"]
    sm.tool(release, *words, "files", *(["--", "cat"] * (words[0] == "run")))
    assert "add --overwrite once" in get_error(sm, *UPDATE, "--", "./etl.sh")
    assert run_etl(sm, "--overwrite") == ["b", "c"]
    assert run_etl(sm) == []
    sm("split", "--update", "--overwrite", "in", "files")
    assert read_tree(tmp_path / "files") == read_tree(tmp_path / "out")


def test_cat_fails_if_the_parts_are_replaced_meanwhile(sm, tmp_path):
    write_tree(tmp_path, {"logs/a.log": b"old\n" * 500_000, "logs/b.log": b"old\n"})
    sm("split", "--update", "logs", "out")
    reader = sm.start("cat", "out")
    assert reader.stdout.read(4) == b"old\n"
    write_tree(tmp_path, {"logs/b.log": b"new\n"})
    sm("split", "--update", "logs", "out")
    assert b"were replaced" in reader.communicate()[1] and reader.returncode == 1


def test_an_update_waits_for_the_lock_of_another(sm, tmp_path):
    run_etl(sm)
    write_tree(tmp_path / "in", {"a.csv": b"k,v\na,1\n"})
    descriptor = os.open(tmp_path / "out/.splitmount", os.O_RDONLY)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    error = get_error(sm, *UPDATE, "--", "./etl.sh", stdout=subprocess.DEVNULL)
    os.close(descriptor)
    assert "another process" in error


def test_update_from_s3_to_s3(sm, remote):
    def list_parts():
        return [key for key in remote.list_keys("out/") if ".splitmount" not in key]

    words = ["run", f"{remote.s3_url}/in/", "--output", f"{remote.s3_url}/out/"]
    remote.put_objects({"in/b é+%.csv": b"k,v\nb,1\n", "in/c.csv": b"k,v\nc,1\n"})
    assert run_etl(sm, "--update", words=words) == ["b", "c", "é+%"]
    remote.put_object("out/mine", b"")
    proxy = remote.start_s3_proxy()
    assert run_etl(sm, "--update", words=words) == []
    assert not [r for r in proxy.requests if "/in/" in r.path or r.method != "GET"]

    remote.put_object("in/c.csv", b"k,v\nc,2\n")
    remote.put_object("in/d/e.csv", b"k,v\ne,1\n")
    remote.delete_object("in/b é+%.csv")
    denial = respond_with_s3_error(403, "AccessDenied")
    proxy.inject(denial, lambda request: "/out/d/e.csv" in request.path, ALWAYS)
    assert run_etl(sm, "--update", "--prune", words=words, status=1) == ["c", "e"]
    assert "out/_SUCCESS" not in list_parts()
    proxy.clear()
    # A server refuses to copy an object above 5 GiB in this way.
    refusal = respond_with_s3_error(400, "InvalidRequest")
    proxy.inject(refusal, lambda request: "/out/d/e.csv" in request.path)
    assert run_etl(sm, "--resume", words=words) == []
    expected = ["_SUCCESS", "c.csv.part-00000.csv", "d/e.csv.part-00000.csv", "mine"]
    assert list_parts() == [f"out/{name}" for name in expected]
    assert sm("cat", words[-1]) == b"k,v\nc,2\ne,1\n"

    run_etl(sm, "--overwrite", "--combine", words=words)
    assert list_parts() == ["out/_SUCCESS", "out/mine", "out/part-00000.csv"]
    assert not remote.list_keys("out/.splitmount/pending")
    assert sm("cat", words[-1]) == b"k,v\nc,2\ne,1\n"
