#include "listing/sidecars.h"

#include "base/binary_search.h"

#include <ctype.h>
#include <fnmatch.h>
#include <strings.h>

static const char *const markers[] = {
    "_SUCCESS",  "_logs",    "_temporary",           "_started_*",       "_committed_*",
    "_metadata", ".*.crc",   ".splitmount*",         "_common_metadata", ".DS_Store",
    "._*",       ".git",     ".gitignore",           ".gitattributes",   ".gitkeep",
    ".keep",     "__MACOSX", ".snakemake_timestamp",
};

/* Appended to the data file's name, or substituted for its extension. */
static const char sidecar_extensions[] = ".tbi .csi .bai .crai .gzi .fai .idx .dict "
                                         ".amb .ann .bwt .pac .sa "
                                         ".md5 .md5sum .sha1 .sha256 .sha256sum .sha512 .crc";

/* Checksums of a whole directory. */
static const char *const checksum_lists[] = {
    "MD5SUMS",  "MD5SUM",     "MD5.txt",       "md5sum.txt",     "md5sums.txt", "md5checksums.txt",
    "SHA1SUMS", "SHA256SUMS", "sha256sum.txt", "sha256sums.txt", "SHA512SUMS",  "CHECKSUMS",
};

bool sm_is_marker(const char *name)
{
    for (size_t i = 0; i < SM_COUNT(markers); i++)
        if (fnmatch(markers[i], name, 0) == 0)
            return true;
    return false;
}

static bool is_checksum_list(const char *name)
{
    int initial = tolower((unsigned char)name[0]);

    for (size_t i = 0; i < SM_COUNT(checksum_lists); i++)
        if (initial == tolower(checksum_lists[i][0]) && strcasecmp(name, checksum_lists[i]) == 0)
            return true;
    return false;
}

bool sm_may_be_sidecar(const char *path)
{
    const char *name = basename(path);

    return sm_match_extension(sm_bytes_of(name), sidecar_extensions) || is_checksum_list(name);
}

bool sm_is_sidecar(const char *path, const char *const *paths, size_t count)
{
    const char *name = basename(path);
    size_t extension_size = sm_match_extension(sm_bytes_of(name), sidecar_extensions);

    if (!extension_size && !is_checksum_list(name))
        return false;
    size_t size = extension_size ? strlen(path) - extension_size : (size_t)(name - path);
    SM_PARTITION_POINT(first, count, strncmp(paths[i], path, size) < 0)
    for (size_t i = first; i < count && strncmp(paths[i], path, size) == 0; i++) {
        char next = paths[i][size];

        if (extension_size && next > '.')
            break;
        if ((!extension_size || !next || next == '.') && !sm_may_be_sidecar(paths[i]))
            return true;
    }
    return false;
}
