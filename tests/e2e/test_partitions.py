"""--partition-by, named sets and two levels."""

import csv
import gzip
import io
import itertools
import json
import os
import random
import shutil
from collections import defaultdict
from pathlib import Path

import pytest

NULL = "__HIVE_DEFAULT_PARTITION__"
# Each value, and its spelling in a directory name.
SPELLINGS = [
    (None, NULL),
    ("", ""),
    ("a", "a"),
    ("A", "A"),
    ("a/b", "a%2Fb"),
    ("a%2Fb", "a%252Fb"),
    ("..", ".."),
    ("../../x", "..%2F..%2Fx"),
    ("a b+c", "a b+c"),
    ("x=1:*?", "x%3D1%3A%2A%3F"),
    ('q"\t\n', "q%22%09%0A"),
    ("São 東京", "São 東京"),
    ("null", "%6Eull"),
    ("NULL", "%4EULL"),
    ("x" * 253, "x" * 253),
]
ROWS = [(index, f"c{index * index % 7}", f"d{index % 2}") for index in range(60)]
HEADER = "id,country,dt\n"
TABLE = HEADER + "".join(f"{index},{country},{day}\n" for index, country, day in ROWS)
# The environment variable scales the property test.
CASE_COUNT = int(os.environ.get("SPLITMOUNT_PARTITION_CASES", "9"))


def read_parts(root):
    """Maps the relative path of each part under `root` to its content."""
    return {
        str(path.relative_to(root)): path.read_bytes()
        for path in sorted(Path(root).rglob("part-*"))
        if ".splitmount" not in path.parts
    }


def get_expected_parts(max_row_count=None):
    lines = defaultdict(list)
    for index, country, day in ROWS:
        lines[f"country={country}/dt={day}"].append(f"{index},{country},{day}\n")
    step = max_row_count or len(ROWS)
    return {
        f"{directory}/part-{start // step:05}.csv": (
            HEADER + "".join(rows[start : start + step])
        ).encode()
        for directory, rows in lines.items()
        for start in range(0, len(rows), step)
    }


@pytest.fixture
def table(tmp_path):
    (tmp_path / "in.csv").write_text(TABLE)


@pytest.fixture
def hostile_values(tmp_path):
    records = [{"id": index, "k": value} for index, (value, _) in enumerate(SPELLINGS)]
    (tmp_path / "in.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    with (tmp_path / "in.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, ["id", "k"], lineterminator="\n")
        writer.writeheader()
        writer.writerows(records)
    return records


@pytest.mark.usefixtures("table")
def test_every_interface_gives_the_same_parts(sm, tmp_path):
    options = ["--partition-by", "country,dt", "-l", 4]
    expected = get_expected_parts(4)
    sm("split", *options, "in.csv", "split")
    assert read_parts(tmp_path / "split") == expected
    sm("split", *options, "--stdin-name", "a.csv", "-", "pipe", input=gzip.compress(TABLE.encode()))
    assert read_parts(tmp_path / "pipe") == expected
    sm("run", *options, "in.csv", "--output", "run", "--name", "part-{##}.csv", "--", "cat")
    assert read_parts(tmp_path / "run") == expected
    sm("plan", *options, "--save", "plan", "in.csv")
    for selection in ("0::2", "1::2"):
        sm("split", "--plan", "plan", "--resume", "--only", selection, "planned")
    assert read_parts(tmp_path / "planned") == expected
    assert (tmp_path / "planned/_SUCCESS").exists()
    with sm.mount(*options, "in.csv") as mount:
        assert read_parts(mount / "parts") == expected
        assert not (mount / "parts/country=c0/dt=d0/part-00009.csv").exists()
        assert not (mount / "parts/country=c0/part-00000.csv").exists()
        assert read_parts(mount / 'by/partition-by:"country,dt"/parts') == get_expected_parts()


def test_partitions_an_object_into_a_prefix(sm, remote, tmp_path):
    (tmp_path / "in.csv").write_text(TABLE)
    sm("split", "in.csv", f"{remote.s3_url}/in/")
    source = f"{remote.s3_url}/in/part-00000.csv"
    sm("split", "--partition-by", "country,dt", source, f"{remote.s3_url}/lake/")
    names = [key.removeprefix("lake/") for key in remote.list_keys("lake/country")]
    assert sorted(names) == sorted(get_expected_parts())
    part = sm("cat", f"{remote.s3_url}/lake/country=c1/dt=d1/part-00000.csv")
    assert part == get_expected_parts()["country=c1/dt=d1/part-00000.csv"]


