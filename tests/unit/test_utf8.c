// tests/unit/test_utf8.c: both UTF-8 checks against jansson's, and the repair of bad bytes.
#include "column/utf8.h"
#include "unit.h"

#include <jansson.h>

static void check(utf8_check_t *fastest, span_t text)
{
    json_t *string = json_stringn(text.data, text.size);
    assert_int_equal(fastest(text), string != NULL);
    assert_int_equal(utf8_check_portable(text), string != NULL);
    json_decref(string);
}

static void every_pair_of_bytes_is_judged_rightly(void **state)
{
    (void)state;
    utf8_check_t *fastest = utf8_checker();
    for (int pair = 0; pair < 0x10000; pair++) {
        char text[] = {(char)(pair >> 8), (char)pair, (char)0x80, (char)0xBF};
        for (size_t size = 2; size <= sizeof text; size++)
            check(fastest, (span_t){text, size});
    }
}

static void faults_are_found_at_every_alignment_and_tail(void **state)
{
    (void)state;
    static const char *const characters[] = {"a", "plain text", "é", "東", "😀", "\xF4\x8F\xBF\xBF"};
    utf8_check_t *fastest = utf8_checker();
    uint64_t seed = unit_seed();
    for (int round = 0; round < 1000; round++) {
        char text[160] = {0}, *end = text;
        while (end < text + 140)
            end = stpcpy(end, characters[unit_below(&seed, COUNT_OF(characters))]);
        if (round % 4)
            text[unit_below(&seed, 140)] = (char)unit_random(&seed);
        for (size_t size = 0; size <= 100; size++)
            check(fastest, (span_t){text + round % 32, size});
    }
}

static void repair_shows_each_bad_byte_and_keeps_the_rest(void **state)
{
    (void)state;
    const char text[] = "é\xFFx\xED\xA0\x80東\xE6\x9D";
    buffer_t out = {0};
    utf8_repair((span_t){text, sizeof text - 1}, &out);
    assert_string_equal(buffer_text(&out), "é\\xFFx\\xED\\xA0\\x80東\\xE6\\x9D");
    buffer_free(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_pair_of_bytes_is_judged_rightly),
        cmocka_unit_test(faults_are_found_at_every_alignment_and_tail),
        cmocka_unit_test(repair_shows_each_bad_byte_and_keeps_the_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
