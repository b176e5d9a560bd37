"""Detection by content gives one result for every line terminator."""

import json

import pytest

SAMPLES = {
    "quoted": ('id,name,price\n1,"a, b",2.5\n3,"x\ny",4\n4,z,1\n', ("csv", 3, 3)),
    "spaced": ("id x y z\n" + "".join(f"{i} 1.5 {i} 3\n" for i in range(20)), ("csv", 20, 4)),
    "array": ('[{"id":1},\n {"id":2}]\n', ("json", 2, 1)),
    "document": ('{"a":1,\n"b":[{"id":1},{"id":2}]}\n', ("whole", 1, 0)),
    "w3c": ("#Version: 1.0\n#Fields: time uri\n#Date: 1\n10:00 /a\n10:01 /b\n", ("w3c", 2, 2)),
    "zeek": ("#separator \\x09\n#fields\tts\tid\n#types\ttime\tint\n1\t2\n", ("zeek", 1, 2)),
    "log": ("INFO starting, please wait\n" + "progress 1, 2\n" * 20, ("text", 21, 0)),
}


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("name", SAMPLES)
def test_format_does_not_depend_on_the_line_end(sm, tmp_path, name, line_end):
    text, expected = SAMPLES[name]
    (tmp_path / "input").write_bytes(text.replace("\n", line_end).encode())
    (group,) = json.loads(sm("info", "--json", "input"))["groups"]
    assert (group["format"], group["records"], len(group["columns"])) == expected


@pytest.mark.parametrize("name", ["quoted", "spaced", "array", "document"])
def test_rules_2_read_a_file_without_lf_as_text(sm, tmp_path, name):
    (tmp_path / "input").write_bytes(SAMPLES[name][0].replace("\n", "\r").encode())
    split = json.loads(sm("plan", "--json", "--rules", "2", "input"))
    assert split["pieces"][0]["format"] == "text"
