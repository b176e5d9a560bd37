"""Hive partitions, lakehouse tables, dataset metadata and --records-at on other formats."""

import json
import shutil
import tarfile

import harness
import pytest

PARTITIONS = ["dt=1/h=a%2Fb", "dt=1/h=it's $x", "dt=2/h=__HIVE_DEFAULT_PARTITION__"]
MODES = ["", "--combine", "-n 1", "-n 7", "-n 5 --by records", "-l 25 --combine", "-s 40"]


def write_file(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.fixture
def expected_rows(tmp_path):
    """Writes the table `h`, and returns its sorted (partition, row) pairs."""
    rows = []
    for index, partition in enumerate(PARTITIONS):
        for name in "ab":
            lines = [f"{index}{number},{name}" for number in range(20)]
            write_file(tmp_path / f"h/{partition}/{name}.csv", "\n".join(["id,v", *lines, ""]))
            rows += [(partition, line) for line in lines]
    return sorted(rows)


def read_rows(root):
    rows = []
    for path in root.glob("*=*/**/*"):
        if path.is_file():
            header, *lines = path.read_text().splitlines()
            assert header == "id,v"
            rows += [(str(path.parent.relative_to(root)), line) for line in lines]
    return sorted(rows)


def get_error(sm, *args, status=1):
    result = sm.run(*args, status=status, text=True)
    assert result.stdout == ""
    return result.stderr


@pytest.mark.parametrize("mode", MODES)
def test_split_writes_rows_under_their_partition(sm, tmp_path, expected_rows, mode):
    sm("split", *mode.split(), "h", "out")
    assert read_rows(tmp_path / "out") == expected_rows
    assert (tmp_path / "out/_SUCCESS").exists()


def test_split_count_is_exact_unless_below_the_partition_count(sm, expected_rows):
    def count_splits(*options):
        return len(sm("plan", "--json", *options, "h").splitlines())

    assert count_splits("-n", 7) == 7
    assert count_splits("-n", 2) == count_splits("--combine") == 3
    assert count_splits("-n", 2, "--drop-partitions") == 2
    assert count_splits("--combine", "--rules", 2) == 1
    assert "needs -n 3 or more" in get_error(sm, "cat", "-n", 2, "--only", 0, "h")


def test_shell_glob_keeps_a_partition_that_all_files_share(sm, tmp_path, expected_rows):
    sm.shell("splitmount split --name '{#name}.csv' h/dt=1/*/*.csv out")
    assert read_rows(tmp_path / "out") == [row for row in expected_rows if "dt=1" in row[0]]


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        ("u=1/t/a.csv", [None]),
        ("u=1/t/_k=2/a.csv", ["_k=2"]),
        ("u=1/t", ["_k=2", None]),
        ("u=1/t/_k=2/../a.csv", [None]),
        ("u=1/t/a.csv u=2/t/a.csv", ["u=1", "u=2"]),
    ],
)
def test_partition_is_derived_from_the_listed_path(sm, tmp_path, inputs, expected):
    for directory in ("u=1/t", "u=1/t/_k=2", "u=2/t"):
        write_file(tmp_path / directory / "a.csv", "id,v\n1,a\n")
    lines = sm("plan", "--json", *inputs.split()).splitlines()
    assert [json.loads(line)["pieces"][0].get("partition") for line in lines] == expected


def test_mount_has_partition_directories(sm, expected_rows):
    with sm.mount("--combine", "h") as mount:
        for directory in ("parts", "files", "by/n:7/parts"):
            assert read_rows(mount / directory) == expected_rows
        assert (mount / f"parts/{PARTITIONS[1]}/part-00001.csv").exists()
        for path in ("part-00001.csv", f"{PARTITIONS[0]}/part-00001.csv", "dt=3"):
            assert not (mount / "parts" / path).exists()
    with sm.mount("h/dt=2") as mount:
        assert read_rows(mount / "files") == read_rows(mount / "parts") == expected_rows[80:]


def test_duckdb_reads_partition_columns_from_the_placeholder(sm, fuse, tmp_path):
    harness.need("duckdb")
    query = "COPY (SELECT range id, range % 2 dt FROM range(4)) TO 'h' "
    sm.tool("duckdb", "-c", query + "(FORMAT parquet, PARTITION_BY dt)")
    command = ["duckdb", "-csv", "-noheader", "-c", "SELECT id, dt FROM '{}' ORDER BY id"]
    assert sm("run", "--combine", "h", "--", *command).split() == [b"0,0", b"2,0", b"1,1", b"3,1"]


@pytest.mark.parametrize(
    "arguments",
    ["cat h", "cat --gather none h", "cat --shuffle h", "plan --key v h", "run h -- cat"],
)
def test_mixing_partitions_needs_drop_partitions(sm, expected_rows, arguments):
    command, *rest = arguments.split()
    error = get_error(sm, command, *rest)
    assert all(text in error for text in (*PARTITIONS[:2], "--drop-partitions"))
    output = sm(command, "--drop-partitions", *rest, text=True)
    assert command == "plan" or set(output.split()) == {"id,v", *(r for _, r in expected_rows)}


def test_one_partition_can_be_printed_and_shuffled(sm, tmp_path, expected_rows):
    assert len(sm("cat", f"h/{PARTITIONS[0]}").splitlines()) == 41
    sm("split", "--shuffle", "-n", 2, f"h/{PARTITIONS[0]}", "out")
    assert read_rows(tmp_path / "out") == expected_rows[:40]


