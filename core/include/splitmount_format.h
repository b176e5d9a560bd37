/* The interface of record formats, built-in and plug-in alike.
 *
 * A format is a table of functions over a buffer. It does no I/O and takes no locks. A plug-in is
 * a shared object that defines `const struct sm_format sm_plugin`; it links against nothing. */
#ifndef SPLITMOUNT_FORMAT_H
#define SPLITMOUNT_FORMAT_H

#include "splitmount.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Structures only grow at their ends, so a plug-in built for an earlier ABI still loads. */
#define SM_FORMAT_ABI 2

/* The latest version of the rules by which files are listed, recognised and cut. A saved plan or a
 * half-done job keeps the version that it was made with. */
#define SM_RULES 3

enum sm_verdict {
    SM_FAILED = -1, /* after parser->reject or a failed parser->allocate or parser->emit */
    SM_MORE = 0,    /* the window is too short to tell; never the answer when it is `last` */
    SM_DONE = 1,
    SM_END =
        2, /* from `next`, with layout.has_trailer: the body ends here, and the trailer is valid */
};

/* Decoded bytes. An answer must not depend on where a window that is not `last` happens to end. */
struct sm_window {
    const char *data;
    size_t size;
    bool last;       /* the file or the piece ends here */
    uint64_t offset; /* of `data` in the decoded file; in `sync`, only if layout.aligned */
};

enum { SM_NO_BYTE = -1, SM_AUTO = -1 };

/* The user's options that affect parsing. */
struct sm_format_options {
    struct sm_bytes delimiter; /* empty if not given */
    struct sm_bytes separator; /* empty if not given */
    int quote;                 /* a byte, or SM_NO_BYTE for --quote none */
    int escape;                /* a byte, or SM_NO_BYTE */
    int64_t header_records;    /* or SM_AUTO */
    uint64_t record_length;    /* 0 if not given */
    uint64_t max_record_size;  /* the most that one record, or one decoded block, may hold */
    const void *record_start;  /* the compiled --record-start, or NULL */
    bool hadoop;
    bool paired;
    bool has_quote; /* --quote was given, so it is not to be guessed */
    bool has_escape;
    uint64_t rules;             /* from 1 to SM_RULES */
    struct sm_bytes records_at; /* empty if not given */
};

enum sm_key_kind {
    SM_KEY_ABSENT, /* the record lacks the key, and so has the empty one */
    SM_KEY_FOUND,
    SM_KEY_INHERITED, /* it belongs with the record before it, whatever that one's key */
    SM_KEY_UNIQUE,    /* it starts a group, even if the record before it has the same key */
};

/* The properties of one file, which `header` fills. It starts zeroed and is constant afterwards. */
struct sm_layout {
    size_t bom_size;    /* a UTF-8 BOM, which is no part of any record */
    size_t header_size; /* from byte 0, BOM included; every split's `data` repeats it */
    /* The part of the header that two files must share to share a split: `columns_size` bytes
     * that start `title_size` bytes into the file. */
    size_t title_size;
    size_t columns_size;
    uint32_t dialect; /* files share a split only if this is equal too */
    /* The ownership offset: a record belongs to the split that holds the byte this far before it.
     */
    size_t lead;
    /* Supplied between two files when the first does not end with `ending`. Both are empty for
     * binary formats, and point to constants or into the options. */
    struct sm_bytes terminator;
    struct sm_bytes ending;
    bool walk;    /* `sync` is unreliable in this file: boundaries are found by a sequential scan */
    bool aligned; /* `sync` needs window.offset */
    bool whole;   /* the file must not be cut, nor share a split */
    bool binary;  /* with `whole`: serve it as stored, even if it is compressed */
    bool header_taken;        /* the header was inferred, not requested or self-evident */
    uint64_t state[4];        /* the format's own */
    bool lacks_header;        /* a table whose first row was found to be data */
    bool grouped;             /* by default, neighbours with one `key` stay together */
    const char *whole_reason; /* with `whole`: why, as in "it is one XML document"; a constant */
    /* The envelope: the bytes that a split has between and after its records. */

