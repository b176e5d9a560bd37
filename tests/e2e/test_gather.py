"""Gathering: what is dropped, what never is, and what stops the job."""

import gzip
import json
import random

import pytest

from harness import need

TABLE = b"id,price,qty\n1,10,2\n2,20,3\n3,30,4\n"
SAM = b"@HD\tVN:1.6\n@SQ\tSN:a\tLN:9\n"
READ = b"r\t0\ta\t1\t0\t1M\t*\t0\t0\tA\tI\n"


@pytest.fixture(autouse=True)
def three_rows(tmp_path):
    (tmp_path / "t.csv").write_bytes(TABLE)


def gather(sm, outputs, *options, status=0):
    """Lets the three splits print these, and checks that `cat` of their parts does as `run` does."""
    for index, output in enumerate(outputs):
        (sm.directory / f"o{index}").write_bytes(output)
    job = ["run", "-l1", "t.csv", *options]
    result = sm.run(*job, "--", "cat", "o{#}", status=status)
    sm(*job, "--output", "out", "--", "cat", "o{#}")
    if not any(output.startswith((b"\x1f\x8b", b"\xfd7z")) for output in outputs):
        # `cat` compares all SAM headers before it prints anything.
        expected = b"" if status and outputs[0].startswith(SAM) else result.stdout
        assert sm("cat", "out", status=status) == expected
    return result


@pytest.mark.parametrize(
    ("outputs", "joined"),
    [
        ([b"id,x\n1,a\n", b"id,x\n2,b\n", b"id,x\n"], b"id,x\n1,a\n2,b\n"),
        ([b"", b"qty\n1\n", b"qty\n1\n"], b"qty\n1\n1\n"),
        ([b"id,x\n1,a", b"", b"id,x\n2,b"], b"id,x\n1,a\n2,b"),
        ([b"id;x\r\n", b"id;x\r\n2;b", b"id;x\r\n3;c"], b"id;x\r\n2;b\r\n3;c"),
        ([b"id,x\r1,a\r"] * 3, b"id,x\r" + b"1,a\r" * 3),
        ([b'"id","a\nb"\n1,2\n'] * 3, b'"id","a\nb"\n' + b"1,2\n" * 3),
        ([b"\xef\xbb\xbfid\n1\n"] * 3, b"\xef\xbb\xbfid\n1\n1\n1\n"),
        ([b"id x\n1  a\n", b"id  x\n100 b\n", b""], b"id x\n1  a\n100 b\n"),
        ([b"|id|\n|---|\n|1|\n", b"|id |\n|----|\n|2|\n", b""], b"|id|\n|---|\n|1|\n|2|\n"),
        ([TABLE, b"4,40,5\n", TABLE], TABLE + b"4,40,5\n" + TABLE[13:]),
        ([SAM + b"@PG\tID:a\tCL:%d\n" % i + READ for i in range(3)], SAM + b"@PG\tID:a\tCL:0\n" + READ * 3),
        ([SAM, SAM + READ, SAM], SAM + READ),
    ],
)
def test_a_header_appears_once(sm, outputs, joined):
    assert gather(sm, outputs).stdout == joined


@pytest.mark.parametrize(
    "outputs",
    [
        [b"3\n"] * 3,
        [b"started\nok\n"] * 3,
        [b"price,60\n"] * 3,
        [b"price 1000\nqty 998\n"] * 3,
        [b"id 1\nprice 10\n", b"id 1\nprice 20\n", b"id 3\nprice 30\n"],
        [b"ann,qty\nbob,qty\n", b"cat,qty\ndan,qty\n", b"ann,qty\neve,qty\n"],
        [b"id,x\n1,a\n", b"2,b\n", b"id,x\n"],
        [b'{"a": 1, "id": 2}\n'] * 3,
        [b"# note %d\n1\n" % number for number in range(3)],
        [b"[1,10,2]\n", b"[2,20,3]\n[3,30,4]\n", b"[4,40,5]\n"],
        [b"[\n  1\n]\n[\n  2\n]\n"] * 3,
    ],
)
def test_data_is_never_dropped(sm, outputs):
    result = gather(sm, outputs)
    assert (result.stdout, b"--gather" in result.stderr) == (b"".join(outputs), False)


@pytest.mark.parametrize(("header", "row"), [(b"a,b\n", b"x,y\n"), (b"total\n", b"7\n")])
def test_a_likely_header_stops_the_job_until_the_advice_is_followed(sm, header, row):
    message = gather(sm, [header + row] * 3, status=1).stderr
    assert b"--gather csv" in message and b"--gather none" in message
    assert sm("run", "-l1", "t.csv", "--gather", "csv", "--", "cat", "o0") == header + row * 3
    assert sm("cat", "out", "--gather", "csv") == header + row * 3


