// expr/text/arguments.c: what the binding and running of several text functions have in common.
#include "expr/text/arguments.h"

bool arguments_need_constant(const binding_t *binding, uint32_t index, err_t *err)
{
    return index >= binding->count || expr_as_constant(binding->arguments[index]) ||
           binding_fail(binding, err, "DATATYPE_MISMATCH.NON_FOLDABLE_INPUT",
                        "argument %u must be a constant", index + 1);
}

static void release_buffer(void *buffer)
{
    buffer_free(buffer);
}

buffer_t *arguments_new_buffer(arena_t *arena)
{
    buffer_t *buffer = ARENA_NEW(arena, buffer_t, 1);
    arena_defer(arena, release_buffer, buffer);
    buffer_reserve(buffer, 1);
    return buffer;
}
