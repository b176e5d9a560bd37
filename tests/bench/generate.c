/* Writes seeded benchmark data to standard output: generate SHAPE BYTES
 *
 * The output ends with the first record that reaches BYTES. */
#include "base/crc.h"

#include <endian.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
/* `prefix` before each of 64 different numbers. */
#define SAMPLES_4(prefix) prefix "1" prefix "2" prefix "3" prefix "4"
#define SAMPLES_16(prefix)                                                                         \
    SAMPLES_4(prefix "1") SAMPLES_4(prefix "2") SAMPLES_4(prefix "3") SAMPLES_4(prefix "4")
#define SAMPLES_64(prefix)                                                                         \
    SAMPLES_16(prefix "1") SAMPLES_16(prefix "2") SAMPLES_16(prefix "3") SAMPLES_16(prefix "4")
constexpr int LONGEST_RECORD_BYTES = 1'000'000;
constexpr int FLUSH_BYTES = 1 << 20;

/* In a pattern, `%` and a count come before one of these.
 *
 *     n  the record's number, in so many digits     g  that number, divided by the count
 *     d  a random number below the count            x  hexadecimal digits
 *     a  bases                                      q  qualities
 *     w  words, from one up to the count            t  hexadecimal text with spaces */
struct shape {
    const char *name;
    const char *header;
    const char *pattern;
    const char *between;
    const char *trailer;
    void (*write)(); /* in place of a pattern */
};

static char *at;
static uint64_t state = 1;
static uint64_t record; /* the number of the one being written */

/* Knuth's MMIX generator, whose high bits are the good ones. */
static uint32_t below(uint32_t limit)
{
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)((state >> 32) * limit >> 32);
}

static void put_digits(uint64_t value, size_t width)
{
    for (size_t position = width; position-- > 0; value /= 10)
        at[position] = (char)('0' + value % 10);
    at += width;
}

static void put_below(uint32_t limit)
{
    size_t width = 0;

    for (uint32_t most = limit - 1; most; most /= 10)
        width++;
    put_digits(below(limit), width);
}

static void put_letters(const char *alphabet, size_t count)
{
    uint32_t choices = (uint32_t)strlen(alphabet);

    while (count-- > 0)
        *at++ = alphabet[below(choices)];
}

static void put_words(uint32_t most)
{
    static const char *const words[] = {
        "api",  "users",  "orders", "search", "static", "images", "cart", "login",
        "item", "report", "export", "admin",  "health", "v2",     "feed", "settings",
    };

    for (uint32_t left = most > 1 ? 1 + below(most) : 1; left > 0; left--)
        at = stpcpy(stpcpy(at, words[below(COUNT(words))]), left > 1 ? " " : "");
}

static void put_field(char kind, uint32_t count)
{
    if (kind == 'n')
        put_digits(record, count);
    else if (kind == 'g')
        put_digits(record / count, 9);
    else if (kind == 'd')
        put_below(count);
    else if (kind == 'w')
        put_words(count);
    else if (kind == 'a')
        put_letters("ACGT", count);
    else if (kind == 'q')
        put_letters("FFFFFFFFFFFFF:,@", count);
    else
        put_letters(kind == 'x' ? "0123456789abcdef" : "0123456789abcde ", count);
}

static void put(const char *pattern)
{
    for (char *kind; pattern && *pattern; pattern++) {
        if (*pattern != '%') {
            *at++ = *pattern;
            continue;
        }
        uint32_t count = (uint32_t)strtoul(pattern + 1, &kind, 10);

        put_field(*kind, count ? count : 1);
        pattern = kind;
    }
}

/* An access log with lines of about 115 bytes, which gzips to about a third. */
static void log_line()
{
    put("2026-03-01T");
    put_digits(record * 7, 9);
    put(below(50) ? " INFO" : " ERROR");
    put(" 10.%256d.%256d.%256d GET ");
    for (uint32_t depth = 2 + below(4); depth > 0; depth--)
        put("/%w");
    put("?session=%24x");
    put(below(9) ? " 200" : " 404");
    put(" %100000d %1000dms\n");
}

static void put_row(int quoted_fields, uint32_t words, const char *gap)
{
    put("%9n,%100000d");
    for (int field = 0; field < quoted_fields; field++) {
        put(",\"");
        for (uint32_t left = 1 + below(words); left > 0; left--) {
            put("%w");
            put(below(12) ? gap : ",\n");
        }
        put("\"");
    }
    put("\n");
}

