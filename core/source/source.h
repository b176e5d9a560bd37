/* A source is a random-access sequence of stored bytes, fixed at the time it was planned: a read
 * returns the planned bytes or fails. A back end implements `struct sm_source_ops`; see
 * local_file.h, zip_member.h and extent_map.h.
 *
 * Unless stated otherwise, a function returns 0, or -1 with `err` filled. */
#pragma once

#include "base/buffer.h"
#include "base/context.h"
#include "base/once.h"
#include "source/write_detection.h"

/* The fingerprint covers SM_TAIL_SIZE bytes at each end of the source. */
constexpr size_t SM_TAIL_SIZE = 4096;
constexpr size_t SM_HEAD_SIZE = 2 * SM_TAIL_SIZE;

/* The error code for a zip member that is valid, but cannot be read without extraction. */
constexpr int SM_UNSUPPORTED = EMEDIUMTYPE;

/* The offsets from `start` up to, but not including, `end`. */
struct sm_interval {
    uint64_t start;
    uint64_t end;
};

/* Identifies a file in saved plans and indexes. It is equal on every machine that sees the file. */
struct sm_identity {
    uint64_t size;
    int64_t mtime_ns;
    uint64_t fingerprint;
};

static inline int64_t sm_timespec_to_ns(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec);
}

/* Further inputs to change detection that a saved plan records. Each is 0 if unknown. */
struct sm_file_metadata {
    uint64_t origin; /* hash of the inode number and birth time, which differ in a copy */
    int64_t ctime_ns;
    uint64_t attributes; /* hash of the mode, link count, owner and group */
    uint64_t samples;    /* for a file that may grow: hash of evenly spaced blocks */
};

struct sm_descriptor_cache;

struct sm_head_tail {
    char head[SM_HEAD_SIZE];
    size_t head_size;
    char tail[SM_TAIL_SIZE];
    size_t tail_size;
};

/* For a zip member, `real_path`, `metadata`, the times, `device` and `inode` are the archive's. */
struct sm_source {
    const struct sm_source_ops *ops;
    void *state; /* private to the back end */
    char *path;  /* as listed */
    char *real_path;
    struct sm_identity identity;
    struct sm_file_metadata metadata; /* at planning time */
    int64_t ctime_ns;                 /* at open time */
    enum sm_write_activity writing;   /* at open time; not detected for a pinned source */
    enum { SM_GROWTH_UNDECIDED, SM_GROWTH_REFUSED, SM_GROWTH_ALLOWED } growth;
    bool ends_in_mid_line; /* a local file's last byte is no line terminator */
    bool is_deflated;      /* the stored bytes are a raw DEFLATE stream */
    bool is_transient;     /* it came from a pipe, so nothing computed from it is cached on disk */
    dev_t device;
    ino_t inode;
};

/* What is known about the use of a range of stored bytes. */
enum sm_advice {
    SM_ADVICE_PIECE,    /* it is a piece, so a reader in it will stop at about its end */
    SM_ADVICE_STREAM,   /* it is a piece that is about to be read whole, in order */
    SM_ADVICE_CONSUMED, /* it has been read for the last time */
    SM_ADVICE_PREFETCH, /* it is about to be read, by several threads */
};

typedef int sm_source_read_fn(struct sm_source *source, void *buf, size_t size,
                              uint64_t stored_offset, struct sm_error *err);

/* Each operation has the contract of the sm_source_ function of the same name. Only `read` is
 * required, and `open` for a source that is passed to sm_source_open. */
struct sm_source_ops {
    bool (*find_size)(struct sm_source *source);
    int (*open)(struct sm_source *source, struct sm_descriptor_cache *descriptors, bool pinned,
                struct sm_head_tail *ends, struct sm_error *err);
    sm_source_read_fn *read;
    ssize_t (*send)(struct sm_source *source, int fd, size_t size, uint64_t stored_offset,
                    struct sm_error *err);
    void (*advise)(struct sm_source *source, enum sm_advice advice, struct sm_interval range);
    /* Reads the bytes of `range` that the checksum does not cover yet. Fails with EBADMSG if it
     * then covers all bytes and is wrong. */
    int (*verify)(struct sm_source *source, struct sm_interval range, struct sm_error *err);
    /* Required if `open` can set source->writing. */
    int (*shorten)(struct sm_source *source, uint64_t size, struct sm_head_tail *ends,
                   struct sm_error *err);
    int (*decide_growth)(struct sm_source *source, bool is_allowed, bool is_line_based,
                         struct sm_error *err);
    /* Frees source->state, which is not null. */
    void (*close)(struct sm_source *source);
};

