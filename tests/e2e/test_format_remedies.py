"""Errors of the document formats name a remedy that works for that input."""

import pytest
from harness import need


def test_a_key_of_values_that_share_a_line_is_an_error(sm, tmp_path):
    need("jq")
    valid_lines = '{"u":1,"text":"}{"}\n' * 1000
    (tmp_path / "a.jsonl").write_text(valid_lines + '{"u":2}{"u":3}\n' + valid_lines)
    stderr = sm.run("cat", "--key", "u", "-n", 2, "a.jsonl", status=1, text=True).stderr
    assert f"at byte {len(valid_lines)}: several JSON values share a line" in stderr
    sm.shell("jq -c . a.jsonl > b.jsonl")
    assert sm("cat", "--key", "u", "-n", 2, "b.jsonl").count(b"\n") == 2002


@pytest.mark.parametrize("name, text", [("a.json", "[1,\n2]"), ("a.xml", "<r><a/><a/></r>")])
def test_a_utf16_document_is_to_be_converted(sm, tmp_path, name, text):
    (tmp_path / name).write_text(text, encoding="utf-16")
    assert b"convert it to UTF-8" in sm.run("plan", "-n", 2, name, status=1).stderr
    (tmp_path / name).write_text(text)
    assert sm("cat", "-n", 2, name, text=True) == text


def test_format_csv_is_not_advised_for_a_tar(sm):
    sm.shell("echo 1 > member; tar cf a.tar member")
    stderr = sm.run("cat", "--key", "name", "-n", 2, "a.tar", status=None, text=True).stderr
    assert "have no names" in stderr and "--format" not in stderr


@pytest.mark.parametrize("header", ["<rows>", "<rows><header/>"])
def test_xml_files_with_few_records_join_their_siblings(sm, tmp_path, header):
    (tmp_path / "in").mkdir()
    row_counts = [1, 5, 1] if "header" in header else [0, 5, 1, 0]
    for index, row_count in enumerate(row_counts):
        (tmp_path / f"in/{index}.xml").write_text(header + "<row/>" * row_count + "</rows>")
    expected = header + "<row/>" * sum(row_counts) + "</rows>"
    sm("plan", "--save", "plan.json", "in")
    for arguments in (["in"], ["--shuffle", "in"], ["--plan", "plan.json"]):
        assert "".join(sm("cat", *arguments, text=True).split()) == expected
