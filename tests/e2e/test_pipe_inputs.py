"""Pipes as inputs: recognising them, spooling them and reordering them. See docs/pipes.md."""

import gzip
import os
import resource
import subprocess
import zipfile

import pytest
from harness import need, wait_until
from reader_python import run_reader_script
from test_properties import BATCH_SEEDS

TABLE = b"id,kind\n" + b"".join(b"%d,k%d\n" % (index, index % 3) for index in range(1000))
SPOOL_NOTICE = b"copying the pipe to a scratch file"


def read_parts(directory):
    return {path.name: path.read_bytes() for path in directory.glob("part-*")}


def list_files(directory):
    return [path for path in directory.rglob("*") if path.is_file()]


@pytest.fixture(autouse=True)
def table_file(tmp_path):
    (tmp_path / "a.csv").write_bytes(TABLE)


@pytest.mark.parametrize("first_seed", BATCH_SEEDS)
def test_pipe_result_equals_file_result(sm, first_seed):
    need("samtools")
    run_reader_script(sm, "property_pipes.py", first_seed, 40)


@pytest.mark.parametrize(
    "script",
    [
        "cat a.csv | $SPLIT - out",
        "cat a.csv | $SPLIT /dev/stdin out",
        "$SPLIT <(cat a.csv) out",
        "mkfifo fifo; cat a.csv > fifo & $SPLIT fifo out",
        "(echo skipped; cat a.csv) > b; (read -r; $SPLIT - out) < b",
        "cp a.csv b; (rm b; $SPLIT - out) < b",
    ],
)
def test_pipe_is_spooled_for_a_split_count(sm, tmp_path, script):
    sm("split", "-n", 3, "a.csv", "expected")
    result = sm.shell(f"SPLIT='splitmount split -n 3 --stdin-name a.csv'; {script}")
    assert SPOOL_NOTICE in result.stderr
    assert read_parts(tmp_path / "out") == read_parts(tmp_path / "expected")


def test_regular_file_on_stdin_is_read_in_place(sm):
    result = sm.shell("splitmount split -n 2 - out < a.csv; ls out")
    assert SPOOL_NOTICE not in result.stderr
    assert result.stdout == b"_SUCCESS\npart-00000.csv\npart-00001.csv\n"


def test_pipes_mix_with_files_in_input_order(sm):
    script = r"printf 'id,kind\n7,x\n' | splitmount cat <(gzip < a.csv) - a.csv"
    assert sm.shell(script).stdout == TABLE + b"7,x\n" + TABLE.partition(b"\n")[2]


def test_paired_fifos_are_drained_concurrently(sm, tmp_path):
    """One writer opens the second FIFO first, and writes more than a pipe holds to each."""
    reads = {
        name: b"".join(b"@r%d\n%s\n+\n%s\n" % (i, base * 500, b"I" * 500) for i in range(1500))
        for name, base in [("z", b"A"), ("y", b"C")]
    }
    for name in reads:
        os.mkfifo(tmp_path / name)
    process = sm.start("split", "--paired", "-n", 1, "z", "y", "out")
    for name in ["y", "z"]:
        (tmp_path / name).write_bytes(reads[name])
    assert process.wait() == 0
    parts = read_parts(tmp_path / "out")
    assert [parts[name] for name in sorted(parts)] == [reads["z"], reads["y"]]


def test_zip_is_detected_from_content(sm, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", TABLE)
    assert sm("cat", "-", input=(tmp_path / "a.zip").read_bytes()) == TABLE


def test_mount_serves_a_pipe_after_it_has_ended(sm):
    with sm.mount("-l", 400, "-", input=gzip.compress(TABLE)) as mount:
        assert [part.read_bytes().count(b"\n") for part in mount.parts()] == [401, 401, 201]
        assert (mount / "by/splits=1/parts/part-00000").read_bytes() == TABLE
    assert list_files(sm.cache_dir) == []


@pytest.mark.parametrize("command", [["index"], ["plan", "--shuffle", "--keep-scratch"]])
def test_nothing_of_a_pipe_is_cached(sm, command):
    sm(*command, "-", input=gzip.compress(TABLE))
    assert list_files(sm.cache_dir) == []


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("split --resume - out", b"--resume needs an input that can be read again"),
        ("plan --save job.plan -", b"--save needs an input that can be read again"),
        ("cat - /dev/stdin", b"the pipe is given twice"),
        ("cat --stdin-name b.csv a.csv", b"--stdin-name needs the input '-'"),
    ],
)
def test_misuse_is_refused_before_the_pipe_ends(sm, arguments, message):
    process = sm.start(*arguments.split(), stdin=subprocess.PIPE)
    assert process.wait() == 2
    assert message in process.communicate()[1]


def test_spool_write_failure_names_the_remedy(sm):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    result = sm.run("plan", "-", input=TABLE, status=1, preexec_fn=limit_file_size)
    assert b"cannot write the scratch copy of the pipe in" in result.stderr
    assert b"--scratch DIR" in result.stderr


@pytest.mark.parametrize(
    "mode", ["--key kind", "--key id -n 3", "--weights 9,1 --shuffle", "--shuffle -l 200k"]
)
def test_reordering_reads_a_pipe_once(sm, tmp_path, mode):
    """The input is larger than the segment that validation samples."""
    data = TABLE + TABLE.partition(b"\n")[2] * 180 + b"5,unterminated"
    (tmp_path / "b.csv").write_bytes(data)
    sm("split", *mode.split(), "b.csv", "expected")
    result = sm.run("split", *mode.split(), "--stdin-name", "b.csv", "-", "out", input=data)
    assert SPOOL_NOTICE not in result.stderr
    assert read_parts(tmp_path / "out") == read_parts(tmp_path / "expected")


def test_round_robin_feeds_commands_before_the_pipe_ends(sm, tmp_path):
    script = 'cat > "received-$SPLITMOUNT_INDEX"'
    arguments = ["run", "-n", 3, "--by", "turns", "-", "--", "sh", "-c", script]
    process = sm.start(*arguments, stdin=subprocess.PIPE)
    process.stdin.write(TABLE)
    process.stdin.flush()
    header, *rows = TABLE.splitlines(keepends=True)
    paths = [tmp_path / f"received-{index}" for index in range(3)]
    assert wait_until(lambda: all(path.exists() and path.stat().st_size > 999 for path in paths))
    assert SPOOL_NOTICE not in process.communicate()[1]
    assert process.returncode == 0
    expected = [header + b"".join(rows[index::3]) for index in range(3)]
    assert [path.read_bytes() for path in paths] == expected


def test_round_robin_terminates_the_last_record(sm):
    arguments = ["run", "-n", 2, "--by", "turns", "--stdin-name", "a.csv", "-", "--", "wc", "-l"]
    assert sm(*arguments, input=b'id,text\n1,"a"\n2,"b"') == b"2\n2\n"


def test_round_robin_ends_when_all_commands_stop_reading(sm):
    script = "splitmount run -n 3 --by turns - -- head -n 1 < <(seq inf)"
    assert sm.shell(script).stdout == b"1\n2\n3\n"


def test_round_robin_fails_on_a_truncated_pipe(sm, tmp_path):
    data = gzip.compress(TABLE * 40)[:-20]
    sm.run(
        "run", "-n", 2, "--by", "turns", "--output", "out", "-", "--", "cat", input=data, status=1
    )
    assert not list(tmp_path.glob("out/[_p]*"))
