"""--key, --by turns, --weights and --shuffle give the splits that docs/keys.md states."""

import collections
import csv
import gzip
import io
import itertools
import json
import random
import tarfile
import zipfile
from dataclasses import dataclass
from xml.etree import ElementTree

import pytest

import dealing
from dealing import files_of, parts
from harness import need

TINY = ("--memory", "1", "--page-size", "512", "--threads", "3", "--cache-size", "0")


@dataclass
class Sample:
    name: str
    header: bytes
    key: str
    make: object  # a group's bytes, from its number and key
    options: tuple = ()


SAMPLES = [
    Sample("a.txt", b"", "2", lambda n, k: f"{n}\t{k}\n"),
    Sample("a.log", b"", "~key=(\\w*)", lambda n, k: f"{n} key={k} {'x' * (n % 97)}\r\n"),
    Sample("a.csv", b"id,k,t\n", "k", lambda n, k: f'{n},"{k}","a\n""{n}"""\n' if n % 3 else f"{n},{k},b\n"),
    Sample("a.jsonl", b"", "u.k", lambda n, k: json.dumps({"n": n, "u": {"k": k}}) + "\n"),
    Sample("a.json", b"", "k", lambda n, k: json.dumps({"n": n, "k": k}, indent=1) + "\n"),
    Sample("a.fasta", b"", "~ k=(\\w*)", lambda n, k: f">s{n} k={k}\nACGT\n{'AC' * (n % 9)}A\n"),
    Sample(
        "a.fastq",
        b"",
        "~ k=(\\w*)",
        lambda n, k: "".join(f"@r{n}/{m} k={k}\nACGT\n+\n@@+I\n" for m in (1, 2)),
    ),
    Sample(
        "a.sam",
        b"@HD\tVN:1.6\n@SQ\tSN:c\tLN:9\n",
        "3",
        lambda n, k: "".join(f"r{n}\t0\t{c}\t1\t0\t*\t*\t0\t0\t*\t*\n" for c in (k, "c")),
    ),
    Sample(
        "a.vcf",
        b"##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n",
        "1",
        lambda n, k: f"c{k}\t{n}\t.\tA\tC\t.\t.\t.\n" * (1 + n % 3),
    ),
    Sample("b.txt", b"", "2", lambda n, k: f"{n}\t{k}\n" * (1 + n % 4), ("--group-by", "1")),
    Sample("c.txt", b"", "~ (.*)", lambda n, k: f"{n} {k}\n\n", ("--record-delimiter", "\\n\\n")),
]


def make_groups(sample, count, key_count):
    chance = random.Random(count)
    keys = [f"k{chance.randrange(key_count)}" if n % 4 else "hot" for n in range(count)]
    groups = [sample.make(n, key).encode() for n, key in enumerate(keys)]
    prefix = "c" * sample.name.endswith("vcf")
    return groups, {group: (prefix + key).encode() for group, key in zip(groups, keys)}.get


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)
def test_every_mode_follows_the_documented_order_with_any_resources(sm, tmp_path, sample):
    groups, key_of = make_groups(sample, 1500, 40)
    # The same records as one file, and as several: compressed, empty, and with no last line end.
    (tmp_path / sample.name).write_bytes(sample.header + b"".join(groups))
    (tmp_path / "in").mkdir()
    pieces = [sample.header + b"".join(groups[a:b]) for a, b in ((0, 700), (700, 1400), (1400, None))]
    (tmp_path / f"in/0{sample.name}").write_bytes(b"")
    (tmp_path / f"in/1{sample.name}").write_bytes(pieces[0].rstrip(b"\r\n"))
    (tmp_path / f"in/2{sample.name}.gz").write_bytes(gzip.compress(pieces[1]))
    (tmp_path / f"in/3{sample.name}").write_bytes(pieces[2].rstrip(b"\r\n"))

    key = ("--key", sample.key)
    read_name = (lambda group: group.split(b"\t")[0]) if sample.name == "a.sam" else None
    mixed = dealing.shuffled(groups, 7)
    for options, splits in (
        ((*key, "-n", 5), dealing.by_hash(groups, key_of, 5)),
        (key, dealing.by_value(groups, key_of)),
        (("-n", 19, "--by", "turns"), dealing.by_turns(groups, 19)),
        (("--shuffle", "--seed", 7), [mixed]),
        (("--weights", "0.5,0,.25,1", "--seed", 3), dealing.by_weights(groups, "0.5,0,.25,1", 3, read_name)),
        ((*key, "--weights", "6,3,1"), dealing.by_weights(groups, "6,3,1", 0, key_of)),
        ((*key, "-n", 3, "--shuffle", "--seed", 7), dealing.by_hash(mixed, key_of, 3)),
    ):
        expected = files_of(splits, sample.header)
        assert parts(sm, *sample.options, *options, sample.name) == expected, options
        assert parts(sm, *sample.options, *options, *TINY, "in") == expected, options


