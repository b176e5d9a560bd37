"""Run by test_readers.py as `python readers.py check_NAME`, in an empty directory."""

import contextlib
import gzip
import io
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import fastavro
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

ROWS = 20_000
MODES = ["-n 16", "-s 9K", "-l 5000", "-C 60K", "-n 3 --by records"]
RECORD = {"type": "record", "name": "r", "fields": [{"name": "id", "type": "long"}]}


def shell(script, status=0):
    result = subprocess.run(["bash", "-eo", "pipefail", "-c", script], capture_output=True, check=False)
    assert result.returncode == status, (script, result.stderr)
    return result.stderr.decode() if status else result.stdout


def duckdb(query):
    return subprocess.check_output(["duckdb", "-csv", "-noheader", "-c", query], text=True).split()


@contextlib.contextmanager
def mounted(arguments):
    point = tempfile.mkdtemp(dir=".")
    shell(f"splitmount {arguments} {point}")
    try:
        yield sorted(Path(point, "parts").iterdir())
    finally:
        shell(f"fusermount3 -uz {point}")


def split(arguments):
    out = tempfile.mkdtemp(dir=".")
    shell(f"splitmount split {arguments} {out}")
    return sorted(Path(out).glob("part-*"))


def events(start=0, stop=ROWS):
    ids = range(start, stop)
    return pa.table(
        {
            "id": ids,
            "name": [f"n{i % 97}" if i % 5 else None for i in ids],
            "tags": [[{"k": i}] * (i % 3) for i in ids],
        }
    )


def read_all(paths):
    return pa.concat_tables(pq.ParquetFile(path).read() for path in paths)


def write_each(folder, tables):
    Path(folder).mkdir()
    for i, table in enumerate(tables):
        pq.write_table(table, f"{folder}/{i:03}.parquet")


def check_parquet_needs_no_index():
    pq.write_table(events(), "a.parquet", row_group_size=1000)
    assert b"indexing" not in shell("splitmount -n 4 a.parquet mnt 2>&1; splitmount unmount mnt")


def check_parquet_of_each_writer_in_each_mode():
    pq.write_table(events(), "arrow.parquet", row_group_size=1000, write_page_index=True)
    pl.from_arrow(events()).write_parquet("polars.parquet", row_group_size=1000)
    duckdb("COPY (FROM 'arrow.parquet') TO 'duckdb.parquet' (ROW_GROUP_SIZE 2048)")
    for name in ("arrow.parquet", "polars.parquet", "duckdb.parquet"):
        whole = read_all([name])
        for mode in MODES:
            with mounted(f"{mode} {name}") as parts:
                assert len(parts) > 1
                assert read_all(parts).equals(whole)
                assert sum(pq.read_metadata(part).num_rows for part in parts) == ROWS
                assert pl.read_parquet(parts).equals(pl.read_parquet(name))
                query = "SELECT count(*), sum(id) FROM {} WHERE name = 'n7' AND id > 9000"
                assert duckdb(query.format(f"'{parts[0].parent}/*.parquet'")) == duckdb(query.format(f"'{name}'"))
                assert "-C" not in mode or max(part.stat().st_size for part in parts) <= 60 << 10
        assert shell(f"splitmount cat -n 5 {name}") == Path(name).read_bytes()


def check_parquet_keeps_statistics_and_metadata():
    table = events().replace_schema_metadata({"origin": "test"})
    pq.write_table(table, "a.parquet", row_group_size=1000, sorting_columns=[pq.SortingColumn(0)])
    before = pq.read_metadata("a.parquet")
    parts = split("-l 3000 a.parquet")
    after = pq.read_metadata(parts[1])
    assert (after.num_rows, after.created_by) == (3000, before.created_by)
    assert after.metadata[b"origin"] == pq.read_schema(parts[1]).metadata[b"origin"] == b"test"
    assert after.row_group(0).sorting_columns == before.row_group(3).sorting_columns
    for column in range(3):
        kept = after.row_group(0).column(column).statistics
        assert kept.has_min_max and kept == before.row_group(3).column(column).statistics


