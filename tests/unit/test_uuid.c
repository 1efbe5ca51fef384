// test_uuid.c: uuid() is a function of the run's seed and the row.
#include "expr/expr.h"
#include "unit.h"

#include <uuid.h>

enum { ROWS = 50, ID_BYTES = 36, IDS = 2 * ROWS };

// Two ids for each row, end to end.
static const char *make_ids(arena_t *arena, uint64_t seed)
{
    err_t err;
    expr_scope_t scope = {.arena = arena, .schema = type_struct(arena, &(field_t){0}, 0)};
    const expr_t *expr =
        expr_bind(&scope, ast_parse_expression(arena, "uuid() || uuid()", &err), &err);
    column_t rows = {.type = scope.schema, .length = ROWS}, result;
    assert_true(
        expr_evaluate(expr, &(expr_run_t){.arena = arena, .seed = seed}, &rows, &result, &err));
    assert_int_equal(result.offsets[ROWS], IDS * ID_BYTES);
    return arena_copy(arena, result.values, result.offsets[ROWS]);
}

static void uuids_differ_by_row_call_and_seed_but_not_by_replay(void **state)
{
    (void)state;
    arena_t arena = {0};
    const char *ids = make_ids(&arena, 1), *others = make_ids(&arena, 2);
    assert_string_equal(ids, make_ids(&arena, 1));
    for (size_t i = 0; i < IDS; i++) {
        const char *id = arena_copy(&arena, ids + i * ID_BYTES, ID_BYTES);
        uuid_t bytes;
        assert_int_equal(uuid_parse(id, bytes), 0);
        assert_int_equal(uuid_type(bytes), UUID_TYPE_DCE_RANDOM);
        assert_int_equal(uuid_variant(bytes), UUID_VARIANT_DCE);
        assert_null(strstr(ids + (i + 1) * ID_BYTES, id));
        assert_null(strstr(others, id));
    }
    arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(uuids_differ_by_row_call_and_seed_but_not_by_replay),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
