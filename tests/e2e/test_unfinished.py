"""Input that is still being written, or was changed behind a plan's or a job's back."""

import gzip
import json
import os
import subprocess
import sys
import time

import pytest

from harness import cannot_run, wait_until
from mounting import KIB, lines, write
from sharding import read, refusal

READS = b"".join(read(b"r%d" % n, b"ACGT") for n in range(2000))
ROWS = b"id,text\n" + b"".join(b'%d,"a\nb"\n' % n for n in range(2000))


def append(path, data):
    with open(path, "ab") as file:
        file.write(data)


def edit_keeping_times(path, offset):
    before = path.stat()
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(b"#")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    "name, whole, fragment",
    [
        ("a.log", lines(64 * KIB), b"3647043,1000"),
        ("a.log", b"", b"first"),
        ("a.jsonl", b'{"a":1}\n' * 3000, b'{"a":'),
    ],
    ids=["log", "one line", "jsonl"],
)
def test_a_live_log_ends_at_its_last_whole_line(sm, tmp_path, name, whole, fragment):
    write(tmp_path / f"z{name}", b"{}\n")
    with open(tmp_path / name, "wb", buffering=0) as writer:
        writer.write(whole + fragment)
        result = sm.run("cat", "-n", 3, name, f"z{name}")
        assert result.stdout == whole + b"{}\n"
        assert b"still being written" in result.stderr
        sm("plan", "--save", "plan", name)
        writer.write(b"000\nmore\n")
        assert sm("cat", "--plan", "plan") == whole


def test_a_finished_log_keeps_a_last_line_that_has_no_end(sm, tmp_path):
    path = write(tmp_path / "a.log", b"a\nb")
    sm("plan", "--save", "plan", path)
    assert sm("cat", path) == b"a\nb"
    append(path, b"\nc\n")
    assert sm("cat", "--plan", "plan") == b"a\nb"


def test_a_last_line_that_goes_on_was_a_fragment(sm, tmp_path):
    path = write(tmp_path / "a.log", b"a\n1000")
    sm("plan", "--save", "plan", path)
    append(path, b"000\n")
    assert "last line was still being written" in refusal(sm, "cat", "--plan", "plan")


@pytest.mark.parametrize(
    "name, whole, fragment",
    [
        ("a.csv", ROWS, b'7,"a\n'),
        ("a.fq", READS + read(b"last", b"AC"), b"@r\nAC\n+\nI"),
    ],
    ids=["csv", "fastq"],
)
def test_any_other_file_that_is_being_written_is_an_error(sm, tmp_path, name, whole, fragment):
    with open(tmp_path / name, "wb", buffering=0) as writer:
        writer.write(whole + fragment)
        message = refusal(sm, "cat", name)
        assert "still being written" in message and "--growing" in message
        assert sm("cat", "--growing", "-n", 3, name) == whole


@pytest.mark.parametrize("options", [[], ["--growing"]])
@pytest.mark.parametrize(
    "name, start",
    [("a.csv.gz", gzip.compress(b"id,n\n1,1000\n2,10")), ("a.json", b'[{"a":1},{"a')],
    ids=["gzip", "json"],
)
def test_a_file_that_cannot_be_ended_early_is_waited_for(sm, tmp_path, options, name, start):
    with open(tmp_path / name, "wb", buffering=0) as writer:
        writer.write(start)
        assert "--growing cannot" in refusal(sm, "cat", *options, name)


def test_growing_needs_no_sight_of_the_writer(sm, tmp_path):
    path = write(tmp_path / "a.csv", ROWS + b"7,10")
    assert sm("cat", "--growing", path) == ROWS
    os.utime(path, (0, 0))
    assert sm("cat", "--growing", path) == ROWS + b"7,10"


def test_a_quiet_log_that_stops_with_its_writers_buffer_is_live(sm, tmp_path):
    path = tmp_path / "a.log"
    with open(path, "wb", buffering=0) as writer:
        writer.write((b"123456789\n" * 410)[:4096])
        os.utime(path, (0, 0))
        assert sm("cat", path) == b"123456789\n" * 409
    assert sm("cat", path) == path.read_bytes()


def test_so_is_a_fresh_one_of_another_user(sm, tmp_path):
    if os.geteuid() != 0:
        cannot_run("only root can give a file away")
    path = write(tmp_path / "a.log", (b"123456789\n" * 410)[:4096])
    os.chown(path, 1, 1)
    assert sm.shell("setpriv --bounding-set -lease splitmount cat a.log").stdout == b"123456789\n" * 409


def test_a_writer_that_opens_the_file_for_each_append_is_seen(sm, tmp_path):
    path = write(tmp_path / "a.csv", ROWS)
    time.sleep(0.25)
    script = "while :; do printf '1,1' >> a.csv; sleep 0.01; echo 0 >> a.csv; done"
    with subprocess.Popen(["sh", "-c", script], cwd=tmp_path) as writer:
        try:
            wait_until(lambda: path.stat().st_size > len(ROWS))
            assert "still being written" in refusal(sm, "plan", path)
            assert sm("cat", "--growing", path).endswith((b"1,10\n", ROWS))
        finally:
            writer.kill()


