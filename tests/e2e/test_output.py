"""`run --output`: atomic parts, resuming, sharing a directory, and damaged input."""

import gzip
import itertools
import os
import random
import shutil
import time

import pytest

from harness import need, wait_until

LINES = [b"line %d\n" % number for number in range(6)]


@pytest.fixture(autouse=True)
def six_lines(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/f").write_bytes(b"".join(LINES))


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def job(script, *options, source=("-l1", "in")):
    return ["run", *source, "--output", "out", *options, "--", "sh", "-c", script]


def listing(directory):
    return sorted(name for name in os.listdir(directory) if name != ".splitmount")


def parts(*indexes):
    return [f"part-{index:05}" for index in indexes]


def list_state_files(out):
    """Omits the files that describe the input."""
    return [name for name in os.listdir(out / ".splitmount") if not name.startswith("input")]


def assert_complete(out, contents=LINES):
    assert listing(out) == ["_SUCCESS", *parts(*range(len(contents)))]
    assert [(out / name).read_bytes() for name in listing(out)[1:]] == contents
    assert list_state_files(out) == ["job"]


def test_parts_then_success(sm, out):
    assert sm(*job("cat"), umask=0o027) == b""
    assert_complete(out)
    assert (out / "part-00000").stat().st_mode & 0o777 == 0o640
    assert sm("cat", "out") == b"".join(LINES)


def test_a_part_appears_only_when_whole(sm, out, tmp_path):
    script = "cat; touch begun; until [ -e go ]; do sleep 0.01; done"
    process = sm.start(*job(script))
    assert wait_until((tmp_path / "begun").exists)
    assert listing(out) == []
    (tmp_path / "go").touch()
    assert process.wait(20) == 0
    assert_complete(out)


def test_resume_redoes_only_what_is_missing(sm, out, tmp_path):
    script = "cat; echo {#} >> ran; [ -e mended ] || [ {#} != 1 -a {#} != 4 ]"
    sm(*job(script), status=1)
    assert listing(out) == parts(0, 2, 3, 5)
    assert b"--resume" in sm.run(*job(script), status=1).stderr
    (tmp_path / "mended").touch()
    (tmp_path / "ran").unlink()
    sm(*job(script, "--resume", "-j1"))
    sm(*job(script, "--resume"))
    assert (tmp_path / "ran").read_text() == "1\n4\n"
    assert_complete(out)


def test_success_is_withdrawn_while_a_part_is_missing(sm, out, tmp_path):
    sm(*job("cat; [ ! -e broken ]"))
    (out / "part-00002").unlink()
    (tmp_path / "broken").touch()
    sm(*job("cat; [ ! -e broken ]", "--resume"), status=1)
    assert listing(out) == parts(0, 1, 3, 4, 5)


def test_a_retry_starts_its_part_afresh(sm, out):
    sm(*job("[ -e tried{#} ] && exec cat; touch tried{#}; seq 99; false", "--retries", 1))
    assert_complete(out)


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (job("cat ", "--resume"), b"command"),
        ([*job("cat", "--resume"), ""], b"command"),
        (job("cat", "--resume", "--view", "keys"), b"--view"),
        (job("cat", "--resume", source=("-l2", "in")), b"split"),
    ],
)
def test_another_job_is_refused(sm, out, other, cause):
    sm(*job("cat", "--only", 0))
    assert cause in sm.run("-q", *other, status=1).stderr
    assert listing(out) == parts(0)


def test_changed_input_is_refused(sm, tmp_path):
    sm(*job("cat", "--only", 0))
    (tmp_path / "in/f").write_bytes(b"".join(LINES).upper())
    assert b"input" in sm.run(*job("cat", "--resume", "-q"), status=1).stderr


def test_an_unknown_version_is_refused(sm, out):
    sm(*job("cat", "--only", 0))
    record = out / ".splitmount/job"
    record.write_text(record.read_text().replace("output 3", "output 4"))
    assert b"version" in sm.run(*job("cat", "--resume"), status=1).stderr


@pytest.mark.parametrize("name", ["part-00000", "notes", ".hidden"])
def test_a_directory_in_other_use_is_left_alone(sm, out, name):
    out.mkdir()
    (out / name).write_text("mine")
    assert b"not empty" in sm.run(*job("cat", "--resume"), status=1).stderr
    assert os.listdir(out) == [name]
    assert (out / name).read_text() == "mine"


def test_output_inside_the_input_is_not_input(sm, tmp_path):
    command = ["run", "-l1", "in", "--output", "in/deep/out", "--resume"]
    sm(*command, "--only", "0-2", "--", "cat")
    sm(*command, "--", "cat")
    assert_complete(tmp_path / "in/deep/out")


def test_a_part_that_cannot_be_written_is_not_kept(sm, out):
    line = "ulimit -f 100; splitmount run in --output out -- head -c 999999 /dev/zero"
    assert b"cannot write part-00000" in sm.shell(line, status=1).stderr
    assert listing(out) == []
    assert list_state_files(out) == ["job"]


