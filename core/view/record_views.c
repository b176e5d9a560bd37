/* Views rendered from records. One function renders them for streaming, measuring and reading,
 * so the size and the bytes cannot disagree. Measuring stores which records each page came from. */
#include "view/record_views.h"
#include "base/decimal.h"
#include "base/json_writer.h"
#include "base/ordered_pipeline.h"
#include "view/reader.h"

/* The range size when several threads render. Shorter ranges leave them waiting for their turns. */
enum { PAGES_PER_RANGE = 4, MAX_PENDING_PAGES = 3 * PAGES_PER_RANGE };

#define PUT(at, literal) ((char *)mempcpy(at, literal, sizeof(literal) - 1))

/* The fast path for a short line of text, with one buffer reservation. Returns false if `value`
 * is too long or is not UTF-8. */
[[gnu::always_inline]] static inline bool render_json_line(struct sm_bytes value, uint64_t offset,
                                                           struct sm_decimal_prefix_cache *keys,
                                                           struct sm_buffer *out)
{
    bool is_ascii = true;
    char *at = value.size > SM_JSON_SLICE_SIZE
                   ? nullptr
                   : sm_buffer_reserve(out, 2 * SM_DECIMAL_CAPACITY +
                                                sm_json_get_escape_capacity(value.size));

    if (!at)
        return false;
    at = sm_write_decimal_cached(PUT(at, "{\"key\":"), offset, keys);
    at = sm_json_escape(PUT(at, ",\"value\":\""), value, &is_ascii);
    if (!is_ascii && !sm_is_utf8(value))
        return false;
    out->size = (size_t)(PUT(at, "\"}\n") - out->data);
    return true;
}

static void render_json(const struct sm_record *record, uint64_t offset, struct sm_buffer *out)
{
    static const char number_key[] = "{\"key\":";

    if (record->key.data) {
        sm_buffer_add(out, "{", 1);
        sm_json_write_member(out, "key", record->key);
    } else {
        sm_buffer_add(out, number_key, strlen(number_key));
        char *at = sm_buffer_reserve(out, SM_DECIMAL_CAPACITY);
        if (at)
            out->size = (size_t)(sm_write_decimal(at, offset) - out->data);
    }
    sm_buffer_add(out, ",", 1);
    sm_json_write_member(out, "value", record->value);
    sm_buffer_add(out, "}\n", 2);
}

/* Inline, and by pointer: copying a record that has only just been written stalls the processor. */
[[gnu::always_inline]] static inline void
render_record(const struct sm_view *view, const struct sm_record *record, uint64_t offset,
              struct sm_decimal_prefix_cache *keys, struct sm_buffer *out)
{
    enum sm_view_kind kind = view->kind;

    if (kind == SM_VIEW_JSONL) {
        if (record->key.data || !render_json_line(record->value, offset, keys, out))
            render_json(record, offset, out);
        return;
    }
    char *at = sm_buffer_reserve(out, SM_DECIMAL_CAPACITY + record->key.size +
                                          (kind == SM_VIEW_KEYS ? 0 : record->value.size) + 2);
    if (!at)
        return;
    if (kind != SM_VIEW_VALUES)
        at = record->key.data ? mempcpy(at, record->key.data, record->key.size)
                              : sm_write_decimal_cached(at, offset, keys);
    if (kind == SM_VIEW_RECORDS)
        *at++ = '\t';
    if (kind != SM_VIEW_KEYS && record->value.size)
        at = mempcpy(at, record->value.data, record->value.size);
    *at++ = view->split_ref.plan->settings.null ? '\0' : '\n';
    out->size = (size_t)(at - out->data);
}

/* Renders whole record blocks until `out` holds `target_size` bytes. Returns 1 then, 0 at the
 * scanner's end, or -1. */
static int render_blocks(const struct sm_view *view, struct sm_scanner *scanner, size_t target_size,
                         struct sm_buffer *out, uint64_t *skipped, struct sm_error *err)
{
    struct sm_decimal_prefix_cache keys = {};
    int result = 1;

    while (out->size < target_size && !out->failed &&
           (result = sm_next_record_block(scanner, view->split_ref.plan, skipped, err)) > 0)
        for (size_t i = 0; i < scanner->context.records.count; i++)
            render_record(view, &scanner->context.records.items[i],
                          sm_scanner_get_record_offset(scanner, i), &keys, out);
    return result < 0 || sm_buffer_check(out, err) < 0 ? -1 : result;
}

/* One thread's state. It may change `view` or `output` only during its turn in the pipeline. */
struct worker {
    struct sm_view *view;
    struct sm_sink_writer *output;  /* null if the view is being measured */
    struct sm_split_cursor *cursor; /* shared; used only in take_range */
    _Atomic uint64_t *skipped;      /* shared count of records that --max-line-length drops */
    bool is_single_threaded;
    struct sm_scanner scanner; /* on the current range */
    uint64_t stored_done;      /* of the split, at that range's start */
    struct sm_buffer text;
};

