// format/parquet/read/logical.h: what a leaf's annotation means: its type, and its values in it.
#pragma once
#include "column/type.h"
#include "format/parquet/read/stored.h"

static inline bool logical_is_annotated(const metadata_element_t *element)
{
    return element->logical != PARQUET_LOGICAL_NONE || element->converted != PARQUET_CONVERTED_NONE;
}

// Fails with the name of the annotation.
bool logical_refuse(const metadata_element_t *element, err_t *err);

MUST_USE const type_t *logical_type(arena_t *arena, const metadata_element_t *leaf, err_t *err);

// Turns stored values into those of `type`, the leaf's logical type, and checks that they are
// valid ones. Booleans stay a byte each.
MUST_USE bool logical_convert(stored_t *values, const metadata_element_t *leaf, const type_t *type,
                              metadata_julian_t julian, err_t *err);
