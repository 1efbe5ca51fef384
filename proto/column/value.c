// column/value.c: orders and hashes values of any type.
#include "column/value.h"

#include <math.h>
#include <xxhash.h>

static int compare_lists(const column_t *left, uint32_t left_row, const column_t *right,
                         uint32_t right_row)
{
    uint32_t left_at = left->offsets[left_row], left_end = left->offsets[left_row + 1];
    uint32_t right_at = right->offsets[right_row], right_end = right->offsets[right_row + 1];
    for (; left_at < left_end && right_at < right_end; left_at++, right_at++) {
        int order = value_compare(left->children, left_at, right->children, right_at);
        if (order != 0)
            return order;
    }
    return (left_at < left_end) - (right_at < right_end);
}

int value_compare(const column_t *left, uint32_t left_row, const column_t *right,
                  uint32_t right_row)
{
    left = column_resolve(left, &left_row);
    right = column_resolve(right, &right_row);
    bool is_left_null = column_is_null(left, left_row);
    bool is_right_null = column_is_null(right, right_row);
    if (is_left_null || is_right_null)
        return is_right_null - is_left_null;
    if (!type_is_nested(left->type))
        return scalar_compare(left->type, column_get(left, left_row), column_get(right, right_row));
    if (type_is_list(left->type))
        return compare_lists(left, left_row, right, right_row);
    int order = 0;
    for (uint32_t i = 0; order == 0 && i < left->type->field_count; i++)
        order = value_compare(&left->children[i], left_row, &right->children[i], right_row);
    return order;
}

static uint64_t hash_scalar(const type_t *type, scalar_t value, uint64_t seed)
{
    if (type_is_bytes(type))
        return XXH3_64bits_withSeed(value.bytes.data, value.bytes.size, seed);
    if (type_is_real(type))
        value.real = isnan(value.real) ? NAN : value.real + 0.0; // -0.0 + 0.0 is 0.0
    return XXH3_64bits_withSeed(&value, MAX_OF(type_width(type), sizeof value.integer), seed);
}

uint64_t value_hash(const column_t *column, uint32_t row, uint64_t seed)
{
    column = column_resolve(column, &row);
    if (column_is_null(column, row))
        return XXH3_64bits_withSeed("", 0, ~seed);
    if (!type_is_nested(column->type))
        return hash_scalar(column->type, column_get(column, row), seed);
    if (type_is_list(column->type)) {
        for (uint32_t at = column->offsets[row]; at < column->offsets[row + 1]; at++)
            seed = value_hash(column->children, at, seed);
        return XXH3_64bits_withSeed("", 0, seed);
    }
    for (uint32_t i = 0; i < column->type->field_count; i++)
        seed = value_hash(&column->children[i], row, seed);
    return seed;
}
