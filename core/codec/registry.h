/* The built-in codecs, which registry.c lists. */
#pragma once

#include "codec/codec.h"

extern const struct sm_codec sm_codec_bgzf;
extern const struct sm_codec sm_codec_bzip2;
extern const struct sm_codec sm_codec_deflate;
extern const struct sm_codec sm_codec_gzip;
extern const struct sm_codec sm_codec_hadoop_lz4;
extern const struct sm_codec sm_codec_hadoop_snappy;
extern const struct sm_codec sm_codec_lz4;
extern const struct sm_codec sm_codec_lz4_legacy;
extern const struct sm_codec sm_codec_snappy_framed;
extern const struct sm_codec sm_codec_xz;
extern const struct sm_codec sm_codec_xz_blocks;
extern const struct sm_codec sm_codec_zip_deflate;
extern const struct sm_codec sm_codec_zstd;
