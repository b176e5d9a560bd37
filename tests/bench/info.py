"""The speed and accuracy targets of `info`."""

from __future__ import annotations

from collections.abc import Iterator

from data import GIB, MIB
from measure import Command, Gauge, Row
from targets import scaled


def query_info(arguments: str, query: str) -> Command:
    return Command(
        f"splitmount info --json {arguments} >info.json", check=f"jq '{query}' info.json"
    )


def list_rows(scale: float) -> Iterator[Row | Gauge]:
    stored_bytes = "[.groups[].stored_bytes] | add"
    sparse = f"sparse-{1024 * GIB}.log"
    ours, theirs = query_info(sparse, stored_bytes), Command(f"stat -L -c %s {sparse}")
    yield Row("info-terabyte", [sparse], ours, theirs, "1 TiB, `info`", "`stat`", adds_seconds=0.05)

    count = max(int(10_000 * scale), 10)
    files = f"log-{count * 10_000}.log.{count * 10}parts"
    ours, theirs = (
        query_info(f"{files}/", stored_bytes),
        Command(f"find {files}/ -type f -printf '%s\\n'"),
    )
    work = f"{count * 10:,} small files, `info`"
    yield Row("info-files", [files], ours, theirs, work, "`find -printf %s`", adds_seconds=0.8)

    csv = f"csv-{scaled(512 * MIB, scale)}.csv"
    ours, theirs = query_info(f"--count {csv}", ".groups[0].records"), Command(f"qsv count {csv}")
    yield Row("info-count", [csv], ours, theirs, "CSV, `info --count`", "`qsv count`", faster=4)

    for suffix in ("", ".gz", ".zst"):
        name = csv + suffix
        script = f"""{{ splitmount info --json {name}; splitmount info --json --count {name}; }} |
            jq -s 'map(.groups[0].records) | (.[0] / .[1] - 1) * 100 | fabs'"""
        work = f"`.csv{suffix}`, error of the estimated record count"
        yield Gauge(f"info-error{suffix.replace('.', '-')}", [name], work, script, "%", 10)
