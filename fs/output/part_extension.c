#include "output/part_extension.h"

#include "base/buffer.h"
#include "common/file_util.h"
#include "splitmount_output.h"

#define SIGNATURE(text) {text, sizeof(text) - 1}
#define BGZF_SIGNATURE SIGNATURE("\x1f\x8b\x08\x04")

struct file_type {
    const char *name;
    const char *extensions;
    struct sm_bytes signatures[2]; /* if there are any, the content starts with one */
    bool is_binary;                /* implied by a signature */
    const char *codec;             /* the encoder for it, or null */
    const char *formats;           /* input formats that `split` may write as this type */
    const char *first_bytes;       /* valid first bytes of text, after white space */
    const char *opening;           /* text that no other type starts with */
    char separator;                /* of a table */
};

static const struct file_type codecs[] = {
    {"gzip", ".gz .gzip .tgz", {SIGNATURE("\x1f\x8b")}, .codec = "bgzf"},
    {"BGZF", ".bgz .bgzf", {BGZF_SIGNATURE}, .codec = "bgzf"},
    {"zstd",
     ".zst .zstd .tzst",
     {SIGNATURE("\x28\xb5\x2f\xfd"), SIGNATURE("\x50\x2a\x4d\x18")},
     .codec = "zstd"},
    {"bzip2", ".bz2 .tbz .tbz2", .signatures = {SIGNATURE("BZh")}},
    {"xz", ".xz .txz", .signatures = {SIGNATURE("\xfd\x37zXZ")}},
    {"zip", ".zip", .signatures = {SIGNATURE("PK\3\4"), SIGNATURE("PK\5\6")}},
    {"compressed data", ".lz4 .snappy .sz .deflate .lzo .lzma .7z", .is_binary = true},
    {"Brotli", .extensions = ".br"},
};

static const struct file_type formats[] = {
    {"Parquet", ".parquet .parq .pq", {SIGNATURE("PAR1"), SIGNATURE("PARE")}, .formats = "parquet"},
    {"Avro", ".avro", {SIGNATURE("Obj\1")}, .formats = "avro"},
    {"BAM", ".bam", {BGZF_SIGNATURE, SIGNATURE("BAM\1")}, .formats = "bam"},
    {"BCF", ".bcf", {BGZF_SIGNATURE, SIGNATURE("BCF\2")}, .formats = "bcf"},
    {"CRAM", ".cram", {SIGNATURE("CRAM")}, .formats = "cram"},
    {"ORC", ".orc", .signatures = {SIGNATURE("ORC")}},
    {"Excel", ".xlsx", .signatures = {SIGNATURE("PK\3\4")}},
    {"NumPy", ".npy", .signatures = {SIGNATURE("\x93NUMPY")}},
    {"Arrow", ".arrow .arrows .feather", .is_binary = true},
    {"HDF5", ".h5 .hdf5", .is_binary = true},
    {"a database", ".sqlite .duckdb", .is_binary = true},
    {"tar", ".tar .tgz .tzst", .is_binary = true, .formats = "tar"},
    {"TFRecord", ".tfrecord .tfrecords .tfrec", .is_binary = true, .formats = "tfrecord"},
    {"CSV", ".csv", .formats = "csv", .separator = ','},
    {"TSV", ".tsv", .formats = "csv sam vcf bed gff gtf maf", .separator = '\t'},
    {"JSON", ".json .geojson", .formats = "json jsonl", .first_bytes = "{[\"-0123456789tfn"},
    {"JSON Lines", ".jsonl .ndjson", .formats = "jsonl", .first_bytes = "{[\"-0123456789tfn"},
    {"XML", ".xml", .formats = "xml", .opening = "<?xml ", .first_bytes = "<"},
    {"WARC", ".warc .wet .wat", .formats = "warc", .first_bytes = "W"},
    {"FASTQ", ".fastq .fq", .formats = "fastq", .first_bytes = "@"},
    {"FASTA", ".fasta .fa .fna .faa", .formats = "fasta", .first_bytes = ">;#"},
    {"SAM", ".sam", .formats = "sam", .opening = "@HD\tVN:"},
    {"VCF", ".vcf", .formats = "vcf vcard", .opening = "##fileformat=VCF"},
    {"GFF", ".gff .gff3 .gtf", .formats = "gff gtf", .opening = "##gff-version"},
    {"BED", ".bed", .formats = "bed csv"},
    {"text", .extensions = ".txt .log"},
};

#define FIND_TYPE(table, name) find_type(table, SM_COUNT(table), name)

