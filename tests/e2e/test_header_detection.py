"""Which leading rows of a CSV, and which leading elements of an XML document, are its header."""

import pytest

PAIRS = {
    "punctuated": "I like tea.\tJ'aime le thé.\nGo!\tVa !\nWho is it?\tQui est-ce ?\n"
    "He left.\tIl est parti.\n",
    "a question first": "Who is it?\tQui est-ce ?\nGo!\tVa !\nWhy not?\tPourquoi pas ?\n",
    "unpunctuated": "the cat sat down\tle chat est assis\nwe are not here\ton est pas là\n"
    "it is very late\til est très tard\n",
    "no spaces": "I like tea.\t我喜欢茶。\nHe left.\t他走了。\nCome in!\t请进！\n",
}
ANSWERS = "It was quick.\tThe food was cold.\nThe staff.\tNothing at all.\nAll of it!\tThe queue.\n"


def read_body(sm, name, text, *options):
    (sm.directory / name).write_text(text)
    return sm("cat", "--view", "body", *options, name, text=True)


@pytest.mark.parametrize("case", PAIRS)
def test_sentence_pairs_have_no_header(sm, case):
    assert read_body(sm, "a.tsv", PAIRS[case]) == PAIRS[case]
    assert read_body(sm, "a.tsv", PAIRS[case], "--rules", 2) == PAIRS[case].partition("\n")[2]


@pytest.mark.parametrize("header", ["en\tfr", "English sentence\tFrench sentence", "No.\tRemarks"])
def test_names_over_sentences_are_a_header(sm, header):
    body = ANSWERS if "No." not in header else "x\tIt was quick.\ny\tAll of it!\n"
    assert read_body(sm, "a.tsv", f"{header}\n{body}") == body


def test_questions_over_free_text_are_ambiguous(sm, tmp_path):
    text = "What did you like?\tWhat went wrong?\n" + ANSWERS
    assert read_body(sm, "a.tsv", text, "--header", 1) == ANSWERS
    assert b"--header 1 if it names the columns" in sm.run("cat", "a.tsv", status=1).stderr


DATES = "2020-01-01,1.5,2.5\n2020-01-02,3.5,4.5\n2020-01-03,5.5,6.5\n"
CITIES = "Oslo,1.5,2.5\nRome,3.5,4.5\nLima,5.5,6.5\n"


@pytest.mark.parametrize(
    "header, body",
    [
        ("Price,Close,High\nTicker,AAPL,AAPL\nDate,,\n", DATES),
        ("Price,Close,High\nTicker,AAPL,AAPL\ncity,,\n", CITIES),
        (",x,x\n,mean,std\nDate,,\n", DATES),
        (",sales,sales\nyear,2019,2020\ncity,,\n", CITIES),
        (",sales,sales\nyear,2019,2020\n", "0,1.5,2.5\n1,3.5,4.5\n2,5.5,6.5\n"),
        ("city,low,high\n", "Bern,1.0,1.0\nKiev,,\n" + CITIES),
        ("city,low,high\n", "Bern,,\nKiev,,\n" + CITIES),
        ("city,low,high\n", "Bern,NA,NA\nKiev,,\n" + CITIES),
    ],
)
def test_a_pandas_multiindex_header_ends_with_the_index_names(sm, header, body):
    assert read_body(sm, "a.csv", header + body) == body


def test_a_leading_element_of_another_kind_is_a_record(sm, tmp_path):
    (tmp_path / "a.xml").write_text("<db><book/>" + "<article/>" * 40 + "</db>")
    for option in (["-n", 4], ["--weights", "50,50"]):
        counts = sm("run", *option, "a.xml", "--", "awk", "{n += /<book/} END {print n}").split()
        assert sum(map(int, counts)) == 1
    assert b"header <book>" in sm.run("plan", "--rules", 2, "a.xml").stderr


@pytest.mark.parametrize(
    "root, preamble, record",
    [
        ("mediawiki", ["siteinfo"], "page"),
        ("osm", ["note", "meta", "bounds"], "node"),
        ("feed", ["title", "link", "link", "id"], "entry"),
        ("orders", ["x:MessageHeader"], "order"),
    ],
)
def test_a_known_preamble_is_in_every_split_and_in_the_summary(sm, root, preamble, record):
    header = f"<{root}>" + "".join(f"<{name}/>" for name in preamble)
    (sm.directory / "a.xml").write_text(header + f"<{record}/>" * 40 + f"</{root}>")
    stderr = sm.run("split", "-n", 3, "a.xml", "out", text=True).stderr
    assert "header " + " ".join(f"<{name}>" for name in preamble) in stderr
    parts = [path.read_text() for path in sm.directory.glob("out/*.xml")]
    assert [part.startswith(f"{header}<{record}/>") for part in parts] == [True] * 3


@pytest.mark.parametrize("name", ["a.rss", "a.atom", "a.osm", "a.rdf", "download"])
def test_xml_without_a_declaration_is_not_cut_as_text(sm, tmp_path, name):
    text = '<rss version="2.0">\n<channel>\n' + "<item>\n</item>\n" * 50 + "</channel>\n</rss>\n"
    (tmp_path / name).write_text(text)
    assert "--records-at" in sm.run("plan", "-n", 2, name, status=1, text=True).stderr
    counts = sm("run", "-l", 25, "--records-at", "item", name, "--", "grep", "-c", "<item>")
    assert counts.split() == [b"25", b"25"]
