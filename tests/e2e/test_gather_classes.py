"""Gathering classifies each output by its content: one valid file, or an error whose remedy works."""

import gzip
import io
import json
import pickle
import shlex
import sys
import tarfile

import pytest
from harness import need

BGZF_EOF = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
SAM_HEADER = "@HD\tVN:1.6\tSO:{}\n@SQ\tSN:b\tLN:999\n@SQ\tSN:a\tLN:999\n"
VCF_HEADER = (
    "##fileformat=VCFv4.2\n##contig=<ID=a>\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"
)
GFF_VERSION = b"##gff-version 3\n"
FEATURE = b"a\t.\tgene\t1\t9\t.\t+\t.\tID=g\n"
INPUTS = {
    "t.csv": "id,level,error\n1,error,disk\n2,warn,cpu\n3,error,disk\n",
    "t.jsonl": '{"u":"a"}\n{"u":"b"}\n{"u":"c"}\n',
    "t.json": '[{"id":1},{"id":2},{"id":3}]\n',
    "t.txt": "1\n2\n3\n",
    "t.vcf": VCF_HEADER + "".join(f"a\t{index}\t.\tA\tC\t.\t.\t.\n" for index in (1, 2, 3)),
}


def make_sam(order, *positions):
    reads = (
        f"r{position}\t0\t{reference}\t{position}\t0\t1M\t*\t0\t0\tA\tI\n"
        for reference, position in positions
    )
    return (SAM_HEADER.format(order) + "".join(reads)).encode()


def make_vcf(*positions):
    return (VCF_HEADER + "".join(f"a\t{at}\t.\tA\tC\t.\t.\t.\n" for at in positions)).encode()


def run_outputs(sm, input_name, outputs, *options, status=0):
    """Has three splits print `outputs`, and checks that `cat DIR` agrees with `run`."""
    (sm.directory / input_name).write_text(INPUTS[input_name])
    for index, output in enumerate(outputs):
        (sm.directory / f"o{index}").write_bytes(output)
    result = sm.run("run", "-l1", input_name, *options, "--", "cat", "o{#}", status=status)
    if not (sm.directory / "out").exists():
        sm("run", "-l1", input_name, "--output", "out", "--", "cat", "o{#}")
    assert sm("cat", "out", *options, status=status) == result.stdout
    return result


