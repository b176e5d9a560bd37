"""Runs seeded jobs against the program, and follows the remedies in its error messages.

A property script takes FIRST_SEED and JOB_COUNT, and job i has seed FIRST_SEED + i. To reproduce a
failure, run the script in an empty directory with that seed and a count of 1. The directory of a
failed job is kept.
"""

import contextlib
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

MIN_UNAIDED_SHARE = 0.9
MIN_SAMPLE_SIZE = 30
MAX_REMEDY_DEPTH = 2
TIMEOUT_SECONDS = 30
XML_RECORD_NAME = "row"
REMEDY_PATTERN = re.compile(
    r"--(?:gather|format) [a-z]+|--(?:header|seed) \d+|--group-by none|--output\b"
    r"|--records-at NAME|omit --records-at|-n \d+(?= or more|, not)"
)


class PropertyViolation(Exception):
    pass


class Refusal(Exception):
    """The program exited with status 1. The argument is its standard error."""


@dataclass
class Job:
    """`execute` takes extra options, and returns only if the result is correct."""

    description: str
    execute: object
    is_ordinary: bool = True
    options: tuple = ()  # of the first attempt
    # Whether a wrong result from one advised remedy is a failure, although another works. It is
    # not where the message offers alternatives that only the user can choose between.
    requires_safe_remedies: bool = False


@dataclass
class Report:
    failures: list = field(default_factory=list)
    ordinary_count: int = 0
    refusals: list = field(default_factory=list)  # of ordinary jobs


def run_splitmount(*arguments):
    """Returns the standard output, or raises Refusal."""
    command = ["splitmount", *map(str, arguments)]
    result = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, timeout=TIMEOUT_SECONDS, check=False
    )
    with open("commands.log", "a") as log:
        print(shlex.join(command), file=log)
    message = result.stderr.decode(errors="replace")
    if result.returncode == 1:
        raise Refusal(message)
    if result.returncode:
        raise PropertyViolation(f"{shlex.join(command)} exited {result.returncode}: {message}")
    return result.stdout


def create_directory(name):
    shutil.rmtree(name, ignore_errors=True)
    Path(name).mkdir()
    return Path(name)


def read_parts(directory):
    return [path.read_bytes() for path in sorted(Path(directory).glob("part-*"))]


def decode_rows(encoding, data):
    try:
        return encoding.decode_rows(data)
    except Exception as error:  # Each reader has its own exception types.
        raise PropertyViolation(f"invalid {encoding}: {error!r:.200}: {data!r:.200}") from error


def assert_rows_equal(actual, expected):
    if actual != expected:
        index = next((i for i, (a, b) in enumerate(zip(actual, expected)) if a != b), None)
        index = min(len(actual), len(expected)) if index is None else index
        raise PropertyViolation(
            f"{len(actual)} rows, expected {len(expected)}; row {index} is "
            f"{actual[index : index + 1]}, expected {expected[index : index + 1]}"
        )


def apply_remedy(options, remedy):
    words = remedy.replace("NAME", XML_RECORD_NAME).split()
    if words[0] != "omit":
        return (*options, *words)
    index = options.index(words[1]) if words[1] in options else len(options)
    return (*options[:index], *options[index + 2 :])


def follow_remedies(job, message, options, depth=1):
    """Returns if a remedy in `message` gives the correct result."""
    error_line = message.strip().splitlines()[-1]
    outcomes = {}
    for remedy in dict.fromkeys(REMEDY_PATTERN.findall(message.partition("\n")[2] or message)):
        remedied_options = apply_remedy(options, remedy)
        try:
            job.execute(remedied_options)
            outcomes[remedy] = None
        except PropertyViolation as violation:
            if job.requires_safe_remedies:
                raise PropertyViolation(f"{error_line} => {remedy}: {violation}") from violation
            outcomes[remedy] = str(violation)
        except Refusal as refusal:
            outcomes[remedy] = str(refusal).strip().splitlines()[-1]
            if depth < MAX_REMEDY_DEPTH:
                with contextlib.suppress(PropertyViolation):
                    follow_remedies(job, str(refusal), remedied_options, depth + 1)
                    outcomes[remedy] = None
    if None not in outcomes.values():
        raise PropertyViolation(f"no remedy works: {error_line} => {outcomes}")


def check_job(seed, generate_job, report):
    job = generate_job(Random(seed))
    label = f"seed {seed}: {job.description}"
    report.ordinary_count += job.is_ordinary
    try:
        try:
            job.execute(job.options)
        except Refusal as refusal:
            if job.is_ordinary:
                report.refusals.append(f"{label}\n    {str(refusal).strip().splitlines()[-1]}")
            follow_remedies(job, str(refusal), job.options)
    except (PropertyViolation, subprocess.TimeoutExpired) as violation:
        report.failures.append(f"{label}\n    {violation}")
        return False
    return True


def check_property(generate_job):
    """The main function of a property script. `generate_job` writes to the working directory."""
    first_seed, job_count = map(int, sys.argv[1:])
    report = Report()
    for seed in range(first_seed, first_seed + job_count):
        directory = create_directory(f"job-{seed}")
        with contextlib.chdir(directory):
            has_passed = check_job(seed, generate_job, report)
        if has_passed:
            shutil.rmtree(directory)
    unaided_count = report.ordinary_count - len(report.refusals)
    summary = f"{unaided_count} of {report.ordinary_count} ordinary jobs needed no option"
    lines = [*report.failures, f"{len(report.failures)} of {job_count} jobs failed; {summary}"]
    refuses_too_many = (
        report.ordinary_count >= MIN_SAMPLE_SIZE
        and unaided_count < MIN_UNAIDED_SHARE * report.ordinary_count
    )
    if refuses_too_many:
        lines = [*(f"refused {refusal}" for refusal in report.refusals), *lines]
    print(*lines, sep="\n", file=sys.stderr, flush=True)
    # pyarrow's threads can deadlock with Python's shutdown.
    os._exit(bool(report.failures) or refuses_too_many)
