// tests/unit/test_option.c: option values, and the nearest name.
#include "unit.h"

#include "base/option.h"
#include "base/suggest.h"

#include <string.h>

static void assert_gives(option_t option, const char *text, const char *expected)
{
    err_t err;
    json_t *value = option_parse(&option, text, &err);
    if (!value)
        fail_msg("%s", err.text);
    char *printed = json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT);
    assert_string_equal(printed, expected);
    free(printed);
    json_decref(value);
}

static void assert_refuses(option_t option, const char *text, const char *advice)
{
    err_t err;
    if (option_parse(&option, text, &err))
        fail_msg("'%s' was accepted", text);
    assert_int_equal(err.kind, ERR_CONFIG);
    if (!strstr(err.text, advice))
        fail_msg("%s", err.text);
}

static void sizes_take_binary_units(void **state)
{
    (void)state;
    option_t size = {.kind = OPTION_BYTES};
    assert_gives(size, "512", "512");
    assert_gives(size, "64k", "65536");
    assert_gives(size, "10 MiB", "10485760");
    assert_gives(size, "1.5GB", "1610612736");
    assert_gives(size, "9223372036854775807", "9223372036854775807");
    const char *wrong[] = {"",        "k", "-1", "1 parsec", "1k 1k", "1,5g", "9223372036854775808",
                           "8388608t"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_refuses(size, wrong[i], "such as 512");
}

static void durations_need_a_unit(void **state)
{
    (void)state;
    option_t duration = {.kind = OPTION_DURATION};
    assert_gives(duration, "500ms", "500");
    assert_gives(duration, "0.25 Seconds", "250");
    assert_gives(duration, "INTERVAL 1 hour 30 minutes", "5400000");
    assert_gives(duration, "0", "0");
    const char *wrong[] = {"", "10", "1 month", "1 minute 30", "-5s", "99999999999999999 days"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_refuses(duration, wrong[i], "such as 10 seconds");
}

static void a_range_includes_its_ends_and_is_told_in_units(void **state)
{
    (void)state;
    option_t count = {.kind = OPTION_INTEGER, .min = 1, .max = 8};
    assert_gives(count, "1", "1");
    assert_gives(count, "08", "8");
    assert_refuses(count, "0", "at least 1");
    assert_refuses(count, "9", "at most 8");
    assert_refuses(count, "2.5", "whole number");
    assert_refuses((option_t){.kind = OPTION_BYTES, .min = 16 * MIB, .max = GIB}, "1m", "16 MiB");
    assert_refuses((option_t){.kind = OPTION_DURATION, .max = 120000}, "1h", "2 minutes");
}

static void choices_flags_and_names_take_any_spelling(void **state)
{
    (void)state;
    option_t codec = {.kind = OPTION_CHOICE, .choices = "snappy|zstd"};
    assert_gives(codec, "ZSTD", "\"zstd\"");
    assert_refuses(codec, "zst", "snappy, zstd");
    assert_refuses(codec, "snappy|zstd", "snappy, zstd");
    assert_refuses(codec, "", "snappy, zstd");
    assert_gives((option_t){.kind = OPTION_FLAG}, "True", "true");
    assert_refuses((option_t){.kind = OPTION_FLAG}, "maybe", "true or false");
    assert_gives((option_t){.kind = OPTION_NAMES}, " a,unit price , b",
                 "[\"a\",\"unit price\",\"b\"]");
    assert_gives((option_t){.kind = OPTION_NAMES}, "", "[]");
    assert_refuses((option_t){.kind = OPTION_NAMES}, "a,,b", "list of names");
    assert_refuses((option_t){.kind = OPTION_TEXT}, "caf\xe9", "UTF-8");
}

static void defaults_fill_only_what_is_missing(void **state)
{
    (void)state;
    const option_t table[] = {{"a", OPTION_BYTES, .fallback = "1k"},
                              {"b", OPTION_FLAG, .fallback = "true"},
                              {"c", OPTION_TEXT, .alias = "other"},
                              {0}};
    json_t *values = json_pack("{sb}", "b", false);
    option_fill_defaults(table, values);
    assert_int_equal(document_integer(values, "a"), 1024);
    assert_false(document_flag(values, "b"));
    assert_int_equal(json_object_size(values), 2);
    assert_ptr_equal(option_find(table, "OTHER"), &table[2]);
    json_decref(values);
}

static const char *nearest_to(const char *word)
{
    const char *names[] = {"path", "schema", "checkpointLocation", "sinks", "sources"};
    suggest_t nearest = {.word = word};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        suggest_offer(&nearest, names[i]);
    return nearest.best;
}

static void only_a_near_name_is_suggested(void **state)
{
    (void)state;
    assert_string_equal(nearest_to("paht"), "path");
    assert_string_equal(nearest_to("SHEMA"), "schema");
    assert_string_equal(nearest_to("checkpoint"), "checkpointLocation");
    assert_string_equal(nearest_to("source"), "sources");
    assert_null(nearest_to("colour"));
    assert_null(nearest_to(""));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_take_binary_units),
        cmocka_unit_test(durations_need_a_unit),
        cmocka_unit_test(a_range_includes_its_ends_and_is_told_in_units),
        cmocka_unit_test(choices_flags_and_names_take_any_spelling),
        cmocka_unit_test(defaults_fill_only_what_is_missing),
        cmocka_unit_test(only_a_near_name_is_suggested),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
