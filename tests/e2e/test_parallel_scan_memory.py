"""The memory of a first pass on many threads."""

import pytest
from harness import need

FRAME_COUNT = 24
ROW_COUNT = 60_000


@pytest.mark.unsanitized
def test_the_decoders_of_all_threads_stay_within_the_memory_limit(sm, tmp_path):
    """Each frame fills a window of 8 MiB, so `--memory` allows three decoders."""
    need("/usr/bin/time", "zstd")
    text = "some words, " * 11
    (tmp_path / "rows").write_text("".join(f'{row},"{text}"\n' for row in range(ROW_COUNT)))
    sm.shell("zstd -1 --long=23 <rows >frame")
    (tmp_path / "a.csv.zst").write_bytes((tmp_path / "frame").read_bytes() * FRAME_COUNT)
    options = "--threads 16 --memory 32M --unit-size 16K --header 0"
    result = sm.shell(f"/usr/bin/time -f %M splitmount index -q {options} a.csv.zst")
    assert int(result.stderr) < 100 << 10
