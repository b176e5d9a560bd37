"""The times that a mount shows, and what build tools make of them."""

import os

import pytest

from harness import need
from mounting import write

COUNT = 8000
MAKEFILE = """\
PARTS := $(wildcard mnt/$(TREE)/parts/*)
total: $(addprefix out/,$(notdir $(PARTS)))
\t@cat $^ | awk '{n += $$1} END {print n}'
out/%: mnt/$(TREE)/parts/%
\t@mkdir -p out; wc -l < $< > $@; echo made
.PHONY: total
"""


@pytest.fixture(autouse=True)
def source(tmp_path):
    path = write(tmp_path / "in/a.txt", b"".join(b"%d\n" % number for number in range(COUNT)))
    os.utime(path, (1000, 1000))
    return path


def time_of(sm, *options, tree=".", at="mnt", **keywords):
    with sm.mount(*options, "in", at=at, **keywords) as mount:
        (time,) = {path.stat().st_mtime_ns for path in (mount / tree).glob("[fmps]*/**/*")}
    return time


@pytest.fixture
def make(sm, tmp_path):
    """Mounts and makes. Returns how many counts were made, once it has checked their total."""
    need("make")
    write(tmp_path / "Makefile", MAKEFILE.encode())

    def run(*options, tree=".", total=COUNT):
        with sm.mount(*options, "in", at="mnt"):
            *made, last = sm.tool("make", f"TREE={tree}", env={"MAKEFLAGS": "", "MAKELEVEL": ""}).stdout.split()
        assert int(last) == total
        return len(made)

    return run


def test_make_rebuilds_after_another_plan_and_only_then(make):
    assert [make("-n", count) for count in (4, 4, 8, 8, 4, 4)] == [4, 0, 8, 0, 4, 0]


def test_a_tree_in_by_keeps_its_own_time(make, source):
    assert [make("-n", count, tree="by/n=3") for count in (4, 8)] == [3, 0]
    write(source, b"x\n" * 9)
    os.utime(source, (500, 500))
    assert [make(tree="by/n=3", total=9) for _ in "12"] == [3, 0]


def test_each_mountpoint_has_its_own_history(sm):
    first = time_of(sm, "-n", 2)
    assert time_of(sm, "-n", 3, at="other") > first
    assert time_of(sm, "-n", 2) == first


def test_renamed_files_are_new(sm, source):
    first = time_of(sm)
    source.rename(source.with_name("b.txt"))
    assert time_of(sm) > first


def test_with_no_state_every_mount_is_new(sm, tmp_path):
    env = {"XDG_STATE_HOME": write(tmp_path / "file", b"")}
    assert time_of(sm, env=env) < time_of(sm, env=env)


@pytest.mark.parametrize("elsewhere", ["other", "in/a.txt"], ids=["kept elsewhere", "not kept"])
def test_a_mount_that_the_state_missed_still_counts(sm, tmp_path, elsewhere):
    try:
        os.setxattr(tmp_path, "user.trial", b"")
    except OSError:
        pytest.skip("this filesystem has no extended attributes")
    time_of(sm, "-n", 2)
    between = time_of(sm, "-n", 3, env={"XDG_STATE_HOME": tmp_path / elsewhere})
    assert time_of(sm, "-n", 2) > between


def test_the_state_of_mountpoints_long_unused_goes(sm):
    time_of(sm)
    (old,) = (sm.state_dir / "times").glob("?" * 16)
    time_of(sm, at="second")
    os.utime(old, (1000, 1000))
    time_of(sm, at="third")
    assert len(list(old.parent.glob("?" * 16))) == 2 and not old.exists()


def test_run_shows_the_time_of_the_input(sm, fuse):
    assert sm("run", "in", "--", "stat", "-Lc%Y", "{}", "/dev/null").split()[0] == b"1000"
