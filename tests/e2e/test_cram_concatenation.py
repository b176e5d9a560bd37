"""A CRAM file with EOF containers among its records, as old versions of `samtools cat` wrote."""

import csv

import pytest
from test_cram import make_sam, reads, view, write_cram  # noqa: F401

EOF_SIZE = 38


@pytest.fixture
def joined_reads(sm, reads, tmp_path):  # noqa: F811
    lines = make_sam().splitlines(keepends=True)
    header = "".join(line for line in lines if line.startswith("@"))
    rows = lines[header.count("\n") :][:240]
    write_cram(sm, "piece.cram", header)
    header_size = (tmp_path / "piece.cram").stat().st_size - EOF_SIZE
    data = b""
    for start in range(0, len(rows), 30):
        write_cram(sm, "piece.cram", header + "".join(rows[start : start + 30]))
        data += (tmp_path / "piece.cram").read_bytes()[header_size if data else 0 :]
    (tmp_path / "joined.cram").write_bytes(data)
    text = view(sm, "joined.cram")
    assert text.count("\n") == len(rows)
    return text


@pytest.mark.parametrize("mode", [["-s", 200], ["-l", 60, "--group-by", "none"]], ids=str)
def test_splits_hold_every_record_once(sm, joined_reads, tmp_path, mode):
    with sm.mount(*mode, "joined.cram") as mount:
        parts = [view(sm, part) for part in mount.parts()]
        table = (mount.path / "stats/counts.tsv").read_text().splitlines()
    assert "".join(parts) == joined_reads and sum(map(bool, parts)) > 2
    counts = [int(row["records"]) for row in csv.DictReader(table, delimiter="\t")]
    assert counts == [part.count("\n") for part in parts]
    data = (tmp_path / "joined.cram").read_bytes()
    for command in (["cat", "joined.cram"], ["run", "-", "--", "cat"]):
        (tmp_path / "out.cram").write_bytes(sm(command[0], *mode, *command[1:], input=data))
        assert view(sm, "out.cram") == joined_reads
