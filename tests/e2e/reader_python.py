"""Runs a script under the Python that has pyarrow, pandas, Polars and fastavro."""

import shutil
from pathlib import Path

import pytest


def run_reader_script(sm, script_name, *arguments):
    """Runs a script of this directory in the test's directory, and expects exit status 0."""
    fastavro = shutil.which("fastavro")
    if not fastavro:
        pytest.skip("fastavro is not on the PATH; scripts/test installs it where micromamba is")
    python = Path(fastavro).with_name("python")
    script = Path(__file__).with_name(script_name)
    result = sm.tool(python, script, *arguments, status=None, text=True)
    assert result.returncode == 0, result.stderr
