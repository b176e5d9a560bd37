"""keys/: the parts, by their keys."""

import os

from mounting import write

LONG = "é" * 150
NAMES = {
    "": "%",
    "%41": "%2541",
    ".a": "%2Ea",
    "A": "A",
    "EU": "EU",
    "EU.csv": "EU.csv",
    "_a_R1": "%5Fa_R1",
    "a\tb": "a%09b",
    "a/b": "a%2Fb",
    LONG + "1": "é" * 89 + "%-9",
    LONG + "2": "é" * 89 + "%-10",
}


def test_each_key_has_one_name_that_a_glob_finds(sm, tmp_path):
    rows = [f"{key},{number}\n".encode() for number, key in enumerate(NAMES)]
    write(tmp_path / "a.csv", b"region,n\n" + b"".join(reversed(rows)))
    plain, keyed = sm.mount("a.csv"), sm.mount("--key", "region", "a.csv", at="mnt")
    assert not (plain / "keys").exists()
    for tree in (keyed.path, plain / "by/key=region"):
        assert sorted(os.listdir(tree)) == sorted(
            ["info.txt", "keys", "manifest.tsv", "parts", "splits", "stats"] + ["by"] * (tree == keyed.path)
        )
        assert os.listdir(tree / "keys") == [f"{name}.csv" for name in NAMES.values()]
        for index, name in enumerate(NAMES.values()):
            assert (tree / f"keys/{name}.csv").samefile(tree / f"parts/part-{index:05}.csv")
            assert (tree / f"keys/{name}.csv").read_bytes() == b"region,n\n" + rows[index]
        for name in ("%41.csv", "EU", "E.csv", "%-9.csv", ".csv", "a%2fb.csv", "zz.csv"):
            assert not (tree / "keys" / name).exists()
    assert sm.shell("cat mnt/keys/*.csv | wc -l").stdout == b"%d\n" % (2 * len(NAMES))
