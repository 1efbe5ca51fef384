// column/interval.c: reads and prints intervals as Spark's CAST does.
#include "column/interval.h"
#include "column/calendar.h"
#include "column/cursor.h"

#include <inttypes.h>

static const struct {
    const char *name;
    char separator; // from the field before
    int64_t size;
} fields[] = {
    [INTERVAL_YEAR] = {"YEAR", 0, 12},
    [INTERVAL_MONTH] = {"MONTH", '-', 1},
    [INTERVAL_DAY] = {"DAY", 0, CALENDAR_DAY_US},
    [INTERVAL_HOUR] = {"HOUR", ' ', 3600 * CALENDAR_SECOND_US},
    [INTERVAL_MINUTE] = {"MINUTE", ':', 60 * CALENDAR_SECOND_US},
    [INTERVAL_SECOND] = {"SECOND", ':', CALENDAR_SECOND_US},
};

const char *interval_field_name(interval_field_t field)
{
    return fields[field].name;
}

int64_t interval_field_size(interval_field_t field)
{
    return fields[field].size;
}

static bool take_keyword(span_t *text, const char *word)
{
    *text = cursor_trim(*text);
    return cursor_take_word(text, word, strlen(word));
}

static bool take_amount(const type_t *type, span_t *text, int128_t *total)
{
    enum { DIGITS_MAX = 18, FRACTION_DIGITS_MAX = 9 };
    int sign = cursor_take_sign(text);
    *total = 0;
    for (int field = type->start_field; field <= type->end_field; field++) {
        bool is_first = field == type->start_field;
        if (!is_first && !cursor_take(text, fields[field].separator))
            return false;
        size_t count = cursor_count_digits(*text);
        if (count == 0 || count > DIGITS_MAX)
            return false;
        int128_t amount = 0;
        for (; count > 0; count--, cursor_skip(text, 1))
            amount = amount * 10 + (*text->data - '0');
        amount *= fields[field].size;
        if (!is_first && amount >= fields[field - 1].size)
            return false;
        *total += amount;
    }
    if (type->end_field == INTERVAL_SECOND && cursor_take(text, '.')) {
        size_t count = cursor_count_digits(*text);
        if (count == 0 || count > FRACTION_DIGITS_MAX)
            return false;
        *total += cursor_take_microseconds(text, count);
    }
    *total *= sign < 0 ? -1 : 1;
    return true;
}

static bool take_literal(const type_t *type, span_t *text, int128_t *total)
{
    *text = cursor_trim(*text);
    int sign = cursor_take_sign(text);
    if (!cursor_take(text, '\'') || !take_amount(type, text, total) || !cursor_take(text, '\''))
        return false;
    *total *= sign < 0 ? -1 : 1;
    return take_keyword(text, fields[type->start_field].name) &&
           (type->start_field == type->end_field ||
            (take_keyword(text, "TO") && take_keyword(text, fields[type->end_field].name)));
}

bool interval_parse(const type_t *type, span_t text, int64_t *value)
{
    int128_t total;
    bool is_literal = take_keyword(&text, "INTERVAL");
    if (!(is_literal ? take_literal : take_amount)(type, &text, &total) || text.size > 0)
        return false;
    *value = type->kind == TYPE_YEAR_MONTH ? (int32_t)total : (int64_t)total;
    return *value == total;
}

void interval_print_fields(const type_t *type, buffer_t *out)
{
    buffer_append_text(out, fields[type->start_field].name);
    if (type->end_field != type->start_field)
        buffer_printf(out, " TO %s", fields[type->end_field].name);
}

void interval_print(const type_t *type, int64_t value, buffer_t *out)
{
    buffer_append_text(out, value < 0 ? "INTERVAL '-" : "INTERVAL '");
    uint64_t left = value < 0 ? -(uint64_t)value : (uint64_t)value;
    for (int field = type->start_field; field <= type->end_field; field++) {
        if (field > type->start_field)
            buffer_append_byte(out, fields[field].separator);
        uint64_t size = (uint64_t)fields[field].size;
        buffer_printf(out, "%0*" PRIu64, field > INTERVAL_DAY ? 2 : 1, left / size);
        left %= size;
    }
    if (type->end_field == INTERVAL_SECOND && left > 0) {
        buffer_printf(out, ".%06" PRIu64, left);
        while (out->data[out->size - 1] == '0')
            out->size--;
    }
    buffer_append_text(out, "' ");
    interval_print_fields(type, out);
}
