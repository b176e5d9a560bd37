/* Completion scripts for bash and zsh. */
#include "cli/help.h"

#include <stdio.h>
#include <string.h>

static bool has_argument_type(const struct sm_option *row, const char *argument)
{
    return row->argument && strcmp(row->argument, argument) == 0;
}

static void print_command_names(const char *separator)
{
    for (enum command command = 0; command < COMMAND_COUNT; command++)
        printf("%s%s", command > 0 ? separator : "", command_rows[command].name);
}

static void print_bash_flag(const struct sm_option *row, bool)
{
    printf(" --%s", row->name);
}

static void print_bash_value_case(const struct sm_option *row, bool)
{
    if (!row->argument)
        return;
    printf("    --%s", row->name);
    if (row->letter)
        printf(" | -%c", row->letter);
    if (row->choices)
        printf(") words='%s' ;;\n", row->choices);
    else if (has_argument_type(row, "FILE"))
        puts(") compopt -o default; return ;;");
    else if (has_argument_type(row, "DIR"))
        puts(") compopt -o dirnames; return ;;");
    else
        puts(") return ;;");
}

void print_bash_completion()
{
    printf("# bash completion for splitmount\n"
           "_splitmount() {\n"
           "    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}\n"
           "    local command='' words='' position\n"
           "    COMPREPLY=()\n"
           "    for ((position = 1; position < COMP_CWORD; position++)); do\n"
           "        case ${COMP_WORDS[position]} in\n"
           "        --)\n"
           "            if [[ $command == run ]] && declare -F _command_offset >/dev/null; then\n"
           "                _command_offset $((position + 1))\n"
           "            else\n"
           "                compopt -o default\n"
           "            fi\n"
           "            return\n"
           "            ;;\n"
           "        ");
    print_command_names(" | ");
    puts(") command=${command:-${COMP_WORDS[position]}} ;;\n"
         "        esac\n"
         "    done\n"
         "    # bash makes three words of --name=value.\n"
         "    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}\n"
         "    [[ $current == = ]] && current=''\n"
         "    case $previous in");
    for_each_option(COMMAND_COUNT, print_bash_value_case);
    puts("    esac\n"
         "    if [[ -z $words && $current == -* ]]; then\n"
         "        case ${command:-mount} in");
    for (enum command command = 0; command < COMMAND_COUNT; command++) {
        printf("        %s) words='", command_rows[command].name);
        for_each_option(command, print_bash_flag);
        puts("' ;;");
    }
    printf("        esac\n"
           "    elif [[ -z $words ]]; then\n"
           "        compopt -o default\n"
           "        [[ -z $command ]] && compopt -o plusdirs && words='");
    print_command_names(" ");
    puts("'\n"
         "    fi\n"
         "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$current\")\n"
         "}\n"
         "complete -F _splitmount splitmount");
}

/* Prints `text` escaped for a zsh option description inside single quotes. */
static void print_zsh_text(const char *text)
{
    for (; *text; text++) {
        if (*text == '\'')
            printf("'\\''");
        else
            printf("%s%c", strchr("[]:\\", *text) ? "\\" : "", *text);
    }
}

static void print_zsh_option(const struct sm_option *row, bool)
{
    const char *joined = row->argument ? "=" : "";

    if (row->letter)
        printf("        '*'{-%c%s,--%s%s}'[", row->letter, row->argument ? "+" : "", row->name,
               joined);
    else
        printf("        '*--%s%s[", row->name, joined);
    print_zsh_text(row->help);
    putchar(']');
    if (row->argument) {
        putchar(':');
        print_zsh_text(row->argument);
        if (row->choices)
            printf(":(%s)", row->choices);
        else
            printf(":%s", has_argument_type(row, "FILE")  ? "_files"
                          : has_argument_type(row, "DIR") ? "_files -/"
                                                          : " ");
    }
    puts("'");
}

void print_zsh_completion()
{
    printf("#compdef splitmount\n"
           "local -a flags verbs\n"
           "local command=${words[(r)(");
    print_command_names("|");
    puts(")]} dashes=${words[(i)--]}\n"
         "if [[ $command == run ]] && ((dashes < CURRENT)); then\n"
         "    shift $dashes words\n"
         "    ((CURRENT -= dashes))\n"
         "    _normal\n"
         "    return\n"
         "fi\n"
         "verbs=(");
    for (enum command command = 0; command < COMMAND_COUNT; command++) {
        printf("    '%s:", command_rows[command].name);
        print_zsh_text(command_rows[command].help);
        puts("'");
    }
    puts(")\n"
         "case ${command:-mount} in");
    for (enum command command = 0; command < COMMAND_COUNT; command++) {
        printf("%s)\n    flags=(\n", command_rows[command].name);
        for_each_option(command, print_zsh_option);
        puts("    )\n    ;;");
    }
    puts("esac\n"
         "_arguments -s -S $flags '1: :{_describe command verbs; _files}' '*:file:_files'");
}
