// The SQL parser: trees are compared as text, in which every node is a call.
#include "column/ddl.h"
#include "column/text.h"
#include "expr/ast_query.h"
#include "unit.h"

static void print_tree(const ast_t *node, buffer_t *out)
{
    static const char *const marks[] = {
        [AST_STAR] = "*",    [AST_FIELD] = ".",   [AST_INDEX] = "[]",
        [AST_LAMBDA] = "->", [AST_ALIAS] = "as ", [AST_SUBQUERY] = "?",
    };
    buffer_printf(out, "%s%s", marks[node->kind] ? marks[node->kind] : "",
                  node->name ? node->name : "");
    if (node->kind == AST_LITERAL && node->type->kind != TYPE_VOID)
        text_print(node->type, node->value, NULL, out);
    if (node->type && (node->kind != AST_LITERAL ||
                       (node->type->kind != TYPE_INT && node->type->kind != TYPE_STRING))) {
        buffer_append_byte(out, ':');
        ddl_print_type(node->type, out);
    }
    for (uint32_t i = 0; i < node->arguments.count; i++) {
        buffer_append_byte(out, i == 0 ? '(' : ',');
        print_tree(node->arguments.items[i], out);
    }
    buffer_append_text(out, node->arguments.count > 0 ? ")" : "");
}

// The trees of a list of expressions, or the error.
static void assert_reads(const char *sql, const char *wanted)
{
    arena_t arena = {0};
    buffer_t out = {0};
    ast_list_t list;
    err_t err;
    if (ast_parse_list(&arena, sql, &list, &err)) {
        for (uint32_t i = 0; i < list.count; i++) {
            buffer_append_text(&out, i > 0 ? " " : "");
            print_tree(list.items[i], &out);
        }
        assert_string_equal(buffer_text(&out), wanted);
    } else if (!strstr(err.text, wanted)) {
        fail_msg("%.80s: %s", sql, err.text);
    }
    buffer_free(&out);
    arena_free(&arena);
}

static void operators_bind_as_in_spark(void **state)
{
    (void)state;
    assert_reads("a + b * -c || d", "concat(+(a,*(b,negative(c))),d)");
    assert_reads("a | b ^ c & d << 1 = 2", "=(|(a,^(b,&(c,shiftleft(d,1)))),2)");
    assert_reads("NOT a = 1 AND b OR c", "or(and(not(=(a,1)),b),c)");
    assert_reads("a -1, a || b || c, a DIV 2", "-(a,1) concat(a,b,c) div(a,2)");
    assert_reads("a NOT BETWEEN 1 AND 2 AND b", "and(not(between(a,1,2)),b)");
    assert_reads("a <> b, a !< b, a IS DISTINCT FROM b", "not(=(a,b)) >=(a,b) not(<=>(a,b))");
}

static void special_spellings_become_calls(void **state)
{
    (void)state;
    assert_reads("CASE x WHEN 1 THEN a ELSE b END", "when(=(x,1),a,b)");
    assert_reads("x NOT LIKE ANY ('a', 'b')", "or(not(like(x,a)),not(like(x,b)))");
    assert_reads("trim(LEADING 'a' FROM s), trim(BOTH FROM s), trim(s)",
                 "ltrim(a,s) trim(s) trim(s)");
    assert_reads("substring(s FROM 1 FOR 2), position('a' IN s)", "substring(s,1,2) position(a,s)");
    assert_reads("extract(year FROM d), dateadd(day, 1, d)",
                 "extract(year,d) timestampadd(DAY,1,d)");
    assert_reads("a:b.c[0]['x y']::int", "cast:INT(:(a,.b,.c,0,[x y))");
    assert_reads("try_cast(f(a) AS array<map<int,int>>) b",
                 "as b(try_cast:ARRAY<MAP<INT, INT>>(f(a)))");
    assert_reads("f(a, (x, y) -> x), struct(1 AS a), t.*", "f(a,->(x,y,x)) struct(as a(1)) *(t)");
    assert_reads("first(f(x) IGNORE NULLS)", "first(f(x),true:BOOLEAN)");
}

static void literals_have_sparks_types(void **state)
{
    (void)state;
    assert_reads("-2147483648, 2147483648, 1Y, 1s, 1L",
                 "-2147483648 2147483648:BIGINT 1:TINYINT 1:SMALLINT 1:BIGINT");
    assert_reads("1.50, 0.01, 1BD, 1e2BD",
                 "1.50:DECIMAL(3,2) 0.01:DECIMAL(2,2) 1:DECIMAL(1,0) 100:DECIMAL(3,0)");
    assert_reads("1e3, 1.5F, .5D", "1000.0:DOUBLE 1.5:FLOAT 0.5:DOUBLE");
    assert_reads("'a\\tb' \"c\" r'\\n', '\\u00e9\\101\\%', X'4142'", "a\tbc\\n éA\\% AB:BINARY");
    assert_reads("128Y", "INVALID_NUMERIC_LITERAL_RANGE");
    assert_reads("1e999", "INVALID_NUMERIC_LITERAL_RANGE");
}

