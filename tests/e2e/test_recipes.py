"""Runs the commands of docs/recipes.md and docs/cluster.md as they are written there."""

import bz2
import csv
import gzip
import io
import json
import re
import shutil

import pytest

from dealing import shuffled
from harness import ROOT, need

ORDERS = [(i, "east" if i % 3 else "west", i % 101 + (i > 5000) / 4) for i in range(6000)]
ORDERS_CSV = b"id,region,amount,note\n" + "".join(
    f'{i},{region},{amount:g},"line one\nline {i}, two"\n' for i, region, amount in ORDERS
).encode()

# Stand-ins that do the work on this machine, one task after another. Real Slurm is left to
# `make test-cluster`.
SBATCH = """#!/bin/bash
script=$(cat)
echo "$*" >> submitted
[[ $* =~ --array=0-([0-9]+) ]]
for task in $(seq 0 "${BASH_REMATCH[1]}"); do
    SLURM_ARRAY_TASK_ID=$task bash -c "$script" >&2 || exit
done
echo 1
"""
SCONTROL = """#!/bin/sh
echo 'MaxArraySize            = 4'
echo "SchedulerParameters     = ${SCHEDULER:-(null)}"
"""
SSH = """#!/bin/sh
while [ "$1" != -- ]; do shift; done
shift
SHELL=/bin/sh exec sh -c "$*"
"""


def sections(page):
    """Maps each heading of a page to its `sh` blocks."""
    parts = re.split(r"^## (.*)\n", (ROOT / "docs" / page).read_text(), flags=re.M)
    blocks = (re.findall(r"^```sh\n(.*?)^```$", part, re.S | re.M) for part in parts[2::2])
    return dict(zip(parts[1::2], blocks))


def follow(sm, heading, page="recipes.md", **env):
    """Runs each block of a section, and returns their outputs."""
    return [sm.shell(block, text=True, env=env).stdout for block in sections(page)[heading]]


@pytest.fixture
def logs(tmp_path):
    entries = [
        f"2027-01-01 ERROR {i}\n  at one\n  at two\n" if i % 10 == 0 else f"2027-01-01 INFO {i}\n"
        for i in range(2000)
    ]
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/a.log").write_text("".join(entries[:500]))
    (tmp_path / "logs/b.log.gz").write_bytes(gzip.compress("".join(entries[500:]).encode()))
    (tmp_path / "logs/c.log").write_text("2027-01-02 INFO no error today\n")
    return "".join(entries) + "2027-01-02 INFO no error today\n"


@pytest.fixture
def cluster(sm, tmp_path):
    need("mlr")
    (tmp_path / "orders.csv.gz").write_bytes(gzip.compress(ORDERS_CSV))
    (tmp_path / "bin").mkdir()
    for name, script in {"sbatch": SBATCH, "scontrol": SCONTROL, "ssh": SSH}.items():
        (tmp_path / "bin" / name).write_text(script)
        (tmp_path / "bin" / name).chmod(0o755)
    sm.env.update(PATH=f"{tmp_path}/bin:{ROOT}/scripts:{sm.env['PATH']}", HOME=str(tmp_path))


def assert_totals(directory):
    totals = [json.loads(part.read_text())["amount_sum"] for part in directory.glob("part-*")]
    assert len(totals) == 6
    assert sum(totals) == sum(amount for _, _, amount in ORDERS)
    assert (directory / "_SUCCESS").exists()


def test_every_recipe_has_a_test():
    for heading in sections("recipes.md"):
        assert "test_" + re.sub("[ -]", "_", heading.lower()) in globals()


def test_logs(sm, fuse, logs):
    errors, counts = follow(sm, "Logs")
    assert errors == "200\n"
    lines = [int(row.split()[0]) for row in counts.splitlines()]
    assert (len(lines), sum(lines)) == (8, logs.count("\n"))


def test_sums_and_other_aggregates(sm, cluster):
    (output,) = follow(sm, "Sums and other aggregates")
    rows = [line.split(",") for line in output.splitlines()[1:]]
    assert [row[0] for row in rows] == ["west", "east"]
    for region, *figures in rows:
        amounts = [amount for _, name, amount in ORDERS if name == region]
        expected = [sum(amounts), len(amounts), sum(amounts) / len(amounts)]
        assert list(map(float, figures)) == pytest.approx(expected)


