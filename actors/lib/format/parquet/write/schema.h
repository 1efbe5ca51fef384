// format/parquet/write/schema.h: how weir's types are spelt in a Parquet schema.
#pragma once
#include "column/type.h"
#include "format/parquet/write/thrift.h"

typedef struct {
    const type_t *type;
    size_t depth;
    span_t path; // `depth` names, as the items of a Thrift list
} schema_leaf_t;

// For a type that is not nested.
parquet_type_t schema_physical_type(const type_t *type);

// Appends a schema_leaf_t for each leaf, depth first. Their paths live in `arena`.
void schema_list_leaves(const type_t *schema, arena_t *arena, buffer_t *leaves);

// Prints the list of SchemaElement as field `id`.
void schema_put_elements(const type_t *schema, const int32_t *ids, thrift_out_t *file, int id);
