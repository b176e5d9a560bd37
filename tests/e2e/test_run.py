"""`run`: feeding commands, ordering their output, and ending them."""

import gzip
import os
import random
import resource
import signal

import pytest

from harness import is_running, mounts_under, need, process_status, wait_until
from mounting import KIB, MIB, lines

EIGHT = b"".join(b"%d\n" % number for number in range(8))


@pytest.fixture(autouse=True)
def eight_lines(tmp_path):
    (tmp_path / "f.txt").write_bytes(EIGHT)


def shell(script):
    return ["--", "sh", "-c", script]


def await_file(name):
    return f"until [ -e {name} ]; do sleep 0.01; done"


def pids_in(directory, count):
    """Waits for `count` commands to have written their pid.* files."""

    def read():
        return [text for path in directory.glob("pid.*") if (text := path.read_text())]

    assert wait_until(lambda: len(read()) == count)
    return [int(pid) for text in read() for pid in text.split()]


def noise(size):
    return random.Random(1).randbytes(size // 2).hex("\n", 32).encode() + b"\n"


def test_each_command_reads_one_split(sm, tmp_path):
    (tmp_path / "t.csv").write_bytes(b'h,t\n1,"a\nb"\n2,c\n')
    assert sm("run", "-l1", "t.csv", "--gather=none", "--", "cat") == b'h,t\n1,"a\nb"\nh,t\n2,c\n'
    assert sm("run", "-l4", "f.txt", "--view", "keys", "--", "tail", "-n1") == b"6\n14\n"


def test_no_shell_is_involved(sm):
    assert sm("run", "f.txt", "--", "printf", "%s|", "$HOME", "*", "", "-j") == b"$HOME|*||-j|"


def test_the_environment_describes_the_split(sm):
    stale = {"SPLITMOUNT_INDEX": "stale", "SPLITMOUNT_INDEX_TOO": "kept"}
    lines = sm("run", "-s4", "--only", 2, "f.txt", "--", "env", env=stale, text=True).splitlines()
    assert sorted(line for line in lines if line.startswith(("SPLITMOUNT_", "mapreduce"))) == [
        "SPLITMOUNT_COUNT=4",
        "SPLITMOUNT_INDEX=2",
        "SPLITMOUNT_INDEX_TOO=kept",
        "SPLITMOUNT_NAME=f",
        "SPLITMOUNT_SLOT=0",
        "mapreduce_map_input_file=f.txt",
        "mapreduce_map_input_length=4",
        "mapreduce_map_input_start=8",
    ]


def test_commands_inherit_what_we_were_given_and_no_more(sm):
    script = "ulimit -Sn; ls /proc/self/fd; yes | head -n1"
    result = sm.shell(f"ulimit -Sn 77; splitmount run -q f.txt -- sh -c '{script}'")
    assert (result.stdout.split(), result.stderr) == ([b"77", b"0", b"1", b"2", b"3", b"y"], b"")


@pytest.mark.parametrize("policy", ["other", "batch", "idle"])
def test_commands_keep_our_scheduling(sm, policy):
    script = "chrt -p $$ | grep -o SCHED_.*; nice"
    result = sm.shell(f"nice -n 19 chrt --{policy} 0 splitmount run -q f.txt -- sh -c '{script}'")
    assert result.stdout.split() == [b"SCHED_" + policy.upper().encode(), b"19"]


@pytest.mark.parametrize("size", [16383, 16384, 16385, 70000])
def test_a_small_range_may_hold_a_record_larger_than_a_pipe(sm, tmp_path, size):
    (tmp_path / "long").write_bytes(b"x" * (size - 1) + b"\nb\n")
    assert sm("run", "-s", 1000, "--only", 0, "long", "--", "wc", "-c") == b"%d\n" % size


def test_it_works_with_sigchld_ignored(sm):
    def ignore():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)

    result = sm.run("run", "f.txt", *shell("exit 3"), preexec_fn=ignore, status=1)
    assert b"status 3" in result.stderr


