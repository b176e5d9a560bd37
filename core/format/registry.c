#include "format/registry.h"

#include "format/common/binary_detection.h"
#include "format/common/file_name.h"
#include "format/common/regex.h"
#include "format/common/rules.h"
#include "format/plugin.h"
#include "format/read_header.h"

#define ROW(name) &sm_format_##name,
#define COMMA_AND_NAME(name) ", " #name
static const struct sm_format *const builtins[] = {SM_FORMATS(ROW)};

struct sm_formats {
    struct sm_format_options options; /* owns `record_start` */
    void *library;
    const struct sm_format *text;   /* the text reader that the options call for */
    const struct sm_format *forced; /* for every file, or null to choose file by file */
    struct sm_format plugin;        /* its name is null if there is none */
    struct sm_format named; /* a copy of --format's table, if it needed the text callbacks */
};

static const struct sm_format *find_builtin(const char *name)
{
    for (size_t i = 0; i < SM_COUNT(builtins); i++)
        if (strcmp(name, builtins[i]->name) == 0)
            return builtins[i];
    return nullptr;
}

const struct sm_format *sm_formats_get_forced(const struct sm_formats *formats)
{
    return formats->forced;
}

bool sm_formats_is_plugin(const struct sm_formats *formats, const struct sm_format *format)
{
    return format == &formats->plugin;
}

const struct sm_format *sm_formats_find_by_name(const struct sm_formats *formats, const char *name)
{
    const struct sm_format *builtin = find_builtin(name);

    if (formats->forced)
        return strcmp(name, formats->forced->name) == 0 ? formats->forced : nullptr;
    if (formats->plugin.name && strcmp(name, formats->plugin.name) == 0)
        return &formats->plugin;
    if (builtin == &sm_format_text)
        return formats->text;
    return builtin && sm_can_find_records(builtin) && builtin != &sm_format_fixed ? builtin
                                                                                  : nullptr;
}

/* Gives `format`, which has only `parse`, the record-finding callbacks of `text`. */
static void add_text_callbacks(struct sm_format *format, const struct sm_format *text)
{
    format->header = text->header;
    format->sync = text->sync;
    format->next = text->next;
    format->skip = text->skip;
    if (text->release)
        format->release = text->release;
    if (!format->hint)
        format->hint = text->hint;
}

static bool is_line_end(int byte)
{
    return byte == '\n' || byte == '\r';
}

static bool is_in_separator(const struct sm_format_options *options, int byte)
{
    return byte != SM_NO_BYTE && options->separator.size &&
           memchr(options->separator.data, byte, options->separator.size);
}

/* `builtin` is the built-in format that every file will have, or null. */
static int check_options(const struct sm_format_options *options, const struct sm_format *builtin,
                         struct sm_error *err)
{
    bool reads_text = !builtin || builtin == &sm_format_text || !sm_can_find_records(builtin);

    if (options->delimiter.size && options->record_start)
        return sm_fail(err, EINVAL, "--record-delimiter and --record-start exclude each other");
    if (!reads_text && (options->delimiter.size || options->record_start))
        return sm_fail(err, EINVAL, "--record-%s does not apply to format %s",
                       options->record_start ? "start" : "delimiter", builtin->name);
    if (builtin == &sm_format_fixed && !options->record_length)
        return sm_fail(err, EINVAL, "--format fixed needs --record-length");
    if (builtin && builtin != &sm_format_fixed && options->record_length &&
        !sm_get_rules(options).reads_like_hadoop)
        return sm_fail(err, EINVAL, "--record-length does not apply to format %s", builtin->name);
    if (is_line_end(options->quote) || is_line_end(options->escape) ||
        is_in_separator(options, '\n') || is_in_separator(options, '\r'))
        return sm_fail(err, EINVAL, "--separator, --quote and --escape cannot be line ends");
    if (builtin != &sm_format_kv &&
        (is_in_separator(options, options->quote) || is_in_separator(options, options->escape)))
        return sm_fail(err, EINVAL, "--separator must differ from --quote and --escape");
    return 0;
}

/* Returns the format that --paired or --record-length implies, or null. */
static const struct sm_format *get_implied_format(const struct sm_format_options *options)
{
    if (options->paired)
        return &sm_format_fastq;
    return options->record_length ? &sm_format_fixed : nullptr;
}

static bool can_be_paired(const struct sm_format *format)
{
    return format && format->has_mates && format->key;
}

