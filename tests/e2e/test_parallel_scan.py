"""The first pass on several threads: saved indexes, and the requests for an object."""

import json
import re
from itertools import pairwise

import pytest

ROW_COUNT = 60_000
TEXT = "some words, " * 6
INPUTS = {
    "a.csv": "id,text\n" + "".join(f'{row},"{TEXT}\n{row}"\n' for row in range(ROW_COUNT)),
    "a.json": json.dumps([{"id": row, "parts": [{"id": TEXT}, {}]} for row in range(ROW_COUNT)]),
    "a.xml": "<a>" + "".join(f"<b><b>{TEXT}</b>{row}</b>" for row in range(ROW_COUNT)) + "</a>",
}


@pytest.mark.parametrize("name", INPUTS)
def test_the_saved_index_does_not_depend_on_the_thread_count(sm, tmp_path, name):
    (tmp_path / name).write_text(INPUTS[name])
    indexes = []
    for thread_count in (1, 7):
        cache = tmp_path / f"cache-{thread_count}"
        sm("index", "--unit-size", "64K", "--threads", thread_count, "--cache-dir", cache, name)
        (path,) = cache.glob("*.smrecords")
        indexes.append(path.read_bytes())
    assert indexes[0] == indexes[1]
    assert len(indexes[0]) > 2000


def test_no_byte_of_an_object_is_fetched_twice(sm, tmp_path, remote):
    (tmp_path / "a.csv").write_text(INPUTS["a.csv"])
    url = remote.put_object("a.csv", INPUTS["a.csv"].encode())
    proxy = remote.start_s3_proxy()
    options = ["cat", "--unit-size", "64K", "--memory", "16M", "-n", 16, "--only", 15]
    assert sm(*options, "--threads", 8, url) == sm(*options, "--threads", 1, "a.csv")
    headers = [request.headers.get("range", "") for request in proxy.requests]
    matches = [re.fullmatch(r"bytes=(\d+)-(\d+)", header) for header in headers]
    ranges = sorted((int(match[1]), int(match[2])) for match in matches if match)
    assert ranges[-1][1] == len(INPUTS["a.csv"]) - 1
    assert all(left[1] + 1 == right[0] for left, right in pairwise(ranges))
