/* Files that dataset tools write beside the data, to describe it. */
#pragma once

enum sm_metadata_kind {
    SM_METADATA_NONE,
    SM_METADATA_DESCRIPTOR, /* a name that only dataset tools use */
    SM_METADATA_AUXILIARY,  /* a common name, which is metadata only beside a descriptor */
    SM_METADATA_DOCUMENT,   /* metadata beside a descriptor, or if all else is record data */
    SM_METADATA_KIND_COUNT,
};

enum sm_metadata_kind sm_classify_metadata(const char *path);

/* Whether the extension, less a codec's, is that of a record format other than plain text. */
bool sm_has_data_extension(const char *path);
