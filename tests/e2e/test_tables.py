"""CSV and TSV as programs export them: every split has the header, and each row comes once."""

import csv
import gzip
import io
import re
import shlex

import pytest

TEXTS = ["plain", "two\nlines", 'say "hi"', 'end "\nx,y', "a,b\tc", "it's", "back\\slash", " pad"]


def write_rows(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, lineterminator="\n", **dialect).writerows(rows)
    return out.getvalue()


def parts_of(sm, *args):
    count = len(sm("plan", "-q", "--json", *args).splitlines())
    return [sm("cat", "-q", "--only", index, *args).decode() for index in range(count)]


def advice_in(result):
    """The options that an error offers, in its order."""
    option = r"""--(?:header|quote|escape) (?:'[^']+'|"'"|\w+)"""
    found = re.findall(rf"{option}(?: {option})?", result.stderr.decode())
    return [shlex.split(words) for words in found]


DIALECTS = {
    "standard": {},
    "backslashes in quotes": {"escapechar": "\\", "doublequote": False, "quoting": csv.QUOTE_ALL},
    "no quotes": {"escapechar": "\\", "quoting": csv.QUOTE_NONE, "delimiter": "\t"},
    "single quotes": {"quotechar": "'"},
    "caret": {"delimiter": "^"},
    "hive": {"delimiter": "\1"},
}


