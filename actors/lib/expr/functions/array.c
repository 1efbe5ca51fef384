// expr/functions/array.c: makes arrays, and arrays out of other arrays.
#include "expr/functions/list.h"

KERNEL_PICK(array, "i")
{
    for (uint32_t i = 0; i < call->count; i++)
        picks_add(out, picks_item(out, i, row));
}

static bool bind_array(binding_t *binding, err_t *err)
{
    const type_t *element =
        binding->count > 0 ? binding_unify(binding, 0, 1, err) : type_simple(TYPE_VOID);
    binding->type = element ? type_array(binding->arena, element, true) : NULL;
    return element;
}

KERNEL_PICK(repeat, "i-")
{
    if (call_is_null(call, 1, row))
        call_null(call, row);
    else
        picks_add_copies(out, row, picks_item(out, 0, row), MAX_OF(call_int(call, 1, row), 0));
}

static bool bind_repeat(binding_t *binding, err_t *err)
{
    (void)err;
    binding->type = type_array(binding->arena, binding_type(binding, 0), true);
    return true;
}

// Puts `item` before the element at `place`, which may lie outside the list. Nulls fill the gap.
static void insert_at(picks_t *out, uint32_t row, call_list_t list, int64_t place, uint32_t item)
{
    uint32_t before = (uint32_t)MIN_OF(MAX_OF(place, 0), list.count);
    picks_add_run(out, list.first, before);
    if (place > list.count)
        picks_add_copies(out, row, COLUMN_NO_ROW, (uint64_t)place - list.count);
    picks_add(out, item);
    if (place < 0)
        picks_add_copies(out, row, COLUMN_NO_ROW, (uint64_t)-place);
    picks_add_run(out, list.first + before, list.count - before);
}

KERNEL_PICK(insert, "l-i")
{
    call_list_t list = picks_list(out, 0, row);
    int64_t position = call_int(call, 1, row);
    if (call_is_null(call, 0, row) || call_is_null(call, 1, row))
        call_null(call, row);
    else if (position == 0)
        call_raise(call, row, "INVALID_INDEX_OF_ZERO",
                   "positions start at 1, or at -1 for the last");
    else
        insert_at(out, row, list, position > 0 ? position - 1 : list.count + position + 1,
                  picks_item(out, 2, row));
}

KERNEL_PICK(compact, "l")
{
    call_list_t list = picks_list(out, 0, row);
    LIST_EACH (at, list) {
        if (!column_is_null(list.items, at))
            picks_add(out, at);
    }
}

KERNEL_PICK(slice, "l--")
{
    call_list_t list = picks_list(out, 0, row);
    int64_t start = call_int(call, 1, row), length = call_int(call, 2, row);
    int64_t first = start > 0 ? start - 1 : list.count + start;
    if (start == 0)
        call_raise(call, row, "INVALID_PARAMETER_VALUE.START",
                   "start is 0, but positions start at 1, or at -1 for the last");
    else if (length < 0)
        call_raise(call, row, "INVALID_PARAMETER_VALUE.LENGTH", "the length %s is negative",
                   call_show(call, 2, row));
    else if (first >= 0 && first < list.count)
        picks_add_run(out, list.first + (uint32_t)first,
                      (uint32_t)MIN_OF(length, list.count - first));
}

KERNEL_PICK(reverse, "l")
{
    call_list_t list = picks_list(out, 0, row);
    for (uint32_t left = list.count; left > 0; left--)
        picks_add(out, list.first + left - 1);
}

KERNEL_PICK(concat, "l")
{
    for (uint32_t i = 0; i < call->count; i++) {
        call_list_t list = picks_list(out, i, row);
        picks_add_run(out, list.first, list.count);
    }
}

void list_concat(call_t *call)
{
    concat(call);
}

static bool bind_concat(binding_t *binding, err_t *err)
{
    binding->type = binding_unify(binding, 0, 1, err);
    return binding->type;
}

static void flatten(call_t *call)
{
    CALL_EACH_ROW (call, row) {
        if (list_has_null(call_list(call, 0, row)))
            call_null(call, row);
    }
    column_t outer;
    if (!list_argument(call, 0, &outer))
        return;
    uint32_t *offsets = ARENA_NEW(call->arena, uint32_t, (size_t)call->length + 1);
    for (uint32_t row = 0; row <= call->length; row++)
        offsets[row] = outer.children->offsets[outer.offsets[row]];
    list_set_result(call, offsets, *outer.children->children);
}

static bool bind_flatten(binding_t *binding, err_t *err)
{
    binding->type = list_item_type(binding_type(binding, 0));
    return binding->type->kind == TYPE_ARRAY ||
           binding_mismatch(binding, 0, "an array of arrays", err);
}

const function_t functions_array[] = {
    {"array", "elements ANY... -> ARRAY", "An array of the elements, in their common type.",
     .kernel = array, .bind = bind_array, .flags = FUNCTION_SEES_NULLS},
    {"array_repeat", "element ANY, count INT -> ARRAY", "An array of count copies of element.",
     .kernel = repeat, .bind = bind_repeat, .flags = FUNCTION_SEES_NULLS},
    {"array_insert", "items ARRAY, pos INT, element ANY -> items",
     "Puts element at pos, from 1 or back from -1, and fills any gap with nulls.", .kernel = insert,
     .bind = list_bind_element, .flags = FUNCTION_SEES_NULLS},
    {"array_append", "items ARRAY, element ANY -> ARRAY", "Adds element at the end.",
     .rewrite = "array_insert(items, -1, element)"},
    {"array_prepend", "items ARRAY, element ANY -> ARRAY", "Adds element at the start.",
     .rewrite = "array_insert(items, 1, element)"},
    {"array_compact", "items ARRAY -> items", "Leaves out the nulls.", .kernel = compact},
    {"slice", "items ARRAY, start INT, length INT -> items",
     "Up to length elements from start, which counts from 1 or back from -1.", .kernel = slice,
     .flags = FUNCTION_LIST_VIEWS},
    {"reverse", "items ARRAY -> items", "The elements in the opposite order.", .kernel = reverse},
    {"concat", "items ARRAY, more ARRAY... -> ARRAY", "Joins arrays end to end.",
     .kernel = list_concat, .bind = bind_concat},
    {"flatten", "arrays ARRAY -> ARRAY", "Joins an array of arrays; null if one of them is.",
     .kernel = flatten, .bind = bind_flatten},
    {0},
};
