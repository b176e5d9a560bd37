/* The names of the files in a cache or scratch directory: 16 hexadecimal digits and a suffix. */
#pragma once

#define SM_BLOCKS_SUFFIX ".smblocks"
#define SM_RECORDS_SUFFIX ".smrecords"
#define SM_CORRUPTION_SUFFIX ".smdamage"
#define SM_SCRATCH_SUFFIX ".smscratch"
#define SM_ENTRY_SUFFIXES                                                                          \
    SM_BLOCKS_SUFFIX " " SM_RECORDS_SUFFIX " " SM_CORRUPTION_SUFFIX " " SM_SCRATCH_SUFFIX

/* Appended to an entry's name. */
#define SM_SOURCES_SUFFIX ".smsources"
#define SM_LOCK_SUFFIX ".smlock"

/* A scratch copy of version 0.2.0. */
#define SM_OBSOLETE_SCRATCH_SUFFIX ".smdealt"

/* Whether the base name `name` is that of a cache file. */
bool sm_is_cache_file_name(const char *name);
