// tests/unit/random_rows.h: seeded random rows of a schema that has every kind of type.
#pragma once
#include "column/builder.h"
#include "column/ddl.h"
#include "unit.h"

static inline const type_t *random_rows_schema(arena_t *arena)
{
    static const char text[] =
        "yes BOOLEAN, tiny TINYINT, small SMALLINT, n INT, big BIGINT, f FLOAT, d DOUBLE, "
        "price DECIMAL(30,4), day DATE, at TIMESTAMP, local TIMESTAMP_NTZ, `a b` STRING, raw "
        "BINARY, "
        "inner STRUCT<x: INT, y: ARRAY<STRUCT<z: STRING>>>, pairs MAP<STRING, ARRAY<BOOLEAN>>";
    err_t err;
    const type_t *schema = ddl_parse_schema(arena, (span_t){text, sizeof text - 1}, &err);
    assert_non_null(schema);
    return schema;
}

// `null_percent` of the values are null, at every level that allows it.
static inline void random_rows_append(builder_t *builder, uint32_t null_percent, uint64_t *seed)
{
    const type_t *type = builder->type;
    if (!type_is_nested(type)) {
        static const char letters[] = "the quick brown fox jumps over the lazy dog, and again";
        scalar_t value = {.integer = (int8_t)unit_random(seed)};
        if (type->kind == TYPE_BOOLEAN)
            value.integer &= 1;
        else if (type->kind == TYPE_DECIMAL)
            value.decimal = (int128_t)unit_random(seed) * 1000;
        else if (type->kind == TYPE_FLOAT || type->kind == TYPE_DOUBLE)
            value.real = unit_below(seed, 1000) / 8.0;
        else if (type_is_bytes(type))
            value.bytes = (span_t){letters + unit_below(seed, 8), unit_below(seed, 45)};
        builder_append_scalar(builder, value);
        return;
    }
    bool is_list = type_is_list(type);
    for (uint32_t n = is_list ? unit_below(seed, 4) : type->field_count, i = 0; i < n; i++) {
        builder_t *child = &builder->children[is_list ? 0 : i];
        if (!is_list)
            builder_pad(child, builder->length);
        if (type->fields[is_list ? 0 : i].nullable && unit_below(seed, 100) < null_percent)
            builder_append_nulls(child, 1);
        else
            random_rows_append(child, null_percent, seed);
    }
    if (is_list)
        builder_close_list(builder);
    else
        builder_close_struct(builder);
}

static inline bool random_rows_equal(const column_t *left, uint32_t left_row, const column_t *right,
                                     uint32_t right_row)
{
    left = column_resolve(left, &left_row);
    right = column_resolve(right, &right_row);
    if (column_is_null(left, left_row) || column_is_null(right, right_row))
        return column_is_null(left, left_row) == column_is_null(right, right_row);
    const type_t *type = left->type;
    if (!type_is_nested(type))
        return scalar_compare(type, column_get(left, left_row), column_get(right, right_row)) == 0;
    bool is_equal = true;
    if (type->kind == TYPE_STRUCT) {
        for (uint32_t i = 0; i < type->field_count; i++)
            is_equal &=
                random_rows_equal(&left->children[i], left_row, &right->children[i], right_row);
        return is_equal;
    }
    uint32_t size = left->offsets[left_row + 1] - left->offsets[left_row];
    is_equal = size == right->offsets[right_row + 1] - right->offsets[right_row];
    for (uint32_t i = 0; is_equal && i < size; i++)
        is_equal = random_rows_equal(left->children, left->offsets[left_row] + i, right->children,
                                     right->offsets[right_row] + i);
    return is_equal;
}
