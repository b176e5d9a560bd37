"""`run`: temporary files without FUSE, the default splits, timeouts, tags and failure reports."""

import fcntl
import gzip
import os
import re
import signal
import struct
import subprocess
import termios

import pytest
from harness import cannot_run, is_running, need, wait_until

EIGHT = b"".join(b"%d\n" % number for number in range(8))
LARGE_ROW_COUNT = 90_000
# Each script makes mounting fail, in a private mount namespace.
WITHOUT_DEVICE = "mount -t tmpfs none /mnt && touch /mnt/null && mount --bind /dev/null /mnt/null"
WITHOUT_DEVICE += " && mount -t tmpfs none /dev && ln -s /mnt/null /dev/null && exec"
WITHOUT_PRIVILEGE = "exec setpriv --bounding-set -sys_admin --no-new-privs"


@pytest.fixture(autouse=True)
def write_eight_lines(tmp_path):
    (tmp_path / "f.txt").write_bytes(EIGHT)


def make_shell_command(script):
    return ["--", "sh", "-c", script]


def run_without_fuse(sm, *arguments, setup=WITHOUT_DEVICE, **options):
    need("unshare", "setpriv")
    namespace = ["unshare", "-m" if os.geteuid() == 0 else "-rm"]
    if subprocess.run([*namespace, "true"], capture_output=True, check=False).returncode:
        cannot_run("cannot create a mount namespace")
    return sm.tool(*namespace, "sh", "-c", f'{setup} "$@"', "sh", sm.binary, *arguments, **options)


def make_large_table():
    rows = (b"%d,%s\n" % (number, b"x" * 90) for number in range(LARGE_ROW_COUNT))
    return b"id,text\n" + b"".join(rows)


def is_pipe_half_full(pipe):
    (size,) = struct.unpack("i", fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)))
    return size > fcntl.fcntl(pipe, fcntl.F_GETPIPE_SZ) // 2


def read_pids(path):
    assert wait_until(lambda: path.exists() and path.read_text().endswith("\n"))
    return [int(pid) for pid in path.read_text().split()]


@pytest.mark.parametrize("setup", [WITHOUT_DEVICE, WITHOUT_PRIVILEGE], ids=["device", "privilege"])
def test_split_is_a_temporary_file_without_fuse(sm, setup):
    script = "test -f {} && cat {}; basename {}; ls $TMPDIR | wc -l"
    result = run_without_fuse(
        sm, "run", "-j1", "-l4", "f.txt", *make_shell_command(script), setup=setup
    )
    assert result.stdout == EIGHT[:8] + b"part-00000.txt\n1\n" + EIGHT[8:] + b"part-00001.txt\n1\n"
    _, notice = result.stderr.splitlines()
    assert b"each running split is a temporary file" in notice
    assert not list(sm.temp_dir.iterdir())


@pytest.mark.parametrize(
    ("inputs", "script"),
    [
        ("--paired -l1 s_R1.fq s_R2.fq", "cat {R2} {R1}; basename {R1}; basename {R2}"),
        ("--paired -l1 --mate R2 s_R1.fq s_R2.fq", "cat {} {R2}; basename {}"),
        ("--paired -l1 s_R1.fq s_R2.fq", "cat {dir}/R2/keys; cd {dir}; find . | sort"),
        ("-n4 table", "cat {}; echo {} | grep -o 'dt=.*'"),
        ("-l4 --view keys f.txt", "cat {} {dir}/values; echo {#} {##} {#name}; basename {dir}"),
        ("--key k table --drop-partitions", "cat {}; echo {#key}"),
    ],
)
def test_temporary_files_match_the_mount(sm, fuse, tmp_path, inputs, script):
    for mate in (1, 2):
        reads = (b"@%s/%d\nACGT\n+\nIIII\n" % (name, mate) for name in (b"a", b"b"))
        (tmp_path / f"s_R{mate}.fq").write_bytes(b"".join(reads))
    for day in (1, 2):
        (tmp_path / f"table/dt={day}").mkdir(parents=True)
        (tmp_path / f"table/dt={day}/a.csv").write_bytes(b"k,v\nx,%d\n" % day)
    arguments = ["run", "--gather=none", *inputs.split(), *make_shell_command(script)]
    assert run_without_fuse(sm, *arguments).stdout == sm(*arguments) != b""


