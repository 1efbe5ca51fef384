// expr/functions/struct.c: makes structs, and arrays of them.
#include "expr/functions/list.h"

static void make_struct(call_t *call)
{
    call->result =
        (column_t){.type = call->type, .length = call->length, .children = call->arguments};
}

// The name that an argument is written with, or NULL.
static const char *written_name(const binding_t *binding, uint32_t index)
{
    const ast_t *node = binding->node ? binding->node->arguments.items[index] : NULL;
    if (!node)
        return NULL;
    if (node->kind == AST_NAME || node->kind == AST_FIELD || node->kind == AST_ALIAS)
        return arena_strdup(binding->arena, node->name);
    const ast_t *key = node->kind == AST_INDEX ? node->arguments.items[1] : NULL;
    if (key && key->kind == AST_LITERAL && key->type->kind == TYPE_STRING)
        return arena_copy(binding->arena, key->value.bytes.data, key->value.bytes.size);
    return NULL;
}

static bool bind_struct(binding_t *binding, err_t *err)
{
    (void)err;
    field_t *fields = ARENA_NEW(binding->arena, field_t, binding->count);
    for (uint32_t i = 0; i < binding->count; i++) {
        const char *name = written_name(binding, i);
        fields[i] = (field_t){name ? name : arena_printf(binding->arena, "col%u", i + 1),
                              binding_type(binding, i), true};
    }
    binding->type = type_struct(binding->arena, fields, binding->count);
    return true;
}

static bool bind_named_struct(binding_t *binding, err_t *err)
{
    if (binding->count % 2 != 0)
        return binding_fail(binding, err, "WRONG_NUM_ARGS.WITHOUT_SUGGESTION",
                            "the last name has no value");
    uint32_t count = binding->count / 2;
    field_t *fields = ARENA_NEW(binding->arena, field_t, count);
    for (uint32_t i = 0; i < count; i++) {
        scalar_t name;
        if (binding_type(binding, 2 * i)->kind != TYPE_STRING ||
            !binding_constant(binding, 2 * i, &name))
            return binding_fail(binding, err,
                                "DATATYPE_MISMATCH.CREATE_NAMED_STRUCT_WITHOUT_FOLDABLE_STRING",
                                "argument %u is a name, so must be a constant string", 2 * i + 1);
        binding->arguments[i] = binding->arguments[2 * i + 1];
        fields[i] = (field_t){arena_copy(binding->arena, name.bytes.data, name.bytes.size),
                              binding_type(binding, i), true};
    }
    binding->count = count;
    binding->type = type_struct(binding->arena, fields, count);
    return true;
}

static void zip(call_t *call)
{
    const uint32_t *offsets;
    column_t *fields = ARENA_NEW(call->arena, column_t, call->count);
    if (list_zip(call, call->count, &offsets, fields))
        list_set_struct_result(call, offsets, fields);
}

static bool bind_zip(binding_t *binding, err_t *err)
{
    (void)err;
    field_t *fields = ARENA_NEW(binding->arena, field_t, binding->count);
    for (uint32_t i = 0; i < binding->count; i++) {
        const char *name = written_name(binding, i);
        fields[i] = (field_t){name ? name : arena_printf(binding->arena, "%u", i),
                              list_item_type(binding_type(binding, i)), true};
    }
    binding->type =
        type_array(binding->arena, type_struct(binding->arena, fields, binding->count), true);
    return true;
}

const function_t functions_struct[] = {
    {"struct", "fields ANY... -> STRUCT",
     "A struct whose fields are named as its arguments are: `struct(a, b + 1 AS c, t.*)`.",
     .kernel = make_struct, .bind = bind_struct, .flags = FUNCTION_SEES_NULLS | FUNCTION_CHEAP},
    {"named_struct", "names_and_values ANY... -> STRUCT",
     "A struct of name, value, name, value and so on.", .kernel = make_struct,
     .bind = bind_named_struct, .flags = FUNCTION_SEES_NULLS | FUNCTION_CHEAP},
    {"arrays_zip", "arrays ARRAY... -> ARRAY",
     "Structs of the elements at each position; nulls pad the shorter arrays.", .kernel = zip,
     .bind = bind_zip},
    {0},
};
