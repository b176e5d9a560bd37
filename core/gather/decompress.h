/* Decoding a compressed file from its start. Functions that return int return 0, or -1 with `err`
 * filled; corrupt data is EBADMSG. */
#pragma once

#include "codec/decompressor.h"
#include "splitmount_output.h"

/* Returns the codec whose magic starts `head`, or null. */
const struct sm_codec *sm_detect_codec(struct sm_bytes head);

/* Starts decoding the file `fd`, which errors call `name`. Both must outlive `decompressor`. */
SM_MUST_USE int sm_decompressor_open(struct sm_decompressor *decompressor,
                                     const struct sm_codec *codec, int fd, const char *name,
                                     struct sm_error *err);

/* Opens the zeroed `decompressor` with the codec that the file `fd` has, or with none. If it has
 * one, decodes up to `size` bytes. */
SM_MUST_USE int sm_decompressor_read_head(struct sm_decompressor *decompressor, int fd,
                                          const char *name, size_t size, struct sm_error *err);

/* Writes `decompressor->decoded` and the rest of the decoded file to `writer`. */
SM_MUST_USE int sm_decompressor_drain(struct sm_decompressor *decompressor, struct sm_writer writer,
                                      struct sm_error *err);

/* Writes the compressed file without its first `dropped` decoded bytes. What shares a decode unit
 * with those goes through `compressor`, and the other units go to `writer` as they are stored.
 * `decompressor` must be newly opened. */
SM_MUST_USE int sm_decompressor_drop_prefix(struct sm_decompressor *decompressor, size_t dropped,
                                            struct sm_compressor *compressor,
                                            struct sm_writer writer, struct sm_error *err);

/* Decodes the last non-empty member of the BGZF file `fd`, which errors call `name`, into the
 * zeroed `decompressor`. Decodes nothing if the file has anything but BGZF members. */
SM_MUST_USE int sm_decompressor_read_last_block(struct sm_decompressor *decompressor, int fd,
                                                const char *name, struct sm_error *err);

/* Writes the bytes of the file `fd`, which errors call `name`, from `offset` on to `writer`. */
SM_MUST_USE int sm_copy_file(int fd, const char *name, uint64_t offset, struct sm_writer writer,
                             struct sm_error *err);
