// format/parquet/write/page.h: frames v1 pages, and compresses those that repay it.
#pragma once
#include "format/codec.h"
#include "format/parquet/spec.h"
#include "format/parquet/writer.h"

typedef struct {
    parquet_codec_t codec;
    compressor_t *compressor;
    buffer_t body; // the caller fills it with the next page
    buffer_t compressed;
    bool is_shrinking;      // Snappy repaid its time on the last bytes that it was given
    size_t bytes_to_retest; // left to store as they are, if it did not
} page_writer_t;

page_writer_t page_writer_make(parquet_compression_t compression);
void page_writer_free(page_writer_t *self);

// Says that the next pages are unlike the last ones.
void page_writer_forget(page_writer_t *self);

// Appends `body` as a page, and empties it. Returns the page's uncompressed size, with its header.
size_t page_writer_flush(page_writer_t *self, parquet_page_type_t type, parquet_encoding_t encoding,
                         size_t entry_count, buffer_t *out);
