// format/parquet/read/pages.h: reads the pages of a column chunk into levels and stored values.
#pragma once
#include "format/parquet/read/layout.h"
#include "format/parquet/read/stored.h"
#include "store/store.h"

// Serves one chunk after another, with the same memory. A zeroed one is ready for use.
typedef struct {
    // The levels of the last chunk, a byte each. A kind whose highest level is 0 is not filled in.
    size_t level_count;
    buffer_t repetitions, definitions;

    stored_t dictionary; // of the last chunk; has no data until its page has been read

    buffer_t chunk, page, numbers;
    arena_t dictionary_arena;
} pages_t;

// `values` has room for every entry of the chunk, which lies within the file.
MUST_USE bool pages_read(pages_t *self, store_reader_t *file, const metadata_chunk_t *chunk,
                         const layout_t *leaf, stored_t *values, err_t *err);
void pages_free(pages_t *self);
