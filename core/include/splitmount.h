/* libsplitmount: plan record-aligned splits of files, and read them.
 *
 * Functions that take an `err` return -1 or NULL on failure and fill it. The library never prints
 * or exits, and has no global state. Unless an input is a URL, its threads last only for one call,
 * so a process may fork between calls. Every *_free and *_close accepts NULL. */
#ifndef SPLITMOUNT_H
#define SPLITMOUNT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SM_VERSION "0.2.0"
#define SM_API __attribute__((visibility("default")))
#define SM_MUST_USE __attribute__((warn_unused_result))

/* `code` is an errno: EINVAL for misuse (a bad option or value), EBADMSG for corrupt, malformed or
 * ambiguous input, ENOTSUP for input that cannot be split as asked, ESTALE for a source that
 * changed, E2BIG for input past a stated limit, ECANCELED after sm_plan_cancel, or what the system
 * gave. `message` names the file, the offset and the cause, with names escaped as by sm_escape, so
 * it is safe to print. */
struct sm_error {
    int code;
    char message[2048];
};

struct sm_bytes {
    const char *data;
    size_t size;
};

/* Writes `text` as printable UTF-8, with \\ \t \n \r and \xHH for the rest, cut short with "..."
 * if it does not fit. 4 * strlen(text) + 4 bytes always suffice. Returns `out`. */
SM_API const char *sm_escape(char *out, size_t out_size, const char *text);

/* ---- Options ---------------------------------------------------------------------------- */

struct sm_options;

/* A row of the option table, which serves long flags, `-o name=value` and sm_options_set. */
struct sm_option {
    const char *name;
    char letter;          /* the short flag, or 0 */
    const char *argument; /* SIZE, N, FILE, DIR...; NULL for a switch */
    const char *choices;  /* "a b c" when the value is one of a few words, or NULL */
    const char *group;    /* the heading it is listed under */
    const char *help;
};

/* The group of the options that divide a dataset, and can name nothing outside it. */
#define SM_GROUP_SPLITTING "How to split"
/* The group of the options that affect only time, memory and disk use, never a result. */
#define SM_GROUP_RESOURCES "Resources"

/* Returns row `row` of the table, or NULL past its end. */
SM_API const struct sm_option *sm_option_at(size_t row);

SM_API SM_MUST_USE struct sm_options *sm_options_new(struct sm_error *err);
SM_API void sm_options_free(struct sm_options *options);

/* Sets the option `name`. `value` is NULL for a switch. include, exclude and define accumulate; for
 * the others the last value wins. EINVAL for an unknown name or an invalid value. */
SM_API SM_MUST_USE int sm_options_set(struct sm_options *options, const char *name,
                                      const char *value, struct sm_error *err);

/* Adds a directory, a file, a glob, a URL, a FIFO, or "-" for standard input. sm_plan_open and
 * sm_dataset_open read a pipe to its end, into a scratch file that lasts as long as the dataset. */
SM_API SM_MUST_USE int sm_options_add_input(struct sm_options *options, const char *input,
                                            struct sm_error *err);

/* Returns whether `input` would be read as a pipe, and so only once. Does not open it. */
SM_API bool sm_input_is_pipe(const char *input);

/* Returns whether `options` reorder records, which writes a scratch copy of the input. */
SM_API bool sm_options_reorder(const struct sm_options *options);

/* Callbacks, each optional. `notice` and `progress` may run on any thread, several at once. */
struct sm_hooks {
    void *context;
    /* Called for each file and directory found under an input; false excludes it. `real_path` is
     * absolute and has no symbolic links. */
    bool (*filter)(void *context, const char *path, const char *real_path, bool is_directory);
    /* Receives a message for the user that is not an error. */
    void (*notice)(void *context, const char *message);
    /* Receives the progress of a scan over whole files, in stored bytes. */
    void (*progress)(void *context, uint64_t done_bytes, uint64_t total_bytes);
};

SM_API void sm_options_set_hooks(struct sm_options *options, const struct sm_hooks *hooks);

/* ---- Plans ------------------------------------------------------------------------------ */

/* A snapshot of the input, divided into splits. Any number of threads may share one. */
struct sm_plan;

/* Lists the inputs and plans them, or loads the file named by the option `plan`. The options may
 * be freed afterwards. */
SM_API SM_MUST_USE struct sm_plan *sm_plan_open(const struct sm_options *options,
                                                struct sm_error *err);

/* As sm_plan_open with the option `plan`, from memory: a saved plan, or lines from
 * sm_split_describe. `options` may be NULL; it supplies what a plan does not pin (memory, cache).
 */
SM_API SM_MUST_USE struct sm_plan *
sm_plan_parse(struct sm_bytes text, const struct sm_options *options, struct sm_error *err);