@pytest.mark.parametrize("size", [1, 100_000, 3_000_000])
def test_output_is_in_split_order_whatever_finishes_first(sm, size):
    script = f"""[ {{#}} = 0 ] && {await_file("done7")}
        head -c {size} /dev/zero | tr '\\0' {{#}}; echo; touch done{{#}}"""
    output = sm("run", "-j3", "-l1", "f.txt", *shell(script))
    assert output == b"".join(b"%d" % index * size + b"\n" for index in range(8))
    assert not list(sm.temp_dir.iterdir())


def test_the_first_splits_output_is_not_held_back(sm, tmp_path):
    process = sm.start("run", "f.txt", *shell(f"echo early; {await_file('go')}"))
    assert process.stdout.readline() == b"early\n"
    (tmp_path / "go").touch()
    assert process.wait(20) == 0


def test_jobs_limits_the_commands_at_a_time(sm):
    script = "touch on{#}; sleep 0.05; ls on* 2>&- | wc -l; rm on{#}"
    assert max(map(int, sm("run", "-j2", "-l1", "f.txt", *shell(script)).split())) <= 2
    script = "touch up{#}; " + await_file("up0 -a -e up1 -a -e up2 -a -e up3")
    sm("run", "-j4", "-l2", "f.txt", *shell(script))


@pytest.mark.unsanitized
def test_waiting_output_takes_bounded_memory_and_descriptors(sm, tmp_path):
    (tmp_path / "many").write_bytes(b"x\n" * 400)
    script = f"[ {{#}} = 0 ] && {await_file('go')}; head -c 120000 /dev/zero; touch done{{#}}"

    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40))

    process = sm.start("run", "-j3", "-l1", "--gather=none", "many", *shell(script), preexec_fn=limit)
    assert wait_until((tmp_path / "done399").exists)
    assert int(process_status(process.pid)["VmHWM"].split()[0]) < 32 * 1024
    (tmp_path / "go").touch()
    assert len(process.stdout.read()) == 400 * 120_000
    assert process.wait(20) == 0


@pytest.mark.unsanitized
def test_many_jobs_fit_a_limit_on_address_space(sm):
    line = "seq 64 > many; ulimit -v 500000; splitmount run -j32 -l1 many -- cat | wc -l"
    assert sm.shell(line).stdout == b"64\n"


@pytest.mark.parametrize("argument", ["-", "{}"])
def test_jobs_are_fewer_under_a_limit_on_descriptors(sm, fuse, argument):
    result = sm.shell(f"seq 64 > many; ulimit -n 64; splitmount run -j64 -l1 many -- cat {argument}")
    assert result.stdout.split() == [b"%d" % number for number in range(1, 65)]
    assert b"running 5 jobs at a time, not 64" in result.stderr


@pytest.mark.unsanitized
def test_many_jobs_share_one_memory_budget(sm, tmp_path):
    member = gzip.compress(lines(4 * MIB), 1)
    (tmp_path / "big.gz").write_bytes(member * 32)
    script = "wc -c; grep VmHWM /proc/$PPID/status >&2"
    result = sm.run("run", "-qj32", "-n64", "--memory=16M", "big.gz", *shell(script))
    assert sum(map(int, result.stdout.split())) == 128 * MIB
    assert max(map(int, result.stderr.split()[1::3])) < (16 + 32) * KIB


def test_output_that_cannot_be_kept_fails_the_run(sm):
    script = "[ {#} = 0 ] && exec sleep 60; head -c 999999 /dev/zero"
    result = sm.run("run", "-j2", "-l4", "f.txt", *shell(script), env={"TMPDIR": "no"}, status=1)
    assert b"TMPDIR" in result.stderr


def test_a_failure_does_not_stop_the_others(sm):
    script = "cat; case {#} in 1|2|3) exit 3;; 6) kill -9 $$;; esac"
    result = sm.run("run", "-l1", "f.txt", *shell(script), status=1)
    assert result.stdout == EIGHT
    assert b"split 2: sh exited with status 3" in result.stderr
    assert b"split 6: sh was killed by signal 9" in result.stderr
    assert result.stderr.endswith(b"4 of 8 splits failed: 1-3,6\n")


def test_ok_status(sm):
    sm("run", "-l4", "f.txt", "--", "grep", "5", status=1)
    assert sm("run", "-l4", "--ok-status", "0,1", "f.txt", "--", "grep", "5") == b"5\n"
    sm("run", "--ok-status", 1, "f.txt", "--", "true", status=1)


