// format/parquet/read/stored.h: decodes the values of pages, as they are stored: in their physical
// type, and without the nulls.
#pragma once
#include "base/buffer.h"
#include "format/parquet/read/budget.h"
#include "format/parquet/read/metadata.h"

typedef struct {
    parquet_type_t physical;
    size_t width;    // bytes per value: 1 for a boolean, 0 for a byte array
    size_t count;    // so far
    size_t capacity; // values
    char *data;
    uint32_t *offsets;     // of byte arrays
    size_t capacity_bytes; // of byte arrays
    arena_t *arena;
    budget_t *budget;
    uint32_t *indices; // if not NULL, takes the place of the values: see stored_keep_indices
} stored_t;

// Makes room for `capacity` values of a leaf.
MUST_USE bool stored_init(stored_t *self, const metadata_element_t *leaf, size_t capacity,
                          arena_t *arena, budget_t *budget, err_t *err);

// Has values that come as indices into the dictionary stay so, unless a page has another encoding.
MUST_USE bool stored_keep_indices(stored_t *self, err_t *err);

// Appends the `count` values of one page, for which there is room. `dictionary` may be NULL.
MUST_USE bool stored_decode(stored_t *self, parquet_encoding_t encoding, input_t *in, size_t count,
                            const stored_t *dictionary, buffer_t *scratch, err_t *err);
