"""A pipe gives the records of a file with the same bytes, however its writes are divided. Unless
the splits are by size, it also gives the same parts."""

import contextlib
import fcntl
import shutil
import subprocess
import termios
import time
from pathlib import Path

from property_formats import INPUT_FORMATS, choose_encoding, generate_rows
from property_runner import (
    TIMEOUT_SECONDS,
    Job,
    PropertyViolation,
    Refusal,
    assert_rows_equal,
    check_property,
    create_directory,
    decode_rows,
    read_parts,
)

MAX_WRITE_COUNT = 24


def choose_mode(random, key, size):
    modes = [
        ["-l", random.choice([1, 7, 50]) + size // 2000],
        ["-C", random.choice([3000, 12000]) + size // 8],
        ["-s", random.choice([1, 300, 5000]) + size // 20],
    ] * 2 + [["-n", 3]]
    if key:
        modes += [
            ["--shuffle", "--seed", random.randrange(99), "-n", 3],
            ["--key", key],
            ["--weights", "60,40", "--shuffle"],
            ["-n", 3, "--by", "turns", "-j", 3],
        ]
    return random.choice(modes)


def divide_writes(random, data):
    """Returns one write, writes of one byte and then the rest, or writes of random sizes."""
    offsets = random.choice(
        [
            [],
            range(1, MAX_WRITE_COUNT),
            sorted(random.choices(range(len(data)), k=MAX_WRITE_COUNT)),
        ]
    )
    return [data[start:stop] for start, stop in zip([0, *offsets], [*offsets, None])]


def wait_until_drained(process):
    """Waits until the process has read its input, so that two writes are never read as one."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while any(fcntl.ioctl(process.stdin, termios.FIONREAD, bytes(4))) and process.poll() is None:
        if time.monotonic() > deadline:
            raise PropertyViolation("the pipe is not being read")
        time.sleep(0.0005)


def run_job(arguments, writes=()):
    """Returns the exit status, the standard error and the parts."""
    shutil.rmtree("output", ignore_errors=True)
    command = ["splitmount", *map(str, arguments)]
    with open("stderr", "wb") as stderr:
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=stderr)
    with contextlib.suppress(BrokenPipeError), process.stdin:
        for chunk in writes:
            process.stdin.write(chunk)
            process.stdin.flush()
            wait_until_drained(process)
    status = process.wait(TIMEOUT_SECONDS)
    return status, Path("stderr").read_text(errors="replace"), read_parts("output")


def generate_job(random):
    source = choose_encoding(random, random.choice(INPUT_FORMATS))
    rows = generate_rows(random, random.choice([6, 90, 90, 3000]))
    data = source.encode_rows(rows)
    mode = choose_mode(random, source.format.key, len(source.codec.decompress(data)))
    writes = divide_writes(random, data)
    is_run = "turns" in mode or random.random() < 0.2
    has_name = random.random() < 0.5
    path = create_directory("input") / (f"a{source.extension}" if has_name else "stdin")
    path.write_bytes(data)

    def get_arguments(*words):
        if is_run:
            return ["run", *mode, "--output", "output", *words, "--", "cat"]
        return ["split", *mode, *words, "output"]

    def compare_with_file(options):
        naming = ["--stdin-name", path.name] if has_name else []
        expected_status, _, expected_parts = run_job(get_arguments(*options, path))
        status, message, parts = run_job(get_arguments(*options, *naming, "-"), writes)
        if status != expected_status:
            raise PropertyViolation(f"exit status {status}, expected {expected_status}: {message}")
        if status and mode[0] == "-C":  # A block of records may exceed the limit.
            return
        if status:
            raise Refusal(message)
        if mode[0] != "-s":
            assert_rows_equal(parts, expected_parts)
        elif b"".join(parts) != b"".join(expected_parts):
            plain = type(source)(source.format)
            assert_rows_equal([row for part in parts for row in decode_rows(plain, part)], rows)

    route = "run" if is_run else "split"
    description = f"{route} {mode} {source} as {path.name}, {len(rows)} rows, {len(writes)} writes"
    return Job(description, compare_with_file)


if __name__ == "__main__":
    check_property(generate_job)