def test_text_logs_have_no_partitions(sm, tmp_path):
    for day in "12":
        write_file(tmp_path / f"logs/dt={day}/a.log", f"started {day}\n")
    assert sm("cat", "logs") == b"started 1\nstarted 2\n"
    command = ["sh", "-c", "echo ${SPLITMOUNT_PARTITION-unset}"]
    output = sm("run", "--combine", "logs", "--", *command, env={"SPLITMOUNT_PARTITION": "x=1"})
    assert output == b"unset\n"


def test_saved_plan_keeps_partitions(sm, expected_rows):
    sm("plan", "--combine", "--save", "p", "h")
    output = sm("run", "--plan", "p", "--", "printenv", "SPLITMOUNT_PARTITION", text=True)
    assert output.splitlines() == PARTITIONS
    assert "--drop-partitions" in get_error(sm, "cat", "--plan", "p")
    assert len(sm("cat", "--plan", "p", "--drop-partitions").splitlines()) == 121


@pytest.mark.parametrize("partition", ["../x=1", "/x=1", "x=1/..", "x=1//y=2", ".x=1", ""])
def test_described_partition_cannot_leave_the_directory(sm, tmp_path, expected_rows, partition):
    description = json.loads(sm("plan", "--json", "h").splitlines()[0])
    description["pieces"][0]["partition"] = partition
    (tmp_path / "p").write_text(json.dumps(description))
    assert "NAME=VALUE" in get_error(sm, "split", "--plan", "p", "out")


def test_partitioned_output_resumes_and_is_gathered(sm, tmp_path, expected_rows):
    write_file(tmp_path / "h/a.csv", "id,v\n99,z\n")
    sm("plan", "--save", "p", "h")
    job = ["--plan", "p", "--output", "out", "--resume", "--", "cat"]
    sm("run", "--only", 0, *job)
    sm("run", "--only", 1, *job)
    assert "has not finished" in get_error(sm, "cat", "out/dt=1")
    sm("run", *job)
    next((tmp_path / "out/dt=2").glob("*/part-*")).unlink()
    assert "is missing" in get_error(sm, "cat", "out")
    assert b"6 of 7 splits are already done" in sm.run("run", *job).stderr
    assert read_rows(tmp_path / "out") == expected_rows
    assert "--drop-partitions" in get_error(sm, "cat", "out")
    assert sm("cat", "--drop-partitions", "out") == sm("cat", "--drop-partitions", "h")


def test_renamed_partition_is_another_job(sm, tmp_path, expected_rows):
    sm("split", "h", "out")
    (tmp_path / "h/dt=2").rename(tmp_path / "h/dt=3")
    assert "another job" in get_error(sm, "split", "--resume", "h", "out")


def test_partition_of_an_uncommitted_spark_job_is_refused(sm, tmp_path, expected_rows):
    (tmp_path / "h/_temporary/0").mkdir(parents=True)
    assert "has not finished" in get_error(sm, "plan", f"h/{PARTITIONS[0]}")
    assert "has not finished" in get_error(sm, "plan", "h/*/*/*.csv")
    sm("plan", "--growing", f"h/{PARTITIONS[0]}")


@pytest.mark.parametrize(
    ("log_path", "name"),
    [
        ("_delta_log/00000000000000000000.json", "Delta Lake"),
        ("metadata/00001-5f2e.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
    ],
)
def test_lakehouse_table_needs_live_files(sm, tmp_path, log_path, name):
    harness.need("duckdb")
    write_file(tmp_path / "lake/t" / log_path, "{}\n")
    (tmp_path / "lake/t/data").mkdir()
    paths = [f"lake/t/data/{stem}.parquet" for stem in "abc"]
    sm.tool(
        "duckdb", "-c", ";".join(f"COPY (SELECT 1 id) TO '{p}'" for p in [*paths, "lake/0.parquet"])
    )
    shutil.make_archive(tmp_path / "t", "zip", tmp_path / "lake")
    for inputs in (["t.zip"], ["lake"], ["lake/t"], ["lake/t/data"], ["lake/t/*/*.parquet"], paths):
        error = get_error(sm, "plan", *inputs)
        assert name in error
        assert "--live-files" in error
    assert len(sm("plan", "--json", "--live-files", *paths[:2]).splitlines()) == 2
    assert len(sm("plan", "--json", paths[0]).splitlines()) == 1


@pytest.mark.parametrize(
    ("data_names", "metadata_names"),
    [
        ("train.jsonl", "dataset_info.json"),
        ("train/a.txt", "dataset_dict.json train/state.json train/dataset_info.json README.md"),
        ("state.json train.jsonl", "README.md LICENSE"),
        ("README.md guide.md", ""),
        ("dataset_info.json", ""),
    ],
)
def test_dataset_metadata_is_left_out(sm, tmp_path, data_names, metadata_names):
    all_names = f"{data_names} {metadata_names}".split()
    for name in all_names:
        write_file(tmp_path / "d" / name, '{"a":1}\n')

    def list_names(*options):
        lines = sm("plan", "--json", *options, "d").splitlines()
        return [json.loads(line)["pieces"][0]["path"].removeprefix("d/") for line in lines]

    assert list_names() == data_names.split()
    assert (b"dataset metadata" in sm.run("plan", "d").stderr) == bool(metadata_names)
    assert list_names("--hidden") == list_names("--rules", 2) == sorted(all_names)


@pytest.mark.parametrize("inputs", ["a.tar", "a.csv", "a.json a.tar", "a.json a.csv"])
def test_records_at_is_an_error_on_other_formats(sm, tmp_path, inputs):
    write_file(tmp_path / "a.json", '{"items":[1,2]}\n')
    write_file(tmp_path / "a.csv", "id,v\n1,a\n")
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        archive.add(tmp_path / "a.json", "a.json")
    error = get_error(sm, "plan", "--records-at", "items", *inputs.split(), status=2)
    assert f"{inputs.split()[-1]}: --records-at needs" in error
