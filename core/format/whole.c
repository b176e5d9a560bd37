/* whole: the file is one record. It is detected for binary files, and for text formats that cannot
 * be split by line. */
#include "format/common/binary_detection.h"
#include "format/common/file_name.h"
#include "format/common/lines.h"
#include "format/common/rules.h"
#include "format/common/string_util.h"
#include "format/json/jsonl.h"
#include "format/xml/record_detection.h"

static const char xml_reason[] =
    "it is one XML document whose root holds no list of records; --records-at NAME names them";

static const struct document {
    const char *reason;
    const char *extensions;
    const char *prefixes; /* separated by '|' */
    uint64_t since_rules;
} documents[] = {
    {"it is one HTML document", ".html .htm .xhtml", "", 1},
    {"it is one SVG drawing", ".svg", "", 1},
    {xml_reason, ".xml .kml .gpx", "<?xml", 1},
    {xml_reason, ".osm .osc .rss .atom", SM_XML_ROOT_SIGNATURES, 3},
    {"it is YAML, whose entries span lines", ".yaml .yml", "", 1},
    {"it is one TOML document", ".toml", "", 1},
    {"it is one HTML document", nullptr,
     "<!DOCTYPE html|<!doctype html|<!DOCTYPE HTML|<html>|<html ", 2},
    {"it is SQL, whose statements depend on those before them", ".sql",
     "-- MySQL dump|-- MariaDB dump|/*M!999999|-- phpMyAdmin SQL Dump|--\n-- PostgreSQL database "
     "|--\r\n-- PostgreSQL database |PRAGMA foreign_keys=OFF;",
     2},
    {"its lines depend on those above them",
     ".pdb .cif .mmcif .mtx .wig .arff .nex .nexus .phy .sto .hmm .mgf .msp .conll .conllu .obo "
     ".bib .ris .ics .ldif .srt .vtt .pgn",
     "%%MatrixMarket|# STOCKHOLM|HMMER3/|#NEXUS|CLUSTAL |BEGIN IONS|BEGIN:VCALENDAR", 2},
};

static const char json_extensions[] = ".json .geojson .ipynb .har";

enum { PREFIX_SIZE = 40 };

/* The file's first characters, as ASCII. */
static struct sm_bytes copy_ascii_prefix(struct sm_window head, char text[PREFIX_SIZE])
{
    size_t size = 0;
    size_t at = 0;
    unsigned style = sm_read_bom(head, &at);

    for (int character; size < PREFIX_SIZE && (character = sm_char_peek(style, head, at)) >= 0;
         at += sm_get_char_size(style))
        text[size++] = (char)MIN(character, 0x7f);
    return (struct sm_bytes){text, size};
}

/* The text is JSON Lines if its first line is a complete value and more follows, or is one short
 * object and a line terminator, as jobs that write many parts produce. This reads one character at
 * a time, because the text may be UTF-16. */
static enum sm_verdict detect_json_document(struct sm_window window, bool *is_document)
{
    struct sm_window head = sm_window_limit(window, SM_JSON_HEAD_LIMIT);
    long depth = 0;
    bool in_string = false;
    bool is_escaped = false;
    size_t at = 0;
    unsigned style = sm_read_bom(head, &at);
    bool line_ended = false;
    int first = 0;

    for (; at + sm_get_char_size(style) <= head.size; at += sm_get_char_size(style)) {
        int character = sm_get_char_at(style, head.data + at);
        bool ends_line = first && (character == '\n' || character == '\r');

        if (ends_line ? depth > 0 : line_ended && character > ' ') {
            *is_document = ends_line;
            return SM_DONE;
        }
        line_ended |= ends_line;
        if (!first && character > ' ')
            first = character;
        in_string ^= character == '"' && !is_escaped;
        is_escaped = in_string && !is_escaped && character == '\\';
        if (!in_string)
            depth +=
                (character == '{' || character == '[') - (character == '}' || character == ']');
    }
    *is_document = first && !(first == '{' && line_ended && head.size < SM_PROBE_SIZE);
    return head.last || head.size == SM_JSON_HEAD_LIMIT ? SM_DONE : SM_MORE;
}

/* Sets `*reason` to the layout.whole_reason if `head` starts a single document, such as XML, or
 * else to null. Returns SM_DONE or SM_MORE. */
static enum sm_verdict detect_document(const struct sm_parser *parser, struct sm_window head,
                                       const char **reason)
{
    struct sm_json_sample sample = {};
    enum sm_verdict status = SM_DONE;
    bool is_json = false;
    char text[PREFIX_SIZE];
    struct sm_bytes start = copy_ascii_prefix(head, text);

    if (sm_has_extension(parser, json_extensions)) {
        *reason = "it is JSON under a comment or a fence";
        if (sm_get_rules(parser->options).detects_by_content &&
            sm_starts_with_any(start, "//|/*|```"))
            return SM_DONE;
        status = detect_json_document(head, &is_json);
        *reason = is_json ? sm_json_get_whole_reason(parser, head) : nullptr;
        return status;
    }
    for (const struct document *kind = documents; kind < documents + SM_COUNT(documents); kind++) {
        *reason = kind->reason == xml_reason && sm_is_utf16(head)
                      ? "it is XML in UTF-16; convert it to UTF-8 to split it"
                      : kind->reason;
        if (kind->since_rules <= parser->options->rules &&
            (sm_has_extension(parser, kind->extensions) ||
             sm_starts_with_any(start, kind->prefixes)))
            return SM_DONE;
    }
    if (sm_get_rules(parser->options).detects_by_content)
        status = sm_json_sample_head(parser->options, head, &sample);
    *reason =
        sample.is_json && sample.is_document ? sm_json_get_whole_reason(parser, head) : nullptr;
    return status;
}

static enum sm_verdict detect_format(struct sm_parser *parser, struct sm_window head,
                                     enum sm_clue phase, bool *matches)
{
    const char *reason = nullptr;

    if (phase == SM_BY_MAGIC)
        *matches = sm_is_binary_container(parser, head);
    if (phase != SM_BY_SIGNATURE)
        return SM_DONE;
    *matches = sm_has_nul_bytes(head);

    enum sm_verdict status = *matches ? SM_DONE : detect_document(parser, head, &reason);
    *matches |= reason != nullptr;
    return status;
}

/* Not `unsplittable`: that is for files of many records, which must be parsed to be counted. */
static enum sm_verdict read_header(struct sm_parser *parser, struct sm_window window)
{
    struct sm_layout *layout = parser->layout;
    enum sm_verdict status = SM_DONE;

    layout->whole = true;
    if (sm_is_binary_container(parser, window))
        layout->whole_reason = "it is in a binary format whose records are not known";
    else if (sm_has_nul_bytes(window))
        layout->whole_reason = "it is binary, with a NUL near its start";
    layout->binary = layout->whole_reason != nullptr;
    if (!layout->binary)
        status = detect_document(parser, window, &layout->whole_reason);
    if (!layout->whole_reason)
        layout->whole_reason = "--format whole was given";
    return status;
}

const struct sm_format sm_format_whole = {
    .name = "whole",
    .hint = "the file is kept whole; read its data view",
    .keeps_zips = true,
    .recognise = detect_format,
    .header = read_header,
    .next = sm_read_whole_file,
};
