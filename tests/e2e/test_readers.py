"""Parquet and Avro, as pyarrow, pandas, Polars, DuckDB and fastavro judge them.

Debian has none of these, so the checks are in readers.py, which runs under the Python that has them.
"""

import re
import shutil
from pathlib import Path

import pytest

CHECKS = Path(__file__).with_name("readers.py")


@pytest.mark.parametrize("name", re.findall(r"(?m)^def (check_\w+)", CHECKS.read_text()))
def test_readers_agree(sm, fuse, name):
    fastavro = shutil.which("fastavro")
    if not fastavro:
        pytest.skip("fastavro is not on the PATH; scripts/test installs it where micromamba is")
    result = sm.tool(Path(fastavro).with_name("python"), CHECKS, name, status=None, text=True)
    assert result.returncode == 0, result.stderr
