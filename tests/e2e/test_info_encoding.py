"""The encoding that `splitmount info` reports for a CSV file."""

import json

import pytest


@pytest.mark.parametrize(
    ("codec", "bom", "expected"),
    [
        ("utf-8", "", None),
        ("utf-8", "\ufeff", "UTF-8 with BOM"),
        ("utf-16-le", "\ufeff", "UTF-16LE"),
        ("utf-16-be", "\ufeff", "UTF-16BE"),
    ],
)
def test_encoding_is_reported_unless_plain_utf8(sm, tmp_path, codec, bom, expected):
    (tmp_path / "a.csv").write_bytes(f"{bom}id,città\n1,a\n2,b\n".encode(codec))
    (group,) = json.loads(sm("info", "--json", "a.csv"))["groups"]
    assert group["properties"].get("encoding") == expected
    assert [column["name"] for column in group["columns"]] == ["id", "città"]