static int resolve_formats(struct sm_formats *formats, const char *name, struct sm_error *err)
{
    struct sm_format *plugin = formats->plugin.name ? &formats->plugin : nullptr;
    struct sm_format_options *options = &formats->options;
    bool names_plugin = plugin && (name ? strcmp(name, plugin->name) == 0
                                        : !plugin->extensions && !plugin->recognise);
    const struct sm_format *builtin = names_plugin ? nullptr
                                      : name       ? find_builtin(name)
                                                   : get_implied_format(options);

    if (name && !builtin && !names_plugin)
        return sm_fail(err, EINVAL, "unknown format '%s'; the formats are %s", SM_ESCAPED(name),
                       &SM_FORMATS(COMMA_AND_NAME)[2]);
    if (plugin && !plugin->next && plugin->release && options->record_start)
        return sm_fail(err, EINVAL, "--record-start needs the scratch space that the plug-in uses");
    /* In Hadoop only TextInputFormat heeds the delimiter. */
    if (sm_get_rules(options).reads_like_hadoop && builtin && builtin != &sm_format_text)
        options->delimiter.size = 0;
    if (options->escape == options->quote)
        options->escape = SM_NO_BYTE;
    if (check_options(options, builtin, err) < 0)
        return -1;
    if (options->paired && !can_be_paired(names_plugin ? plugin : builtin))
        return sm_fail(err, EINVAL, "--paired needs FASTQ or FASTA, not format %s",
                       (names_plugin ? plugin : builtin)->name);
    if (options->paired && !name && sm_get_rules(options).detects_paired_format)
        builtin = nullptr;

    formats->text = options->delimiter.size ? &sm_format_delimited
                    : options->record_start ? &sm_format_multiline
                                            : &sm_format_text;
    if (plugin && !sm_can_find_records(plugin))
        add_text_callbacks(plugin, formats->text);
    if (builtin && !sm_can_find_records(builtin)) {
        formats->named = *builtin;
        add_text_callbacks(&formats->named, formats->text);
        builtin = &formats->named;
    }
    if (builtin == &sm_format_text)
        builtin = formats->text;
    formats->forced = names_plugin ? plugin : builtin;
    return 0;
}

struct sm_formats *sm_formats_open(const char *name, const char *plugin_path,
                                   const char *record_start,
                                   const struct sm_format_options *options, struct sm_error *err)
{
    struct sm_formats *formats = sm_new(1, sizeof *formats, err);

    if (!formats)
        return nullptr;
    formats->options = *options;
    formats->options.record_start =
        record_start ? sm_regex_compile("--record-start", record_start, err) : nullptr;
    if ((record_start && !formats->options.record_start) ||
        (plugin_path &&
         sm_plugin_load(plugin_path, &formats->library, &formats->plugin, err) < 0) ||
        resolve_formats(formats, name, err) < 0) {
        sm_formats_close(formats);
        return nullptr;
    }
    return formats;
}

void sm_formats_close(struct sm_formats *formats)
{
    if (!formats)
        return;
    pcre2_code_free((pcre2_code *)formats->options.record_start);
    sm_plugin_unload(formats->library);
    free(formats);
}

const struct sm_format_options *sm_formats_get_options(const struct sm_formats *formats)
{
    return &formats->options;
}

/* Sets probe->format to `format` if it matches in detection phase `phase`. */
static enum sm_verdict try_format(const struct sm_formats *formats, const struct sm_format *format,
                                  enum sm_clue phase, struct sm_parser_context *context,
                                  struct sm_probe *probe)
{
    const struct sm_format_options *options = &formats->options;
    enum sm_verdict status = SM_DONE;

    if (format->since_rules > options->rules || (options->paired && !can_be_paired(format)) ||
        (phase == SM_BY_NAME && !sm_has_extension(&context->parser, format->extensions)))
        return SM_DONE;

    bool matches = phase == SM_BY_NAME && (format == &formats->plugin || sm_is_text(probe->head));
    context->format = context->parser.format = format;
    if (format->recognise)
        status = format->recognise(&context->parser, probe->head, phase, &matches);
    if (status == SM_DONE && matches)
        probe->format = format;
    return status == SM_MORE && !probe->head.last ? SM_MORE : SM_DONE;
}

/* Tries each format of `list` in each phase up to `last`. They share one parser context, so only
 * a format that is tried alone may use parser->scratch. */
static enum sm_verdict try_formats(const struct sm_formats *formats,
                                   const struct sm_format *const *list, size_t count,
                                   enum sm_clue last, struct sm_probe *probe)
{
    enum sm_verdict status = SM_DONE;

    SM_CLEANUP(sm_parser_context_free) struct sm_parser_context context;
    sm_probe_init_parser(probe, list[0], &formats->options, &context);
    for (enum sm_clue phase = 0; phase <= last; phase++)
        for (size_t i = 0; i < count && !probe->format && status == SM_DONE; i++)
            status = try_format(formats, list[i], phase, &context, probe);
    return status;
}

/* Leaves probe->format null if no format matches. A plug-in is tried first. With
 * --record-delimiter or --record-start, built-in formats match only by magic number. */
static enum sm_verdict detect_format(const struct sm_formats *formats, struct sm_probe *probe)
{
    const struct sm_format_options *options = &formats->options;
    enum sm_clue last = formats->text == &sm_format_text ? SM_BY_SHAPE : SM_BY_MAGIC;

    probe->format = probe->pinned_format ? probe->pinned_format : formats->forced;
    const struct sm_format *plugin = &formats->plugin;
    if (plugin->name && try_formats(formats, &plugin, 1, SM_BY_SHAPE, probe) == SM_MORE)
        return SM_MORE;
    return !sm_get_rules(options).detects_formats && !options->paired
               ? SM_DONE
               : try_formats(formats, builtins, SM_COUNT(builtins), last, probe);
}

enum sm_verdict sm_formats_probe(const struct sm_formats *formats, struct sm_probe *probe)
{
    if (!probe->head.data)
        probe->head.data = "";

    enum sm_verdict status = detect_format(formats, probe);
    if (!probe->format)
        probe->format = formats->options.paired && !probe->head.size
                            ? get_implied_format(&formats->options)
                            : formats->text;
    probe->layout = (struct sm_layout){};
    return status == SM_DONE ? sm_header_read(&formats->options, probe) : status;
}
