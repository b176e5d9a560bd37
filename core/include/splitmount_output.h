/* libsplitmount: gathering outputs, compressing, and incremental work. One thread at a time may
 * use each of these objects. After a failure it can only be closed. */
#ifndef SPLITMOUNT_OUTPUT_H
#define SPLITMOUNT_OUTPUT_H

#include "splitmount.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Compressing ------------------------------------------------------------------------ */

/* Writes independent blocks, so the result can be split again without an index. */
struct sm_compressor;

/* The codec that a file of this name is written in: "bgzf" for .gz, "zstd" for .zst, or NULL. */
SM_API const char *sm_compressor_for(const char *file_name);

/* `codec` is one of those, or "gzip", which BGZF is a kind of, or "warc-gzip", which is gzip with
 * one member for each WARC record and cannot be flushed. Any other is ENOTSUP. */
SM_API SM_MUST_USE struct sm_compressor *
sm_compressor_open(const char *codec, struct sm_writer writer, struct sm_error *err);
SM_API void sm_compressor_close(struct sm_compressor *compressor);

/* Lasts as long as the compressor. */
SM_API struct sm_writer sm_compressor_input(struct sm_compressor *compressor);

/* Ends the current block, so that blocks made elsewhere may follow. */
SM_API SM_MUST_USE int sm_compressor_flush(struct sm_compressor *compressor, struct sm_error *err);

/* Ends the file. */
SM_API SM_MUST_USE int sm_compressor_finish(struct sm_compressor *compressor, struct sm_error *err);

/* ---- Gathering -------------------------------------------------------------------------- */

struct sm_format;

/* The header of an input file. An output that repeats it is known to have a header. */
struct sm_header {
    struct sm_bytes text;
    /* The part that names the columns: `columns_size` bytes, `title_size` bytes into the text. */
    size_t title_size;
    size_t columns_size;
    const char *format;
    const char *records_at;        /* the option, or NULL */
    const struct sm_format *table; /* the format itself, which may be a plug-in's; or NULL */
    uint64_t schema; /* what follows two headers joins only if this is equal: for tables, their
                        quoting */
    bool has_frame;  /* so that a plug-in's outputs cannot be joined without `table` */
};

/* False if the file has no header, or only one that lacks its line terminator. The texts live as
 * long as the plan. */
SM_API bool sm_file_get_header(const struct sm_plan *plan, size_t file, struct sm_header *header);

/* Writes to `writer`, in one call, what else a gatherer can use of the input, as view `kind` shows
 * it: its column names, how its records end, and whether they are in order. The description is
 * opaque and may be stored. It reads the first 64 KiB of up to 16 files. Returns 0, or -1 with
 * `err` filled. */
SM_API SM_MUST_USE int sm_plan_describe_input(const struct sm_plan *plan, enum sm_view_kind kind,
                                              struct sm_writer writer, struct sm_error *err);

/* Joins outputs, given one after another, into one file: a header that they repeat appears once.
 * Compressed outputs, and those with an envelope, wait in a temporary file until each is complete.
 */
struct sm_gatherer;

/* `how` is "auto" or NULL, "none", or the name of a format. `hooks` is unused, and may be NULL. */
SM_API SM_MUST_USE struct sm_gatherer *sm_gatherer_open(const char *how, struct sm_writer writer,
                                                        const struct sm_hooks *hooks,
                                                        struct sm_error *err);
SM_API void sm_gatherer_close(struct sm_gatherer *gatherer);

/* Before the first output, gives it a header of the input that the outputs were made from. The
 * texts must outlive the gatherer. */
SM_API SM_MUST_USE int sm_gatherer_expect(struct sm_gatherer *gatherer,
                                          const struct sm_header *header, struct sm_error *err);

/* Before the first output, gives it a `description` from sm_plan_describe_input, which is copied.
 * Returns 0, or -1 with `err` filled (EBADMSG if it is malformed). */
SM_API SM_MUST_USE int sm_gatherer_expect_input(struct sm_gatherer *gatherer,
                                                struct sm_bytes description, struct sm_error *err);

