"""Named keys, reordering and sampling of SAM, BAM, VCF and BCF, judged by samtools and bcftools."""

import gzip
import random
from collections import Counter, defaultdict
from urllib.parse import unquote

import pytest
from harness import need

SAM_HEADER = "@HD\tVN:1.6\tSO:coordinate\n@SQ\tSN:chr1\tLN:9000\n@SQ\tSN:chr2\tLN:9000\n"
SAM_COLUMNS = "QNAME,FLAG,RNAME,POS,MAPQ,CIGAR,RNEXT,PNEXT,TLEN,SEQ,QUAL"
TAGS = ["XA:A:c", "XI:i:-70000", "XU:i:4000000000", "XS:i:-200", "XF:f:0.25", "XB:B:s,-1,300"]
VCF_HEADER = """##fileformat=VCFv4.2
##FILTER=<ID=PASS,Description="All filters passed">
##INFO=<ID=DP,Number=1,Type=Integer,Description="Depth, \\"IDX=9\\",IDX=9">
##FILTER=<ID=q10,Description="Low">
##FORMAT=<ID=DP,Number=1,Type=Integer,Description="Depth">
##INFO=<ID=AF,Number=A,Type=Float,Description="Frequency">
##INFO=<ID=DB,Number=0,Type=Flag,Description="Known">
##INFO=<ID=GENE,Number=1,Type=String,Description="Gene">
##INFO=<ID=RARE,Number=1,Type=String,Description="In no record">
##FILTER=<ID=s50,Description="Few">
##contig=<ID=chr2>
##contig=<ID=chr1>
#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tS
"""
VARIANTS = [
    "chr2\t5\trs1\tA\tC,GT\t29.5\tPASS\tDP=70000;AF=0.5,.;DB;GENE=ABCDEFGHIJKLMNOPQ\tDP\t1\n",
    "chr2\t5\t.\tAT\t.\t.\tq10;s50\tDP=-3\tDP\t2\n",
    "chr1\t7\t.\tG\t<DEL>\t3\t.\t.\tDP\t3\n",
]


def make_alignments():
    """Returns the lines of 300 pairs, sorted by coordinate."""
    generator = random.Random(1)
    rows = []
    for index in range(300):
        tags = ["NM:i:1", *([f"CB:Z:AC{index % 3}-1"] if index % 10 else [])]
        for flag in (65, 129):
            position = [generator.choice(["chr1", "chr2"]), generator.randrange(1, 8000)]
            rows.append([f"r{index}", flag, *position, 9, "3M", "*", 0, 0, "ACG", "III", *tags])
    return ["\t".join(map(str, row)) + "\n" for row in sorted(rows, key=lambda row: row[2:4])]


ALIGNMENTS = make_alignments()


def write_alignments(sm, text):
    need("samtools")
    (sm.directory / "a.sam").write_text(text)
    sm.tool("samtools", "view", "--no-PG", "-b", "-o", "a.bam", "a.sam")


def write_variants(sm, lines):
    need("bcftools")
    (sm.directory / "a.vcf").write_text(VCF_HEADER + "".join(lines))
    (sm.directory / "a.vcf.gz").write_bytes(gzip.compress((sm.directory / "a.vcf").read_bytes()))
    sm.tool("bcftools", "view", "--no-version", "-Ob", "-o", "a.bcf", "a.vcf")


def convert_to_text(sm, tool, data):
    """Returns the lines of `data`, header included, which `tool` must read without a warning."""
    options = ["-h", "--no-PG"] if tool == "samtools" else ["--no-version"]
    result = sm.tool(tool, "view", *options, "-", input=data)
    assert not result.stderr
    return result.stdout.decode().splitlines(keepends=True)


def list_keys(sm, key, name):
    manifest = sm("run", "--key", key, name, "--gather", "none", "--", "printenv", "SPLITMOUNT_KEY")
    return manifest.decode().splitlines()


@pytest.mark.parametrize("extension", ["sam", "bam"])
def test_alignments_split_by_tag_and_stay_sorted(sm, tmp_path, extension):
    write_alignments(sm, SAM_HEADER + "".join(ALIGNMENTS))
    sm("split", "--key", "CB", "--name", f"{{#key}}.{extension}", f"a.{extension}", "out")
    expected = defaultdict(SAM_HEADER.splitlines(keepends=True).copy)
    for line in ALIGNMENTS:
        expected[line.partition("CB:Z:")[2].strip() or "%"].append(line)
    parts = {path.stem: path for path in tmp_path.glob(f"out/*.{extension}")}
    assert {
        key: convert_to_text(sm, "samtools", path.read_bytes()) for key, path in parts.items()
    } == expected
    if extension == "bam":
        sm.tool("samtools", "quickcheck", *parts.values())
        sm.tool("samtools", "index", parts["AC1-1"])


@pytest.mark.parametrize("name", ["a.sam", "a.bam"])
def test_each_sam_column_and_tag_type_has_its_text_as_key(sm, name):
    rows = [
        ["q", "99", "chr2", "7", "60", "1S2M1D2M", "=", "90", "-88", "ACGTN", "I#III"],
        ["q", "4", "*", "0", "0", "*", "chr1", "1", "0", "*", "*"],
    ]
    write_alignments(sm, SAM_HEADER + "".join("\t".join(row + TAGS) + "\n" for row in rows))
    key = ",".join([SAM_COLUMNS.replace("MAPQ", "mapq"), *(tag[:2] for tag in TAGS), "ZZ", "13"])
    values = [*(tag[5:] for tag in TAGS), "", TAGS[1]]
    assert list_keys(sm, key, name) == sorted("\t".join(row + values) for row in rows)


