// format/parquet/read/assemble.h: puts the chunks of a row group together as nested columns.
#pragma once
#include "column/column.h"
#include "format/parquet/read/layout.h"
#include "store/store.h"

typedef struct {
    store_reader_t *file;
    const layout_t *root;
    const metadata_chunk_t *chunks; // one per leaf, each within the file
    int64_t row_count;
    metadata_julian_t julian;
    bool is_compact; // see parquet_reader_read_compact
} assemble_group_t;

// Reads the fields that `wanted` names and the file has, in the file's own types. The file's
// schema fits `wanted`.
MUST_USE bool assemble_rows(const assemble_group_t *group, const type_t *wanted, arena_t *arena,
                            column_t *rows, err_t *err);
