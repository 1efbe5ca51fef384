// format/parquet/write/encoding.h: the encodings that store values without a dictionary.
#pragma once
#include "format/parquet/spec.h"
#include "format/parquet/write/values.h"

// Starts zeroed.
typedef struct {
    buffer_t prefix_sizes, sizes, suffixes;
} encoding_memory_t;

void encoding_memory_free(encoding_memory_t *self);

// Appends `values` as PLAIN, or else at least one of them in a DELTA encoding that suits their
// type.
void encoding_print(parquet_encoding_t encoding, const slice_t *values, encoding_memory_t *memory,
                    buffer_t *out);
