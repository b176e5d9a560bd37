"""--sample in each command. tests/unit/test_sample.c has the statistical tests."""

import gzip
import io
import json
import subprocess
import tarfile

import pytest

HEADER = b"id,user,note\n"
ROWS = [b'%d,u%d,"a\nb"\n' % (index, index % 2000) for index in range(6000)]
TABLE = HEADER + b"".join(ROWS)


@pytest.fixture
def table(tmp_path):
    (tmp_path / "a.csv").write_bytes(TABLE)


def parse_ids(data):
    """Returns the ids of the rows of `data`, after checking that they are whole rows of TABLE."""
    ids = [int(line.split(b",")[0]) for line in data.splitlines()[1::2]]
    assert data == HEADER + b"".join(ROWS[index] for index in ids)
    return ids


def read_ids(paths):
    return [parse_ids(path.read_bytes()) for path in sorted(paths)]


@pytest.mark.parametrize("size", ["5%", "300"])
def test_every_command_takes_the_same_sample_before_its_mode(sm, tmp_path, table, size):
    sample = ["--sample", size, "--seed", 3]
    data = sm("cat", *sample, "a.csv")
    ids = parse_ids(data)
    assert ids == sorted(set(ids))
    assert len(ids) == (300 if size == "300" else pytest.approx(300, abs=70))

    assert sm("cat", *sample, "-", input=gzip.compress(TABLE)) == data
    assert sm("run", *sample, "-n", 3, "-", "--", "cat", input=TABLE) == data
    sm("split", *sample, "-l", 100, "a.csv", "out")
    expected_parts = [ids[start : start + 100] for start in range(0, len(ids), 100)]
    assert read_ids(tmp_path.glob("out/part-*")) == expected_parts
    shuffled = parse_ids(sm("cat", *sample, "--shuffle", "a.csv"))
    assert shuffled != ids
    assert sorted(shuffled) == ids
    with sm.mount(*sample, "-n", 2, "a.csv") as mount:
        assert [index for part in read_ids(mount.parts()) for index in part] == ids
        assert read_ids((mount / "by/records=100/parts").iterdir()) == expected_parts


def test_an_object_has_the_same_sample_as_a_file(sm, table, remote):
    url = remote.put_object("a.csv", TABLE)
    assert sm("cat", "--sample", 50, url) == sm("cat", "--sample", 50, "a.csv")


def test_a_sample_is_a_subset_of_a_larger_one_and_differs_by_seed(sm, table):
    small, large, other = (
        set(parse_ids(sm("cat", "--sample", size, "--seed", seed, "a.csv")))
        for size, seed in [("40", 0), ("10%", 0), ("10%", 1)]
    )
    assert small < large
    assert len(large & other) < len(large) / 5


