"""Options, messages, and the commands that print: plan, cat and index."""

import gzip
import json
import os
import random
import re
import signal
import subprocess
import time

import pytest

from harness import need

LINES = b"".join(b"line %04d\n" % number for number in range(1000))
ODD_NAMES = [b"new\nline", b"tab\there", b"quo\"te'$(x)", b"-dash", b"bad\xff", b"esc\x1b[2J"]


@pytest.fixture
def log(tmp_path):
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/a.log").write_bytes(LINES)
    return "logs/a.log"


def rows(table):
    return [line.split(b"\t") for line in table.splitlines()[1:]]


def long_options(text):
    return set(re.findall(r"^ +(?:-\w, )?--([a-z-]+)", text, re.MULTILINE))


def test_help_opens_with_examples_and_fits_a_terminal(sm):
    text = sm("--help", text=True)
    assert text.startswith("Examples:\n  splitmount ")
    assert max(map(len, text.splitlines())) <= 80
    assert {"split-size", "jobs", "allow-other", "json"} <= long_options(text)


def test_help_for_a_command_lists_only_its_options(sm):
    options = long_options(sm("run", "-h", text=True))
    assert {"split-size", "jobs"} <= options
    assert not {"allow-other", "json"} & options


def test_no_two_options_share_a_name_or_letter(sm):
    flags = re.findall(r"^  (?:(-\w), |    )(--[a-z-]+)", sm("--help", text=True), re.MULTILINE)
    spellings = [flag for pair in flags for flag in pair if flag]
    assert len(spellings) == len(set(spellings)) > 50


def test_version(sm):
    assert re.fullmatch(rb"splitmount \d+\.\d+\.\d+\n", sm("--version"))


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("", "splitmount --help"),
        ("paln logs", "did you mean 'plan'"),
        ("umount logs", "did you mean 'unmount'"),
        ("help", "did you mean '--help'"),
        ("logs", "both an input and a mountpoint"),
        ("plan", "no input"),
        ("plan logs --split-szie=1K", "did you mean '--split-size'"),
        ("plan logs --delimiter x", "did you mean '--record-delimiter'"),
        ("plan logs -o splitsize=1K", "did you mean '--split-size'"),
        ("plan ftp://127.0.0.1/logs", "a URL that starts with s3://"),
        ("plan logs -X", "unknown option '-X'"),
        ("plan logs -s", "--split-size needs a value"),
        ("plan logs -s 1Q", "split-size"),
        ("plan logs --json=yes", "--json takes no value"),
        ("plan logs -j2", "it goes with 'run'"),
        ("plan logs --plan p", "takes the place of INPUT"),
        ("cat logs --view key", "one of: data body"),
        ("cat logs --mate R1", "--mate needs --paired"),
        ("run logs", "after '--'"),
        ("run logs wc -l", "after '--'"),
        ("run logs -o out -- wc", "did you mean --output"),
        ("run logs -j0 -- wc", "--jobs"),
        ("run logs --retries -1 -- wc", "--retries"),
        ("run logs --ok-status 0,,1 -- wc", "--ok-status"),
        ("run logs --ok-status 256 -- wc", "--ok-status"),
        ("run logs --resume -- wc", "--resume needs --output"),
        ("run logs -- wc {R1}", "need --paired"),
        ("unmount a b", "only one"),
        ("unmount -s1K a", "only a mountpoint"),
    ],
)
def test_misuse_exits_2_with_the_likely_fix(sm, log, line, advice):
    result = sm.run("-q", *line.split(), status=2, text=True)
    assert advice in result.stderr
    assert result.stdout == ""
    assert len(result.stderr.splitlines()) <= 3


def test_a_missing_input_is_a_failure(sm):
    assert b"absent.log" in sm.run("cat", "absent.log", status=1).stderr


@pytest.mark.parametrize(
    "spelling",
    [
        ["--split-size=1000", "--only", "1,3"],
        ["-s1000", "-o", r"only=1\,3"],
        ["-o", 'rw,split_size=1000,only="1,3",dev,suid,relatime,nodiratime,x-systemd.automount'],
    ],
)
def test_spellings_agree(sm, log, spelling):
    assert [row[2] for row in rows(sm("plan", log, *spelling))] == [b"1000", b"3000"]


def test_option_lists_leave_byte_escapes_alone(sm, tmp_path):
    (tmp_path / "f").write_bytes(b"a,\tb,\t")
    assert sm("cat", "f", "-o", r"record-delimiter=\,\t,view=values") == b"a\nb\n"


