"""Which Parquet and Avro files join. The checks are in schema_join_checks.py."""

from reader_python import run_reader_script


def test_files_join_only_if_their_values_are_read_alike(sm):
    run_reader_script(sm, "schema_join_checks.py")