@pytest.mark.usefixtures("table")
def test_commands_get_the_partition_and_a_unique_index(sm, fuse):
    script = 'echo "{#} $SPLITMOUNT_PARTITION $(basename "$(dirname {})")"'
    output = sm("run", "--partition-by", "dt", "in.csv", "--", "sh", "-c", script)
    assert output == b"0 dt=d0 dt=d0\n1 dt=d1 dt=d1\n"


def test_values_are_escaped(sm, tmp_path, hostile_values):
    sm("split", "--partition-by", "k", "in.jsonl", "out")
    assert {name: json.loads(part) for name, part in read_parts(tmp_path / "out").items()} == {
        f"k={spelling}/part-00000.jsonl": record
        for (_, spelling), record in zip(SPELLINGS, hostile_values, strict=True)
    }


@pytest.mark.parametrize(
    ("name", "content", "columns", "directories"),
    [
        ("a.csv", b'id,k\n1,\n2,""\n', "k", [f"k={NULL}"]),
        ("a.csv", b"id,Key\n1,a\n", "key,1", ["Key=a/id=1"]),
        ("a.csv", b"a,b\nx\t,y\nx,\ty\n", "a,b", ["a=x%09/b=y", "a=x/b=%09y"]),
        ("a.csv", b"id,k\n1,caf\xe9\n", "k", ["k=caf%E9"]),
        ("a.csv", f"id,k\n1,{NULL}\n".encode(), "k", [f"k=%5F{NULL[1:]}"]),
        ("a.csv", b"_a,b/c\nx,y\n", "_a,b/c", ["%5Fa=x/b%2Fc=y"]),
        ("a.csv", b"id,k\n", "k", []),
        ("a.jsonl", b'{"a":{"b":1}}\n{}\n', ".a.b", ["a.b=1", f"a.b={NULL}"]),
        ("a.log", b"05 E x\n-\n", r"~^(?<d>\d+) (?<l>\w)", ["d=05/l=E", f"d={NULL}/l={NULL}"]),
    ],
)
def test_directory_names(sm, tmp_path, name, content, columns, directories):
    (tmp_path / name).write_bytes(content)
    header = ["--header", 1] * name.endswith(".csv")
    sm("split", *header, "--partition-by", columns, name, "out")
    assert sorted(os.path.dirname(path) for path in read_parts(tmp_path / "out")) == directories
    assert (tmp_path / "out/_SUCCESS").exists()


READERS = """
import glob, json, subprocess, polars, pyarrow.csv, pyarrow.dataset, pyarrow.json

def check(expected, actual):
    assert sorted(actual, key=lambda row: row["id"]) == expected, actual

def query(source):
    return json.loads(subprocess.check_output(["duckdb", "-json", "-c", "FROM " + source]))

for kind, extension, read, scan in (
    ("csv", "csv", pyarrow.csv.read_csv, polars.scan_csv),
    ("json", "jsonl", pyarrow.json.read_json, polars.scan_ndjson),
):
    source, parts = f"in.{extension}", f"{extension}/*/*.{extension}"
    check(query(f"'{source}'"), query(f"read_{kind}('{parts}', hive_partitioning = true)"))
    table = read(source)
    dataset = pyarrow.dataset.dataset(extension, table.schema, kind, partitioning="hive")
    # The path says null where pyarrow's CSV reader says the empty string.
    rows = [{**row, "k": row["k"] or None} if kind == "csv" else row for row in table.to_pylist()]
    check(rows, dataset.to_table().to_pylist())
    check(table.to_pylist(), pyarrow.dataset.dataset(extension, table.schema, kind).to_table().to_pylist())
    frame = scan(source).collect()
    check(frame.to_dicts(), scan(parts, schema=frame.schema).collect().to_dicts())
"""


@pytest.mark.usefixtures("hostile_values")
def test_readers_get_the_rows_of_the_input(sm):
    fastavro = shutil.which("fastavro")
    if not fastavro:
        pytest.skip("fastavro is not on the PATH; scripts/test installs it where micromamba is")
    for extension in ("csv", "jsonl"):
        sm("split", "--partition-by", "k", f"in.{extension}", extension)
    sm.tool(Path(fastavro).resolve().with_name("python"), "-c", READERS, text=True)