def test_only_the_named_views_are_written(sm):
    script = "cat {dir}/keys; ls $TMPDIR/*/splits/*"
    result = run_without_fuse(sm, "run", "-l1", "--only=1", "f.txt", *make_shell_command(script))
    assert result.stdout == b"2\nkeys\n"


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (["sed", "-i", "s/1/x/", "{}"], b"read-only copy"),
        (["sh", "-c", "cat; : {}"], b"--no-replace"),
    ],
)
def test_misuse_of_a_temporary_file_is_an_error(sm, command, expected):
    assert expected in run_without_fuse(sm, "run", "f.txt", "--", *command, status=1).stderr
    assert not list(sm.temp_dir.iterdir())


def test_corrupt_split_fails_alone_without_fuse(sm, tmp_path):
    (tmp_path / "cut.gz").write_bytes(gzip.compress(b"line\n" * 400_000, 0)[:-1000])
    result = run_without_fuse(sm, "run", "cut.gz", "f.txt", "--", "cat", "{}", status=1)
    assert result.stdout == EIGHT
    assert b"split 0: cut.gz" in result.stderr


def test_signal_removes_the_temporary_file_of_a_blocked_worker(sm, tmp_path):
    with (
        open(tmp_path / "f.txt") as source,
        subprocess.Popen(["cat"], stdin=source, stdout=subprocess.PIPE) as producer,
    ):
        process = sm.start("run", "-q", "-", "--", "yes", "{}", stdin=producer.stdout)
    assert os.path.exists(process.stdout.readline().strip())
    assert wait_until(lambda: is_pipe_half_full(process.stdout))
    process.terminate()
    assert process.wait(20) == -signal.SIGTERM
    assert not list(sm.temp_dir.iterdir())


def test_default_splits_use_every_worker(sm, tmp_path):
    table = make_large_table()
    (tmp_path / "big.csv.gz").write_bytes(gzip.compress(table, 0))
    script = "cat; echo $SPLITMOUNT_COUNT >&2; [ {#} != 2 ]"
    result = sm.run("run", "-j3", "big.csv.gz", *make_shell_command(script), status=1)
    assert result.stdout == table
    assert b"so using -n 3" in result.stderr
    assert result.stderr.splitlines().count(b"3") == 3
    assert result.stderr.endswith(b"1 of 3 splits of -n 3 failed: 2\n")


@pytest.mark.parametrize(
    ("options", "split_count"),
    [
        ("-q", 3),
        ("--sample=100% --seed=1", 3),
        ("-s64M", 1),
        ("--only=0", 1),
        ("--output=out", 1),
        ("--hadoop", 1),
    ],
)
def test_options_that_fix_the_splits_keep_them(sm, tmp_path, options, split_count):
    (tmp_path / "big.csv").write_bytes(make_large_table())
    sm("run", "-j3", *options.split(), "big.csv", *make_shell_command("echo >>runs"))
    assert (tmp_path / "runs").read_bytes() == b"\n" * split_count