def test_grouping_by_a_key(sm, cluster):
    (output,) = follow(sm, "Grouping by a key")
    whole = sm.shell("mlr --csv stats1 -a p50,distinct_count -f amount -g region orders.csv.gz")
    assert sorted(output.splitlines()) == sorted(whole.stdout.decode().splitlines())
    assert output.startswith("region,") and output.count("\n") == 3


def test_joining_two_inputs(sm, fuse, cluster, tmp_path):
    refunds = [(n * 37 % 7000, n) for n in range(300)]
    (tmp_path / "refunds.csv").write_text("order,refund\n" + "".join(f'"{a}",{b}\n' for a, b in refunds))
    (output,) = follow(sm, "Joining two inputs")
    rows = csv.DictReader(io.StringIO(output))
    assert sorted((int(row["id"]), int(row["refund"]), row["region"]) for row in rows) == sorted(
        (order, refund, ORDERS[order][1]) for order, refund in refunds if order < len(ORDERS)
    )


@pytest.fixture
def corpus(tmp_path):
    records = [{"id": i, "author": f"a{i % 400}", "text": f"é {i % 1000}"} for i in range(3200)]
    (tmp_path / "corpus").mkdir()
    (tmp_path / "corpus/a.jsonl").write_text("\n".join(map(json.dumps, records[:1500])))
    rest = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records[1500:])
    (tmp_path / "corpus/b.jsonl.gz").write_bytes(gzip.compress(rest.encode()))
    return records


def test_removing_duplicates(sm, corpus, tmp_path):
    need("mlr")
    follow(sm, "Removing duplicates")
    kept = map(json.loads, (tmp_path / "unique.jsonl").read_text().splitlines())
    assert sorted(kept, key=lambda record: record["id"]) == corpus[:1000]


def test_shuffled_shards_and_held_out_sets(sm, corpus, tmp_path):
    need("zstd")
    follow(sm, "Shuffled shards and held-out sets")
    shards = [sm.tool("zstd", "-dc", p).stdout.splitlines() for p in sorted(tmp_path.glob("shards/train-*"))]
    assert list(map(len, shards)) == [400] * 8
    assert [json.loads(line) for shard in shards for line in shard] == shuffled(corpus, 7)
    paths = [f"sets/{name}/00000.jsonl.zst" for name in ("train", "val", "test")]
    sets = [sm.tool("zstd", "-dc", path).stdout.splitlines() for path in paths]
    authors = [len({json.loads(line)["author"] for line in lines}) for lines in sets]
    assert (sum(authors), sum(map(len, sets))) == (400, 3200)
    assert authors == pytest.approx([360, 20, 20], abs=15)


def test_hive_partitions(sm, tmp_path):
    if not shutil.which("duckdb"):
        pytest.skip("duckdb is not on the PATH; scripts/test installs it where micromamba is")
    (tmp_path / "orders.csv.gz").write_bytes(gzip.compress(ORDERS_CSV))
    assert follow(sm, "Hive partitions") == ["orders\n2000\n"]
    assert (tmp_path / "lake/region=east/part-00000.csv").exists()


def test_loading_a_database_in_parallel(sm, cluster, tmp_path):
    (tmp_path / "bin/psql").write_text('#!/bin/sh\ncat > "copied-$SPLITMOUNT_INDEX"\n')
    (tmp_path / "bin/psql").chmod(0o755)
    follow(sm, "Loading a database in parallel")
    header, body = ORDERS_CSV.split(b"\n", 1)
    copies = [path.read_bytes().split(b"\n", 1) for path in sorted(tmp_path.glob("copied-*"))]
    assert [first_line for first_line, _ in copies] == [header] * 8
    assert b"".join(rows for _, rows in copies) == body


def test_a_global_sort(sm, logs, tmp_path):
    follow(sm, "A global sort")
    assert (tmp_path / "sorted.log").read_text().splitlines() == sorted(logs.splitlines())
    expected = sm.tool("sort", "-k", "3,3n", input=logs, text=True).stdout
    assert (tmp_path / "merged.log").read_text() == expected


