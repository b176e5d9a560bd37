"""What docs/keys.md says, written again, and a way to see what the program does."""

import ctypes
import functools
import itertools
import tempfile
from fractions import Fraction
from pathlib import Path

MASK = (1 << 64) - 1


@functools.cache
def _xxh3():
    function = ctypes.CDLL("libxxhash.so.0").XXH3_64bits_withSeed
    function.restype = ctypes.c_uint64
    function.argtypes = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64]
    return function


def xxh3(key, seed=0):
    return _xxh3()(key, len(key), seed)


def mix(state, number):
    z = (state + (number + 1) * 0x9E3779B97F4A7C15) & MASK
    z = ((z ^ z >> 30) * 0xBF58476D1CE4E5B9) & MASK
    z = ((z ^ z >> 27) * 0x94D049BB133111EB) & MASK
    return z ^ z >> 31


def shuffled(groups, seed=0):
    start = mix(seed, 0)
    return [groups[i] for i in sorted(range(len(groups)), key=lambda i: mix(start, i))]


def _deal(groups, count, choose):
    splits = [[] for _ in range(count)]
    for number, group in enumerate(groups):
        splits[choose(number, group)].append(group)
    return splits


def by_turns(groups, count):
    return _deal(groups, count, lambda number, _: number % count)


def by_hash(groups, key_of, count):
    return _deal(groups, count, lambda _, group: xxh3(key_of(group)) % count)


def by_value(groups, key_of):
    ranks = {key: rank for rank, key in enumerate(sorted(set(map(key_of, groups))))}
    return _deal(groups, len(ranks), lambda _, group: ranks[key_of(group)])


def by_weights(groups, weights, seed=0, key_of=None):
    weights = [Fraction(weight) for weight in weights.split(",")]
    limits = [total / sum(weights) * 2**64 for total in itertools.accumulate(weights)]

    def choose(number, group):
        drawn = xxh3(key_of(group), seed) if key_of else mix(mix(seed, 1), number)
        return sum(limit <= drawn for limit in limits)

    return _deal(groups, len(weights), choose)


def parts(sm, *args, pattern="part-*", **options):
    """The files that `split` writes."""
    directory = Path(tempfile.mkdtemp(dir=sm.temp_dir)) / "out"
    sm("split", "-q", *args, directory, **options)
    return [path.read_bytes() for path in sorted(directory.glob(pattern))]


def files_of(splits, header=b""):
    return [header + b"".join(groups) for groups in splits]
