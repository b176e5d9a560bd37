"""Seeded property tests of gathering and reordering. See property_runner.py.

SPLITMOUNT_PROPERTY_SCALE multiplies the number of batches, and SPLITMOUNT_PROPERTY_SEED is the seed
of the first job.
"""

import os

import pytest
from harness import need
from reader_python import run_reader_script

SCALE = int(os.environ.get("SPLITMOUNT_PROPERTY_SCALE", "1"))
FIRST_SEED = int(os.environ.get("SPLITMOUNT_PROPERTY_SEED", "0"))
BATCH_SIZE = 150
BATCH_SEEDS = range(FIRST_SEED, FIRST_SEED + SCALE * BATCH_SIZE, BATCH_SIZE)


@pytest.mark.parametrize("first_seed", BATCH_SEEDS)
def test_gathered_result_equals_unsplit_result(sm, first_seed):
    need("samtools", "bcftools")
    run_reader_script(sm, "property_gather.py", first_seed, BATCH_SIZE)


@pytest.mark.parametrize("first_seed", BATCH_SEEDS)
def test_reordering_loses_no_content(sm, first_seed):
    run_reader_script(sm, "property_reorder.py", first_seed, BATCH_SIZE // 2)