@pytest.mark.parametrize("name", ["a.csv.part", "a.log.crdownload", "a.csv._COPYING_"])
def test_a_download_that_has_stalled_is_unfinished(sm, tmp_path, name):
    os.utime(write(tmp_path / name, b"a\nb"), (0, 0))
    assert "unfinished download" in refusal(sm, "cat", name)
    assert sm("cat", "--growing", name) == b"a\n"


def test_only_a_log_may_grow_after_it_was_planned(sm, tmp_path):
    path = write(tmp_path / "a.csv", ROWS)
    sm("plan", "--save", "strict", path)
    sm("plan", "--growing", "--save", "lenient", path)
    append(path, b"1,c\n")
    assert "--growing" in refusal(sm, "cat", "--plan", "strict")
    assert sm("cat", "--plan", "lenient") == ROWS


@pytest.mark.parametrize("name", ["a.log", "a.csv"])
@pytest.mark.parametrize("by_rename", [False, True])
def test_a_longer_export_does_not_pass_for_an_append(sm, tmp_path, name, by_rename):
    def export(path, price, count):
        rows = (b"%06d,%d\n" % (n, price if 2000 < n < 18000 else 0) for n in range(count))
        return write(path, b"id,price\n" + b"".join(rows))

    path = export(tmp_path / name, 1, 20000)
    sm("plan", "-n", 2, "--save", "plan", path)
    mount = sm.mount("-n", 2, path)
    first, second = mount.parts()
    assert b",1\n" in first.read_bytes()
    export(tmp_path / "new", 2, 21000).replace(path) if by_rename else export(path, 2, 21000)
    assert name in refusal(sm, "cat", "--plan", "plan", "--only", 1)
    result = sm.tool("cat", second, status=None)
    assert b",2\n" not in result.stdout
    assert b"Stale" in result.stderr or (by_rename and result.returncode == 0)


def test_a_log_that_was_replaced_by_a_longer_copy_is_another_file(sm, tmp_path):
    path = write(tmp_path / "a.log", lines(64 * KIB))
    sm("plan", "--save", "plan", path)
    write(tmp_path / "new", path.read_bytes() + b"more\n").replace(path)
    assert "was replaced" in refusal(sm, "cat", "--plan", "plan")


@pytest.mark.parametrize("source", [["-n", 2, "a.log"], ["--plan", "plan"]], ids=["input", "plan"])
def test_a_job_sees_an_edit_that_kept_the_mtime(sm, tmp_path, source):
    path = write(tmp_path / "a.log", lines(1024 * KIB))
    sm("plan", "-n", 2, "--save", "plan", "a.log")
    sm("run", *source, "--only", 0, "--output", "o", "--", "cat")
    edit_keeping_times(path, 100 * KIB)
    message = refusal(sm, "run", *source, "--output", "o", "--resume", "--", "cat")
    assert "has changed" in message or "was modified" in message
    assert not (tmp_path / "o/_SUCCESS").exists()


def test_a_plan_serves_a_copy_and_outlasts_a_chmod(sm, tmp_path):
    path = write(tmp_path / "a.log", lines(64 * KIB))
    sm("plan", "--save", "plan", path)
    path.chmod(0o600)
    assert sm("cat", "--plan", "plan") == path.read_bytes()
    sm.shell("cp -p a.log copy; mv copy a.log")
    assert sm("cat", "--plan", "plan") == path.read_bytes()


def test_a_job_is_of_one_format(sm, tmp_path):
    path = write(tmp_path / "a.log", ROWS)
    command = ["-n", 7, "--output", "o", "--resume", "--", "cat"]
    sm("run", "--format", "text", "--only", 0, path, *command)
    assert "has changed" in refusal(sm, "run", "--format", "csv", path, *command)


def test_a_plans_format_and_dialect_are_the_ones_used(sm, tmp_path):
    write(tmp_path / "a.csv", b'id;text\n1;"a\nb"\n2;c\n')
    line = json.loads(sm("plan", "--json", "a.csv"))

    def values(**changes):
        changed = {**line, "pieces": [{**line["pieces"][0], **changes}]}
        return sm.run("cat", "-z", "--view", "values", "--plan", "/dev/stdin",
                      input=json.dumps(changed).encode(), status=None)

    assert values().stdout == b'1;"a\nb"\0002;c\0'
    assert values(format="text").stdout == b'id;text\0001;"a\0b"\0002;c\0'
    assert values(header_size=0, columns_size=0, lacks_header=True).stdout.startswith(b"id;text\0")
    assert b"must start with '@'" in values(format="fastq").stderr
    assert b"a format is unknown" in values(format="nonsense").stderr
    assert values(codec="gzip").returncode == 1


LEASE_HOLDER = """
import fcntl, os, signal, sys
fd = os.open(sys.argv[1], os.O_RDONLY)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGIO])
fcntl.fcntl(fd, fcntl.F_SETLEASE, fcntl.F_WRLCK)
print(flush=True)
signal.sigwait([signal.SIGIO])
print("asked")
"""


def test_a_leased_file_is_waited_for(sm, tmp_path):
    path = write(tmp_path / "a.log", b"a\n")
    with subprocess.Popen([sys.executable, "-c", LEASE_HOLDER, path], stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            cannot_run("this filesystem has no leases")
        assert sm("cat", path) == b"a\n"
        assert holder.stdout.read() == b"asked\n"