def test_refuses_directories_that_the_file_system_would_merge(sm, tmp_path):
    (tmp_path / "in.csv").write_text("id,k\n1,é\n2,b\n3,É\n")
    arguments = ["split", "--resume", "--partition-by", "k", "in.csv", "out"]
    sm(*arguments, "--only", 0)
    # Where case is ignored, this name exists.
    (tmp_path / "out/.SPLITMOUNT").symlink_to(".splitmount")
    assert "k=É and k=é would be one" in sm.run(*arguments, status=1, text=True).stderr
    assert list(read_parts(tmp_path / "out")) == ["k=b/part-00000.csv"]


def test_partitions_of_the_input_are_kept(sm, tmp_path):
    for day in (1, 2):
        (tmp_path / f"in/dt={day}").mkdir(parents=True)
        (tmp_path / f"in/dt={day}/a.jsonl").write_text(f'{{"k":"a","n":{day}}}\n')
    for output, columns in (("out", "k"), ("both", "k,dt")):
        sm("split", "--partition-by", columns, "in", output)
        assert read_parts(tmp_path / output) == {
            "dt=1/k=a/part-00000.jsonl": b'{"k":"a","n":1}\n',
            "dt=2/k=a/part-00000.jsonl": b'{"k":"a","n":2}\n',
        }
    sm("split", "--partition-by", "k", "--drop-partitions", "in", "dropped")
    assert list(read_parts(tmp_path / "dropped")) == ["k=a/part-00000.jsonl"]
    assert b"would mix" in sm.run("cat", "--partition-by", "k", "in", status=1).stderr
    sm("split", "--weights", "a=1,b=0", "in/dt=1", "sets")
    assert list(read_parts(tmp_path / "sets")) == [f"{name}/dt=1/part-00000.jsonl" for name in "ab"]


@pytest.mark.usefixtures("table")
def test_named_sets_are_the_unnamed_splits(sm, tmp_path):
    names = ["train", "val", "none"]
    sm("split", "--weights", "2,1,0", "in.csv", "unnamed")
    expected = dict(zip(names, read_parts(tmp_path / "unnamed").values(), strict=True))
    parts = {f"{name}/part-00000.csv": content for name, content in expected.items()}
    sm("split", "--weights", "train=2,val=1,none=0", "in.csv", "sets")
    assert read_parts(tmp_path / "sets") == parts
    assert sm("cat", "sets") == sm("cat", "unnamed")
    with sm.mount("--weights", "train=2,val=1,none=0", "in.csv") as mount:
        assert {name: (mount / f"keys/{name}.csv").read_bytes() for name in names} == expected
        assert read_parts(mount / "parts") == parts
    sm.run("split", "--resume", "--weights", "a=2,b=1,c=0", "in.csv", "sets", status=1)


def test_sets_of_paired_reads_in_a_mount(sm, tmp_path):
    for mate, bases in ((1, "ACGT"), (2, "AC")):
        reads = (f"@r{index}/{mate}\n{bases}\n+\n{'I' * len(bases)}\n" for index in range(40))
        (tmp_path / f"s_R{mate}.fq").write_text("".join(reads))
    arguments = ["--paired", "--weights", "a=1,b=1", "-C", 200, "s_R1.fq", "s_R2.fq"]
    sm("split", *arguments, "out")
    parts = read_parts(tmp_path / "out")
    with sm.mount(*arguments) as mount:
        assert read_parts(mount / "parts") == parts
        assert not (mount / "keys").exists()
    names = {path: [line[:-2] for line in part.split()[::4]] for path, part in parts.items()}
    assert all(names[path.replace("R1", "R2")] == reads for path, reads in names.items())
    assert sum(map(len, names.values())) == 80
    assert max(map(len, parts.values())) <= 200


FORMATS = {
    "csv": (
        lambda rows: "k,g,t\n" + "".join('{k},{g},"{t}\n"\n'.format(**row) for row in rows),
        lambda text: [{**row, "t": row["t"][:-1]} for row in csv.DictReader(io.StringIO(text))],
    ),
    "jsonl": (
        lambda rows: "\n".join(map(json.dumps, rows)),
        lambda text: list(map(json.loads, text.splitlines())),
    ),
    "json": (json.dumps, json.loads),
}
FIRST_LEVELS = [
    ["--partition-by", "k"],
    ["--key", "k"],
    ["--key", "k", "-n", 3],
    ["--weights", "a=3,b=0,c=1"],
    ["--weights", "1,1", "--key", "k", "--shuffle"],
]


