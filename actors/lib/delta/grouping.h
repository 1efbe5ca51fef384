// delta/grouping.h: sorts the rows of several chunks into partitions.
#pragma once
#include "column/column.h"
#include "delta/table.h"

// Partition N has the entries from starts[N] up to starts[N + 1], in the order of the input.
// It may have none.
typedef struct {
    uint32_t partition_count;
    const uint32_t *starts;
    const uint32_t *chunks, *rows; // of each entry
} grouping_t;

// The chunks are rows of the table, which has partition columns. An empty string or binary goes
// with the nulls. The result lives in `arena`.
grouping_t grouping_sort(arena_t *arena, const delta_shape_t *shape, const column_t *chunks,
                         size_t chunk_count);
