"""The isolation that every network test relies on."""

import os


def test_program_has_only_loopback(sm, remote):
    assert sm.shell("ip -brief link show up | cut -d' ' -f1").stdout == b"lo\n"
    namespace = sm.tool("readlink", "/proc/self/ns/net", text=True).stdout.strip()
    assert namespace != os.readlink(f"/proc/{os.getppid()}/ns/net")