/* The first bytes of a saved plan. */
#define SM_PLAN_OPENING "{\"splitmount_plan\":"

/* Writes the plan to `path`, atomically. EINVAL if an input is a pipe. */
SM_API SM_MUST_USE int sm_plan_save(struct sm_plan *plan, const char *path, struct sm_error *err);

/* Makes every call on the plan's dataset, running or later, fail soon with ECANCELED. Signal-safe.
 */
SM_API void sm_plan_cancel(struct sm_plan *plan);

/* Frees the plan, and any dataset that it made. Close its views and readers first. */
SM_API void sm_plan_close(struct sm_plan *plan);

/* The listed files, with their indexes and the page cache. Any number of threads and plans may
 * share one. */
struct sm_dataset;

/* Lists and opens the inputs. The options that say how to split are not used. */
SM_API SM_MUST_USE struct sm_dataset *sm_dataset_open(const struct sm_options *options,
                                                      struct sm_error *err);

/* Saves the files' indexes, then frees the dataset. Close its plans first. */
SM_API void sm_dataset_close(struct sm_dataset *dataset);

/* Returns 1 if a sample of the files has a column or JSON member of that name, in any letter case;
 * 0 if not; or -1. Only the first call reads. */
SM_API SM_MUST_USE int sm_dataset_has_column(struct sm_dataset *dataset, const char *name,
                                             struct sm_error *err);

/* Divides a dataset. `splitting` holds only options of SM_GROUP_SPLITTING, and may be NULL. */
SM_API SM_MUST_USE struct sm_plan *sm_dataset_plan(struct sm_dataset *dataset,
                                                   const struct sm_options *splitting,
                                                   struct sm_error *err);

/* The dataset that a plan divides. One that sm_plan_open or sm_plan_parse made is closed with that
 * plan. Files have the same numbers in every plan of it. */
SM_API struct sm_dataset *sm_plan_dataset(const struct sm_plan *plan);

/* The bytes of memory that a plan holds beside its dataset. */
SM_API size_t sm_plan_memory(const struct sm_plan *plan);

/* A paired plan has R1 and R2 in each split, and any further mates that its files have. SM_ALL on
 * it interleaves the reads of R1 and R2, which works for sm_view_send, sm_plan_send and readers,
 * and fails for sm_view_size and sm_view_read. */
enum sm_mate { SM_ALL, SM_R1, SM_R2, SM_R3, SM_I1, SM_I2 };
enum { SM_MAX_MATES = SM_I2 };

/* "R1", "I2"...; "" for SM_ALL, and NULL past the last. */
SM_API const char *sm_mate_name(enum sm_mate mate);

struct sm_plan_info {
    size_t split_count; /* the splits held: all, or those that `only` or a description names */
    size_t split_total; /* the splits of the whole job */
    size_t file_count;
    uint64_t stored_size;     /* of the splits held */
    uint64_t skipped_records; /* left out so far by max-line-length */
    uint64_t digest;          /* of the whole job: equal digests mean the same splits and bytes */
    int index_width;          /* the digits that split numbers are padded to */
    bool paired;
    const char *summary; /* one line: files, formats, the header taken, splits */
    size_t mate_count;   /* 1, and that SM_ALL, unless `paired` */
    enum sm_mate mates[SM_MAX_MATES];
    bool is_reordered; /* records are not in the input's order, so pieces are not of its files */
    bool has_keys;     /* each split is of one key */
};

SM_API void sm_plan_get_info(const struct sm_plan *plan, struct sm_plan_info *info);

/* Returns the version of the rules that the plan follows, as in the option `rules`. */
SM_API uint64_t sm_plan_get_rules(const struct sm_plan *plan);

/* Returns a digest of how the whole job is split. Unlike sm_plan_info's, it does not identify the
 * files, so it stays the same when a ctime changes. It is 0 for a plan that was loaded. */
SM_API uint64_t sm_plan_get_split_digest(const struct sm_plan *plan);

/* Strings in these structures live as long as the plan. */
struct sm_file_info {
    const char *path;      /* as listed */
    const char *real_path; /* absolute and free of links */
    const char *format;
    const char *codec; /* NULL when served as stored */
    uint64_t stored_size;
    int64_t mtime_ns;
    const char
        *relative_path; /* within the directory or glob that it was found by; else its name */
    uint64_t device;    /* of the file that was planned, whatever is at its path now */
    uint64_t inode;
    const char *extension; /* as in struct sm_split_info */
    /* For a zip's member, its name there, which ends `path`; otherwise NULL. A member's real_path,
     * mtime_ns, device and inode are those of its zip. */
    const char *member;
    bool is_whole; /* it cannot be cut */
};

SM_API void sm_file_get_info(const struct sm_plan *plan, size_t file, struct sm_file_info *info);