def test_halt_ends_the_others_and_starts_no_more(sm, tmp_path):
    script = f"""if [ {{#}} = 1 ]; then {await_file("up")}; exit 1; fi
        echo $$ > pid.{{#}}; touch up; exec sleep 60"""
    result = sm.run("run", "--halt", "-j2", "-l1", "f.txt", *shell(script), status=1, timeout=20)
    assert result.stderr.endswith(b"halted; 1 of 8 splits failed: 1\n")
    assert not any(map(is_running, pids_in(tmp_path, 1)))


@pytest.mark.parametrize("size", [10, 500_000])
def test_only_the_last_attempts_output_appears(sm, size):
    script = f"""echo >> tries{{#}}; n=$(wc -l < tries{{#}})
        head -c {size} /dev/zero | tr '\\0' $n; cat; [ $n = 3 ]"""
    expected = b"3" * size + EIGHT[:8] + b"3" * size + EIGHT[8:]
    assert sm("run", "--retries", 5, "-l4", "f.txt", *shell(script)) == expected


def test_retries_run_out(sm, tmp_path):
    script = "echo x | tee -a tries; false"
    result = sm.run("run", "--retries", 2, "f.txt", *shell(script), status=1)
    assert (result.stdout, (tmp_path / "tries").read_bytes()) == (b"x\n", b"x\n" * 3)


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("absent-tool", b"command not found"),
        ("wc -l", b"sh -c"),
        ("./f.txt", b"not an executable"),
        # ThreadSanitizer turns vfork into fork, which cannot hand back why exec failed.
        pytest.param("./script", b"#!", marks=pytest.mark.unsanitized),
    ],
)
def test_a_command_that_cannot_start_is_reported_once(sm, tmp_path, command, advice):
    (tmp_path / "script").write_text("echo hello\n")
    (tmp_path / "script").chmod(0o755)
    (line,) = sm.run("run", "-ql1", "f.txt", "--", command, status=1).stderr.splitlines()
    assert advice in line


def test_a_command_that_stops_reading_is_judged_by_its_status(sm, tmp_path):
    (tmp_path / "big").write_bytes(b"1234567\n" * 1_000_000)
    assert sm("run", "-n2", "big", "--", "head", "-n1") == b"1234567\n" * 2
    sm("run", "-n2", "big", "--", "false", status=1)


@pytest.mark.parametrize(
    "script",
    [
        "cat >/dev/null; touch saw-end",
        "cat | cat | { cat >/dev/null; touch saw-end; }",
        "timeout 60 sh -c 'cat >/dev/null; touch saw-end'; true",
        "setsid -w sh -c 'cat >/dev/null; touch saw-end'; true",
    ],
)
def test_an_unreadable_split_kills_its_command_before_end_of_file(sm, tmp_path, script):
    (tmp_path / "cut.gz").write_bytes(gzip.compress(noise(4_000_000), 1)[:-1000])
    result = sm.run("run", "--retries", 3, "cut.gz", *shell(script), status=1)
    assert result.stderr.count(b"split 0: cut.gz") == 1
    assert not (tmp_path / "saw-end").exists()


@pytest.mark.parametrize("then", ["cat >/dev/null; touch saw-end", "exit 0"])
def test_a_source_that_shrinks_in_mid_read_fails_the_split(sm, tmp_path, then):
    (tmp_path / "big").write_bytes(b"1234567\n" * 1_000_000)
    script = f"head -c1; truncate -s 5000000 big; {then}"
    assert b"big" in sm.run("run", "-q", "big", *shell(script), status=1).stderr
    assert not (tmp_path / "saw-end").exists()


@pytest.mark.parametrize("argument", ["stream", "{}"])
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGPIPE])
def test_ending_early_leaves_no_child_and_no_mount(sm, fuse, tmp_path, ending, argument):
    script = f"""sh -c 'echo $PPID $$ > pid.{{#}}; {await_file("go")}; echo out; exec sleep 60'
        true"""
    process = sm.start("run", "-qj2", "-l1", "f.txt", *shell(script), argument)
    pids = pids_in(tmp_path, 2)
    assert len(mounts_under(sm.temp_dir)) == (argument == "{}")
    if ending == signal.SIGPIPE:
        process.stdout.close()
        (tmp_path / "go").touch()
    else:
        process.send_signal(ending)
    assert process.wait(20) == -ending
    assert wait_until(lambda: not any(map(is_running, pids)))
    assert not list(sm.temp_dir.iterdir())


