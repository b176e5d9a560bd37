#include "listing/dataset_metadata.h"

#include "base/buffer.h"

#include <ctype.h>
#include <strings.h>

static const struct {
    const char *name; /* in lower case; for a document, without its extension */
    enum sm_metadata_kind kind;
} metadata_names[] = {
    {"dataset_info.json", SM_METADATA_DESCRIPTOR}, /* Hugging Face, TensorFlow Datasets */
    {"dataset_infos.json", SM_METADATA_DESCRIPTOR},
    {"dataset_dict.json", SM_METADATA_DESCRIPTOR},
    {"dataset-metadata.json", SM_METADATA_DESCRIPTOR}, /* Kaggle */
    {"datapackage.json", SM_METADATA_DESCRIPTOR},      /* Frictionless */
    {"croissant.json", SM_METADATA_DESCRIPTOR},
    {"state.json", SM_METADATA_AUXILIARY},
    {"features.json", SM_METADATA_AUXILIARY},
    {"readme", SM_METADATA_DOCUMENT},
    {"license", SM_METADATA_DOCUMENT},
    {"licence", SM_METADATA_DOCUMENT},
    {"citation", SM_METADATA_DOCUMENT},
};

#define DOCUMENT_EXTENSIONS ".md .txt .rst .cff"

static const char codec_extensions[] = ".gz .bgz .bz2 .xz .zst .zstd .lz4 .snappy .deflate";
static const char data_extensions[] =
    ".csv .tsv .psv .jsonl .ndjson .json .parquet .avro .orc .arrow .feather .tar .tgz .tfrecord "
    ".tfrecords .warc .xml .fa .fasta .fna .faa .fq .fastq .sam .bam .vcf .gff .gff3 .gtf .bed "
    ".sdf .bcf .cram";

enum sm_metadata_kind sm_classify_metadata(const char *path)
{
    struct sm_bytes name = sm_bytes_of(basename(path));

    /* Most names are excluded here, with one comparison. */
    if (strchr(name.data, '.') && !sm_match_extension(name, ".json " DOCUMENT_EXTENSIONS))
        return SM_METADATA_NONE;
    for (size_t i = 0; i < SM_COUNT(metadata_names); i++) {
        const char *expected = metadata_names[i].name;

        if (tolower((unsigned char)name.data[0]) != expected[0])
            continue;
        size_t size = name.size;
        if (metadata_names[i].kind == SM_METADATA_DOCUMENT)
            size -= sm_match_extension(name, DOCUMENT_EXTENSIONS);
        if (size == strlen(expected) && strncasecmp(name.data, expected, size) == 0)
            return metadata_names[i].kind;
    }
    return SM_METADATA_NONE;
}

bool sm_has_data_extension(const char *path)
{
    struct sm_bytes name = sm_bytes_of(basename(path));

    name.size -= sm_match_extension(name, codec_extensions);
    return sm_match_extension(name, data_extensions);
}
