// tests/unit/test_aggregation.c: aggregates give known values, however their rows are split.
#include "format/json/print.h"
#include "json_rows.h"
#include "query/aggregation.h"
#include "query/projection.h"
#include "random_rows.h"

typedef struct {
    arena_t arena;
    aggregation_t *aggregation;
    const projection_t *projection;
    err_t err;
} query_t;

static bool query_bind(query_t *self, const type_t *schema, const char *keys, const char *items)
{
    expr_scope_t scope = {.arena = &self->arena, .schema = schema};
    ast_list_t key_nodes = {0}, item_nodes;
    assert_true(!*keys || ast_parse_list(&self->arena, keys, &key_nodes, &self->err));
    assert_true(ast_parse_list(&self->arena, items, &item_nodes, &self->err));
    self->aggregation = aggregation_new(&scope, key_nodes, &self->err);
    return self->aggregation && (self->projection = projection_bind(
                                     aggregation_scope(self->aggregation), item_nodes, &self->err));
}

// Each group as a JSON array, or else the error. Destroys the groups.
static const char *query_finish(query_t *self, groups_t *groups)
{
    expr_run_t run = {.arena = &self->arena};
    column_t rows, result;
    buffer_t out = {0};
    bool ok = groups_finish(groups, run.arena, &rows, &self->err) &&
              projection_run(self->projection, &run, &rows, &result, NULL, &self->err);
    for (uint32_t row = 0; ok && row < result.length; row++) {
        for (uint32_t i = 0; i < result.type->field_count; i++) {
            buffer_append_byte(&out, i == 0 ? '[' : ',');
            json_print(&result.children[i], row, &(json_style_t){0}, &out);
        }
        buffer_append_byte(&out, ']');
    }
    const char *text = arena_strdup(&self->arena, ok ? buffer_text(&out) : self->err.text);
    buffer_free(&out);
    groups_destroy(&groups);
    return text;
}

static const char SCHEMA[] = "k STRING, n INT, big BIGINT, price DECIMAL(38,0), s STRING";
static const char ROWS[] =
    "{\"k\":\"a\",\"s\":\"x\",\"big\":9223372036854775807}\n"
    "{\"k\":\"a\",\"n\":4,\"s\":\"z\",\"big\":1,\"price\":99999999999999999999999999999999999999}\n"
    "{\"n\":0,\"big\":-2,\"price\":-99999999999999999999999999999999999999}\n"
    "{\"k\":\"a\",\"n\":1,\"s\":\"y\",\"price\":99999999999999999999999999999999999999}\n"
    "{\"k\":\"a\",\"n\":4}\n";

// `expected` is the whole result, or the start of an error.
static void check(const char *rows_text, const char *keys, const char *items, const char *expected)
{
    reader_t reader = reader_open(json_pack("{ss}", "schema", SCHEMA), false);
    assert_true(reader_decode(&reader, span_of(rows_text), strlen(rows_text), true));
    column_t rows = builder_view(reader.rows, &reader.arena);
    query_t query = {0};
    const char *text = query.err.text;
    if (query_bind(&query, rows.type, keys, items)) {
        groups_t *groups = groups_new(query.aggregation);
        assert_true(groups_update(groups, &(expr_run_t){.arena = &query.arena}, &rows, &query.err));
        text = query_finish(&query, groups);
    }
    if (text == query.err.text || strcmp(text, query.err.text) == 0)
        text = arena_copy(&query.arena, text, strcspn(text, "]") + 1);
    assert_string_equal(text, expected);
    arena_free(&query.arena);
    reader_close(&reader);
}

static void aggregates_give_known_values(void **state)
{
    (void)state;
    check(ROWS, "k", "k, count(*), count(n), count(n, s), count(DISTINCT n), count_if(n > 1)",
          "[\"a\",4,3,2,2,2][null,1,1,0,1,0]");
    check(ROWS, "",
          "sum(n), sum(DISTINCT n), avg(n), round(var_pop(n), 9), bit_or(n), every(n > 0)",
          "[9,5,2.25,3.1875,5,false]");
    check(ROWS, "", "min(s), max(n), min_by(s, big), max_by(s, big), first(n), first(n, true)",
          "[\"x\",4,null,\"x\",null,4]");
    check(ROWS, "", "collect_list(n), collect_set(n), median(n), percentile_approx(n, 0.5)",
          "[[4,0,1,4],[4,0,1],2.5,1]");
    check(ROWS, "n + 1", "(N + 1) * 2, approx_count_distinct(s)", "[null,1][10,1][2,0][4,1]");
}

static void no_rows_are_one_group_only_without_keys(void **state)
{
    (void)state;
    check("", "", "count(*), sum(n), max(s), collect_set(n), median(n), stddev(n)",
          "[0,null,null,[],null,null]");
    check("", "k", "count(*), max(s), collect_set(n), median(n)", "");
}

