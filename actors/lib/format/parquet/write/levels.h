// format/parquet/write/levels.h: repetition and definition levels, from the root down to a leaf.
//
// A node's levels cover all the chunks of a row group. They have an entry for each row of the
// node's columns, and one for each null or empty list above it.
#pragma once
#include "column/column.h"

enum { LEVEL_MAX = 2 * TYPE_DEPTH_MAX + 2 };

typedef struct {
    size_t count;
    const uint16_t *repetitions; // NULL outside lists
    const uint16_t *definitions; // NULL if all are `uniform_definition`
    uint16_t uniform_definition;
    uint16_t max_repetition, max_definition;
    uint16_t row_definition; // entries below this stand for no row of the node
} levels_t;

// One buffer for each level, so a node's levels last until its sibling's are made. Starts zeroed.
typedef struct {
    buffer_t repetitions[LEVEL_MAX + 1], definitions[LEVEL_MAX + 1];
    buffer_t valid;
} levels_memory_t;

void levels_memory_free(levels_memory_t *self);

// The levels once the nulls of an optional node are counted in. Its columns have any encoding.
levels_t levels_of_optional(const levels_t *parent, const column_t *chunks, size_t chunk_count,
                            levels_memory_t *memory);
// The levels of the elements of flat lists.
levels_t levels_of_elements(const levels_t *list, const column_t *chunks, size_t chunk_count,
                            levels_memory_t *memory);

// Where a page ends that starts at entry `first` and should hold about `*value_count` values, which
// becomes the true number. Pages end between rows.
size_t levels_page_end(const levels_t *self, size_t first, size_t *value_count);
// Appends the levels of a v1 page.
void levels_print(const levels_t *self, size_t first, size_t end, buffer_t *out);
