// column/scalar.c: orders single values.
#include "column/scalar.h"

#include <math.h>

#define ORDER(left, right) (((left) > (right)) - ((left) < (right)))

int scalar_compare(const type_t *type, scalar_t left, scalar_t right)
{
    switch (type->kind) {
    case TYPE_FLOAT:
    case TYPE_DOUBLE:
        if (isnan(left.real) || isnan(right.real))
            return (isnan(left.real) != 0) - (isnan(right.real) != 0);
        return ORDER(left.real, right.real);
    case TYPE_DECIMAL:
        return ORDER(left.decimal, right.decimal);
    case TYPE_STRING:
    case TYPE_BINARY: {
        size_t shared = MIN_OF(left.bytes.size, right.bytes.size);
        int order = shared > 0 ? memcmp(left.bytes.data, right.bytes.data, shared) : 0;
        return order != 0 ? order : ORDER(left.bytes.size, right.bytes.size);
    }
    default:
        return ORDER(left.integer, right.integer);
    }
}
