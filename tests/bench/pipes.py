"""The speed targets of piped input."""

from __future__ import annotations

from collections.abc import Iterator

from measure import Command, Gauge, Row

RUN = "splitmount run -q -j2"
SPLIT = "splitmount split -q"
LINES_PER_PART = 500_000


def write_to_memory(script: str, check: str) -> Command:
    """Runs `script` with `shm` linked to a new directory on tmpfs, which `check` then reads."""
    return Command(
        script,
        setup='ln -s "$(mktemp -d -p /dev/shm)" shm',
        check=f'{check}; rm -r "$(readlink shm)"',
        answer=str.strip,
        fills_memory=True,
    )


def get_rows(log_size: int, csv_size: int) -> Iterator[Row | Gauge]:
    log, csv = f"log-{log_size}.log", f"csv-{csv_size}.csv"

    ours, work = Command(f"cat {log} | {RUN} - -- wc -l"), "Piped log, `run -- wc -l`"
    theirs = Command(f"cat {log} | parallel --will-cite -j2 --pipe --block 16M wc -l")
    yield Row("pipe-parallel", [log], ours, theirs, work, "`parallel --pipe`", faster=3)
    theirs = Command(f"cat {log} | wc -l")
    yield Row("pipe-wc", [log], ours, theirs, work, "`wc -l` alone", within=1.15)

    check = "cat shm/part-* | cksum"
    ours = write_to_memory(f"cat {log} | {SPLIT} -l {LINES_PER_PART} - shm", check)
    theirs = write_to_memory(f"cat {log} | split -l {LINES_PER_PART} - shm/part-", check)
    yield Row("pipe-split", [log], ours, theirs, "Piped log, `split`", "`split -l`", faster=1.5)

    check = "QSV_SKIP_FORMAT_CHECK=1 qsv cat rows shm/part-* | qsv count"
    ours = write_to_memory(f"cat {csv} | {SPLIT} -l {LINES_PER_PART} - shm", check)
    script = f"cat {csv} | qsv split -q -s {LINES_PER_PART} --filename part-{{}}.csv shm"
    theirs = write_to_memory(script, check)
    yield Row("pipe-csv", [csv], ours, theirs, "Piped CSV, `split`", "`qsv split`", faster=4)

    # The commands start late, so that the producer fills every buffer.
    job = "/usr/bin/time -o peak -f %M splitmount run -q -j64 - -- sh -c 'sleep 1; wc -l'"
    script = f"for _ in {{1..10}}; do cat {log}; done | {job} >counts; echo $(($(<peak) / 1024))"
    work = "Ten times the piped log, memory of `run -j 64`"
    yield Gauge("memory-pipe", [log], work, script, " MiB", 256)
