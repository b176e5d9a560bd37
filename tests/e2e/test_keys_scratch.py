"""The scratch copy of a reordered plan: where it lives, who shares it, and what becomes of it."""

import json
import os
import signal
import stat

import pytest

import dealing
from dealing import files_of, parts
from harness import need, process_status, wait_until

HEADER = b"k,n\n"
ROWS = [b"k%d,%d\n" % (n * n % 11, n) for n in range(20_000)]
BY_KEY = files_of(dealing.by_value(ROWS, lambda row: row.split(b",")[0]), HEADER)


@pytest.fixture(autouse=True)
def table(tmp_path):
    (tmp_path / "a.csv").write_bytes(HEADER + b"".join(ROWS[:9000]))
    (tmp_path / "b.csv").write_bytes(HEADER + b"".join(ROWS[9000:]))


def copies(directory):
    return sorted(directory.glob("*.smscratch"))


def test_a_copy_is_private_told_of_and_used_again_until_the_input_changes(sm, tmp_path):
    summary = sm.run("plan", "--shuffle", "--keep-scratch", "a.csv", "b.csv", text=True).stderr
    assert f"scratch copy of {len(HEADER + b''.join(ROWS)) / 1024:.1f} KiB" in summary
    (copy,) = copies(sm.cache_dir)
    assert stat.S_IMODE(copy.stat().st_mode) == 0o600
    made = copy.stat().st_mtime_ns
    mixed = dealing.shuffled(ROWS)
    found = parts(sm, "--shuffle", "-l", 15_000, "a.csv", "b.csv")
    assert found == files_of([mixed[:15_000], mixed[15_000:]], HEADER)
    assert [path.stat().st_mtime_ns for path in copies(sm.cache_dir)] == [made]

    before = (tmp_path / "b.csv").stat()
    with (tmp_path / "b.csv").open("r+b") as file:
        file.seek(file.read().index(b",15000\n"))
        file.write(b",xxxxx")
    os.utime(tmp_path / "b.csv", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert b",xxxxx\n" in sm("cat", "--shuffle", "a.csv", "b.csv")


def test_copies_stay_within_the_cache_size_and_under_scratch(sm, tmp_path):
    assert parts(sm, "--key", "k", "--keep-scratch", "--cache-size", "100K", "a.csv", "b.csv") == BY_KEY
    assert not copies(sm.cache_dir)
    for seed in range(4):
        sm("plan", "--shuffle", "--seed", seed, "--keep-scratch", "--cache-size", "400K", "a.csv", "b.csv")
    assert len(copies(sm.cache_dir)) == 2
    assert parts(sm, "--key", "k", "--keep-scratch", "--scratch", "here", "a.csv", "b.csv") == BY_KEY
    assert len(copies(tmp_path / "here")) == 1 and len(copies(sm.cache_dir)) == 2
    assert parts(sm, "--key", "k", "--keep-scratch", "--cache-dir", "/dev/null/x", "a.csv", "b.csv") == BY_KEY
    assert b"/dev/null/x" in sm.run("cat", "--shuffle", "--scratch", "/dev/null/x", "a.csv", status=1).stderr


def test_too_little_room_is_an_error(sm, tmp_path):
    result = sm.shell("ulimit -f 20; splitmount cat --shuffle a.csv", status=1)
    assert b"--scratch DIR" in result.stderr and not result.stdout
    room = os.statvfs(tmp_path)
    os.truncate(tmp_path / "a.csv", room.f_blocks * room.f_frsize + (1 << 30))
    result = sm.run("cat", "--shuffle", "--format", "text", "--scratch", ".", "a.csv", status=1)
    assert b"reordering needs at least" in result.stderr
    os.truncate(tmp_path / "a.csv", 0)


def test_a_damaged_copy_is_never_served(sm):
    whole = sm("cat", "--key", "k", "--keep-scratch", "a.csv", "b.csv")
    (copy,) = copies(sm.cache_dir)
    sound = copy.read_bytes()
    for damaged in (sound[:-1], sound[:-200] + b"x" + sound[-199:], b""):
        copy.write_bytes(damaged)
        assert sm("cat", "--key", "k", "a.csv", "b.csv") == whole
    copy.write_bytes(sound[:5000] + b"x" + sound[5001:])
    assert b"is corrupt" in sm.run("cat", "--key", "k", "a.csv", "b.csv", status=1).stderr
    assert sm("cat", "--key", "k", "a.csv", "b.csv") == whole


def test_a_kill_leaves_no_copy_behind(sm, tmp_path):
    (tmp_path / "a.txt").write_bytes(b"x\n" * 500_000)
    process = sm.start("cat", "--shuffle", "--keep-scratch", "--memory", "1", "a.txt")
    assert wait_until(lambda: any(path.stat().st_size for path in sm.cache_dir.glob("*.smlock")))
    process.send_signal(signal.SIGKILL)
    process.wait()
    assert len(sm("cat", "--shuffle", "--keep-scratch", "a.txt")) == 1_000_000
    assert sorted(path.suffix for path in sm.cache_dir.iterdir()) == [".smscratch", ".smsources"]


@pytest.mark.parametrize("mode", [("--key", "k"), ("--shuffle", "-n", 6), ("--weights", "1,2,3,4,5,6")])
def test_the_tasks_of_a_saved_plan_share_one_new_copy(sm, tmp_path, mode):
    expected = parts(sm, *mode, "a.csv", "b.csv")
    described = sm("plan", *mode, "--json", "--save", "job.plan", "a.csv", "b.csv").splitlines()
    assert (tmp_path / "job.plan").read_text().count('"inputs"') == 1
    copies(sm.cache_dir)[0].unlink()
    tasks = [sm.start("cat", "--plan", "job.plan", "--only", index) for index in range(6)]
    assert [task.communicate()[0] for task in tasks] == expected
    assert len(copies(sm.cache_dir)) == 1

    (tmp_path / "one.json").write_bytes(described[4])
    assert json.loads(described[4]).get("key") == ("k5" if mode[0] == "--key" else None)
    assert sm("cat", "--plan", "one.json", "--cache-dir", "other", "--memory", "9K") == expected[4]
    with (tmp_path / "b.csv").open("r+b") as file:
        file.write(b"K")
    assert b"b.csv" in sm.run("cat", "--plan", "job.plan", "--only", 0, status=1).stderr


def test_a_job_resumes_only_with_the_same_order(sm, tmp_path):
    job = ("split", "--shuffle", "-n", 3, "a.csv", "b.csv", "out")
    sm(*job, "--only", 1)
    sm.run(*job, "--resume", "--seed", 1, status=None)
    assert not (tmp_path / "out/part-00000.csv").exists()
    sm(*job, "--resume", "--cache-dir", "other")
    assert sm("cat", "out") == HEADER + b"".join(dealing.shuffled(ROWS))


def test_a_mount_serves_every_view_and_watches_every_input(sm, tmp_path):
    with sm.mount("--key", "k", "a.csv", "b.csv") as mount:
        assert [part.read_bytes() for part in mount.parts()] == BY_KEY
        assert (mount / "splits/00002/values").read_bytes() == BY_KEY[2][len(HEADER) :]
        assert not (mount / "files").exists()
        found = [path.read_bytes() for path in sorted((mount / "by/weights=3:1,seed=2/parts").iterdir())]
        assert found == files_of(dealing.by_weights(ROWS, "3,1", 2), HEADER)
        newest = max((tmp_path / name).stat().st_mtime_ns for name in ("a.csv", "b.csv"))
        assert mount.parts()[0].stat().st_mtime_ns >= newest
        with (tmp_path / "b.csv").open("r+b") as file:
            file.write(b"K")
        with pytest.raises(OSError, match="Stale"):
            (mount / "splits/00003/body").read_bytes()


def test_a_hundred_thousand_keys_need_few_descriptors(sm, tmp_path):
    keys = sorted(b"%d\n" % n for n in range(100_000))
    (tmp_path / "a.txt").write_bytes(b"".join(reversed(keys)) * 2)
    found = sm.shell("ulimit -n 64; splitmount cat --key 1 a.txt")
    assert found.stdout == b"".join(key * 2 for key in keys) and b"100000 splits" in found.stderr


@pytest.mark.unsanitized
def test_a_million_keys_are_the_most(sm):
    sm.shell("seq 1000000 >a.txt")
    assert sm("cat", "--key", 1, "--only", 999_999, "a.txt") == b"999999\n"
    result = sm.shell("echo 0 >>a.txt; splitmount plan --key 1 a.txt", status=1)
    assert b"more than a million" in result.stderr and b"-n" in result.stderr


@pytest.mark.unsanitized
@pytest.mark.parametrize("mode", [("--key", 1), ("--key", 1, "-n", 999), ("--shuffle",)])
def test_memory_is_bounded_whatever_the_skew(sm, mode):
    need("awk")
    sm.shell("""seq 2000000 | awk '{ printf "%s\\t%040d\\n", $1 % 100 ? "hot" : $1 % 99991, $1 }' >a.txt""")
    process = sm.start("cat", *mode, "--format", "text", "--memory", "8M", "a.txt")
    process.stdout.read(1)
    assert int(process_status(process.pid)["VmHWM"].split()[0]) < 20 * 1024
    process.kill()
    assert ("one split has 99% of the records" in process.stderr.read().decode()) == (mode[0] == "--key")
