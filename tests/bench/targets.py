"""The speed and memory targets. Every job has two workers."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import replace

import genomics
import pipes
from data import GIB, MIB
from measure import JOBS, Command, Gauge, Row, hadoop_count, memory_row, passes_row

# Exit status 1, for no match, cannot arise unless a split holds only a few lines.
GREP = "grep -c ERROR"
RUN = "splitmount run -q -j2"
PARALLEL = "parallel --will-cite -j2 -k"
SMALLEST_BYTES = 4 * MIB
TINY_BLOCK_BYTES = 937  # parallel runs on to a line end, which makes its pieces about 1,000 bytes


# A name, a tool, and what turns its output into numbers that add up.
TOOLS = [
    ("wc", "wc -l", ""),
    ("quarter", "grep -c /users/", ""),
    ("filter", "grep INFO", " | wc -l"),
    ("cut", "cut -d' ' -f2", " | wc -c"),
    ("awk", "mawk '$6 == 404 { n++ } END { print n + 0 }'", ""),
]


def over(directory: str, job: str) -> str:
    return f"printf '%s\\n' {directory}/* | {JOBS} {job}"


def hadoop_records(output: str) -> object:
    return json.loads(output)["records"]


def line_count(output: str) -> object:
    return output.count("\n")


def rows_below_headers(output: str) -> object:
    """Adds up what `wc -l` says of a CSV file's parts, less their headers."""
    return sum(int(line.split()[0]) - 1 for line in output.splitlines())


def scaled(size: int, scale: float) -> int:
    return max(int(size * scale), SMALLEST_BYTES)


def plain(scale: float) -> Iterator[Row | Gauge]:
    size = scaled(2 * GIB, scale)
    log, split = f"log-{size}.log", size // 32
    parts = log + ".32parts"
    run = Command(f"{RUN} -s {split} {log} -- {GREP}")
    mount, read = f"splitmount -q -s {split} {log} mnt", over("mnt/parts", GREP)
    pipepart = Command(f"{PARALLEL} --pipepart -a {log} --block {split} {GREP}")
    split_n = Command(f"seq 32 | {JOBS} sh -c 'split -n l/$0/32 {log} | {GREP}'")
    split_n_name = r"`split -n l/K/N \| grep`"

    work = "Log, `run`"
    yield Row("run-pipepart", [log], run, pipepart, work, "`parallel --pipepart`", faster=2)
    yield Row("run-split", [log], run, split_n, work, split_n_name, faster=2)
    # How much a job gains depends on how much of its time went to feeding the tool.
    for name, tool, after in TOOLS:
        ours = Command(f"{RUN} -s {split} {log} -- {tool}{after}")
        theirs = Command(f"{PARALLEL} --pipepart -a {log} --block {split} -q {tool}{after}")
        work, peer = f"Log, `run -- {tool}`", "`parallel --pipepart`"
        yield Row(f"run-{name}", [log], ours, theirs, work, peer, faster=2)
    ours, work = Command(f"{mount}; {read}; {read}"), "Log, mount and two passes"
    before = Command(f"{over(parts, GREP)}; {over(parts, GREP)}")
    yield Row("mount-twice", [log, parts], ours, before, work, "split beforehand")
    iterate = Command(f"iterate {log} split-size={split}", answer=str.strip)
    hadoop = hadoop_count("text", log, split)
    yield Row("library", [log], iterate, hadoop, "Log, every record", "Hadoop", faster=4)

    lines = split // 115
    plan = Command(f"splitmount plan -q -l {lines} {log} | tail -n +2 | cut -f4", answer=str)
    by_lines = Command(f"split -l {lines} {log} out/", check="stat -c %s out/*", answer=str)
    yield Row("plan-lines", [log], plan, by_lines, "Log, `plan -l`", "`split -l`", faster=6)
    records = Command(f"splitmount cat -q --view records {log} | wc -c")
    offsets = Command(f"grep -b '' {log} | wc -c")
    work = "Log, `cat --view records`"
    yield Row("records", [log], records, offsets, work, "`grep -b ''`", faster=3.5)

    yield memory_row("memory-plain", [log], "Log, memory of a mount", "", 32)
    line = f"sparse-{size // 2}.log"
    yield memory_row("memory-line", [line], "One huge line, memory of a mount", "-n 2", 32)


