#include "common/message.h"

#include "common/split_iterator.h"
#include "common/terminal.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

const char *get_plural_suffix(uint64_t count)
{
    return count == 1 ? "" : "s";
}

void print_message(const char *format, ...)
{
    char line[4096] = "splitmount: ";
    size_t size = strlen(line);
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(line + size, sizeof line - size, format, arguments);
    va_end(arguments);
    size = strlen(line);
    line[size] = '\n';
    (void)terminal_write(STDERR_FILENO, line, size + 1);
}

int report_error(const struct sm_error *err)
{
    print_message("%s", err->message);
    return err->code == EINVAL ? EXIT_USAGE : EXIT_FAILURE;
}

void report_skipped_records(const struct sm_plan *plan, bool quiet)
{
    uint64_t count = get_plan_info(plan).skipped_records;

    if (count > 0 && !quiet)
        print_message("skipped %" PRIu64 " record%s longer than --max-line-length", count,
                      get_plural_suffix(count));
}
