// format/codec.h: compresses and expands blocks of bytes that fit in memory.
#pragma once
#include "base/buffer.h"
#include "base/err.h"

typedef enum {
    CODEC_SNAPPY, // the raw block format
    CODEC_ZSTD,
    CODEC_GZIP, // one member or several
    CODEC_LZ4_RAW,
    CODEC_LZ4_HADOOP, // or one raw block, which older Parquet writers gave the same name
} codec_t;

// Keeps its tables from one block to the next, so it serves one thread.
typedef struct compressor compressor_t;

// For CODEC_SNAPPY or CODEC_ZSTD.
compressor_t *compressor_new(codec_t codec);
void compressor_destroy(compressor_t **self_p);
// Appends one compressed block.
void compressor_run(compressor_t *self, span_t bytes, buffer_t *out);

// Fails with ERR_DATA unless `block` is well formed and expands to exactly `size_bytes`. Both sizes
// are below 2 GiB.
MUST_USE bool codec_decompress(codec_t codec, span_t block, char *out, size_t size_bytes,
                               err_t *err);
