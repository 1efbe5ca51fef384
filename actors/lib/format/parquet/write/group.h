// format/parquet/write/group.h: an encoded row group, as the encoder hands it to the footer.
#pragma once
#include "format/parquet/spec.h"
#include "format/parquet/writer.h"

// One column chunk. Offsets count from the start of the group.
typedef struct {
    size_t start, data_start, end; // a dictionary page lies between the first two
    size_t uncompressed_bytes;
    size_t entry_count;
    uint32_t encodings; // a bit for each parquet_encoding_t
    parquet_statistics_t statistics;
} group_column_t;

struct parquet_group {
    size_t row_count;
    parquet_codec_t codec;
    buffer_t bytes;
    buffer_t columns; // a group_column_t for each leaf; none if there are no rows
    arena_t arena;    // the statistics' strings
};
