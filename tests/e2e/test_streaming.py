"""Pipes that are split as they arrive: latency, bounded resources, and how a job ends."""

import gzip
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from harness import process_status, wait_until

CSV = b"id,note\n" + b"".join(b'%d,"a\nb"\n' % index for index in range(3000))
JSONL = b"".join(b'{"id":%d}\n' % index for index in range(3000))
XML_HEADER = b'<?xml version="1.0"?>\n<rows>\n'
XML = XML_HEADER + b"".join(b"<row>%d</row>\n" % index for index in range(3000)) + b"</rows>\n"


def make_lines(start, end):
    return b"".join(b"%d\n" % index for index in range(start, end))


def read_parts(directory):
    return {path.name: path.read_bytes() for path in directory.glob("part-*")}


def start_streaming(sm, *args, first_bytes, **options):
    process = sm.start(*args, stdin=subprocess.PIPE, **options)
    process.stdin.write(first_bytes)
    process.stdin.flush()
    return process


@pytest.mark.parametrize("mode", [("-l", 700), ("-C", "9k")])
@pytest.mark.parametrize("content", [b"", CSV, XML, gzip.compress(JSONL)])
def test_parts_equal_those_of_the_file_when_blocks_spill(sm, tmp_path, mode, content):
    (tmp_path / "input").write_bytes(content)
    sm("split", *mode, "input", "expected")
    sm("split", *mode, "--memory", "16k", "-", "actual", input=content)
    assert read_parts(tmp_path / "actual") == read_parts(tmp_path / "expected")
    assert (tmp_path / "actual/_SUCCESS").exists()


@pytest.mark.parametrize("content", [CSV, JSONL, XML])
def test_cat_restores_the_input(sm, content):
    assert sm("cat", "-s", "5k", "-", input=content) == content


def test_first_command_runs_before_more_input_arrives(sm):
    script = 'echo "${SPLITMOUNT_COUNT-unset} $(wc -l <"$0")"'
    process = start_streaming(
        sm, "run", "-l", 3, "--gather", "none", "-", "--", "sh", "-c", script, "{}",
        first_bytes=make_lines(0, 3),
    )  # fmt: skip
    assert process.stdout.readline() == b"unset 3\n"
    assert process.communicate(make_lines(3, 5))[0] == b"unset 2\n"
    assert process.returncode == 0


def test_early_format_that_proves_wrong_is_an_error(sm, tmp_path):
    process = start_streaming(sm, "split", "-l", 1, "-", "out", first_bytes=b"hello\n")
    assert wait_until((tmp_path / "out/part-00000").exists)
    assert b"give --format" in process.communicate(bytes(range(256)) * 64)[1]
    assert process.returncode == 1


def test_interrupt_removes_the_temporary_file(sm, tmp_path):
    script = 'echo "$0" >path.new; mv path.new path; exec sleep 100'
    process = start_streaming(
        sm, "run", "-l", 3, "-", "--", "sh", "-c", script, "{}", first_bytes=make_lines(0, 3)
    )
    assert wait_until((tmp_path / "path").exists)
    process.send_signal(signal.SIGINT)
    assert process.wait() == -signal.SIGINT
    assert not Path((tmp_path / "path").read_text().strip()).parent.exists()


def test_failed_split_is_retried_and_kept(sm, tmp_path):
    script = 'echo >>attempts; test "$SPLITMOUNT_INDEX" != 1 && cat'
    result = sm.run(
        "run", "-l", 10, "--retries", 1, "--output", "out", "-", "--", "sh", "-c", script,
        input=make_lines(0, 30), status=1,
    )  # fmt: skip
    kept_path = re.search(rb"split 1: .* kept in (.*)", result.stderr)[1]
    assert Path(os.fsdecode(kept_path)).read_bytes() == make_lines(10, 20)
    assert (tmp_path / "attempts").read_text() == "\n" * 4
    assert sorted(read_parts(tmp_path / "out")) == ["part-00000", "part-00002"]
    assert not (tmp_path / "out/_SUCCESS").exists()


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("yes | splitmount run -l 1k - -- false", b"the rest of the pipe was not processed"),
        ("yes | tr -d '\\n' | splitmount cat --max-record-size 1M -", b"--max-record-size"),
    ],
)
def test_endless_input_ends_with_an_error(sm, script, expected):
    assert expected in sm.shell(script, status=1).stderr


def test_name_without_an_index_is_refused_before_any_part(sm, tmp_path):
    result = sm.shell("yes | splitmount split --name all.txt - out", status=2)
    assert b"put {##} in it" in result.stderr
    assert not (tmp_path / "out").exists()


def test_closed_output_ends_an_endless_input(sm):
    result = sm.shell("yes | splitmount run -q -l 1k - -- cat | head -1", status=141)
    assert (result.stdout, result.stderr) == (b"y\n", b"")


@pytest.mark.parametrize("content", [CSV[:-3], JSONL[:-3], XML[:-8], gzip.compress(CSV * 9)[:-9]])
def test_truncated_input_has_no_success_marker(sm, tmp_path, content):
    assert b"byte" in sm.run("split", "-l", 1000, "-", "out", input=content, status=1).stderr
    assert (tmp_path / "out/part-00000").exists()
    assert not (tmp_path / "out/_SUCCESS").exists()


@pytest.mark.unsanitized
def test_memory_and_descriptors_are_bounded(sm):
    process = start_streaming(
        sm, "run", "-j", 16, "-s", "4M", "--memory", "16M", "-", "--", "wc", "-c", first_bytes=b""
    )
    for _ in range(100):
        process.stdin.write(b"0123456789abcde\n" * 65536)
    assert int(process_status(process.pid)["VmHWM"].split()[0]) < 32 << 10
    assert len(os.listdir(f"/proc/{process.pid}/fd")) < 16 * 8
    assert sum(map(int, process.communicate()[0].split())) == 100 << 20


def test_truncated_json_array_is_not_taken_for_text(sm):
    content = b"[\n" + b' {\n  "id": 1\n },\n' * 1000
    assert b"ends inside a JSON array" in sm.run("cat", "-", input=content, status=1).stderr
    assert sm("cat", "--format", "text", "-", input=content) == content


def test_spooled_output_frees_its_disk_blocks(sm):
    """Split 0 ends last, so the other outputs exceed the queue's memory and spill at odd sizes."""
    script = """
        head -c 100001 /dev/zero
        case $SPLITMOUNT_INDEX in 0) cat last.fifo;; 199) : >last.fifo;; esac
    """
    sm.shell("mkfifo last.fifo")
    process = start_streaming(
        sm, "run", "-j", 2, "-l", 1, "--gather", "none", "-", "--", "sh", "-c", script,
        first_bytes=make_lines(0, 200),
    )  # fmt: skip

    def get_spool_disk_size():
        statuses = [
            path.stat() for path in Path(f"/proc/{process.pid}/fd").iterdir() if path.is_file()
        ]
        return max(status.st_blocks * 512 for status in statuses if not status.st_nlink)

    assert process.stdout.read(200 * 100_001) == bytes(200 * 100_001)
    assert wait_until(lambda: get_spool_disk_size() < 64 << 10)
    assert process.communicate()[0] == b"" and process.returncode == 0