@pytest.mark.parametrize("name", ["a.vcf", "a.bcf"])
def test_each_vcf_column_and_info_type_has_its_text_as_key(sm, name):
    write_variants(sm, VARIANTS)
    key = "#CHROM,POS,ID,REF,ALT,QUAL,filter,INFO,DP,INFO/AF,DB,GENE"
    info = ["70000\t0.5,.\t1\tABCDEFGHIJKLMNOPQ", "-3\t\t\t", "\t\t\t"]
    columns = [line.rsplit("\t", 2)[0] for line in VARIANTS]
    assert list_keys(sm, key, name) == sorted(map("\t".join, zip(columns, info, strict=True)))
    assert list_keys(sm, "RARE", name) == [""]


@pytest.mark.parametrize("extension", ["vcf.gz", "bcf"])
def test_variants_split_by_chromosome_and_can_be_indexed(sm, tmp_path, extension):
    write_variants(sm, VARIANTS)
    sm("split", "--key", "CHROM", "--name", f"{{#key}}.{extension}", f"a.{extension}", "out")
    for path in list(tmp_path.glob("out/chr*")):
        sm.tool("bcftools", "index", path)
        chromosome = unquote(path.name).partition(".")[0]
        records = sm.tool("bcftools", "view", "-H", "-r", chromosome, path, text=True).stdout
        assert records == "".join(line for line in VARIANTS if line.startswith(chromosome))
    assert len(list(tmp_path.glob("out/*.csi"))) == 2


@pytest.mark.parametrize(
    ("mode", "order"),
    [
        ("--shuffle", "unsorted"),
        ("--key CB", "unsorted"),
        ("--weights 1,1 --only 1", "coordinate"),
        ("--sample 20%", "coordinate"),
        ("--sample 20% a.EXTENSION", "unsorted"),
    ],
)
def test_bam_gives_the_records_and_order_that_sam_does(sm, tmp_path, mode, order):
    write_alignments(sm, SAM_HEADER + "".join(ALIGNMENTS))
    outputs = []
    for extension in ("sam", "bam"):
        (tmp_path / f"b.{extension}").write_bytes((tmp_path / f"a.{extension}").read_bytes())
        data = sm("cat", *mode.replace("EXTENSION", extension).split(), f"b.{extension}")
        outputs.append(convert_to_text(sm, "samtools", data))
    assert outputs[0] == outputs[1]
    assert outputs[1][0] == f"@HD\tVN:1.6\tSO:{order}\n"
    assert len(outputs[1]) > 50
    assert set(outputs[1][3:]) <= set(ALIGNMENTS)


def test_a_count_of_sorted_bam_from_a_pipe_is_of_whole_pairs(sm, tmp_path):
    write_alignments(sm, SAM_HEADER + "".join(ALIGNMENTS))
    result = sm.run("cat", "--sample", 25, "-", input=(tmp_path / "a.bam").read_bytes())
    lines = convert_to_text(sm, "samtools", result.stdout)[3:]
    assert list(Counter(line.split()[0] for line in lines).values()) == [2] * 25
    assert b"scratch" not in result.stderr


@pytest.mark.parametrize("mode", ["--shuffle", "--sample 30"])
def test_bcf_gives_the_records_that_vcf_does(sm, mode):
    write_variants(sm, [f"chr1\t{1 + i // 2}\t.\tA\tC\t.\t.\tDP={i}\tDP\t1\n" for i in range(200)])
    text, binary = (sm("cat", *mode.split(), name) for name in ("a.vcf", "a.bcf"))
    records = [line for line in convert_to_text(sm, "bcftools", binary) if line[0] != "#"]
    assert VCF_HEADER + "".join(records) == text.decode()
    assert len(records) == (200 if mode == "--shuffle" else 60)


def test_unusable_keys_and_malformed_tags_are_errors(sm, tmp_path):
    write_alignments(sm, SAM_HEADER + "".join(ALIGNMENTS))
    write_variants(sm, VARIANTS)
    decoded = gzip.decompress((tmp_path / "a.bam").read_bytes())
    (tmp_path / "bad.bam").write_bytes(gzip.compress(decoded.replace(b"NMC", b"NM?")))
    for key, name, status, message in [
        ("BARCODE", "a.bam", 2, b"give a tag of two characters"),
        ("XX", "a.bam", 2, b"none of the first 600 records has that key"),
        ("~CB", "a.bam", 2, b"~REGEX cannot match"),
        ("DEPTH", "a.bcf", 2, b"an INFO field that the header defines"),
        ("DEPTH", "a.vcf", 2, b"none of the first 3 records has that key"),
        ("CB", "bad.bam", 1, b"the alignment's tags are malformed"),
    ]:
        assert message in sm.run("cat", "--key", key, name, status=status).stderr


@pytest.mark.parametrize("name", ["a.sam", "a.bam"])
def test_tag_that_first_occurs_late_in_the_input_is_a_key(sm, tmp_path, name):
    need("samtools")
    line = "r%d\t0\tchr1\t5\t9\t3M\t*\t0\t0\tACG\tIII%s\n"
    lines = (line % (index, "\tHP:i:1" * (index >= 40_000)) for index in range(40_002))
    (tmp_path / "a.sam").write_text(SAM_HEADER + "".join(lines))
    sm.tool("samtools", "view", "-o", "a.bam", "a.sam")
    command = ["--", "samtools", "view", "-c"]
    data = (tmp_path / name).read_bytes()
    assert sm("run", "--key=HP", name, *command).split() == [b"40000", b"2"]
    assert sm("run", "--key=HP", "-", *command, input=data).split() == [b"40000", b"2"]
    for source, piped_data in ((name, b""), ("-", data)):
        result = sm.run("cat", "--key=hp", source, input=piped_data, status=2)
        assert b"40002 records has that key" in result.stderr
