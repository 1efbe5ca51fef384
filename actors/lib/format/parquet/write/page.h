// format/parquet/write/page.h: frames v1 pages, and compresses those that repay it.
//
// Snappy costs more than all the encodings together, so it is used only as far as it is needed to
// keep a row group no larger than the usual recipe, PLAIN and Snappy, would make it. What a better
// encoding saves on one column is credit, which later pages spend on being stored as they are.
#pragma once
#include "format/codec.h"
#include "format/parquet/spec.h"
#include "format/parquet/writer.h"

enum { PAGE_SAMPLE_BYTES = 8 * KIB };

typedef struct {
    parquet_codec_t codec;
    compressor_t *compressor;
    buffer_t body; // the caller fills it with the next page
    buffer_t compressed;
    double share;           // of their size that Snappy last left of bytes like these
    size_t bytes_to_retest; // for which that figure is trusted
    double credit_bytes;    // the caller adds to it, and clears it for each row group
} page_writer_t;

page_writer_t page_writer_make(parquet_compression_t compression);
void page_writer_free(page_writer_t *self);

// Says that the next pages are unlike the last ones.
void page_writer_forget(page_writer_t *self);

// Says what size Snappy would make of `body`, and empties it.
size_t page_writer_try_snappy(page_writer_t *self);

// Appends `body` as a page, and empties it. Returns the page's uncompressed size, with its header.
size_t page_writer_flush(page_writer_t *self, parquet_page_type_t type, parquet_encoding_t encoding,
                         size_t entry_count, buffer_t *out);
