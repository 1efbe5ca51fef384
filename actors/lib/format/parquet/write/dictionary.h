// format/parquet/write/dictionary.h: numbers the distinct values of a column chunk.
#pragma once
#include "format/parquet/write/values.h"

// Few enough for 16-bit indices, and for a table that stays in the processor's cache.
enum { DICTIONARY_ENTRIES_MAX = UINT16_MAX };

// Starts zeroed, and keeps its memory from one column to the next.
typedef struct {
    slice_builder_t entries;
    buffer_t indices; // a uint16_t for each value

    buffer_t slots; // a uint16_t each: 0 if free, else an entry's index + 1
    unsigned slot_bits;
    size_t slots_useful; // more would cost more to clear than they save
    size_t longest_bytes;
    size_t bytes_max;
    buffer_t scratch;
} dictionary_t;

void dictionary_free(dictionary_t *self);

// Estimates from a small sample how many of the values are distinct.
size_t dictionary_estimate(dictionary_t *self, const values_t *values);

// Fills `entries` and `indices`. Gives up once the entries are too many or take over `bytes_max`.
MUST_USE bool dictionary_build(dictionary_t *self, const values_t *values, size_t expected_count,
                               size_t bytes_max);
