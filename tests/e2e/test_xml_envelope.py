"""XML content outside the records, and documents that have no records."""

import pytest

ROWS = "".join(f"<row><key>{index % 2}</key></row>\n" for index in range(6))


@pytest.mark.parametrize(
    "mode", [["--key", r"~<key>(\d)", "-n", 7], ["--weights", "1,1"], ["-n", 9, "--by", "turns"]]
)
def test_reordering_keeps_the_trailer_once(sm, tmp_path, mode):
    (tmp_path / "a.xml").write_text(f"<rows>\n{ROWS}<!-- inner --></rows><!-- outer -->\n")
    sm("split", *mode, "a.xml", "parts")
    parts = b"".join(path.read_bytes() for path in (tmp_path / "parts").glob("part-*"))
    for content in (parts, sm("cat", *mode, "a.xml"), sm("run", *mode, "a.xml", "--", "cat")):
        assert content.count(b"<!-- inner --></rows><!-- outer -->") == 1


def test_records_at_reads_an_empty_split(sm, tmp_path):
    (tmp_path / "a.xml").write_text(f"<rows>\n{ROWS}</rows>\n")
    sm("split", "--records-at", "row", "-n", 9, "--by", "records", "a.xml", "parts")
    joined = sm("cat", "--records-at", "row", "parts/*", text=True)
    assert joined.split() == f"<rows>\n{ROWS}</rows>".split()
