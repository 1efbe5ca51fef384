// tests/unit/test_delta_grouping.c: sorting rows into partitions, in every type and encoding.
#include "unit.h"

#include "column/builder.h"
#include "column/ddl.h"
#include "delta/grouping.h"
#include "delta/partition.h"

enum { CHUNKS = 4, ROWS_MAX = 300, ROUNDS = 60 };

static scalar_t nth_value(const type_t *type, uint32_t n, arena_t *arena)
{
    if (type->kind == TYPE_STRING) {
        const char *text = n == 0 ? "" : arena_printf(arena, "%u", n);
        return (scalar_t){.bytes = {text, strlen(text)}};
    }
    if (type->kind == TYPE_DECIMAL)
        return (scalar_t){.decimal = (int128_t)n << 64};
    return (scalar_t){.integer = n};
}

static column_t random_column(uint64_t *random, const type_t *type, uint32_t length,
                              uint32_t distinct, arena_t *arena)
{
    builder_t *builder = builder_new(type);
    for (uint32_t i = 0; i < distinct; i++)
        builder_append_scalar(builder, nth_value(type, i, arena));
    builder_append_nulls(builder, 1);
    column_t all = builder_view(builder, arena), *values = ARENA_NEW(arena, column_t, 1);
    uint32_t *picks = ARENA_NEW(arena, uint32_t, ROWS_MAX);
    uint32_t *positions = ARENA_NEW(arena, uint32_t, ROWS_MAX);
    for (uint32_t i = 0; i < ROWS_MAX; i++) {
        picks[i] = unit_below(random, all.length);
        positions[i] = unit_below(random, ROWS_MAX);
    }
    column_encoding_t encoding = unit_below(random, 3);
    uint32_t counts[] = {
        [COLUMN_FLAT] = length, [COLUMN_CONSTANT] = 1, [COLUMN_DICTIONARY] = ROWS_MAX};
    *values = column_take(arena, &all, picks, counts[encoding]);
    builder_destroy(&builder);
    column_t encoded = {.type = type,
                        .encoding = encoding,
                        .length = length,
                        .values = positions,
                        .children = values};
    return encoding == COLUMN_FLAT ? *values : encoded;
}

static void check_grouping(const delta_shape_t *shape, const column_t *chunks, uint32_t total,
                           arena_t *arena)
{
    grouping_t grouping = grouping_sort(arena, shape, chunks, CHUNKS);
    assert_int_equal(grouping.starts[0], 0);
    assert_int_equal(grouping.starts[grouping.partition_count], total);
    json_t *partitions = json_object();
    size_t filled = 0;
    for (uint32_t n = 0; n < grouping.partition_count; n++) {
        int64_t last = -1;
        filled += grouping.starts[n] < grouping.starts[n + 1];
        for (uint32_t i = grouping.starts[n]; i < grouping.starts[n + 1]; i++) {
            int64_t place = (int64_t)grouping.chunks[i] * ROWS_MAX + grouping.rows[i];
            assert_true(place > last);
            last = place;
            err_t err;
            json_t *values =
                partition_values(shape, &chunks[grouping.chunks[i]], grouping.rows[i], &err);
            char *key = json_dumps(values, 0);
            if (i == grouping.starts[n])
                document_set_integer(partitions, key, n + 1);
            assert_int_equal(document_integer(partitions, key), n + 1);
            free(key);
            json_decref(values);
        }
    }
    assert_int_equal(json_object_size(partitions), filled);
    json_decref(partitions);
}

static void rows_share_a_partition_exactly_if_they_share_its_values(void **state)
{
    (void)state;
    static const char ddl[] =
        "a BOOLEAN, b TINYINT, c DATE, d BIGINT, e DECIMAL(38,0), f STRING, g SMALLINT";
    uint64_t random = unit_seed();
    arena_t arena = {0};
    for (int round = 0; round < ROUNDS; round++, arena_reset(&arena)) {
        err_t err;
        const type_t *schema = ddl_parse_schema(&arena, (span_t){ddl, sizeof ddl - 1}, &err);
        uint32_t width = schema->field_count, first = unit_below(&random, width), total = 0;
        uint32_t partitions[] = {first, (first + 3) % width, (first + 5) % width};
        delta_shape_t shape = {schema, partitions, 1 + unit_below(&random, 3), .properties = NULL};
        uint32_t distinct = round % 2 ? 3 : 500;
        column_t chunks[CHUNKS];
        for (int i = 0; i < CHUNKS; i++) {
            uint32_t length = unit_below(&random, ROWS_MAX);
            column_t *fields = ARENA_NEW(&arena, column_t, width);
            for (uint32_t j = 0; j < width; j++)
                fields[j] =
                    random_column(&random, schema->fields[j].type, length, distinct, &arena);
            chunks[i] = (column_t){.type = schema, .length = length, .children = fields};
            total += length;
        }
        check_grouping(&shape, chunks, total, &arena);
    }
    arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_share_a_partition_exactly_if_they_share_its_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
