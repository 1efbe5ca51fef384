// delta/parsed_stats.h: file statistics that a checkpoint holds only as the column `stats_parsed`.
#pragma once
#include "format/parquet/reader.h"

// `actions` are the flat adds and removes of that row group. Gives the adds that lack `stats` the
// JSON text of their `stats_parsed`, in `arena`.
MUST_USE bool delta_parsed_stats_fill(const parquet_reader_t *checkpoint, size_t group,
                                      arena_t *arena, column_t *actions, err_t *err);
