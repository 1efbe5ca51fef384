// column/interval.h: the fields of intervals, and intervals to and from text.
#pragma once
#include "column/type.h"

// "YEAR" to "SECOND".
const char *interval_field_name(interval_field_t field);
// The months or microseconds in one of the field.
int64_t interval_field_size(interval_field_t field);

// Reads "1 02:03", or "INTERVAL '1 02:03' DAY TO MINUTE", in just the fields of `type`.
MUST_USE bool interval_parse(const type_t *type, span_t text, int64_t *value);
// Appends the longer of those forms.
void interval_print(const type_t *type, int64_t value, buffer_t *out);
// Appends "DAY" or "DAY TO MINUTE".
void interval_print_fields(const type_t *type, buffer_t *out);
