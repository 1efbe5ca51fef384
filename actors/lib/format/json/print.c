// format/json/print.c: writes values as JSON text.
#include "format/json/print.h"
#include "column/calendar.h"
#include "column/text.h"

#include <math.h>

static bool needs_escape(char byte)
{
    return (uint8_t)byte < ' ' || byte == '"' || byte == '\\';
}

static void print_escape(char byte, buffer_t *out)
{
    static const char plain[] = "\"\\\b\f\n\r\t", escaped[] = "\"\\bfnrt";
    const char *found = memchr(plain, byte, sizeof plain - 1);
    if (found)
        buffer_append(out, (char[]){'\\', escaped[found - plain]}, 2);
    else
        buffer_printf(out, "\\u%04X", byte);
}

void json_print_string(span_t text, buffer_t *out)
{
    buffer_append_byte(out, '"');
    for (size_t at = 0; at < text.size;) {
        char *first = buffer_reserve(out, text.size - at), *to = first;
        while (at < text.size && !needs_escape(text.data[at]))
            *to++ = text.data[at++];
        out->size += (size_t)(to - first);
        if (at < text.size)
            print_escape(text.data[at++], out);
    }
    buffer_append_byte(out, '"');
}

// Writes at least `width` digits, after `before` unless that is 0.
static void print_digits(char before, uint64_t number, int width, buffer_t *out)
{
    char text[48] = {0}, *end = text + 24, *at = end;
    for (; number > 0 || end - at < width; number /= 10)
        *--at = (char)('0' + number % 10);
    if (before)
        *--at = before;
    memcpy(buffer_extend(out, (size_t)(end - at)), at, 24);
}

void json_print_real(const type_t *type, double value, buffer_t *out)
{
    buffer_append(out, "\"", !isfinite(value));
    text_print(type, (scalar_t){.real = value}, NULL, out);
    buffer_append(out, "\"", !isfinite(value));
}

// As Java's BigDecimal does it, which turns to an exponent below 0.000001.
static void print_decimal(const type_t *type, scalar_t value, buffer_t *out)
{
    size_t start = out->size + (value.decimal < 0);
    text_print(type, value, NULL, out);
    char *number = buffer_text(out) + start;
    if (type->scale <= 6 || strncmp(number, "0.000000", 8) != 0)
        return;
    int zeros = MIN_OF((int)strspn(number + 2, "0"), type->scale - 1);
    char digits[TYPE_DECIMAL_DIGITS_MAX + 1];
    memcpy(digits, number + 2 + zeros, (size_t)(type->scale - zeros) + 1);
    out->size = start;
    buffer_printf(out, "%c%s%sE-%d", digits[0], digits[1] ? "." : "", digits + 1, zeros + 1);
}

static void print_base64(span_t bytes, buffer_t *out)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < bytes.size; at += 3) {
        uint8_t group[3] = {0};
        size_t count = MIN_OF(bytes.size - at, 3);
        memcpy(group, bytes.data + at, count);
        uint32_t bits = (uint32_t)(group[0] << 16 | group[1] << 8 | group[2]);
        char *to = buffer_extend(out, 4);
        for (size_t i = 0; i < 4; i++)
            to[i] = i <= count ? digits[bits >> (18 - 6 * i) & 63] : '=';
    }
}

static void print_date(calendar_date_t date, buffer_t *out)
{
    print_digits(date.year < 0      ? '-'
                 : date.year > 9999 ? '+'
                                    : 0,
                 (uint64_t)abs(date.year), 4, out);
    print_digits('-', (uint64_t)date.month, 2, out);
    print_digits('-', (uint64_t)date.day, 2, out);
}

static void print_local_time(int64_t local_us, const json_style_t *style, buffer_t *out)
{
    calendar_time_t time = calendar_from_us(local_us);
    print_date(time.date, out);
    print_digits('T', (uint64_t)time.hour, 2, out);
    print_digits(':', (uint64_t)time.minute, 2, out);
    print_digits(':', (uint64_t)time.second, 2, out);
    print_digits('.', (uint64_t)time.microsecond, 6, out);
    out->size -= style->has_microseconds ? 0 : 3;
}