static void intervals_have_three_spellings(void **state)
{
    (void)state;
    const char *wanted = "INTERVAL '0 22' DAY TO HOUR:INTERVAL DAY TO HOUR";
    assert_reads("INTERVAL 1 DAY -2 HOURS", wanted);
    assert_reads("INTERVAL '1 day -2 hours'", wanted);
    assert_reads("INTERVAL '0 22' DAY TO HOUR", wanted);
    assert_reads("INTERVAL '2' YEAR - 2", "-(INTERVAL '2' YEAR:INTERVAL YEAR,2)");
    assert_reads("INTERVAL 1 MONTH 1 DAY", "cannot mix");
    assert_reads("INTERVAL 1.5 DAYS", "not a whole number");
}

static void keywords_serve_as_names(void **state)
{
    (void)state;
    assert_reads("timestamp, date, offset, partition, end, left, interval - 1, case, from, all",
                 "timestamp date offset partition end left -(interval,1) case from all");
    assert_reads("left(end, 1) order, a.select, size(values), `a``b` /* /* */ */ -- c",
                 "as order(left(end,1)) .select(a) size(values) a`b");
    assert_reads("CASE WHEN end THEN end END end", "as end(when(end,end))");
}

static void errors_point_at_the_place(void **state)
{
    (void)state;
    assert_reads("a +\n  é ) b", "[PARSE_SYNTAX_ERROR] at ') b' (line 2, column 5)");
    assert_reads("f(a", "at the end");
    assert_reads("'abc", "the closing ' is missing");
    assert_reads("a::text", "expected a type");
}

static bool parses_repeated(const char *before, const char *after, int count)
{
    buffer_t sql = {0};
    arena_t arena = {0};
    for (int i = 0; i <= 2 * count; i++)
        buffer_append_text(&sql, i < count ? before : i == count ? "a" : after);
    err_t err;
    bool ok = ast_parse_expression(&arena, buffer_text(&sql), &err);
    buffer_free(&sql);
    arena_free(&arena);
    return ok;
}

static void chains_may_be_long_but_not_deep(void **state)
{
    (void)state;
    assert_true(parses_repeated("a = 1 OR ", " AND a", 10000));
    assert_true(parses_repeated("a || ", "", 10000));
    assert_true(parses_repeated("f(", ")", AST_DEPTH_MAX - 1));
    assert_false(parses_repeated("f(", ")", AST_DEPTH_MAX));
    assert_false(parses_repeated("a + ", "", AST_DEPTH_MAX));
    assert_false(parses_repeated("(", ")", 100000));
    assert_false(parses_repeated("CASE ", " WHEN 1 THEN 1 WHEN 2 THEN 2 END", 40));
}

static void any_order_of_tokens_gives_a_tree_or_an_error(void **state)
{
    (void)state;
    static const char *const words[] = {
        "SELECT", "FROM",   "(",    ")",    ",",    "a",    "1",    "'1'",   "'",  "INTERVAL",
        "DAY",    "TO",     "CAST", "AS",   "int",  "::",   ":",    "[",     "]",  "-",
        "*",      ".",      "NOT",  "IN",   "CASE", "WHEN", "THEN", "END",   "->", "JOIN",
        "UNION",  "VALUES", "/*",   "trim", "\\",   "X",    "OVER", "LIMIT",
    };
    unsigned seed = 1, parsed = 0;
    for (int round = 0; round < 20000; round++) {
        arena_t arena = {0};
        const char *sql = "SELECT";
        for (int i = rand_r(&seed) % 8; i >= 0; i--)
            sql = arena_printf(&arena, "%s %s", sql, words[rand_r(&seed) % COUNT_OF(words)]);
        err_t err;
        if (ast_parse_query(&arena, sql, &err))
            parsed++;
        else
            assert_int_equal(err.text[0], '[');
        arena_free(&arena);
    }
    assert_in_range(parsed, 1000, 19000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operators_bind_as_in_spark),
        cmocka_unit_test(special_spellings_become_calls),
        cmocka_unit_test(literals_have_sparks_types),
        cmocka_unit_test(intervals_have_three_spellings),
        cmocka_unit_test(keywords_serve_as_names),
        cmocka_unit_test(errors_point_at_the_place),
        cmocka_unit_test(chains_may_be_long_but_not_deep),
        cmocka_unit_test(any_order_of_tokens_gives_a_tree_or_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
