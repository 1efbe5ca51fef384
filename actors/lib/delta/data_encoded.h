// delta/data_encoded.h: what delta_encode hands to delta_files_append.
#pragma once
#include "delta/data.h"

typedef struct {
    json_t *partition_values; // as in an add action
    parquet_group_t *group;
} delta_piece_t;

struct delta_encoded {
    buffer_t pieces; // of delta_piece_t, one for each partition that has rows
};
