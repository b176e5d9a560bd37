"""The speed target of --update."""

from __future__ import annotations

from collections.abc import Iterator

from measure import Gauge

FILE_COUNT = 10_000


def list_rows() -> Iterator[Gauge]:
    logs = f"log-{FILE_COUNT * 1000}.log.{FILE_COUNT}parts"
    update = f"splitmount run {logs}/ --output out --update -- wc -l"
    script = f"""
        {update} 2>log
        start=$(date +%s%N); {update} 2>log; end=$(date +%s%N)
        grep -q 'is up to date' log
        [[ $(splitmount cat out | awk '{{ n += $1 }} END {{ print n }}') == $(cat {logs}/* | wc -l) ]]
        echo $(((end - start) / 1000000))"""
    work = f"`--update` of {FILE_COUNT:,} files with nothing to do"
    yield Gauge("update-unchanged", [logs], work, script, " ms", 1000)