static const struct file_type *find_type(const struct file_type *table, size_t row_count,
                                         struct sm_bytes name)
{
    for (size_t row = 0; row < row_count; row++)
        if (sm_match_extension(name, table[row].extensions))
            return &table[row];
    return nullptr;
}

struct name_types {
    const struct file_type *codec;  /* may be null */
    const struct file_type *format; /* inside the codec; may be null */
};

static struct name_types parse_name(const struct run_settings *settings)
{
    if (!settings->name || settings->job_version < 3)
        return (struct name_types){};
    struct sm_bytes name = sm_bytes_of(settings->name);
    struct name_types types = {FIND_TYPE(codecs, name), FIND_TYPE(formats, name)};

    if (types.codec && !types.format) {
        name.size -= sm_match_extension(name, types.codec->extensions);
        types.format = FIND_TYPE(formats, name);
    }
    return types;
}

const char *get_part_codec(const struct run_settings *settings)
{
    struct name_types types = parse_name(settings);

    if (settings->job_version < 3 && settings->name && !settings->command)
        return sm_compressor_for(settings->name);
    if (types.codec && types.codec->codec && types.format &&
        strcmp(types.format->name, "WARC") == 0 && strcmp(types.codec->name, "gzip") == 0)
        return "warc-gzip";
    return types.codec ? types.codec->codec : nullptr;
}

static bool is_binary_type(const struct file_type *type)
{
    return type->is_binary || type->signatures[0].size;
}

static bool has_other_separator(const struct file_type *type, const struct sm_plan *plan,
                                size_t file)
{
    struct sm_header header;

    return type->separator && sm_file_get_header(plan, file, &header) &&
           !memchr(header.text.data, type->separator, header.text.size) &&
           memchr(header.text.data, type->separator == ',' ? '\t' : ',', header.text.size);
}

/* A format that no row lists, such as `text`, may hold text of any type. */
static bool can_hold_format(const struct file_type *type, const char *format)
{
    if (is_word_in_list(format, type->formats))
        return true;
    if (is_binary_type(type))
        return false;
    for (size_t row = 0; row < SM_COUNT(formats); row++)
        if (is_word_in_list(format, formats[row].formats))
            return !type->formats && !is_binary_type(&formats[row]);
    return true;
}

static int check_input_file(const struct run_settings *settings, const struct file_type *type,
                            const struct sm_plan *plan, size_t file, struct sm_error *err)
{
    struct sm_file_info info = get_file_info(plan, file);

    if (sm_match_extension(sm_bytes_of(info.extension), type->extensions) || info.stored_size == 0)
        return 0;
    bool is_table = strcmp(info.format, "csv") == 0;

    if (can_hold_format(type, info.format) && !(is_table && has_other_separator(type, plan, file)))
        return 0;
    return sm_fail_in(
        err, EINVAL, info.path,
        "has format %s, but --name '%s' says %s, and split does not convert; %s%s, or "
        "convert with run --output DIR -- COMMAND",
        info.format, SM_ESCAPED(settings->name), type->name,
        *info.extension ? "use the extension " : "drop that extension", SM_ESCAPED(info.extension));
}

int check_input_extension(const struct run_settings *settings, const struct sm_plan *plan,
                          struct sm_error *err)
{
    struct name_types types = parse_name(settings);
    enum sm_view_kind view = settings->view;
    bool is_json = view == SM_VIEW_JSONL || view == SM_VIEW_INFO;

    if (types.codec && !types.codec->codec)
        return sm_fail(err, EINVAL,
                       "split compresses only to .gz and .zst; for another codec, use run with "
                       "--output, --name and its compressor");
    if (!types.format)
        return 0;
    if (view != SM_VIEW_DATA && !can_hold_format(types.format, is_json ? "jsonl" : "text"))
        return sm_fail(err, EINVAL,
                       "--name '%s' says %s, which --view %s is not; drop that extension",
                       SM_ESCAPED(settings->name), types.format->name, sm_view_name(view));
    size_t file_count =
        view == SM_VIEW_DATA || view == SM_VIEW_BODY ? get_plan_info(plan).file_count : 0;

    for (size_t file = 0; file < file_count; file++)
        if (check_input_file(settings, types.format, plan, file, err) < 0)
            return -1;
    return 0;
}

/* Text may start with the letters of a signature, as a row about the gene region PAR1 does. */
static bool has_control_bytes(struct sm_bytes head)
{
    for (size_t offset = 0; offset < head.size; offset++) {
        unsigned char byte = (unsigned char)head.data[offset];

        if (byte < '\t' || (byte > '\r' && byte < ' ' && byte != '\033'))
            return true;
    }
    return false;
}

static bool has_prefix(struct sm_bytes head, struct sm_bytes prefix)
{
    return head.size >= prefix.size && memcmp(head.data, prefix.data, prefix.size) == 0;
}