static int take_range(void *context, struct sm_error *err)
{
    struct worker *worker = context;
    int result = sm_split_cursor_scan_next_range(worker->cursor, &worker->scanner,
                                                 worker->view->kind != SM_VIEW_VALUES, err);

    worker->stored_done =
        sm_split_cursor_get_stored_done(worker->cursor, worker->cursor->range.from.offset);
    return result;
}

static void free_worker(void *context)
{
    struct worker *worker = context;

    sm_scanner_free(&worker->scanner);
    sm_buffer_free(&worker->text);
}

/* Calls `process_range` on each range of the view, on as many threads as are idle. */
static int
process_ranges(struct worker worker,
               typeof(int(void *, struct sm_pipeline_task, struct sm_error *)) *process_range,
               struct sm_error *err)
{
    const struct sm_context *runtime = worker.view->split_ref.plan->runtime;
    const struct sm_tuning *tuning = &runtime->tuning;
    struct sm_pipeline_ops ops = {sizeof worker, take_range, process_range, free_worker};
    SM_CLEANUP(sm_split_cursor_free) struct sm_split_cursor cursor;

    sm_split_cursor_init(&cursor, worker.view->split_ref, 0);
    uint64_t step = PAGES_PER_RANGE * tuning->page_size;
    /* Decoded and rendered data in flight stays within about a quarter of --memory. */
    uint64_t max_threads =
        MIN(tuning->memory / 16, sm_split_cursor_get_stored_size(&cursor)) / step;
    size_t thread_count = MAX(MIN(tuning->threads / runtime->open_stream_count, max_threads), 1);
    cursor.ranges.shared_step = thread_count > 1 ? step : 0;
    worker.cursor = &cursor;
    worker.is_single_threaded = thread_count == 1;
    return sm_pipeline_run(thread_count, &ops, &worker, err);
}

static int send_range(void *context, struct sm_pipeline_task task, struct sm_error *err)
{
    struct worker *worker = context;
    struct sm_scanner *scanner = &worker->scanner;
    struct sm_buffer *text = &worker->text;
    /* Waiting for the turn with only part of the range rendered would serialize the rest. */
    size_t target_size = worker->is_single_threaded
                             ? SM_SINK_BATCH
                             : MAX_PENDING_PAGES * scanner->file->io->runtime.tuning.page_size;
    uint64_t start = scanner->now.offset;
    uint64_t skipped = 0;

    for (int more = 1; more;) {
        text->size = 0;
        if ((more = render_blocks(worker->view, scanner, target_size, text, &skipped, err)) < 0)
            return -1;
        if (!sm_pipeline_await_turn(task))
            return 0;
        sm_sink_writer_report(worker->output,
                              worker->stored_done +
                                  (scanner->file->stream.codec ? 0 : scanner->now.offset - start));
        if (sm_sink_writer_add(worker->output, sm_buffer_get_bytes(text), err) < 0)
            return -1;
    }
    *worker->skipped += skipped;
    sm_pipeline_end_turn(task);
    return 0;
}

int sm_record_view_send(struct sm_view *view, struct sm_sink_writer *output, struct sm_error *err)
{
    struct worker worker = {view, output, .skipped = &view->split_ref.plan->skipped_records};

    return process_ranges(worker, send_range, err);
}

int sm_interleaved_send(const struct sm_view *view, struct sm_sink_writer *output,
                        struct sm_error *err)
{
    struct sm_reader *reader = sm_reader_new(view->split_ref, err);
    struct sm_buffer *out = &output->pending;
    struct sm_decimal_prefix_cache keys = {};
    struct sm_record record;
    int result = reader ? 0 : -1;

    while (result == 0 && (result = sm_reader_next(reader, &record, err)) > 0) {
        if (sm_view_is_data(view)) {
            struct sm_bytes terminator = sm_reader_get_file(reader)->layout.terminator;
            sm_buffer_add(out, record.value.data, record.value.size);
            sm_buffer_add(out, terminator.data, terminator.size);
        } else {
            render_record(view, &record, record.offset, &keys, out);
        }
        result = out->size < SM_SINK_BATCH && !out->failed ? 0 : sm_sink_writer_flush(output, err);
    }
    sm_reader_close(reader);
    return result;
}

/* Returns a copy of the text as a page, pinned. */
static struct sm_page *copy_to_page(const struct sm_view *view, const struct sm_buffer *text,
                                    struct sm_error *err)
{
    struct sm_page *page =
        sm_page_cache_allocate(view->split_ref.plan->runtime->cache, text->size, err);

    if (page) {
        page->size = text->size;
        memcpy(page->data, text->data, text->size);
    }
    return page;
}

