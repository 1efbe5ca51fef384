// expr/functions/bitwise.c: the bitwise operators and shifts.
#include "expr/node.h"

KERNEL_BUILD(combine)
{
    int64_t left = call_scalar(call, 0, row).integer, right = call_scalar(call, 1, row).integer;
    int64_t result = call->variant == '&'   ? left & right
                     : call->variant == '|' ? left | right
                                            : left ^ right;
    builder_append_scalar(out, (scalar_t){.integer = result});
}

static bool bind_combine(binding_t *binding, err_t *err)
{
    if (!binding_operands(binding, err))
        return false;
    const type_t *type = binding_type(binding, 0);
    binding->type = type->kind == TYPE_VOID ? type_simple(TYPE_INT) : type;
    return type_is_integral(binding->type) ||
           binding_mismatch(binding, 0, "an integer, as must the other", err);
}

KERNEL_BUILD(invert)
{
    builder_append_scalar(out, (scalar_t){.integer = ~call_scalar(call, 0, row).integer});
}

enum { LEFT, RIGHT, RIGHT_UNSIGNED };

// As in Java, only the low bits of the distance count.
KERNEL_BUILD(shift)
{
    bool is_int = call->type->kind == TYPE_INT;
    int64_t value = call_scalar(call, 0, row).integer;
    int distance = call_int(call, 1, row) & (is_int ? 31 : 63);
    uint64_t bits = is_int ? (uint32_t)value : (uint64_t)value;
    bits = call->variant == LEFT ? bits << distance : bits >> distance;
    builder_append_scalar(
        out, (scalar_t){.integer = call->variant == RIGHT ? value >> distance : (int64_t)bits});
}

#define SHIFT(name, direction, help)                                                               \
    {                                                                                              \
        name, "base INT|BIGINT, n INT -> base", help, shift, .variant = (direction)                \
    }

const function_t functions_bitwise[] = {
    {"&", "a ANY, b ANY -> integer", "The bits set in both.", combine, .bind = bind_combine,
     .variant = '&'},
    {"|", "a ANY, b ANY -> integer", "The bits set in either.", combine, .bind = bind_combine,
     .variant = '|'},
    {"^", "a ANY, b ANY -> integer", "The bits set in just one.", combine, .bind = bind_combine,
     .variant = '^'},
    {"~", "expr INTEGRAL -> expr", "Every bit flipped.", .kernel = invert},
    SHIFT("shiftleft", LEFT, "The same as base << n."),
    SHIFT("shiftright", RIGHT, "The same as base >> n, which keeps the sign."),
    SHIFT("shiftrightunsigned", RIGHT_UNSIGNED, "The same as base >>> n, which shifts zeros in."),
    {0},
};
