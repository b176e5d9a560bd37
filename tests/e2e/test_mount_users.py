"""Ordinary users, allow_other and mount(8), in a mount namespace of the test's own."""

import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from harness import need
from mounting import MIB, TOOLS_ON_A_PART, lines, need_root, write

OWNER, READER, STRANGER, TEAM = 61001, 61002, 61003, 61010

# The copies of other tests' mounts go first, or their daemons would live as long as the namespace.
SET_UP = """
findmnt -rn -t fuse.splitmount -o TARGET | while read -r path; do
    umount -cl "$(printf %b "$path")" || true
done
mkdir private
mount -t tmpfs -o mode=755 none private
mknod -m 666 private/fuse c 10 229
mount --bind private/fuse /dev/fuse
touch private/fuse.conf
mount --bind private/fuse.conf /etc/fuse.conf
cp /etc/passwd private
mount --bind private/passwd /etc/passwd
echo "owner:x:$1:$1::$PWD/home:/bin/sh" >> private/passwd
echo ready
exec cat
"""


class Machine:
    """Runs scripts in one namespace, where the device and /etc/fuse.conf are private copies."""

    def __init__(self, sm):
        self.sm = sm
        self.path = sm.temp_dir
        for name in ("bin", "in", "mnt", "home"):
            (self.path / name).mkdir()
            os.chown(self.path / name, OWNER, OWNER)
        shutil.copy(sm.binary, self.path / "bin")
        command = ["unshare", "--mount", "--propagation", "private", "bash", "-ec", SET_UP]
        self.holder = subprocess.Popen(
            [*command, "-", str(OWNER)],
            cwd=self.path,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self.holder.stdout.readline() == b"ready\n"

    def run(self, user, script, groups=(), status=0):
        """Returns what the script printed, on either stream."""
        enter = ["nsenter", "--mount", f"--target={self.holder.pid}"]
        membership = f"--groups={','.join(map(str, groups))}" if groups else "--clear-groups"
        become = ["setpriv", f"--reuid={user}", f"--regid={user}", membership]
        home = self.path / "home"
        env = {"PATH": f"{self.path}/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME": home}
        return self.sm.tool(
            *(*enter, *become, "bash", "-ec", f"cd {self.path}; {script}"),
            env={**env, "XDG_STATE_HOME": "", "XDG_CACHE_HOME": ""},
            stderr=subprocess.STDOUT,
            status=status,
            text=True,
        ).stdout

    def add(self, name, mode=0o644, group=OWNER):
        """Adds an input file that holds its own name."""
        path = write(self.path / "in" / name, f"{name}\n".encode())
        for directory in Path(name).parents:
            os.chown(self.path / "in" / directory, OWNER, OWNER)
        os.chown(path, OWNER, group)
        path.chmod(mode)
        return path

    def readable(self, user, pattern="mnt/splits/*/data", groups=()):
        output = self.run(user, f"cat {pattern} || true", groups).splitlines()
        assert all("Permission denied" in line for line in output if line.startswith("cat: "))
        return [line for line in output if not line.startswith("cat: ")]

    def close(self):
        self.run(0, "umount -cl mnt || true")
        self.holder.communicate()


@pytest.fixture
def machine(sm, fuse):
    need_root()
    need("unshare", "nsenter", "setpriv", "findmnt", "setfacl")
    before = os.umask(0o022)
    machine = Machine(sm)
    yield machine
    machine.close()
    os.umask(before)


@pytest.fixture(params=[0, OWNER], ids=["root", "user"])
def share(machine, request):
    """Mounts for everyone: as root, who can act as the reader, and as a user, who cannot."""
    machine.run(0, "echo user_allow_other > private/fuse.conf")
    machine.mounter = request.param
    return lambda options="", source="in": machine.run(
        request.param, f"splitmount -o allow_other {options} {source} mnt"
    )


def test_the_whole_job_as_an_ordinary_user(machine):
    machine.add("a.log")
    machine.run(OWNER, "echo b.log | gzip > in/b.log.gz; splitmount in mnt")
    assert machine.readable(OWNER, "mnt/parts/*") == ["a.log", "b.log"]
    assert machine.readable(READER, "mnt/splits/00000/data") == []
    assert "user who mounted" in machine.run(READER, "splitmount unmount mnt", status=1)
    assert "busy" in machine.run(OWNER, "splitmount unmount mnt < mnt/manifest.tsv", status=1)
    assert machine.run(OWNER, "splitmount unmount mnt; ls mnt") == ""
    assert machine.run(OWNER, "splitmount run -q in -- cat {}") == "a.log\nb.log\n"


def test_an_ordinary_users_tools_read_a_large_file(machine):
    machine.add("a.log").write_bytes(lines(2 * MIB))
    for script in TOOLS_ON_A_PART.values():
        mounted = f"splitmount -q in mnt; FILE=mnt/parts/part-00000.log; {script}; fusermount3 -uz mnt"
        assert machine.run(OWNER, mounted) == machine.run(OWNER, f"FILE=in/a.log; {script}")


def test_an_ordinary_user_clears_a_dead_mount(machine):
    machine.add("a.log")
    script = """
        splitmount -fq in mnt & until test -e mnt/parts; do sleep 0.01; done
        exec 3< mnt/manifest.tsv; kill -9 $!; wait $! || splitmount unmount mnt; splitmount in mnt
    """
    machine.run(OWNER, script)
    assert machine.readable(OWNER) == ["a.log"]


def test_root_unmounts_for_a_user(machine):
    machine.add("a.log")
    machine.run(OWNER, "splitmount in mnt")
    assert machine.run(0, "splitmount unmount mnt; ls mnt") == ""


@pytest.mark.parametrize(
    "fault, options, remedy",
    [
        ("mount -t tmpfs none /dev", "", "modprobe fuse"),
        ("chmod 600 private/fuse", "", "its usual mode is 0666"),
        ("chown 0 mnt", "", "a directory that you can write to"),
        ("true", "-o allow_other", "`user_allow_other` in /etc/fuse.conf"),
        ("mount --bind private/fuse.conf $(command -v fusermount3)", "", "the fuse3 package"),
    ],
)
def test_a_failure_to_mount_names_the_remedy(machine, fault, options, remedy):
    machine.add("a.log")
    machine.run(0, fault)
    assert remedy in machine.run(OWNER, f"splitmount {options} in mnt", status=1)


@pytest.mark.parametrize(
    "command",
    [
        "/usr/bin/mount -t fuse.splitmount $PWD/in $PWD/mnt -o split-size=2,rw,relatime,nodiratime",
        "/usr/bin/mount --fstab fstab $PWD/mnt",
    ],
)
def test_mount_8_with_a_bare_environment(machine, command):
    write(machine.path / "in/a.txt", b"a\nb\nc\n")
    options = "defaults,nofail,_netdev,noatime,x-systemd.automount,split-size=2"
    line = f"{machine.path}/in {machine.path}/mnt fuse.splitmount {options} 0 0\n"
    write(machine.path / "fstab", line.encode())
    machine.run(0, "mount --bind bin /usr/local/sbin; mount --bind home ~root")
    keep = 'ASAN_OPTIONS="$ASAN_OPTIONS" TSAN_OPTIONS="$TSAN_OPTIONS"'
    machine.run(0, f"env -i {keep} {command}")
    assert machine.run(0, "cat mnt/parts/part-0000[012].txt") == "a\nb\nc\n"
    assert machine.run(0, "findmnt -no OPTIONS mnt").startswith("ro,nosuid,nodev")
    assert (machine.path / "home/.local/state/splitmount/mount.log").exists()
    assert machine.run(0, "umount mnt; ls mnt") == ""


def test_modes_groups_and_directories(machine, share):
    machine.add("closed/a").parent.chmod(0o700)
    machine.add("not-team", 0o604, TEAM)
    machine.add("open")
    machine.add("own", 0o600)
    machine.add("team", 0o640, TEAM)
    machine.add("unlisted/a").parent.chmod(0o711)
    share()
    assert len(machine.readable(OWNER)) == 6  # and now they are all in the kernel's cache
    assert machine.readable(READER, groups=[TEAM]) == ["open", "team"]
    assert machine.readable(STRANGER) == ["not-team", "open"]
    assert machine.readable(STRANGER, "mnt/splits/00003/* mnt/parts/part-00003") == []
    assert "user 61003" in machine.run(0, "cat home/.local/state/splitmount/mount.log")


def test_names_are_as_private_as_their_files(machine, share):
    machine.add("open")
    machine.add("private/secret.merger").parent.chmod(0o700)
    share()
    seen = machine.run(READER, "ls -R mnt || true; cat mnt/*.tsv mnt/splits/*/* || true")
    assert "in/open" in seen
    assert "secret" not in seen and "merger" not in seen


def test_a_zips_members_and_their_names_are_as_private_as_the_zip(machine, share):
    for name, mode in (("open", 0o644), ("closed", 0o600)):
        with zipfile.ZipFile(machine.add(f"{name}.zip", mode), "w") as archive:
            archive.writestr(f"2026/{name}-member.{name}-type", f"{name}\n")
    share()
    assert machine.readable(OWNER) == ["closed", "open"]
    assert machine.readable(READER) == ["open"]
    seen = machine.run(READER, "ls -R mnt || true; cat mnt/*.tsv mnt/splits/*/* || true")
    assert "open-member" in seen and "closed-" not in seen


def test_what_is_open_to_all_is_open_through_the_mount(machine, share):
    machine.add("sub/a.log")
    machine.path.chmod(0o1711)  # as a home directory often is
    share()
    assert machine.readable(READER, "mnt/parts/*") == ["sub/a.log"]
    assert len(machine.readable(READER, "mnt/manifest.tsv")) == 2


def test_a_directory_above_the_input(machine, share):
    machine.add("inner/a")
    (machine.path / "in").chmod(0o700)
    share(source="in/inner")
    assert machine.readable(READER, "mnt/splits/*/* mnt/manifest.tsv") == []


def test_acls(machine, share):
    machine.add("a"), machine.add("b/c"), machine.add("open")
    machine.run(0, f"setfacl -m u:{READER}:- in/a in/b")
    share()
    assert machine.readable(READER) == ["open"]


def test_an_acl_can_grant_when_root_mounts(machine):
    machine.add("a", 0o600)
    machine.run(0, f"setfacl -m u:{READER}:r in/a; splitmount -o allow_other in mnt")
    assert (machine.readable(READER), machine.readable(STRANGER)) == (["a"], [])


def test_a_combined_split_needs_every_file(machine, share):
    machine.add("a"), machine.add("b", 0o600), machine.add("c")
    share("--combine")
    assert machine.readable(OWNER) == ["a", "b", "c"]
    assert machine.readable(READER, "mnt/splits/*/*") == []


def test_a_reordered_split_needs_every_file(machine, share):
    machine.add("a")
    secret = machine.add("b", 0o600)
    share()
    assert machine.readable(machine.mounter, "mnt/by/key=1/keys/*") == ["a", "b"]
    assert machine.readable(READER, "mnt/by/key=1/keys/a mnt/by/key=1/splits/00000/info.json") == []
    assert "b" not in machine.run(READER, "ls mnt/by/key=1/keys || true").split()
    secret.chmod(0o644)
    assert machine.readable(READER, "mnt/by/key=1/keys/a") == ["a"]


def test_only_who_mounted_makes_a_scratch_copy(machine, share):
    machine.add("a")
    share()
    assert machine.readable(READER, "mnt/by/n=1/parts/*") == ["a"]
    for tree in ("key=1", "shuffle", "weights=1:0", "n=1,by=turns"):
        assert machine.readable(READER, f"mnt/by/{tree}/parts/*") == []
        assert tree not in machine.run(OWNER, "ls mnt/by").split()
        assert machine.readable(machine.mounter, f"mnt/by/{tree}/parts/*") == ["a"]
        assert machine.readable(READER, f"mnt/by/{tree}/parts/*") == ["a"]


def test_links(machine, share):
    machine.add("open")
    machine.add("private/target").parent.chmod(0o700)
    (machine.path / "in/private/secret-name").symlink_to("../open")
    (machine.path / "in/to-open").symlink_to("open")
    (machine.path / "in/to-private").symlink_to("private/target")
    share()
    assert machine.readable(READER) == ["open", "open"]
    assert "secret-name" not in "".join(machine.readable(READER, "mnt/splits/*/info.json"))


def test_a_link_out_of_the_input_is_refused(machine):
    machine.add("open")
    (machine.path / "in/out").symlink_to(write(machine.path / "home/outside", b"outside\n"))
    assert "in/out" in machine.run(0, "splitmount -o allow_other in mnt", status=1)


def test_a_later_chmod_counts_at_once(machine, share):
    path = machine.add("a")
    share()
    assert machine.readable(READER) == ["a"]
    path.chmod(0o600)
    assert machine.readable(READER) == []


def test_a_readable_file_in_its_place_opens_nothing(machine, share):
    path = machine.add("a", 0o600)
    share()
    assert machine.readable(OWNER) == ["a"]
    path.rename(path.with_name("rotated"))
    machine.add("a")
    assert machine.readable(READER) == []


def test_a_file_swapped_while_planning_opens_nothing(machine):
    path = machine.add("a", 0o600)
    script = """
        mkfifo hosts; splitmount -o allow_other --locations hosts in mnt & exec 3> hosts
        mv in/a in/rotated; echo open > in/a; exec 3>&-; wait $!
    """
    machine.run(0, script)
    assert path.read_text() == "open\n"
    assert machine.readable(READER) == []


def test_other_trees_need_the_whole_input(machine, share):
    machine.add("open")
    secret = machine.add("secret", 0o640, TEAM)
    share()
    assert machine.readable(READER, "mnt/by/l=1/parts/*", groups=[TEAM]) == ["open", "secret"]
    for probe in ("stat mnt/by/l=1/parts/part-00001", "ls mnt/by", "ls mnt/by/n=3"):
        assert "Permission denied" in machine.run(STRANGER, f"! {probe}")
    assert machine.run(0, "ls mnt/by") == "l=1\n"
    assert machine.readable(STRANGER, "mnt/files/*") == ["open"]
    secret.chmod(0o600)
    assert machine.readable(READER, "mnt/by/l=1/parts/part-00001", groups=[TEAM]) == []


def test_files_tells_no_private_name(machine, share):
    machine.add("private/secret").parent.chmod(0o700)
    share()
    assert machine.readable(OWNER, "mnt/files/*/*") == ["private/secret"]
    for name in ("secret", "other"):
        probe = f"! stat mnt/files/private/{name}.part-00000"
        assert "Permission denied" in machine.run(READER, probe)
