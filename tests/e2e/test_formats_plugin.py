"""Plug-ins, built as a user would build them."""

import gzip

import pytest

from harness import ROOT, need

OBJECTS = b"ball, 3.5, 12.7, 9.0\r\ncar,15,23.76,-4e1\r\n"
POINTS = b"ball\t(3.5, 12.7, 9)\ncar\t(15, 23.76, -40)\n"

# Records are a digit and that many bytes, under a header of one byte. A record of none is padding.
COUNTED = """
static enum sm_verdict header(struct sm_parser *parser, struct sm_window window)
{
    parser->layout->header_size = parser->layout->columns_size = window.size > 0;
    return SM_DONE;
}

static enum sm_verdict next(struct sm_parser *parser, struct sm_window window, size_t *used)
{
    struct sm_bytes value = {window.data + 1, (size_t)(window.data[0] - '0')};

    *used = 1 + value.size;
    if (*used > window.size)
        return SM_MORE;
    return value.size ? parser->emit(parser, 0, (struct sm_bytes){0}, value) : SM_DONE;
}
"""

# Interface version 2 as 0.2.0 declared it,
# as far as a plug-in uses it. Its table is followed by bytes that would crash
# a host that took them for later fields.
VERSION_2 = """
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum sm_verdict { SM_FAILED = -1, SM_MORE, SM_DONE };
struct sm_bytes { const char *data; size_t size; };
struct sm_window { const char *data; size_t size; bool last; uint64_t offset; };
struct sm_layout { size_t bom_size, header_size, title_size, columns_size; };
struct sm_parser {
    const void *options;
    struct sm_layout *layout;
    struct sm_bytes name, tail;
    void *scratch;
    bool counting;
    uint64_t count;
    enum sm_verdict (*emit)(struct sm_parser *, size_t, struct sm_bytes, struct sm_bytes);
};
struct sm_format {
    int abi;
    const char *name, *extensions, *hint;
    bool unsplittable, checked;
    void *header, *sync, *next, *skip, *parse, *release;
    bool is_log;
    uint64_t hadoop_min_split_size;
    void *key, *is_provenance;
    bool has_mates;
    uint64_t since_rules;
    void *variant, *fields;
    uint32_t incidental_bits;
    void *recognise;
    bool opaque, has_contents;
    void *close, *list, *name_columns;
    bool keeps_zips, hadoop_map_files;
};
%s
const struct { struct sm_format table; long beyond[32]; } sm_plugin = {
    {2, "old", ".cnt", .header = header, .next = next}, {[0 ... 31] = 0x0101010101010101}};
"""


@pytest.fixture
def build(sm, tmp_path):
    """Compiles C into ./plugin.so, and returns the option that loads it."""

    def compile_plugin(source, prelude="#include <splitmount_format.h>\n"):
        need("cc")
        (tmp_path / "plugin.c").write_text(prelude + source)
        include = ROOT / "core/include"
        sm.tool("cc", "-shared", "-fPIC", "-I", include, "plugin.c", "-o", "plugin.so")
        return "--plugin=plugin.so"

    return compile_plugin


@pytest.fixture
def points(build):
    return build((ROOT / "docs/examples/points.c").read_text())


def table(fields):
    return f'const struct sm_format sm_plugin = {{SM_FORMAT_ABI, "mine", {fields}}};'


def test_the_example_reads_points(sm, tmp_path, points):
    (tmp_path / "objects.csv").write_bytes(OBJECTS)
    (tmp_path / "titled.gz").write_bytes(gzip.compress(b"no point\n" + OBJECTS))
    assert sm("cat", points, "--view", "records", "--header", 1, "titled.gz") == POINTS

    splits = sm.mount(points, "-s", 5, "objects.csv").splits()
    assert b"".join((split / "records").read_bytes() for split in splits) == POINTS
    assert b"".join((split / "data").read_bytes() for split in splits) == OBJECTS


@pytest.mark.parametrize("view", ["data", "records"])
@pytest.mark.parametrize(
    "line, message",
    [
        (b"cup, 1, 2\n", "byte 41: expected 4 fields, found 3"),
        (b"cup, 1, 2x, 3\n", "byte 49: field 3 is not a number"),
        (b"cup, 1, 2,\n", "byte 51: field 4 is not a number"),
    ],
)
def test_the_example_names_a_bad_line(sm, tmp_path, points, view, line, message):
    (tmp_path / "objects.txt").write_bytes(OBJECTS + line)
    result = sm.run("cat", points, "--view", view, "-s", 9, "objects.txt", status=1, text=True)
    assert "objects.txt" in result.stderr and message in result.stderr


