"""JSON arrays, XML, tar and TFRecord, judged by jq, xmllint and tar."""

import bz2
import gzip
import io
import json
import struct
import tarfile

import pytest

from harness import need

ITEMS = [{"id": i, "user": {"name": f'"]}},{i // 4}\\'}, "tags": [[], [i]]} for i in range(60)]
PAGES = (
    '<?xml version="1.0"?>\n<!DOCTYPE wiki [<!ENTITY tag "<b>]></b>">]>\n'
    '<wiki xmlns:x="urn:x">\n <siteinfo><page/></siteinfo>\n'
    + "".join(
        f' <!-- <page> -->\n <page id="{i}" x:a="/>"><page>&tag;</page><![CDATA[</page>]]></page>\n'
        for i in range(60)
    )
    + "</wiki>\n"
).encode()
MODES = [["-n", 7], ["-n", 90], ["-s", 700], ["-l", 8], ["-C", "20K"], ["-n", 3, "--by", "records"]]


def parts(sm, *args):
    sm("split", *args, "out")
    return sorted((sm.directory / "out").glob("part-*"))


def members(first=0):
    folder = "d" * 120
    return {
        f"{folder}/{i:04}.{kind}": b"%d\n" % i * i * 9
        for i in range(first, first + 12)
        for kind in ("cls", "seg.png")
    }


def archive(files, **options):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", **options) as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return out.getvalue()


def tfrecord(content):
    def checked(data):
        crc = 0xFFFFFFFF
        for byte in data:
            crc ^= byte
            for _ in range(8):
                crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
        crc ^= 0xFFFFFFFF
        return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)

    return checked(struct.pack("<Q", len(content))) + checked(content)


@pytest.mark.parametrize("mode", MODES, ids=str)
def test_each_part_of_an_array_is_an_array(sm, tmp_path, mode):
    need("jq")
    (tmp_path / "a.json.gz").write_bytes(gzip.compress(json.dumps(ITEMS, indent=2).encode()))
    printed = sm.tool("jq", "-cs", "add", *parts(sm, *mode, "a.json.gz")).stdout
    assert json.loads(printed) == ITEMS


def test_values_are_one_a_line_and_have_keys(sm, tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(ITEMS, indent=2))
    assert list(map(json.loads, sm("cat", "--view", "values", "a.json").splitlines())) == ITEMS
    found = parts(sm, "-l", 1, "--group-by", "user.name", "a.json")
    assert [json.loads(part.read_text()) for part in found] == [
        ITEMS[at : at + 4] for at in range(0, 60, 4)
    ]


def test_members_around_the_array_are_in_every_part(sm, tmp_path):
    document = {"type": "FeatureCollection", "features": ITEMS, "bbox": [1, 2]}
    (tmp_path / "a.geojson").write_text(json.dumps(document))
    assert b"--records-at features" in sm.run("plan", "-n", 2, "a.geojson", status=1).stderr
    found = parts(sm, "-l", 20, "--records-at", "features", "a.geojson")
    assert [json.loads(part.read_text()) for part in found] == [
        {**document, "features": ITEMS[at : at + 20]} for at in (0, 20, 40)
    ]
    assert json.loads(sm("cat", "--records-at", "features", "out")) == document
    found[1].write_text(json.dumps({**document, "bbox": [1, 3]}))
    assert b"differ after" in sm.run("cat", "--records-at", "features", "out", status=1).stderr


def test_arrays_combine_within_a_cap(sm, tmp_path):
    (tmp_path / "in").mkdir()
    for number, items in enumerate([[], ITEMS[:1], [], ITEMS[1:9], ITEMS[9:], []]):
        (tmp_path / f"in/{number}.json").write_text(json.dumps(items, indent=number % 2 or None))
    found = [part.read_bytes() for part in parts(sm, "--combine", "-C", 500, "in")]
    assert max(map(len, found)) <= 500
    assert sum(map(json.loads, found), []) == json.loads(sm("cat", "in")) == ITEMS


@pytest.mark.parametrize("mode", MODES, ids=str)
def test_each_part_of_a_dump_is_a_document(sm, tmp_path, mode):
    need("xmllint")
    (tmp_path / "pages.xml.bz2").write_bytes(bz2.compress(PAGES))
    query = "concat(count(/wiki/siteinfo), ' ', count(/wiki/page))"
    printed = sm.tool("xmllint", "--xpath", query, *parts(sm, *mode, "pages.xml.bz2")).stdout
    counts = list(map(int, printed.split()))
    assert set(counts[::2]) == {1} and sum(counts[1::2]) == 60
    assert sm("cat", *mode, "pages.xml.bz2") == PAGES


def test_a_record_that_was_taken_for_header_is_an_error(sm, tmp_path):
    (tmp_path / "a.xml").write_bytes(b"<r><meta/>" + b"<paper/>" * 40000 + b"<meta/></r>")
    error = sm.run("cat", "-n", 2, "a.xml", status=1).stderr
    assert b"byte 320010" in error and b"--header 0" in error
    found = parts(sm, "-n", 3, "--header", 0, "a.xml")
    assert [part.read_bytes().count(b"<meta/>") for part in found] == [1, 0, 1]