def compressed(scale: float) -> Iterator[Row | Gauge]:
    size = scaled(512 * MIB, scale)
    log = f"log-{size}.log"
    gz, bgzf, zst, bz2 = log + ".gz", log + ".bgz", log + ".zst", f"log-{size // 4}.log.bz2"
    block = f"--block {size // 8 + 4096}"
    index = f"splitmount index -q {gz}"

    def run(name: str) -> Command:
        return Command(f"{RUN} -n 8 {name} -- {GREP}")

    def piped(decoder: str, name: str) -> Command:
        return Command(f"{decoder} -dc <{name} | {PARALLEL} --pipe {block} {GREP}")

    igzip = r"`igzip -dc \| parallel --pipe`"
    yield Row("gzip-first", [gz], run(gz), piped("igzip", gz), "gzip, `run`", igzip, faster=1.8)
    indexed, work = replace(run(gz), setup=index), "gzip, `run` with an index"
    yield Row("gzip-indexed", [gz], indexed, piped("igzip", gz), work, igzip, faster=2.5)
    rapid, peer = piped("rapidgzip -P2", gz), r"`rapidgzip -dc \| parallel --pipe`"
    yield Row("gzip-rapid", [gz], run(gz), rapid, "gzip, `run`", peer, faster=2)
    rapid, peer = Command(f"rapidgzip -P2 -dc {gz} | {GREP}"), r"`rapidgzip -dc \| grep`"
    yield Row("gzip-rapid-alone", [gz], run(gz), rapid, "gzip, `run`", peer)
    yield Row("bgzf", [bgzf], run(bgzf), piped("igzip", bgzf), "BGZF, `run`", igzip, faster=2.5)

    ours = Command(f"splitmount -q -n 8 {gz} mnt; {over('mnt/parts', GREP)}")
    ratarmount = f"ratarmount -d 0 -P 2 --index-file out/index {gz} mnt >&2"
    theirs = Command(f"{ratarmount}; {PARALLEL} --pipepart -a mnt/{log} {block} {GREP}")
    peer = "ratarmount, `parallel --pipepart`"
    yield Row("gzip-mount", [gz], ours, theirs, "gzip, mount and first read", peer, faster=4)
    ours = replace(ours, setup=index)
    theirs = replace(theirs, setup=f"{ratarmount}; fusermount3 -u mnt; test -s out/index")
    yield Row("gzip-mount-indexed", [gz], ours, theirs, "The same with indexes", peer, faster=4)

    start = f"{{{{ splitmount cat -q -n 8 --only {{}} {gz} || true; }}}} | head -c 4096 | wc -c"
    last, first = (Command(start.format(split), setup=index) for split in (7, 0))
    work = "gzip with an index, first bytes of the last split"
    yield Row("gzip-last", [gz], last, first, work, "of the first", adds_seconds=0.01)

    work = "bzip2, `run`"
    hadoop = hadoop_count("text", bz2, size // 4 // 32)
    hadoop = replace(hadoop, answer=hadoop_records)
    lines = Command(f"{RUN} -n 8 {bz2} -- grep -c ''")
    yield Row("bzip2-hadoop", [bz2], lines, hadoop, work, "Hadoop", faster=1.3)
    lbzip2 = Command(f"lbzip2 -n2 -dc <{bz2} | {GREP}")
    yield Row("bzip2-lbzip2", [bz2], run(bz2), lbzip2, work, "`lbzip2 -n2`", within=1.25)
    peer = r"`zstd -dc \| parallel --pipe`"
    yield Row("zstd", [zst], run(zst), piped("zstd", zst), "zstd, `run`", peer, faster=1.5)

    # Splits as files are read out of order. Ten times the input may take twelve times as long.
    def as_files(name: str) -> Command:
        return Command(f"splitmount run -q -j32 -n 64 {name} -- {GREP} {{}}")

    theirs, work = Command(f"zstd -dc <{zst} | {GREP}"), "One zstd frame, `run -j 32 {}`"
    yield Row("zstd-files", [zst], as_files(zst), theirs, work, r"`zstd -dc \| grep`", within=3)
    large = f"log-{size * 10}.log.zst"
    ours = replace(as_files(large), answer=line_count, fills_memory=True)
    theirs = replace(as_files(zst), answer=line_count)
    work = "The same, ten times the input"
    yield Row("zstd-files-10x", [large, zst], ours, theirs, work, "a tenth of it", within=12)

    job = f"splitmount run -q -j32 -n 64 a.zst -- {GREP} {{}}"
    yield passes_row("passes-zstd", {"a.zst": large}, "The same, how often it is decoded", job)
    job = "splitmount run -q -j32 -n 64 --paired s_R1.fq.zst s_R2.fq.zst -- wc -l {R1} {R2}"
    mates = {f"s_R{n}.fq.zst": f"{shape}-{size * 5}.fastq.zst" for n, shape in ((1, "fastq"), (2, "mate"))}
    yield passes_row("passes-paired", mates, "Likewise paired FASTQ in zstd", job)
    job = f"splitmount run -q -j32 -n 64 --memory 24M a.xz -- {GREP} {{}}"
    work = "Likewise one xz block, 20 times `--memory`"
    yield passes_row("passes-xz", {"a.xz": f"log-{size}.log.xz1"}, work, job)
    job, work = f"{RUN} -n 8 a.xz -- {GREP}", "One xz block, `run -n 8`"
    yield passes_row("passes-xz-run", {"a.xz": f"log-{size}.log.xz1"}, work, job, most=1)
    job, work = f"{RUN} -n 64 --only 63 a.csv.zst -- wc -l", "CSV in zstd, the last split alone"
    yield passes_row("passes-last", {"a.csv.zst": f"csv-{size}.csv.zst"}, work, job, most=1)
    job, work = "splitmount plan -l 100k a.zst b.zst", "Two zstd files, `plan -l`"
    yield passes_row("passes-count", {"a.zst": zst, "b.zst": large}, work, job, most=1)

    xz = f"log-{size // 2}.log.xz6"
    theirs = Command(f"xz -T2 -dc <{xz} | {GREP}")
    yield Row("xz", [xz], run(xz), theirs, "xz in blocks, `run`", "`xz -T2`", within=1.1)
    ours = Command(f"splitmount cat -q --threads 2 {xz} | {GREP}")
    yield Row("xz-cat", [xz], ours, theirs, "xz in blocks, `cat`", "`xz -T2`", within=1.1)
    # The last split starts inside a block, which it has to decode from the start.
    xz = f"log-{size // 2}.log.xz"
    alone = f"splitmount cat -q -n 8 --only {{}} {xz} | {GREP}"
    last, first = (Command(alone.format(split), answer=line_count) for split in (7, 0))
    yield Row("xz-last", [xz], last, first, "xz in blocks, last split", "the first", within=1.1)

    yield memory_row("memory-gzip", [gz], "gzip, memory of a mount", "-n 8", 256)
    yield memory_row(
        "memory-gzip-10x", [f"log-{size * 10}.log.gz"], "gzip, ten times the input", "", 256
    )


def formats(scale: float) -> Iterator[Row]:
    size = scaled(512 * MIB, scale)
    csv = f"csv-{size}.csv"
    ours = Command(f"{RUN} -n 8 {csv} -- wc -l", answer=rows_below_headers)
    script = f"qsv split -q -s {size // 900} out {csv}"
    qsv = Command(script, check=over("out", "wc -l"), answer=rows_below_headers)
    work = "CSV with quoted newlines, `run -- wc -l`"
    yield Row("csv", [csv], ours, qsv, work, "`qsv split`", faster=10)

    for shape in ("sam", "vcf"):
        name = f"{shape}-{size}.{shape}"
        job = f"{RUN} -n 32 {name} {{}} -- grep -c '^[^@#]'"
        ours, theirs = Command(job.format("")), Command(job.format("--format text"))
        work = f"{shape.upper()} in groups, `run`"
        yield Row(f"groups-{shape}", [name], ours, theirs, work, "as lines", within=1.2)

    # parallel cuts inside quotes and repeats no header, so only the lines are compared.
    zipped = csv + ".zip"
    ours = Command(f"{RUN} -n 8 --view body {zipped} -- wc -l")
    theirs = Command(f"unzip -p {zipped} | {PARALLEL} --pipe --block {size // 8 + 4096} wc -l; echo -1")
    yield Row("zip", [zipped], ours, theirs, "CSV in a zip, `run`", r"`unzip -p \| parallel --pipe`", faster=3)

    # seqkit gets links with no .gz in their names, or it would spend its time compressing.
    seqkit = "seqkit split2 --quiet -j2 -p 8 -O out -f"
    for name, codec in (("fastq", ""), ("fastq-gzip", ".gz")):
        fastq = f"fastq-{size}.fastq{codec}"
        ours = Command(f"{RUN} -n 8 {fastq} -- wc -c")
        theirs = Command(
            f"{seqkit} s.fastq", setup=f"ln -s {fastq} s.fastq", check="cat out/* | wc -c"
        )
        work = f"FASTQ{codec and ' in gzip'}, `run -- wc -c`"
        yield Row(name, [fastq], ours, theirs, work, "`seqkit split2`", faster=3)

    first, second = mates = [f"{shape}-{size // 2}.fastq.gz" for shape in ("fastq", "mate")]
    copy = f"cp {first} s_R1.fastq.gz; cp {second} s_R2.fastq.gz"
    links = f"ln -s {first} s_R1.fastq; ln -s {second} s_R2.fastq"
    theirs = Command(f"{seqkit} -1 s_R1.fastq -2 s_R2.fastq; {over('out', 'wc -l')}", setup=links)
    peer = "`seqkit split2`, then jobs"
    ours = Command(f"{RUN} --paired -n 8 s_R?.fastq.gz -- wc -l", setup=copy)
    yield Row("paired", mates, ours, theirs, "Paired FASTQ in gzip, `run`", peer, faster=3)
    count = "sh -c 'wc -l <$0; wc -l <$1'"
    ours = Command(f"{RUN} --paired -n 8 s_R?.fastq.gz -- {count} {{R1}} {{R2}}", setup=copy)
    work = "The same as files, `{R1} {R2}`"
    yield Row("paired-files", mates, ours, theirs, work, peer, faster=3)

    seq = f"none-{size}.seq"
    ours = Command(f"iterate {seq} split-size={size // 8}", answer=str.strip)
    work = "SequenceFile, every record"
    yield Row("seq", [seq], ours, hadoop_count("seq", seq, size // 8), work, "Hadoop", faster=2)
    # JDK 17 prints surplus digits for some numbers, so only the records are compared.
    seq = f"doubles-{size // 2}.seq"
    ours = Command(f"iterate {seq} split-size={size // 16} | cut -d ' ' -f1")
    hadoop = replace(hadoop_count("seq", seq, size // 16), answer=hadoop_records)
    yield Row("seq-doubles", [seq], ours, hadoop, "The same, doubles as text", "Hadoop", faster=2)


def binary(scale: float) -> Iterator[Row | Gauge]:
    size = scaled(512 * MIB, scale)
    parquet, bam = f"csv-{size}.csv.parquet", f"sam-{size}.sam.bam"

    count = "duckdb -csv -noheader -c \"SELECT count(*) FROM '{}'\""
    check = f"splitmount -q -n 16 {parquet} mnt; {count.format('mnt/parts/*.parquet')}"
    ours = Command(f"{RUN} -n 16 {parquet} -- wc -c", check=check)
    copy = f"SET threads = 2; COPY (FROM '{parquet}') TO 'out' (FORMAT parquet, FILE_SIZE_BYTES '16MB')"
    theirs = Command(f'duckdb -c "{copy}"', check=count.format("out/*.parquet"))
    yield Row("parquet", [parquet], ours, theirs, "Parquet, `run -- wc -c`", "DuckDB", faster=10)
    # The goal is 50 ms a gigabyte, and Parquet takes three eighths of the CSV's size.
    large, work = parquet + ".10x", "Parquet, ten times that, mounted and sized"
    ours = Command(f"splitmount -q -n 16 {large} mnt; stat -c %s mnt/parts/*", answer=line_count)
    theirs = Command(f"seq 16 | sed 's/.*/{large}/' | xargs stat -L -c %s", answer=line_count)
    seconds = round(0.05 * 10 * size * 3 / 8 / 1e9, 3)
    yield Row("parquet-mount", [large], ours, theirs, work, "`stat`", adds_seconds=seconds)
    yield memory_row("memory-parquet", [large], "Parquet, memory of a mount", "", 32)

    ours = Command(f"{RUN} -n 16 {bam} -- wc -c", check=f"{RUN} -n 16 {bam} -- samtools view -c")
    theirs = Command(f"samtools view -@2 -1 -o out/a.bam {bam}", check="samtools view -c out/a.bam")
    yield Row("bam", [bam], ours, theirs, "BAM, `run -- wc -c`", "`samtools view -1 -@2`", faster=2)
    yield memory_row("memory-bam", [bam + ".10x"], "BAM, ten times that, memory of a mount", "", 256)


def documents(scale: float) -> Iterator[Row | Gauge]:
    size = scaled(512 * MIB, scale)

    # The record counts are compared, as each side writes frames of its own.
    def counted(name: str, pattern: str) -> Command:
        return Command(f"{RUN} -n 16 {name} -- wc -c", check=f"{RUN} -n 16 {name} -- grep -c {pattern}")

    array = f"json-{size}.json"
    options = f"FORMAT json, FILE_SIZE_BYTES {size // 16}"
    copy = f"SET threads = 2; COPY (FROM '{array}') TO 'out' ({options})"
    theirs = Command(f'duckdb -c "{copy}"', check="cat out/* | wc -l")
    work = "JSON array, `run -- wc -c`"
    yield Row("json", [array], counted(array, "score"), theirs, work, "DuckDB", faster=6)

    xml = f"xml-{size // 2}.xml"
    script = f"xml_split -s {size // 32 // 1024}K -b out/p {xml}"
    theirs = Command(script, check="cat out/* | grep -o '<page ' | wc -l")
    work = "XML, `run -- wc -c`"
    yield Row("xml", [xml], counted(xml, "'<page '"), theirs, work, "`xml_split`", faster=50)
    for shape in ("json", "xml"):
        work = f"{shape.upper()}, ten times that, memory of a mount"
        large = f"{shape}-{size * (10 if shape == 'json' else 5)}.{shape}"
        yield memory_row(f"memory-{shape}", [large], work, "", 32)


def outputs(scale: float) -> Iterator[Row]:
    size = scaled(512 * MIB, scale)
    log, csv, cap = f"log-{size}.log", f"csv-{size}.csv", size // 16

    job = f"{RUN} -n 16 {csv}"
    ours = Command(f"{job} -- grep -v NO-SUCH-TEXT | wc -l")
    theirs = Command(f"echo $(($({job} --gather none -- grep -v NO-SUCH-TEXT | wc -l) - 15))")
    work = "CSV, `run` of a filter, gathered"
    yield Row("gather", [csv], ours, theirs, work, "`--gather none`", within=1.05)

    def to_memory(script: str, reader: str) -> Command:
        """Writes to tmpfs, so that syncing is not what is timed."""
        shm = "/dev/shm/splitmount-bench-$UID"
        setup = f"rm -rf {shm}; mkdir {shm}; ln -s {shm} shm"
        return Command(script, setup, f"{reader} shm/[a-z]* | wc -l; rm -r {shm}")

    split = "splitmount split -q -j2"
    ours = to_memory(f"{split} -s {cap} {log} shm", "cat")
    theirs = to_memory(f"split -C {cap} {log} shm/", "cat")
    yield Row("split-plain", [log], ours, theirs, "Log, `split`", "`split -C`", faster=1.5)
    ours = to_memory(f"{split} -n 8 {csv} shm", "qsv cat rows")
    theirs = to_memory(f"qsv split -q -s {size // 900} --filename p{{}}.csv shm {csv}", "qsv cat rows")
    yield Row("split-csv", [csv], ours, theirs, "CSV, `split`", "`qsv split`", faster=3)
    # Our gzip files are a little smaller than those of gzip -1.
    for extension, tool in (("gz", "gzip -1"), ("zst", "zstd -3")):
        reader = f"{tool.split()[0]} -dc"
        ours = to_memory(f"{split} -s {cap} --name p{{#}}.{extension} {log} shm", reader)
        theirs = to_memory(f"split -C {cap} --filter='{tool} >$FILE.{extension}' {log} shm/", reader)
        work, peer = f"Log, `split` to `.{extension}`", f"`split --filter='{tool}'`"
        yield Row(f"split-{extension}", [log], ours, theirs, work, peer, faster=1.5)


def keys(scale: float) -> Iterator[Row | Gauge]:
    """Nothing is cached. We read every split, and the peers only write theirs."""
    size = scaled(460_000_000, scale)
    csv, large = f"events-{size}.csv", f"events-{size * 10}.csv"

    def ours(mode: str, name: str = csv) -> Command:
        return Command(f"{RUN} {mode} {name} -- wc -l", answer=rows_below_headers)

    def peer(script: str, files: str = "out") -> Command:
        return Command(script, check=over(files, "wc -l"), answer=rows_below_headers)

    by_value, by_hash = "--key region", "--key user_id -n 16"
    turns, shuffle = "--by turns -n 16", "--shuffle -n 16"
    qsv, work = peer(f"qsv partition region out {csv}"), "CSV, a split for each of 50 keys"
    yield Row("key-value", [csv], ours(by_value), qsv, work, "`qsv partition`", faster=3)
    rows = f"SELECT *, hash(user_id) % 16 AS h FROM read_csv('{csv}', all_varchar = true)"
    copy = f"SET threads = 2; COPY ({rows}) TO 'out' (FORMAT csv, PARTITION_BY h)"
    duckdb, work = peer(f'duckdb -c "{copy}"', "out/*"), "CSV, 16 splits by a key's hash"
    yield Row("key-hash", [csv], ours(by_hash), duckdb, work, "DuckDB", faster=3)
    split = replace(peer(f"split -n r/16 {csv} out/"), check="cat out/* | wc -l")
    yield Row("turns", [csv], ours(turns), split, "CSV, dealt in turn", "`split -n r/16`", faster=1.5)
    shuf = peer(f"shuf -o out/all {csv}")
    yield Row("shuffle", [csv], ours(shuffle), shuf, "CSV, shuffled", "`shuf`", faster=2)

    for name, mode in (("key-hash", by_hash), ("shuffle", shuffle)):
        more, fewer = (replace(ours(mode, each), answer=line_count) for each in (large, csv))
        more = replace(more, fills_memory=True)
        work = f"CSV, `{mode}`, ten times the input"
        yield Row(f"{name}-10x", [large, csv], more, fewer, work, "a tenth of it", within=12)
        yield memory_row(f"memory-{name}", [large], work + ", memory of a mount", mode, 256)


def small(scale: float) -> Iterator[Row]:
    count = max(int(10_000 * scale), 10)
    log = f"log-{count * 1000}.log"
    parts = f"{log}.{count}parts"
    ours, work = Command(f"{RUN} -n {count} {log} -- wc -l"), f"{count:,} tiny splits, `run`"
    theirs = Command(f"{PARALLEL} --pipepart -a {log} --block {TINY_BLOCK_BYTES} wc -l")
    yield Row("tiny-pipepart", [log], ours, theirs, work, "`parallel --pipepart`", faster=10)
    theirs = Command(f"printf '%s\\n' {parts}/* | {PARALLEL} wc -l")
    peer = "`parallel`, split beforehand"
    yield Row("tiny-parallel", [log, parts], ours, theirs, work, peer, faster=10)
    theirs = Command(over(parts, "wc -l"))
    yield Row("tiny-xargs", [log, parts], ours, theirs, work, "`xargs -P2`, split beforehand", faster=1)

    files = f"log-{count * 10_000}.log.{count * 10}parts"
    script = f"ulimit -n 1024; splitmount -q --combine {files}/ mnt; ls mnt/parts"
    ours = Command(script, check="stat -c %s mnt/parts/*")
    theirs = Command(f"find {files}/ -type f -printf '%s\\n'")
    work = f"{count * 10:,} small files, combined, mounted and listed"
    yield Row("many-files", [files], ours, theirs, work, "`find -printf %s`", within=4)

    sparse = f"sparse-{1024 * GIB}.log"
    ours = Command(f"splitmount -q {sparse} mnt; ls mnt/parts | wc -l")
    theirs = Command(f"echo $(($(stat -L -c %s {sparse}) / {64 * MIB}))")
    work = "1 TiB, mounted and listed"
    yield Row("terabyte", [sparse], ours, theirs, work, "`stat`", adds_seconds=0.5)
    ours = Command("ls mnt/by/s=1G/parts | wc -l", setup=f"splitmount -q {sparse} mnt")
    theirs = Command("ls mnt/parts | wc -l", setup=f"splitmount -q -s 1G {sparse} mnt")
    work = "1 TiB, a new tree by size listed"
    yield Row("mount-tree", [sparse], ours, theirs, work, "a tree that is there", adds_seconds=0.01)

    for name, data, tree, work in [
        ("splits", sparse, "s=128K", "1 TiB, a new tree of 8 million splits"),
        ("files", files, "s=512", f"{count * 10:,} files, a new tree by size"),
        ("combined", files, "s=64K,combine", "The same, combined"),
        ("even", files, "n=64", "The same, in 64 splits"),
    ]:
        mount = f"splitmount -q {data} mnt"
        look = f"stat -c %h mnt/by/{tree}/splits"
        ours, theirs = Command(look, setup=mount), Command(look, setup=f"{mount}; {look}")
        yield Row(f"tree-{name}", [data], ours, theirs, work, "a tree that is there", adds_seconds=0.01)

    log = "log-10000.log"
    ours, theirs = Command(f"{RUN} {log} -- wc -l"), Command(f"wc -l <{log}")
    yield Row("start-up", [log], ours, theirs, "10 KB, `run`", "`wc -l` alone", adds_seconds=0.003)


def rows(scale: float) -> list[Row | Gauge]:
    return [
        *plain(scale),
        *compressed(scale),
        *formats(scale),
        *binary(scale),
        *documents(scale),
        *keys(scale),
        *outputs(scale),
        *small(scale),
        *genomics.get_rows(scaled(256 * MIB, scale)),
        *pipes.get_rows(scaled(GIB, scale), scaled(512 * MIB, scale)),
    ]