    /* The body ends before the file does, where `next` returns SM_END. The file is scanned
     * sequentially, and is truncated if SM_END never comes. A split ends with what `close` writes,
     * or with this trailer if it holds the last record. */
    bool has_trailer;
    bool repeats_trailer; /* every split ends with the trailer, which needs a scan of the whole file
                           */
    struct sm_bytes
        between; /* the record separator: a constant that starts every record block but the first */
    /* The header and every record block end with a marker of this size. A split has its first
     * file's. */
    size_t marker_size;
    bool alone;      /* the file cannot be combined with another in one split */
    bool packed;     /* `data` is wrapped in BGZF blocks */
    uint64_t schema; /* a digest: files join only if it is equal */
    /* The file has no records and its schema may differ from that of files with records, so
     * gathering skips it. */
    bool is_hollow;
    /* Optional: this file's own, in place of the format's `key`; and a constant that says so after
     * the file's name. */
    enum sm_key_kind (*key)(struct sm_bytes value, struct sm_bytes *key);
    const char *key_reason;
    bool has_sam_header; /* its sort order is rewritten in a split that loses that order */
    /* Optional, for records sorted by position: returns whether `value` overlaps an earlier record,
     * and adds it to `*coverage`, which is 0 at the body's start. By default, overlapping records
     * share a split unless they are reordered. `state` must differ from a file's without this. */
    bool (*track_overlap)(struct sm_bytes value, uint64_t *coverage);
};

/* A row group: a record block that the file's footer lists. It starts at the end of the previous
 * one, or of the header. */
struct sm_chapter {
    uint64_t end; /* in the file */
    uint64_t records;
    uint64_t closing_size; /* the most that it adds to what `close` writes */
    uint64_t notes[2];     /* the format's own */
};

/* An uncompressed file that `read` can access at any offset. */
struct sm_stored;

/* A file slice: the row groups that a split takes from one file. */
struct sm_excerpt {
    const struct sm_stored *file;
    const struct sm_layout *layout;
    struct sm_bytes header;
    const struct sm_chapter *chapters;
    size_t chapter_count;
    int64_t shift; /* added to those row groups' offsets in the file to give their offsets in the
                      split */
};

/* One thread's parse of one file. */
struct sm_parser {
    const struct sm_format_options *options;
    struct sm_layout *layout; /* only `header` may write to it */
    struct sm_bytes name;     /* in `header`: the file's base name, less its codec's extension */
    struct sm_bytes tail;     /* in `header`: the file's last bytes, where they are cheap to get */
    void *scratch;            /* the format's own; starts NULL, and `release` frees it */
    /* Only the number of records matters: `next` may add to `count` in place of emitting. */
    bool counting;
    uint64_t count;

    /* Emits a record that starts `at` bytes into the window. A key whose data is NULL stands for
     * the record's offset. The bytes must stay valid until `next` is called again. */
    enum sm_verdict (*emit)(struct sm_parser *parser, size_t at, struct sm_bytes key,
                            struct sm_bytes value);
    /* Returns memory that lasts until `next` is called again, or NULL. */
    void *(*allocate)(struct sm_parser *parser, size_t size);
    /* Reports an error `at` bytes into the window, or into the record in `parse`, and returns
     * SM_FAILED. `code` is EBADMSG for bad input. The file's name and the offset are added. */
    enum sm_verdict (*reject)(struct sm_parser *parser, int code, size_t at, const char *format,
                              ...) __attribute__((format(printf, 4, 5)));

    /* In `header`: what a saved plan says of the file, or NULL. It holds `dialect`, `header_size`,
     * `title_size`, `columns_size` and `lacks_header`. A format that guesses takes them instead. */
    const struct sm_layout *pinned;

    /* Only the start of a long record matters, as when `counting`. `next` may then emit no more of
     * the last record than the window holds, and set `unread` to how far the record block extends
     * past `*used`. */
    bool brief;
    uint64_t unread;

    /* In `header`: the file, unless it is compressed, and its size. */
    const struct sm_stored *file;
    uint64_t file_size;
    /* In `header` and `close`: returns bytes that last until the next `read`, or NULL after an
     * error. */
    const char *(*read)(struct sm_parser *parser, const struct sm_stored *file, uint64_t offset,
                        size_t size);
    /* In `header`: appends a row group. A format with `has_contents` is split only between these.
     */
    enum sm_verdict (*add_chapter)(struct sm_parser *parser, struct sm_chapter chapter);
    /* In `close`: adds to the end of the split. */
    enum sm_verdict (*write)(struct sm_parser *parser, struct sm_bytes bytes);
    const struct sm_format *format;
    /* In `header`, when a command's output is gathered: the header of its input, if that is in the
     * same format. */
    struct sm_bytes input_header;
};

struct sm_fields;

/* The phases of format detection, most reliable first. The first format to match wins. */
enum sm_clue {
    SM_BY_MAGIC,     /* binary formats, which no name and no option for text overrules */
    SM_BY_NAME,      /* the file has one of the format's extensions */
    SM_BY_SIGNATURE, /* the name has decided nothing, and the content leaves no doubt */
    SM_BY_SHAPE,     /* it would otherwise be plain text */
};