static bool has_signature(const struct file_type *type, struct sm_bytes head)
{
    for (size_t index = 0; index < SM_COUNT(type->signatures); index++)
        if (type->signatures[index].size && has_prefix(head, type->signatures[index]))
            return has_control_bytes(head);
    return false;
}

static const struct file_type *detect_type(const struct file_type *table, size_t row_count,
                                           struct sm_bytes head)
{
    for (size_t row = 0; row < row_count; row++)
        if (has_signature(&table[row], head))
            return &table[row];
    return nullptr;
}

/* Skips white space, and the bytes of a BOM or of UTF-16 padding. */
static bool has_first_byte(const struct file_type *type, struct sm_bytes head)
{
    for (size_t offset = 0; type->first_bytes && offset < head.size; offset++)
        if (!strchr(" \t\r\n\x1e\xef\xbb\xbf\xfe\xff", head.data[offset]))
            return strchr(type->first_bytes, head.data[offset]);
    return true;
}

static bool can_hold_output(const struct file_type *type, const struct file_type *detected,
                            struct sm_bytes head)
{
    if (type->signatures[0].size)
        return has_signature(type, head);
    return type->is_binary ? has_control_bytes(head) : !detected && has_first_byte(type, head);
}

int check_output_extension(const struct run_settings *settings, struct sm_bytes head,
                           const char **codec, struct sm_error *err)
{
    struct name_types types = parse_name(settings);
    const struct file_type *detected_codec = detect_type(codecs, SM_COUNT(codecs), head);
    const struct file_type *detected =
        detected_codec ? detected_codec : detect_type(formats, SM_COUNT(formats), head);

    *codec = detected_codec ? nullptr : get_part_codec(settings);
    const struct file_type *expected = types.codec && !*codec ? types.codec : types.format;

    if (!expected || head.size == 0 || can_hold_output(expected, detected, head))
        return 0;
    return sm_fail(err, EBADMSG,
                   "--name '%s' says %s, but the output of %s is %s; change the extension, or have "
                   "the command write %s",
                   SM_ESCAPED(settings->name), expected->name, SM_ESCAPED(settings->command[0]),
                   detected                   ? detected->name
                   : has_control_bytes(head)  ? "other binary data"
                   : is_binary_type(expected) ? "text"
                                              : "other text",
                   expected->name);
}

/* The command may have added columns after the input's. */
static bool starts_with_input_header(const struct split *split, struct sm_bytes head)
{
    struct piece_iterator pieces = {.split = *split};
    struct sm_header header;

    while (next_piece(&pieces)) {
        if (!sm_file_get_header(split->plan, pieces.piece.file, &header) || !header.columns_size)
            continue;
        size_t size = MIN(header.text.size, OUTPUT_HEAD_BYTES);

        while (size && strchr("\r\n", header.text.data[size - 1]))
            size--;
        return size && has_prefix(head, (struct sm_bytes){header.text.data, size});
    }
    return false;
}

static bool is_json_lines(struct sm_bytes head)
{
    const char *end = memchr(head.data, '\n', head.size);

    return has_prefix(head, sm_bytes_of("{\"")) && (!end || end[-1] == '}' || end[-1] == '\r');
}

static const struct file_type *detect_text_type(struct sm_bytes head)
{
    for (size_t row = 0; row < SM_COUNT(formats); row++)
        if (formats[row].opening && has_prefix(head, sm_bytes_of(formats[row].opening)))
            return &formats[row];
    return is_json_lines(head) ? FIND_TYPE(formats, sm_bytes_of(".jsonl")) : nullptr;
}

struct sm_bytes detect_output_extension(const struct split *split, struct sm_bytes head)
{
    struct sm_bytes input_extension = sm_bytes_of(split->info.extension);
    const struct file_type *type = detect_type(codecs, SM_COUNT(codecs), head);

    /* BGZF may hold BAM, BCF or text, and a zip may be a document of any kind. */
    if (has_prefix(head, (struct sm_bytes)BGZF_SIGNATURE) || has_prefix(head, sm_bytes_of("PK\3")))
        return sm_bytes_of("");
    type = type ? type : detect_type(formats, SM_COUNT(formats), head);
    type = type ? type : detect_text_type(head);
    if (type)
        return (struct sm_bytes){type->extensions, strcspn(type->extensions, " ")};
    type = FIND_TYPE(formats, input_extension);
    return type && type->separator && starts_with_input_header(split, head) &&
                   sm_match_extension(input_extension, type->extensions) == input_extension.size
               ? input_extension
               : sm_bytes_of("");
}
