// tests/unit/test_scan.c: the fast scanners against the C library and the general parser.
#include "column/scan.h"
#include "column/text.h"
#include "unit.h"

#include <errno.h>
#include <math.h>
#include <time.h>

enum { ROUNDS = 100000, TEXT_BYTES = 256 };

static char *write_digits(uint64_t *seed, char *at, uint32_t count_max)
{
    const char *digits = unit_below(seed, 2) ? "0123456789" : "0000000099";
    for (uint32_t count = 1 + unit_below(seed, count_max); count > 0; count--)
        *at++ = digits[unit_below(seed, 10)];
    *at = '\0';
    return at;
}

static char *write_number(uint64_t *seed, char *at, int exponent_max)
{
    at = write_digits(seed, stpcpy(at, unit_below(seed, 2) ? "-" : ""), 22);
    if (unit_below(seed, 4))
        at = write_digits(seed, stpcpy(at, "."), 22);
    if (unit_below(seed, 2))
        at += sprintf(at, "e%+d", (int)unit_below(seed, 2 * exponent_max) - exponent_max);
    return at;
}

static void integers_agree_with_strtoll(void **state)
{
    (void)state;
    uint64_t seed = unit_seed();
    for (int i = 0; i < ROUNDS; i++) {
        char text[TEXT_BYTES] = "-", *end;
        write_digits(&seed, text + i % 2, SCAN_DIGITS_MAX);
        if (i < 8)
            sprintf(text + i % 2, "922337203685477580%d", 6 + i / 2);
        errno = 0;
        int64_t expected = strtoll(text, &end, 10), value = expected;
        assert_ptr_equal(scan_integer(text, &value), errno ? NULL : end);
        assert_int_equal(value, expected);
    }
}

static void check_real(const char *text)
{
    char *end;
    double wide = strtod(text, &end), scanned_wide = wide;
    float narrow = strtof(text, NULL), scanned_narrow = narrow;
    assert_ptr_equal(scan_double(text, &scanned_wide), isinf(wide) ? NULL : end);
    assert_ptr_equal(scan_float(text, &scanned_narrow), isinf(narrow) ? NULL : end);
    if (scanned_wide != wide || scanned_narrow != narrow ||
        !signbit(scanned_wide) != !signbit(wide))
        fail_msg("%s is read as %a and %a", text, scanned_wide, scanned_narrow);
}

static void reals_agree_with_strtod_even_next_to_a_tie(void **state)
{
    (void)state;
    uint64_t seed = unit_seed();
    for (int i = 0; i < ROUNDS; i++) {
        char text[TEXT_BYTES] = {0};
        write_number(&seed, text, i % 2 ? 345 : 45);
        check_real(text);
        int bits = i % 2 ? 53 : 24, range = i % 2 ? 1080 : 150;
        uint64_t tie = unit_random(&seed) >> (63 - bits) | (uint64_t)1 << bits | 1;
        int exponent = i % 8 < 2 ? (int)unit_below(&seed, 12) - 3
                                 : (int)unit_below(&seed, 2 * range) - range - bits;
        sprintf(text, "%.*Le", 15 + (int)unit_below(&seed, 4), ldexpl(tie, exponent));
        check_real(text);
    }
}

static void decimals_agree_with_the_exact_parser(void **state)
{
    (void)state;
    uint64_t seed = unit_seed();
    for (int i = 0; i < ROUNDS; i++) {
        char text[TEXT_BYTES] = {0}, *end = write_number(&seed, text, 20);
        type_t type = {.kind = TYPE_DECIMAL, .precision = (uint8_t)(1 + unit_below(&seed, 38))};
        type.scale = (uint8_t)unit_below(&seed, type.precision + 1u);
        scalar_t expected;
        int128_t value = 0;
        bool fits = text_parse_exact(&type, (span_t){text, (size_t)(end - text)}, NULL, &expected);
        assert_ptr_equal(scan_decimal(text, &type, &value), fits ? end : NULL);
        assert_true(!fits || value == expected.decimal);
    }
}

static void timestamps_agree_with_timegm(void **state)
{
    (void)state;
    uint64_t seed = unit_seed();
    for (int i = 0; i < ROUNDS; i++) {
        int year =
            i % 4 ? 1 + (int)unit_below(&seed, 9999) : 100 + 100 * (int)unit_below(&seed, 99);
        struct tm given = {.tm_year = year - 1900,
                           .tm_mon = (int)unit_below(&seed, 14) - 1,
                           .tm_mday = (int)unit_below(&seed, 33),
                           .tm_hour = (int)unit_below(&seed, 25),
                           .tm_min = (int)unit_below(&seed, 61),
                           .tm_sec = (int)unit_below(&seed, 61)};
        char text[TEXT_BYTES] = {0}, normal[TEXT_BYTES];
        char *end = text + strftime(text, sizeof text, "%4Y-%m-%dT%T", &given);
        int64_t expected = timegm(&given) * 1000000, value = 0;
        strftime(normal, sizeof normal, "%4Y-%m-%dT%T", &given);
        bool exists = strcmp(text, normal) == 0;
        assert_ptr_equal(scan_timestamp(text, NULL, &value), exists ? end : NULL);
        assert_true(!exists || value == expected);
        text[unit_below(&seed, 19)] = "/;x\xB0"[i % 4];
        assert_null(scan_timestamp(text, NULL, &value));
    }
}

static void fractions_and_offsets_are_applied(void **state)
{
    (void)state;
    static const struct {
        const char *suffix;
        int64_t utc_us;
    } cases[] = {{".5Z", 500000},       {".123456999", 123456}, {"+01", -3600000000},
                 {"-0130", 5400000000}, {"+00:01", -60000000},  {".001-00:00", 1000}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char text[TEXT_BYTES] = {0};
        int size = sprintf(text, "1970-01-01 00:00:00%s", cases[i].suffix);
        int64_t value = 0;
        assert_ptr_equal(scan_timestamp(text, NULL, &value), text + size);
        assert_int_equal(value, cases[i].utc_us);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_agree_with_strtoll),
        cmocka_unit_test(reals_agree_with_strtod_even_next_to_a_tie),
        cmocka_unit_test(decimals_agree_with_the_exact_parser),
        cmocka_unit_test(timestamps_agree_with_timegm),
        cmocka_unit_test(fractions_and_offsets_are_applied),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