@pytest.mark.parametrize("seed", range(CASE_COUNT))
def test_second_level_only_cuts_the_first(sm, tmp_path, seed):
    generator = random.Random(seed)
    extension = list(FORMATS)[seed % len(FORMATS)]
    format_rows, parse_rows = FORMATS[extension]
    is_grouped = generator.random() < 0.4
    rows = []
    for group in range(generator.randint(1, 40)):
        key = generator.choice("aaabbcd")
        for _ in range(generator.randint(1, 3)):
            rows.append({"k": key, "g": f"g{group}", "t": "x" * generator.randint(0, 20)})
    (tmp_path / f"in.{extension}").write_text(format_rows(rows))
    options = [*generator.choice(FIRST_LEVELS), *["--group-by", "g"] * is_grouped]
    options += ["--header", 1] * (extension == "csv") + [f"in.{extension}"]
    option = ["-l", "-C", "-s"][seed // len(FORMATS) % 3]
    limit = generator.randint(3, 9) if option == "-l" else generator.randint(170, 400)
    sm("split", *options, "one")
    sm("split", *options, option, limit, "two")

    partitions = []
    parts = read_parts(tmp_path / "two")
    for directory, group in itertools.groupby(parts, os.path.dirname):
        paths = list(group)
        assert paths == [f"{directory}/part-{n:05}.{extension}" for n in range(len(paths))]
        contents = [parse_rows(parts[path].decode()) for path in paths]
        partitions.append(list(itertools.chain(*contents)))
        assert all(contents) or len(contents) == 1
        for (path, before), (_, after) in itertools.pairwise(zip(paths, contents, strict=True)):
            if is_grouped:
                assert before[-1]["g"] != after[0]["g"]
            elif option == "-l":
                assert len(before) == limit
            else:
                assert limit - 60 < len(parts[path]) < limit + 60
        assert option != "-l" or max(map(len, contents)) <= limit
    assert option != "-C" or max(map(len, parts.values())) <= limit
    one_level = read_parts(tmp_path / "one").values()
    assert partitions == [parse_rows(content.decode()) for content in one_level]


def test_many_partitions_take_few_descriptors_and_resume(sm, tmp_path):
    count = 1001  # enough to be committed in batches
    rows = "".join(f"{index % count},{index}\n" for index in range(2 * count))
    (tmp_path / "in.csv").write_text("k,n\n" + rows)
    expected = {
        f"k={n}/part-00000.csv": f"k,n\n{n},{n}\n{n},{n + count}\n".encode() for n in range(count)
    }
    script = "ulimit -n 64; splitmount split --resume -j 4 --partition-by k in.csv out"
    sm.shell(script)
    assert read_parts(tmp_path / "out") == expected
    assert not list(tmp_path.glob("out/.splitmount/part-*"))
    kept_inode = (tmp_path / "out/k=8/part-00000.csv").stat().st_ino
    shutil.rmtree(tmp_path / "out/k=7")
    sm.shell(script)
    assert read_parts(tmp_path / "out") == expected
    assert (tmp_path / "out/k=8/part-00000.csv").stat().st_ino == kept_inode
    assert (tmp_path / "out/_SUCCESS").exists()


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--partition-by k", 1, "at byte 9: --partition-by 'k': a value of 85 bytes"),
        ("--partition-by nope", 2, "no such column"),
        ("--partition-by id,1", 2, "the column 'id' twice"),
        ("--partition-by ~(.)", 2, "needs a name for each group"),
        ("--partition-by id -n 2", 2, "--partition-by and -n are two ways"),
        ("--partition-by id --key k", 2, "--partition-by and --key are two ways"),
        ("--partition-by id -l 2 -C 9K", 2, "-l and -C are two ways"),
        ("--by turns -n 2 -l 2", 2, "-n and -l are two ways"),
        ("--weights a=1,2", 2, "a name for every weight"),
        ("--weights a=1,A=2", 2, "a different name"),
        ("--weights a=1,b=0 -l 1 --name x.csv", 2, "two splits the name 'a/x.csv'"),
    ],
)
def test_refusals(sm, tmp_path, options, status, message):
    (tmp_path / "in.csv").write_text(f"id,k\n1,a\n2,{'/' * 85}\n")
    assert (
        message
        in sm.run("split", *options.split(), "in.csv", "out", status=status, text=True).stderr
    )
    assert not (tmp_path / "out").exists()
