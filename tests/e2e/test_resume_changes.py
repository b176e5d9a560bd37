"""--resume after the input, a script or the output directory has changed."""

import gzip
import os
import time

import pytest

ROWS = b"".join(b"%06d\n" % number for number in range(30000))
JOB = ["run", "-q", "-n", 4, "in", "--output", "out", "--resume"]


@pytest.fixture
def source(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.txt").write_bytes(ROWS)
    return tmp_path / "in/a.txt"


def change_mode(path):
    """Repeats until the clock has ticked, so that the ctime differs."""
    old_ctime = path.stat().st_ctime_ns
    while path.stat().st_ctime_ns == old_ctime:
        path.chmod(0o600)
        time.sleep(0.001)


def edit_and_restore_mtime(path):
    status = path.stat()
    with open(path, "r+b") as file:
        file.seek(status.st_size // 2 + 4500)
        file.write(b"X")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    change_mode(path)


@pytest.mark.parametrize("options", [[], ["--by", "records"], ["--shuffle"]])
def test_resume_after_chmod_keeps_finished_parts(sm, tmp_path, source, options):
    sm(*JOB, *options, "--only", "0,1", "--", "cat")
    inode = (tmp_path / "out/part-00000").stat().st_ino
    change_mode(source)
    sm(*JOB, *options, "--", "cat")
    assert (tmp_path / "out/part-00000").stat().st_ino == inode
    assert sm("cat", "out") == sm("cat", "-n", 4, *options, "in")


def test_compressed_input_resumes_in_one_process_after_chmod(sm, source):
    source.write_bytes(gzip.compress(ROWS))
    sm(*JOB, "--only", 0, "--", "cat")
    change_mode(source)
    assert b"without --only" in sm.run(*JOB, "--only", 1, "--", "cat", status=1).stderr
    sm(*JOB, "--", "cat")
    assert sm("cat", "out") == ROWS


@pytest.mark.parametrize(
    "change, expected",
    [
        (edit_and_restore_mtime, b"content of input file in/a.txt has changed"),
        (lambda path: os.utime(path, (1, 1)), b"in/a.txt has another modification time"),
        (lambda path: path.write_bytes(b"1\n"), b"in/a.txt had 210000 bytes, and now has 2"),
        (lambda path: path.with_name("0.txt").write_text("1\n"), b"in/0.txt has been added"),
        (lambda path: path.with_name("b.txt").write_text("1\n"), b"in/b.txt has been added"),
        (lambda path: path.rename(path.with_name("b.txt")), b"in/a.txt is no longer"),
    ],
)
def test_resume_error_names_the_changed_file(sm, source, change, expected):
    change_mode(source)
    sm(*JOB, "--only", 0, "--", "cat")
    time.sleep(0.01)
    change(source)
    assert expected in sm.run(*JOB, "--", "cat", status=1).stderr


def test_saved_plan_job_tells_chmod_from_an_edit(sm, source):
    sm("plan", "-n", 4, "--save", "plan", "in")
    job = ["run", "--plan", "plan", "--output", "out", "--resume", "--only"]
    sm(*job, 0, "--", "cat")
    change_mode(source)
    sm(*job, 1, "--", "cat")
    edit_and_restore_mtime(source)
    assert (
        b"content of input file in/a.txt has changed"
        in sm.run(*job, 2, "--", "cat", status=1).stderr
    )


def test_chmod_does_not_hide_another_change(sm, source):
    sm(*JOB, "--only", 0, "--", "cat")
    change_mode(source)
    assert b"command has changed (it had 'cat')" in sm.run(*JOB, "--", "sort", status=1).stderr
    assert b"split" in sm.run(*JOB, "--by", "records", "--", "cat", status=1).stderr


def test_large_input_is_hashed_only_after_failed_splits(sm, tmp_path, source):
    source.write_bytes(ROWS * 85)
    command = ["--", "sh", "-c", "[ $SPLITMOUNT_INDEX != 3 ] || [ -e fixed ]"]
    sm(*JOB, "--only", 0, "--output", "unhashed", *command)
    sm(*JOB, *command, status=1)
    change_mode(source)
    (tmp_path / "fixed").touch()
    sm(*JOB, *command)
    message = sm.run(*JOB, "--output", "unhashed", *command, status=1).stderr
    assert b"in/a.txt has another ctime" in message


def test_edited_script_needs_consent_once_a_split_is_done(sm, tmp_path, source):
    script = tmp_path / "filter.sh"
    command = ["--", "sh", "filter.sh"]
    script.write_text("exit 1\n")
    sm(*JOB, *command, status=1)
    script.write_text("echo old\n")
    sm(*JOB, "--only", 0, *command)
    script.write_text("echo new\n")
    assert b"filter.sh has changed" in sm.run(*JOB, *command, status=1).stderr
    sm(*JOB, "--allow-script-change", "--only", 1, *command)
    sm(*JOB, *command)
    assert sm("cat", "out") == b"old\nnew\nnew\nnew\n"


def test_attempt_whose_staging_directory_was_swept_succeeds(sm, source):
    """The outer command starts a second process of the job, which finishes it first."""
    script = 'if [ -z "$INNER" ]; then INNER=1 sh job; fi; cat >{#out}.txt'
    job = f"splitmount run in --output out --resume -- sh -c '{script}'\n"
    (source.parent.parent / "job").write_text(job)
    sm.shell(job)
    assert sm("cat", "out") == ROWS
