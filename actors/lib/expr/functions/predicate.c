// expr/functions/predicate.c: tests for nulls and NaNs, and raising errors on purpose.
#include "expr/function.h"

#include <math.h>

static void is_not_null(call_t *call)
{
    uint8_t *bits = call_new_values(call);
    const column_t *argument = &call->arguments[0];
    if (argument->encoding == COLUMN_FLAT && argument->validity)
        memcpy(bits, argument->validity, bits_bytes(call->length));
    else
        bits_fill(bits, 0, call->length, !column_is_null(argument, 0));
}

KERNEL_BOOLEAN(is_nan)
{
    return !call_is_null(call, 0, row) && isnan(call_double(call, 0, row));
}

KERNEL(int8_t, raise_error)
{
    span_t message = call_is_null(call, 0, row) ? (span_t){"null", 4} : call_bytes(call, 0, row);
    return call_fail(call, row, "USER_RAISED_EXCEPTION", "%.*s", (int)message.size, message.data);
}

static bool bind_typeof(binding_t *binding, err_t *err)
{
    (void)err;
    const char *name = ddl_simple_string(binding->arena, binding_type(binding, 0));
    binding->replacement =
        expr_literal(binding->arena, binding->type, (scalar_t){.bytes = {name, strlen(name)}});
    return true;
}

const function_t functions_predicate[] = {
    {"isnull", "expr ANY -> BOOLEAN", "Whether expr is null.", .rewrite = "NOT isnotnull(expr)"},
    {"isnotnull", "expr ANY -> BOOLEAN", "Whether expr is not null.", .kernel = is_not_null,
     .flags = FUNCTION_SEES_NULLS | FUNCTION_CHEAP},
    {"isnan", "expr DOUBLE -> BOOLEAN", "Whether expr is NaN; false for null.", .kernel = is_nan,
     .flags = FUNCTION_SEES_NULLS},
    {"typeof", "expr ANY -> STRING", "The name of expr's type.", .bind = bind_typeof},
    {"raise_error", "message STRING -> VOID", "Fails with the message.", .kernel = raise_error,
     .flags = FUNCTION_SEES_NULLS},
    {0},
};
