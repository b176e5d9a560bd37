"""Jobs whose input, saved plan, index and output are all in S3."""

import gzip
import random
import shutil

import pytest

SPLIT_COUNT = 4


def make_table():
    generator = random.Random(25)
    rows = (f'{index},"a\n{generator.randbytes(500).hex()}"\n' for index in range(16000))
    return ("id,note\n" + "".join(rows)).encode()


def was_fetched(proxy, key, offset):
    ranges = [
        r.headers["range"] for r in proxy.requests if r.path.endswith(key) and r.response_size
    ]
    bounds = [text.removeprefix("bytes=").split("-") for text in ranges]
    return any(first and int(first) <= offset <= int(last) for first, last in bounds)


def run_on_new_machine(sm, *arguments, **options):
    shutil.rmtree(sm.cache_dir, ignore_errors=True)
    return sm(*arguments, **options)


@pytest.mark.parametrize("key", ["in.csv", "in.csv.gz"])
def test_tasks_start_in_the_middle_of_a_file(sm, remote, key):
    table = make_table()
    stored = gzip.compress(table, 1) if key.endswith(".gz") else table
    plan_url, output_url = f"{remote.s3_url}/a.plan", f"{remote.s3_url}/out/"
    sm("plan", "-n", SPLIT_COUNT, "--save", plan_url, remote.put_object(key, stored))
    run_on_new_machine(sm, "index", "--plan", plan_url)

    proxy = remote.start_s3_proxy()
    for index in range(SPLIT_COUNT):
        proxy.clear()
        task = ["--plan", plan_url, "--only", index, "--output", output_url, "--resume"]
        run_on_new_machine(sm, "run", *task, "--", "cat")
        # The last task also commits the job, and needs no pass to verify the checksum.
        if index != 1:
            assert was_fetched(proxy, key, len(stored) // 5) == (index == 0)
    assert sm("cat", output_url) == table


def test_corrupt_index_changes_no_result(sm, remote):
    table = make_table()
    (sm.directory / "in.csv.gz").write_bytes(gzip.compress(table, 1))
    plan_url = f"{remote.s3_url}/a.plan"
    sm("plan", "-n", SPLIT_COUNT, "--save", plan_url, "in.csv.gz")
    sm("index", "--plan", plan_url)
    expected = sm("cat", "--plan", plan_url, "--only", 2)
    keys = remote.list_keys("a.plan.index/")
    assert len(keys) == 2
    for key in keys:
        entry = remote.get_object(key)
        remote.put_object(key, bytes(len(entry) // 2) + entry[len(entry) // 2 :])
    assert run_on_new_machine(sm, "cat", "--plan", plan_url, "--only", 2) == expected


def test_plan_does_not_replace_its_input(sm, remote):
    url = remote.put_object("in.txt", b"a\n")
    assert b"input" in sm.run("plan", "--save", url, url, status=2).stderr
    assert remote.get_object("in.txt") == b"a\n"


def test_unfinished_output_is_refused_as_input(sm, remote):
    remote.put_objects({"table/dt=1/a.csv": b"x,y\n1,2\n", "table/dt=2/a.csv": b"x,y\n3,4\n"})
    split = ["split", f"{remote.s3_url}/table/", f"{remote.s3_url}/all/out/", "--resume"]
    sm(*split, "--only", 0)
    for name in ("all/", "all/out", "all/out/", "all/out/dt=1/"):
        result = sm.run("plan", f"{remote.s3_url}/{name}", status=1)
        assert b"has not finished" in result.stderr
    assert sm("cat", f"{remote.s3_url}/all/out/*") == b"x,y\n1,2\n"
    sm(*split)
    assert sm("cat", f"{remote.s3_url}/all/out/dt=2/") == b"x,y\n3,4\n"


def test_output_below_the_input_is_not_read(sm, remote):
    remote.put_object("data/a.txt", b"a\nb\n")
    split = ["split", "-n", 2, f"{remote.s3_url}/data/", f"{remote.s3_url}/data/out/", "--resume"]
    for index in (0, 1):
        sm(*split, "--only", index)
    assert sm("cat", f"{remote.s3_url}/data/out/") == b"a\nb\n"


def test_plan_with_a_secret_url_is_not_uploaded(sm, remote):
    (remote.web_directory / "in.txt").write_bytes(b"a\n")
    save = ["plan", "--save", f"{remote.s3_url}/a.plan", f"{remote.http_url}/in.txt?token=abc"]
    assert sm.run(*save, status=None).returncode != 0
    assert remote.list_keys() == []