/* Before the first output, says that outputs are the input's own records, as splits are, so that
 * binary ones concatenate and no line terminator is supplied between them. */
SM_API void sm_gatherer_expect_splits(struct sm_gatherer *gatherer);

/* Before the first output, says that outputs may differ in their read groups. If they are SAM, BAM
 * or CRAM, all then wait in a temporary file until sm_gatherer_finish, and the result has the union
 * of their @RG and @PG lines. This is implied if the input's headers differ in that way. */
SM_API void sm_gatherer_expect_read_groups(struct sm_gatherer *gatherer);

/* The same without waiting, for outputs that are complete: before the first is added, call this
 * with each in turn, as the open regular file `fd` that messages call `name`. Returns 1; 0 if the
 * remaining outputs need no preview; or -1 with `err` filled (EBADMSG if headers conflict). */
SM_API SM_MUST_USE int sm_gatherer_preview(struct sm_gatherer *gatherer, int fd, const char *name,
                                           struct sm_error *err);

/* An output is what is written to sm_gatherer_input between these two. Messages call it `name`.
 * One that cannot be joined to those before it is EBADMSG. */
SM_API void sm_gatherer_begin(struct sm_gatherer *gatherer, const char *name);
SM_API struct sm_writer sm_gatherer_input(struct sm_gatherer *gatherer);
SM_API SM_MUST_USE int sm_gatherer_end(struct sm_gatherer *gatherer, struct sm_error *err);

/* Takes a regular file as the next output, decoded if it is compressed text. */
SM_API SM_MUST_USE int sm_gatherer_add_file(struct sm_gatherer *gatherer, const char *path,
                                            struct sm_error *err);

/* As sm_gatherer_add_file, for the open regular file `fd`. Messages call it `name`. */
SM_API SM_MUST_USE int sm_gatherer_add_descriptor(struct sm_gatherer *gatherer, int fd,
                                                  const char *name, struct sm_error *err);

/* Follows the last output, and writes any trailer. EBADMSG if the outputs could be read in two
 * ways. */
SM_API SM_MUST_USE int sm_gatherer_finish(struct sm_gatherer *gatherer, struct sm_error *err);

/* In place of sm_gatherer_finish, if an output is missing or incomplete: writes the text that is
 * still buffered, but no trailer or EOF block. Returns 0, or -1 with `err` filled. */
SM_API SM_MUST_USE int sm_gatherer_abort(struct sm_gatherer *gatherer, struct sm_error *err);

/* ---- Hive partitions -------------------------------------------------------------------- */

/* Returns whether an input file is a table in a Hive partition. */
SM_API bool sm_plan_has_partitioned_input(const struct sm_plan *plan);

/* ---- Incremental work ------------------------------------------------------------------- */

/* Returns the name of an option that makes a split depend on several files, such as "combine"; or
 * NULL if each split is of one file, or of one file and its mates. */
SM_API const char *sm_options_find_mixing_option(const struct sm_options *options);

/* Makes the last file end with a record terminator, as the others do, so that its last split stays
 * the same when a file is added after it. Call it before any view of the dataset is opened. */
SM_API void sm_plan_terminate_files(struct sm_plan *plan);

/* Returns a digest of the bytes of one piece, from the identity of its file and mates, its range
 * and the options. Reads nothing. The plan must not be reordered. */
SM_API uint64_t sm_piece_get_digest(const struct sm_plan *plan, size_t split, size_t piece);

/* Returns a digest of the options and of each input file's path, size and times, or ETag. */
SM_API uint64_t sm_plan_get_listing_digest(const struct sm_plan *plan);

/* Lists the inputs, and sets `*digest` to what sm_plan_get_listing_digest would return, without
 * reading their data. It is 0 if that cannot be known, as for a pipe, an HTTP URL or "only". */
SM_API SM_MUST_USE int sm_options_get_listing_digest(const struct sm_options *options,
                                                     uint64_t *digest, struct sm_error *err);

#ifdef __cplusplus
}
#endif

#endif
