"""The order check finds the last record of a BAM output of many BGZF blocks."""

import gzip

import pytest
from harness import need

LAST_POSITION = 3000


def make_sam(positions):
    records = (f"r\t0\tc\t{start}\t9\t40M\t*\t0\t0\t{'A' * 40}\t*\n" for start in positions)
    return ("@HD\tVN:1.6\tSO:coordinate\n@SQ\tSN:c\tLN:9999\n" + "".join(records)).encode()


@pytest.mark.parametrize("has_aligned_blocks", [True, False])
def test_order_is_checked_against_the_last_record(sm, tmp_path, has_aligned_blocks):
    need("samtools", "bgzip")
    (tmp_path / "lines.txt").write_text("a\nb\n")
    first = sm.tool("samtools", "view", "-b", input=make_sam(range(1, LAST_POSITION + 1))).stdout
    if not has_aligned_blocks:
        first = sm.tool("bgzip", input=gzip.decompress(first)).stdout
    (tmp_path / "0.bam").write_bytes(first)
    for position, status in ((LAST_POSITION, 0), (LAST_POSITION - 1, 1)):
        sm.tool("samtools", "view", "-o", "1.bam", input=make_sam([position]))
        result = sm.run("run", "-l", 1, "lines.txt", "--", "cat", "{#}.bam", status=status)
        assert (b"second sort" in result.stderr) == bool(status)
