"""Installs the build under test, and uses the installed copy as a user would."""

import gzip
import os
import re
import shutil
import zipfile

import pytest

from harness import BINARY, ROOT, cannot_run

pytestmark = pytest.mark.unsanitized

LINES = 5000


def make(sm, *args):
    build = os.path.relpath(BINARY.parent, ROOT)
    sm.tool("make", "-C", ROOT, f"BUILD={build}", "LDCONFIG=true", *args, env={"MAKEFLAGS": ""})


def files_under(directory):
    return sorted(str(p.relative_to(directory)) for p in directory.rglob("*") if not p.is_dir())


@pytest.fixture
def logs(tmp_path):
    (tmp_path / "logs").mkdir()
    text = b"".join(b"line %d\n" % i for i in range(LINES // 2))
    (tmp_path / "logs/a.log").write_bytes(text)
    (tmp_path / "logs/b.log.gz").write_bytes(gzip.compress(text))
    return tmp_path / "logs"


@pytest.fixture
def prefix(sm, tmp_path):
    path = tmp_path / "prefix"
    make(sm, "install", f"PREFIX={path}")
    sm.env["PKG_CONFIG_PATH"] = f"{path}/lib/pkgconfig"
    return path


def test_destdir_gets_everything_and_uninstall_takes_it_back(sm, tmp_path):
    stage = tmp_path / "a stage"
    make(sm, "install", f"DESTDIR={stage}", "PREFIX=/opt/sm")
    version = sm("--version", text=True).split()[1]
    assert files_under(stage) == [
        f"opt/sm/{name}"
        for name in (
            "bin/splitmount",
            "bin/splitmount-sbatch",
            "include/splitmount.h",
            "include/splitmount_format.h",
            "include/splitmount_info.h",
            "include/splitmount_output.h",
            "include/splitmount_store.h",
            "include/splitmount_stream.h",
            "lib/libsplitmount.a",
            "lib/libsplitmount.so",
            f"lib/libsplitmount.so.{version}",
            "lib/libsplitmount.so.1",
            "lib/pkgconfig/splitmount.pc",
            "share/bash-completion/completions/splitmount",
            "share/man/man1/splitmount-sbatch.1",
            "share/man/man1/splitmount.1",
            "share/zsh/site-functions/_splitmount",
        )
    ]
    assert "libdir=/opt/sm/lib\n" in (stage / "opt/sm/lib/pkgconfig/splitmount.pc").read_text()
    make(sm, "uninstall", f"DESTDIR={stage}", "PREFIX=/opt/sm")
    assert files_under(stage) == []


@pytest.mark.parametrize("library", ["libsplitmount.a", "--dynamic libsplitmount.so"])
def test_exactly_the_public_names_are_exported(sm, prefix, library):
    header = "".join(path.read_text() for path in (prefix / "include").iterdir())
    public = re.findall(r"^SM_API[^(]*?(\w+)\(", header, re.M)
    listing = sm.shell(f"nm --defined-only --extern-only {library}", cwd=prefix / "lib", text=True)
    assert sorted(re.findall(r"^\w+ \w (\S+)$", listing.stdout, re.M)) == sorted(public)


@pytest.mark.parametrize(
    "flags, is_shared",
    [
        ("$(pkg-config --cflags --libs splitmount)", True),
        ("-l:libsplitmount.a -Wl,--as-needed $(pkg-config --cflags --libs --static splitmount)", False),
    ],
    ids=["shared", "static"],
)
def test_the_example_builds_and_counts(sm, prefix, logs, flags, is_shared):
    shutil.copy(ROOT / "docs/examples/count.c", sm.directory)
    sm.shell(f"cc -std=c11 -Wall -Wextra -Wpedantic -Werror count.c -o count {flags}")
    needed = sm.tool("readelf", "--dynamic", "count").stdout
    assert (b"libsplitmount.so.1" in needed) == is_shared
    assert b"libfuse" not in needed
    output = sm.tool("./count", logs, env={"LD_LIBRARY_PATH": prefix / "lib"}).stdout
    assert str(LINES).encode() in output.split()


@pytest.mark.parametrize(
    "mount",
    ["mount -t fuse.splitmount $PWD/logs mnt -o split-size=4K", "mount --fstab fstab $PWD/mnt"],
    ids=["by type", "from fstab"],
)
def test_the_mount_command_finds_it(sm, fuse, prefix, logs, tmp_path, mount):
    if sm.tool("unshare", "--mount", "true", status=None).returncode != 0:
        cannot_run("a private mount namespace needs root")
    page = (ROOT / "docs/install.md").read_text()
    options = re.search(r"^/\S+ +/\S+ +(fuse\.splitmount .*)$", page, re.M)[1].replace("128M", "4K")
    (tmp_path / "fstab").write_text(f"{logs} {tmp_path}/mnt {options}\n")
    (tmp_path / "mnt").mkdir()
    # mount(8) searches a fixed PATH, so the installed copy is put on it, in the namespace only.
    script = f"""
        mount --bind {prefix}/bin /usr/local/bin
        {mount}
        trap 'umount mnt' EXIT
        findmnt --noheadings --raw --output SOURCE,FSTYPE mnt
        df --output=target mnt | tail -n 1
        ls mnt/splits | wc -l
        cat mnt/parts/* | wc -l
    """
    output = sm.tool("unshare", "--mount", "sh", "-ec", script, text=True).stdout
    splits = len(sm("plan", "--json", "--split-size", "4K", logs).splitlines())
    assert splits > 2
    expected = [f"{logs} fuse.splitmount", tmp_path / "mnt", splits, LINES]
    assert output.splitlines() == list(map(str, expected))


@pytest.mark.parametrize("arguments, lines", [([], 2 * 86400), (["logs"], LINES)])
def test_quickstart(sm, fuse, logs, arguments, lines):
    script = ROOT / "scripts/quickstart"
    output = sm.tool(script, *arguments, env={"SPLITMOUNT": BINARY}, text=True).stdout
    assert sum(map(int, re.findall(r"^(\d+) mnt/parts/", output, re.M))) == lines
    assert sum(map(int, re.findall(r"^\d+$", output.split("$ splitmount run")[1], re.M))) == lines
    assert files_under(sm.temp_dir) == []


def test_the_static_program_works_in_an_empty_root(sm, fuse, logs, tmp_path):
    if sm.tool("unshare", "--mount", "true", status=None).returncode != 0:
        cannot_run("a private mount namespace needs root")
    make(sm, "static")
    root = tmp_path / "root"
    for name in ("dev", "proc", "tmp"):
        (root / name).mkdir(parents=True)
    shutil.copy(BINARY.parent / "static/splitmount", root)
    logs.rename(root / "logs")
    with zipfile.ZipFile(root / "logs/a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(root / "logs/a.log", "a.log")
    (root / "logs/a.log").unlink()
    (root / "plugin.so").touch()
    for name in ("fuse", "null"):
        (root / "dev" / name).touch()
    script = """
        inside() { env -i "$(command -v chroot)" root /splitmount "$@"; }
        inside plan --json -s 4K logs | wc -l
        inside cat -s 4K logs | wc -l
        inside cat --plugin plugin.so logs 2>&1 || true
        mount --bind /dev/null root/dev/null
        mount --bind /dev/fuse root/dev/fuse
        mount -t proc proc root/proc
        inside run -s 4K logs -- /splitmount cat {} | wc -l
        mkdir root/mnt
        inside -s 4K logs mnt
        trap 'umount root/mnt' EXIT
        cat root/mnt/parts/* | wc -l
    """
    output = sm.tool("unshare", "--mount", "sh", "-ec", script, text=True).stdout
    splits, joined, refusal, ran, mounted = output.splitlines()
    assert int(splits) > 2 and [joined, ran, mounted] == [str(LINES)] * 3
    assert "plugin.so: a static splitmount cannot load plug-ins" in refusal
