// sink/delta/merge_writer.h: the new files of one kind that a merge writes.
#pragma once
#include "column/builder.h"
#include "delta/data.h"

// Fill in the first part; the rest starts zeroed.
typedef struct {
    const char *table;
    const char *folder; // within the table: empty, or ending in '/'
    const delta_shape_t *shape;
    parquet_compression_t compression;
    size_t target_bytes;
    json_t *actions; // borrowed; gets an add for each finished file, with its path from the table

    delta_files_t *files;
    builder_t *held; // rows that are too few for a row group of their own
    parquet_encoder_t *encoder;
} merge_writer_t;

// Rows on their way there. It borrows the chunks.
typedef struct {
    const column_t *chunks;
    size_t count;
    delta_encoded_t *encoded;
} merge_piece_t;

// The heavy part, for any thread.
MUST_USE bool merge_piece_encode(merge_piece_t *self, const delta_shape_t *shape,
                                 parquet_encoder_t *encoder, err_t *err);

MUST_USE bool merge_writer_add(merge_writer_t *self, const merge_piece_t *piece, err_t *err);
// Finishes the open files durably. More rows may follow, in new ones.
MUST_USE bool merge_writer_finish(merge_writer_t *self, err_t *err);
// Removes the files that are not finished.
void merge_writer_free(merge_writer_t *self);