/* Sets source->identity.size without opening or reading `source`. Returns false if it cannot. */
bool sm_source_find_size(struct sm_source *source);

/* Opens a source whose back end and paths are set: records its identity and fills `ends`. If
 * `pinned`, the identity and metadata come from a saved plan, and any change other than an append
 * fails with ESTALE. */
SM_MUST_USE int sm_source_open(struct sm_source *source, struct sm_descriptor_cache *descriptors,
                               bool pinned, struct sm_head_tail *ends, struct sm_error *err);

/* Fills `ends` with the first and last bytes of the source, without an integrity check. */
SM_MUST_USE int sm_source_read_head_tail(struct sm_source *source, struct sm_head_tail *ends,
                                         struct sm_error *err);
/* The same, for a back end that reads through `read_bytes` instead of ops->read. */
SM_MUST_USE int sm_read_head_tail(struct sm_source *source, sm_source_read_fn *read_bytes,
                                  struct sm_head_tail *ends, struct sm_error *err);

/* Returns the hash of up to SM_TAIL_SIZE bytes at each end. */
uint64_t sm_compute_fingerprint(const struct sm_head_tail *ends, uint64_t seed);

/* Reduces the planned size of a source that is being written to `size`, and refills `ends`. Must
 * precede sm_source_decide_growth. */
SM_MUST_USE int sm_source_shorten(struct sm_source *source, uint64_t size,
                                  struct sm_head_tail *ends, struct sm_error *err);

/* Sets whether appends are allowed, before other threads use the source. Unless `is_allowed`, a
 * file that has grown fails with ESTALE. If `is_line_based`, so does an append that extends the
 * last line. */
SM_MUST_USE int sm_source_decide_growth(struct sm_source *source, bool is_allowed,
                                        bool is_line_based, struct sm_error *err);

/* Returns -1 with ESTALE, for a source that is being written. If `can_shorten`, the message
 * suggests --growing. */
int sm_source_fail_unfinished(const struct sm_source *source, bool can_shorten,
                              struct sm_error *err);

/* Frees the paths and the back end's state. Accepts a zeroed or unopened source. */
void sm_source_free(struct sm_source *source);

/* Reads exactly `size` bytes at `stored_offset`, which must lie within the planned size. Fails with
 * ESTALE if the source has changed, and EBADMSG if it is corrupt. Thread-safe. */
SM_MUST_USE int sm_source_read(struct sm_source *source, void *buf, size_t size,
                               uint64_t stored_offset, struct sm_error *err);

/* Copies up to `size` bytes at `stored_offset` to `fd` with sendfile(2). Returns the count, 0 if
 * the caller must use sm_source_read instead, or -1. A pipe references the file's pages, so call
 * sm_source_check after they have been consumed. */
SM_MUST_USE ssize_t sm_source_send(struct sm_source *source, int fd, size_t size,
                                   uint64_t stored_offset, struct sm_error *err);

/* Like posix_fadvise(2), this affects only speed and what is fetched. Thread-safe. */
static inline void sm_source_advise(struct sm_source *source, enum sm_advice advice,
                                    struct sm_interval range)
{
    if (source->ops->advise)
        source->ops->advise(source, advice, range);
}

/* Fails if the source has changed or is known to be corrupt. */
SM_MUST_USE int sm_source_check(struct sm_source *source, struct sm_error *err);

/* Completes the source's checksum, if it has one, by reading the bytes that have not been read or
 * sent. After a mismatch, every read, send and check fails with EBADMSG. */
SM_MUST_USE int sm_source_verify(struct sm_source *source, struct sm_error *err);

/* Whether a checksum mismatch has been found. Does no I/O. */
bool sm_source_is_corrupt(struct sm_source *source);
