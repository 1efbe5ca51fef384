// column/text_parse.c: reads scalars as Spark's CAST from STRING does in ANSI mode.
#include "column/calendar.h"
#include "column/cursor.h"
#include "column/interval.h"
#include "column/scan.h"
#include "column/text.h"

#include <math.h>

static bool is_word(span_t text, const char *word)
{
    return cursor_take_word(&text, word, strlen(word)) && text.size == 0;
}

static bool parse_boolean(span_t text, int64_t *value)
{
    static const char *const words[] = {"false", "true", "f", "t", "no", "yes", "n", "y", "0", "1"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (is_word(text, words[i])) {
            *value = (int64_t)(i % 2);
            return true;
        }
    }
    return false;
}

static bool parse_integer(span_t text, size_t width_bytes, int64_t *value)
{
    static const type_t whole = {.kind = TYPE_DECIMAL, .precision = SCAN_DIGITS_MAX};
    int sign = cursor_take_sign(&text);
    int128_t number, limit = (int128_t)1 << (8 * width_bytes - 1);
    if (cursor_count_digits(text) != text.size || !scan_whole_decimal(text, &whole, &number))
        return false;
    number = sign < 0 ? -number : number;
    *value = (int64_t)number;
    return number >= -limit && number < limit;
}

// A number with no sign, in the one form that the scanners take: ".5" and "5.e3" become "0.5" and
// "05e3".
static bool respell(span_t text, buffer_t *out)
{
    size_t whole_count = cursor_count_digits(text);
    buffer_append_byte(out, '0');
    buffer_append(out, text.data, whole_count);
    cursor_skip(&text, whole_count);
    bool has_fraction = cursor_take(&text, '.') && cursor_count_digits(text) > 0;
    if (has_fraction)
        buffer_append_byte(out, '.');
    buffer_append(out, text.data, text.size);
    return has_fraction || (whole_count > 0 && (text.size == 0 || (*text.data | 0x20) == 'e'));
}

static bool parse_magnitude(span_t text, type_kind_t kind, bool is_exact, double *value)
{
    if (is_word(text, "inf") || is_word(text, "infinity") || is_word(text, "nan")) {
        *value = is_word(text, "nan") ? NAN : INFINITY;
        return true;
    }
    int last = text.size > 0 ? text.data[text.size - 1] | 0x20 : 0;
    text.size -= !is_exact && (last == 'd' || last == 'f');
    buffer_t spelled = {0};
    *value = 0;
    bool ok = respell(text, &spelled) &&
              (scan_whole_real(buffer_span(&spelled), kind, value) || (!is_exact && isinf(*value)));
    buffer_free(&spelled);
    return ok;
}

static bool parse_real(span_t text, type_kind_t kind, bool is_exact, double *value)
{
    int sign = cursor_take_sign(&text);
    if (!parse_magnitude(text, kind, is_exact, value))
        return false;
    if (sign < 0 && !isnan(*value))
        *value = -*value;
    return true;
}

// Turns the digits past `scale` to zeros, and says whether they were worth half a unit or more.
static bool cut_to_scale(buffer_t *number, int scale)
{
    char *text = buffer_text(number);
    size_t size = strspn(text, "0123456789.");
    int64_t exponent = size < number->size ? strtoll(text + size + 1, NULL, 10) : 0;
    int64_t kept_count = (int64_t)strspn(text, "0123456789") + scale +
                         MAX_OF(MIN_OF(exponent, INT32_MAX), INT32_MIN);
    bool rounds_up = false;
    for (char *at = text; at < text + size; at++) {
        if (*at == '.' || kept_count-- > 0)
            continue;
        rounds_up |= kept_count == -1 && *at >= '5';
        *at = '0';
    }
    return rounds_up;
}

static bool is_within_precision(int128_t size, int precision)
{
    int low = MIN_OF(precision, SCAN_DIGITS_MAX);
    return size < (int128_t)scan_powers[low] * scan_powers[precision - low];
}

static bool parse_decimal(span_t text, const type_t *type, bool is_exact, int128_t *value)
{
    int sign = cursor_take_sign(&text);
    buffer_t spelled = {0};
    bool ok = respell(text, &spelled);
    bool rounds_up = !is_exact && cut_to_scale(&spelled, type->scale);
    ok = ok && scan_whole_decimal(buffer_span(&spelled), type, value);
    buffer_free(&spelled);
    if (!ok || !is_within_precision(*value + rounds_up, type->precision))
        return false;
    *value = (*value + rounds_up) * (sign < 0 ? -1 : 1);
    return true;
}

