"""Reordering loses no content: each row is in exactly one valid split, and whatever else the input
holds is in at least one. Otherwise the job is an error whose remedy gives such a result."""

import re
import shutil
from dataclasses import replace
from itertools import pairwise

from property_formats import INPUT_FORMATS, PLAIN, choose_encoding, generate_rows
from property_runner import (
    Job,
    PropertyViolation,
    Refusal,
    assert_rows_equal,
    check_property,
    create_directory,
    decode_rows,
    read_parts,
    run_splitmount,
)

REORDERABLE_FORMATS = [file_format for file_format in INPUT_FORMATS if file_format.key]

# Content that is no row, as (format name, pattern, replacement, options). The first match of the
# pattern is replaced. EXTRA_PATTERN finds the content, and the format's reader gets none of it.
EXTRA_CONTENTS = [
    ("xml", rb"<rows>\n", rb"\g<0><meta>EXTRA</meta>\n", []),
    ("xml", rb"</row>\n", rb"\g<0><!-- EXTRA -->\n", []),
    ("xml", rb"</row>\n", rb"\g<0><other>EXTRA</other>\n", []),
    ("xml", rb"</row>\n", rb"\g<0><other>EXTRA</other>\n", ["--records-at", "row"]),
    ("xml", rb"</rows>", rb"<other>EXTRA</other>\n\g<0>", ["--records-at", "row"]),
    ("xml", rb"</rows>\n", rb"\g<0><!-- EXTRA -->\n", []),
    ("xml", rb"</rows>", rb"<!-- EXTRA -->\n\g<0>", []),
    ("gff", rb"Name=\w+\n", rb"\g<0># EXTRA\n", []),
    ("gff", rb"\Z", rb"# EXTRA\n", []),
    ("gff", rb"\Z", rb"##FASTA\n>EXTRA\nACGT\n", []),
    ("bed", rb"\A", rb"track name=EXTRA\n", []),
    ("bed", rb"\n", rb"\n# EXTRA\n", []),
    ("vcf", rb"##contig", rb"##source=EXTRA\n\g<0>", []),
    ("sam", rb"@SQ", rb"@CO\tEXTRA\n\g<0>", []),
    ("fasta", rb"\A", rb";EXTRA\n", []),
    ("csv", rb"\A", rb"# EXTRA\n", []),
]
EXTRA_PATTERN = re.compile(rb"(?m)^##FASTA\n>EXTRA\nACGT\n?|^.*EXTRA.*\n?")


def choose_mode(random, key):
    split_count = random.choice([1, 2, 3, 7])
    return random.choice(
        [
            ["--shuffle", "--seed", random.randrange(99), "-n", split_count],
            ["--shuffle", "-l", 7],
            ["--key", key],
            ["--key", key, "-n", split_count],
            ["--weights", "50,30,20"],
            ["--weights", "60,40", "--key", key],
            ["-n", split_count, "--by", "turns"],
        ]
    )


def assert_keys_disjoint(splits):
    keys = [key for split in splits for key in {row["type"] for row in split}]
    if len(keys) != len(set(keys)):
        raise PropertyViolation(f"a key is in several splits: {keys}")


def generate_job(random):
    format_name, pattern, replacement, format_options = random.choice(EXTRA_CONTENTS)
    has_extra = random.random() < 0.3
    candidates = [f for f in REORDERABLE_FORMATS if f.name == format_name or not has_extra]
    source = choose_encoding(random, random.choice(candidates))
    has_column_names = random.random() < 0.2
    rows = generate_rows(random, random.choice([6, 40, 90]), has_column_names)
    file_count = 1 if has_extra else random.choice([1, 1, 2, 3])
    # Equal bounds make a file with no rows.
    bounds = [0, *sorted(random.choices([0, 3, len(rows) // 2], k=file_count - 1)), len(rows)]
    mode = choose_mode(random, source.format.key)
    route = random.choice(["split", "split", "cat", "run"])
    directory = create_directory("input")
    for index, (start, stop) in enumerate(pairwise(bounds)):
        data = source.format.write(rows[start:stop], source.columns)
        data = re.sub(pattern, replacement, data, count=1) if has_extra else data
        (directory / f"{index}{source.extension}").write_bytes(source.encode_content(data))

    def reorder(options):
        if route == "cat":
            return [run_splitmount("cat", *mode, *options, directory)]
        if route == "run":
            return [run_splitmount("run", *mode, *options, directory, "--", "cat")]
        shutil.rmtree("parts", ignore_errors=True)
        run_splitmount("split", *mode, *options, "--name", "part-{##}", directory, "parts")
        return read_parts("parts")

    def execute(options):
        try:
            parts = reorder(options)
        except Refusal as refusal:
            # No order of records is valid for a file that ends in sequences.
            if has_extra and b"##FASTA" in replacement and "##FASTA" in str(refusal):
                return
            raise
        if has_extra:
            if not any(b"EXTRA" in part for part in parts):
                raise PropertyViolation("the content EXTRA is lost")
            parts = [EXTRA_PATTERN.sub(b"", part) for part in parts]
        splits = [decode_rows(replace(source, codec=PLAIN), part) for part in parts]
        actual = [row for split in splits for row in split]
        assert_rows_equal(sorted(actual, key=lambda row: row.get("id", "")), rows)
        if "--key" in mode:
            assert_keys_disjoint(splits)

    return Job(
        f"{route} {' '.join(map(str, mode))}; {bounds=}; {source}; {has_column_names=}"
        + (f" extra={replacement} {format_options}" if has_extra else ""),
        execute,
        options=tuple(format_options) if has_extra else (),
        is_ordinary=not has_extra and not has_column_names,
    )


if __name__ == "__main__":
    check_property(generate_job)
