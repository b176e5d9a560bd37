"""Seeded makers of cases. Inputs are small and dense in terminators, so that edges are many."""

from __future__ import annotations

import bz2
import gzip
import zlib
from collections.abc import Callable
from itertools import pairwise
from random import Random

import case as keys
from case import Case
from hadoop import Hadoop
from sequential import BOM, MAGIC_SYMBOLS

WORDS = [b"a", b"b", b"cd", b"efgh", b" ", b"\t", b",", b'"', b"\\", b"\0", b"\xe9", b"\xc3\xa9"]
LINE_ENDS = [[b"\n"], [b"\n"], [b"\r\n"], [b"\r"], [b"\n", b"\r", b"\r\n"], [b"\n", b"\r", b"\r\n"]]
SOUND_DELIMITERS = ["|", "\n", "\r", "\r\n", "\x01", "<>", "abc", "</r>\n", "é", "abb", "a\n"]
TRICKY_DELIMITERS = ["--", "\n\n", "aba", "aab", "abac", "\r\n\r\n", "aaa", "abab"]
NAMES = ["a", "b", "c", "e", "ab", "a.txt", "b.csv", "c.txt", "A", "_h", ".d", "_SUCCESS", "a b"]
GLOBS = ["*", "?", "a*", "*.txt", "[a-c]", "[^a]", "[^a]*", "{a,b}", "{a*,?.csv}", "_*", ".*", "e"]
GLOBS += ["**", "{a,{b,c}}", "{,a}b", "[ab]*", "a", "b", "*.{txt,csv}"]
WRITABLES = ["Text"] + [
    kind + "Writable"
    for kind in "Bytes Long VLong Int VInt Short Byte Boolean Float Double Null".split()
]
SEQUENCE_CODECS = ["default", "deflate", "gzip", "bzip2", "snappy", "lz4"]
SEQUENCE_KINDS = [("none", "default")] + [
    (kind, codec) for kind in ("record", "block") for codec in SEQUENCE_CODECS
]


