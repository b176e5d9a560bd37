/* The public interface of gathering. output_merge.h describes how outputs are merged.
 *
 * The header of merged alignments has the read groups of all outputs, so it must see all their
 * headers before the merge begins. Either the caller previews them, or the outputs are held back in
 * a temporary file until the last has come. */
#include "base/writer.h"
#include "format/common/string_util.h"
#include "gather/compressed_stream.h"
#include "gather/output_header.h"
#include "gather/output_merge.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define ALIGNMENT_SIGNATURES "@HD\t|@SQ\t|@RG\t|@PG\t|@CO\t|BAM\1|CRAM|\xef\xbb\xbf@"

enum { MAX_SIGNATURE_SIZE = 16 };

struct sm_gatherer {
    struct sm_output_merge merge;
    bool has_begun;
    bool has_previews;
    bool is_holding; /* until the end, or until the outputs turn out not to be alignments */
    struct sm_spool held_queue;
    struct sm_spooled_output held_output; /* the current one */
    char name[PATH_MAX];                  /* of the current output */
};

struct sm_gatherer *sm_gatherer_open(const char *how, struct sm_writer writer,
                                     const struct sm_hooks *, struct sm_error *err)
{
    struct sm_gatherer *gatherer = sm_new(1, sizeof *gatherer, err);

    if (gatherer && sm_output_merge_init(&gatherer->merge, how, writer, err) == 0)
        return gatherer;
    sm_gatherer_close(gatherer);
    return nullptr;
}

void sm_gatherer_close(struct sm_gatherer *gatherer)
{
    if (!gatherer)
        return;
    sm_output_merge_free(&gatherer->merge);
    sm_spool_clear(&gatherer->held_queue);
    sm_spooled_clear(&gatherer->held_output);
    free(gatherer);
}

int sm_gatherer_expect(struct sm_gatherer *gatherer, const struct sm_header *header,
                       struct sm_error *err)
{
    if (!header->text.size || header->title_size > header->text.size ||
        header->columns_size > header->text.size - header->title_size)
        return sm_fail(err, EINVAL, "a header's columns must lie within its text");
    if (header->has_frame && !header->table && !gatherer->merge.concatenates &&
        !gatherer->merge.profile.stated_format &&
        !sm_formats_find_by_name(gatherer->merge.profile.formats, header->format))
        return sm_fail(err, EINVAL,
                       "the outputs were made from format %s, whose envelope only its plug-in can "
                       "merge; add --plugin, or name their format with --gather if it is another",
                       SM_ESCAPED(header->format));
    return sm_profile_add_header(&gatherer->merge.profile, header, err);
}

int sm_gatherer_expect_input(struct sm_gatherer *gatherer, struct sm_bytes description,
                             struct sm_error *err)
{
    return sm_profile_add_description(&gatherer->merge.profile, description, err);
}

void sm_gatherer_expect_splits(struct sm_gatherer *gatherer)
{
    gatherer->merge.profile.are_outputs_splits = true;
}

void sm_gatherer_expect_read_groups(struct sm_gatherer *gatherer)
{
    gatherer->is_holding = true;
}

/* ---- Headers of alignments ---- */

static int preview_header(struct sm_output_merge *merge, int fd, const char *name,
                          struct sm_error *err)
{
    SM_CLEANUP(sm_decompressor_free) struct sm_decompressor head = {};
    const struct sm_buffer *bytes = &head.decoded;
    struct sm_header header = {};
    enum sm_verdict verdict = SM_MORE;

    if (sm_decompressor_read_head(&head, fd, name, 0, err) < 0)
        return -1;
    for (size_t size = SM_OUTPUT_HEAD_SIZE; verdict == SM_MORE && size <= SM_MAX_HEAD_SIZE;
         size *= 2) {
        if (sm_decompressor_fill(&head, size, err) < 0)
            return -1;
        verdict = sm_find_signed_header(
            &merge->profile, (struct sm_window){bytes->data, bytes->size, bytes->size < size, 0},
            &header);
    }
    if (sm_has_alignments(header.table) &&
        sm_header_union_add_output(&merge->header_union, &merge->profile, name, header.text, err) <
            0)
        return -1;
    return merge->header_union.header_count || !bytes->size;
}

int sm_gatherer_preview(struct sm_gatherer *gatherer, int fd, const char *name,
                        struct sm_error *err)
{
    gatherer->has_previews = true;
    return gatherer->merge.concatenates ? 0 : preview_header(&gatherer->merge, fd, name, err);
}

