// expr/text/conversion.c: one % conversion of Java's Formatter, such as %2$,10.3f.
#include "expr/text/conversion.h"
#include "column/text.h"
#include "expr/text/chars.h"
#include "expr/text/digits.h"
#include "expr/text/letter_case.h"

#include <inttypes.h>
#include <math.h>

static const struct {
    const char *letters, *flags;
    bool has_precision;
} kinds[] = {
    {"sSbB", "<-", true},    {"cC%", "<-", false},    {"n", "", false},
    {"d", "<-+ 0,(", false}, {"oxX", "<-#0", false},  {"f", "<-#+ 0,(", true},
    {"eE", "<-#+ 0(", true}, {"gG", "<-+ 0,(", true},
};

// -1 if there is none. Numbers past the limit stay past it.
static int read_number(span_t text, size_t *at)
{
    int value = -1;
    for (; *at < text.size && chars_is_ascii_digit(text.data[*at]); ++*at)
        if (value <= CONVERSION_WIDTH_MAX)
            value = MAX_OF(value, 0) * 10 + text.data[*at] - '0';
    return value;
}

bool conversion_has_flag(const conversion_t *self, char flag)
{
    return chars_until(self->flags, flag) < self->flags.size;
}

static const char *check(const conversion_t *self, const char *flags, bool has_precision)
{
    for (size_t at = 0; at < self->flags.size; at++)
        if (!chars_include(flags, self->flags.data[at]) ||
            chars_until(self->flags, self->flags.data[at]) < at)
            return "a flag is repeated or does not suit its conversion";
    bool is_left = conversion_has_flag(self, '-'), has_zeros = conversion_has_flag(self, '0');
    if ((is_left && has_zeros) ||
        (conversion_has_flag(self, '+') && conversion_has_flag(self, ' ')))
        return "two flags contradict each other";
    if ((is_left || has_zeros) && self->width < 0)
        return "the flags - and 0 need a width";
    if (self->width > CONVERSION_WIDTH_MAX || self->precision > CONVERSION_WIDTH_MAX)
        return "a width or a precision is over a million";
    return self->precision >= 0 && !has_precision ? "a conversion takes no precision" : NULL;
}

const char *conversion_parse(conversion_t *self, span_t *format)
{
    span_t text = *format;
    size_t at = 0;
    *self = (conversion_t){.argument = read_number(text, &at), .precision = -1};
    if (at > 0 && at < text.size && text.data[at] == '$') {
        at++;
    } else {
        self->argument = -1;
        at = 0;
    }
    size_t flags_start = at;
    while (at < text.size && chars_include("<-#+ 0,(", text.data[at]))
        at++;
    self->flags = chars_between(text, flags_start, at);
    self->width = read_number(text, &at);
    if (at + 1 < text.size && text.data[at] == '.' && chars_is_ascii_digit(text.data[at + 1])) {
        at++;
        self->precision = read_number(text, &at);
    }
    for (size_t i = 0; at < text.size && i < COUNT_OF(kinds); i++) {
        if (!chars_include(kinds[i].letters, text.data[at]))
            continue;
        self->letter = (char)(text.data[at] | 0x20);
        self->is_upper = self->letter != text.data[at];
        *format = chars_from(text, at + 1);
        return check(self, kinds[i].flags, kinds[i].has_precision);
    }
    return "a % is not followed by one of b, c, d, e, f, g, n, o, s, x and %";
}

static void insert_copies(buffer_t *out, size_t at, char byte, size_t count)
{
    size_t moved = out->size - at;
    buffer_extend(out, count);
    memmove(out->data + at + count, out->data + at, moved);
    memset(out->data + at, byte, count);
}

// Java measures text in UTF-16.
static size_t missing_width(const conversion_t *self, const buffer_t *out, size_t start)
{
    size_t width = chars_count_utf16(chars_from(buffer_span(out), start));
    return self->width > 0 && (size_t)self->width > width ? (size_t)self->width - width : 0;
}

static void print_exponent_form(const conversion_t *self, digits_t number, int places,
                                buffer_t *out)
{
    digits_round(&number, places + 1 - number.point, DIGITS_HALF_UP);
    int exponent = number.count > 0 ? number.point - 1 : 0;
    number.point = 1;
    digits_append_whole(&number, 1, 0, out);
    if (places > 0 || conversion_has_flag(self, '#'))
        buffer_append_byte(out, '.');
    digits_append_fraction(&number, places, out);
    buffer_printf(out, "e%+03d", exponent);
}

