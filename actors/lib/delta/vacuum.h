// delta/vacuum.h: finds the files in a table's folder that no version within the retention needs.
#pragma once
#include "base/arena.h"
#include "base/buffer.h"
#include "base/err.h"

#include <sys/types.h>

typedef struct {
    dev_t device;
    ino_t inode;
    const char *path; // from the table's folder
    int64_t size_bytes;
    bool is_needed;
} delta_stray_t;

// A zeroed value is empty.
typedef struct {
    buffer_t files; // of delta_stray_t, by path
    arena_t arena;
} delta_strays_t;

// Lists the Parquet files and deletion vectors that were written before `cutoff_ms`, and that no
// version from then on, or from version `needed` on, has or names. It goes into no link, no hidden
// folder but _change_data, and no other table. Free the result even if this fails.
MUST_USE bool delta_strays_find(delta_strays_t *self, const char *table, int64_t cutoff_ms,
                                int64_t needed, err_t *err);
void delta_strays_free(delta_strays_t *self);

// Leaves only those that `other` has too.
void delta_strays_intersect(delta_strays_t *self, const delta_strays_t *other);

MUST_USE bool delta_strays_remove(const delta_strays_t *self, const char *table, err_t *err);
