/* The command line and -o lists. The input is the arguments, one a line. */
#include "cli/arguments.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ARGUMENTS = 32 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    char *argv[MAX_ARGUMENTS + 1] = {(char[]){"splitmount"}};
    int argc = 1;
    struct arguments arguments = {};
    struct sm_error err = {};

    for (char *rest = text; rest && argc < MAX_ARGUMENTS;)
        argv[argc++] = strsep(&rest, "\n");
    if (arguments_parse(&arguments, argc, argv, &err) < 0) {
        assert(err.code != 0 && err.message[0] != '\0');
        /* What was typed stays text. */
        assert(strpbrk(err.message, "\033\r\t") == nullptr);
    } else {
        assert(arguments.command < COMMAND_COUNT && sm_view_name(arguments.run.view) != nullptr);
    }
    arguments_free(&arguments);
    free(text);
    return 0;
}