@pytest.mark.parametrize("memory", ["1", "300K", "256M"])
def test_many_keys_and_splits_keep_the_input_order(sm, tmp_path, memory):
    groups, key_of = make_groups(SAMPLES[0], 60_000, 9000)
    (tmp_path / "a.txt").write_bytes(b"".join(groups))
    for options, splits in (
        (("--key", 2), dealing.by_value(groups, key_of)),
        (("--key", 2, "-n", 5000), dealing.by_hash(groups, key_of, 5000)),
        (("--by", "turns", "-n", 70_000), dealing.by_turns(groups, 70_000)),
        (("--shuffle",), [dealing.shuffled(groups)]),
    ):
        options = (*options, "--memory", memory, "--format", "text", "-q", "a.txt")
        assert sm("cat", *options) == b"".join(files_of(splits))
        lengths = [int(line.split(b"\t")[3]) for line in sm("plan", *options).splitlines()[1:]]
        assert lengths == list(map(len, files_of(splits)))


@pytest.mark.parametrize(
    "mode", [("-n", 7), ("-n", 7, "--by", "records"), ("-l", 3000), ("-C", "100K"), ("-s", "90K")]
)
def test_a_shuffle_is_then_split_as_a_file_in_that_order_would_be(sm, tmp_path, mode):
    groups, _ = make_groups(SAMPLES[2], 30_000, 9)
    (tmp_path / "a.csv").write_bytes(b"id,k,t\n" + b"".join(groups))
    (tmp_path / "b.csv").write_bytes(b"id,k,t\n" + b"".join(dealing.shuffled(groups)))
    assert parts(sm, "--shuffle", *mode, "a.csv") == parts(sm, *mode, "b.csv")


def chi_square(counts, cells):
    mean = sum(counts.values()) / cells
    return sum((count - mean) ** 2 / mean for count in counts.values()) + mean * (cells - len(counts))


