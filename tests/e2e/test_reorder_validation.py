"""Reordering fails where its result would be wrong, and each remedy gives the right one."""

import io
import re
import tarfile

import pytest


def get_error(sm, *arguments, status=1):
    result = sm.run("cat", *arguments, status=status, text=True)
    assert not result.stdout
    return result.stderr


def write_keys(path, key_count, member=b"u"):
    path.write_bytes(b"".join(b'{"%s":"u%d"}\n' % (member, n) for n in range(key_count)))


def write_tar(path, names, hard_link=None):
    with tarfile.open(path, "w") as archive:
        directory = tarfile.TarInfo("data")
        directory.type = tarfile.DIRTYPE
        archive.addfile(directory)
        for name in names:
            member = tarfile.TarInfo(name)
            member.size = 1
            archive.addfile(member, io.BytesIO(b"x"))
        if hard_link:
            member = tarfile.TarInfo(hard_link)
            member.type, member.linkname = tarfile.LNKTYPE, names[0]
            archive.addfile(member)


@pytest.mark.parametrize(
    "mode", ["--shuffle", "--key ~id=.(.)", "--weights 1,1", "--by turns -n 2"]
)
def test_xml_element_outside_the_records_is_not_dropped(sm, tmp_path, mode):
    (tmp_path / "a.xml").write_text('<osm><node id="1"/><node id="2"/>\n<way id="3"/></osm>\n')
    error = get_error(sm, "--records-at", "node", *mode.split(), "a.xml")
    assert "a.xml: at byte 34" in error and "omit --records-at" in error
    output = sm("cat", "--format", "xml", *mode.split(), "a.xml")
    assert sorted(re.findall(rb'id="(.)"', output)) == [b"1", b"2", b"3"]


@pytest.mark.parametrize(
    ("key_count", "weights"), [(400, "90,10"), (9000, "50,50"), (150_000, "999,1")]
)
def test_drawing_keys_twice_with_one_seed_is_an_error(sm, tmp_path, key_count, weights):
    write_keys(tmp_path / "all.jsonl", key_count)
    train = sm("cat", "--weights", "80,20", "--key", "u", "--only", 0, "all.jsonl")
    (tmp_path / "train.jsonl").write_bytes(train)
    options = ("--weights", weights, "--key", "u", "--only", 1, "train.jsonl")
    assert "--seed 1" in get_error(sm, *options, status=2)
    assert "--seed 1" in get_error(sm, "--shuffle", *options, status=2)
    first, second = map(int, weights.split(","))
    expected = train.count(b"\n") * second / (first + second)
    assert sm("cat", "--seed", 1, *options).count(b"\n") == pytest.approx(expected, rel=0.4)


@pytest.mark.parametrize("weights", ["90,5,5", "1,0", "999999,1"])
def test_few_or_frequent_keys_are_not_mistaken_for_a_reused_seed(sm, tmp_path, weights):
    rows = b"".join(b"%d\n" % (n if n < 20 else 0) for n in range(5000))
    (tmp_path / "a.txt").write_bytes(rows)
    for seed in range(5):
        output = sm("cat", "--weights", weights, "--key", 1, "--seed", seed, "a.txt")
        assert sorted(output.split()) == sorted(rows.split())


def test_single_weight_is_an_error(sm, tmp_path):
    write_keys(tmp_path / "a.jsonl", 9)
    assert "--weights 1,99" in get_error(sm, "--weights", "0.01", "a.jsonl", status=2)


@pytest.mark.parametrize("mode", ["--weights 1,1", "--shuffle --weights 1,1", "-n 2"])
def test_file_without_the_key_is_an_error(sm, tmp_path, mode):
    write_keys(tmp_path / "a.jsonl", 9)
    write_keys(tmp_path / "b.jsonl", 2000, b"user")
    arguments = ("--key", "u", *mode.split(), "a.jsonl", "b.jsonl")
    assert "b.jsonl: none of its 2000 records has --key 'u'" in get_error(sm, *arguments)
    sm.shell("""echo '{"u":"last"}' >>b.jsonl""")
    assert sm("cat", *arguments).count(b"\n") == 2010


@pytest.mark.parametrize("mode", ["--shuffle", "--weights 1,1", "--key ~."])
def test_tar_hard_link_is_an_error(sm, tmp_path, mode):
    write_tar(tmp_path / "a.tar", ["a.txt", "b.txt"], hard_link="c.txt")
    error = get_error(sm, *mode.split(), "a.tar")
    assert "'c.txt' is a hard link" in error and "--hard-dereference" in error


def test_tars_that_reuse_member_names_are_an_error(sm, tmp_path):
    write_tar(tmp_path / "a.tar", ["0.jpg", "0.cls", "1.jpg", "1.cls"])
    write_tar(tmp_path / "b.tar", ["1.jpg", "1.cls"])
    error = get_error(sm, "--shuffle", "--threads", 1, "a.tar", "b.tar")
    assert "b.tar: at byte 512: the member name '1.jpg' also occurs in a.tar" in error
    write_tar(tmp_path / "b.tar", ["2.jpg", "2.cls"])
    with tarfile.open(fileobj=io.BytesIO(sm("cat", "--shuffle", "a.tar", "b.tar"))) as archive:
        assert sum(member.isfile() for member in archive) == 6


def test_error_shows_where_headers_differ(sm, tmp_path):
    (tmp_path / "a.csv").write_text("id,price\n1,2\n")
    (tmp_path / "b.csv").write_text("id,cost\n1,2\n")
    error = get_error(sm, "--shuffle", "a.csv", "b.csv")
    assert "the first has 'id,price' and the second 'id,cost'" in error
