// format/parquet/write/bounds.c: finds a column's least and greatest values, and prints them.
#include "format/parquet/write/bounds.h"
#include "format/parquet/write/schema.h"
#include "format/parquet/write/word.h"

#include <math.h>

void bounds_free(bounds_t *self)
{
    buffer_free(&self->min_bytes);
    buffer_free(&self->max_bytes);
}

static scalar_t keep(const type_t *type, scalar_t value, buffer_t *home)
{
    if (!type_is_bytes(type))
        return value;
    home->size = 0;
    buffer_append(home, value.bytes.data, value.bytes.size);
    return (scalar_t){.bytes = {buffer_text(home), home->size}};
}

void bounds_merge(bounds_t *self, const type_t *type, const parquet_statistics_t *other)
{
    parquet_statistics_t *own = &self->statistics;
    own->null_count += other->null_count;
    own->has_nan |= other->has_nan;
    if (!other->has_bounds)
        return;
    if (!own->has_bounds || scalar_compare(type, other->min, own->min) < 0)
        own->min = keep(type, other->min, &self->min_bytes);
    if (!own->has_bounds || scalar_compare(type, other->max, own->max) > 0)
        own->max = keep(type, other->max, &self->max_bytes);
    own->has_bounds = true;
}

// Defines a function that finds the bounds of numbers. A NaN fails every comparison, and so is
// passed over. Each half of the values has its own pair, so that the two run side by side.
#define DEFINE_BOUNDS(name, type, member, lowest, highest, is_nan)                                 \
    static parquet_statistics_t name(const slice_t *values)                                        \
    {                                                                                              \
        size_t half = (values->count + 1) / 2;                                                     \
        const type *front = (const void *)values->data, *back = front + values->count - half;      \
        type front_min = highest, back_min = highest, front_max = lowest, back_max = lowest;       \
        bool has_nan = false;                                                                      \
        for (size_t i = 0; i < half; i++) {                                                        \
            front_min = MIN_OF(front[i], front_min);                                               \
            front_max = MAX_OF(front[i], front_max);                                               \
            back_min = MIN_OF(back[i], back_min);                                                  \
            back_max = MAX_OF(back[i], back_max);                                                  \
            has_nan |= (is_nan);                                                                   \
        }                                                                                          \
        type min = MIN_OF(front_min, back_min), max = MAX_OF(front_max, back_max);                 \
        return (parquet_statistics_t){                                                             \
            .has_nan = has_nan, .has_bounds = min <= max, .min.member = min, .max.member = max};   \
    }

#define INT128_HIGHEST ((int128_t)(~(uint128_t)0 >> 1))

DEFINE_BOUNDS(of_booleans, int16_t, integer, 0, 1, false)
DEFINE_BOUNDS(of_ints, int32_t, integer, INT32_MIN, INT32_MAX, false)
DEFINE_BOUNDS(of_longs, int64_t, integer, INT64_MIN, INT64_MAX, false)
DEFINE_BOUNDS(of_decimals, int128_t, decimal, -INT128_HIGHEST, INT128_HIGHEST, false)
DEFINE_BOUNDS(of_floats, float, real, -INFINITY, INFINITY, isunordered(front[i], back[i]))
DEFINE_BOUNDS(of_doubles, double, real, -INFINITY, INFINITY, isunordered(front[i], back[i]))

// The eight bytes after the first `skipped`, as a number that sorts as they do.
ALWAYS_INLINE uint64_t sort_key(span_t value, size_t skipped)
{
    uint64_t mask = word_mask(MIN_OF(value.size - skipped, WORD_BYTES), 0);
    return __builtin_bswap64(word_load(value.data + skipped) & mask);
}

// The first value from `at` on that may lie outside the bounds. A value inside them starts with
// what the two share, and its next word nearly always settles the matter.
static size_t skip_inside(slice_t values, size_t at, span_t min, span_t max)
{
    size_t shared = word_shared_prefix(min.data, max.data, MIN_OF(min.size, max.size));
    uint64_t min_key = sort_key(min, shared), max_key = sort_key(max, shared);
    for (; at < values.count; at++) {
        span_t value = {values.data + values.offsets[at],
                        values.offsets[at + 1] - values.offsets[at]};
        if (value.size < shared || word_shared_prefix(value.data, min.data, shared) < shared)
            break;
        uint64_t key = sort_key(value, shared);
        if (key <= min_key || key >= max_key)
            break;
    }
    return at;
}

static void add_bytes(bounds_t *self, const type_t *type, const slice_t *values)
{
    // Starting with the last value spares sorted input a new bound at every step.
    scalar_t last = {.bytes = slice_get(values, values->count - 1)};
    bounds_merge(self, type, &(parquet_statistics_t){.has_bounds = true, .min = last, .max = last});
    parquet_statistics_t found = {
        .has_bounds = true, .min = self->statistics.min, .max = self->statistics.max};
    for (size_t at = 0;
         (at = skip_inside(*values, at, found.min.bytes, found.max.bytes)) < values->count; at++) {
        scalar_t value = {.bytes = slice_get(values, at)};
        if (scalar_compare(type, value, found.min) < 0)
            found.min = value;
        else if (scalar_compare(type, value, found.max) > 0)
            found.max = value;
    }
    bounds_merge(self, type, &found);
}

