// format/parquet/writer.h: rows to the bytes of a Parquet file. No I/O.
//
// A file is PARQUET_MAGIC, row groups, and a footer. A row group's bytes do not depend on where
// they land, so many threads can encode groups for one file.
#pragma once
#include "column/column.h"

#define PARQUET_MAGIC "PAR1"

typedef enum { PARQUET_UNCOMPRESSED, PARQUET_SNAPPY, PARQUET_ZSTD } parquet_compression_t;

// Of one column that is not nested. Leaves are numbered depth first through the schema.
typedef struct {
    int64_t null_count; // includes the rows where a struct above it is null
    bool has_nan;
    bool has_bounds;   // false if there is no value but nulls and NaNs
    scalar_t min, max; // exact, NaNs aside; strings are owned by whatever gave these statistics
} parquet_statistics_t;

typedef struct parquet_encoder parquet_encoder_t;
typedef struct parquet_group parquet_group_t;
typedef struct parquet_footer parquet_footer_t;

// Scratch memory for one thread, good for any schema.
parquet_encoder_t *parquet_encoder_new(parquet_compression_t compression);
void parquet_encoder_destroy(parquet_encoder_t **self_p);

// Encodes the rows of all the chunks, in order, as one row group. The chunks have the shape of
// `schema`, whose names and nullability are the ones that count; the caller has checked that no
// field is null where `schema` forbids it. The group borrows nothing.
parquet_group_t *parquet_encode(parquet_encoder_t *self, const type_t *schema,
                                const column_t *chunks, size_t chunk_count);
span_t parquet_group_bytes(const parquet_group_t *self);
void parquet_group_destroy(parquet_group_t **self_p);

// Gathers what the footer says of one file. `schema` must outlive it.
parquet_footer_t *parquet_footer_new(const type_t *schema);
void parquet_footer_destroy(parquet_footer_t **self_p);
// Gives the fields ids: one for each at any depth, before those inside it, or -1 for none. `ids`
// may be NULL, and must outlive the footer.
void parquet_footer_set_ids(parquet_footer_t *self, const int32_t *ids);
// Notes that the group's bytes come next in the file.
void parquet_footer_add(parquet_footer_t *self, const parquet_group_t *group);
// Appends all that follows the last group, the closing magic included.
void parquet_footer_print(const parquet_footer_t *self, buffer_t *out);
int64_t parquet_footer_row_count(const parquet_footer_t *self);
// Over all groups so far.
const parquet_statistics_t *parquet_footer_statistics(const parquet_footer_t *self, size_t leaf);