static void print_magnitude(const conversion_t *self, digits_t number, buffer_t *out)
{
    int places = self->letter == 'd' ? 0 : self->precision < 0 ? 6 : self->precision;
    bool has_exponent = self->letter == 'e';
    if (self->letter == 'g') {
        int significant = MAX_OF(places, 1);
        digits_round(&number, significant - number.point, DIGITS_HALF_UP);
        has_exponent = number.point < -3 || number.point > significant;
        places = significant - (has_exponent || number.count == 0 ? 1 : number.point);
    }
    if (has_exponent) {
        print_exponent_form(self, number, places, out);
        return;
    }
    digits_round(&number, places, DIGITS_HALF_UP);
    digits_append_whole(&number, 1, conversion_has_flag(self, ',') ? 3 : 0, out);
    if (places > 0 || conversion_has_flag(self, '#'))
        buffer_append_byte(out, '.');
    digits_append_fraction(&number, places, out);
}

static void print_signed(const conversion_t *self, const type_t *type, scalar_t value,
                         buffer_t *out)
{
    bool is_real = type->kind == TYPE_FLOAT || type->kind == TYPE_DOUBLE;
    if (is_real && isnan(value.real)) {
        buffer_append_text(out, "NaN");
        return;
    }
    bool is_infinite = is_real && isinf(value.real);
    digits_t number =
        is_infinite ? (digits_t){.is_negative = value.real < 0} : digits_of(type, value, out);
    bool is_bracketed = number.is_negative && conversion_has_flag(self, '(');
    size_t start = out->size;
    if (number.is_negative)
        buffer_append_byte(out, is_bracketed ? '(' : '-');
    else if (conversion_has_flag(self, '+') || conversion_has_flag(self, ' '))
        buffer_append_byte(out, conversion_has_flag(self, '+') ? '+' : ' ');
    size_t digits_start = out->size;
    if (is_infinite)
        buffer_append_text(out, "Infinity");
    else
        print_magnitude(self, number, out);
    buffer_append_text(out, is_bracketed ? ")" : "");
    if (!is_infinite && conversion_has_flag(self, '0'))
        insert_copies(out, digits_start, '0', missing_width(self, out, start));
}

static void print_bits(const conversion_t *self, const type_t *type, int64_t value, buffer_t *out)
{
    size_t start = out->size;
    uint64_t bits = (uint64_t)value & UINT64_MAX >> (64 - 8 * type_width(type));
    if (conversion_has_flag(self, '#'))
        buffer_append_text(out, self->letter == 'o' ? "0" : "0x");
    size_t digits_start = out->size;
    buffer_printf(out, self->letter == 'o' ? "%" PRIo64 : "%" PRIx64, bits);
    if (conversion_has_flag(self, '0'))
        insert_copies(out, digits_start, '0', missing_width(self, out, start));
}

static bool print_value(const conversion_t *self, const type_t *type, scalar_t value, buffer_t *out)
{
    bool is_integer = type->kind >= TYPE_BYTE && type->kind <= TYPE_LONG;
    bool is_fractional = type->kind >= TYPE_FLOAT && type->kind <= TYPE_DECIMAL;
    if (self->letter == 's')
        text_print(type, value, NULL, out);
    else if (self->letter == 'b')
        buffer_append_text(out, type->kind != TYPE_BOOLEAN || value.integer ? "true" : "false");
    else if (self->letter == 'c' && is_integer && type->kind != TYPE_LONG &&
             utf8proc_codepoint_valid((int32_t)value.integer))
        chars_append(out, (int32_t)value.integer);
    else if (chars_include("ox", self->letter) && is_integer)
        print_bits(self, type, value.integer, out);
    else if (self->letter == 'd' ? is_integer : chars_include("efg", self->letter) && is_fractional)
        print_signed(self, type, value, out);
    else
        return false;
    return true;
}

static void make_upper(buffer_t *out, size_t start)
{
    // A character at most trebles, so with this room the text stays put while it is read.
    size_t end = out->size;
    buffer_reserve(out, 3 * (end - start) + 4);
    letter_case_upper(chars_from(buffer_span(out), start), out);
    memmove(out->data + start, out->data + end, out->size - end);
    out->size -= end - start;
}

bool conversion_print(const conversion_t *self, const type_t *type, scalar_t value, buffer_t *out)
{
    size_t start = out->size;
    if (chars_include("%n", self->letter))
        buffer_append_byte(out, self->letter == 'n' ? '\n' : '%');
    else if (!type)
        buffer_append_text(out, self->letter == 'b' ? "false" : "null");
    else if (!print_value(self, type, value, out))
        return false;
    if (self->precision >= 0 && (!type || chars_include("sb", self->letter)))
        out->size =
            start + chars_skip_utf16(chars_from(buffer_span(out), start), (size_t)self->precision);
    if (self->is_upper)
        make_upper(out, start);
    if (self->width > 0)
        insert_copies(out, conversion_has_flag(self, '-') ? out->size : start, ' ',
                      missing_width(self, out, start));
    return true;
}
