"""Input data stays on disk only on request, and only while its source exists."""

import gzip
import os
import signal

import pytest
from harness import wait_until

LINES = b"".join(b"%d\n" % number for number in range(5000))


@pytest.fixture(autouse=True)
def write_inputs(tmp_path):
    (tmp_path / "a.txt").write_bytes(LINES)
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(LINES))
    (tmp_path / "other.txt").write_bytes(b"x\n")


def list_suffixes(directory):
    return sorted(path.suffix for path in directory.glob("*"))


@pytest.mark.parametrize(
    "job",
    [
        "cat --shuffle a.txt",
        "plan --key 1 -n 2 a.txt",
        "run --shuffle --weights 1,1 a.txt -- wc -l",
        "split --by turns -n 2 --only 0 --resume a.txt out",
    ],
)
def test_scratch_copy_is_removed_with_its_job(sm, job):
    summary = sm.run(*job.split(), text=True).stderr
    assert ("--keep-scratch" in summary) == ("--only" in job)
    assert list_suffixes(sm.cache_dir) == []


def test_scratch_copies_of_a_mount_do_not_survive_sigkill(sm):
    with sm.mount("--shuffle", "a.txt") as mount:
        assert len(list((mount / "by/shuffle,n=2,seed=1/parts").iterdir())) == 2
        assert list_suffixes(sm.cache_dir) == []
    process = sm.start("run", "--shuffle", "a.txt", "--", "sh", "-c", "touch started; cat")
    assert wait_until((sm.directory / "started").exists)
    process.send_signal(signal.SIGKILL)
    process.wait()
    assert list_suffixes(sm.cache_dir) == []


@pytest.mark.parametrize("option", ["--keep-scratch", "--save=job.plan"])
def test_kept_scratch_copy_is_reported_and_removed_with_its_source(sm, tmp_path, option):
    summary = sm.run("plan", "--shuffle", option, "other.txt", "a.txt", text=True).stderr
    assert f"the copy is kept in {sm.cache_dir}" in summary
    sm("cat", "other.txt")
    assert list_suffixes(sm.cache_dir) == [".smscratch", ".smsources"]
    (tmp_path / "a.txt").unlink()
    sm("cat", "other.txt")
    assert list_suffixes(sm.cache_dir) == []


@pytest.mark.parametrize("change", ["rm a.txt.gz", "seq 9999 | gzip >a.txt.gz"])
def test_index_is_removed_with_its_source(sm, change):
    sm("index", "a.txt.gz")
    sm("cat", "other.txt")
    assert ".smblocks" in list_suffixes(sm.cache_dir)
    sm.shell(change)
    sm("cat", "other.txt")
    assert list_suffixes(sm.cache_dir) == []


def test_index_of_an_appended_log_is_kept(sm):
    sm("index", "a.txt")
    sm.shell("echo more >>a.txt")
    sm("cat", "other.txt")
    assert list_suffixes(sm.cache_dir) == [".smrecords", ".smsources"]


def test_index_without_a_source_list_is_used_and_gains_one(sm, tmp_path):
    sm("index", "a.txt.gz")
    for path in sm.cache_dir.glob("*.smsources"):
        path.unlink()
    (index,) = sm.cache_dir.glob("*.smblocks")
    inode = index.stat().st_ino
    sm("cat", "other.txt")
    assert sm("cat", "-n", 2, "a.txt.gz") == LINES
    assert index.stat().st_ino == inode
    source_list = index.with_name(index.name + ".smsources").read_bytes()
    assert source_list.endswith(b" " + os.fsencode(tmp_path.resolve() / "a.txt.gz") + b"\0")


def test_bounded_scans_reach_every_entry(sm, tmp_path):
    (tmp_path / "logs").mkdir()
    for number in range(60):
        (tmp_path / f"logs/{number}.txt").write_text(f"{number}\n")
    sm("index", "logs")
    for number in range(0, 60, 6):
        (tmp_path / f"logs/{number}.txt").unlink()
    for _ in range(5):
        sm("cat", "other.txt")
    assert len(list(sm.cache_dir.glob("*.smrecords"))) == 50


def test_scratch_copy_of_an_earlier_release_is_removed(sm):
    sm.cache_dir.mkdir(parents=True, exist_ok=True)
    (sm.cache_dir / "0123456789abcdef.smdealt").write_bytes(LINES)
    (sm.cache_dir / "notes.smdealt").write_bytes(LINES)
    sm("cat", "other.txt")
    assert os.listdir(sm.cache_dir) == ["notes.smdealt"]


@pytest.mark.parametrize("option", ["--scratch", "--cache-dir"])
def test_cache_files_inside_the_input_are_not_listed(sm, tmp_path, option):
    sm.shell("mkdir data; cp a.txt data")
    sm("plan", "--shuffle", "--keep-scratch", option, "data/tmp", "data")
    assert ".smscratch" in list_suffixes(tmp_path / "data/tmp")
    assert sm("cat", "data") == sm("cat", "--hidden", "data/*") == LINES
