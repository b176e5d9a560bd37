"""Many readers at random offsets of every view, format and codec, with every byte checked."""

import bz2
import gzip
import lzma
import os
import random
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import harness
from mounting import KIB, MIB, VIEWS, descriptor_count, lines, make_kernel_forget, memory_kib, write

SECONDS = float(os.environ.get("STRESS_SECONDS", "5"))
SEED = int(os.environ.get("STRESS_SEED", "1"))
READER_COUNT = 256
SAMPLE_COUNT = 20
# Workers and decoders are pooled, so use climbs for a while before it is flat.
WARM_SECONDS = 30
TINY = ("--memory", "256K", "--page-size", "4K", "--checkpoint-size", "16K")


@pytest.fixture
def sm(tmp_path, monkeypatch):
    monkeypatch.setattr(harness, "TEST_SECONDS", harness.TEST_SECONDS + SECONDS)
    harness.adopt_orphans()
    program = harness.Splitmount(tmp_path)
    # glibc then fills each allocation, so a pooled buffer counts at once, not as reads reach into it.
    program.env["MALLOC_PERTURB_"] = "85"
    yield program
    program.close()


def make_input(sm):
    """Writes each format under each codec. Returns their records, joined in listing order."""
    harness.need("zstd", "lz4")
    codecs = {
        "": bytes,
        ".bz2": lambda data: bz2.compress(data[:9999]) + bz2.compress(data[9999:]),
        ".gz": gzip.compress,
        ".lz4": lambda data: sm.tool("lz4", input=data).stdout,
        ".xz": lambda data: lzma.compress(data, preset=0),
        ".zst": lambda data: sm.tool("zstd", input=data).stdout,
    }
    formats = {
        "csv": (b"id,note\n", lambda n, word: b'%d,"%s\n""%d"""\r\n' % (n, word, n)),
        "fasta": (b"", lambda n, word: b">%s\n%s\n" % (word, b"ACGT\n" * (n % 9) + b"A")),
        "fastq": (b"", lambda n, word: b"@%s\nACGT\n+\n@I%02d\n" % (word, n % 100)),
        "log": (b"", lambda n, word: word * (n % 3) + b"\n"),
    }
    bodies = {}
    for extension, (header, record) in formats.items():
        for suffix, compress in codecs.items():
            words = lines(64 * KIB, seed=f"{SEED}{extension}{suffix}").split()
            name = f"a.{extension}{suffix}"
            bodies[name] = b"".join(record(n, word) for n, word in enumerate(words))
            write(sm.directory / "in" / name, compress(header + bodies[name]))
    for number in range(8):  # never cut, and longer than any one request
        name = f"b{number}.pdf"
        bodies[name] = lines(2 * MIB, seed=f"{SEED}{name}")
        write(sm.directory / "in" / name, bodies[name])
    return b"".join(bodies[name] for name in sorted(bodies))


def read_calmly(sm, bodies):
    """Reads every file in order, through a mount with room to spare and a cache of its own."""
    with sm.mount("-s", "20K", "--cache-dir", "calm", "in") as mount:
        names = [
            f"splits/{split.name}/{view}"
            for split, part in zip(mount.splits(), mount.parts())
            for view in (["body", "data"] if part.suffix == ".pdf" else VIEWS)
        ]
        contents = {name: (mount / name).read_bytes() for name in ["manifest.tsv", *names]}
    assert b"".join(data for name, data in contents.items() if name.endswith("/body")) == bodies
    return list(contents.items())


def read_at_random(mount, contents, seed, done):
    rng = random.Random(seed)
    count = 0
    while not done.is_set():
        name, expected = rng.choice(contents)
        fd = os.open(mount / name, os.O_RDONLY | rng.choice([0, os.O_DIRECT]))
        try:
            os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)
            assert os.fstat(fd).st_size == len(expected), name
            for _ in range(3):
                offset, size = rng.randrange(len(expected) + 2), rng.randrange(2 << rng.randrange(17))
                assert os.pread(fd, size, offset) == expected[offset : offset + size], (name, offset)
                count += 1
        finally:
            os.close(fd)
    return count


def watch(mount, readers):
    """Returns samples of (KiB, descriptors), taken until time is up or a reader fails."""
    samples = []
    while len(samples) < SAMPLE_COUNT and not any(reader.done() for reader in readers):
        time.sleep(SECONDS / SAMPLE_COUNT)
        samples.append((memory_kib(mount.pid, "RssAnon"), descriptor_count(mount.pid)))
        if os.geteuid() == 0:
            make_kernel_forget(mount)
    return samples


def test_concurrent_readers(sm):
    print(f"STRESS_SEED={SEED}")
    contents = read_calmly(sm, make_input(sm))
    done = threading.Event()
    with sm.mount("-s", "20K", *TINY, "in") as mount, ThreadPoolExecutor(READER_COUNT) as pool:
        seeds = range(SEED, SEED + READER_COUNT)
        readers = [pool.submit(read_at_random, mount, contents, seed, done) for seed in seeds]
        try:
            samples = watch(mount, readers)
        finally:
            done.set()
        counts = [reader.result() for reader in readers]
    memory, descriptors = zip(*samples)
    print(f"{sum(counts)} reads of {len(contents)} files\nKiB: {memory}\ndescriptors: {descriptors}")
    assert sum(counts) >= READER_COUNT
    half = SAMPLE_COUNT // 2
    assert max(descriptors[half:]) <= max(descriptors[:half]) + 16
    if not harness.is_sanitized():
        assert max(memory) < 256 * KIB
        # A short run may not have met its peak by half time, so it is judged by its usual level.
        level = max if SECONDS >= 2 * WARM_SECONDS else statistics.median
        assert level(memory[half + half // 2 :]) < 1.1 * max(memory[:half])