@pytest.mark.parametrize("name", DIALECTS)
@pytest.mark.parametrize("plain_rows", [0, 40_000], ids=["early", "late"])
def test_each_split_reads_as_the_file_does(sm, tmp_path, name, plain_rows):
    dialect = DIALECTS[name]
    rows = [[str(i), "plain"] for i in range(plain_rows)]
    rows += [[str(i), text] for i, text in enumerate(TEXTS * 2)]
    (tmp_path / "a.csv").write_text(write_rows([["id", "t"], *rows], **dialect))

    checked = sm.run("index", "a.csv", status=None)
    options = []
    if checked.returncode:
        assert plain_rows and name in ("backslashes in quotes", "no quotes", "single quotes")
        options = advice_in(checked)[0]
    parts = parts_of(sm, "-l", max(1, plain_rows // 2 + 1), *options, "a.csv")
    tables = [list(csv.reader(io.StringIO(part), **dialect)) for part in parts]
    assert all(table[0] == ["id", "t"] for table in tables)
    assert [row for table in tables for row in table[1:]] == rows
    assert sm("cat", "-q", "-z", "--view", "values", *options, "a.csv").count(0) == len(rows)


def test_a_refuted_reading_gives_no_cut_in_the_row(sm, tmp_path):
    plain = "id\tt\n" + "1\tx\n" * 50_000
    (tmp_path / "a.tsv").write_text(plain + "2\ta\\\nb\n3\tc\n")
    result = sm.run("cat", "-l", 50_001, "a.tsv", status=1)
    assert f"a.tsv: at byte {len(plain)}".encode() in result.stderr
    assert plain.encode().startswith(result.stdout)
    escaped, literal = advice_in(result)
    assert parts_of(sm, "-l", 50_001, *escaped, "a.tsv")[1] == "id\tt\n3\tc\n"
    assert parts_of(sm, "-l", 50_001, *literal, "a.tsv")[1] == "id\tt\nb\n3\tc\n"


@pytest.mark.parametrize(
    "name, header, rows",
    [
        ("a.csv", "Vendor,Acme\nday,sku,qty\n", ["x,a,1,\n", "y,b,2,\n"]),
        ("a.csv", "time,temp\ns,degC\n", ["1,20.5\n", "2,21.5\n", "3,22.5\n"]),
        ("a.csv", "", ["a,1\n", "b,2\n", "c,3\n"]),
        ("a.csv", "", ["ann,\n", "bob,1\n", "cat,2\n"]),
        ("a.csv", "id, t\n", ['1, "a\nb"\n', '2, "c"\n']),
        *[
            (name, "id,t\n", ['1,"a\nb"\n', "2,c\n"])
            for name in ("x.csv.1", "x.tsv000", "export-000.gz", "x.txt", "part-00000")
        ],
        ("app.log", "", [f"2027-01-04 10:00:0{i},12{i} INFO up, id={i}\n" for i in range(3)]),
        ("part-r-00000", "", ["a\t3\n", "b\t1\n", "c\t2\n"]),
        ("part-00000", "", ["The\t1\n", '"Artistic\t1\n', 'License"\t1\n', "of\t1\n", "The\t1\n"]),
    ],
)
def test_a_row_to_a_split(sm, tmp_path, name, header, rows):
    content = (header + "".join(rows)).encode()
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    assert parts_of(sm, "-l", 1, name) == [header + row for row in rows]


@pytest.mark.parametrize(
    "titles, doubtful",
    [("", ["1,5,ill\n"]), ("Sales\n\n", ["name,5,6\n"]), ("# note\n", ["0,1,2\n"]), ("", ["x\n"])],
)
def test_either_advice_on_a_header_gives_each_row_once(sm, tmp_path, titles, doubtful):
    rows = ["a,6,7\n", "b,9,8\n"] if titles == "Sales\n\n" else ["2,6,7\n", "3,9,8\n"]
    (tmp_path / "a.csv").write_text(titles + "".join(doubtful + rows))
    as_data, as_names = advice_in(sm.run("plan", "a.csv", status=1))
    titles_alone = titles.rstrip("\n") + "\n" if titles else ""
    parts = [part.replace("\n\n", "\n") for part in parts_of(sm, "-l", 1, *as_data, "a.csv")]
    assert parts == [titles_alone + row for row in doubtful + rows]
    header = titles + "".join(doubtful)
    assert parts_of(sm, "-l", 1, *as_names, "a.csv") == [header + row for row in rows]


def write_files(directory, names, contents):
    directory.mkdir()
    for name, content in zip(names, contents):
        data = content.encode()
        (directory / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)


@pytest.mark.parametrize(
    "names", [("data_0_0.csv.gz", "data_0_1.csv.gz"), ("part-00000-ab.csv", "part-00001-cd.csv")]
)
def test_siblings_that_start_differently_have_no_header(sm, tmp_path, names):
    write_files(tmp_path / "in", names, ["ann,red\nbob,blue\n", "cat,green\ndan,pink\n"])
    rows = ["ann,red\n", "bob,blue\n", "cat,green\n", "dan,pink\n"]
    assert parts_of(sm, "-l", 1, "in") == rows
    sm("plan", "-l", 1, "in", "--save", "saved")
    assert sm("cat", "--plan", "saved", "--only", 3).decode() == rows[3]


@pytest.mark.parametrize(
    "names, headers",
    [
        (("data_0.csv", "data_1.csv"), ("who,hue,pet\n", "who,hue,pet\n")),
        (("data_0.csv", "data_1.csv"), ("who,hue,pet\n", "pet,who,tint\n")),
        (("table1.csv", "table2.csv"), ("who,hue,pet\n", "car,make,fuel\n")),
    ],
)
def test_siblings_keep_headers_that_are_alike_or_unrelated(sm, tmp_path, names, headers):
    write_files(tmp_path / "in", names, [header + "a,b,c\nd,e,g\n" for header in headers])
    rows = ("a,b,c\n", "d,e,g\n")
    assert parts_of(sm, "-l", 1, "in") == [header + row for header in headers for row in rows]


def test_parts_with_almost_the_same_first_row_stop(sm, tmp_path):
    write_files(tmp_path / "in", ("part-0.csv", "part-1.csv"), ["a,b,c\n", "a,b,d\n"])
    as_data, _ = advice_in(sm.run("plan", "in", status=1))
    assert sm("cat", "-q", *as_data, "in") == b"a,b,c\na,b,d\n"


def test_files_of_one_export_share_a_split_whatever_their_heads_show(sm, tmp_path):
    bodies = ['1,"a \\"b\\"\nc"\n', "2,d\n"]
    write_files(tmp_path / "in", ("a.csv", "b.csv"), ["id,t\n" + body for body in bodies])
    assert parts_of(sm, "-n", 1, "in") == ["id,t\n" + "".join(bodies)]


def test_an_index_made_under_the_first_rules_proves_nothing_about_escapes(sm, tmp_path):
    (tmp_path / "a.tsv").write_text("id\tt\n" + "1\tx\n" * 1_200_000 + "2\ta\\\nb\n")
    assert sm("index", "-q", "--rules", 1, "a.tsv").split()[-1] == b"1200002"
    assert b"--escape" in sm.run("index", "a.tsv", status=1).stderr


@pytest.mark.parametrize(
    "name, header, row",
    [
        *[("a.csv", f"id{mark}t\n", f'{{0}}{mark}"a\nb"\n') for mark in "~\x1f: "],
        ("a.csv", "id,t\0\n", "{0},a\n"),
        ("counts.txt", '"ctl"\t"trt"\n', '"g{0}"\t{0}\t2\n'),
        ("counts.txt", '"ctl" "trt"\n', '"gene {0}" {0} 2.5\n'),
        ("counts.txt", "# Program:x\nGeneid\tStart\tEnd\tLength\t/a/s.bam\n", "g{0}\t1\t{0}\t5\t3\n"),
        ("counts.txt", "gene\t1A\t2_b\t10x\n", "g{0}\t1\t{0}\t5\n"),
        ("plink.assoc", " CHR  SNP  BP  A1  P\n", "   1 {0:>5}x  {0}  A  NA\n"),
        ("gwas.txt", "CHR SNP BP A1 P\n", "1 rs{0} {0} A 0.5\n"),
    ],
)
def test_tables_as_analysts_write_them(sm, tmp_path, name, header, row):
    rows = [row.format(number) for number in range(12)]
    (tmp_path / name).write_text(header + "".join(rows))
    assert parts_of(sm, "-l", 6, name) == [header + "".join(rows[at : at + 6]) for at in (0, 6)]


@pytest.mark.parametrize(
    "first, line",
    [
        ("Loading the training data\n", "{0} loss is 0.{0}\n"),
        ("Using device cuda\n", "epoch {0} 0.{0}\n"),
        ("g NA nan\n", "g{0} 1 0.{0}\n"),
    ],
)
def test_words_above_numbers_need_not_be_names(sm, tmp_path, first, line):
    lines = [first, *map(line.format, range(11))]
    (tmp_path / "out").write_text("".join(lines))
    assert parts_of(sm, "-l", 6, "out") == ["".join(lines[:6]), "".join(lines[6:])]


@pytest.mark.parametrize(
    "header, row",
    [
        ('"k"\t"n"\n', '"r{0}"\t"{1}"\t{0}\n'),
        ('"k" "n"\n', '"r{0}" "{1}" {0}\n'),
        ("k,n\n", "{1},{0},\n"),
        ("full name\n", "{1} x\n"),
    ],
    ids=["row names", "row names and spaces", "trailing separator", "one column"],
)
def test_a_key_finds_its_column(sm, tmp_path, header, row):
    rows = [row.format(number, "ab"[number // 3]) for number in range(6)]
    (tmp_path / "a.csv").write_text(header + "".join(rows))
    key = "k" if "k" in header else "full name"
    options = ["--group-by", key, "-l", 1, "--header", 1]
    assert parts_of(sm, *options, "a.csv") == [header + "".join(rows[at : at + 3]) for at in (0, 3)]
