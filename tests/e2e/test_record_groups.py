"""Records that need their neighbours or their header: WARC, bulk JSON, logs, vCard and GFF3."""

import gzip
import json

import pytest

MODES = ["-n 7", "-l 3", "-n 5 --by records", "--shuffle -n 3", "-n 4 --by turns"]


def write_input(sm, name, text):
    path = sm.directory / name
    path.write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    return path


def read_splits(sm, *arguments):
    directory = sm.directory / f"parts{len(list(sm.directory.glob('parts*')))}"
    sm("split", *arguments, directory)
    return [part.read_bytes().decode() for part in sorted(directory.glob("part-*"))]


def assert_groups_are_whole(splits, groups):
    assert sum(map(len, splits)) == sum(map(len, groups))
    assert all(any(group in split for split in splits) for group in groups)
    assert sum(map(bool, splits)) > 2


@pytest.mark.parametrize("mode", MODES)
def test_warc_records_of_one_capture_share_a_split(sm, mode):
    orders = [["request", "response"], ["response", "request", "metadata"], ["conversion"]]
    groups = [
        "".join(
            f"WARC/1.0\r\nWARC-Type: {kind}\r\nWARC-Target-URI: urn:page:{number}\r\n"
            "Content-Length: 2\r\n\r\nok\r\n\r\n"
            for kind in orders[number % 3]
        )
        for number in range(20)
    ]
    path = write_input(sm, "a.warc", "".join(groups))
    assert_groups_are_whole(read_splits(sm, *mode.split(), path), groups)


@pytest.mark.parametrize("mode", MODES)
def test_bulk_actions_stay_with_their_documents(sm, mode):
    groups = [
        f'{{"index":{{}}}}\n{json.dumps({"index": {"page": number}})}\n'
        if number % 9
        else f'{{ "delete" : {{ "_id" : "{number}" }} }}\n'
        for number in range(30)
    ]
    path = write_input(sm, "bulk.ndjson", "".join(groups))
    assert_groups_are_whole(read_splits(sm, *mode.split(), path), groups)


LOG_HEADERS = {
    "w3c": "#Software: IIS\n#Version: 1.0\n#Date: 2027-01-0{day}\n#Fields: time uri\n",
    "zeek": "#separator \\x09\n#open\t2027-01-0{day}\n#fields\tts\turi\n#types\ttime\tstring\n",
}


@pytest.mark.parametrize("kind", LOG_HEADERS)
def test_log_directives_are_in_every_split(sm, kind):
    rows = "".join(f"{number}\t/page\n" for number in range(50))
    headers = [LOG_HEADERS[kind].format(day=day) for day in (1, 2, 3)]
    paths = [write_input(sm, f"{i}.log", header + rows) for i, header in enumerate(headers)]
    splits = read_splits(sm, "-n", 2, *paths)
    assert [split[: len(headers[0])] for split in splits] == headers[:2]
    assert "".join(split[len(headers[0]) :] for split in splits) == rows * 3
    assert sm("run", "-n", 4, paths[0], "--", "cat", text=True) == headers[0] + rows


def test_log_fields_that_change_are_an_error(sm):
    text = "#Fields: a b\n" + "1 2\n" * 9 + "#Fields: b a\n" + "2 1\n" * 9
    path = write_input(sm, "a.log", text)
    stderr = sm.run("run", "-n", 4, path, "--", "cat", status=1, text=True).stderr
    assert "at byte 49" in stderr
    assert "--format whole" in stderr
    assert read_splits(sm, "--format", "whole", path) == [text]


@pytest.mark.parametrize("name", ["a.vcf", "a.vcard", "contacts"])
def test_vcard_marks_ignore_case(sm, name):
    marks = ["begin:vcard", "BEGIN:VCARD", "Begin:vCard"]
    cards = [f"{marks[number % 3]}\r\nbday:{number}\r\nend:vcard\r\n" for number in range(9)]
    assert read_splits(sm, "-l", 1, write_input(sm, name, "".join(cards))) == cards


def format_feature(kind, start, attributes):
    return f"chr1\t.\t{kind}\t{start}\t{start + 50}\t.\t+\t.\t{attributes}\n"


def generate_genes(extension, gene_count=1500):
    """Returns the two lines of each gene. Positions descend, so the file is unsorted."""
    templates = {"gff3": ["ID=g{0}", "ID=e{0};Parent=g{0}"], "gtf": ['gene_id "g{0}";'] * 2}
    return [
        format_feature(kind, 100 * (gene_count - number), template.format(number))
        for number in range(gene_count)
        for kind, template in zip(["gene", "exon"], templates[extension], strict=True)
    ]


@pytest.mark.parametrize("name", ["a.gff3", "a.gtf", "a.gff3.gz"])
@pytest.mark.parametrize("mode", ["-n 30", "-l 90", "-n 30 --by records"])
def test_genes_that_mix_late_share_a_split(sm, name, mode):
    lines = generate_genes(name.split(".")[1])
    gene, exon = lines[2400], lines.pop(2401)
    lines.insert(2801, exon)
    splits = read_splits(sm, *mode.split(), write_input(sm, name, "".join(lines)))
    assert "".join(splits) == "".join(lines)
    assert any(gene in split and exon in split for split in splits)
    assert max(split.count("\n") for split in splits) < 700


def test_reordering_genes_that_mix_late_is_an_error(sm):
    lines = generate_genes("gff3")
    lines.append(lines.pop(2401))
    path = write_input(sm, "a.gff3", "".join(lines))
    stderr = sm.run("cat", "--shuffle", path, status=1, text=True).stderr
    assert f"at byte {len(''.join(lines[:-1]))}" in stderr
    assert "--group-by 1" in stderr
    assert sm("cat", "--shuffle", "--group-by", 1, path, text=True) == "".join(lines)


@pytest.mark.parametrize(
    ("extension", "gene_count"), [("gff3", 3), ("gff3", 4000), ("gff3.gz", 4000)]
)
def test_gff_files_with_sequences_are_not_joined(sm, extension, gene_count):
    features = "".join(generate_genes("gff3", gene_count))
    text = f"##gff-version 3\n{features}##FASTA\n" + ">chr1 # 1\nACGT\n" * 500
    paths = [write_input(sm, f"{stem}.{extension}", text) for stem in "ab"]
    assert read_splits(sm, "--combine", *paths) == [text, text]
    assert read_splits(sm, "-l", 100, paths[0]) == [text]
    assert [split for split in read_splits(sm, "-n", 4, *paths) if "chr1" in split] == [text, text]
    for options in (["-n", 1], ["--shuffle"]):
        assert "##FASTA" in sm.run("plan", *options, *paths, status=1, text=True).stderr
