"""Jobs that could pass with a wrong result give the right one, or an error whose remedy does."""

import pytest


def run_stored_outputs(sm, outputs, *options, status=0):
    """Has one split print each of `outputs`."""
    (sm.directory / "input.txt").write_text("1\n" * len(outputs))
    for index, output in enumerate(outputs):
        (sm.directory / f"output{index}").write_text(output)
    return sm.run("run", "-l1", *options, "input.txt", "--", "cat", "output{#}", status=status)


def test_line_that_leads_improbably_is_ambiguous(sm):
    bodies = ["type\n" + "a\nb\n" * 9, "b\na\n" * 9, "c\na\n" * 9]
    outputs = ["type\n" + body for body in bodies]
    error = run_stored_outputs(sm, outputs, status=1).stderr
    assert b"--gather csv" in error and b"--gather none" in error
    result = run_stored_outputs(sm, outputs, "--gather", "csv")
    assert result.stdout.decode() == "type\n" + "".join(bodies)


@pytest.mark.parametrize(
    "template",
    ["ok\nok\nok\nok\nfailed {}\nok\n", "BEGIN\na\nb\nc\nd\ne\nf\ng {}\nBEGIN\nh\n"],
    ids=["frequent-row", "record-start"],
)
def test_line_that_recurs_by_chance_or_design_is_data(sm, template):
    outputs = [template.format(index) for index in range(4)]
    assert run_stored_outputs(sm, outputs).stdout.decode() == "".join(outputs)


def test_value_that_is_a_column_name_does_not_hide_a_header(sm):
    rows = "".join(f"{index},text,word\n" for index in range(30))
    (sm.directory / "a.csv").write_text("id,type,text\n" + rows)
    command = ["sed", "s/,/\\t/g; s/$/\\tnew/", "a.csv"]
    assert sm("run", "-n3", "a.csv", "--", *command[:2]) == sm.tool(*command).stdout


def test_fields_of_a_sam_header_appear_once(sm):
    reads = "".join(f"r{index}\t4\t*\t0\t0\t*\t*\t0\t0\tA\tI\n" for index in range(30))
    (sm.directory / "a.sam").write_text("@HD\tVN:1.6\n@SQ\tSN:a\tLN:9\n" + reads)
    assert sm("run", "-n3", "a.sam", "--", "cut", "-f1") == sm.tool("cut", "-f1", "a.sam").stdout


def test_unterminated_outputs_are_fused_only_on_evidence(sm):
    ids = [str(index) for index in range(100, 130)]
    (sm.directory / "ids.txt").write_text("\n".join(ids) + "\n")
    assert sm("run", "-n3", "ids.txt", "--", "tr", "-d", "\n").decode() == "".join(ids)

    job = ["-l10", "ids.txt", "--", "head", "-c3"]
    error = sm.run("run", *job, status=1).stderr
    assert b"--gather text" in error and b"--gather none" in error
    assert sm("run", "--gather", "text", *job) == b"100\n110\n120"
    assert sm("run", "--gather", "none", *job) == b"100110120"


@pytest.mark.parametrize("mode", [["-n3"], ["-l7"], ["--shuffle"]])
@pytest.mark.parametrize(
    ("name", "feature"),
    [("a.bed", "c\t{0}\t{0}9\n"), ("a.gff", "c\t.\tgene\t{0}\t{0}9\t.\t+\t.\tID={0}\n")],
)
def test_second_track_is_an_error(sm, name, feature, mode):
    features = "".join(feature.format(index) for index in range(1, 20))
    text = f"track name=a\n{features}track name=b\n{features}"
    (sm.directory / name).write_text(text)
    error = sm.run("cat", *mode, name, status=1).stderr
    assert f"byte {text.index('track name=b')}: this track line differs".encode() in error
    assert sm("cat", "-n3", "--header", 0, name).decode() == text


def test_repeated_track_and_sequence_named_track_are_records(sm):
    text = "track name=a\n" + "c\t1\t2\ntrack\t1\t2\ntrack name=a\n" * 9
    (sm.directory / "a.bed").write_text(text)
    assert sm("cat", "-l4", "a.bed").decode() == text


@pytest.mark.parametrize(("uri_count", "has_notice"), [(1, True), (12, False)])
def test_warc_captures_of_one_uri_give_a_notice(sm, uri_count, has_notice):
    (sm.directory / "a.warc").write_text(
        "".join(
            f"WARC/1.0\r\nWARC-Type: {kind}\r\nWARC-Target-URI: urn:{index % uri_count}\r\n"
            "Content-Length: 1\r\n\r\nx\r\n\r\n"
            for index in range(12)
            for kind in ("request", "response")
        )
    )
    result = sm.run("run", "-n3", "a.warc", "--", "cat")
    assert (b"captures of one URI share a split" in result.stderr) == has_notice
    assert (
        sm("run", "-n3", "--group-by", "none", "a.warc", "--", "grep", "-c", "^x").count(b"\n") == 3
    )


@pytest.mark.parametrize("empty_name", ["a.xml", "c.xml"])
def test_self_closing_root_joins_its_neighbours(sm, empty_name):
    rows = "<row>1</row><row>2</row>"
    directory = sm.directory / "input"
    directory.mkdir()
    (directory / empty_name).write_text("<rows />\n")
    for name in ("b.xml", "d.xml"):
        (directory / name).write_text(f"<rows>{rows}</rows>\n")
    assert b"--combine" in sm.run("cat", "input", status=1).stderr
    for options in (["--combine"], ["-n1"], ["-n3"], ["-n2", "--format", "xml"]):
        assert sm("cat", *options, "input").decode().replace("\n", "") == f"<rows>{rows * 2}</rows>"
    assert sm("cat", "--shuffle", "input").count(b"<row>") == 4


def test_nul_terminated_records_with_newlines_get_no_terminator(sm, tmp_path):
    (tmp_path / "a.txt").write_bytes(b"a\nb\nc\n")
    script = r"sed 's/$/\nx\x00/' | head -c -1"
    assert sm("run", "-l", 1, "a.txt", "--", "sh", "-c", script) == b"a\nx\0b\nx\0c\nx\0"


def test_gff_output_of_sam_input_has_one_header(sm, tmp_path):
    reads = "".join(f"r{index}\t4\t*\t0\t0\t*\t*\t0\t0\tA\tI\n" for index in range(3))
    (tmp_path / "a.sam").write_text(f"@HD\tVN:1.6\n{reads}")
    feature = "c\tx\tgene\t1\t9\t.\t+\t.\tID=g{#}\n"
    result = sm("run", "-l", 1, "a.sam", "--", "printf", f"##gff-version 3\n{feature}", text=True)
    assert result == "##gff-version 3\n" + "".join(feature.replace("{#}", n) for n in "012")