def test_samples(sm, cluster, corpus, tmp_path):
    follow(sm, "Samples")
    with open(tmp_path / "sample.csv") as sample, open(tmp_path / "trial.csv") as trial:
        assert len(list(csv.DictReader(sample))) == pytest.approx(60, abs=30)
        amounts = [float(row["amount"]) for row in csv.DictReader(trial)]
    assert len(amounts) == pytest.approx(500, abs=60) and min(amounts) > 50
    kept = list(map(json.loads, (tmp_path / "authors.jsonl").read_text().splitlines()))
    authors = {record["author"] for record in kept}
    assert len(authors) == 25
    assert len(kept) == sum(record["author"] in authors for record in corpus)


def test_pipelines(sm, cluster, tmp_path):
    whole = sm.tool("mlr", "--csv", "filter", "$amount > 50", "orders.csv.gz", text=True).stdout
    assert follow(sm, "Pipelines") == [whole]
    shutil.rmtree(tmp_path / "large")
    (tmp_path / "bin/mlr").symlink_to(shutil.which("false"))
    sm.shell(sections("recipes.md")["Pipelines"][0], status=1)
    assert not (tmp_path / "large/_SUCCESS").exists()


def test_csv_with_duckdb(sm, fuse, tmp_path):
    if not shutil.which("duckdb"):
        pytest.skip("duckdb is not on the PATH; scripts/test installs it where micromamba is")
    (tmp_path / "orders.csv.bz2").write_bytes(bz2.compress(ORDERS_CSV))
    totals, _ = follow(sm, "CSV with DuckDB")
    east, west = (sum(row[2] for row in ORDERS if row[1] == name) for name in ("east", "west"))
    assert totals.split() == ["region,total", f"east,{east}", f"west,{west}"]
    query = "SELECT count(DISTINCT id), count(*), sum(amount) FROM 'parquet/*.parquet'"
    answer = sm.tool("duckdb", "-csv", "-noheader", "-c", query, text=True).stdout
    assert answer.strip() == f"6000,6000,{east + west:.2f}"


def test_paired_fastq(sm, fuse, tmp_path):
    need("seqkit")
    for mate, length in ((1, 40), (2, 12)):
        reads = "".join(f"@read{i}/{mate}\n{'A' * length}\n+\n{'@' * length}\n" for i in range(999))
        (tmp_path / f"sample_R{mate}.fastq.gz").write_bytes(gzip.compress(reads.encode()))
    follow(sm, "Paired FASTQ")
    counts = [
        [int(row.split("\t")[3]) for row in part.read_text().splitlines()[1:]]
        for part in tmp_path.glob("stats/part-*")
    ]
    assert [first == second for first, second in counts] == [True] * 4
    assert sum(first for first, _ in counts) == 999


def test_training_shards(sm, fuse, tmp_path):
    need("zstd")
    lines = [json.dumps({"id": i, "text": "word " * (i % 300)}) + "\n" for i in range(3200)]
    (tmp_path / "corpus").mkdir()
    (tmp_path / "corpus/a.jsonl").write_text("".join(lines[:333]))
    (tmp_path / "corpus/b.jsonl.gz").write_bytes(gzip.compress("".join(lines[333:]).encode()))
    counts, _ = follow(sm, "Training shards")
    assert counts.splitlines() == ["0 800", "1 800", "2 800", "3 800"]
    shards = [sm.tool("zstd", "-dc", p).stdout for p in sorted(tmp_path.glob("upload/train-*"))]
    assert b"".join(shards).decode() == "".join(lines)
    assert len(shards) == 3 and max(map(len, shards)) <= 1 << 20


def test_daily_increments(sm, tmp_path):
    (tmp_path / "daily").mkdir()
    (tmp_path / "etl.py").write_text('#!/bin/sh\necho "$SPLITMOUNT_NAME" >>runs; cat\n')
    (tmp_path / "etl.py").chmod(0o755)
    for day in ("01", "02"):
        (tmp_path / f"daily/{day}.csv").write_text(f"day,note\n{day},a\n")
        follow(sm, "Daily increments")
    assert (tmp_path / "runs").read_text() == "01\n02\n"
    assert (tmp_path / "all.csv").read_text() == "day,note\n01,a\n02,a\n"


def test_slurm(sm, cluster, tmp_path):
    (output,) = follow(sm, "Slurm")
    assert "to build the index" in output
    assert_totals(tmp_path / "totals")


def test_containers(sm, logs, tmp_path):
    joined = ""
    for index in range(8):
        count, _ = follow(sm, "Containers", JOB_COMPLETION_INDEX=index)
        lines = (tmp_path / "newest-first.log").read_text().splitlines(keepends=True)
        assert int(count) == len(lines)
        joined += "".join(reversed(lines))
    assert joined == logs


