"""The critical path of a parallel pass: the CPU time of its busiest thread.

Unlike elapsed time, it can be measured on fewer cores than threads.
"""

from __future__ import annotations

from collections.abc import Iterator

from data import MIB
from measure import Gauge
from targets import scaled

THREAD_COUNT = 16
RUN_COUNT = 3


def make_critical_path_row(name: str, inputs: list[str], work: str, job: str, limit: int) -> Gauge:
    """Returns a row with the CPU time of the busiest thread of `job` on THREAD_COUNT threads, as a
    percentage of all the CPU time of `job` on one thread. Each is the best of RUN_COUNT.

    `job` is one command, in which $threads is the thread count. Its output must not depend on that.
    """
    script = f"""
        for _ in {{1..{RUN_COUNT}}}; do
            for threads in 1 {THREAD_COUNT}; do
                rm -rf cache
                thread_times times {job} >output-$threads
                awk '{{ sum += $1; if ($1 > max) max = $1 }} END {{ print sum, max }}' times \\
                    >>seconds-$threads
            done
            cmp output-1 output-{THREAD_COUNT} >&2
        done
        get_minimum() {{ cut -d' ' -f$1 $2 | sort -g | sed -n 1p; }}
        serial=$(get_minimum 1 seconds-1) busiest=$(get_minimum 2 seconds-{THREAD_COUNT})
        awk "BEGIN {{ print 100 * $busiest / $serial }}"
    """
    return Gauge(name, inputs, f"{work}, busiest of {THREAD_COUNT} threads", script, "%", limit)


def list_rows(scale: float) -> Iterator[Gauge]:
    """The last split needs the whole first pass, and almost nothing else."""
    size = scaled(512 * MIB, scale)
    for shape in ("csv", "json", "xml"):
        name = f"{shape}-{size}.{shape}"
        job = f"splitmount cat -q --threads $threads -n 256 --only 255 {name}"
        work = f"{shape.upper()}, first pass"
        yield make_critical_path_row(f"critical-path-{shape}", [name], work, job, limit=20)

    for shape in ("log", "csv"):
        name = f"{shape}-{size}.{shape}.gz"
        job = f"splitmount cat -q --threads $threads -n 256 --only 255 {name}"
        work = f"gzip of {shape}, first pass"
        yield make_critical_path_row(f"critical-path-gzip-{shape}", [name], work, job, limit=25)

    name = f"log-{size}.log.gz"
    job = f"splitmount index -q --threads $threads {name}"
    yield make_critical_path_row("critical-path-gzip-index", [name], "gzip, `index`", job, limit=25)
    # The peer has no target; a parallel pass cannot usefully exceed 100%.
    job = f"rapidgzip -P $threads --verify --count {name}"
    work = "gzip, `rapidgzip --count`"
    yield make_critical_path_row("critical-path-rapidgzip", [name], work, job, limit=100)
