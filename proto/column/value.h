// column/value.h: orders and hashes values of any type and encoding, as Spark groups and sorts.
//
// Null equals null and comes first, at every level. NaN equals NaN and comes last, and -0.0 equals
// 0.0. The two columns have the same type but for the names of fields. Maps go entry by entry.
#pragma once
#include "column/column.h"

// Negative, zero or positive.
int value_compare(const column_t *left, uint32_t left_row, const column_t *right,
                  uint32_t right_row);

static inline bool value_equal(const column_t *left, uint32_t left_row, const column_t *right,
                               uint32_t right_row)
{
    return value_compare(left, left_row, right, right_row) == 0;
}

// Equal values hash alike, given the same seed. To hash several, make each result the next seed.
uint64_t value_hash(const column_t *column, uint32_t row, uint64_t seed);
