// column/text.h: scalars to and from text, as Spark's CAST reads and prints them.
#pragma once
#include "column/scalar.h"
#include "column/zone.h"

// Reads all of `text` as a value of `type`, which is not nested. A timestamp that names no zone is
// in `zone`. Strings and binaries borrow `text`. False if it is no such value, or out of range.
MUST_USE bool text_parse(const type_t *type, span_t text, const zone_t *zone, scalar_t *value);

// As text_parse, but false where CAST would drop or make up something: for a decimal that needs
// rounding, a float that overflows or has Java's suffix, a date without its day or with a time of
// day, and a zone where the type has no place for one.
MUST_USE bool text_parse_exact(const type_t *type, span_t text, const zone_t *zone,
                               scalar_t *value);

// Appends the value as CAST(value AS STRING) gives it. Floats read back exactly.
void text_print(const type_t *type, scalar_t value, const zone_t *zone, buffer_t *out);
