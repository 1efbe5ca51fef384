// delta/partition.h: partition values, and the folders that are named after them.
#pragma once
#include "column/column.h"
#include "delta/table.h"

// The table's columns that data files hold: all but the partition columns.
const type_t *partition_stored_schema(arena_t *arena, const delta_shape_t *shape);

// The partitionValues of one row of the table, which the caller owns. ERR_REFUSED for a value that
// would not read back as it is.
MUST_USE json_t *partition_values(const delta_shape_t *shape, const column_t *rows, uint32_t row,
                                  err_t *err);

// Appends the folders of a partition, as in "day=2024-01-31/city=a%3Ab c/". None is hidden or too
// long for a store; a name that would be is cut short, since readers go by the log.
void partition_print_folder(const delta_shape_t *shape, const json_t *values, buffer_t *out);

// Appends a path as an add action spells it, which is as a URI.
void partition_print_uri(const char *path, buffer_t *out);