@pytest.mark.parametrize(
    ("input_name", "outputs", "expected"),
    [
        ("t.txt", [b"1\n2", b"3", b"4\n5"], b"1\n2\n3\n4\n5"),
        ("t.txt", [b"1\r\n2", b"", b"4\r\n5"], b"1\r\n2\r\n4\r\n5"),
        ("t.txt", [b"a\0b", b"c\0", b"d\0"], b"a\0b\0c\0d\0"),
        ("t.csv", ["id,x\n1,é".encode("utf-16")] * 3, "id,x\n1,é\n1,é\n1,é".encode("utf-16")),
        ("t.txt", ["1\n2\n".encode("utf-16")] * 3, ("1\n2\n" * 3).encode("utf-16")),
        ("t.txt", [GFF_VERSION[:-1]] * 3, GFF_VERSION[:-1]),
        ("t.csv", [b"id,level,error"] * 3, b"id,level,error"),
        ("t.txt", [b"<r><m a='1'/><m/></r>"] * 3, b"<r>" + b"<m a='1'/><m/>" * 3 + b"</r>"),
        ("t.txt", [b'{"a":1}', b'{"a":2}', b""], b'{"a":1}\n{"a":2}'),
        ("t.csv", [b"id,level", b"id,level", b"id,level\n1,a"], b"id,level\n1,a"),
        ("t.csv", [b"error\n", b"error\n", b"warn\n"], b"error\nerror\nwarn\n"),
        ("t.csv", [b"error\nwarn\nerror\n"] * 3, b"error\nwarn\nerror\n" * 3),
        ("t.jsonl", [b"u\na\n", b"u\nb\n", b"u\nc\n"], b"u\na\nb\nc\n"),
        ("t.jsonl", [b'[{"u":1}]\n', b"[]\n", b'[{"u":2}]\n'], b'[{"u":1},{"u":2}]\n'),
        ("t.jsonl", [b"[1]\n", b"[2]\n", b"[3]\n[4]\n"], b"[1]\n[2]\n[3]\n[4]\n"),
        ("t.jsonl", [b"{\n}\n", b"{\n}\n{\n}\n", b""], b"{\n}\n" * 3),
        (
            "t.txt",
            [b"<?xml version='1.0'?><r>%s</r>" % (b"<m/>" * count) for count in (1, 0, 2)],
            b"<?xml version='1.0'?><r><m/><m/><m/></r>",
        ),
        (
            "t.txt",
            [GFF_VERSION + b"# gene %d\n" % index + FEATURE for index in range(3)],
            GFF_VERSION + b"".join(b"# gene %d\n" % index + FEATURE for index in range(3)),
        ),
        (
            "t.txt",
            [b"@CO\tx\n@SQ\tSN:a\tLN:9\n@PG\tID:p\tCL:%d\n" % index for index in range(3)],
            b"@CO\tx\n@SQ\tSN:a\tLN:9\n@PG\tID:p\tCL:0\n",
        ),
        ("t.vcf", [b"#[1]CHROM\t[2]POS\na\t1\n"] * 3, b"#[1]CHROM\t[2]POS\n" + b"a\t1\n" * 3),
        (
            "t.vcf",
            [b"#CHROM\tPOS\n", b"#CHROM\tPOS\na\t1\t2\n", b"#CHROM\tPOS\n"],
            b"#CHROM\tPOS\na\t1\t2\n",
        ),
        (
            "t.txt",
            [make_sam("coordinate", at) for at in (("b", 5), ("b", 7), ("a", 1))],
            make_sam("coordinate", ("b", 5), ("b", 7), ("a", 1)),
        ),
    ],
)
def test_outputs_are_gathered_without_flags(sm, input_name, outputs, expected):
    assert run_outputs(sm, input_name, outputs).stdout == expected


@pytest.mark.parametrize(
    ("input_name", "outputs", "remedies"),
    [
        (
            "t.csv",
            [b"error,disk\n"] * 3,
            {"none": b"error,disk\n" * 3, "csv": b"error,disk\n"},
        ),
        (
            "t.csv",
            [b"Loading...\nid,x\n%d,a\n" % index for index in range(3)],
            {"csv": b"Loading...\nid,x\n0,a\n1,a\n2,a\n"},
        ),
        (
            "t.txt",
            [b"name\na", b"name\nb", b""],
            {"text": b"name\na\nname\nb", "csv": b"name\na\nb"},
        ),
        ("t.txt", [b"1", b"2", b"3\n4"], {"text": b"1\n2\n3\n4"}),
        (
            "t.json",
            [b'[%d,"x"]\n' % index for index in range(3)],
            {"jsonl": b'[0,"x"]\n[1,"x"]\n[2,"x"]\n', "json": b'[0,"x",1,"x",2,"x"]\n'},
        ),
        ("t.txt", [b'{\n"a":1}\n'] * 3, {"jsonl": b'{\n"a":1}\n' * 3}),
        ("t.txt", [b"<r><m/></r>\n"] * 3, {"xml": b"<r><m/><m/><m/></r>\n"}),
        ("t.vcf", [make_vcf(5), make_vcf(4), make_vcf(6)], {"vcf": make_vcf(5, 4, 6)}),
    ],
)
def test_doubt_is_an_error_whose_remedies_work(sm, input_name, outputs, remedies):
    message = run_outputs(sm, input_name, outputs, status=1).stderr.decode()
    for how, expected in remedies.items():
        assert f"--gather {how}" in message
        assert run_outputs(sm, input_name, outputs, "--gather", how).stdout == expected


