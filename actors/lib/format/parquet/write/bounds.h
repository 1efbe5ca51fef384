// format/parquet/write/bounds.h: the least and greatest of a column's values.
#pragma once
#include "format/parquet/write/thrift.h"
#include "format/parquet/write/values.h"
#include "format/parquet/writer.h"

// Statistics that own their strings. Starts zeroed.
typedef struct {
    parquet_statistics_t statistics;
    buffer_t min_bytes, max_bytes;
} bounds_t;

// A footer holds no more of a string than this.
enum { BOUNDS_PRINTED_BYTES_MAX = 128 };

void bounds_free(bounds_t *self);
void bounds_add_values(bounds_t *self, const type_t *type, const slice_t *values);
void bounds_merge(bounds_t *self, const type_t *type, const parquet_statistics_t *other);

// Prints a Statistics struct as field `id`.
void bounds_put(const parquet_statistics_t *self, const type_t *type, thrift_out_t *parent, int id);