/* Returns the ctime that the file had when this process opened it. */
SM_API int64_t sm_file_get_ctime_ns(const struct sm_plan *plan, size_t file);

/* Reads all the file's planned stored bytes, and sets `*hash` to a 64-bit hash of them. */
SM_API SM_MUST_USE int sm_file_hash_content(struct sm_plan *plan, size_t file, uint64_t *hash,
                                            struct sm_error *err);

/* Wherever a function takes `split`, it is a position below split_count. Positions rise with the
 * index, and equal it when the plan holds every split. */
struct sm_split_info {
    size_t index;
    size_t piece_count; /* at least 1 */
    uint64_t stored_size;
    const char *extension; /* ".csv" or "": the input's, less its codec's */
    const char
        *name; /* the source's less its extensions, or a pair's sample; NULL if it has several */
    struct sm_bytes key; /* data is NULL unless the plan `has_keys` */
};

SM_API void sm_split_get_info(const struct sm_plan *plan, size_t split, struct sm_split_info *info);

/* Returns the directory that the split's files belong in, relative to a mount's parts/ or to an
 * output directory: its Hive partition, as in "dt=1/h=2"; its named set; with two levels, its key
 * or bucket; or "". No component is empty or starts with a dot. The string lives as long as the
 * plan. */
SM_API const char *sm_split_get_directory(const struct sm_plan *plan, size_t split);

/* Returns the number in the split's file name. It counts from 0 in each directory that the plan
 * assigns records to, and is otherwise the split's index. */
SM_API size_t sm_split_get_part_number(const struct sm_plan *plan, size_t split);

/* Whether a first level assigns records and a second bounds each split, so that several splits may
 * have one key. */
SM_API bool sm_plan_has_two_levels(const struct sm_plan *plan);

/* Returns the position of the first split held that has `key`, or split_count if there is none. */
SM_API size_t sm_plan_find_key(const struct sm_plan *plan, struct sm_bytes key);

/* Whether any split of the whole job, held or not, may have a directory. */
SM_API bool sm_plan_has_directories(const struct sm_plan *plan);

/* Fails with ENOTSUP if the splits held are of several partitions, unless it reads their columns in
 * the records. The message names `action`, and advises `remedy` or --drop-partitions. */
SM_API SM_MUST_USE int sm_plan_check_one_partition(const struct sm_plan *plan, const char *action,
                                                   const char *remedy, struct sm_error *err);

struct sm_piece_info {
    size_t file;
    uint64_t start; /* in stored bytes */
    uint64_t length;
    enum sm_mate mate;
};

SM_API void sm_piece_get_info(const struct sm_plan *plan, size_t split, size_t piece,
                              struct sm_piece_info *info);

/* Returns the split's info.json, one line that sm_plan_parse can open in another process. The
 * caller frees it. */
SM_API SM_MUST_USE char *sm_split_describe(struct sm_plan *plan, size_t split,
                                           struct sm_error *err);

/* Returns where the split's first record is in the input, as in "record 1201 (byte 48211) of
 * a.csv", for a message. The record's number is left out if it would take a long scan. The text is
 * empty if the split has no records, is reordered or is of a stream. The caller frees it. */
SM_API SM_MUST_USE char *sm_split_describe_start(struct sm_plan *plan, size_t split,
                                                 enum sm_mate mate, struct sm_error *err);

/* Fails with ESTALE if one of the split's files has changed, or with the error already recorded for
 * one. It costs one open and one stat for each file, and decodes nothing. */
SM_API SM_MUST_USE int sm_split_check(struct sm_plan *plan, size_t split, struct sm_error *err);

/* ---- Indexing --------------------------------------------------------------------------- */

struct sm_counts {
    uint64_t records;
    uint64_t decoded_size;
};

/* Reads every file to its end on all threads, checks it, and saves its index, or fails. `counts`
 * has capacity for file_count entries, or is NULL. */
SM_API SM_MUST_USE int sm_plan_index(struct sm_plan *plan, struct sm_counts *counts,
                                     struct sm_error *err);

/* Returns the number of files whose later splits need a sequential scan that no index has saved. */
SM_API size_t sm_plan_unindexed(struct sm_plan *plan);

/* Runs those scans, one file or pair at a time, while other threads read. A file that fails does
 * not stop the others; the first error is returned. */
SM_API SM_MUST_USE int sm_plan_prepare(struct sm_plan *plan, struct sm_error *err);

/* Reads the part of `file` whose checksums have not been verified. EBADMSG if it is corrupt. */
SM_API SM_MUST_USE int sm_file_verify(struct sm_plan *plan, size_t file, struct sm_error *err);

/* Returns true once decoding has found corruption: bytes read from `file` earlier may have been
 * wrong. */
SM_API bool sm_file_is_damaged(struct sm_plan *plan, size_t file);

