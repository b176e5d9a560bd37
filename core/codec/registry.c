/* The codec table, and codec detection by magic number and file extension. */
#include "codec/registry.h"

#include "codec/endian.h"

#include <ctype.h>
#include <limits.h>
#include <pthread.h>
#include <unistr.h>

#define HADOOP_EXTENSIONS ".gz .deflate .snappy .lz4 .bz2 .zst"

/* Fewer bytes than this match a magic by chance too often to overrule a file's name. */
constexpr int MIN_MAGIC_SIZE = 4;

/* No compressed stream starts with this many bytes of clean text, though it may with fewer. */
constexpr int MIN_TEXT_SIZE = 16;

/* If two rows match a file, the first is chosen. */
static const struct sm_codec *const codecs[] = {
    &sm_codec_bgzf,        &sm_codec_gzip,       &sm_codec_bzip2,         &sm_codec_zstd,
    &sm_codec_xz,          &sm_codec_lz4,        &sm_codec_lz4_legacy,    &sm_codec_snappy_framed,
    &sm_codec_deflate,     &sm_codec_hadoop_lz4, &sm_codec_hadoop_snappy, &sm_codec_xz_blocks,
    &sm_codec_zip_deflate,
};

const struct sm_codec *sm_codec_find_by_name(const char *name)
{
    for (size_t i = 0; i < SM_COUNT(codecs); i++)
        if (strcmp(codecs[i]->name, name) == 0)
            return codecs[i];
    return nullptr;
}

/* Whether a byte, in lower case, ends some codec's extension. */
static bool is_last_extension_byte[UCHAR_MAX + 1];

static void find_last_extension_bytes()
{
    for (size_t i = 0; i < SM_COUNT(codecs); i++)
        for (const char *at = codecs[i]->extensions; at && *at; at++)
            is_last_extension_byte[(unsigned char)*at] |= at[1] == ' ' || at[1] == '\0';
}

/* Opening a file calls this several times, so most names are rejected by their last byte. */
size_t sm_measure_codec_extension(struct sm_bytes name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    size_t size = 0;

    pthread_once(&once, find_last_extension_bytes);
    if (!name.size || !is_last_extension_byte[tolower((unsigned char)name.data[name.size - 1])])
        return 0;
    for (size_t i = 0; i < SM_COUNT(codecs) && size == 0; i++)
        size = sm_match_extension(name, codecs[i]->extensions);
    return size;
}

/* Counts the bytes that are invalid UTF-8, or control codes other than whitespace and ESC. */
static size_t count_binary_bytes(struct sm_bytes head)
{
    size_t count = 0;

    for (size_t at = 0; at < head.size;) {
        ucs4_t code = 0;
        int size = u8_mbtoucr(&code, (const uint8_t *)head.data + at, head.size - at);

        count += size < 0 || (code < ' ' && code != '\033' && (code < '\t' || code > '\r'));
        at += (size_t)MAX(size, 1);
    }
    return count;
}

/* A few odd bytes are allowed, for Latin-1 and for Hive's separators. */
static bool is_text(struct sm_bytes head)
{
    if (head.size >= 2 &&
        (SM_MATCHES_MAGIC(head.data, 2, "\xff\xfe") || SM_MATCHES_MAGIC(head.data, 2, "\xfe\xff")))
        return true;
    return !memchr(head.data, 0, head.size) && count_binary_bytes(head) <= head.size / 4;
}

static const struct sm_codec *find_by_magic(struct sm_bytes head)
{
    for (size_t i = 0; i < SM_COUNT(codecs) && head.size >= MIN_MAGIC_SIZE; i++)
        if (codecs[i]->detect && !codecs[i]->has_weak_magic && codecs[i]->detect(head))
            return count_binary_bytes(head) ? codecs[i] : nullptr;
    return nullptr;
}

/* Among the codecs with the extension of `name`, returns one whose magic matches or is absent. */
static const struct sm_codec *find_by_name(struct sm_bytes name, struct sm_bytes head, bool hadoop)
{
    for (size_t i = 0; i < SM_COUNT(codecs); i++) {
        const struct sm_codec *codec = codecs[i];

        if (!sm_match_extension(name, codec->extensions))
            continue;
        if (!codec->detect)
            return hadoop || !(find_by_magic(head) || is_text(head)) ? codec : nullptr;
        if (codec->detect(head))
            return head.size < MIN_TEXT_SIZE || count_binary_bytes(head) ? codec : nullptr;
    }
    return nullptr;
}

int sm_codec_choose(const char *path, struct sm_bytes head, bool hadoop,
                    const struct sm_codec **codec, struct sm_error *err)
{
    struct sm_bytes name = sm_bytes_of(path);
    size_t extension_size =
        hadoop ? sm_match_extension(name, HADOOP_EXTENSIONS) : sm_measure_codec_extension(name);
    const char *extension = path + name.size - extension_size;

    *codec = nullptr;
    if (extension_size && head.size == 0)
        return sm_fail_in(err, EBADMSG, path,
                          "at stored byte 0: the file is empty, but even an empty %s has a header",
                          extension);
    if (extension_size)
        *codec = find_by_name(name, head, hadoop);
    if (!*codec && !hadoop)
        *codec = find_by_magic(head);
    if (*codec || !extension_size || (!hadoop && is_text(head)))
        return 0;
    return sm_fail_in(err, EBADMSG, path, "at stored byte 0: the file is named %s, but is %s",
                      extension, hadoop ? "not in that format" : "neither compressed nor text");
}
