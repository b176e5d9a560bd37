#include "common/progress.h"

#include "base/clock.h"
#include "base/lock_guard.h"
#include "common/message.h"
#include "common/terminal.h"

#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

enum { FIRST_DRAW_MS = 400, MAX_BAR_COLUMNS = 30, MIN_BAR_COLUMNS = 5, STATISTICS_COLUMNS = 70 };

static struct {
    atomic_bool active;
    pthread_mutex_t lock; /* guards the fields below */
    const char *activity;
    bool is_stream;
    uint64_t done_bytes;
    uint64_t total_bytes;
    size_t done_splits;
    size_t total_splits;
    int64_t start_ms;
    int64_t next_draw_ms;
} bar = {.lock = PTHREAD_MUTEX_INITIALIZER};

static double get_fraction_done()
{
    double byte_fraction = (double)bar.done_bytes / (double)MAX(bar.total_bytes, 1);
    double split_fraction = (double)bar.done_splits / (double)MAX(bar.total_splits, 1);

    return MIN(bar.total_bytes > 0 ? byte_fraction : split_fraction, 1.0);
}

static void format_time_left(char *out, size_t out_size, double fraction, double elapsed_seconds)
{
    if (fraction < 1e-6 || fraction >= 1)
        return;
    uint64_t seconds = (uint64_t)(elapsed_seconds * (1 - fraction) / fraction) + 1;

    if (seconds >= 3600)
        (void)snprintf(out, out_size, "  %" PRIu64 "h%02" PRIu64 "m left", seconds / 3600,
                       seconds / 60 % 60);
    else
        (void)snprintf(out, out_size, "  %" PRIu64 ":%02" PRIu64 " left", seconds / 60,
                       seconds % 60);
}

static void format_gauge(char *out, size_t out_size, double fraction)
{
    int width = MIN(terminal_get_column_count(STDERR_FILENO) - STATISTICS_COLUMNS, MAX_BAR_COLUMNS);
    int filled = (int)(fraction * width);

    if (width >= MIN_BAR_COLUMNS)
        (void)snprintf(out, out_size, "[%.*s%.*s] ", filled, "##############################",
                       width - filled, "------------------------------");
}

static void draw_if_due()
{
    int64_t now_ms = sm_get_monotonic_ms();

    if (!bar.active || now_ms < bar.next_draw_ms)
        return;
    bar.next_draw_ms = now_ms + PROGRESS_INTERVAL_MS;

    double seconds = (double)(now_ms - bar.start_ms) / 1000;
    double fraction = get_fraction_done();
    const char *rate = SM_READABLE_SIZE((uint64_t)((double)bar.done_bytes / seconds));
    char gauge[64] = "";
    char splits[64] = "";
    char time_left[64] = "";
    char line[320];

    if (bar.is_stream) {
        (void)snprintf(line, sizeof line, "%s  %s  %zu split%s  %s/s", bar.activity,
                       SM_READABLE_SIZE(bar.done_bytes), bar.done_splits,
                       get_plural_suffix(bar.done_splits), rate);
        terminal_show_status(line);
        return;
    }
    format_gauge(gauge, sizeof gauge, fraction);
    format_time_left(time_left, sizeof time_left, fraction, seconds);
    if (bar.total_splits > 0)
        (void)snprintf(splits, sizeof splits, "  %zu/%zu splits", bar.done_splits,
                       bar.total_splits);
    (void)snprintf(line, sizeof line, "%s %s%2d%%  %s/%s%s  %s/s%s", bar.activity, gauge,
                   (int)(fraction * 100), SM_READABLE_SIZE(bar.done_bytes),
                   SM_READABLE_SIZE(bar.total_bytes), splits, rate, time_left);
    terminal_show_status(line);
}

bool progress_begin(const char *activity, uint64_t total_bytes, size_t total_splits)
{
    if (!terminal_is_capable(STDERR_FILENO))
        return false;
    SM_LOCK_GUARD(&bar.lock);
    bar.activity = activity;
    bar.is_stream = total_splits == PROGRESS_STREAM;
    bar.done_bytes = 0;
    bar.total_bytes = bar.is_stream ? 0 : total_bytes;
    bar.done_splits = 0;
    bar.total_splits = bar.is_stream ? 0 : total_splits;
    bar.start_ms = sm_get_monotonic_ms();
    bar.next_draw_ms = bar.start_ms + FIRST_DRAW_MS;
    bar.active = true;
    return true;
}

void progress_end()
{
    if (!bar.active)
        return;
    SM_LOCK_GUARD(&bar.lock);
    bar.active = false;
    terminal_clear_status();
}

void progress_add(uint64_t bytes, size_t splits)
{
    if (!bar.active)
        return;
    SM_LOCK_GUARD(&bar.lock);
    bar.done_bytes += bytes;
    bar.done_splits += splits;
    if (bar.is_stream || bar.total_bytes > 0 || bar.total_splits > 0)
        draw_if_due();
}

void progress_set(void *, uint64_t done_bytes, uint64_t total_bytes)
{
    if (!bar.active)
        return;
    SM_LOCK_GUARD(&bar.lock);
    /* A bar that counts splits ignores the progress of an index scan that one split triggers. */
    if (bar.total_splits == 0) {
        bar.done_bytes = done_bytes;
        bar.total_bytes = total_bytes;
    }
    draw_if_due();
}
