// format/parquet/read/compact.h: reads Thrift's compact protocol.
//
// A struct is read with `for (compact_field_t field = {0}; compact_next(in, &field);)`, whose body
// takes or skips each value. A value of the wrong type, or out of range, fails the input.
#pragma once
#include "format/parquet/read/input.h"
#include "format/parquet/spec.h"

typedef struct {
    int16_t id;
    thrift_type_t type;
} compact_field_t;

// False at the end of the struct, or after a failure.
bool compact_next(input_t *in, compact_field_t *field);
void compact_skip(input_t *in, compact_field_t field);

bool compact_boolean(input_t *in, compact_field_t field);
// From 0 to `max`: of the numbers that a reader needs, none is negative.
int64_t compact_integer(input_t *in, compact_field_t field, int64_t max);
span_t compact_binary(input_t *in, compact_field_t field);
// Begins a struct, and gives the value to start its loop with.
compact_field_t compact_struct(input_t *in, compact_field_t field);
// Begins a list of structs, and gives their number, which is at most the bytes left.
size_t compact_structs(input_t *in, compact_field_t field);

static inline int32_t compact_int32(input_t *in, compact_field_t field)
{
    return (int32_t)compact_integer(in, field, INT32_MAX);
}
