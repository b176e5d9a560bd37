"""A finished update equals a fresh run, after any changes to the input and any crashes.

UPDATE_SCALE multiplies the number of seeds, and above 1 every crash point is tried.
"""

import gzip
import itertools
import os
import random
import shutil
import signal
from pathlib import Path

import pytest
from harness import need

SCALE = int(os.environ.get("UPDATE_SCALE", "1"))
FOREIGN_FILES = {"NOTES": b"mine\n", "sub/notes.txt": b"mine too\n"}


@pytest.fixture
def crash_at(sm, tmp_path):
    """Returns a function from a crash point to the environment for it. See crash_points.c."""
    need("cc")
    source = Path(__file__).with_name("crash_points.c")
    sm.tool("cc", "-D_GNU_SOURCE", "-shared", "-fPIC", source, "-o", "crash_points.so")
    return lambda point: {
        "LD_PRELOAD": tmp_path / "crash_points.so",
        "CRASH_POINT": point,
        "ASAN_OPTIONS": sm.env["ASAN_OPTIONS"] + ":verify_asan_link_order=0",
    }


def read_tree(directory):
    """Maps each file outside the state directory to its decoded content."""
    paths = {str(path.relative_to(directory)): path for path in directory.rglob("*")}
    return {
        name: gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        for name, path in paths.items()
        if path.is_file() and not name.startswith(".splitmount")
    }


def write_tree(directory, files):
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)


def assert_no_mixture(directory, *complete_trees):
    tree = read_tree(directory)
    assert "_SUCCESS" not in tree or tree in complete_trees
    assert FOREIGN_FILES.items() <= tree.items()
    assert not [path for path in directory.glob(".splitmount/**/*") if path.suffix == ".log"]


def change_input(rng, directory):
    def make_lines():
        lines = [b"line %d" % rng.randrange(1000) for _ in range(rng.randrange(6))]
        return b"\n".join(lines) + (rng.choice([b"\n", b"\n", b""]) if lines else b"")

    def encode(path, data):
        return gzip.compress(data) if ".gz" in path.name else data

    paths = sorted(path for path in directory.rglob("*") if path.is_file())
    action = rng.choice(["add", "add", "change", "edit", "append", "rotate", "remove"])
    if len(paths) < 2 or action == "add":
        name = rng.choice(["", "sub/", "sub/deep/"]) + rng.choice("abcde")
        path = directory / (name + rng.choice([".log", ".log.gz"]))
        write_tree(directory, {path: encode(path, make_lines())})
        return
    path = rng.choice(paths)
    if action == "remove":
        path.unlink()
    elif action == "append":
        with path.open("ab") as file:
            file.write(encode(path, make_lines()))
    elif action == "edit" and ".gz" not in path.name:
        status = path.stat()
        path.write_bytes(path.read_bytes().replace(b"line", b"edit"))
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    else:
        if action == "rotate" and ".gz" not in path.name:
            path.rename(f"{path}.1")
        path.write_bytes(encode(path, make_lines()))


def read_input_lines(directory):
    paths = sorted(str(path) for path in directory.rglob("*") if path.is_file())
    contents = [(gzip.open if ".gz" in path else open)(path, "rb").read() for path in paths]
    return [line for content in contents for line in content.splitlines()]


@pytest.mark.parametrize("seed", range(2 * SCALE))
def test_update_equals_a_fresh_run(sm, tmp_path, crash_at, seed):
    rng = random.Random(seed)
    out = tmp_path / "out"
    (tmp_path / "in").mkdir()
    mode = rng.choice([["-l", 2], ["-s", 20], ["-n", 2, "--per-file"], ["-C", 30, "--skip-empty"]])
    name = rng.choice([[], ["--name", "p/{##}.gz"]])
    command = None if seed % 3 == 0 else ["tr", "a-z", "A-Z"]

    def update(directory, point=0, status=0):
        words = ["run", "in", "--output", directory] if command else ["split", "in", directory]
        words += [*mode, *name, "--update", "--prune", *(["--", *command] if command else [])]
        sm.run(*words, env=crash_at(point), status=status)

    def run_afresh():
        shutil.rmtree(tmp_path / "fresh", ignore_errors=True)
        update("fresh")
        return read_tree(tmp_path / "fresh") | FOREIGN_FILES

    change_input(rng, tmp_path / "in")
    update("out")
    write_tree(out, FOREIGN_FILES)
    complete_trees = [read_tree(out)]
    for step in range(6):
        for _ in range(rng.randint(1, 3)):
            change_input(rng, tmp_path / "in")
        if command and rng.random() < 0.2:
            command = ["sed", f"s/.*/\\U&/;#{step}"]
        if rng.random() < 0.2:
            mode = rng.choice([["-l", 1], ["-l", 3]])
        complete_trees.append(run_afresh())
        for _ in range(rng.randrange(3)):
            update("out", rng.choice([1, 1, -1]) * rng.randrange(1, 90), status=None)
            assert_no_mixture(out, *complete_trees)
        # Otherwise the input changes again before the update is finished.
        if step == 5 or rng.random() < 0.7:
            update("out")
            complete_trees = complete_trees[-1:]
            assert read_tree(out) == complete_trees[0]
            assert sorted(os.listdir(out / ".splitmount")) == sorted(
                os.listdir(tmp_path / "fresh/.splitmount")
            )
    expected = read_input_lines(tmp_path / "in")
    assert sm("cat", "out").splitlines() == [line.upper() if command else line for line in expected]


@pytest.mark.parametrize("sign", [1, -1], ids=["kill", "EIO"])
@pytest.mark.parametrize("option", ["--update", "--overwrite"])
def test_a_crash_at_each_point_is_recovered(sm, tmp_path, crash_at, option, sign):
    out = tmp_path / "out"
    words = ["split", "-j", 1, "in", "out", option, *(["--prune"] * (option == "--update"))]
    write_tree(tmp_path / "in", {"a.log": b"1\n", "b.log": b"2\n", "old/c.log": b"3\n"})
    sm(*(words if option == "--update" else words[:5]))
    write_tree(out, FOREIGN_FILES)
    old_tree = read_tree(out)
    out.rename(tmp_path / "old")
    shutil.rmtree(tmp_path / "in/old")
    write_tree(tmp_path / "in", {"b.log": b"changed\n"})
    sm(*words)
    new_tree = read_tree(out) | FOREIGN_FILES
    stride = 1 if SCALE > 1 else 5 if sign > 0 else 13
    for point in itertools.count(1, stride):
        shutil.rmtree(out)
        shutil.copytree(tmp_path / "old", out)
        status = sm.run(*words, env=crash_at(sign * point), status=None).returncode
        assert status in (0, -signal.SIGKILL if sign > 0 else 1), point
        assert_no_mixture(out, *([new_tree] if status == 0 else [old_tree, new_tree]))
        has_success_marker = (out / "_SUCCESS").exists()
        if has_success_marker and option == "--overwrite":
            sm(*words, "--resume", env=crash_at(0))
        else:
            sm(*(words if has_success_marker else [*words[:5], "--resume"]), env=crash_at(0))
        assert read_tree(out) == new_tree, point
        assert not (out / "old").exists()
        if status == 0 and point > 50:
            break