/* Rendered pages that become extents in their task's turn. */
struct pending_pages {
    struct sm_view_extent extents[MAX_PENDING_PAGES];
    struct sm_page *pages[MAX_PENDING_PAGES];
    size_t count;
};

/* Renders one page into `pending_pages`. Returns as render_blocks does. */
static int render_page(struct worker *worker, struct pending_pages *pending_pages,
                       uint64_t *skipped, struct sm_error *err)
{
    const struct sm_view *view = worker->view;
    struct sm_scanner *scanner = &worker->scanner;
    uint64_t page_size = view->split_ref.plan->runtime->tuning.page_size;
    struct sm_view_extent extent = {.file = scanner->file,
                                    .from = scanner->now.position,
                                    .key_offset = scanner->now.offset,
                                    .opens_file = scanner->opens_file};

    worker->text.size = 0;
    /* Leave capacity for the last record, so that most pages fit the standard page size. */
    int more = render_blocks(view, scanner, page_size - page_size / 8, &worker->text, skipped, err);
    if (more < 0 || sm_scanner_update_position(scanner, err) < 0)
        return -1;
    if (!worker->text.size)
        return more;
    extent.to = scanner->now.position;
    if (!(pending_pages->pages[pending_pages->count] = copy_to_page(view, &worker->text, err)))
        return -1;
    pending_pages->extents[pending_pages->count++] = extent;
    return more;
}

static int measure_range(void *context, struct sm_pipeline_task task, struct sm_error *err)
{
    struct worker *worker = context;
    struct sm_view *view = worker->view;
    struct sm_page_cache *cache = view->split_ref.plan->runtime->cache;
    uint64_t skipped = 0;
    int more = 1;

    while (more > 0) {
        struct pending_pages pending_pages = {.count = 0};

        do
            more = render_page(worker, &pending_pages, &skipped, err);
        while (more > 0 && pending_pages.count < MAX_PENDING_PAGES && !worker->is_single_threaded);
        bool is_needed = sm_pipeline_await_turn(task);
        for (size_t i = 0; i < pending_pages.count; i++) {
            struct sm_page *page = pending_pages.pages[i];

            if (is_needed && more >= 0) {
                sm_page_cache_publish(cache, page, view->page_owner, view->extents.count);
                if (sm_view_add_extent(view, pending_pages.extents[i], page->size, err) < 0)
                    more = -1;
            }
            sm_page_cache_release(cache, page, false);
        }
        more = is_needed ? more : 0;
    }
    *worker->skipped += skipped;
    if (more == 0)
        sm_pipeline_end_turn(task);
    return more;
}

int sm_record_view_measure(struct sm_view *view, struct sm_error *err)
{
    struct sm_plan *plan = view->split_ref.plan;
    _Atomic uint64_t skipped = 0;

    view->page_owner = sm_page_cache_new_owner(plan->runtime->cache);
    int result = process_ranges((struct worker){view, .skipped = &skipped}, measure_range, err);
    if (result == 0 && skipped) {
        plan->skipped_records += skipped;
        sm_notice(plan->runtime, "split %zu: --max-line-length leaves %" PRIu64 " out of %s",
                  sm_plan_get_split(plan, view->split_ref.split).index, skipped,
                  sm_view_name(view->kind));
    }
    return result;
}

static struct sm_page *rerender_page(struct sm_view *view, size_t index, size_t extent_size,
                                     struct sm_error *err)
{
    const struct sm_view_extent *extent = &view->extents.items[index];
    struct sm_boundary from = {.position = extent->from, .offset = extent->key_offset};
    SM_CLEANUP(sm_scanner_free) struct sm_scanner scanner = {.opens_file = extent->opens_file};
    SM_AUTO_FREE struct sm_buffer text = {};
    uint64_t skipped = 0;

    sm_scanner_start(&scanner, extent->file, from, extent->to, false);
    (void)sm_buffer_reserve(&text, extent_size + SM_DECIMAL_CAPACITY);
    if (render_blocks(view, &scanner, SIZE_MAX, &text, &skipped, err) != 0)
        return nullptr;
    if (text.size != extent_size) {
        (void)sm_fail_in(err, ESTALE, extent->file->source.path, "its records have changed");
        return nullptr;
    }
    struct sm_page *page = copy_to_page(view, &text, err);
    if (page)
        sm_page_cache_publish(view->split_ref.plan->runtime->cache, page, view->page_owner, index);
    return page;
}

int sm_record_view_read(struct sm_view *view, size_t index, size_t extent_size, size_t at,
                        void *buf, size_t size, struct sm_error *err)
{
    struct sm_page_cache *cache = view->split_ref.plan->runtime->cache;
    struct sm_page *page = sm_page_cache_find(cache, view->page_owner, index);

    if (!page && !(page = rerender_page(view, index, extent_size, err)))
        return -1;
    memcpy(buf, page->data + at, size);
    sm_page_cache_release(cache, page, false);
    return 0;
}
