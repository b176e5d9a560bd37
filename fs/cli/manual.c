/* The manual page, in man(7) macros. */
#include "cli/help.h"

#include <stdio.h>

static const char description[] =
    ".SH DESCRIPTION\n"
    ".B splitmount\n"
    "divides files into splits of whole records, and serves each as a real, seekable file or as\n"
    "a command's standard input.\n"
    "Nothing is copied to disk.\n"
    "Every record is in exactly one split, compressed input appears decoded, and a header is\n"
    "repeated, so that a tool that can read the input can read any split.\n"
    ".PP\n"
    "An\n.I INPUT\nis a directory, a file, a glob or a pipe; \\- is standard input.\n"
    "Directories are listed recursively, without names that start with a dot or an underscore.\n"
    "Sizes take K, M, G or T (powers of 1024).\n"
    "Byte strings take \\en, \\er, \\et, \\e0 and \\exHH.\n"
    ".SS The mount\n"
    ".TP\n.I manifest.tsv\nThe plan, as\n.B splitmount plan\nprints it to a pipe.\n"
    ".TP\n.I parts/part\\-00000.csv\nEach split's data, with the input's extension.\n"
    ".TP\n.I splits/00000/\n"
    "Each split's views: data, body (no header), records (key, tab, value), keys, values,\n"
    "records.jsonl and info.json.\n"
    ".PP\n"
    "The same options serve\n.BR mount (8)\nand\n.BR fstab (5),\n"
    "under the type fuse.splitmount.\n"
    "There, write a comma inside a value as \\e, or put the value in double quotes.\n"
    ".SS Running commands\n"
    ".B run\nstarts\n.I COMMAND\n"
    "once for each split, with no shell, and prints the outputs in split order, as one valid "
    "file:\n"
    "a CSV, SAM or VCF header that they repeat appears once.\n"
    "The split is on standard input, unless an argument asks for a path, which a private mount\n"
    "then serves; without FUSE, it is a temporary file.\n"
    "If a split cannot be read to its end, its command is killed before it sees end of file.\n"
    ".TP\n.B {}\nThe split's file.\n"
    ".TP\n.BR {R1} \", \" {R2} \", \" {R3} \", \" {I1} \", \" {I2}\nThe files of a paired split.\n"
    ".TP\n.B {dir}\nThe directory of the split's views.\n"
    ".PP\nThese need no mount, and the first four serve in\n.B \\-\\-name\ntoo.\n"
    ".TP\n.BR {#} \", \" {##}\nThe split's index, from 0; and the same, padded with zeros.\n"
    ".TP\n.B {#name}\nThe source's name less its extensions, or a pair's sample.\n"
    ".TP\n.B {#key}\nThe split's key.\n"
    ".TP\n.B {#slot}\nThe worker's number, from 0; also in SPLITMOUNT_SLOT.\n"
    ".TP\n.B {#out}\n"
    "A path prefix. Files made under it appear in the output directory once the command has\n"
    "succeeded.\n";

static const char closing_sections[] =
    ".SH ENVIRONMENT\n"
    ".TP\n.B XDG_CACHE_HOME\nIndexes are kept in its subdirectory splitmount.\n"
    ".TP\n.B TMPDIR\nWhere\n.B run\nkeeps waiting output, and its private mount or temporary "
    "files.\n"
    ".TP\n.B NO_COLOR\nIf not empty, tables have no colour.\n"
    ".PP\nEach command that\n.B run\nstarts is given:\n"
    ".TP\n.BR SPLITMOUNT_INDEX \", \" SPLITMOUNT_COUNT\n"
    "The split's index, and the number of splits in the whole job.\n"
    ".TP\n.BR SPLITMOUNT_NAME \", \" SPLITMOUNT_KEY\n"
    "As {#name} and {#key}, where the split has them. They are the safe way into a shell script.\n"
    ".TP\n.B SPLITMOUNT_PARTITION\nThe split's Hive partition, as in dt=2026-01-01, if it has "
    "one.\n"
    ".TP\n.BR mapreduce_map_input_file \", \" _start \", \" _length\n"
    "The path and stored byte range of the split's first piece, as in Hadoop Streaming.\n"
    ".SH EXIT STATUS\n"
    "0 for success, 1 for failure (of any split's command too), and 2 for misuse.\n"
    ".SH SEE ALSO\n"
    ".BR split (1),\n.BR xargs (1),\n.BR parallel (1),\n.BR fusermount3 (1),\n.BR mount.fuse3 "
    "(8)\n";

static void print_text(const char *text)
{
    printf("\\&");
    for (; *text; text++) {
        if (*text == '\\')
            printf("\\e");
        else if (*text == '-')
            printf("\\-");
        else if (*text == '\'')
            printf("\\(aq");
        else
            putchar(*text);
    }
}

static void print_line(const char *before, const char *text, const char *after)
{
    printf("%s", before);
    print_text(text);
    puts(after);
}

static void print_option(const struct sm_option *row, bool is_group_start)
{
    if (is_group_start)
        print_line(".SS ", row->group, "");
    puts(".TP");
    if (row->letter)
        printf("\\fB\\-%c\\fR, ", row->letter);
    printf("\\fB\\-\\-");
    print_text(row->name);
    print_line(row->argument ? " \\fI" : "", row->argument ? row->argument : "", "\\fR");
    print_line("", row->help, "");
    if (row->choices)
        print_line(".br\none of: ", row->choices, "");
}

void print_manual()
{
    puts(".TH SPLITMOUNT 1 \"\" \"splitmount " SM_VERSION "\" \"User Commands\"\n"
         ".nh\n.ad l\n"
         ".SH NAME\n"
         "splitmount \\- show large inputs as record\\-aligned splits, without copying\n"
         ".SH SYNOPSIS");
    for (enum command command = 0; command < COMMAND_COUNT; command++) {
        printf(".TP\n\\fBsplitmount %s\\fR [\\fIOPTION\\fR]... ", command_rows[command].name);
        print_line("\\fI", command_rows[command].operands, "\\fR");
        print_line("", command_rows[command].help, "");
    }
    printf("%s.SH EXAMPLES\n", description);
    for (const struct example *example = examples; example->line; example++) {
        print_line(".TP\n\\fB", example->line, "\\fR");
        print_line("", example->purpose, "");
    }
    puts(".SH OPTIONS");
    for_each_option(COMMAND_COUNT, print_option);
    printf("%s", closing_sections);
}