def test_mounting_as_mount_8_asks(sm, fuse, log, tmp_path):
    (tmp_path / "mnt").mkdir()
    sm("logs", "mnt", "-o", "rw,split-size=5000,dev,suid")
    assert len(os.listdir(tmp_path / "mnt/parts")) == 2
    sm("unmount", "mnt")
    sm("plan", "logs", "-n3", "--save", "p")
    sm("none", "mnt", "-o", "plan=p")
    assert len(os.listdir(tmp_path / "mnt/parts")) == 3


def test_the_summary_is_one_line_that_quiet_silences(sm, log):
    assert re.fullmatch(rb"splitmount: .*4 splits.*\n", sm.run("cat", "-n4", log).stderr)
    assert sm.run("cat", "-qn4", log).stderr == b""


def test_skipped_records_are_counted(sm, tmp_path):
    (tmp_path / "f").write_bytes(b"a\n" + b"x" * 50 + b"\nb\n" + b"y" * 50 + b"\n")
    result = sm.run("cat", "--view", "values", "--max-line-length", 10, "f")
    assert result.stdout == b"a\nb\n"
    assert b"skipped 2 records" in result.stderr


def test_plan_prints_tsv_or_json(sm, log):
    table = sm("plan", "-s", 5000, log)
    assert table.startswith(b"index\tpath\tstart\tlength\thosts\n")
    assert [row[1:4] for row in rows(table)] == [
        [b"logs/a.log", start, b"5000"] for start in (b"0", b"5000")
    ]
    splits = [json.loads(line) for line in sm("plan", "-s", 5000, "--json", log).splitlines()]
    assert {split["index"]: split["pieces"][0]["start"] for split in splits} == {0: 0, 1: 5000}


def test_a_saved_plan_pins_the_listing_and_refuses_a_changed_source(sm, log, tmp_path):
    table = sm("plan", "-n4", "logs", "--save", "logs/job.plan")
    assert sm("plan", "-n4", "logs", "--save", "logs/job.plan") == table
    (tmp_path / "logs/0.log").write_bytes(b"later\n")
    assert sm("plan", "--plan", "logs/job.plan") == table
    assert sm("cat", "--plan", "logs/job.plan") == LINES
    (tmp_path / log).write_bytes(LINES.upper())
    for command in (["plan"], ["cat", "--only", 3], ["run", "--", "echo", "ran"]):
        result = sm.run("--plan", "logs/job.plan", *command, status=1)
        assert result.stdout == b""
        assert b"a.log" in result.stderr


def test_cat_joins_splits_under_one_header(sm, tmp_path):
    (tmp_path / "t.csv").write_bytes(b"h,t\n1,a\n2,b\n3,c\n")
    assert sm("cat", "-l1", "t.csv") == b"h,t\n1,a\n2,b\n3,c\n"
    assert sm("cat", "-l1", "--only", "0,2", "t.csv") == b"h,t\n1,a\n3,c\n"
    assert sm("cat", "-l1", "--only", 1, "--view", "body", "t.csv") == b"2,b\n"


def test_output_into_the_input_directory_is_not_read_back(sm, log, tmp_path):
    for _ in range(2):
        assert b"left out" in sm.shell("splitmount cat logs >> logs/out").stderr
    assert (tmp_path / "logs/out").read_bytes() == LINES * 2


@pytest.mark.parametrize("line", ["cat logs/a.log >> logs/a.log", "plan logs --save logs/a.log"])
def test_an_input_is_never_the_output(sm, log, tmp_path, line):
    sm.shell(f"splitmount {line}", status=2)
    assert (tmp_path / log).read_bytes() == LINES


def test_other_mounts_are_not_input(sm, log):
    with sm.mount(log, at="logs/mnt"):
        assert sm("cat", "logs") == LINES


@pytest.mark.parametrize("command", ["cat", "plan -s9", "plan -s99 --json", "run -s9K -- cat"])
@pytest.mark.parametrize("ignores_sigpipe", [False, True])
def test_a_closed_pipe_ends_it_quietly(sm, tmp_path, command, ignores_sigpipe):
    (tmp_path / "f").write_bytes(LINES * 300)
    name, *rest = command.split()
    process = sm.start(name, "-q", "f", *rest, restore_signals=not ignores_sigpipe)
    assert process.stdout.read(1)
    process.stdout.close()
    assert process.wait(20) == (1 if ignores_sigpipe else -signal.SIGPIPE)
    assert process.stderr.read() == b""


@pytest.mark.parametrize("command", ["cat f", "plan f", "plan --json f", "index f", "run f -- cat"])
@pytest.mark.parametrize(("to", "cause"), [(">/dev/full", b"No space"), (">&-", b"Bad file")])
def test_unwritable_output_is_a_failure(sm, tmp_path, command, to, cause):
    (tmp_path / "f").write_bytes(LINES)
    assert cause in sm.shell(f"splitmount {command} {to}", status=1).stderr