void bounds_add_values(bounds_t *self, const type_t *type, const slice_t *values)
{
    static parquet_statistics_t (*const finders[])(const slice_t *) = {
        [PARQUET_TYPE_BOOLEAN] = of_booleans, [PARQUET_TYPE_INT32] = of_ints,
        [PARQUET_TYPE_INT64] = of_longs,      [PARQUET_TYPE_FLOAT] = of_floats,
        [PARQUET_TYPE_DOUBLE] = of_doubles,   [PARQUET_TYPE_FIXED_LEN_BYTE_ARRAY] = of_decimals,
    };
    if (values->count == 0)
        return;
    if (type_is_bytes(type)) {
        add_bytes(self, type, values);
        return;
    }
    parquet_statistics_t found = finders[schema_physical_type(type)](values);
    if (type->kind == TYPE_DECIMAL && values->width < sizeof(int128_t)) {
        found.min = (scalar_t){.decimal = found.min.integer};
        found.max = (scalar_t){.decimal = found.max.integer};
    }
    bounds_merge(self, type, &found);
}

typedef struct {
    char bytes[BOUNDS_PRINTED_BYTES_MAX];
    size_t size;
    bool is_exact;
} printed_t;

static printed_t print_exactly(const void *bytes, size_t size_bytes)
{
    printed_t printed = {.size = size_bytes, .is_exact = true};
    memcpy(printed.bytes, bytes, size_bytes);
    return printed;
}

static bool is_continuation(char byte)
{
    return (byte & 0xC0) == 0x80;
}

// Whether adding one to the last of `size` bytes gives a valid value.
static bool can_raise(const char *bytes, size_t size, bool is_text)
{
    uint8_t last = (uint8_t)bytes[size - 1];
    if (!is_text)
        return last < 0xFF;
    return !is_continuation(bytes[size]) && last != 0x7F && last != 0xBF;
}

// A long maximum is cut short and raised. If no byte can be raised, the result is empty.
static printed_t print_bytes(span_t value, bool is_text, bool is_max)
{
    if (value.size <= BOUNDS_PRINTED_BYTES_MAX)
        return print_exactly(value.data, value.size);
    size_t size = BOUNDS_PRINTED_BYTES_MAX;
    while (size > 0 && (is_max ? !can_raise(value.data, size, is_text)
                               : is_text && is_continuation(value.data[size])))
        size--;
    printed_t printed = print_exactly(value.data, size);
    printed.is_exact = false;
    if (is_max && size > 0)
        printed.bytes[size - 1] = (char)((uint8_t)printed.bytes[size - 1] + 1);
    return printed;
}

static printed_t print_bound(const type_t *type, scalar_t value, bool is_max)
{
    int64_t integer = type->kind == TYPE_DECIMAL ? (int64_t)value.decimal : value.integer;
    double real = value.real != 0 ? value.real : is_max ? 0.0 : -0.0;
    switch (schema_physical_type(type)) {
    case PARQUET_TYPE_BOOLEAN:
        return print_exactly(&integer, 1);
    case PARQUET_TYPE_INT32:
        return print_exactly(&integer, sizeof(int32_t));
    case PARQUET_TYPE_INT64:
        return print_exactly(&integer, sizeof integer);
    case PARQUET_TYPE_FLOAT:
        return print_exactly(&(float){(float)real}, sizeof(float));
    case PARQUET_TYPE_DOUBLE:
        return print_exactly(&real, sizeof real);
    case PARQUET_TYPE_BYTE_ARRAY:
        return print_bytes(value.bytes, type->kind == TYPE_STRING, is_max);
    default: {
        uint64_t big_endian[] = {__builtin_bswap64((uint64_t)(value.decimal >> 64)),
                                 __builtin_bswap64((uint64_t)value.decimal)};
        return print_exactly(big_endian, sizeof big_endian);
    }
    }
}

void bounds_put(const parquet_statistics_t *self, const type_t *type, thrift_out_t *parent, int id)
{
    thrift_out_t statistics = thrift_put_struct(parent, id);
    thrift_put_i64(&statistics, 3, self->null_count);
    // Spark and DuckDB sort NaN above all numbers, so bounds that left it out would hide its rows.
    if (self->has_bounds && !self->has_nan) {
        printed_t min = print_bound(type, self->min, false);
        printed_t max = print_bound(type, self->max, true);
        if (max.is_exact || max.size > 0) {
            thrift_put_binary(&statistics, 5, (span_t){max.bytes, max.size});
            thrift_put_binary(&statistics, 6, (span_t){min.bytes, min.size});
            thrift_put_bool(&statistics, 7, max.is_exact);
            thrift_put_bool(&statistics, 8, min.is_exact);
        }
    }
    thrift_put_stop(&statistics);
}