@pytest.mark.parametrize(
    ("outputs", "cause"),
    [
        ([pickle.dumps([index, "a"]) for index in range(3)], "binary"),
        ([b"\xff\xff\xff\xff\x78\0\0\0\x10\0\0\0"] * 3, "binary"),
        ([b"070701" + b"0" * 104 + b"name\0text\n"] * 3, "binary"),
        ([b"<?xml version='1.0'?><r><query/><hits/></r>\n"] * 3, "XML document"),
        ([b"1\n", b"PK\3\4\0\0", b""], "one is text"),
        ([GFF_VERSION + FEATURE + b"##FASTA\n>a\nACGT\n"] * 3, "##FASTA"),
        ([make_sam("coordinate", at) for at in (("b", 5), ("b", 4), ("a", 1))], "second sort"),
        ([make_sam("coordinate", at) for at in (("a", 1), ("b", 4), ("b", 5))], "second sort"),
        ([make_sam("queryname", ("a", at)) for at in (5, 4, 6)], "second sort"),
    ],
)
def test_unmergeable_outputs_are_refused(sm, outputs, cause):
    message = run_outputs(sm, "t.txt", outputs, status=1).stderr.decode()
    assert cause in message and "--output" in message and "--gather none" not in message


def test_a_second_different_header_is_an_error(sm):
    message = run_outputs(sm, "t.jsonl", [b"u\na\n", b"v\nb\n", b""], status=1).stderr
    assert b"'u'" in message and b"'v'" in message


