// column/scalar.h: one value of a type that is not nested. The type travels beside it.
#pragma once
#include "column/type.h"

typedef union {
    int64_t integer;  // booleans (0 or 1), the integer types, dates and timestamps
    double real;      // floats and doubles
    int128_t decimal; // unscaled
    span_t bytes;     // strings and binaries; borrowed
} scalar_t;

// Negative, zero or positive, in Spark's order: bytes unsigned, and NaN above all numbers.
int scalar_compare(const type_t *type, scalar_t left, scalar_t right);