@pytest.mark.parametrize(
    ("outputs", "words"),
    [
        ([b"id,x\n1,2\n", b"id,x\n", b"x,id\n1,2\n"], [b"split 0", b"split 2", b"'id,x'", b"'x,id'"]),
        ([TABLE, b"id,qty\n", b""], [b"'id,price,qty'", b"'id,qty'"]),
        ([b"id,x\n1,2\n", b"id,x\n1,2\n", b"3,4\n"], [b"'3,4'"]),
        ([SAM + READ, SAM.replace(b"LN:9", b"LN:8") + READ, b""], [b"LN:9", b"LN:8"]),
        ([b"PK\3\4\0\0"] * 3, [b"--output"]),
        (["[1]".encode("utf-16")] * 3, [b"UTF-16"]),
    ],
)
def test_outputs_that_make_no_one_file_stop_the_job(sm, outputs, words):
    message = gather(sm, outputs, status=1).stderr
    assert [word for word in [*words, b"--output"] if word not in message] == []
    assert (b"--gather none" in message) == outputs[0].startswith(b"id,")
    assert sm("run", "-l1", "t.csv", "--gather", "none", "--", "cat", "o{#}") == b"".join(outputs)
    assert sm("cat", "out", "--gather", "none") == b"".join(outputs)


@pytest.mark.parametrize("compressor", ["cat", "gzip", "bgzip", "zstd"])
def test_a_header_longer_than_any_buffer(sm, tmp_path, compressor):
    need(compressor)
    chance = random.Random(1)
    header = SAM + b"".join(b"@SQ\tSN:%x\tLN:9\n" % chance.getrandbits(99) for _ in range(20_000))
    (tmp_path / "o").write_bytes(header + READ * 9000)
    decoder = {"cat": "cat", "bgzip": "gzip -d"}.get(compressor, f"{compressor} -d")
    script = f"splitmount run -l1 t.csv -- sh -c '{compressor} < o' | {decoder}"
    assert sm.shell(script).stdout == header + READ * 27_000


def test_compressed_outputs_that_are_empty_are_passed_over(sm):
    outputs = [gzip.compress(text) for text in (b"", b"id,x\n1,a\n", b"id,x\n2,b\n")]
    assert gzip.decompress(gather(sm, outputs).stdout) == b"id,x\n1,a\n2,b\n"


def test_compressed_rows_with_no_line_end_stay_apart(sm):
    outputs = [gzip.compress(b"id,x\n%d,a" % number) for number in range(3)]
    assert gzip.decompress(gather(sm, outputs).stdout) == b"id,x\n0,a\n1,a\n2,a"


def test_a_header_that_cannot_be_taken_out_stops_the_job(sm):
    need("xz")
    assert b"gzip or zstd" in sm.run("run", "-l1", "t.csv", "--", "xz", status=1).stderr


def test_a_view_without_the_header_loses_no_row(sm, tmp_path):
    (tmp_path / "t.csv").write_bytes(b"name\nname\nname\n")
    assert sm("run", "-l1", "--header=1", "--view=body", "t.csv", "--", "cat") == b"name\nname\n"


@pytest.mark.parametrize("job", [["cat"], ["run", "--", "cat"]])
def test_files_with_unlike_headers_are_not_joined(sm, tmp_path, job):
    other = b"id,qty,price\n4,5,40\n"
    (tmp_path / "u.csv").write_bytes(other)
    message = sm.run(job[0], "t.csv", "u.csv", *job[1:], status=1).stderr
    assert b"id,price,qty" in message and b"id,qty,price" in message
    assert job != ["cat"] or b"t.csv and u.csv" in message
    assert sm(job[0], "t.csv", "u.csv", "--gather", "none", *job[1:]) == TABLE + other


@pytest.mark.parametrize("job", [["cat"], ["run", "--", "cat"]])
@pytest.mark.parametrize(
    ("name", "first", "header", "body"),
    [
        ("csv", TABLE, b'"id","price","qty"\r\n', b"4,40,5\r\n"),
        ("csv", b"Exported in May\n\n" + TABLE, b"Exported in June\n\nid,price,qty\n", b"4,40,5\n"),
        ("sam", SAM + b"@PG\tID:a\n" + READ, SAM + b"@PG\tID:a\tCL:b\n", READ),
    ],
)
def test_quoting_titles_and_provenance_may_differ(sm, tmp_path, job, name, first, header, body):
    (tmp_path / f"a.{name}").write_bytes(first)
    (tmp_path / f"b.{name}").write_bytes(header + body)
    assert sm(job[0], f"a.{name}", f"b.{name}", *job[1:]) == first + body