static void a_filter_guards_its_arguments(void **state)
{
    (void)state;
    check(ROWS, "", "sum(4 DIV n) FILTER (WHERE n > 0), max(1 / n) FILTER (WHERE false)",
          "[6,null]");
}

static void only_a_total_can_overflow(void **state)
{
    (void)state;
    check(ROWS, "", "sum(big), sum(price)",
          "[9223372036854775806,99999999999999999999999999999999999999]");
    check(ROWS, "k", "sum(big)", "[ARITHMETIC_OVERFLOW]");
    check(ROWS, "k", "sum(price)", "[ARITHMETIC_OVERFLOW]");
    check(ROWS, "k", "try_sum(big), try_avg(price)", "[null,null][-2,null]");
}

static void misplaced_and_mistyped_aggregates_are_refused(void **state)
{
    (void)state;
    check(ROWS, "k", "n", "[MISSING_AGGREGATION]");
    check(ROWS, "", "n, count(*)", "[MISSING_GROUP_BY]");
    check(ROWS, "sum(n)", "1", "[GROUP_BY_AGGREGATE]");
    check(ROWS, "", "sum(max(n))", "[NESTED_AGGREGATE_FUNCTION]");
    check(ROWS, "", "sum(n, n)", "[WRONG_NUM_ARGS.WITHOUT_SUGGESTION]");
    check(ROWS, "", "sum(n > 0)", "[DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE]");
    check(ROWS, "", "percentile(n, n)", "[DATATYPE_MISMATCH.NON_FOLDABLE_INPUT]");
    check(ROWS, "", "percentile(n, 1.5)", "[DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE]");
}

// Feeds the rows in chunks to one set of groups after another, and merges each through its state.
static groups_t *group_in_parts(query_t *query, const column_t *rows, uint64_t *seed)
{
    arena_t scratch = {0};
    groups_t *total = groups_new(query->aggregation), *part = groups_new(query->aggregation);
    for (uint32_t first = 0, count; first < rows->length; first += count) {
        uint32_t positions[100];
        count = unit_below(seed, COUNT_OF(positions));
        count = MIN_OF(count, rows->length - first);
        for (uint32_t i = 0; i < count; i++)
            positions[i] = first + i;
        column_t chunk = column_take(&scratch, rows, positions, count);
        assert_true(groups_update(part, &(expr_run_t){.arena = &scratch}, &chunk, &query->err));
        if (first + count == rows->length || unit_below(seed, 3) == 0) {
            column_t saved = groups_save(part, &scratch);
            assert_true(groups_load(total, &scratch, &saved, &query->err));
            groups_destroy(&part);
            part = groups_new(query->aggregation);
        }
        arena_reset(&scratch);
    }
    groups_destroy(&part);
    arena_free(&scratch);
    return total;
}

static void saved_parts_merge_into_the_result_of_one_pass(void **state)
{
    (void)state;
    static const char *const keys[] = {"", "tiny", "yes, n % 5"};
    static const char items[] =
        "count(*), count(DISTINCT n, yes), sum(big), sum(d), avg(price), sum(DISTINCT small), "
        "min(day), max(d), min(f), max(`a b`), min(`inner`), max_by(pairs, n), min_by(raw, yes), "
        "first(`a b`), last(pairs), last(n, true), any(yes), bit_xor(big), round(stddev(d), 6), "
        "collect_list(`inner`), collect_set(n) FILTER (WHERE yes), percentile(d, 0.3), "
        "percentile_approx(at, 0.9), approx_count_distinct(price)";
    uint64_t seed = unit_seed();
    query_t query = {0};
    builder_t *source = builder_new(random_rows_schema(&query.arena));
    for (int i = 0; i < 20000; i++)
        random_rows_append(source, 10, &seed);
    column_t rows = builder_view(source, &query.arena);
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (!query_bind(&query, rows.type, keys[i], items))
            fail_msg("%s", query.err.text);
        groups_t *whole = groups_new(query.aggregation);
        assert_true(groups_update(whole, &(expr_run_t){.arena = &query.arena}, &rows, &query.err));
        const char *expected = query_finish(&query, whole);
        assert_true(strlen(expected) > rows.length);
        assert_true(strcmp(query_finish(&query, group_in_parts(&query, &rows, &seed)), expected) ==
                    0);
    }
    builder_destroy(&source);
    arena_free(&query.arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(aggregates_give_known_values),
        cmocka_unit_test(no_rows_are_one_group_only_without_keys),
        cmocka_unit_test(a_filter_guards_its_arguments),
        cmocka_unit_test(only_a_total_can_overflow),
        cmocka_unit_test(misplaced_and_mistyped_aggregates_are_refused),
        cmocka_unit_test(saved_parts_merge_into_the_result_of_one_pass),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
