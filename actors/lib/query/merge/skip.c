// query/merge/skip.c: looks for a value of each key between the bounds of a file.
#include "query/merge/skip.h"
#include "column/text.h"

enum { MILLISECOND_US = 1000 };

typedef struct {
    scalar_t *items; // sorted, with no nulls; NULL until they are first needed
    size_t count;
} values_t;

struct merge_skip {
    arena_t *arena;
    const merge_rule_t *rule;
    const column_t *keys;
    const type_t *physical;
    const zone_t *zone;
    values_t *values; // for each key
};

merge_skip_t *merge_skip_new(arena_t *arena, const merge_match_t *match, const type_t *physical,
                             const zone_t *zone)
{
    const column_t *keys = merge_match_keys(match);
    merge_skip_t self = {arena, merge_match_rule(match),
                         keys,  physical,
                         zone,  ARENA_NEW(arena, values_t, keys->type->field_count)};
    return arena_copy(arena, &self, sizeof self);
}

static int compare(const void *left, const void *right, void *type)
{
    return scalar_compare(type, *(const scalar_t *)left, *(const scalar_t *)right);
}

static values_t sorted_values(merge_skip_t *self, uint32_t key)
{
    values_t *values = &self->values[key];
    if (values->items)
        return *values;
    const column_t *column = &self->keys->children[key];
    values->items = ARENA_NEW(self->arena, scalar_t, column->length + 1);
    for (uint32_t row = 0; row < column->length; row++) {
        if (!column_is_null(column, row))
            values->items[values->count++] = column_get(column, row);
    }
    qsort_r(values->items, values->count, sizeof(scalar_t), compare, (void *)column->type);
    return *values;
}

static bool has_value_between(merge_skip_t *self, uint32_t key, scalar_t min, scalar_t max)
{
    const type_t *type = self->keys->children[key].type;
    values_t values = sorted_values(self, key);
    size_t low = 0;
    for (size_t high = values.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (scalar_compare(type, values.items[middle], min) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == values.count)
        return false;
    // Writers cut the maximum of a string or a timestamp short.
    scalar_t least = values.items[low];
    if (type->kind == TYPE_STRING)
        least.bytes.size = MIN_OF(least.bytes.size, max.bytes.size);
    if (type->kind == TYPE_TIMESTAMP || type->kind == TYPE_TIMESTAMP_NTZ)
        max.integer = MIN_OF(max.integer, INT64_MAX - MILLISECOND_US) + MILLISECOND_US;
    return scalar_compare(type, least, max) <= 0;
}

static span_t span_of(const json_t *text)
{
    return (span_t){json_string_value(text), json_string_length(text)};
}

// The bounds of reals and decimals are not used, since writers round them and leave NaN out.
static bool read_bound(const type_t *type, const json_t *bound, scalar_t *value)
{
    value->integer = json_integer_value(bound);
    if (type_is_integral(type))
        return json_is_integer(bound);
    return (type->kind == TYPE_STRING || type_is_datetime(type)) && json_is_string(bound) &&
           text_parse(type, span_of(bound), NULL, value);
}

static bool may_hold_key(merge_skip_t *self, uint32_t key, const json_t *file, const json_t *stats)
{
    const merge_key_t *rule = &self->rule->keys[key];
    const column_t *column = &self->keys->children[key];
    if (rule->column < 0 || (rule->nulls_match && column->null_count > 0))
        return true;
    const char *name = self->physical->fields[rule->column].name;
    const json_t *partition = json_object_get(json_object_get(file, "partitionValues"), name);
    scalar_t min, max;
    if (partition)
        return json_string_length(partition) > 0 &&
               (!text_parse(column->type, span_of(partition), self->zone, &min) ||
                has_value_between(self, key, min, min));
    const json_t *lows = json_object_get(stats, "minValues");
    const json_t *highs = json_object_get(stats, "maxValues");
    return !read_bound(column->type, json_object_get(lows, name), &min) ||
           !read_bound(column->type, json_object_get(highs, name), &max) ||
           has_value_between(self, key, min, max);
}

bool merge_skip_needs(merge_skip_t *self, const json_t *file)
{
    if (self->rule->clause_counts[AST_WHEN_NOT_MATCHED_BY_SOURCE] > 0)
        return true;
    json_t *stats = json_loads(document_text(file, "stats"), JSON_ALLOW_NUL, NULL);
    bool is_needed = true;
    for (uint32_t key = 0; is_needed && key < self->keys->type->field_count; key++)
        is_needed = may_hold_key(self, key, file, stats);
    json_decref(stats);
    return is_needed;
}