def test_a_command_that_ignores_the_signal_is_killed_before_end_of_file(sm, tmp_path):
    (tmp_path / "big").write_bytes(b"1234567\n" * 1_000_000)
    script = "trap '' TERM; echo $$ > pid.0; sleep 0.5; cat >/dev/null; touch saw-end"
    process = sm.start("run", "big", *shell(script))
    (pid,) = pids_in(tmp_path, 1)
    process.terminate()
    assert process.wait(20) == -signal.SIGTERM
    assert not is_running(pid)
    assert not (tmp_path / "saw-end").exists()


def test_a_stalled_reader_cannot_hold_off_a_signal(sm):
    process = sm.start("run", "f.txt", "--", "yes")
    process.stdout.read(1)
    process.terminate()
    assert process.wait(20) == -signal.SIGTERM


def test_commands_die_with_a_killed_run(sm, tmp_path):
    script = "sleep 60 & echo $$ $! > pid.{#}; wait"
    process = sm.start("run", "-j2", "-l1", "f.txt", *shell(script))
    pids = pids_in(tmp_path, 2)
    process.kill()
    assert wait_until(lambda: not any(map(is_running, pids)))


def test_an_ignored_hangup_stays_ignored(sm):
    result = sm.tool("nohup", sm.binary, "run", "f.txt", *shell("kill -HUP $PPID; sleep 0.1; cat"))
    assert result.stdout == EIGHT


def test_the_mount_of_a_killed_run_can_be_cleared(sm, fuse, tmp_path):
    process = sm.start("run", "f.txt", *shell("exec 3< {}; echo $$ > pid.0; exec sleep 60"))
    (pid,) = pids_in(tmp_path, 1)
    process.kill()
    process.wait()
    assert wait_until(lambda: not is_running(pid))
    sm("unmount", *mounts_under(sm.temp_dir))
    assert not mounts_under(sm.temp_dir)


def test_placeholders(sm, fuse):
    script = "cat; basename {}; tail -n1 {}; cat {dir}/keys; echo {#}{#} {other} ${#}"
    assert sm("run", "-l2", "--only", 3, "f.txt", *shell(script)) == (
        b"part-00003.txt\n7\n12\n14\n33 {other} 0\n"
    )
    assert sm("run", "-l2", "--only", 1, "--view", "keys", "f.txt", "--", "cat", "{}") == b"4\n6\n"
    assert not list(sm.temp_dir.iterdir())


def test_no_replace(sm):
    assert sm("run", "--no-replace", "f.txt", *shell("wc -l; echo {} {#}")) == b"8\n{} {#}\n"


def test_a_fault_in_the_mount_fails_a_command_that_hides_it(sm, fuse, tmp_path):
    (tmp_path / "cut.gz").write_bytes(gzip.compress(noise(1_000_000), 1)[:-1000])
    result = sm.run("run", "cut.gz", *shell("wc -l {} 2>&-; true"), status=1)
    assert b"split 0: cut.gz" in result.stderr


def test_paired_reads(sm, fuse, tmp_path):
    def read(name, mate):
        return b"@%s/%d\nACGT\n+\nIIII\n" % (name, mate)

    for mate in (1, 2):
        (tmp_path / f"s_R{mate}.fq").write_bytes(read(b"a", mate) + read(b"b", mate))
    second = ["run", "--paired", "-l1", "--only", 1, "s_R1.fq", "s_R2.fq"]
    assert sm(*second, "--", "cat") == read(b"b", 1) + read(b"b", 2)
    assert sm(*second, "--", "cat", "{R2}", "{R1}") == read(b"b", 2) + read(b"b", 1)
    assert sm(*second, "--mate", "R2", "--", "cat", "{}") == read(b"b", 2)
    script = "cat; echo $mapreduce_map_input_file"
    assert sm(*second, "--mate", "R2", *shell(script)) == read(b"b", 2) + b"s_R2.fq\n"
    assert sm(*second, "--view", "values", "--", "cat", "{R2}") == sm(
        *second, "--view", "values", "--mate", "R2", "--", "cat"
    )
    assert b"{R1}" in sm.run(*second, "--", "cat", "{}", status=2).stderr


