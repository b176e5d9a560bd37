"""Fixtures for tests that drive the program from outside. See harness.py."""

import pytest

import harness
from remote_servers import remote, remote_servers  # noqa: F401


def pytest_configure():
    harness.adopt_orphans()
    harness.reset_inherited_signals()


def pytest_make_parametrize_id(val, argname):
    """Keeps a file's bytes out of a test's name. They may hold the time, as gzip's and zip's do,
    and workers that name a test differently refuse to run."""
    return argname if isinstance(val, bytes) else None


def pytest_runtest_setup(item):
    if item.get_closest_marker("unsanitized") and harness.is_sanitized():
        pytest.skip("needs a binary built without sanitizers")


@pytest.fixture
def sm(tmp_path):
    """The program, run in tmp_path. Afterwards nothing is left mounted or running."""
    program = harness.Splitmount(tmp_path)
    yield program
    program.close()


@pytest.fixture
def fuse():
    """For tests that mount by other means than sm.mount, such as `run` with {}."""
    harness.need_fuse()