def test_a_value_that_equals_a_column_name_is_kept(sm, tmp_path):
    values = ["other" if index % 7 == 3 else "text" for index in range(400)]
    rows = "".join(f"{index},{value},x\n" for index, value in enumerate(values))
    (tmp_path / "m.csv").write_text("id,type,text\n" + rows)
    output = sm("run", "-n4", "m.csv", "--", "awk", "-F,", "NR>1{print $2}", text=True)
    assert output.split() == values


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("\ufeffid,x\n1,a\n2,b\n3,c".encode("utf-16-be"), []),
        (b"id,x\n", []),
        (b"id\n", ["--header=1"]),
        (b"a\nb;c\nd;e\nf;", ["--record-delimiter=;"]),
        (b"a\nb\0\2\3c\ndz\ny", ["--record-length=3"]),
    ],
)
def test_cat_as_the_command_reproduces_the_input(sm, tmp_path, content, options):
    name = "a.dat" if options and "--header=1" not in options else "a.csv"
    (tmp_path / name).write_bytes(content)
    sm("split", "-n3", *options, name, "out")
    assert sm("run", "-n3", *options, name, "--", "cat") == sm("cat", "out") == content


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.json", b"[1,2,3,4]"), ("a.jsonl", b"[1]\n[2]\n"), ("a.txt", b"a\nb\na\nc\n")],
)
def test_the_parts_of_split_raise_no_doubt(sm, tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    sm("split", "-n2", "--by=records", name, "out")
    assert sm("cat", "out").strip() == content.strip()


def test_an_empty_first_tar_decides_nothing(sm):
    archives = []
    for names in ([], ["a"], ["b"]):
        archives.append(io.BytesIO())
        with tarfile.open(fileobj=archives[-1], mode="w") as archive:
            for name in names:
                archive.addfile(tarfile.TarInfo(name))
    output = run_outputs(sm, "t.txt", [archive.getvalue() for archive in archives]).stdout
    with tarfile.open(fileobj=io.BytesIO(output)) as archive:
        assert archive.getnames() == ["a", "b"]


def test_a_compressed_container_is_merged_or_refused_before_any_output(sm, tmp_path):
    (tmp_path / "t.json").write_text(INPUTS["t.json"])
    output = sm("run", "-l1", "t.json", "--", "gzip")
    assert json.loads(gzip.decompress(output)) == json.loads(INPUTS["t.json"])
    script = "import lzma, sys; sys.stdout.buffer.write(lzma.compress(sys.stdin.buffer.read()))"
    assert sm("run", "-l1", "t.json", "--", sys.executable, "-c", script, status=1) == b""


def test_bgzf_has_one_eof_block(sm, tmp_path):
    need("bgzip")
    for name in ("t.vcf", "t.txt"):
        (tmp_path / name).write_text(INPUTS[name])
        output = sm("run", "-l1", name, "--", "bgzip")
        assert output.index(BGZF_EOF) == len(output) - len(BGZF_EOF)
        assert gzip.decompress(output).decode() == INPUTS[name]
    assert sm("run", "-l1", "t.txt", "--", "sh", "-c", "tail -n0 | bgzip") == BGZF_EOF


@pytest.mark.parametrize(
    ("name", "command", "trailer"), [("t.vcf", "bgzip", BGZF_EOF), ("t.json", "cat", b"]")]
)
def test_a_failed_job_has_no_trailer(sm, tmp_path, name, command, trailer):
    need(command)
    (tmp_path / name).write_text(INPUTS[name])
    script = f"[ {{#}} != 1 ] && {shlex.quote(command)}"
    output = sm("run", "-l1", name, "--", "sh", "-c", script, status=1)
    assert output and trailer not in output


@pytest.mark.parametrize("extension", ["sam", "bam"])
def test_sorted_files_that_are_joined_claim_no_order(sm, tmp_path, extension):
    need("samtools")
    for name in "ab":
        (tmp_path / "in.sam").write_bytes(make_sam("coordinate", ("b", 5), ("a", 1)))
        sm.tool("samtools", "view", "--no-PG", "-h", "-o", f"{name}.{extension}", "in.sam")
    inputs = f"a.{extension} b.{extension}"
    sm.shell(f"splitmount split {inputs} out")
    expected = make_sam("unsorted", *[("b", 5), ("a", 1)] * 2)
    for job in (f"cat {inputs}", f"run {inputs} -- cat", "cat out"):
        assert sm.shell(f"splitmount {job} | samtools view --no-PG -h").stdout == expected, job


def test_sorting_each_split_to_bam_needs_a_second_sort(sm, tmp_path):
    need("samtools")
    (tmp_path / "a.sam").write_bytes(make_sam("unsorted", *(("a", at) for at in (9, 3, 5, 1))))
    result = sm.run("run", "-l2", "a.sam", "--", "samtools", "sort", status=1)
    assert b"second sort" in result.stderr and BGZF_EOF not in result.stdout


def test_an_unsorted_vcf_passes_through(sm, tmp_path):
    (tmp_path / "a.vcf").write_bytes(make_vcf(9, 3, 5))
    assert sm("run", "-l1", "a.vcf", "--", "cat") == make_vcf(9, 3, 5)


def test_cat_puts_no_features_after_a_fasta_section(sm, tmp_path):
    for name in ("a.gff3", "b.gff3"):
        (tmp_path / name).write_bytes(GFF_VERSION + FEATURE + b"##FASTA\n>a\nACGT\n")
    result = sm.run("cat", "a.gff3", "b.gff3", status=1)
    assert (result.stdout, b"##FASTA" in result.stderr) == (b"", True)


@pytest.mark.parametrize("member", [list(range(40)), [{"x": 1}], [{"x": 1}] * 40])
def test_an_array_member_of_each_record_is_not_merged(sm, tmp_path, member):
    (tmp_path / "a.json").write_text(json.dumps([{"member": member}] * 2))
    (tmp_path / "o").write_text(json.dumps(member, indent=1))
    assert b"--gather jsonl" in sm.run("run", "-l1", "a.json", "--", "cat", "o", status=1).stderr


def test_cat_classifies_files_that_are_one_document_each(sm, tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.xml").write_text("<?xml version='1.0'?>\n<r/>\n")
        (tmp_path / f"{name}.json").write_text('{\n"a": 1\n}\n')
    assert sm("cat", "a.xml", "b.xml") == (tmp_path / "a.xml").read_bytes()
    assert b"--gather jsonl" in sm.run("cat", "a.json", "b.json", status=1).stderr
    assert sm("cat", "--gather=jsonl", "a.json", "b.json") == b'{\n"a": 1\n}\n' * 2