@pytest.mark.parametrize("name", [b"a\nb.c\nd", b"x.$(>hit)", b"x.';>hit'", b"x.{}", b"-n.\xff"])
def test_odd_names_stay_text_in_commands(sm, fuse, tmp_path, name):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / os.fsdecode(name)).write_bytes(b"x\n")
    script = 'cat {}; printf %s "$mapreduce_map_input_file"'
    assert sm("run", "in", *shell(script)) == b"x\nin/" + name
    assert not (tmp_path / "hit").exists()


@pytest.mark.parametrize(
    "command",
    [["jq", "-c", '.m //= "{}"'], ["xargs", "-I", "{}", "echo", "{}"], ["sed", "s|^|{dir}|"]],
)
def test_a_command_that_misses_its_split_fails(sm, fuse, tmp_path, command):
    need(command[0])
    (tmp_path / "a.jsonl").write_text("[]\n" if command[0] == "xargs" else '{"a":1}\n')
    job = ["run", "a.jsonl", "--output"]
    assert b"--no-replace" in sm.run(*job, "out", "--", *command, status=1).stderr
    assert os.listdir(tmp_path / "out") == [".splitmount"]
    sm(*job, "right", "--no-replace", "--", *command)
    whole = sm.tool(*command, input=(tmp_path / "a.jsonl").read_bytes()).stdout
    assert sm("cat", "right") == whole


def test_a_path_need_not_be_opened_nor_the_input_left_unread(sm, fuse):
    assert sm("run", "f.txt", "--", "echo", "{}").endswith(b"/part-00000.txt\n")
    assert sm("run", "f.txt", *shell("cat; wc -l < {}")) == b"8\n"


def test_an_edit_before_the_command_has_ended_fails_it(sm):
    script = "cat > /dev/null; sleep 0.02; printf X | dd of=f.txt conv=notrunc status=none"
    assert b"modified" in sm.run("run", "f.txt", *shell(script), status=1).stderr


def test_cat_lends_no_pages_to_a_pipe(sm, tmp_path):
    data = noise(4 * MIB)
    (tmp_path / "f.txt").write_bytes(data)
    process = sm.start("cat", "f.txt")
    held, into = os.pipe()
    size = os.splice(process.stdout.fileno(), into, 64 * KIB)
    with open(tmp_path / "f.txt", "r+b") as file:
        file.write(b"X" * MIB)
    assert os.read(held, size) == data[:size]
    os.close(held)
    os.close(into)


def test_too_few_splits_bring_advice(sm, tmp_path):
    (tmp_path / "big.txt").write_bytes(noise(9 * MIB))
    assert b"-n 4" in sm.run("run", "-j4", "big.txt", "--", "true").stderr
    for job in (["big.txt", "-n4"], ["f.txt"], ["big.txt", "--format=whole"]):
        assert b"workers" not in sm.run("run", "-j4", *job, "--", "true").stderr


@pytest.mark.parametrize("view", ["data", "values"])
def test_a_reader_may_keep_the_pages_of_a_long_stream(sm, tmp_path, view):
    data = b"".join(b"%0127d\n" % number for number in range(16 * MIB // 128))
    (tmp_path / "f.txt").write_bytes(data)
    process = sm.start("cat", "--view", view, "f.txt")
    stream, kept = process.stdout.fileno(), []
    done = bytearray()
    while len(done) < len(data):
        held, into = os.pipe()
        size = os.splice(stream, into, 64 * KIB)
        os.close(into)
        kept.append((held, len(done), size))
        done += data[len(done) : len(done) + size]
        done += os.read(stream, 512 * KIB)
    assert process.wait() == 0
    assert done == data
    for held, start, size in kept:
        assert os.read(held, size) == data[start : start + size]
        os.close(held)