def test_a_plugin_finds_its_own_records(sm, tmp_path, build):
    plugin = build(COUNTED + table('".cnt", .header = header, .next = next'))
    (tmp_path / "a.CNT").write_bytes(b"H21\n03a\nb")
    (tmp_path / "b.txt").write_bytes(b"H1x\n")
    records = sm("cat", plugin, "--view", "records", "-s", 2, "a.CNT", "b.txt")
    assert records == b"1\t1\n\n5\ta\nb\n0\tH1x\n"
    assert sm("cat", plugin, "-l", 1, "--only", 1, "a.CNT").replace(b"0", b"") == b"H3a\nb"
    assert sm("cat", plugin, "--format", "text", "--view", "keys", "a.CNT") == b"0\n4\n8\n"

    result = sm.run("cat", plugin, "--format", "mine", "b.txt", status=1)
    assert b"byte 3: the last record is incomplete" in result.stderr


def test_a_plugin_built_for_version_1_must_be_recompiled(sm, tmp_path, build):
    plugin = build('const struct sm_format sm_plugin = {1, "old"};')
    (tmp_path / "a.txt").write_bytes(b"a\n")
    stderr = sm.run("cat", plugin, "a.txt", status=2, text=True).stderr
    assert "interface version 1, not 2" in stderr and "recompile" in stderr


def test_a_plugin_built_for_version_2_still_works(sm, tmp_path, build):
    plugin = build(VERSION_2 % COUNTED, prelude="")
    (tmp_path / "a.cnt").write_bytes(b"H21\n3a\nb")
    (tmp_path / "b.txt").write_bytes(b"1x\n")
    records = sm("cat", plugin, "--view", "records", "-s", 2, "a.cnt", "b.txt")
    assert records == b"1\t1\n\n4\ta\nb\n0\t1x\n"
    assert sm("cat", plugin, "-l", 1, "--only", 1, "a.cnt") == b"H3a\nb"


def test_a_plugin_may_know_its_files_by_content(sm, tmp_path, build):
    recognise = """
    static enum sm_verdict recognise(struct sm_parser *parser, struct sm_window head,
                                     enum sm_clue clue, bool *matches)
    {
        *matches = clue == SM_BY_SIGNATURE && head.size && head.data[0] == 'H';
        return SM_DONE;
    }
    """
    fields = ".header = header, .next = next, .recognise = recognise"
    plugin = build(COUNTED + recognise + table(fields))
    (tmp_path / "a").write_bytes(b"H1x")
    (tmp_path / "b").write_bytes(b"1x")
    assert sm("cat", plugin, "--view", "values", "a", "b") == b"x\n1x\n"


def test_a_plugin_may_have_a_frame(sm, tmp_path, build):
    plugin = build((ROOT / "docs/examples/fenced.c").read_text())
    (tmp_path / "a").write_bytes(b"BEGIN\n1\n2\n3\nEND\n")
    parts = sm.mount(plugin, "-l", 2, "a").parts()
    assert [part.read_bytes() for part in parts] == [b"BEGIN\n1\n2\nEND\n", b"BEGIN\n3\nEND\n"]
    (tmp_path / "b").write_bytes(b"BEGIN\n4\nEND\n")
    assert sm("cat", plugin, "-n", 9, "a", "b") == b"BEGIN\n1\n2\n3\n4\nEND\n"
    assert sm("run", plugin, "-l", 1, "a", "--", "tr", 2, 7) == b"BEGIN\n1\n7\n3\nEND\n"
    sm("run", plugin, "-l", 1, "a", "--output", "out", "--", "cat")
    assert b"add --plugin" in sm.run("cat", "out", status=2).stderr
    assert sm("cat", plugin, "out") == b"BEGIN\n1\n2\n3\nEND\n"

    (tmp_path / "a").write_bytes(b"BEGIN\n1\n")
    assert b"byte 8" in sm.run("cat", plugin, "a", status=1).stderr


def test_a_plugin_may_be_unsplittable(sm, tmp_path, build):
    plugin = build(table(".unsplittable = true"))
    (tmp_path / "a").write_bytes(b"1\n2\n3\n")
    assert len(sm("plan", "--json", plugin, "-s", 1, "a").splitlines()) == 1
    assert sm("cat", plugin, "--view", "records", "a") == b"0\t1\n2\t2\n4\t3\n"


def test_a_plugin_builds_on_any_text_reader(sm, tmp_path, build, points):
    (tmp_path / "a").write_bytes(OBJECTS.replace(b"\r\n", b";"))
    assert sm("cat", points, "--record-delimiter", ";", "--view", "records", "a") == POINTS

    plugin = build("#include <stdlib.h>\n" + table(".release = free"))
    assert b"scratch" in sm.run("plan", plugin, "--record-start", "x", "a", status=2).stderr


@pytest.mark.parametrize(
    "source, message",
    [
        ("int other;", "does not define sm_plugin"),
        ('const struct sm_format sm_plugin = {99, "mine"};', "interface version 99"),
        ("const struct sm_format sm_plugin = {SM_FORMAT_ABI};", "has no .name"),
        (COUNTED + table(".header = header"), "needs a .next"),
    ],
    ids=["no-table", "version", "no-name", "no-next"],
)
def test_a_bad_plugin_is_refused(sm, build, source, message):
    assert message in sm.run("plan", build(source), "plugin.c", status=2, text=True).stderr
