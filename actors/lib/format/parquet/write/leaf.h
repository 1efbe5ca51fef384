// format/parquet/write/leaf.h: encodes one leaf of a row group as a column chunk.
#pragma once
#include "format/parquet/write/group.h"
#include "format/parquet/write/levels.h"

// Scratch memory for one thread.
typedef struct leaf_writer leaf_writer_t;

leaf_writer_t *leaf_writer_new(parquet_compression_t compression);
void leaf_writer_destroy(leaf_writer_t **self_p);

// Adds the leaf's pages and their description to `group`.
void leaf_writer_run(leaf_writer_t *self, const type_t *type, const levels_t *levels,
                     const column_t *chunks, size_t chunk_count, parquet_group_t *group);