def check_parquet_files_combine_and_gather():
    tables = [events(i * 100, i * 100 + 100) for i in range(60)]
    tables[0] = tables[0].slice(0, 0)
    write_each("small", (t.replace_schema_metadata({"same": "1", "own": str(i)}) for i, t in enumerate(tables)))
    with mounted("--combine -s 1G small/") as parts:
        assert len(parts) == 1
        Path("combined").write_bytes(parts[0].read_bytes())
    shell("splitmount cat small > joined; splitmount run -n 9 small -- cat > gathered")
    for name in ("combined", "joined", "gathered"):
        assert read_all([name]).equals(pa.concat_tables(tables))
        assert pl.read_parquet(name)["id"].to_list() == list(range(100, 6000))
        assert duckdb(f"SELECT count(*) FROM read_parquet('{name}') WHERE id < 250") == ["150"]
        assert pq.read_table(name).schema.metadata == {b"same": b"1"}
        assert pq.read_metadata(name).metadata.keys() == {b"same", b"ARROW:schema"}


def check_unlike_parquet_files_never_join():
    def geo(crs):
        return {"geo": json.dumps({"columns": {"x": {"encoding": "WKB", "crs": crs}}})}

    types = [pa.int64(), pa.float64(), pa.uint64(), pa.duration("s"), pa.duration("ms")]
    types += [pa.timestamp("ms"), pa.timestamp("us"), pa.timestamp("us", "UTC"), pa.timestamp("us", "+02:00")]
    tables = [pa.table({"x": pa.array([1], kind)}) for kind in types]
    tables += [pa.table({"y": [1]}), tables[0].cast(pa.schema([pa.field("x", pa.int64(), False)]))]
    tables += [tables[0].replace_schema_metadata({"org.apache.spark.legacyDateTime": ""})]
    tables += [pa.table({"x": [b""]}, metadata=geo(crs)) for crs in ("a", "b")]
    write_each("in", tables)
    assert len(split("--combine in")) == len(tables)
    for command in ("cat in/00[34].parquet", "run in/00[34].parquet -- cat"):
        error = shell(f"splitmount {command}", status=1)
        assert "do not make one file" in error and "--gather none" not in error


def check_outputs_with_no_rows_need_no_schema():
    write_each("in", [pa.table({"id": pa.nulls(0)}), events(0, 5), pa.table({"id": pa.nulls(0)}), events(5, 9)])
    assert read_all([io.BytesIO(shell("splitmount run in -- cat"))]).equals(events(0, 9))
    assert read_all([io.BytesIO(shell("splitmount run -n 2 in/000.parquet -- cat"))]).num_rows == 0


def check_pandas_keeps_its_index():
    for index in (pd.RangeIndex(900), pd.RangeIndex(10**15, 10**15 - 2699, -3, name="key")):
        frame = pd.DataFrame({"x": range(900), "c": pd.Categorical(["a", "b", "c"] * 300)}, index)
        frame.to_parquet("a.parquet", row_group_size=100)
        parts = split("-l 200 a.parquet")
        pd.testing.assert_frame_equal(pd.concat(map(pd.read_parquet, parts)), frame)
        pd.testing.assert_frame_equal(pq.ParquetFile(parts[2]).read().to_pandas(), frame[400:600])
        pd.testing.assert_frame_equal(pd.read_parquet(split(f"-l 100 {parts[1]}")[1]), frame[300:400])
        joined = shell(f"splitmount cat {parts[0].parent}")
        pd.testing.assert_frame_equal(pd.read_parquet(io.BytesIO(joined)), frame)
        if index.name:
            assert len(split(f"--combine {parts[0]} {parts[2]}")) == 2
            assert "index=True" in shell(f"splitmount cat {parts[0]} {parts[2]}", status=1)
        else:
            (apart,) = split(f"--combine {parts[1]} {parts[3]}")
            assert pd.read_parquet(apart).index.equals(pd.RangeIndex(400))