def test_tools_that_write_beside_their_input(sm, fuse, tmp_path):
    need("seqkit")
    (tmp_path / "genome.fasta").write_text("".join(f">chr{i}\nACGT\nAC\n" for i in range(12)))
    follow(sm, "Tools that write beside their input")
    indexes = "".join(path.read_text() for path in sorted(tmp_path.glob("work/*.fai")))
    assert [row.split()[:2] for row in indexes.splitlines()] == [[f"chr{i}", "6"] for i in range(12)]


def test_cluster_with_slurm(sm, cluster, logs, tmp_path):
    follow(sm, "With Slurm", page="cluster.md")
    parts = sorted(tmp_path.glob("errors/part-*"))
    assert [part.read_text().count("ERROR") for part in parts] == [50, 150, 0]
    assert (tmp_path / "errors/_SUCCESS").exists()
    assert "--time=30 -c 2 --mem 1G" in (tmp_path / "submitted").read_text()


def test_sbatch_heeds_max_array_tasks_and_keeps_further_files(sm, cluster, tmp_path):
    sm("plan", "-n", 6, "--save", "plan", "orders.csv.gz")
    job = ["plan", "out", "--name", "{#name}.{#}", "--", "sh", "-c", "cat > {#out}.csv"]
    sm.tool("splitmount-sbatch", *job, env={"SCHEDULER": "bf_continue,max_array_tasks=2,defer"})
    assert "--array=0-1 " in (tmp_path / "submitted").read_text().splitlines()[-1]
    assert (tmp_path / "out/orders.5.csv").exists()
    assert sm("cat", "out") == ORDERS_CSV
    assert b"plan --save" in sm.tool("splitmount-sbatch", "no-plan", *job[1:], status=2).stderr


def test_sbatch_passes_arguments_untouched_and_skips_a_needless_index(sm, cluster, tmp_path):
    sm("plan", "--save", "my plan", "orders.csv.gz")
    words = ["it's", "$HOME `id`", "a\nEND\n", "\\", ""]
    output = sm.tool("splitmount-sbatch", "my plan", "my out", "--", "printf", "%s|", *words).stdout
    assert (tmp_path / "my out/part-00000").read_text() == "|".join(words) + "|"
    assert b"index" not in output


@pytest.mark.parametrize("paired", [[], ["--paired"]])
def test_sbatch_indexes_plain_reads_only_in_pairs(sm, cluster, tmp_path, paired):
    for mate in ("R1", "R2"):
        (tmp_path / f"s_{mate}.fq").write_text("".join(f"@{n}\nA\n+\nI\n" for n in range(20)))
    sm("plan", *paired, "-n", 4, "--save", "plan", "s_R1.fq", "s_R2.fq")
    output = sm.tool("splitmount-sbatch", "plan", "out", "--", "wc", "-l").stdout
    assert (b"index" in output) == bool(paired)
    assert sum(int(part.read_text()) for part in tmp_path.glob("out/part-*")) == 160


def test_cluster_tasks_deal_their_own_splits(sm, fuse, cluster, tmp_path):
    dealing, reducing = sections("cluster.md")["Keys beyond one node"]
    sm.shell(dealing)
    for task in range(4):
        sm.shell(reducing, env={"SLURM_ARRAY_TASK_ID": task})
    found = {line for path in tmp_path.glob("*.medians") for line in path.read_bytes().split()}
    whole = sm.shell("mlr --csv stats1 -a p50 -f amount -g region orders.csv.gz").stdout
    assert found == set(whole.split())


def test_sbatch_runs_a_plan_by_key_from_one_copy(sm, cluster, tmp_path):
    sm("plan", "--key", "region", "--save", "plan", "orders.csv.gz")
    job = ["plan", "out", "--name", "{#key}", "--", "mlr", "--icsv", "--onidx", "count"]
    assert b"index" not in sm.tool("splitmount-sbatch", *job).stdout
    assert [(tmp_path / "out" / key).read_text() for key in ("east", "west")] == ["4000\n", "2000\n"]
    assert len(list(tmp_path.glob("plan.index/*.smscratch"))) == 1


def test_cluster_over_ssh(sm, cluster, tmp_path):
    need("parallel")
    follow(sm, "Over ssh", page="cluster.md")
    assert_totals(tmp_path / "totals")
