"""Run by test_info.py as `python info_checks.py check_NAME`, in an empty directory."""

import datetime as dt
import json
import subprocess
import sys
from decimal import Decimal

import fastavro
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

TIME = dt.datetime(2027, 1, 2, 3, 4, 5, 678000, dt.UTC)
# name: (Arrow type, expected type, first values, expected cells)
PARQUET_COLUMNS = {
    "int": (pa.int64(), "int64?", [1, None, -3, 1, 2**62], f"1 null -3 1 {2**62}"),
    "tags": (pa.list_(pa.string()), "list<string?>?", [["a"]] * 5, "… … … … …"),
    "unsigned": (pa.uint32(), "uint32?", [2**32 - 1, 0, 0, 0, 7], "4294967295 0 0 0 7"),
    "point": (
        pa.struct([("x", pa.int8()), ("y", pa.map_(pa.string(), pa.float64()))]),
        "struct<x: int8?, y: map<string, double?>?>?",
        [None] * 5,
        "… … … … …",
    ),
    "text": (pa.string(), "string?", ["é", "b" * 99, None, "é", "c"], f"é {'b' * 99} null é c"),
    "flag": (
        pa.bool_(),
        "boolean?",
        [True, False, None, True, False],
        "true false null true false",
    ),
    "single": (pa.float32(), "float?", [0.1, -2.5, 1e20, 0, 3], "0.1 -2.5 1e+20 0 3"),
    "double": (pa.float64(), "double?", [0.1 + 0.2, 1, 1, 1, 1], "0.30000000000000004 1 1 1 1"),
    "price": (
        pa.decimal128(20, 2),
        "decimal(20, 2)?",
        [Decimal(text) for text in ("-0.05", "1.25", "0", "-128", "123456789012345678.9")],
        "-0.05 1.25 0.00 -128.00 123456789012345678.90",
    ),
    "day": (pa.date32(), "date?", [dt.date(1969, 12, 31)] * 5, " ".join(["1969-12-31"] * 5)),
}


def describe(path):
    (group,) = json.loads(subprocess.check_output(["splitmount", "info", "--json", path]))["groups"]
    return group


def get_cells(group):
    names = [column["name"] for column in group["columns"]]
    return dict(zip(names, map(" ".join, zip(*group["first_records"], strict=True)), strict=True))


def check_parquet():
    columns = PARQUET_COLUMNS.items()
    table = pa.table({name: pa.array(values * 200, kind) for name, (kind, _, values, _) in columns})
    expected_cells = {name: cells for name, (*_, cells) in columns}
    for options in (
        {"compression": "snappy"},
        {"compression": "gzip", "use_dictionary": False},
        {"compression": "zstd", "data_page_version": "2.0"},
        {"compression": "lz4", "data_page_version": "2.0", "use_dictionary": False},
        {"compression": "none", "data_page_size": 1, "write_batch_size": 2},
    ):
        pq.write_table(table, "a.parquet", row_group_size=300, **options)
        group = describe("a.parquet")
        assert group["columns"] == [{"name": name, "type": row[1]} for name, row in columns]
        assert get_cells(group) == expected_cells, (options, get_cells(group))
        assert (group["records"], group["records_accuracy"]) == (1000, "exact")
        assert group["properties"]["row_groups"] == "4"

    pl.from_arrow(table).write_parquet("polars.parquet")
    assert get_cells(describe("polars.parquet")) == expected_cells
    subprocess.run(["duckdb", "-c", "copy (from 'a.parquet') to 'duckdb.parquet'"], check=True)
    assert get_cells(describe("duckdb.parquet")) == expected_cells

    pq.write_table(table, "a.parquet", compression="brotli")
    assert get_cells(describe("a.parquet"))["int"] == "… … … … …"
    for is_int96, fraction in ((False, "678000"), (True, "678000000")):
        table = pa.table({"time": [TIME]})
        pq.write_table(table, "a.parquet", use_deprecated_int96_timestamps=is_int96)
        assert get_cells(describe("a.parquet")) == {"time": f"2027-01-02 03:04:05.{fraction}"}

    # These pages are longer than the prefix that is read.
    values = [f"{number * 2654435761 % 2**61:x}-{number**3}" for number in range(40_000)]
    for codec in ("snappy", "gzip", "zstd", "lz4"):
        pq.write_table(pa.table({"text": values}), "a.parquet", compression=codec)
        assert get_cells(describe("a.parquet")) == {"text": " ".join(values[:5])}, codec


def check_avro():
    suit = {"type": "enum", "name": "Suit", "namespace": "cards", "symbols": ["A", "B"]}
    point = {"type": "record", "name": "Point", "fields": [{"name": "x", "type": "double"}]}
    decimal = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}
    # name: (schema, expected type, value, expected cell)
    fields = {
        "id": ("long", "long", -7, "-7"),
        "name": (["null", "string"], "string?", "é", "é"),
        "suit": (suit, "enum", "B", "B"),
        "suits": ({"type": "array", "items": "cards.Suit"}, "array<cards.Suit>", ["A"], '["A"]'),
        "points": (
            {"type": "map", "values": ["null", point]},
            "map<record<x: double>?>",
            {"a": {"x": 0.5}, "b": None},
            '{"a":{"x":0.5},"b":null}',
        ),
        "price": (decimal, "decimal(9, 2)", Decimal("-1.50"), "-1.50"),
        "time": (
            {"type": "long", "logicalType": "timestamp-millis"},
            "timestamp-millis",
            TIME,
            "2027-01-02 03:04:05.678",
        ),
        "raw": ({"type": "fixed", "name": "Two", "size": 2}, "fixed", b"\0\xff", "00ff"),
        "flag": ("boolean", "boolean", True, "true"),
    }
    schema = [{"name": name, "type": row[0]} for name, row in fields.items()]
    record = {name: row[2] for name, row in fields.items()}
    for codec, block_size in (("null", 1), ("deflate", 999), ("bzip2", 999), ("xz", 999)):
        with open("a.avro", "wb") as file:
            fastavro.writer(
                file,
                {"type": "record", "name": "Event", "fields": schema},
                [record] * 50,
                codec=codec,
                sync_interval=block_size,
            )
        group = describe("a.avro")
        assert group["columns"] == [{"name": name, "type": row[1]} for name, row in fields.items()]
        assert group["first_records"] == [[row[3] for row in fields.values()]] * 5, group
        assert group["properties"] == {"record": "Event", "compression": codec}
        assert (group["records"], group["records_accuracy"]) == (50, "exact")


if __name__ == "__main__":
    globals()[sys.argv[1]]()