static void print_timestamp(int64_t utc_us, const json_style_t *style, buffer_t *out)
{
    int64_t local_us = zone_to_local(style->zone, utc_us);
    uint64_t seconds = (uint64_t)labs(local_us - utc_us) / CALENDAR_SECOND_US;
    print_local_time(local_us, style, out);
    if (seconds == 0) {
        buffer_append_byte(out, 'Z');
        return;
    }
    print_digits(local_us < utc_us ? '-' : '+', seconds / 3600, 2, out);
    print_digits(':', seconds / 60 % 60, 2, out);
    if (seconds % 60 != 0)
        print_digits(':', seconds % 60, 2, out);
}

// For the types that JSON lacks, whose text needs no escapes.
static void print_quoted(const type_t *type, scalar_t value, const json_style_t *style,
                         buffer_t *out)
{
    buffer_append_byte(out, '"');
    if (type->kind == TYPE_BINARY)
        print_base64(value.bytes, out);
    else if (type->kind == TYPE_DATE)
        print_date(calendar_from_days(value.integer), out);
    else if (type->kind == TYPE_TIMESTAMP)
        print_timestamp(value.integer, style, out);
    else if (type->kind == TYPE_TIMESTAMP_NTZ)
        print_local_time(value.integer, style, out);
    else
        text_print(type, value, style->zone, out);
    buffer_append_byte(out, '"');
}

static void print_scalar(const type_t *type, scalar_t value, const json_style_t *style,
                         buffer_t *out)
{
    switch (type->kind) {
    case TYPE_BOOLEAN:
        buffer_append_text(out, value.integer ? "true" : "false");
        break;
    case TYPE_BYTE:
    case TYPE_SHORT:
    case TYPE_INT:
    case TYPE_LONG:
        if (value.integer < 0)
            print_digits('-', -(uint64_t)value.integer, 1, out);
        else
            print_digits(0, (uint64_t)value.integer, 1, out);
        break;
    case TYPE_FLOAT:
    case TYPE_DOUBLE:
        json_print_real(type, value.real, out);
        break;
    case TYPE_DECIMAL:
        print_decimal(type, value, out);
        break;
    case TYPE_STRING:
        json_print_string(value.bytes, out);
        break;
    default:
        print_quoted(type, value, style, out);
    }
}

// Makes a string of what was printed from `start` on.
static void quote_tail(buffer_t *out, size_t start)
{
    buffer_t text = {0};
    buffer_append(&text, out->data + start, out->size - start);
    out->size = start;
    json_print_string(buffer_span(&text), out);
    buffer_free(&text);
}

static void print_entry(const column_t *entries, uint32_t row, const json_style_t *style,
                        buffer_t *out)
{
    entries = column_resolve(entries, &row);
    size_t start = out->size;
    json_print(&entries->children[0], row, style, out);
    if (out->data[start] != '"')
        quote_tail(out, start);
    buffer_append_byte(out, ':');
    json_print(&entries->children[1], row, style, out);
}

static void print_list(const column_t *list, uint32_t row, const json_style_t *style, buffer_t *out)
{
    bool is_map = list->type->kind == TYPE_MAP;
    buffer_append_byte(out, is_map ? '{' : '[');
    for (uint32_t at = list->offsets[row]; at < list->offsets[row + 1]; at++) {
        buffer_append(out, ",", at > list->offsets[row]);
        (is_map ? print_entry : json_print)(list->children, at, style, out);
    }
    buffer_append_byte(out, is_map ? '}' : ']');
}

static void print_struct(const column_t *column, uint32_t row, const json_style_t *style,
                         buffer_t *out)
{
    buffer_append_byte(out, '{');
    size_t start = out->size;
    for (uint32_t i = 0; i < column->type->field_count; i++) {
        if (!style->keeps_null_fields && column_is_null(&column->children[i], row))
            continue;
        const char *name = column->type->fields[i].name;
        buffer_append(out, ",", out->size > start);
        json_print_string((span_t){name, strlen(name)}, out);
        buffer_append_byte(out, ':');
        json_print(&column->children[i], row, style, out);
    }
    buffer_append_byte(out, '}');
}

void json_print(const column_t *column, uint32_t row, const json_style_t *style, buffer_t *out)
{
    column = column_resolve(column, &row);
    if (column_is_null(column, row))
        buffer_append_text(out, "null");
    else if (column->type->kind == TYPE_STRUCT)
        print_struct(column, row, style, out);
    else if (type_is_list(column->type))
        print_list(column, row, style, out);
    else
        print_scalar(column->type, column_get(column, row), style, out);
}