class Maker(Random):
    """Makes case `number` of a family, the same every time."""

    def __init__(self, hadoop: Hadoop, family: str, number: int) -> None:
        super().__init__(f"{family}:{number}")
        self.hadoop = hadoop
        self.number = number

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def text(self, tokens: int, ends: list[bytes] | None = None, extra: bytes = b"") -> bytes:
        """Up to `tokens` words and ends. Each byte of `extra` is a word too."""
        ends = ends or self.choice(LINE_ENDS)
        words = WORDS + [bytes([byte]) for byte in extra] * 6
        density = self.choice([0.05, 0.2, 0.4, 0.7])
        count = self.randint(0, tokens)
        body = b"".join(self.choice(ends if self.chance(density) else words) for _ in range(count))
        return self.choice([b""] * 12 + [BOM, BOM, BOM + BOM, b"\xff\xfe"]) + body

    def long_text(self, size: int) -> bytes:
        """Hardly compressible, so that bzip2 -1 starts a block every 100 kB."""
        ends = self.choice(LINE_ENDS)
        lengths = self.choices([0, 1, 20, 20, 60, 300], k=size // 134)
        return b"".join(self.randbytes(n).hex().encode() + self.choice(ends) for n in lengths)

    def split_size(self, stored: bytes) -> dict[str, str]:
        """Small enough for several splits, large enough for two dozen at most."""
        size = len(stored) // self.choice([1, 2, 3, 5, 8, 12, 24]) + self.randint(1, 3)
        return {self.choice([keys.MAX_SIZE, keys.BLOCK_SIZE]): str(size)}

    def pieces(self, data: bytes, most: int) -> list[bytes]:
        """Cuts `data` anywhere, into pieces that are not empty unless it is."""
        cuts = self.sample(range(1, len(data)), min(self.randrange(most), max(len(data) - 1, 0)))
        return [data[a:b] for a, b in pairwise([0, *sorted(cuts), len(data)])]

    def compress(self, data: bytes, suffix: str) -> bytes:
        writers: dict[str, Callable[[bytes], bytes]] = {
            ".gz": lambda piece: gzip.compress(piece, self.choice([0, 1, 9]), mtime=0),
            ".deflate": zlib.compress,
            ".bz2": lambda piece: bz2.compress(piece, 1),
        }
        if suffix in writers and self.chance(0.8):
            return b"".join(map(writers[suffix], self.pieces(data, 7 if suffix == ".bz2" else 3)))
        return self.hadoop.compress(data, suffix, self.choice([200, 4096, 262144]))

    def one_file(self, format: str, data: bytes, settings: dict[str, str], codec: str = "") -> Case:
        stored = self.compress(data, codec) if codec else data
        name = self.choice(["f", "f.txt", "f.csv", "f.fastq", "f.json"])
        name += codec.upper() if self.chance(0.1) else codec
        decoded = data if format in ("text", "text-old", "nline") else None
        return Case(format, {name: stored}, self.split_size(stored) | settings, decoded=decoded)

    def delimited(self, delimiters: list[str], tokens: int) -> tuple[bytes, dict[str, str]]:
        delimiter = self.choice(delimiters)
        data = self.text(tokens, [delimiter.encode()], delimiter.encode() + b"\r\n")
        return data, {keys.DELIMITER: delimiter}

    def any_codec(self, probability: float) -> str:
        codecs = [".gz", ".deflate", ".snappy", ".lz4", ".bz2"]
        return self.choice(codecs) if self.chance(probability) else ""


def listing(maker: Maker) -> Case:
    depths = maker.choices([1, 1, 1, 2, 2, 3], k=maker.choice([0, 3, 8, 12, 16, 16, 24, 24]))
    paths = ["/".join(maker.choices(NAMES, k=depth)) for depth in depths]
    files = {p: p.encode() + b"\n" for p in paths if not any(q.startswith(p + "/") for q in paths)}
    case = Case("text", files, {})
    if maker.chance(0.3):
        case.links["link"] = maker.choice(["missing", *(path.split("/")[0] for path in files)])
    for key in (keys.RECURSIVE, keys.IGNORE_SUBDIRS):
        if maker.chance(0.8):
            case.settings[key] = maker.choice(["true", "true", "true", "TRUE", "false"])
    case.input = "/".join(["in", *maker.choices(GLOBS, k=maker.choice([0, 0, 1, 1, 1, 2]))])
    return case


def _sized_files(maker: Maker, size: int) -> dict[str, bytes]:
    """Files whose lengths lie on and beside the edges of the 10% slop."""
    files = {}
    for name in "abc"[: maker.randint(1, 3)]:
        length = maker.randrange(4) * size + maker.choice([0, size // 10, maker.randrange(size)])
        files[name] = (b"0123456789abcdefg\n" * size)[: max(length + maker.randint(-1, 1), 0)]
    return files


def sizes(maker: Maker) -> Case:
    size = maker.choice([10, 20, 30, 50, 100, maker.randint(5, 200)])
    candidates = [size, size, size // 2, size * 2, size + 1]
    names = maker.sample([keys.MIN_SIZE, keys.MAX_SIZE, keys.BLOCK_SIZE], maker.randint(0, 3))
    return Case(
        "text", _sized_files(maker, size), {n: str(maker.choice(candidates)) for n in names}
    )


def old_api(maker: Maker) -> Case:
    case = sizes(maker)
    case.format = "text-old"
    case.settings[keys.MAPS] = str(maker.choice([0, 1, 2, 2, 3, 4, 7, 12]))
    return case


def lines(maker: Maker) -> Case:
    data = maker.long_text(30_000) if maker.chance(0.05) else maker.text(30)
    return maker.one_file("text", data, {})


def defaults(maker: Maker) -> Case:
    """Ordinary text, where --hadoop makes no difference."""
    data = maker.text(30, maker.choice([[b"\n"], [b"\r\n"], [b"\n", b"\r\n"], [b"\r"]]))
    data = data.removeprefix(b"\xff\xfe").replace(b"\0", b"0")
    (size,) = maker.split_size(data).values()
    return Case("text", {"f.log": data}, {keys.MAX_SIZE: size}, by_default=True, decoded=data)


def delimiters(maker: Maker) -> Case:
    choices = TRICKY_DELIMITERS if maker.chance(0.5) else SOUND_DELIMITERS
    return maker.one_file("text", *maker.delimited(choices, 6000 if maker.chance(0.05) else 30))


def max_length(maker: Maker) -> Case:
    data, settings = (
        maker.delimited(SOUND_DELIMITERS, 30) if maker.chance(0.3) else (maker.text(30), {})
    )
    settings[keys.MAX_LENGTH] = str(maker.randint(1, 24))
    if maker.chance(0.5):  # the old API's reader has fewer bugs
        return maker.one_file("text-old", data, settings | {keys.MAPS: "1"})
    return maker.one_file("text", data, settings)


def key_value(maker: Maker) -> Case:
    settings = {}
    if maker.chance(0.6):
        settings[keys.SEPARATOR] = maker.choice([",", " ", "a", "cd", "::", "é", "\x01", "\t"])
    if maker.chance(0.1):
        settings[keys.DELIMITER] = "b"
    return maker.one_file("kv", maker.text(40, extra=b"\t:\x01"), settings, maker.any_codec(0.2))


def fixed(maker: Maker) -> Case:
    length = maker.randint(1, 12)
    data = maker.randbytes(length * maker.randrange(12) + maker.chance(0.1))
    return maker.one_file("fixed", data, {keys.RECORD_LENGTH: str(length)}, maker.any_codec(0.2))


def n_lines(maker: Maker) -> Case:
    if maker.chance(0.15):
        files = {name: b"x" + maker.text(15) for name in "ab"} | {"empty": b""}
        return Case("nline", files, {keys.LINES_PER_MAP: str(maker.randint(-1, 4))})
    settings = {keys.LINES_PER_MAP: str(maker.choice([1, 1, 2, 3, 5, 100]))}
    if maker.chance(0.1):
        settings[keys.DELIMITER] = "b"
    codec = maker.any_codec(0.1)
    return maker.one_file("nline", b"x" * len(codec) + maker.text(30), settings, codec)


def codecs(maker: Maker) -> Case:
    codec = [".gz", ".deflate", ".snappy", ".lz4"][maker.number % 4]
    if maker.chance(0.2):
        return maker.one_file("text", *maker.delimited(SOUND_DELIMITERS, 300), codec)
    data = maker.long_text(600_000) if maker.chance(0.05) else maker.text(300)
    return maker.one_file("text", data, {}, codec)


def bzip2(maker: Maker) -> Case:
    if maker.chance(0.3):
        choices = TRICKY_DELIMITERS if maker.chance(0.2) else SOUND_DELIMITERS
        return maker.one_file("text", *maker.delimited(choices, 40), ".bz2")
    if maker.chance(0.1):
        data = maker.choice([MAGIC_SYMBOLS, b"x" + maker.text(20)])
        stored = (b"" if data == MAGIC_SYMBOLS else bz2.compress(b"")) + bz2.compress(data)
        settings = {keys.MAX_SIZE: str(maker.randint(4, 20))}
        return Case("text", {"f.bz2": stored}, settings, decoded=data)
    data = maker.long_text(450_000) if maker.chance(0.06) else maker.text(40)
    return maker.one_file("text", data, {}, ".bz2")


def mixed(maker: Maker) -> Case:
    """Plain and compressed files in one directory."""
    files = {}
    for name in "abc":
        data, codec = maker.text(60), maker.choice([".bz2", maker.any_codec(0.6)])
        files[name + codec] = maker.compress(data, codec) if codec else data
    format = maker.choice(["text", "text-old", "kv"])
    settings = {keys.MAPS: str(maker.randint(1, 9))} if format == "text-old" else {}
    return Case(format, files, settings | maker.split_size(b"".join(files.values())))


def _sequence_file(maker: Maker, format: str, records: int, max_bytes: int, sync: int) -> Case:
    """The counts of kinds and classes have no common factor, so that every pair comes up."""
    kind, codec = SEQUENCE_KINDS[maker.number % len(SEQUENCE_KINDS)]
    writables = [WRITABLES[maker.number % len(WRITABLES)], maker.choice(WRITABLES)]
    if format == "seq":
        writables[1] = maker.choice(["Text", "BytesWritable"])
    elif maker.number // (len(SEQUENCE_KINDS) * len(WRITABLES)) % 2:
        writables.reverse()
    options: dict[str, object] = {"type": kind, "codec": codec, "seed": maker.number}
    options |= {"key": writables[0], "value": writables[1], "sync": sync}
    options |= {"records": records, "max-len": max_bytes}
    stored = maker.hadoop.sequence_file(sync, options)
    (size,) = maker.split_size(stored).values()
    return Case(format, {"part-00000": stored}, {keys.MAX_SIZE: size}, writables=writables)


def sequence_small(maker: Maker) -> Case:
    case = _sequence_file(maker, "seq-small", maker.randrange(25), 20, maker.randint(20, 200))
    case.by_default = True  # --hadoop would bring the floor of 100 KiB back
    return case


def sequence_large(maker: Maker) -> Case:
    sync = maker.choice([2000, 30_000, 102_400])
    case = _sequence_file(maker, "seq", maker.randint(100, 300), 4000, sync)
    if maker.chance(0.2):  # a MapFile: the directory stands for its file `data`
        case.files = {"map/data": case.files["part-00000"], "map/index": b"never read"}
    return case


# Each family, with the number of cases in a full run.
FAMILIES: dict[str, tuple[Callable[[Maker], Case], int]] = {
    "listing": (listing, 500),
    "sizes": (sizes, 300),
    "old-api": (old_api, 250),
    "lines": (lines, 500),
    "defaults": (defaults, 200),
    "delimiters": (delimiters, 600),
    "max-length": (max_length, 300),
    "kv": (key_value, 250),
    "fixed": (fixed, 250),
    "nline": (n_lines, 300),
    "codecs": (codecs, 240),
    "bzip2": (bzip2, 400),
    "mixed": (mixed, 150),
    "seq-small": (sequence_small, 312),
    "seq-large": (sequence_large, 39),
}