def check_geoparquet_claims_no_stale_extent():
    def geo(**members):
        column = {**members, "encoding": "WKB", "crs": {"bbox": [1]}}
        return {"version": "1.1.0", "primary_column": "g", "columns": {"g": column}}

    def table(**members):
        return pa.table({"g": [b""]}, metadata={"geo": json.dumps(geo(**members))})

    kinds = ["Point", "Point", "Polygon"]
    write_each("in", (table(bbox=[i, 0, i, 0], geometry_types=[kind]) for i, kind in enumerate(kinds)))
    for files, types in (("in/00[01].parquet", ["Point"]), ("in", [])):
        (part,) = split(f"--combine {files}")
        for metadata in (pq.read_metadata(part).metadata, pq.read_table(part).schema.metadata):
            assert json.loads(metadata[b"geo"]) == geo(geometry_types=types)


def check_duckdb_in_splits_equals_duckdb_unsplit():
    pq.write_table(events(), "a.parquet", row_group_size=4000)
    query = "COPY (SELECT id * 2 AS x, name FROM '{}' WHERE id > 9000) TO '/dev/stdout' (FORMAT parquet)"
    gathered = shell(f'splitmount run -n 7 a.parquet -- duckdb -c "{query}"')
    whole = shell(f"duckdb -c \"{query.format('a.parquet')}\"")
    assert read_all([io.BytesIO(gathered)]).equals(read_all([io.BytesIO(whole)]))


def write_avro(name, ids, schema=None, **options):
    with open(name, "wb") as file:
        fastavro.writer(file, schema or RECORD, ({"id": i} for i in ids), sync_interval=999, **options)


def check_no_tree_replaces_a_column():
    pq.write_table(pa.table({"id": range(100), "N": range(100)}), "a.parquet", row_group_size=10)
    with open("a.avro", "wb") as file:
        fastavro.writer(file, {**RECORD, "fields": [{"name": "n", "type": "long"}]}, [{"n": 1}])
    for name in ("a.avro", "a.parquet"):
        with mounted(name) as parts:
            by = parts[0].parents[1] / "by"
            assert not (by / "n=2").exists() and (by / "n:2").exists() and (by / "s=1M").exists()
            if name == "a.parquet":
                assert duckdb(f"SELECT sum(n) FROM '{by}/n:2/parts/*.parquet'") == ["4950"]


def avro_ids(*contents):
    return [row["id"] for content in contents for row in fastavro.reader(io.BytesIO(content))]


def check_avro_in_each_mode():
    write_avro("plain.avro", range(3 * ROWS))
    write_avro("deflate.avro", range(3 * ROWS), codec="deflate")
    Path("outer.avro.gz").write_bytes(gzip.compress(Path("plain.avro").read_bytes()))
    write_avro("few.avro", range(3))
    write_avro("none.avro", [])
    for name in ("plain.avro", "deflate.avro", "outer.avro.gz"):
        for mode in MODES:
            with mounted(f"{mode} {name}") as parts:
                assert len(parts) > 1
                assert avro_ids(*map(Path.read_bytes, parts)) == list(range(3 * ROWS))
    for name, ids in (("few.avro", [0, 1, 2]), ("none.avro", [])):
        assert avro_ids(*map(Path.read_bytes, split(f"-n 4 {name}"))) == ids


def check_avro_files_join_under_one_marker():
    Path("in").mkdir()
    for i in range(5):
        write_avro(f"in/{i}.avro", range(i * 900, i * 900 + 900), metadata={"run": str(i)})
    with mounted("--combine in") as parts:
        results = [part.read_bytes() for part in parts]
    results += [shell(f"splitmount {command}") for command in ("cat -n 3 in", "run -s 1K in -- cat")]
    assert [avro_ids(result) for result in results] == [list(range(4500))] * 3
    write_avro("in/5.avro", [1], codec="deflate")
    write_avro("in/6.avro", [1], {**RECORD, "fields": [{"name": "id", "type": "double"}]})
    assert len(split("--combine in")) == 3
    assert "do not make one file" in shell("splitmount cat in", status=1)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
    # pyarrow's threads can deadlock with Python's shutdown: apache/arrow issue 50482.
    os._exit(0)
