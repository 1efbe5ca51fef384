// delta/statistics.h: the `stats` of an add action, by which readers skip files.
//
// A bound that is given always holds; where none can be given safely, both are left out.
#pragma once
#include "base/document.h"
#include "format/parquet/writer.h"

// Which columns of a table's data files get statistics.
typedef struct {
    const type_t *schema;
    size_t leaf_count;
    const bool *is_covered; // for each leaf, in the order of parquet_footer_statistics
} statistics_plan_t;

// Goes by delta.dataSkippingStatsColumns, or else delta.dataSkippingNumIndexedCols. The result
// borrows from `arena` and `schema`.
statistics_plan_t statistics_plan(arena_t *arena, const type_t *schema, const json_t *properties);

// Appends the JSON text for one file.
void statistics_print(const statistics_plan_t *plan, const parquet_footer_t *footer, buffer_t *out);
