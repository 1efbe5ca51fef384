// expr/text/picture.h: the number formats of to_number and to_char, such as 'S$9,990.00'.
#pragma once
#include "expr/text/digits.h"

typedef struct {
    // In order, where absent parts are 0 or empty. A sign is S, M (for MI) or P (for PR).
    char leading_sign;
    bool has_leading_dollar;
    span_t whole; // 9 for a digit that may be left out, 0 for one that may not, and commas
    bool has_point;
    int scale;
    char trailing_sign;
    int precision;
} picture_t;

// Returns NULL, or the subclass of INVALID_FORMAT that Spark has for the fault.
MUST_USE const char *picture_compile(picture_t *self, arena_t *arena, span_t format);

// False if `text` does not match. The precision must fit a decimal.
MUST_USE bool picture_parse(const picture_t *self, span_t text, int128_t *unscaled);

// Digits become # signs if there are too many on either side of the point.
void picture_print(const picture_t *self, const digits_t *number, buffer_t *out);
