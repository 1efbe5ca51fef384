// expr/functions/comparison.c: = < <= > >= <=>, BETWEEN and IN.
#include "column/value.h"
#include "expr/mask.h"
#include "expr/node.h"

// Every comparison is `=` or `<`, perhaps with its operands swapped and its result negated.
enum { LESS = 1, SWAPPED = 2, NEGATED = 4, NULL_SAFE = 8 };

// Tests every row, null or not, with no branch.
#define SWEEP(name, type, test)                                                                    \
    ALWAYS_INLINE bool name##_steps(const type *left, size_t left_step, const type *right,         \
                                    size_t right_step, uint8_t *restrict bits, size_t length)      \
    {                                                                                              \
        size_t row = 0;                                                                            \
        for (; row + 8 <= length; row += 8) {                                                      \
            unsigned byte = 0;                                                                     \
            _Pragma("GCC unroll 8") for (size_t i = row + 8; i-- > row;) byte =                    \
                byte * 2 + test(left[i * left_step], right[i * right_step]);                       \
            bits[row / 8] = (uint8_t)byte;                                                         \
        }                                                                                          \
        for (; row < length; row++)                                                                \
            bits[row / 8] |=                                                                       \
                (uint8_t)(test(left[row * left_step], right[row * right_step]) << row % 8);        \
        return true;                                                                               \
    }                                                                                              \
    static void name(call_operand_t left, call_operand_t right, uint8_t *bits, size_t length)      \
    {                                                                                              \
        CALL_WITH_STEPS(name##_steps, left, right, bits, length);                                  \
    }

#define IS_EQUAL(a, b) ((a) == (b))
#define IS_LESS(a, b) ((a) < (b))
// NaN equals itself, and is above every number.
#define IS_REAL_EQUAL(a, b) (((a) == (b)) | (__builtin_isnan(a) && __builtin_isnan(b)))
#define IS_REAL_LESS(a, b) (!((a) >= (b)) & !__builtin_isnan(a))

#define SWEEPS(name, type, equal, less)                                                            \
    SWEEP(name##_equal, type, equal) SWEEP(name##_less, type, less)
SWEEPS(bytes, int8_t, IS_EQUAL, IS_LESS)
SWEEPS(shorts, int16_t, IS_EQUAL, IS_LESS)
SWEEPS(ints, int32_t, IS_EQUAL, IS_LESS)
SWEEPS(longs, int64_t, IS_EQUAL, IS_LESS)
SWEEPS(decimals, int128_t, IS_EQUAL, IS_LESS)
SWEEPS(floats, float, IS_REAL_EQUAL, IS_REAL_LESS)
SWEEPS(doubles, double, IS_REAL_EQUAL, IS_REAL_LESS)

typedef void sweep_t(call_operand_t left, call_operand_t right, uint8_t *bits, size_t length);

static sweep_t *sweep_for(const type_t *type, bool is_less)
{
    static sweep_t *const by_width[][2] = {[1] = {bytes_equal, bytes_less},
                                           [2] = {shorts_equal, shorts_less},
                                           [4] = {ints_equal, ints_less},
                                           [8] = {longs_equal, longs_less},
                                           [16] = {decimals_equal, decimals_less}};
    static sweep_t *const reals[][2] = {{floats_equal, floats_less}, {doubles_equal, doubles_less}};
    return type_is_real(type) ? reals[type->kind == TYPE_DOUBLE][is_less]
                              : by_width[type_width(type)][is_less];
}

static void test_rows(call_t *call, uint32_t left, uint32_t right, bool is_less, uint8_t *bits)
{
    const type_t *type = call_type(call, 0);
    if (type_width(type) > 0) {
        sweep_for(type, is_less)(call_operand(call, left), call_operand(call, right), bits,
                                 call->length);
    } else if (type_is_bytes(type) && !is_less) {
        CALL_EACH_ROW (call, row) {
            span_t a = call_bytes(call, left, row), b = call_bytes(call, right, row);
            if (a.size == b.size &&
                (a.size == 0 || (*a.data == *b.data && memcmp(a.data, b.data, a.size) == 0)))
                bits_set(bits, row);
        }
    } else {
        CALL_EACH_ROW (call, row) {
            int order = value_compare(&call->arguments[left], row, &call->arguments[right], row);
            bits[row / 8] |= (uint8_t)((is_less ? order < 0 : order == 0) << row % 8);
        }
    }
}

static void compare(call_t *call)
{
    uint64_t *words = call_new_values(call);
    bool is_swapped = call->variant & SWAPPED;
    test_rows(call, is_swapped, !is_swapped, call->variant & LESS, (uint8_t *)words);
    for (size_t i = 0; (call->variant & NEGATED) && i < mask_words(call->length); i++)
        words[i] = ~words[i];
    if (!(call->variant & NULL_SAFE))
        return;
    const uint64_t *left = mask_valid(call->arena, &call->arguments[0]);
    const uint64_t *right = mask_valid(call->arena, &call->arguments[1]);
    for (size_t i = 0; i < mask_words(call->length); i++)
        words[i] = (words[i] & left[i] & right[i]) | ~(left[i] | right[i]);
}

// Casts all arguments to one type that has an order.
static bool make_comparable(binding_t *binding, err_t *err)
{
    const type_t *type = binding_type(binding, 0);
    for (uint32_t i = 1; type && i < binding->count; i++)
        type = coerce_comparable(binding->arena, type, binding_type(binding, i));
    if (!type)
        return binding_unify(binding, 0, 1, err) != NULL; // which says what is wrong
    for (uint32_t i = 0; i < binding->count; i++) {
        if (!binding_cast(binding, i, type, err))
            return false;
    }
    return binding_check_orderable(binding, 0, err);
}

static bool bind_compare(binding_t *binding, err_t *err)
{
    if (!binding_operands(binding, err) || !make_comparable(binding, err))
        return false;
    binding->flags |= type_is_nested(binding_type(binding, 0)) ? 0 : FUNCTION_CHEAP;
    return true;
}

// ---- IN ----

typedef struct {
    uint64_t hash;
    const column_t *value; // NULL in a free slot
} slot_t;

typedef struct {
    slot_t *slots;
    int shift; // from a hash to its first slot
    bool has_null;
} set_t;

// Such values have a hash of their own, so that equal hashes settle it.
static bool is_one_word(const type_t *type)
{
    return !type_is_real(type) && (type_width(type) == 4 || type_width(type) == 8);
}

ALWAYS_INLINE slot_t *find_slot(const set_t *set, const column_t *flat, uint32_t row, bool is_word,
                                uint64_t *hash)
{
    if (!is_word)
        *hash = value_hash(flat, row, 0);
    else
        *hash = 0x9E3779B97F4A7C15 * (type_width(flat->type) == 4
                                          ? ((const uint32_t *)flat->values)[row]
                                          : ((const uint64_t *)flat->values)[row]);
    for (uint64_t at = *hash >> set->shift;; at = (at + 1) & UINT64_MAX >> set->shift) {
        slot_t *slot = &set->slots[at];
        if (!slot->value ||
            (slot->hash == *hash && (is_word || value_equal(slot->value, 0, flat, row))))
            return slot;
    }
}

KERNEL_BOOLEAN(in_set)
{
    const set_t *set = call->state;
    uint32_t at = row;
    const column_t *flat = call_resolve(call, 0, &at);
    bool is_found = find_slot(set, flat, at, call->variant, &(uint64_t){0})->value != NULL;
    if (set->has_null && !is_found)
        call_null(call, row);
    return is_found;
}

static void in_list(call_t *call)
{
    column_t value, item;
    if (!call_evaluate(call, 0, NULL, &value))
        return;
    uint8_t *found = call_new_values(call);
    uint8_t *open = (uint8_t *)mask_valid(call->arena, &value);
    mask_drop_nulls((uint64_t *)(void *)call->validity, &value);
    for (uint32_t i = 1; i < call->count && call_evaluate(call, i, open, &item); i++) {
        for (uint32_t row = 0; row < call->length; row++) {
            if (!bits_get(open, row))
                continue;
            if (column_is_null(&item, row)) {
                call_null(call, row);
            } else if (value_equal(&value, row, &item, row)) {
                bits_set(found, row);
                bits_set(call->validity, row);
                bits_clear(open, row);
            }
        }
    }
}

static bool bind_in(binding_t *binding, err_t *err)
{
    if (!make_comparable(binding, err))
        return false;
    for (uint32_t i = 1; i < binding->count; i++) {
        if (!expr_as_constant(binding->arguments[i]))
            return true;
    }
    set_t *set = ARENA_NEW(binding->arena, set_t, 1);
    set->shift = __builtin_clzll(binding->count) - 2; // at most a quarter full
    set->slots = ARENA_NEW(binding->arena, slot_t, (UINT64_MAX >> set->shift) + 1);
    binding->variant = is_one_word(binding_type(binding, 0));
    for (uint32_t i = 1; i < binding->count; i++) {
        const column_t *item = expr_as_constant(binding->arguments[i]);
        uint64_t hash;
        if (column_is_null(item, 0)) {
            set->has_null = true;
            continue;
        }
        slot_t *slot = find_slot(set, item, 0, binding->variant, &hash);
        *slot = (slot_t){hash, item};
    }
    binding->count = 1;
    binding->state = set;
    binding->kernel = in_set;
    binding->flags = binding->variant ? FUNCTION_CHEAP : 0;
    return true;
}

#define COMPARISON(names, how, help)                                                               \
    {                                                                                              \
        names, "a ANY, b ANY -> BOOLEAN", help, compare,                                           \
            .bind = bind_compare, .flags = (how)&NULL_SAFE ? FUNCTION_SEES_NULLS : 0,              \
            .variant = (how)                                                                       \
    }

const function_t functions_comparison[] = {
    COMPARISON("=", 0, "Whether a equals b; also written `==`, and negated `!=` or `<>`."),
    COMPARISON("<", LESS, "Whether a is less than b."),
    COMPARISON("<=", LESS | SWAPPED | NEGATED, "Whether a is at most b."),
    COMPARISON(">", LESS | SWAPPED, "Whether a is greater than b."),
    COMPARISON(">=", LESS | NEGATED, "Whether a is at least b."),
    COMPARISON("<=> equal_null", NULL_SAFE, "Whether a equals b, or both are null; never null."),
    {"between", "expr ANY, low ANY, high ANY -> BOOLEAN",
     "The same as `expr BETWEEN low AND high`, ends included.",
     .rewrite = "expr >= low AND expr <= high"},
    {"in", "expr ANY, value ANY, more ANY... -> BOOLEAN",
     "The same as `expr IN (value, …)`: null if none is equal and one is null.", in_list,
     .bind = bind_in, .flags = FUNCTION_LAZY},
    {0},
};
