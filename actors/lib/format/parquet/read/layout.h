// format/parquet/read/layout.h: a file's schema as our types, and where each field's values are.
//
// Each entry of a column chunk has a repetition level and a definition level. It begins a row of a
// node above that chunk if it repeats no deeper than the node's `repetition` and is defined at
// least to its `exists`; that row is null unless it is also defined to `defined`.
#pragma once
#include "column/type.h"
#include "format/parquet/read/metadata.h"

typedef struct layout layout_t;
struct layout {
    const type_t *type;
    const layout_t *children; // one per field of `type`
    uint8_t repetition, exists, defined;
    // Of a leaf alone:
    const metadata_element_t *element;
    uint32_t chunk; // its place among the chunks of a row group
};

// The result borrows from `arena` and `metadata`. Refuses a type that weir lacks by name.
MUST_USE bool layout_build(arena_t *arena, const metadata_t *metadata, layout_t *root,
                           uint32_t *leaf_count, err_t *err);
