// column/ddl.h: types as Spark SQL spells them.
#pragma once
#include "base/err.h"
#include "column/type.h"

// Reads "id BIGINT NOT NULL, `unit price` DECIMAL(9,2), tags ARRAY<STRING>", or the same inside
// STRUCT<...>. Names must differ in more than letter case.
MUST_USE const type_t *ddl_parse_schema(arena_t *arena, span_t text, err_t *err);
MUST_USE const type_t *ddl_parse_type(arena_t *arena, span_t text, err_t *err);
// Reads the type that `text` starts with, and leaves `text` as the rest.
MUST_USE const type_t *ddl_take_type(arena_t *arena, span_t *text, err_t *err);

// Append what the functions above read back, though arrays and maps come back able to hold nulls.
void ddl_print_schema(const type_t *schema, buffer_t *out);
void ddl_print_type(const type_t *type, buffer_t *out);

// What ddl_print_type appends, for messages.
const char *ddl_type_string(arena_t *arena, const type_t *type);
// Spark's simpleString, as in "array<struct<a:int,b:decimal(9,2)>>".
const char *ddl_simple_string(arena_t *arena, const type_t *type);

// ERR_CONFIG, naming the column, if the schema has a type that only expressions have.
MUST_USE bool ddl_check_storable(const type_t *schema, err_t *err);