/* Stops holding outputs back, and merges the complete ones. */
static int release_outputs(struct sm_gatherer *gatherer, struct sm_error *err)
{
    struct sm_output_merge *merge = &gatherer->merge;
    char name[PATH_MAX];

    gatherer->is_holding = false;
    for (uint64_t offset = 0; offset < gatherer->held_queue.size;) {
        SM_CLEANUP(sm_spooled_clear) struct sm_spooled_output output = {};

        if (sm_spool_dequeue(&gatherer->held_queue, &offset, &output, name, err) < 0)
            return -1;
        sm_output_merge_begin(merge, name);
        if (sm_copy_file(output.stored.fd, name, 0, (struct sm_writer){sm_output_merge_add, merge},
                         err) < 0 ||
            sm_output_merge_end(merge, err) < 0)
            return -1;
    }
    sm_spool_clear(&gatherer->held_queue);
    return 0;
}

/* `start` is the first write of an output. */
static bool may_be_alignments(struct sm_bytes start)
{
    return sm_starts_with_any(start, ALIGNMENT_SIGNATURES) || sm_detect_codec(start) ||
           (start.size < MAX_SIGNATURE_SIZE && !memchr(start.data, '\n', start.size));
}

static int add_bytes(void *context, struct sm_bytes bytes, struct sm_error *err)
{
    struct sm_gatherer *gatherer = context;
    struct sm_spool *held = &gatherer->held_output.stored;

    if (gatherer->is_holding) {
        if (held->size || gatherer->merge.header_union.header_count || may_be_alignments(bytes))
            return sm_spool_append(held, bytes, err);
        if (release_outputs(gatherer, err) < 0)
            return -1;
        sm_output_merge_begin(&gatherer->merge, gatherer->name);
    }
    return sm_write((struct sm_writer){sm_output_merge_add, &gatherer->merge}, bytes, err);
}

static int hold_output(struct sm_gatherer *gatherer, struct sm_error *err)
{
    SM_CLEANUP(sm_spooled_clear) struct sm_spooled_output output = gatherer->held_output;

    gatherer->held_output = (struct sm_spooled_output){};
    if (!output.stored.size)
        return 0;
    int keeps_holding = preview_header(&gatherer->merge, output.stored.fd, gatherer->name, err);
    if (keeps_holding < 0 ||
        sm_spool_enqueue(&gatherer->held_queue, &output, gatherer->name, err) < 0)
        return -1;
    return keeps_holding ? 0 : release_outputs(gatherer, err);
}

/* ---- Outputs ---- */

void sm_gatherer_begin(struct sm_gatherer *gatherer, const char *name)
{
    struct sm_input_profile *profile = &gatherer->merge.profile;

    if (!gatherer->has_begun) {
        sm_profile_sort_columns(profile);
        gatherer->is_holding = !gatherer->merge.concatenates && !gatherer->has_previews &&
                               (gatherer->is_holding || sm_has_mixed_read_groups(profile));
    }
    gatherer->has_begun = true;
    (void)snprintf(gatherer->name, sizeof gatherer->name, "%s", name);
    if (!gatherer->is_holding)
        sm_output_merge_begin(&gatherer->merge, name);
}

struct sm_writer sm_gatherer_input(struct sm_gatherer *gatherer)
{
    return (struct sm_writer){add_bytes, gatherer};
}

int sm_gatherer_end(struct sm_gatherer *gatherer, struct sm_error *err)
{
    return gatherer->is_holding ? hold_output(gatherer, err)
                                : sm_output_merge_end(&gatherer->merge, err);
}

int sm_gatherer_finish(struct sm_gatherer *gatherer, struct sm_error *err)
{
    return release_outputs(gatherer, err) < 0 ? -1 : sm_output_merge_finish(&gatherer->merge, err);
}

int sm_gatherer_abort(struct sm_gatherer *gatherer, struct sm_error *err)
{
    return release_outputs(gatherer, err) < 0 ? -1 : sm_output_merge_abort(&gatherer->merge, err);
}

/* ---- Files ---- */

static int add_decoded_file(struct sm_gatherer *gatherer, int fd, struct sm_error *err)
{
    SM_CLEANUP(sm_decompressor_free) struct sm_decompressor decompressor = {};

    if (sm_decompressor_read_head(&decompressor, fd, gatherer->name, SM_PROBE_SIZE, err) < 0)
        return -1;
    if (decompressor.codec && !sm_has_binary_signature(&gatherer->merge.profile,
                                                       sm_buffer_get_bytes(&decompressor.decoded)))
        return sm_decompressor_drain(&decompressor, sm_gatherer_input(gatherer), err);
    return sm_copy_file(fd, gatherer->name, 0, sm_gatherer_input(gatherer), err);
}

int sm_gatherer_add_descriptor(struct sm_gatherer *gatherer, int fd, const char *name,
                               struct sm_error *err)
{
    sm_gatherer_begin(gatherer, name);
    return add_decoded_file(gatherer, fd, err) < 0 ? -1 : sm_gatherer_end(gatherer, err);
}

int sm_gatherer_add_file(struct sm_gatherer *gatherer, const char *path, struct sm_error *err)
{
    SM_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

    if (fd < 0)
        return sm_fail_errno(err, path, "open");
    return sm_gatherer_add_descriptor(gatherer, fd, path, err);
}
