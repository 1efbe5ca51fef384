// query/excerpt.h: the first rows of a run of chunks, copied to be shown.
#pragma once
#include "column/builder.h"

// Set `limit`, and zero the rest.
typedef struct {
    uint32_t limit;
    builder_t *rows; // NULL until a chunk has been added
    bool has_more;   // rows were left out
} excerpt_t;

// All chunks have one schema, which must outlive the excerpt.
void excerpt_add(excerpt_t *self, const column_t *chunk);

// Valid until the excerpt next changes. `schema` serves if nothing was added.
column_t excerpt_view(excerpt_t *self, const type_t *schema, arena_t *arena);

// Leaves it empty, with its limit.
void excerpt_clear(excerpt_t *self);