static void csv_row()
{
    put_row(1, 30, " ");
}

static void quoted_row()
{
    put_row(4, 4, "\"\"");
}

/* Mates are neighbours, as an aligner leaves them. */
static void sam_line()
{
    put(record % 2 ? "run7:lane1:0%2g\t129" : "run7:lane1:0%2g\t65");
    put("\tchr1\t1%99999000d\t60\t100M\t*\t0\t0\t%100a\t%100q\n");
}

static void fasta_sequence()
{
    put(">contig%9n\n");
    for (uint32_t lines = 1 + below(20); lines > 0; lines--)
        put("%60a\n");
}

static void gff_line()
{
    put(record % 8 ? "c%8000g\tmaker\texon" : "c%8000g\tmaker\tgene");
    put(record % 8 ? "\t1%8g1\t1%8g8\t.\t+\t.\tParent=g%8g;Note=%8w\n"
                   : "\t1%8g0\t1%8g9\t.\t+\t.\tID=g%8g\n");
}

/* Follows the bytes from `start` on with their CRC. */
static void put_crc(const char *start)
{
    uint32_t crc = htole32(sm_compute_masked_crc32c(start, (size_t)(at - start)));

    at = mempcpy(at, &crc, sizeof crc);
}

static void tfrecord()
{
    uint64_t size = 100 + below(900);

    at = mempcpy(at, &(uint64_t){htole64(size)}, sizeof size);
    put_crc(at - sizeof size);
    put_letters("0123456789abcdef", size);
    put_crc(at - size);
}

/* 512 strings of 63 bytes. Counts and sizes are doubled, in groups of seven bits. */
static void avro_block()
{
    static const char header[] = "Obj\1\2\026avro.schema\020\"string\"";
    static const char marker[] = "\x9c\x1e\xd7\x42\xb3\x68\xf0\x05\x8a\xe9\x37\xc4\x7b\xa1\x5d\xee";

    if (!record)
        at = stpcpy(mempcpy(at, header, sizeof header), marker);
    put("\x80\x08\x80\x80\x04");
    for (int i = 0; i < 512; i++)
        put("\x7e%63t");
    put(marker);
}

#define JSON_OBJECT                                                                                \
    "{\"id\":1%9n,\"user\":{\"name\":\"%8x\",\"score\":1%1000d},"                                  \
    "\"tags\":[\"%w\",\"[\\\"a\\\"]\"],\"text\":\"%24w.\"}"
#define ATOMS                                                                                      \
    "    1.%10000d    2.%10000d    0.0000 C   0  0\n    3.%10000d    0.%10000d    0.0000 O   0  "  \
    "0\n"

