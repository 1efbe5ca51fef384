// expr/functions/digits.c: the bits of integers, and their digits in other bases.
#include "column/cursor.h"
#include "expr/function.h"

enum { BASE_MIN = 2, BASE_MAX = 36 };

static void append_digits(buffer_t *out, uint64_t value, unsigned base)
{
    char text[64], *at = text + sizeof text;
    do
        *--at = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[value % base];
    while ((value /= base) > 0);
    buffer_append(out, at, (size_t)(text + sizeof text - at));
}

KERNEL_BYTES(bin)
{
    append_digits(out, (uint64_t)call_long(call, 0, row), 2);
}

static unsigned digit_value(char byte)
{
    if (byte >= '0' && byte <= '9')
        return (unsigned)(byte - '0');
    return (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z' ? (unsigned)((byte | 0x20) - 'a') + 10
                                                        : BASE_MAX;
}

// Reads up to the first byte that is no digit. False if they need more than 64 bits.
static bool read_digits(span_t text, unsigned base, uint64_t *value)
{
    *value = 0;
    for (size_t i = 0; i < text.size && digit_value(text.data[i]) < base; i++) {
        if (__builtin_mul_overflow(*value, base, value) ||
            __builtin_add_overflow(*value, digit_value(text.data[i]), value))
            return false;
    }
    return true;
}

KERNEL_BYTES(conv)
{
    span_t text = call_bytes(call, 0, row);
    int64_t from = call_int(call, 1, row), to = call_int(call, 2, row);
    while (cursor_take(&text, ' '))
        continue;
    if (text.size == 0 || from < BASE_MIN || from > BASE_MAX || labs(to) < BASE_MIN ||
        labs(to) > BASE_MAX) {
        call_null(call, row);
        return;
    }
    bool has_minus = cursor_take(&text, '-');
    uint64_t value;
    if (!read_digits(text, (unsigned)from, &value)) {
        (void)call_fail(call, row, "ARITHMETIC_OVERFLOW", "conv: %s does not fit 64 bits",
                        call_show(call, 0, row));
        return;
    }
    bool has_top_bit = value >> 63;
    if (to > 0 && has_minus)
        value = has_top_bit ? UINT64_MAX : -value;
    if (to < 0 && (has_minus || has_top_bit))
        buffer_append_byte(out, '-');
    append_digits(out, to < 0 && has_top_bit ? -value : value, (unsigned)labs(to));
}

KERNEL(int32_t, bit_count)
{
    return __builtin_popcountll((uint64_t)call_scalar(call, 0, row).integer);
}

KERNEL(int8_t, bit_get)
{
    int32_t position = call_int(call, 1, row), count = 8 * (int32_t)type_width(call_type(call, 0));
    if (position < 0 || position >= count)
        return call_fail(call, row, "INVALID_PARAMETER_VALUE.BIT_POSITION_RANGE",
                         "%s: the position is %d, and must be from 0 to %d", call->name, position,
                         count - 1);
    return (int8_t)(call_scalar(call, 0, row).integer >> position & 1);
}

const function_t functions_digits[] = {
    {"bin", "n BIGINT -> STRING", "The binary digits of n, in two's complement.", .kernel = bin},
    {"conv", "digits STRING, from_base INT, to_base INT -> STRING",
     "Rewrites a 64-bit number in another base, from 2 to 36; as signed if to_base is negative.",
     .kernel = conv},
    {"bit_count", "n INTEGRAL|BOOLEAN -> INT", "How many bits are set in n, as a BIGINT.",
     .kernel = bit_count},
    {"bit_get getbit", "n INTEGRAL, position INT -> TINYINT", "One bit of n; the lowest is 0.",
     .kernel = bit_get},
    {0},
};
