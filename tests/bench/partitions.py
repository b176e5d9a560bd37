"""The speed targets of --partition-by. Outputs go to tmpfs, so that syncing is not timed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pipes import write_to_memory

from measure import Command, Row
from targets import line_count, scaled

# Prints the row count and the sum of a column for each partition.
SUMMARY = (
    'duckdb -csv -c "SELECT region, count(*), sum(price::BIGINT) FROM '
    "read_csv('shm/*/*.csv', all_varchar = true, hive_partitioning = true) GROUP BY 1 ORDER BY 1\""
)


def build_command(name: str, options: str = "") -> Command:
    script = f"splitmount split -q -j2 --partition-by region {options} {name} shm"
    return write_to_memory(script, SUMMARY)


def list_rows(scale: float) -> Iterator[Row]:
    size = scaled(283_000_000, scale)
    csv, large_csv = f"events-{size}.csv", f"events-{size * 10}.csv"
    copy = f"COPY (FROM read_csv('{csv}', all_varchar = true)) TO 'shm'"
    script = f'duckdb -c "SET threads = 2; {copy} (FORMAT csv, PARTITION_BY region)"'
    duckdb = write_to_memory(script, SUMMARY)

    work = "CSV, 50 Hive partitions"
    yield Row("partition", [csv], build_command(csv), duckdb, work, "DuckDB", faster=4)
    bounded = build_command(csv, "-C 2M")
    yield Row("partition-bounded", [csv], bounded, duckdb, work + ", `-C 2M`", "DuckDB")

    large = replace(build_command(large_csv), answer=line_count)
    small = replace(build_command(csv), answer=line_count)
    work += ", ten times the input"
    yield Row("partition-10x", [large_csv, csv], large, small, work, "a tenth of it", within=12)