/* ---- Views ------------------------------------------------------------------------------ */

enum sm_view_kind {
    SM_VIEW_DATA,
    SM_VIEW_BODY,
    SM_VIEW_RECORDS,
    SM_VIEW_KEYS,
    SM_VIEW_VALUES,
    SM_VIEW_JSONL,
    SM_VIEW_INFO,
    SM_VIEW_MANIFEST, /* of the whole plan: `split` and `mate` are ignored */
};

/* The view's file name in a mount: "data", "records.jsonl"... NULL past the last kind. */
SM_API const char *sm_view_name(enum sm_view_kind kind);

/* False for the record views of a format, such as Parquet, whose records are not read. */
SM_API bool sm_split_has_view(const struct sm_plan *plan, size_t split, enum sm_view_kind kind);

/* The bytes of one virtual file. Any number of threads may share one. Opening reads nothing. */
struct sm_view;

SM_API SM_MUST_USE struct sm_view *sm_view_open(struct sm_plan *plan, size_t split,
                                                enum sm_mate mate, enum sm_view_kind kind,
                                                struct sm_error *err);
/* The `data` of one piece of a split, as a file that stands alone. */
SM_API SM_MUST_USE struct sm_view *sm_view_open_piece(struct sm_plan *plan, size_t split,
                                                      size_t piece, struct sm_error *err);
SM_API void sm_view_close(struct sm_view *view);

/* As sm_split_check, for the files that the view reads. */
SM_API SM_MUST_USE int sm_view_check(const struct sm_view *view, struct sm_error *err);

/* Returns the exact size. The first call may decode or scan; a failure is not remembered. */
SM_API SM_MUST_USE int64_t sm_view_size(struct sm_view *view, struct sm_error *err);

/* Returns the size if it is known already, or else -1. Never waits. */
SM_API int64_t sm_view_known_size(const struct sm_view *view);

/* True if the size is known and reading only copies stored bytes: it never decodes or waits for
 * another thread. */
SM_API bool sm_view_is_direct(const struct sm_view *view);

/* Copies up to `size` bytes from `view_offset`. The count is short only at the end of the view. */
SM_API SM_MUST_USE ssize_t sm_view_read(struct sm_view *view, void *buf, size_t size,
                                        uint64_t view_offset, struct sm_error *err);

/* Takes all the bytes and returns 0, or returns -1 with `err` filled. */
struct sm_writer {
    int (*write)(void *context, struct sm_bytes bytes, struct sm_error *err);
    void *context;
};

struct sm_sink {
    int fd; /* blocking. Ignore SIGPIPE to get EPIPE */
    /* Optional: receives the number of stored bytes processed since the last call. */
    void (*advance)(void *context, uint64_t stored_bytes);
    void *context;
    struct sm_writer writer; /* optional: takes the bytes in place of `fd` */
    /* Allows zero-copy writes (sendfile) to a pipe. An edit of the source changes those pages for
     * as long as they are in the pipe, so call sm_split_check once its readers have exited. */
    bool may_lend;
    const char *gather; /* for sm_plan_send: "auto" or NULL, "none", or the name of a format */
    /* BAM is sent compressed, as sm_plan_send always does, not in the stored blocks of its view. */
    bool compresses;
};

/* Streams the whole view without ever sizing it, so nothing is decoded twice. */
SM_API SM_MUST_USE int sm_view_send(struct sm_view *view, const struct sm_sink *sink,
                                    struct sm_error *err);

/* Streams that view of every split held, joined: the header appears once. Files whose headers
 * differ are EBADMSG, and those whose partitions differ ENOTSUP, before anything is sent. */
SM_API SM_MUST_USE int sm_plan_send(struct sm_plan *plan, enum sm_mate mate, enum sm_view_kind kind,
                                    const struct sm_sink *sink, struct sm_error *err);

/* ---- Records ---------------------------------------------------------------------------- */

struct sm_record {
    struct sm_bytes key; /* data is NULL when the key is `offset`, as for lines */
    struct sm_bytes value;
    uint64_t offset; /* of the record in its decoded file */
};

/* Iterates over one split's records. One thread at a time may use it. */
struct sm_reader;

SM_API SM_MUST_USE struct sm_reader *sm_reader_open(struct sm_plan *plan, size_t split,
                                                    enum sm_mate mate, struct sm_error *err);
SM_API void sm_reader_close(struct sm_reader *reader);

/* Returns 1 with `record` filled and valid until the next call, 0 at the end, or -1. */
SM_API SM_MUST_USE int sm_reader_next(struct sm_reader *reader, struct sm_record *record,
                                      struct sm_error *err);

/* How much of the split has been read, from 0 to 1. */
SM_API double sm_reader_progress(const struct sm_reader *reader);

#ifdef __cplusplus
}
#endif

#endif