@pytest.mark.parametrize("style", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT, tarfile.USTAR_FORMAT])
@pytest.mark.parametrize("mode", [["-n", 40], ["-l", 3], ["-C", "20K"]], ids=str)
def test_each_part_of_an_archive_holds_whole_samples(sm, tmp_path, style, mode):
    files = {"inner.tar": archive({"x": b"1"})[:2048], **members()}
    packed = archive(files, format=style, pax_headers={"comment": "all"})
    (tmp_path / "a.tgz").write_bytes(gzip.compress(packed))
    found = parts(sm, *mode, "a.tgz")
    listings = [sm.tool("tar", "tf", part, text=True).stdout.split() for part in found]
    assert sum(listings, []) == list(files)
    assert not [names for names in listings if names and names[-1].endswith(".cls")]
    assert b"".join(sm.tool("tar", "xOf", part).stdout for part in found) == b"".join(files.values())
    assert found[0].suffix == ".tar"
    assert sm("cat", "--view", "keys", "a.tgz", text=True).split() == list(files)


def test_shards_combine(sm, tmp_path):
    (tmp_path / "in").mkdir()
    for first in (0, 12):
        (tmp_path / f"in/{first}.tar").write_bytes(archive(members(first)))
    mounted = sm.mount("--combine", "-l", 20, "in").parts()
    listings = [sm.tool("tar", "tf", part, text=True).stdout.split() for part in mounted]
    assert list(map(len, listings)) == [20, 20, 8]
    assert sum(listings, []) == [*members(0), *members(12)]


@pytest.mark.parametrize("style", ["gnu", "pax"])
def test_sparse_members_and_those_past_the_record_limit_are_passed(sm, tmp_path, style):
    with open(tmp_path / "holes", "wb") as file:
        for at in range(40):
            file.seek(at << 16)
            file.write(b"x")
    (tmp_path / "large").write_bytes(b"x" * (3 << 20))
    (tmp_path / "small").write_bytes(b"x")
    sm.tool("tar", "cSf", "a.tar", f"--format={style}", "holes", "large", "small")
    found = parts(sm, "-l", 1, "--max-record-size", "1M", "a.tar")
    assert [sm.tool("tar", "df", part, "-v").stdout for part in found] == [
        b"holes\n",
        b"large\n",
        b"small\n",
    ]


def test_tfrecords_are_known_by_their_content(sm, tmp_path):
    # The first length starts as gzip does.
    records = [tfrecord(bytes(0x8B1F)), tfrecord(tfrecord(b"inner")), tfrecord(b"")]
    (tmp_path / "train-00000-of-00001").write_bytes(b"".join(records))
    assert [part.read_bytes() for part in parts(sm, "-l", 1, "train-00000-of-00001")] == records


TAR = archive({"a": b"1" * 600, "b": b"2" * 600}, format=tarfile.USTAR_FORMAT)
FAULTS = {
    "open.json": (b"[1,2,3", "byte 6"),
    "torn.json": (b'[1,2,{"a', "byte 4"),
    "open.xml": (b"<r><a/><a/>", "byte 11"),
    "torn.tar": (TAR[:2100], "byte 1536"),
    "open.tar": (TAR[:3072], "byte 3072"),
    "damaged.tar": (TAR[:1536] + b"c" + TAR[1537:], "byte 1536: a tar header fails its checksum"),
    "twice.tar": (TAR + TAR, "byte 10240: another tar archive follows"),
    "torn.tfrecord": (tfrecord(b"a") + tfrecord(b"bb")[:-1], "byte 17"),
    "length.tfrecord": (tfrecord(b"a") + b"\1" + tfrecord(b"bb")[1:], "byte 17: the length"),
    "content.tfrecord": (tfrecord(b"a") + tfrecord(b"bb").replace(b"bb", b"bc"), "byte 17: the con"),
}


@pytest.mark.parametrize("name", FAULTS)
@pytest.mark.parametrize("count", [1, 3])
def test_damage_is_an_error_with_an_offset(sm, tmp_path, name, count):
    content, place = FAULTS[name]
    (tmp_path / name).write_bytes(content)
    error = sm.run("cat", "-n", count, name, status=1, text=True, errors="replace").stderr
    assert name in error and place in error


def test_records_at_is_never_ignored(sm, tmp_path):
    (tmp_path / "a.csv").write_text("id\n1\n")
    assert b"but this is csv" in sm.run("cat", "--records-at", "id", "a.csv", status=2).stderr


@pytest.mark.parametrize("size", [1, 15, 16, 17])
@pytest.mark.parametrize("end", ["{}", "{} ", "{}x", "x{}", "{:.14}y"])
def test_end_tags_are_matched_far_from_the_end_of_a_file(sm, tmp_path, size, end):
    name = "n" * size
    good = f"<r><{name}>t</{name}><![CDATA[</r>]]></r>" * 20
    (tmp_path / "a.xml").write_text(f"<d>{good}<r><{name}>t</{end.format(name)}></r>{good}</d>")
    is_valid = end.strip() == "{}"
    result = sm.run("index", "--records-at", "r", "a.xml", status=0 if is_valid else 1)
    assert result.stdout.endswith(b"\t41\n") if is_valid else b"does not match" in result.stderr