def test_index_prints_counts(sm, log, tmp_path):
    stored = gzip.compress(b"h,t\n1,a\n2,b\n")
    (tmp_path / "logs/b.csv.gz").write_bytes(stored)
    assert rows(sm("index", "logs")) == [
        [b"logs/a.log", b"text", b"none", b"10000", b"10000", b"1000"],
        [b"logs/b.csv.gz", b"csv", b"gzip", b"%d" % len(stored), b"12", b"2"],
    ]
    (tmp_path / "logs/b.csv.gz").write_bytes(stored[:-3])
    assert b"b.csv.gz" in sm.run("index", "-q", "logs", status=1).stderr


def test_killing_index_leaves_nothing_to_misread(sm, tmp_path):
    chance = random.Random(1)
    data = b"".join(b"%x\n" % chance.getrandbits(200) for _ in range(100_000))
    (tmp_path / "f.gz").write_bytes(gzip.compress(data, 1))
    options = ["-n4", "--checkpoint-size", "64K", "f.gz"]
    started = time.monotonic()
    sm("index", *options, "--cache-dir", "whole")
    duration = time.monotonic() - started
    last = sm("cat", *options, "--only", 3, "--cache-dir", "whole")
    assert last and data.endswith(last)
    for round_number in range(8):
        cache = ["--cache-dir", f"cache{round_number}"]
        process = sm.start("index", *options, *cache)
        time.sleep(chance.uniform(0.3, 1) * duration)
        process.kill()
        process.wait()
        assert sm("cat", *options, "--only", 3, *cache) == last
        assert rows(sm("index", *options, *cache))[0][5] == b"100000"


def test_odd_names_stay_text(sm, tmp_path):
    for name in ODD_NAMES:
        (tmp_path / os.fsdecode(name)).write_bytes(b"x\n")
    escaped = [rb"new\nline", rb"tab\there", b"quo\"te'$(x)", b"-dash", rb"bad\xff", rb"esc\x1b[2j"]
    for command, column in (("plan", 1), ("index", 0)):
        table = rows(sm(command, "--", *ODD_NAMES))
        assert sorted(row[column].lower() for row in table) == sorted(escaped)
    lines = sm("plan", "--json", "--", *ODD_NAMES)
    assert [json.loads(line)["index"] for line in lines.decode().splitlines()] == list(range(6))
    (tmp_path / "lines").write_bytes(lines)
    assert sm("cat", "--plan", "lines") == b"x\n" * 6


@pytest.mark.parametrize(
    "before", [[], ["cat"], ["cat", "--view"], ["cat", "-o"], ["cat", "--plan"], ["run", "f", "--"]]
)
def test_odd_words_stay_text_in_messages(sm, tmp_path, before):
    (tmp_path / "f").write_bytes(b"x\n")
    result = sm.run("-q", *before, b"a\x1b[2J\xff\rb", status=None)
    assert result.returncode in (1, 2)
    assert result.stderr.decode().replace("\n", "").isprintable()


def test_the_manual_page_has_every_option_and_no_warnings(sm):
    need("groff")
    source = sm("--generate", "man")
    result = sm.tool("groff", "-man", "-ww", "-Tascii", "-P-cbou", input=source)
    assert result.stderr == b""
    assert long_options(result.stdout.decode()) >= long_options(sm("--help", text=True))


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("pl", ["plan"]),
        ("run --re", ["--record-delimiter", "--resume", "--retries"]),
        ("plan --j", ["--json"]),
        ("cat --view rec", ["records", "records.jsonl"]),
        ("cat --format = fast", ["fasta", "fastq"]),
    ],
)
def test_bash_completion(sm, words, expected):
    script = f"""compopt() {{ :; }}; source <(splitmount --generate bash)
        COMP_WORDS=(splitmount {words}); COMP_CWORD={len(words.split())}
        _splitmount; echo "${{COMPREPLY[@]}}" """
    offered = sm.tool("bash", "-c", script, text=True).stdout.split()
    assert set(expected) <= set(offered)
    assert all(word.startswith(words.split()[-1]) for word in offered)
    assert "--jobs" not in offered


def test_zsh_completion_offers_the_commands_options(sm):
    need("zsh")
    body = sm("--generate", "zsh", text=True)
    assert not re.search(r"local .*\b(commands|options)\b", body), "zsh's own must stay visible"
    script = f"""_arguments() {{ print -rl -- "$@"; }}; words=(splitmount run -); CURRENT=3
        complete() {{\n{body}\n}}; complete"""
    specifications = subprocess.check_output(["zsh", "-fc", script], text=True)
    offered = set(re.findall(r"^\*--([a-z-]+)", specifications, re.MULTILINE))
    assert offered == long_options(sm("run", "--help", text=True))