@pytest.mark.unsanitized
@pytest.mark.parametrize("call", ["fdatasync", "fsync", "/^renameat", "getdents64", "pipe2"])
def test_a_failed_system_call_is_loud_and_can_be_resumed(sm, out, tmp_path, call):
    need("strace")
    (tmp_path / "in/f").write_bytes(gzip.compress(b"".join(LINES)))
    command = job("cat", "-qj1", "--resume", source=("-l3", "in"))
    for turn in itertools.count(1):
        fault = ["-f", "-b", "execve", "-o", "trace", "-e", f"inject={call}:error=EIO:when={turn}"]
        result = sm.tool("strace", *fault, sm.binary, *command, status=None)
        if result.returncode != 0:
            assert (result.returncode, b"Input/output error" in result.stderr) == (1, True)
            sm(*command)
        assert [path.read_bytes() for path in sorted(out.glob("[p_]*"))] == [
            b"",
            b"".join(LINES[:3]),
            b"".join(LINES[3:]),
        ]
        if "INJECTED" not in (tmp_path / "trace").read_text():
            break
        shutil.rmtree(out)
    assert turn > 1


@pytest.mark.parametrize("compressed", [False, True])
def test_an_array_of_tasks_shares_one_directory(sm, out, tmp_path, compressed):
    if compressed:
        (tmp_path / "in/f").write_bytes(gzip.compress(b"".join(LINES)))
    sm("plan", "-l1", "in", "--save", "p")

    def start(index):
        return sm.start(*job("cat", "--resume", "--only", index, source=("--plan", "p")))

    tasks = [start(index) for index in (0, 1, 1, 1, 2, 4, 5)]
    assert [task.wait(30) for task in tasks] == [0] * 7
    assert listing(out) == parts(0, 1, 2, 4, 5)
    tasks = [start(3), start(3), start(0)]
    assert [task.wait(30) for task in tasks] == [0] * 3
    assert_complete(out)


def test_of_two_jobs_that_start_together_one_wins(sm, out):
    tasks = {word: sm.start(*job(f"echo {word}", "--resume")) for word in "abcd"}
    (winner,) = [word for word, task in tasks.items() if task.wait(30) == 0]
    assert_complete(out, [f"{winner}\n".encode()] * 6)


@pytest.mark.parametrize("seed", [1, 2])
def test_kill_9_leaves_nothing_to_misread(sm, out, tmp_path, seed):
    chance = random.Random(seed)
    contents = [b"%x\n" % chance.getrandbits(200) * 2000 for _ in range(40)]
    data = b"".join(contents)
    (tmp_path / "in/f").write_bytes(gzip.compress(data) if seed % 2 else data)
    command = job("cat", "--resume", source=("-l2000", "in"))
    for enough in range(0, 40, 5):
        process = sm.start(*command)
        assert wait_until(lambda: out.exists() and len(listing(out)) >= enough)
        time.sleep(chance.uniform(0, 0.005))
        process.kill()
        process.wait()
        names = listing(out)
        assert "_SUCCESS" not in names or len(names) == 41
        assert all(path.read_bytes() == contents[int(path.name[5:])] for path in out.glob("part-*"))
    sm(*command)
    assert_complete(out, contents)


@pytest.fixture
def spoilt(sm, tmp_path):
    """Plans splits 0 to 3 of a gzip file whose checksum is wrong, and split 4 of a sound file."""
    text = random.Random(1).randbytes(12_000_000).hex("\n", 32)
    stored = bytearray(gzip.compress(text.encode(), 0))
    stored[-6] ^= 1
    (tmp_path / "in/a.gz").write_bytes(stored)
    sm("plan", "-s", len(stored) // 4, "in", "--save", "p")
    return ("--plan", "p")


@pytest.mark.parametrize("script", ["wc -l", "head -n1"])
def test_parts_go_when_the_checksum_fails(sm, out, spoilt, script):
    for _ in range(2):
        assert b"a.gz" in sm.run(*job(script, "-qj1", "--resume", source=spoilt), status=1).stderr
        assert listing(out) == parts(4)


def test_one_task_removes_the_spoilt_parts_of_others(sm, out, spoilt):
    def task(index, status):
        sm(*job("wc -l", "--resume", "--only", index, source=spoilt), status=status)

    task(0, 0)
    task(4, 0)
    assert listing(out) == parts(0, 4)
    task(3, 1)
    assert listing(out) == parts(4)
    task(1, 1)
    assert listing(out) == parts(4)


def test_the_last_task_checks_files_that_it_did_not_read(sm, out, spoilt):
    sm(*job("head -n1", "--resume", "--only", "0-2", source=spoilt))
    sm(*job("head -n1", "--resume", "--only", 3, source=spoilt))
    assert listing(out) == parts(0, 1, 2, 3)
    sm(*job("head -n1", "--resume", "--only", 4, source=spoilt), status=1)
    assert listing(out) == parts(4)


@pytest.mark.unsanitized
def test_a_claim_that_nfs_calls_stale_has_merely_lost(sm, out):
    need("strace")
    sm(*job("cat", "--only", 0))
    (out / "part-00000").unlink()
    fault = ["-f", "-b", "execve", "-o", "trace", "-e", "inject=/^renameat:error=ESTALE:when=1"]
    result = sm.tool("strace", *fault, sm.binary, *job("cat"), status=1)
    assert b"add --resume" in result.stderr and "INJECTED" in (out.parent / "trace").read_text()