struct sm_format {
    int abi; /* SM_FORMAT_ABI */
    const char *name;
    const char *extensions; /* lower case, as in ".csv .tsv"; or NULL */
    const char *hint;       /* added to the error for a record past the size limit; or NULL */
    bool unsplittable;      /* every file is one split */
    bool checked;           /* `data` is parsed before it is served, as it can be malformed */

    /* Fills parser->layout from a window that starts at byte 0. */
    enum sm_verdict (*header)(struct sm_parser *parser, struct sm_window window);

    /* Finds a certain record boundary in a window that starts anywhere after the header: one at
     * least layout.lead bytes in, or the end of a `last` window. A later window start never gives
     * an earlier boundary. SM_DONE: the boundary is at `*offset`. SM_MORE: a window that starts
     * `*offset` bytes later would give the same boundary. Without `sync`, boundaries are found by a
     * sequential scan. */
    enum sm_verdict (*sync)(struct sm_parser *parser, struct sm_window window, size_t *offset);

    /* Parses one record block, the shortest run of bytes after which the file may be split, from a
     * non-empty window that starts at a boundary. Emits its records, if any, and sets `*used` to
     * its size, above 0. Records emitted before SM_MORE are discarded. */
    enum sm_verdict (*next)(struct sm_parser *parser, struct sm_window window, size_t *used);

    /* Optional: a faster equivalent of calling `next` in a loop. Skips whole record blocks that
     * hold at most `max_records`, adds their records to parser->count, and returns their size. It
     * may stop at any earlier block, and must stop before one that `next` would reject or find
     * incomplete. */
    size_t (*skip)(struct sm_parser *parser, struct sm_window window, uint64_t max_records);

    /* Optional: rewrites the key and value of each record. A format that leaves `next` NULL gets
     * the line reader's header, sync, next and skip, and needs only this. */
    enum sm_verdict (*parse)(struct sm_parser *parser, struct sm_record *record);

    void (*release)(void *scratch);

    /* Since ABI 2. */

    bool is_log; /* lines are appended to such files, so an uncompressed one may grow */
    uint64_t hadoop_min_split_size; /* the least that Hadoop's own InputFormat allows */
    /* Optional: sets `*key` to what a record's group shares, given the record's own key or, if it
     * has none, its value. */
    enum sm_key_kind (*key)(struct sm_bytes value, struct sm_bytes *key);
    /* Optional: whether a line of the header, less its end, only records how the file was made.
     * Headers that differ in nothing else count as equal. */
    bool (*is_provenance)(struct sm_bytes line);
    bool has_mates;       /* --paired may match two such files record by record, by `key` */
    uint64_t since_rules; /* under earlier rules, it reads only the files that --format gives it */
    const void *variant;  /* the format's own, for tables that share their functions */
    /* For built-in formats: how a key names parts of a record. NULL stands for numbered fields. */
    const struct sm_fields *fields;
    /* The bits of layout.dialect that depend only on which rows the file's head contains. Files
     * that differ in no other bits may share a split. */
    uint32_t incidental_bits;
    /* Optional: may change `*matches`, which starts true only for SM_BY_NAME on a file of text.
     * `head` and the parser's name and tail are as in `header`. It cannot fail. */
    enum sm_verdict (*recognise)(struct sm_parser *parser, struct sm_window head, enum sm_clue clue,
                                 bool *matches);

    bool opaque;       /* it has no record views: records are only counted and grouped */
    bool has_contents; /* `header` lists every row group, and `next` is never called */
    /* Optional: writes what follows a split's records. There is at least one file slice, and the
     * first gave the split its header. */
    enum sm_verdict (*close)(struct sm_parser *parser, const struct sm_excerpt *excerpts,
                             size_t count);
    /* Optional: as `skip`, for record blocks that end in a line terminator and are one record each
     * (the bytes before it) unless they are empty. Stores the end offset of each in `ends`, which
     * has capacity for window.size + 2, and returns their count. */
    size_t (*list)(struct sm_parser *parser, struct sm_window window, uint32_t *ends);
    /* Optional, where no line of the header names the columns: writes their names, each in quotes
     * or on a line. `head` has the header and some records, and the parser's file is set. */
    enum sm_verdict (*name_columns)(struct sm_parser *parser, struct sm_window head);

    /* How the input is listed, when every file has this format. */
    bool keeps_zips;       /* a zip is one file, not a directory */
    bool hadoop_map_files; /* under --hadoop, a subdirectory stands for the file "data" in it */
};

SM_API extern const struct sm_format sm_plugin;

#ifdef __cplusplus
}
#endif

#endif