def test_default_splits_keep_the_groups_of_group_by(sm, tmp_path):
    rows = (b"%d,%s\n" % (number // 40_000, b"x" * 99) for number in range(LARGE_ROW_COUNT))
    (tmp_path / "big.csv").write_bytes(b"id,text\n" + b"".join(rows))
    counts = sm("run", "-j3", "--group-by=id", "big.csv", "--", "grep", "-c", "xx")
    assert counts.split() == [b"40000", b"40000", b"10000"]


def test_default_splits_neither_mix_files_nor_run_empty(sm, tmp_path):
    (tmp_path / "big.fa").write_bytes(b">one\n" + (b"ACGT" * 20 + b"\n") * 110_000)
    (tmp_path / "small.fa").write_bytes(b">two\nACGT\n")
    script = "echo {#name} $(grep -c '>')"
    result = sm.run("run", "-j4", "big.fa", "small.fa", *make_shell_command(script))
    assert b"so using -s " in result.stderr
    assert result.stdout == b"big 1\nsmall 1\n"


@pytest.mark.parametrize(("group_size", "group_count"), [(500_000, 1), (150_000, 2)])
def test_default_splits_of_parquet_each_have_a_row_group(sm, group_size, group_count):
    need("duckdb")
    query = "copy (select md5(i::varchar) from range(300000) t(i)) to 'a.parquet'"
    sm.tool("duckdb", "-c", f"{query} (row_group_size {group_size}, compression uncompressed)")
    command = ["duckdb", "-csv", "-noheader", "-c", "select count(*) from '{}'"]
    result = sm.run("run", "-j8", "a.parquet", "--", *command)
    assert (b"cannot be divided further" in result.stderr) == (group_count == 1)
    counts = [int(count) for count in result.stdout.split()]
    assert (len(counts), sum(counts)) == (group_count, 300_000)


def test_slow_command_on_a_small_input_gets_the_notice(sm, tmp_path):
    script = "until grep -q 'split with -n 3' log; do sleep 0.1; done"
    with open(tmp_path / "log", "w") as log:
        sm("run", "-j3", "f.txt", *make_shell_command(script), stderr=log)
    assert (tmp_path / "log").read_text().count("only 1 split for 3 workers") == 1


def test_each_worker_has_its_own_slot(sm):
    script = """mkdir lock{#slot} && touch up{#slot} || exit 1
        until [ -e up0 -a -e up1 -a -e up2 ]; do sleep 0.01; done
        echo {#slot}=$SPLITMOUNT_SLOT; rmdir lock{#slot}"""
    output = sm("run", "-j3", "-l1", "f.txt", *make_shell_command(script))
    assert set(output.split()) == {b"0=0", b"1=1", b"2=2"}


def test_timeout_applies_to_each_attempt(sm):
    script = "[ -e tried ] && exec cat; trap 'exit 0' TERM; touch tried; sleep 60 & wait"
    result = sm.run("run", "--timeout=0.01m", "--retries=20", "f.txt", *make_shell_command(script))
    assert result.stdout == EIGHT
    assert b"split 0: sh timed out after 0.6 s; retrying" in result.stderr


@pytest.mark.parametrize(
    "script",
    [
        "setsid sh -c \"trap '' TERM; echo \\$\\$ >pid; exec sleep 600\" >/dev/null 2>&1; true",
        "setsid -f sh -c \"trap '' TERM; echo \\$\\$ >pid; exec sleep 600\"",
    ],
    ids=["orphaned by SIGTERM", "daemon that holds stdout"],
)
def test_timeout_kills_the_whole_process_tree(sm, tmp_path, script):
    command = make_shell_command(f"[ -s pid ] && exit; {script}")
    result = sm.run("run", "--timeout=0.5", "--retries=20", "f.txt", *command)
    assert b"timed out after 0.5 s" in result.stderr
    (pid,) = read_pids(tmp_path / "pid")
    assert wait_until(lambda: not is_running(pid))


def test_slow_reader_does_not_block_a_command_with_a_timeout(sm, tmp_path):
    script = "yes | head -c 4000000; touch done"
    process = sm.start("run", "--timeout=10m", "f.txt", *make_shell_command(script))
    assert wait_until((tmp_path / "done").exists)
    assert len(process.stdout.read()) == 4_000_000
    assert process.wait(20) == 0


@pytest.mark.parametrize("value", ["0", "-1", "10x", "5ms", "m", "nan", "inf"])
def test_invalid_timeout_is_refused(sm, value):
    assert b"10m" in sm.run("run", f"--timeout={value}", "f.txt", "--", "true", status=2).stderr


def test_tag_prefixes_whole_lines(sm):
    script = """printf 'a{#}' >&2; touch up{#}; until [ -e up0 -a -e up1 ]; do sleep 0.01; done
        printf 'b\\n\\nunterminated' >&2; cat"""
    result = sm.run("run", "-q", "--tag", "-j2", "-l2", "f.txt", *make_shell_command(script))
    assert result.stdout == EIGHT
    expected = [f"[{i}] {text}" for i in range(4) for text in (f"a{i}b", "", "unterminated")]
    assert sorted(result.stderr.decode().splitlines(), key=lambda line: line[:3]) == expected


def test_stalled_reader_of_tagged_lines_does_not_block_a_signal(sm, tmp_path):
    process = sm.start("run", "-q", "--tag", "f.txt", *make_shell_command("exec yes >&2"))
    assert process.stderr.readline() == b"[0] y\n"
    process.terminate()
    assert process.wait(20) == -signal.SIGTERM


@pytest.mark.parametrize(
    ("name", "content", "options", "expected"),
    [
        ("a.txt", EIGHT, "-s6", "it starts at record 5 (byte 8) of a.txt"),
        ("a.csv", b'h,t\n1,"a\nb"\n2,c\n3,d\n', "-l2", "it starts at record 3 (byte 16) of a.csv"),
        ("a.gz", gzip.compress(EIGHT), "-l3", "it starts at record 4 (decoded byte 6) of a.gz"),
        ("a.csv", b"k,v\nx,1\ny,2\n", "--key=k", "its key is 'y'"),
        ("a.csv", b"k,v\nx,1\n", "-n2", "it has no records, so --skip-empty would skip it"),
    ],
)
def test_failure_locates_the_split(sm, tmp_path, name, content, options, expected):
    (tmp_path / name).write_bytes(content)
    result = sm.run("run", options, name, *make_shell_command("[ {#} != 1 ]"), status=1, text=True)
    assert f"split 1: sh exited with status 1; {expected}\n" in result.stderr


@pytest.mark.parametrize(
    ("command", "has_hint"),
    [
        (["grep", "absent"], True),
        (["sh", "-c", "cat|/bin/grep absent"], True),
        (["grep", "["], False),
        (["false"], False),
    ],
)
def test_status_1_of_grep_names_ok_status(sm, command, has_hint):
    result = sm.run("run", "f.txt", "--", *command, status=1)
    assert (b"--ok-status 0,1" in result.stderr) == has_hint


def test_systematic_failure_stops_early_with_one_message(sm, tmp_path):
    arguments = ["run", "-qj1", "-l1", "f.txt", *make_shell_command("echo {#}; exit 3")]
    result = sm.run(*arguments, status=1)
    cause, summary = result.stderr.splitlines()
    assert result.stdout == EIGHT[:8]
    assert cause.startswith(b"splitmount: split 0: sh exited with status 3")
    assert re.search(rb"--keep-going.* 4 of 8 splits failed: 0-3$", summary)
    result = sm.run("--keep-going", *arguments, status=1)
    assert (result.stdout, result.stderr.count(b"status 3")) == (EIGHT, 8)


@pytest.mark.parametrize(
    ("script", "failure_count"),
    [("[ {#} = 3 ]", 7), ("exit $((1 + ({#} == 3)))", 8)],
)
def test_mixed_results_are_all_reported(sm, script, failure_count):
    result = sm.run("run", "-j1", "-l1", "f.txt", *make_shell_command(script), status=1)
    assert result.stderr.count(b"exited with status") == failure_count
    assert b": %d of 8 splits failed" % failure_count in result.stderr


def test_fast_failures_do_not_stop_a_job_whose_first_split_is_running(sm):
    script = "touch ran{#}; [ {#} = 0 ] && until [ -e ran7 ]; do sleep 0.01; done"
    result = sm.run("run", "-j2", "-l1", "f.txt", *make_shell_command(script), status=1)
    assert result.stderr.count(b"exited with status") == 7


def test_stopped_job_can_be_resumed(sm, tmp_path):
    arguments = ["run", "-l1", "--output=out", "f.txt", *make_shell_command("[ -e ok ] && cat")]
    sm.run("-j1", *arguments, status=1)
    assert not (tmp_path / "out/_SUCCESS").exists()
    (tmp_path / "ok").touch()
    sm("--resume", *arguments)
    assert sm("cat", "out") == EIGHT


@pytest.mark.parametrize("arguments", ["head f.txt", "wc -l f.txt", "grep -i x f.txt", "sort"])
def test_unknown_command_is_reported_as_one(sm, arguments):
    name = arguments.split()[0]
    result = sm.run(*arguments.split(), status=2, text=True)
    assert f"'{name}' is neither a command nor a file" in result.stderr
    assert f"splitmount run INPUT -- {name}" in result.stderr


@pytest.mark.parametrize(
    ("output", "has_notice", "status"),
    [("out.csv", True, 0), ("out.csv/", False, 0), ("v1.2", False, 0), ("old.txt", True, 1)],
)
def test_output_named_like_a_file_is_explained(sm, tmp_path, output, has_notice, status):
    (tmp_path / "old.txt").touch()
    result = sm.run("run", "--output", output, "f.txt", "--", "cat", status=status)
    assert (b"--output makes a directory" in result.stderr) == has_notice
