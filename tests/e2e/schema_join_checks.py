"""Run by test_schema_joins.py, in an empty directory. One process runs all checks, since importing
the readers takes longer than any of them."""

import io
import json
import os
import subprocess
from pathlib import Path

import fastavro
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

SPARK = "org.apache.spark."
JOINING_COMMANDS = ["cat {}", "run {} -- cat", "run -n 1 {} -- cat", "run --combine {} -- cat"]


def run_splitmount(arguments, expected_status=0):
    result = subprocess.run(["splitmount", *arguments.split()], capture_output=True, check=False)
    assert result.returncode == expected_status, (arguments, result.stderr)
    return result


def assert_not_joined(paths, expected_text):
    for command in JOINING_COMMANDS:
        message = run_splitmount(command.format(paths), expected_status=1).stderr.decode()
        assert expected_text in message, (command, expected_text, message)
    assert b"; 2 splits" in run_splitmount(f"plan --combine {paths}").stderr


def join_in_each_mode(paths):
    return [io.BytesIO(run_splitmount(c.format(paths)).stdout) for c in JOINING_COMMANDS]


def make_table(column_type=None, metadata=None, value=1):
    return pa.table({"x": pa.array([value], column_type)}, metadata=metadata)


def make_pandas_table(dtype, index=None):
    return pa.Table.from_pandas(pd.DataFrame({"x": [1], "y": [2]}, index, dtype=dtype))


def make_huggingface_table(label_names, **members):
    features = {"x": {"names": label_names, "_type": "ClassLabel"}}
    metadata = json.dumps({"info": {"features": features}, **members})
    return make_table(metadata={"huggingface": metadata})


def make_spark_table(field_type):
    fields = [{"name": "x", "type": field_type, "nullable": True, "metadata": {}}]
    key = SPARK + "sql.parquet.row.metadata"
    return make_table(metadata={key: json.dumps({"type": "struct", "fields": fields})})


def write_parquet_pair(first, second):
    pq.write_table(first, "a.parquet")
    pq.write_table(second, "b.parquet")
    return "a.parquet b.parquet"


def write_avro_pair(*schemas_and_metadata):
    for path, (schema, metadata) in zip(("a.avro", "b.avro"), schemas_and_metadata):
        with open(path, "wb") as file:
            fastavro.writer(file, schema, [{"x": 1}], metadata=metadata)
    return "a.avro b.avro"


def check_parquet_differences_are_named():
    named_index = make_pandas_table("int64").to_pandas().set_index("y")
    cases = [
        (make_table(), make_table(pa.float64()), "'x' (optional double)"),
        (make_table(), make_table(pa.uint64()), "int(64, unsigned)"),
        (make_table(), pa.table({"x": [1], "y": [1]}), "column 2 is absent in the first"),
        (make_table(value=[1]), make_table(value=["a"]), "nested field 2 of column 1, 'x'"),
        (make_table(pa.timestamp("s")), make_table(pa.timestamp("ms")), "unit of column 'x' is s"),
        (make_table(pa.time32("ms")), make_table(pa.time32("s")), "unit of column 'x'"),
        (
            make_table(pa.list_(pa.timestamp("s")), value=[1]),
            make_table(pa.list_(pa.timestamp("ms")), value=[1]),
            "unit of nested field 1 of column 'x'",
        ),
        (make_pandas_table("int64"), make_pandas_table("Int64"), 'pandas type of column "x"'),
        (pa.Table.from_pandas(named_index), make_pandas_table("int64"), "pandas index"),
        (make_huggingface_table(["no", "yes"]), make_huggingface_table(["yes", "no"]), '"x" of'),
        (make_spark_table("long"), make_spark_table("interval day"), 'Spark type of column "x"'),
    ]
    cases += [
        (make_table(metadata={SPARK + "version": "3.5.0"}), make_table(metadata=metadata), key)
        for key, metadata in (
            (SPARK + "version", {SPARK + "version": "2.4.8"}),
            (SPARK + "version", {SPARK + "version": "3.0.1"}),
            ("legacyINT96", {SPARK + "version": "3.5.0", SPARK + "legacyINT96": ""}),
        )
    ]
    for first, second, expected_text in cases:
        assert_not_joined(write_parquet_pair(first, second), expected_text)