// Takes yyyy-M-d; or, unless `is_exact`, a yyyy or yyyy-M that ends the text.
static bool take_date(span_t *text, bool is_exact, calendar_date_t *date)
{
    *date = (calendar_date_t){.month = 1, .day = 1};
    int sign = cursor_take_sign(text);
    if (!cursor_take_number(text, 4, 7, &date->year))
        return false;
    date->year *= sign < 0 ? -1 : 1;
    int32_t *parts[] = {&date->month, &date->day};
    for (size_t i = 0; i < COUNT_OF(parts) && (text->size > 0 || is_exact); i++) {
        if (!cursor_take(text, '-') || !cursor_take_number(text, 1, 2, parts[i]))
            return false;
    }
    return calendar_is_valid(*date);
}

// Takes what may follow a date: nothing, or a T or a space and H, H:m, H:m:s or H:m:s.fraction.
static bool take_time(span_t *text, calendar_time_t *time)
{
    if (text->size == 0)
        return true;
    if (!(cursor_take(text, ' ') || cursor_take(text, 'T')) ||
        !cursor_take_number(text, 1, 2, &time->hour))
        return false;
    if (!cursor_take(text, ':'))
        return text->size == 0;
    if (!cursor_take_number(text, 1, 2, &time->minute))
        return false;
    if (!cursor_take(text, ':'))
        return true;
    if (!cursor_take_number(text, 1, 2, &time->second))
        return false;
    if (cursor_take(text, '.'))
        time->microsecond = cursor_take_microseconds(text, cursor_count_digits(*text));
    return true;
}

static bool parse_date(span_t text, bool is_exact, int64_t *days)
{
    calendar_time_t time = {0};
    if (!take_date(&text, is_exact, &time.date))
        return false;
    *days = calendar_to_days(time.date);
    if (*days != (int32_t)*days)
        return false;
    if (!is_exact)
        return text.size == 0 || *text.data == ' ' || *text.data == 'T';
    return take_time(&text, &time) && text.size == 0 &&
           (time.hour | time.minute | time.second | time.microsecond) == 0;
}

// Spark also takes a time alone, on today's date. That would differ on a replay, so it is no value.
static bool parse_timestamp(span_t text, type_kind_t kind, bool is_exact, const zone_t *zone,
                            int64_t *us)
{
    calendar_time_t time = {0};
    if (!take_date(&text, is_exact, &time.date) || !take_time(&text, &time) ||
        !calendar_to_us(time, us) || (text.size > 0 && !zone_find(cursor_trim(text), &zone)))
        return false;
    if (kind == TYPE_TIMESTAMP_NTZ)
        return text.size == 0 || !is_exact;
    *us = zone_to_utc(zone, *us);
    return true;
}

static bool parse(const type_t *type, span_t text, bool is_exact, const zone_t *zone,
                  scalar_t *value)
{
    WEIR_ASSERT(!type_is_nested(type));
    if (type_is_bytes(type)) {
        value->bytes = text;
        return true;
    }
    text = cursor_trim(text);
    if (text.size == 0)
        return false;
    switch (type->kind) {
    case TYPE_BOOLEAN:
        return parse_boolean(text, &value->integer);
    case TYPE_FLOAT:
    case TYPE_DOUBLE:
        return parse_real(text, type->kind, is_exact, &value->real);
    case TYPE_DECIMAL:
        return parse_decimal(text, type, is_exact, &value->decimal);
    case TYPE_DATE:
        return parse_date(text, is_exact, &value->integer);
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMP_NTZ:
        return parse_timestamp(text, type->kind, is_exact, zone, &value->integer);
    case TYPE_DAY_TIME:
    case TYPE_YEAR_MONTH:
        return interval_parse(type, text, &value->integer);
    case TYPE_VOID:
        return false;
    default:
        return parse_integer(text, type_width(type), &value->integer);
    }
}

bool text_parse(const type_t *type, span_t text, const zone_t *zone, scalar_t *value)
{
    return parse(type, text, false, zone, value);
}

bool text_parse_exact(const type_t *type, span_t text, const zone_t *zone, scalar_t *value)
{
    return parse(type, text, true, zone, value);
}
