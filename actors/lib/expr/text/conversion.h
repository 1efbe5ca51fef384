// expr/text/conversion.h: one % conversion of Java's Formatter, such as %2$,10.3f.
#pragma once
#include "column/scalar.h"

enum { CONVERSION_WIDTH_MAX = 1000 * 1000 }; // also of a precision

typedef struct {
    int argument; // from 1, or -1 if not given
    span_t flags;
    int width, precision; // or -1
    char letter;          // in lower case
    bool is_upper;
} conversion_t;

// Reads what follows a %, and drops it from `*format`. Returns NULL, or what is wrong.
MUST_USE const char *conversion_parse(conversion_t *self, span_t *format);

bool conversion_has_flag(const conversion_t *self, char flag);

// `type` is NULL for a null. False if the conversion is not for this type.
MUST_USE bool conversion_print(const conversion_t *self, const type_t *type, scalar_t value,
                               buffer_t *out);
