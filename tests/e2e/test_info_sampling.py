"""`splitmount info` on more files than it opens."""

import gzip
import json
import random
import string
import zipfile

import pytest
from mounting import write
from test_info import describe, get_column_names, list_groups

FILE_COUNT = 2400


def make_csv(number, header=b"id,name\n"):
    return header + b"17,abc\n" * (10 + number % 20)


def make_series(pattern="part-{:05}.csv"):
    return {pattern.format(number): make_csv(number) for number in range(FILE_COUNT)}


def write_files(directory, files):
    for name, data in files.items():
        write(directory / name, data)


def count_rows(files):
    return sum(data.count(b"\n") - 1 for data in files.values())


def get_paths(group):
    return [file["path"] for file in group["files"]]


def get_paths_by_columns(groups):
    return {",".join(get_column_names(group)): get_paths(group) for group in groups}


def test_a_series_is_described_from_a_sample(sm, tmp_path):
    files = make_series()
    write_files(tmp_path / "in", files)
    group = describe(sm, "in")
    assert group["opened_files"] < FILE_COUNT / 20
    assert get_paths(group) == [f"in/{name}" for name in files]
    assert group["stored_bytes"] == group["decoded_bytes"] == sum(map(len, files.values()))
    assert group["records_accuracy"] == "estimate"
    assert group["records"] == pytest.approx(count_rows(files), rel=0.1)
    text = sm("info", "in").decode()
    assert "  files    2,400, " in text and f"Read {group['opened_files']} of 2,400 files" in text

    group = describe(sm, "--count", "in")
    assert (group["opened_files"], group["records"]) == (FILE_COUNT, count_rows(files))


def test_files_with_another_name_or_size_are_opened(sm, tmp_path):
    files = make_series("{:05}/part.csv")
    files["01000/labels.csv"] = make_csv(0, b"id,label\n")
    files["01100/part.csv"] = b"id,city\n" + b"17,abc\n" * 1000
    files["01200/part.csv"] = b""
    write_files(tmp_path / "in", files)
    paths = get_paths_by_columns(list_groups(sm, "in"))
    assert len(paths.pop("id,name")) == FILE_COUNT - 2
    assert paths == {
        "id,label": ["in/01000/labels.csv"],
        "id,city": ["in/01100/part.csv"],
        "": ["in/01200/part.csv"],
    }


@pytest.mark.parametrize("renamed", [range(1, FILE_COUNT, 2), range(FILE_COUNT - 3, FILE_COUNT)])
def test_a_series_whose_sample_differs_is_grouped_exactly(sm, tmp_path, renamed):
    files = {
        f"{number:05}.csv": make_csv(0, b"id,city\n" if number in renamed else b"id,name\n")
        for number in range(FILE_COUNT)
    }
    write_files(tmp_path / "in", files)
    paths = get_paths_by_columns(list_groups(sm, "in"))
    assert paths["id,city"] == [f"in/{number:05}.csv" for number in renamed]
    assert len(paths["id,name"]) == FILE_COUNT - len(renamed)


def test_unrelated_names_are_sampled_by_directory_and_extension(sm, tmp_path):
    generator = random.Random(1)
    names = ["".join(generator.choices(string.ascii_lowercase, k=12)) for _ in range(FILE_COUNT)]
    data = make_csv(50)
    write_files(tmp_path / "in", {f"{name}.csv.gz": gzip.compress(data) for name in names[:1200]})
    write_files(tmp_path / "in", {f"{name}.bin": bytes(range(200)) for name in names[1200:]})
    write(tmp_path / "in/other/a.csv.gz", gzip.compress(make_csv(50, b"id,city\n")))
    binaries, tables, other = list_groups(sm, "in")
    assert binaries["opened_files"] + tables["opened_files"] < FILE_COUNT / 20
    assert (binaries["records"], binaries["records_accuracy"]) == (1200, "exact")
    assert tables["decoded_bytes_accuracy"] == tables["records_accuracy"] == "estimate"
    assert tables["decoded_bytes"] == pytest.approx(1200 * len(data), rel=0.01)
    assert tables["records"] == pytest.approx(1200 * 20, rel=0.01)
    assert get_paths(other) == ["in/other/a.csv.gz"]


def test_interleaved_json_series_are_separate_groups(sm, tmp_path):
    for number in range(300):
        for name in ("orders", "users"):
            write(tmp_path / f"in/{number}/{name}.jsonl", json.dumps({name: 1}).encode() + b"\n")
    paths = get_paths_by_columns(list_groups(sm, "in"))
    for name in ("orders", "users"):
        assert paths[name] == sorted(f"in/{number}/{name}.jsonl" for number in range(300))


def test_zip_members_are_sampled(sm, tmp_path):
    files = make_series()
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    group = describe(sm, "a.zip")
    assert group["opened_files"] < FILE_COUNT / 20 and len(group["files"]) == FILE_COUNT
    assert group["stored_bytes"] == sum(map(len, files.values()))


def test_most_objects_are_not_requested(sm, remote):
    files = make_series("in/part-{:05}.csv")
    remote.put_objects(files)
    proxy = remote.start_s3_proxy()
    group = describe(sm, f"{remote.s3_url}/in/")
    assert len(proxy.requests) < FILE_COUNT / 10 and len(group["files"]) == FILE_COUNT
    assert group["stored_bytes"] == sum(map(len, files.values()))
