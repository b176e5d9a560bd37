"""Each part of a file of many-line records is read by the format's own tool as the file is."""

import gzip
import io
import json
import mailbox
import random

import pytest

from harness import need

ATOM = "    0.0000    0.0000    0.0000 C   0  0  0  0  0  0  0  0  0  0  0  0"


def split_texts(sm, path, *options):
    """The data of five splits, which must all differ."""
    texts = [sm("cat", "-n", 5, "--only", index, *options, path) for index in range(5)]
    assert len(set(texts)) == 5
    return texts


def random_value(rng, depth=0):
    if depth == 0 or (depth < 3 and rng.random() < 0.5):
        items = [random_value(rng, depth + 1) for _ in range(rng.randrange(1, 4))]
        is_object = depth == 0 or rng.random() < 0.5
        return {f"k{i}": item for i, item in enumerate(items)} if is_object else items
    return rng.choice([1, None, {}, [], "}\n{", '\\"', "\\"])


@pytest.mark.parametrize("by", ["bytes", "records"])
@pytest.mark.parametrize(
    "indent, between, plain_count",
    [(None, "\n", 0), (2, "\n", 0), (0, "\r\n\r\n", 0), (None, "", 0), (2, "", 0), (0, "\n", 999)],
    ids=["lines", "pretty", "flush", "packed", "pretty-packed", "pretty-later"],
)
def test_jq(sm, tmp_path, indent, between, plain_count, by):
    need("jq")
    rng = random.Random(3)
    values = (json.dumps(random_value(rng), indent=indent) + between for _ in range(999))
    plain = (f'{{"id":{number}}}\n' for number in range(plain_count))
    (tmp_path / "events").write_text("".join([*plain, *values]))
    expected = sm.tool("jq", "-c", ".", "events").stdout
    texts = split_texts(sm, "events", "--by", by)
    assert b"".join(sm.tool("jq", "-c", ".", input=text).stdout for text in texts) == expected
    assert sm("cat", "--view", "keys", "events").count(b"\n") == 999 + plain_count


def test_mailbox(sm, tmp_path):
    def subjects(path):
        return [(message["Subject"], message.get_payload()) for message in mailbox.mbox(path)]

    box = mailbox.mbox(tmp_path / "Inbox")
    for number in range(50):
        box.add(f"Subject: {number}\n\nFrom the start\n\n" + "text\n" * number)
    box.close()
    found = []
    for text in split_texts(sm, "Inbox"):
        (tmp_path / "part").write_bytes(text)
        found += subjects(tmp_path / "part")
    assert found == subjects(tmp_path / "Inbox")


def test_warc_members(sm, tmp_path):
    def record(content):
        return b"WARC/1.0\r\nContent-Length: %d\r\n\r\n%s\r\n\r\n" % (len(content), content)

    def contents(text):
        stream = io.BytesIO(text)
        while version := stream.readline():
            assert version == b"WARC/1.0\r\n"
            size = int(stream.readline().split(b":")[1])
            yield stream.read(2 + size + 4)[2:-4]

    rng = random.Random(4)
    pages = [record(rng.randbytes(rng.randrange(200))) * 3 for _ in range(40)]
    (tmp_path / "crawl.gz").write_bytes(b"".join(gzip.compress(record(page)) for page in pages))
    assert [page for text in split_texts(sm, "crawl.gz") for page in contents(text)] == pages


def molecule(name):
    return f"{name}\n x\n\n  1  0  0  0  0  0  0  0  0  0999 V2000\n{ATOM}\nM  END\n".encode()


def test_molecules_of_joined_files_stay_apart(sm, tmp_path):
    (tmp_path / "a.mol").write_bytes(molecule("a"))
    (tmp_path / "b.sdf").write_bytes(molecule("b") + b"$$$$")
    (tmp_path / "c.sdf").write_bytes(molecule("c") + b"$$$$\n\n")
    (tmp_path / "d.sdf").write_bytes(molecule("d") + b"$$$$\n")
    joined = sm("cat", "-n", 1, "a.mol", "b.sdf", "d.sdf")
    assert [text[:1] for text in joined.split(b"\n$$$$\n")] == [b"a", b"b", b"d", b""]
    assert len(sm("plan", "--json", "--combine", "-s", "1M", "c.sdf", "d.sdf").splitlines()) == 2


@pytest.mark.parametrize(
    "header, line",
    [
        ("track name=peaks\n#chrom\tstart\tend\n", "c\t{0}\t{0}9\n"),
        ("##gff-version 3\n", "c\t.\tgene\t{0}\t{0}9\t.\t+\t.\tID=g{0}\n"),
    ],
    ids=["bed", "gff"],
)
def test_tracks_keep_their_header(sm, tmp_path, header, line):
    body = "".join(map(line.format, range(1, 200))).encode()
    (tmp_path / "track").write_bytes(header.encode() + body)
    texts = split_texts(sm, "track")
    assert all(text.startswith(header.encode()) for text in texts)
    assert b"".join(text[len(header) :] for text in texts) == body


@pytest.mark.parametrize("end", [b"\n", b"\r\n"])
def test_compressed_molecules_are_closed_once(sm, tmp_path, end):
    for name, closing in (("a", b""), ("b", b"$$$$"), ("c", b"$$$$\n"), ("d", b"$$$$\n")):
        text = (molecule(name) + closing).replace(b"\n", end)
        (tmp_path / f"{name}.sdf.gz").write_bytes(gzip.compress(text))
    joined = sm("cat", "-n", 1, *(f"{name}.sdf.gz" for name in "abcd"))
    assert [text[:1] for text in joined.split(end + b"$$$$" + end)] == [b"a", b"b", b"c", b"d", b""]


@pytest.mark.parametrize("name", ["a.bed", "a.gff", "a.gtf"])
def test_empty_lines_are_no_features(sm, tmp_path, name):
    lines = [b"c\t%d\t9\n" % number for number in range(4)]
    (tmp_path / name).write_bytes(b"\n".join(lines) + b"\r\n")
    assert sm("cat", "--view", "values", name) == b"".join(lines)
    assert len(sm("plan", "--json", "-l", 2, name).splitlines()) == 2
