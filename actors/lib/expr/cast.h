// expr/cast.h: the kernels of CAST between types that are not nested, and to strings.
#pragma once
#include "expr/kernel.h"

// For two types that Spark casts between. `*is_cheap` tells whether it is a plain loop.
kernel_t *cast_kernel(const type_t *from, const type_t *to, bool *is_cheap);

// Appends a value of any type as CAST(value AS STRING) gives it, or "null".
void cast_print(const column_t *column, uint32_t row, const zone_t *zone, buffer_t *out);
