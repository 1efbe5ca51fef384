// delta/mapping.h: column mapping for writers: the names and ids that fields have in data files.
//
// A `mapping` is the JSON schema of a table that maps its columns, or NULL for any other table.
#pragma once
#include "base/document.h"
#include "base/err.h"
#include "column/type.h"

#define DELTA_MAPPING_MODE "delta.columnMapping.mode"

// Refuses an unknown mode, and a schema in which a field lacks its physical name or its id.
MUST_USE bool delta_mapping_check(const json_t *schema, const json_t *properties, err_t *err);

// If the properties turn mapping on, gives each new field a name and an id, and raises maxColumnId.
void delta_mapping_assign(json_t *schema, json_t *properties);

// The physical name of a column. Here and below, a field that `mapping` lacks keeps its name.
const char *delta_mapping_name(const json_t *mapping, const char *column);

typedef struct {
    const type_t *schema;
    const int32_t *ids; // as parquet_footer_set_ids takes them, or NULL
    size_t id_count;
} delta_physical_t;

// The result borrows from all three arguments.
delta_physical_t delta_mapping_apply(arena_t *arena, const json_t *mapping, const type_t *schema);

// Whether both store the fields of `schema` alike.
bool delta_mapping_agrees(const json_t *mapping, const json_t *other, const type_t *schema);