def test_cat_writes_a_percentage_before_its_input_ends(sm):
    process = sm.start("cat", "--sample", "50%", "-", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    with subprocess.Popen(["yes", "a line of text"], stdout=process.stdin) as producer:
        first_line = process.stdout.readline()
        producer.terminate()
    process.kill()
    process.communicate()
    assert first_line == b"a line of text\n"


def test_only_a_sample_that_exceeds_memory_needs_a_scratch_file(sm, tmp_path, table):
    options = ["--sample", "50%", "--scratch", "a.csv/none", "a.csv"]
    data = sm("cat", "--memory", "1K", *options)
    assert sm("cat", "-n", 2, *options) == data
    result = sm.run("cat", "-n", 2, "--sample", "50%", "--memory", "1K", "a.csv")
    assert result.stdout == data
    assert b"in a scratch file" in result.stderr


def test_keys_are_drawn_and_a_reused_seed_is_an_error(sm, tmp_path, table):
    options = ["--sample", "25%", "--key", "user", "-n", 1]
    data = sm("cat", *options, "a.csv")
    ids = parse_ids(data)
    users = {index % 2000 for index in ids}
    assert len(ids) == 3 * len(users) == pytest.approx(1500, abs=250)
    (tmp_path / "b.csv").write_bytes(data)
    assert b"give another --seed" in sm.run("cat", *options, "b.csv", status=2).stderr
    assert len(parse_ids(sm("cat", *options, "--seed", 1, "b.csv"))) < len(ids) / 2


def test_groups_stay_whole(sm):
    lines = b"".join(b"%d\t%d\n" % (index // 5, index) for index in range(1000))
    data = sm("cat", "--sample", 7, "--group-by", 1, "-", input=lines)
    groups = sorted({int(line.split()[0]) for line in data.splitlines()})
    assert len(groups) == 7
    assert data == b"".join(b"%d\t%d\n" % (g, 5 * g + i) for g in groups for i in range(5))


def test_mates_stay_whole_and_samples_stay_apart(sm, tmp_path):
    (tmp_path / "reads").mkdir()
    for name in "ab":
        for mate in (1, 2):
            bases = "ACGT" * mate
            reads = "".join(f"@{name}{i}/{mate}\n{bases}\n+\n{bases}\n" for i in range(500))
            (tmp_path / f"reads/{name}_R{mate}.fq.gz").write_bytes(gzip.compress(reads.encode()))
    names = sm("cat", "--paired", "--sample", 100, "reads", text=True).splitlines()[::4]
    assert len(names) == 200
    assert [name.replace("/1", "/2") for name in names[::2]] == names[1::2]

    sm("split", "--paired", "--sample", 100, "--name", "{#name}.fq", "reads", "out")
    parts = [(tmp_path / f"out/{name}_R2.fq").read_text().splitlines()[::4] for name in "ab"]
    assert parts == [[name for name in names[1::2] if name[1] == sample] for sample in "ab"]


def test_hive_partitions_are_kept(sm, tmp_path):
    for day, rows in enumerate([ROWS[:3000], ROWS[3000:]]):
        (tmp_path / f"lake/dt={day}").mkdir(parents=True)
        (tmp_path / f"lake/dt={day}/a.csv").write_bytes(HEADER + b"".join(rows))
    sm("split", "--sample", 100, "lake", "out")
    first, second = read_ids(tmp_path.glob("out/dt=*/*.csv"))
    assert max(first) < 3000 <= min(second)
    assert len(first + second) == 100
    assert b"partition" in sm.run("cat", "--sample", "5%", "lake", status=1).stderr


def test_a_saved_plan_draws_the_sample_again(sm, table):
    options = ["--sample", 90, "-l", 40]
    sm("plan", *options, "--save", "plan.json", "a.csv")
    last_ids = parse_ids(sm("cat", "--plan", "plan.json", "--only", 2))
    assert last_ids == parse_ids(sm("cat", *options, "a.csv"))[80:]


@pytest.mark.parametrize("size", ["1", "0.000001%"])
def test_a_document_stays_valid(sm, tmp_path, size):
    for name in "ab":
        (tmp_path / f"{name}.json").write_text(json.dumps([{"id": i} for i in range(50)], indent=1))
    sample = json.loads(sm("cat", "--sample", size, "a.json", "b.json"))
    assert len(sample) == (size == "1")


def test_info_describes_only_whole_inputs(sm, table):
    assert b"not an option of" in sm.run("info", "--sample", 5, "a.csv", status=2).stderr


def test_input_that_cannot_be_sampled_is_an_error(sm, tmp_path):
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        archive.addfile(tarfile.TarInfo("a.txt"), io.BytesIO())
        link = tarfile.TarInfo("b.txt")
        link.type, link.linkname = tarfile.LNKTYPE, "a.txt"
        archive.addfile(link)
    (tmp_path / "a.bin").write_bytes(bytes(range(256)) * 4)
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(TABLE)[:-100])
    for name, message in [
        ("a.tar", b"is a hard link, and --sample could"),
        ("a.bin", b"a.bin: it cannot be sampled"),
        ("a.csv.gz", b"truncated"),
    ]:
        assert message in sm.run("cat", "--sample", "50%", name, status=1).stderr
