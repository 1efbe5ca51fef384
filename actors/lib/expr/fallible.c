// expr/fallible.c: tells the plain tests and copies, which no row can make fail, from all else.
#include "base/option.h"
#include "column/conform.h"
#include "expr/node.h"

#define SAFE_FUNCTIONS "=|<|<=|>|>=|<=>|in|and|or|not|isnotnull|current_timestamp|now|current_date"

static bool is_safe_cast(const type_t *from, const type_t *to)
{
    err_t ignored;
    return type_is_numeric(from) &&
           (to->kind == TYPE_DOUBLE || conform_check(from, to, CONFORM_REFUSE_EXTRA, &ignored));
}

static bool is_safe_call(const expr_t *call)
{
    if (expr_is_field(call))
        return true;
    if (strcmp(call->name, "cast") == 0)
        return is_safe_cast(call->arguments[0]->type, call->type);
    return option_find_choice(SAFE_FUNCTIONS, call->name).size > 0;
}

bool expr_can_fail(const expr_t *self)
{
    bool can_fail = self->kind == EXPR_CALL && !is_safe_call(self);
    for (uint32_t i = 0; !can_fail && i < self->count; i++)
        can_fail = expr_can_fail(self->arguments[i]);
    return can_fail;
}
