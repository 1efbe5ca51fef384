// expr/text/decimal_format.h: lays numbers out as Java's DecimalFormat does in the US locale.
#pragma once
#include "expr/text/digits.h"

typedef struct {
    span_t prefix, suffix; // as written, with their quotes
} decimal_affixes_t;

typedef struct {
    decimal_affixes_t positive, negative;
    bool has_negative; // if not, a negative number is a minus sign and the positive form
    int whole_min, places_min, places_max, group_size;
    bool always_shows_point;
    int shift; // powers of ten: 2 for per cent, and 3 for per mille
} decimal_format_t;

// Reads a pattern such as '#,##0.00;(#)', and borrows it. False if it is malformed or has an
// exponent.
MUST_USE bool decimal_format_compile(decimal_format_t *self, span_t pattern);

void decimal_format_print(const decimal_format_t *self, const type_t *type, scalar_t value,
                          buffer_t *out);