static const struct shape shapes[] = {
    {"log", .write = log_line},
    {"short", .pattern = "%9x\n"},
    {"long", .pattern = "%999999t\n"},
    /* It gzips to about a hundredth. */
    {"repeated",
     .pattern = "health check passed: every backend answered within its deadline, in round %8g\n"},
    {"csv", "id,price,a\n", .write = csv_row},
    {"quoted", "id,price,a,b,c,d\n", .write = quoted_row},
    /* About 77 bytes, with 50 regions and a million users. */
    {"events", "id,time,user_id,region,price,page,note\n",
     .pattern = "%9n,2026-03-01T%9n,u%1000000d,R%50d,%100000d,/%w/%w/%w,\"%w, %w\"\n"},
    {"jsonl", .pattern = JSON_OBJECT "\n"},
    {"json", "[\n", JSON_OBJECT, ",\n", .trailer = "\n]\n"},
    {"xml", "<?xml version=\"1.0\"?>\n<wiki>\n",
     "<page id=\"%9n\">\n  <title>%3w.</title>\n  <revision><minor/><user>%8x</user>\n"
     "    <text lang=\"en\">&lt;%40w.</text>\n  </revision>\n</page>\n",
     .trailer = "</wiki>\n"},
    {"warc",
     .pattern =
         "WARC/1.0\r\nWARC-Type: conversion\r\nWARC-Target-URI: http://example.org/%w/%9n\r\n"
         "Content-Length: 2002\r\n\r\n%1000t\n%1000t\n\r\n\r\n"},
    {"fastq", .pattern = "@run7:lane1:%10n\n%150a\n+\n%150q\n"},
    /* The mate of that read. It has other bases but the same size, so that as many fit. */
    {"mate", .pattern = "@run7:lane1:%10n 2:N\n%148a\n+\n%148q\n"},
    {"tfrecord", .write = tfrecord},
    {"avro", .write = avro_block},
    {"fasta", .write = fasta_sequence},
    {"sam", "@HD\tVN:1.6\tSO:unsorted\n@SQ\tSN:chr1\tLN:200000000\n", .write = sam_line},
    {"vcf", "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n",
     .pattern = "chr1\t1%8n\t.\tA\tG\t50\tPASS\tSEQ=%60a\n"},
    {"cohort",
     "##fileformat=VCFv4.2\n##contig=<ID=chr1>\n"
     "##FORMAT=<ID=GT,Number=1,Type=String,Description=\"Genotype\">\n"
     "##FORMAT=<ID=DP,Number=1,Type=Integer,Description=\"Depth\">\n"
     "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT" SAMPLES_64("\ts") "\n",
     .pattern = "chr1\t1%8n\t.\tA\tG\t%99d\tPASS\t.\tGT:DP" SAMPLES_64("\t0/%2d:%4d") "\n"},
    {"gtf", .pattern = "chr1\thavana\texon\t1%8g1\t1%8g8\t.\t+\t.\tgene_id \"g%8g\"; transcript_id "
                       "\"t%4g\"; note \"%8w\";\n"},
    {"gff", "##gff-version 3\n", .write = gff_line},
    {"bed", "track name=peaks\n", .pattern = "chr1\t1%8n0\t1%8n9\t%w\t%1000d\t+\n"},
    {"maf", "##maf version=1\n",
     .pattern = "a score=%1000d\ns hg.chr1 %9n 60 + 999999999 %60a\ns mm.chr2 %9n 60 + 999999999 "
                "%60a\n\n"},
    {"genbank", .pattern = "LOCUS       X%9n 120 bp DNA\nDEFINITION  %8w.\nORIGIN\n        1 "
                           "%60a\n       61 %60a\n//\n"},
    {"embl", .pattern = "ID   X%9n; SV 1; linear; DNA; 120 BP.\nDE   %8w.\nSQ   Sequence 120 BP;\n "
                        "    %60a\n     %60a\n//\n"},
    {"sdf", .pattern = "M%9n\n  made\n\n  2  1  0  0  0  0  0  0  0  0999 V2000\n" ATOMS
                       "  1  2  1  0\nM  END\n> <note>\n%8w\n\n$$$$\n"},
    {"mol2", .pattern = "@<TRIPOS>MOLECULE\nM%9n\n2 1\nSMALL\nNO_CHARGES\n@<TRIPOS>ATOM\n" ATOMS
                        "@<TRIPOS>BOND\n1 1 2 1\n"},
    {"mbox", .pattern = "From u%1000d@example.org Sun Mar  1 09:30:00 2026\nSubject: "
                        "%8w\n\n%40w.\n%40w.\n%40w.\n\n"},
    {"vcard",
     .pattern = "BEGIN:VCARD\r\nVERSION:3.0\r\nFN:%2w\r\nTEL:%9n\r\nNOTE:%8w\r\nEND:VCARD\r\n"},
};

static int generate(const struct shape *shape, uint64_t size)
{
    static char buffer[FLUSH_BYTES + LONGEST_RECORD_BYTES + 1];

    for (uint64_t written = 0; written < size; written += (uint64_t)(at - buffer)) {
        uint64_t goal = size - written < FLUSH_BYTES ? size - written : FLUSH_BYTES;

        for (at = buffer; at < buffer + goal; record++) {
            put(record ? shape->between : shape->header);
            put(shape->pattern);
            if (shape->write)
                shape->write();
        }
        if (fwrite(buffer, (size_t)(at - buffer), 1, stdout) != 1)
            break;
    }
    fputs(shape->trailer ? shape->trailer : "", stdout);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return 0;
    perror("generate");
    return 1;
}

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 3 && i < COUNT(shapes); i++)
        if (strcmp(argv[1], shapes[i].name) == 0)
            return generate(&shapes[i], strtoull(argv[2], nullptr, 10));
    fputs("usage: generate SHAPE BYTES\n", stderr);
    return 2;
}