def test_a_shuffle_is_uniform(sm, tmp_path):
    """Each bound is passed by chance about once in a thousand times; the seeds are fixed."""
    count = 100_000
    (tmp_path / "a.txt").write_text("".join(f"{n}\n" for n in range(count)))
    order = list(map(int, sm("cat", "-q", "--shuffle", "--memory", "64K", "a.txt").split()))
    assert sorted(order) == list(range(count))
    moves = collections.Counter((n * 10 // count, at * 10 // count) for at, n in enumerate(order))
    assert 47 < chi_square(moves, 100) < 127
    neighbours = collections.Counter((a % 10, b % 10) for a, b in zip(order[::2], order[1::2]))
    assert 47 < chi_square(neighbours, 100) < 140
    assert abs(sum(a < b for a, b in zip(order, order[1:])) - count / 2) < 3.3 * (count / 12) ** 0.5
    # Over seeds, in the model that the program is held to above: all 24 orders of four records.
    orders = collections.Counter(tuple(dealing.shuffled("abcd", seed)) for seed in range(12_000))
    assert 7 < chi_square(orders, 24) < 50


def test_mates_stay_in_step(sm, tmp_path):
    def read(number, mate):
        bases = "ACGT" * (1 + (number + mate) % 5)
        return f"@r{number} b={number % 7}\n{bases}\n+\n{'I' * len(bases)}\n".encode()

    numbers = list(range(3000))
    mates = {"R1": 0, "R2": 1, "I1": 2}
    for name, mate in mates.items():
        text = b"".join(read(number, mate) for number in numbers)
        (tmp_path / f"s_{name}.fq.gz").write_bytes(gzip.compress(text[:-1]))
    names = [f"s_{name}.fq.gz" for name in mates]
    mixed = dealing.shuffled(numbers)
    for options, splits in (
        (("--key", "~b=(.)"), dealing.by_value(numbers, lambda number: number % 7)),
        (("--shuffle", "-l", 2000), [mixed[:2000], mixed[2000:]]),
        (("--shuffle", "-n", 2, "--by", "turns"), dealing.by_turns(mixed, 2)),
    ):
        for (name, mate), resources in zip(mates.items(), ((), TINY, TINY)):
            found = parts(sm, "--paired", *options, *resources, *names, pattern=f"*{name}*")
            assert found == [b"".join(read(number, mate) for number in split) for split in splits]
    first, second = (
        parts(sm, "--paired", "--shuffle", "-n", 3, *names, pattern=f"*{name}*") for name in ("R1", "R2")
    )
    assert [part.split(b"\n")[::4] for part in first] == [part.split(b"\n")[::4] for part in second]

    (tmp_path / "s_R2.fq.gz").write_bytes(gzip.compress(b"".join(read(n, 1) for n in numbers[:-1])))
    assert b"has no mate" in sm.run("cat", "--paired", "--shuffle", *names, status=1).stderr


def test_documents_keep_their_frames(sm, tmp_path):
    records = [{"n": n, "k": "abc"[n % 3]} for n in range(3000)]
    (tmp_path / "in").mkdir()
    for name, some in (("a", []), ("b", records[:2000]), ("c", records[2000:])):
        (tmp_path / f"in/{name}.json").write_text(json.dumps(some, indent=1))
    splits = dealing.by_hash(records, lambda record: record["k"].encode(), 8)
    for resources in ((), TINY):
        options = ("--format", "json", *resources, "in")
        assert list(map(json.loads, parts(sm, "--key", "k", "-n", 8, *options))) == splits
        found = sm("cat", "--shuffle", "-n", 5, *options)
        assert json.loads(found) == dealing.shuffled(records)

    (tmp_path / "a.json").write_text(json.dumps({"a": 1, "features": records, "z": [2]}))
    found = parts(sm, "--records-at", "features", "--by", "turns", "-n", 3, "a.json")
    assert list(map(json.loads, found)) == [
        {"a": 1, "features": split, "z": [2]} for split in dealing.by_turns(records, 3)
    ]

    (tmp_path / "a.xml").write_text(f"<r>{''.join(f'<e>{n}</e>' for n in range(900))}</r>")
    found = parts(sm, "--format", "xml", "--by", "turns", "-n", 2, "a.xml")
    assert [[int(e.text) for e in ElementTree.fromstring(part)] for part in found] == (
        dealing.by_turns(range(900), 2)
    )

    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        for number, extension in itertools.product(range(50), ("jpg", "txt")):
            archive.addfile(tarfile.TarInfo(f"{number}.{extension}"))
    names = [
        name
        for part in parts(sm, "--shuffle", "-n", 3, "a.tar")
        for name in tarfile.open(fileobj=io.BytesIO(part)).getnames()
    ]
    assert names == [f"{n}.{e}" for n in dealing.shuffled(range(50)) for e in ("jpg", "txt")]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_each_table_has_one_mark_and_one_header(sm, tmp_path, encoding):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text(f"k,v\r\né,{name}1\r\n\r\n,{name}2\r\nz", encoding, newline="")
    (tmp_path / "0.csv").write_text("k,v", encoding)
    found = [part.decode(encoding) for part in parts(sm, "--key", "k", "0.csv", "a.csv", "b.csv")]
    assert found == ["k,v\r\n,a2\r\n,b2\r\n", "k,v\r\nz\r\nz\r\n", "k,v\r\né,a1\r\né,b1\r\n"]


def test_a_mark_is_no_part_of_a_key_and_empty_input_has_splits(sm, tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.txt").write_text("y\nx\n", "utf-8-sig")
    assert parts(sm, "--key", 1, "a.txt", "b.txt") == ["x\nx\n".encode("utf-8-sig"), b"y\ny\n"]
    (tmp_path / "e.txt").touch()
    (tmp_path / "h.csv").write_text("k,v\n")
    assert parts(sm, "--key", 1, "-n", 2, "e.txt") == [b"", b""]
    assert parts(sm, "--weights", "1,1", "h.csv") == [b"k,v\n"] * 2
    assert parts(sm, "--shuffle", "-n", 2, "h.csv") == [b"k,v\n"] * 2
    assert parts(sm, "--key", "k", "h.csv") == []


def test_a_join_split_by_split_finds_every_match(sm, tmp_path):
    """The value counts, and not how a format spells it."""
    keys = ['a"b', "é", "7", "a,b", *map(str, range(100, 200))]
    with (tmp_path / "a.csv").open("w", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows([("id", "n"), *zip(keys, range(999))])
    lines = (json.dumps({"id": int(key) if key.isdigit() else key}) + "\n" for key in keys)
    with zipfile.ZipFile(tmp_path / "b.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("b.jsonl", "".join(lines))
    left, right = (parts(sm, "--key", "id", "-n", 9, name) for name in ("a.csv", "b.zip"))
    assert [[row["id"] for row in csv.DictReader(io.StringIO(part.decode()))] for part in left] == [
        [str(json.loads(line)["id"]) for line in part.splitlines()] for part in right
    ]


def test_a_column_is_found_in_another_case_unless_one_has_this_case(sm, tmp_path):
    (tmp_path / "a.csv").write_text("ID,Region,id\n1,EU,2\n")
    assert sm("run", "--key", "region,id", "a.csv", "--", "printenv", "SPLITMOUNT_KEY") == b"EU\t2\n"


def test_commands_and_names_get_the_key(sm, tmp_path):
    (tmp_path / "a.tsv").write_text("k\tn\n.x/y\t1\n$(id) *\t2\n\t3\n.x/y\t4\n")
    script = 'echo "$SPLITMOUNT_KEY|$0|$SPLITMOUNT_NAME|$mapreduce_map_input_file|$(wc -l)"'
    assert sm("run", "--key", "k", "a.tsv", "--", "sh", "-c", script, "{#key}") == (
        b"||a|a.tsv|2\n$(id) *|$(id) *|a|a.tsv|2\n.x/y|.x/y|a|a.tsv|3\n"
    )
    sm("split", "--key", "k", "--name", "{#key}.tsv", "a.tsv", "out")
    names = sorted(path.name for path in (tmp_path / "out").glob("*.tsv"))
    assert names == ["$(id) *.tsv", "%.tsv", "%2Ex%2Fy.tsv"]
    (tmp_path / "b.tsv").write_text("k\tn\nz\t5\n")
    output = sm("run", "--key", "k", "--only", 3, "a.tsv", "b.tsv", "--", "sh", "-c", script, "-")
    assert output == b"z|-|||2\n"


def test_two_stages_count_words(sm, tmp_path):
    need("awk")
    chance = random.Random(1)
    words = [chance.choice(['word%s', 'the%s', '"a%s', 'z%s"', 'b,c%s', '1%s', 'é%s']) % ('s' * chance.randrange(30)) for _ in range(20_000)]
    (tmp_path / "a.log").write_text("".join(" ".join(words[at : at + 5]) + "\n" for at in range(0, len(words), 5)))
    mapper = '{ for (i = 1; i <= NF; i++) print $i "\\t" 1 }'
    reducer = "sort | cut -f1 | uniq -c"
    sm("run", "-n", 40, "--format", "text", "a.log", "--output", "map", "--", "awk", mapper)
    lines = sm("run", "--key", 1, "-n", 8, "map", "--", "sh", "-c", reducer, text=True).splitlines()
    assert sorted((line.split()[1], int(line.split()[0])) for line in lines) == sorted(
        collections.Counter(words).items()
    )


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("--key k a.csv b.csv", 1, "a.csv and b.csv, but their headers differ"),
        ("--shuffle a.csv a.txt", 1, "a.csv and a.txt, but their formats differ"),
        ("--key nope a.csv", 2, "no such column"),
        ("--shuffle a.bin", 1, "a.bin: it cannot be reordered"),
        ("--shuffle bad.txt.gz", 1, "bad.txt.gz"),
        ("--shuffle open.csv", 1, "open.csv: at byte 10: a quote opens here"),
        ("--shuffle --memory 1 --max-record-size 9K --group-by 1 same.txt", 1, "--max-record-size"),
        ("--key k -l 2 -C 9 a.csv", 2, "-l and -C are two ways"),
        ("--key k -n 2 --by turns a.csv", 2, "--key and --by are two ways"),
        ("--weights 1,2 -n 2 a.csv", 2, "-n and --weights are two ways"),
        ("--weights 1,,2 a.csv", 2, "such as 90,5,5"),
        ("--weights 0,0 a.csv", 2, "such as 90,5,5"),
        ("--seed 1 -n 2 a.csv", 2, "--seed needs"),
        ("--shuffle -n 2 --per-file a.csv", 2, "--per-file cannot go"),
    ],
)
def test_refusals(sm, tmp_path, arguments, status, words):
    packed = gzip.compress(b"a\nb\n" * 99_999)
    for name, content in {
        "a.csv": b"k,v\na,1\n",
        "b.csv": b"v,k\n1,a\n",
        "a.txt": b"a\n",
        "same.txt": b"a\n" * 99_999,
        "a.bin": b"\0\1\2",
        "open.csv": b'k,v\na,1\nb,"2\n',
        "bad.txt.gz": packed[:-8] + b"\0\0\0\0" + packed[-4:],
    }.items():
        (tmp_path / name).write_bytes(content)
    result = sm.run("cat", *arguments.split(), status=status, text=True)
    assert words in result.stderr and not result.stdout
    assert not list(sm.cache_dir.glob("*.smscratch"))
