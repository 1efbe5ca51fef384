// delta/deletions.h: deletion vectors, which list the rows of a data file that no longer count.
#pragma once
#include "base/err.h"
#include "column/column.h"

typedef struct delta_deletions delta_deletions_t;

// Appends the path of a vector that is not inline, given its storageType and pathOrInlineDv.
MUST_USE bool delta_deletions_path(const char *table, char storage, span_t name, buffer_t *path,
                                   err_t *err);

// Loads the vector that a row of a flat `deletionVector` column describes, which is not null.
MUST_USE delta_deletions_t *delta_deletions_load(const char *table, const column_t *vectors,
                                                 uint32_t row, err_t *err);
void delta_deletions_destroy(delta_deletions_t **self_p);

// Makes `self` remove what it does not mark, of a file's `row_count`, and all that `also` does, if
// that is not NULL.
void delta_deletions_invert(delta_deletions_t *self, int64_t row_count,
                            const delta_deletions_t *also);

// `self` may be NULL.
bool delta_deletions_has(const delta_deletions_t *self, int64_t row);

// Those of `rows` that are left, given that they start at row `first` of their file.
column_t delta_deletions_apply(const delta_deletions_t *self, arena_t *arena, const column_t *rows,
                               int64_t first);
