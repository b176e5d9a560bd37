#include "cli/commands.h"
#include "common/terminal.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

void print_name(const char *name)
{
    char escaped[4 * PATH_MAX + 4];

    printf("%s", sm_escape(escaped, sizeof escaped, name));
}

struct styles get_output_styles()
{
    const char *no_color = getenv("NO_COLOR");

    if (!terminal_is_capable(STDOUT_FILENO) || (no_color && *no_color))
        return (struct styles){"", "", ""};
    return (struct styles){"\033[1m", "\033[36m", "\033[0m"};
}