def test_an_unknown_way_to_gather_is_misuse(sm):
    assert b"--gather takes" in sm.run("cat", "t.csv", "--gather", "cvs", status=2).stderr


def test_the_parts_of_a_version_1_job_are_gathered(sm, tmp_path):
    out = tmp_path / "out"
    (out / ".splitmount").mkdir(parents=True)
    (out / ".splitmount/job").write_text(
        "splitmount output 1\nplan 0123456789abcdef splits 2\nview data mate 0\nreplace 1\n"
        "argument 3 cat\n"
    )
    for index in range(2):
        (out / f"part-0000{index}").write_bytes(SAM + READ)
    assert b"not finished" in sm.run("cat", "out", status=1).stderr
    (out / "_SUCCESS").touch()
    assert sm("cat", "out") == SAM + READ * 2


ESCAPED = b'id,t\n1,"a \\"b\\" c"\n2,"x"\n'


@pytest.mark.parametrize(
    ("unusual", "usual"),
    [
        (ESCAPED, b'id,t\n3,"a ""b"" c"\n'),
        (ESCAPED, b'id,t\n3,"C:\\"\n4,"a"\n'),
        (b"id,t\n1,'a\nb'\n2,'c,d'\n", b'id,t\n3,"a,b"\n'),
        (b'id\tt\n1\t"Open\n2\tb\n3\t"Shut\n4\td\n', b'id\tt\n5\t"a\tb"\n6\t"c\nd"\n'),
    ],
)
def test_tables_that_no_one_quoting_reads_are_not_joined(sm, tmp_path, unusual, usual):
    plain = usual[:5] + b"0" + usual[2:3] + b"x\n"
    for name, text in (("a", plain), ("b", unusual), ("c", usual)):
        (tmp_path / f"{name}.csv").write_bytes(text)
    inputs = ["a.csv", "b.csv", "c.csv"]
    sm("plan", "--save", "plan", *inputs)
    sm("split", *inputs, "out")
    for job in (
        ["cat", *inputs],
        ["cat", "--plan", "plan"],
        ["cat", "out"],
        ["run", *inputs, "--", "cat"],
        ["plan", "-n", 1, *inputs],
        ["plan", "--shuffle", *inputs],
    ):
        assert b" quot" in sm.run(*job, status=1).stderr, job
    assert sm("cat", "-n", 1, "a.csv", "b.csv") == plain + unusual[5:]
    assert sm("run", *inputs, "--", "head", "-n", 1) == plain[:5]


@pytest.mark.parametrize(
    ("first", "second"),
    [(b"a,1\nb,2\n", b"c;3\nd;4\n"), (TABLE, b"4;40;5\n5;50;6\n"), (b"4,40,5\n5,50,6\n", TABLE)],
)
def test_a_table_with_no_header_must_fit_too(sm, tmp_path, first, second):
    (tmp_path / "a.csv").write_bytes(first)
    (tmp_path / "b.csv").write_bytes(second)
    assert b"a.csv and b.csv do not make" in sm.run("cat", "a.csv", "b.csv", status=1).stderr
    (tmp_path / "b.csv").write_bytes(b"4,40,5\n5,50,6\n")
    assert sm("cat", "t.csv", "b.csv") == TABLE + b"4,40,5\n5,50,6\n"


@pytest.mark.parametrize(
    "outputs",
    [
        [b"[\n]\n", b'[\n{\n  "id": 2\n}\n]\n', b'[\n{\n  "id": 3\n}\n]\n'],
        [b'[{"id":2}]\n', b"", b'[{"id":3}]\n'],
        [b"[]\n", b'[{"id":2},\n{"id":3}]\n', b"[]\n"],
    ],
)
def test_a_table_that_is_printed_as_json_is_one_array(sm, outputs):
    assert json.loads(gather(sm, outputs).stdout) == [{"id": 2}, {"id": 3}]


@pytest.mark.parametrize(
    "script", ["cut -f1,2", "grep -v '^##' | cut -f1-5", "tail -n+3 | cut -f2", "echo '# mine' && cat >/dev/null"]
)
def test_what_is_left_of_a_commented_header_appears_once(sm, tmp_path, script):
    rows = "".join(f"c\t{position}\t.\tA\tC\t.\t.\t.\n" for position in (1, 2, 3))
    names = "#CHROM POS ID REF ALT QUAL FILTER INFO\n".replace(" ", "\t")
    (tmp_path / "v.vcf").write_text("##fileformat=VCFv4.2\n" + names + rows)
    whole = sm.shell(f"exec < v.vcf; {script}").stdout
    assert sm("run", "-l1", "v.vcf", "--", "sh", "-c", script) == whole * (3 if "mine" in script else 1)
