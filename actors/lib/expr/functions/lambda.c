// expr/functions/lambda.c: the functions that run a lambda once on all the items of their lists.
#include "expr/functions/list.h"

enum { KEYS, VALUES };

// For each item, the row that it belongs to.
static const uint32_t *find_owners(call_t *call, const uint32_t *offsets)
{
    uint32_t *owners = arena_alloc(call->arena, offsets[call->length] * sizeof *owners);
    for (uint32_t row = 0; row < call->length; row++) {
        for (uint32_t at = offsets[row]; at < offsets[row + 1]; at++)
            owners[at] = row;
    }
    return owners;
}

bool list_apply(call_t *call, column_t *list, column_t *results)
{
    if (!list_argument(call, 0, list))
        return false;
    uint32_t count = list->offsets[call->length];
    const uint32_t *owners = find_owners(call, list->offsets);
    if (list->type->kind == TYPE_MAP)
        return call_lambda(call, 1, list->children->children, owners, count, results);
    uint32_t *places = arena_alloc(call->arena, count * sizeof *places);
    for (uint32_t at = 0; at < count; at++)
        places[at] = at - list->offsets[owners[at]];
    column_t parameters[] = {*list->children,
                             {.type = type_simple(TYPE_INT), .length = count, .values = places}};
    return call_lambda(call, 1, parameters, owners, count, results);
}

static bool bind_apply(binding_t *binding, err_t *err)
{
    const type_t *list = binding_type(binding, 0);
    if (list->kind == TYPE_MAP)
        return binding_lambda(
            binding, 1, (const type_t *[]){map_part_type(list, KEYS), map_part_type(list, VALUES)},
            2, 2, err);
    return binding_lambda(
        binding, 1, (const type_t *[]){list_item_type(list), type_simple(TYPE_INT)}, 1, 2, err);
}

static void transform(call_t *call)
{
    column_t list, results;
    if (list_apply(call, &list, &results))
        list_set_result(call, list.offsets, results);
}

static bool bind_transform(binding_t *binding, err_t *err)
{
    if (!bind_apply(binding, err))
        return false;
    binding->type = type_array(binding->arena, binding_type(binding, 1), true);
    return true;
}

// The variant is the part that changes.
static void transform_map(call_t *call)
{
    column_t map, parts[2];
    if (!list_apply(call, &map, &parts[call->variant]))
        return;
    parts[!call->variant] = map.children->children[!call->variant];
    list_set_struct_result(call, map.offsets, parts);
    if (call->variant == KEYS)
        map_check_keys(call);
}

static bool bind_transform_map(binding_t *binding, err_t *err)
{
    if (!bind_apply(binding, err))
        return false;
    const type_t *parts[2];
    parts[binding->variant] = binding_type(binding, 1);
    parts[!binding->variant] = map_part_type(binding_type(binding, 0), !binding->variant);
    return map_bind_result(binding, parts[KEYS], parts[VALUES], err);
}

static void filter(call_t *call)
{
    column_t list, verdicts, items;
    if (!list_apply(call, &list, &verdicts))
        return;
    uint32_t *kept = arena_alloc(call->arena, verdicts.length * sizeof *kept), count = 0;
    uint32_t *offsets = ARENA_NEW(call->arena, uint32_t, (size_t)call->length + 1);
    for (uint32_t row = 0; row < call->length; row++) {
        for (uint32_t at = list.offsets[row]; at < list.offsets[row + 1]; at++) {
            kept[count] = at;
            count += bits_get(verdicts.values, at) && !column_is_null(&verdicts, at);
        }
        offsets[row + 1] = count;
    }
    if (call_take(call, list.children, kept, count, &items))
        list_set_result(call, offsets, items);
}

static bool bind_filter(binding_t *binding, err_t *err)
{
    return bind_apply(binding, err) && binding_expect(binding, 1, type_simple(TYPE_BOOLEAN), err);
}

static void zip_with(call_t *call)
{
    const uint32_t *offsets;
    column_t pairs[2], results;
    if (list_zip(call, 2, &offsets, pairs) &&
        call_lambda(call, 2, pairs, find_owners(call, offsets), pairs->length, &results))
        list_set_result(call, offsets, results);
}

static bool bind_zip_with(binding_t *binding, err_t *err)
{
    const type_t *parameters[] = {list_item_type(binding_type(binding, 0)),
                                  list_item_type(binding_type(binding, 1))};
    if (!binding_lambda(binding, 2, parameters, 2, 2, err))
        return false;
    binding->type = type_array(binding->arena, binding_type(binding, 2), true);
    return true;
}

const function_t functions_lambda[] = {
    {"transform", "items ARRAY, f LAMBDA -> ARRAY",
     "Replaces each element with `x -> …`, or with `(x, i) -> …` where i counts from 0.",
     .kernel = transform, .bind = bind_transform},
    {"filter", "items ARRAY, f LAMBDA -> items",
     "Keeps the elements for which `x -> …` or `(x, i) -> …` is true.", .kernel = filter,
     .bind = bind_filter},
    {"zip_with", "a ARRAY, b ARRAY, f LAMBDA -> ARRAY",
     "Merges elements with `(x, y) -> …`; nulls pad the shorter array.", .kernel = zip_with,
     .bind = bind_zip_with},
    {"transform_keys", "entries MAP, f LAMBDA -> MAP", "Replaces each key with `(k, v) -> …`.",
     .kernel = transform_map, .bind = bind_transform_map, .variant = KEYS},
    {"transform_values", "entries MAP, f LAMBDA -> MAP", "Replaces each value with `(k, v) -> …`.",
     .kernel = transform_map, .bind = bind_transform_map, .variant = VALUES},
    {"map_filter", "entries MAP, f LAMBDA -> entries",
     "Keeps the entries for which `(k, v) -> …` is true.", .kernel = filter, .bind = bind_filter},
    {0},
};
