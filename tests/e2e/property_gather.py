"""A job in splits gives the unsplit job's result, or an error whose remedy gives that result.

The job's command filters rows and converts their format. To keep it cheap, this script computes
each split's output from the bytes that the split has, and the command prints the stored output.
"""

import shutil
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from property_formats import (
    COLUMNS,
    FORMATS,
    INPUT_FORMATS,
    PLAIN,
    choose_encoding,
    generate_rows,
)
from property_runner import (
    Job,
    assert_rows_equal,
    check_property,
    create_directory,
    decode_rows,
    read_parts,
    run_splitmount,
)

# Whether output `index` of `count` has no rows.
EMPTY_PATTERNS = {
    "none": lambda index, count: False,
    "first": lambda index, count: index == 0,
    "last": lambda index, count: index == count - 1,
    "even": lambda index, count: index % 2 == 0,
    "odd": lambda index, count: index % 2 == 1,
    "all-but-last": lambda index, count: index < count - 1,
    "all": lambda index, count: True,
}
PROJECTIONS = [COLUMNS, COLUMNS, COLUMNS, ("id",), ("type",), ("type", "text")]
HEADED_TABLES = {"csv", "csv-quoted", "csv-utf16", "csv-renamed", "tsv"}
NAMED_COLUMN_FORMATS = {*HEADED_TABLES, "jsonl", "json", "json-indented", "parquet", "avro"}
STORE_SPLIT = ["sh", "-c", "exec cat > splits/part-{##}"]
PRINT_STORED_OUTPUT = ["sh", "-c", "cmp - splits/part-{##} && exec cat outputs/{#}"]


def choose_empty_pattern(random):
    return "none" if random.random() < 0.4 else random.choice(list(EMPTY_PATTERNS))


def remove_gather_options(options):
    """Returns the options that determine the splits."""
    pairs = zip(("", *options), options)
    return [b for a, b in pairs if a != "--gather" and b not in ("--gather", "--output")]


def generate_run_job(random, route):
    source = choose_encoding(random, random.choice(INPUT_FORMATS))
    output_format = source.format if random.random() < 0.3 else random.choice(FORMATS)
    columns = random.choice(PROJECTIONS) if output_format.has_projection else COLUMNS
    target = choose_encoding(random, output_format, columns)
    has_column_names = random.random() < 0.25
    row_count = random.choice([3, 12, 40, 40, 90])
    rows = generate_rows(random, row_count, has_column_names)
    split_count = random.choice([1, 2, 2, 3, 3, 4, 5, 8])
    mode = random.choice(
        [
            ["-n", split_count],
            ["-n", split_count, "--by", "records"],
            ["-l", -(-row_count // split_count)],
        ]
    )
    pattern = choose_empty_pattern(random)
    # Some programs print a header or an envelope only along with their first row.
    omits_empty_file = random.random() < 0.4
    path = Path("input" + source.extension)
    path.write_bytes(source.encode_rows(rows))

    # If a job has no rows, its outputs are identical lines. Those are data, as the counts of
    # `wc -l` are, unless the input's column names prove them to be headers.
    has_unprovable_header = output_format.name in HEADED_TABLES and (
        source.format.name not in NAMED_COLUMN_FORMATS or not output_format.is_joinable
    )

    def decode_output(data, encoding=target):
        may_be_empty = omits_empty_file or has_unprovable_header
        return [] if may_be_empty and not data else decode_rows(encoding, data)

    def store_outputs(options):
        """Returns the rows that the unsplit job prints."""
        create_directory("splits")
        run_splitmount("run", *mode, *options, path, "--", *STORE_SPLIT)
        splits = [decode_rows(replace(source, codec=PLAIN), s) for s in read_parts("splits")]
        assert_rows_equal([row for split in splits for row in split], rows)
        outputs = create_directory("outputs")
        is_empty = EMPTY_PATTERNS[pattern]
        selections = [[] if is_empty(i, len(splits)) else split for i, split in enumerate(splits)]
        expected = [row for selection in selections for row in selection]
        omits_header = omits_empty_file or (has_unprovable_header and not expected)
        for index, selection in enumerate(selections):
            data = b"" if omits_header and not selection else target.encode_rows(selection)
            (outputs / str(index)).write_bytes(data)
        return target.project_rows(expected)

    def execute(options):
        split_options = remove_gather_options(options)
        expected = store_outputs(split_options)
        if route == "run" and "--output" not in options:
            data = run_splitmount("run", *mode, *options, path, "--", *PRINT_STORED_OUTPUT)
            return assert_rows_equal(decode_output(data), expected)
        shutil.rmtree("parts", ignore_errors=True)
        arguments = [*mode, *split_options, "--output", "parts", path]
        run_splitmount("run", *arguments, "--", *PRINT_STORED_OUTPUT)
        if "--output" in options:
            actual = [row for part in read_parts("parts") for row in decode_output(part)]
        else:
            # `cat` decompresses its inputs, except those that it serves as stored.
            data = run_splitmount("cat", *options, "parts")
            is_stored = data[:2] == target.codec.compress(b"")[:2]
            actual = decode_output(data, target if is_stored else replace(target, codec=PLAIN))
        return assert_rows_equal(actual, expected)

    return Job(
        f"{route} {' '.join(map(str, mode))}; {row_count} rows; {source} -> {target}; "
        f"empty={pattern} {omits_empty_file=} {has_column_names=}",
        execute,
        is_ordinary=output_format.is_joinable and not has_column_names,
        requires_safe_remedies=not output_format.newline,
    )


def generate_cat_job(random):
    """The rows are in several files of one format, which `cat` joins."""
    source = choose_encoding(random, random.choice(INPUT_FORMATS))
    has_column_names = random.random() < 0.25
    rows = generate_rows(random, random.choice([12, 40, 90]), has_column_names)
    file_count = random.choice([1, 2, 3, 5])
    mode = random.choice([[], ["--combine"], ["-n", random.choice([1, 2, 7])], ["-l", 7]])
    pattern = choose_empty_pattern(random)
    bounds = [0, *sorted(random.sample(range(1, len(rows)), file_count - 1)), len(rows)]
    directory = create_directory("input")
    expected = []
    for index, (start, stop) in enumerate(pairwise(bounds)):
        selected_rows = [] if EMPTY_PATTERNS[pattern](index, file_count) else rows[start:stop]
        (directory / f"{index}{source.extension}").write_bytes(source.encode_rows(selected_rows))
        expected += selected_rows

    def execute(options):
        data = run_splitmount("cat", *mode, *options, directory)
        assert_rows_equal(decode_rows(replace(source, codec=PLAIN), data), expected)

    return Job(
        f"cat {' '.join(map(str, mode))}; {bounds=}; {source}; empty={pattern} {has_column_names=}",
        execute,
        is_ordinary=not has_column_names,
        requires_safe_remedies=not source.format.newline,
    )


def generate_job(random):
    route = random.choice(["run", "run", "run", "run --output, cat", "cat"])
    return generate_cat_job(random) if route == "cat" else generate_run_job(random, route)


if __name__ == "__main__":
    check_property(generate_job)
