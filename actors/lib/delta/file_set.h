// delta/file_set.h: a set of logical files, each a path with its deletion vector. A zeroed set is
// empty and ready for use.
#pragma once
#include "column/column.h"

typedef struct {
    uint128_t *slots; // hashes of the files; 0 marks a free slot
    size_t capacity;
    size_t count;
    buffer_t key;
} delta_file_set_t;

// Both take a row of a flat column of adds or removes. Inserting tells whether the file was new.
bool delta_file_set_insert(delta_file_set_t *self, const column_t *files, uint32_t row);
bool delta_file_set_contains(delta_file_set_t *self, const column_t *files, uint32_t row);

void delta_file_set_free(delta_file_set_t *self);
