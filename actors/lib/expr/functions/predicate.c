// expr/functions/predicate.c: AND, OR and NOT, tests for nulls and NaNs, and assertions.
#include "expr/function.h"
#include "expr/mask.h"

#include <math.h>

static void is_not_null(call_t *call)
{
    column_t argument;
    if (call_evaluate(call, 0, NULL, &argument))
        call->result =
            (column_t){.length = call->length, .values = mask_valid(call->arena, &argument)};
}

static void logical_not(call_t *call)
{
    call->result = (column_t){.length = call->length,
                              .values = mask_where(call->arena, &call->arguments[0], false)};
}

// The variant is the value that settles it: false for AND, and true for OR.
static void connect(call_t *call)
{
    bool decisive = call->variant;
    column_t left, right;
    if (!call_evaluate(call, 0, NULL, &left))
        return;
    uint64_t *settled = mask_where(call->arena, &left, decisive),
             *open = mask_all(call->arena, call->length);
    size_t word_count = mask_words(call->length);
    for (size_t i = 0; i < word_count; i++)
        open[i] &= ~settled[i];
    if (!call_evaluate(call, 1, (uint8_t *)open, &right))
        return;
    const uint64_t *settles = mask_where(call->arena, &right, decisive);
    uint64_t *values = call_new_raw_values(call), *validity = (uint64_t *)(void *)call->validity;
    mask_drop_nulls(validity, &left);
    mask_drop_nulls(validity, &right);
    for (size_t i = 0; i < word_count; i++) {
        settled[i] |= settles[i];
        validity[i] |= settled[i];
        values[i] = decisive ? settled[i] : ~settled[i];
    }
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

static bool bind_assert(binding_t *binding, err_t *err)
{
    const char *condition =
        binding->node ? expr_default_name(binding->arena, binding->node->arguments.items[0])
                      : "the condition";
    const char *text = arena_printf(binding->arena, "'%s' is not true!", condition);
    binding->arguments[binding->count++] = expr_literal(binding->arena, type_simple(TYPE_STRING),
                                                        (scalar_t){.bytes = {text, strlen(text)}});
    return binding_forward(binding, "assert_true", err);
}

const function_t functions_predicate[] = {
    {"and", "a BOOLEAN, b BOOLEAN -> BOOLEAN",
     "False if either is false, or else null if either is null. b is evaluated only where a is not "
     "false.",
     connect, .flags = FUNCTION_LAZY | FUNCTION_CHEAP, .variant = false},
    {"or", "a BOOLEAN, b BOOLEAN -> BOOLEAN",
     "True if either is true, or else null if either is null. b is evaluated only where a is not "
     "true.",
     connect, .flags = FUNCTION_LAZY | FUNCTION_CHEAP, .variant = true},
    {"not", "expr BOOLEAN -> BOOLEAN", "The opposite of expr.", logical_not,
     .flags = FUNCTION_CHEAP},
    {"isnull", "expr ANY -> BOOLEAN", "Whether expr is null.", .rewrite = "NOT isnotnull(expr)"},
    {"isnotnull", "expr ANY -> BOOLEAN", "Whether expr is not null.", .kernel = is_not_null,
     .flags = FUNCTION_LAZY | FUNCTION_CHEAP},
    {"isnan", "expr DOUBLE -> BOOLEAN", "Whether expr is NaN; false for null.", .kernel = is_nan,
     .flags = FUNCTION_SEES_NULLS},
    {"typeof", "expr ANY -> STRING", "The name of expr's type.", .bind = bind_typeof},
    {"raise_error", "message STRING -> VOID", "Fails with the message.", .kernel = raise_error,
     .flags = FUNCTION_SEES_NULLS},
    {"assert_true", "condition BOOLEAN, message STRING -> VOID",
     "Null if the condition is true; otherwise fails with the message.",
     .rewrite = "if(condition, NULL, raise_error(message))"},
    {"assert_true", "condition BOOLEAN -> VOID",
     "The same, with a message that quotes the condition.", .bind = bind_assert},
    {0},
};
