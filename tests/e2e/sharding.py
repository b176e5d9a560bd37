"""Samples and a plain model for the sharding tests."""

import bz2
import gzip
import lzma
import random
import subprocess
from dataclasses import dataclass
from typing import NamedTuple

from harness import need


def filtered(*command):
    def compress(data):
        need(command[0])
        return subprocess.run(command, input=data, stdout=subprocess.PIPE, check=True).stdout

    return compress


def in_streams(compress):
    """Joins many short streams, so that a small file has many places to start decoding."""
    return lambda data: b"".join(compress(data[at : at + 500]) for at in range(0, len(data), 500))


CODECS = {
    "": bytes,
    ".gz": gzip.compress,
    ".bgz": filtered("bgzip"),
    ".bz2": in_streams(bz2.compress),
    ".zst": filtered("zstd", "-c"),
    ".xz": lzma.compress,
    ".lz4": filtered("lz4", "-c"),
}


def read(name, bases):
    """A FASTQ read, whose quality line starts as a name line does."""
    return b"@%s\n%s\n+\n%s\n" % (name, bases, b"@" * len(bases))


# A format's extension: its options, its header, and how record `n` is made around some letters.
FORMATS = {
    ".log": ([], b"", lambda n, text: b"%d %s\n" % (n, text)),
    ".txt": (["--header", "1"], b"title\r\n", lambda n, text: b"%d %s\r\n" % (n, text)),
    ".csv": ([], b"id,note\n", lambda n, text: b'%d,"%s\n%d,""x"""\n' % (n, text, n)),
    ".fastq": ([], b"", lambda n, text: read(b"r%d" % n, text)),
    ".fasta": ([], b"", lambda n, text: b">s%d\n%s\n%s\n" % (n, text, text)),
    ".vcf": ([], b"##fileformat=VCFv4.2\n#CHROM\tPOS\n", lambda n, text: b"%s\t%d\n" % (text, n)),
    ".rec": (["--record-delimiter", "--"], b"", lambda n, text: b"-%d\n%s--" % (n, text)),
    ".err": (["--record-start", "^E"], b"", lambda n, text: b"E%d\n at %s\n" % (n, text)),
    ".dat": (["--format", "fixed", "--record-length", "9"], b"", lambda n, text: b"%09d" % n),
}


@dataclass
class Sample:
    args: list  # the options and the input
    header: bytes
    files: list  # each file's records

    @property
    def records(self):
        return [record for records in self.files for record in records]

    def data(self, groups):
        """What splits that hold these groups of records must read as."""
        return [self.header + b"".join(group) for group in groups]

    def groups(self, splits):
        """The inverse of `data`. Fails unless each record is there once, whole and in order."""
        groups, left = [], self.records
        for data in splits:
            assert data.startswith(self.header)
            groups.append([])
            body = data.removeprefix(self.header)
            while body:
                assert left and body.startswith(left[0])
                groups[-1].append(left.pop(0))
                body = body.removeprefix(groups[-1][-1])
        assert not left
        return groups


def make_sample(directory, extension, codec, counts):
    """Writes directory/in, with a file of so many records for each count."""
    options, header, make_record = FORMATS[extension]
    chance = random.Random(extension + codec)
    numbers = iter(range(1, sum(counts) + 1))
    (directory / "in").mkdir()
    files = []
    for index, count in enumerate(counts):
        texts = [bytes(chance.choices(b"ACGT", k=chance.randint(1, 40))) for _ in range(count)]
        files.append([make_record(next(numbers), text) for text in texts])
        stored = CODECS[codec](header + b"".join(files[-1]))
        (directory / f"in/f{index:03}{extension}{codec}").write_bytes(stored)
    return Sample([*options, "in"], header, files)


def splits(sm, *args):
    """Returns each split's `data`, or the view that `args` name."""
    command = ["sh", "-c", r"cat; printf '\036'"]
    return sm("run", "--gather", "none", *args, "--", *command).split(b"\x1e")[:-1]


class Piece(NamedTuple):
    index: int
    path: str
    start: int
    length: int
    hosts: str


def pieces(sm, *args):
    rows = [line.split("\t") for line in sm("plan", *args, text=True).splitlines()[1:]]
    return [Piece(int(i), path, int(at), int(size), hosts) for i, path, at, size, hosts in rows]


def refusal(sm, *args, status=1):
    """Expects a failure with no output, and returns the message."""
    result = sm.run(*args, status=status, text=True)
    assert result.stdout == ""
    return result.stderr


def write(directory, files):
    for name, data in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(data)