def check_parquet_of_different_writers_joins():
    query = """SELECT 7::BIGINT id, 'a' s, 1::INT i, 1::UTINYINT u, [1.5::DOUBLE] l,
        DATE '2020-01-02' d, TIMESTAMP_MS '2020-01-02 03:04:01.5' t"""
    subprocess.run(["duckdb", "-c", f"COPY ({query}) TO 'duckdb.parquet'"], check=True)
    table = pq.read_table("duckdb.parquet")
    pq.write_table(table, "pyarrow.parquet")
    pl.from_arrow(table).write_parquet("polars.parquet")
    table.to_pandas().to_parquet("pandas.parquet")
    writers = ["duckdb", "pyarrow", "polars", "pandas"]
    for order in (writers, writers[::-1]):
        for joined in join_in_each_mode(" ".join(f"{writer}.parquet" for writer in order)):
            assert pq.read_table(joined).to_pylist() == table.to_pylist() * 4
            assert pl.read_parquet(joined.getvalue()).to_dicts() == table.to_pylist() * 4


def check_equivalent_parquet_metadata_is_kept():
    cases = {
        "huggingface": [make_huggingface_table(["no"], fingerprint=text) for text in "ab"],
        SPARK + "version": [make_table(metadata={SPARK + "version": v}) for v in ("3.4", "4.0")],
    }
    for key, tables in cases.items():
        expected = tables[0].schema.metadata[key.encode()]
        for joined in join_in_each_mode(write_parquet_pair(*tables)):
            assert pq.read_table(joined).schema.metadata[key.encode()] == expected
            assert pq.read_metadata(joined).metadata[key.encode()] == expected


def check_avro_differences_are_named():
    schema = {"type": "record", "name": "n.r", "fields": [{"name": "x", "type": "long"}]}
    version = {SPARK + "version": "3.5.0"}
    for other, expected_text in (
        (({**schema, "fields": [{"name": "x", "type": "double"}]}, version), '"double"'),
        (({**schema, "name": "n.other"}, version), "name is r in the first and other in"),
        ((schema, {SPARK + "version": "2.4.8"}), SPARK + "version"),
        ((schema, {**version, SPARK + "legacyDateTime": ""}), "legacyDateTime"),
    ):
        assert_not_joined(write_avro_pair((schema, version), other), expected_text)

    fields = [{"type": "long", "doc": "a comment", "name": "x"}]
    equivalent = {"namespace": "n", "fields": fields, "name": "r", "type": "record"}
    paths = write_avro_pair((schema, version), (equivalent, {SPARK + "version": "4.0.0"}))
    for joined in join_in_each_mode(paths):
        assert list(fastavro.reader(joined)) == [{"x": 1}] * 2


def check_plan_shows_row_groups():
    table = pa.table({"x": range(9000)})
    pq.write_table(table, "one.parquet")
    pq.write_table(table, "many.parquet", row_group_size=1000)
    for options in ("-n 4", "-l 1000", "-s 10K", "-n 4 --by records"):
        result = run_splitmount(f"plan {options} one.parquet")
        lengths = [int(row.split(b"\t")[3]) for row in result.stdout.splitlines()[1:]]
        assert [length for length in lengths if length] == [Path("one.parquet").stat().st_size]
        assert b"one.parquet has 1 row group" in result.stderr, (options, result.stderr)
        result = run_splitmount(f"run {options} many.parquet -- cat")
        assert pq.read_table(io.BytesIO(result.stdout)).equals(table)
        assert b"row group" not in result.stderr, (options, result.stderr)
    assert b"row group" not in run_splitmount("plan one.parquet").stderr


if __name__ == "__main__":
    check_parquet_of_different_writers_joins()
    check_equivalent_parquet_metadata_is_kept()
    check_avro_differences_are_named()
    check_parquet_differences_are_named()
    check_plan_shows_row_groups()
    # pyarrow's threads can deadlock with Python's shutdown.
    os._exit(0)
