// format/json/escape.h: reads the escapes in JSON strings.
#pragma once
#include "column/scan.h"

enum { JSON_ESCAPED_BYTES_MAX = 4 };

// The UTF-16 unit that \uXXXX stands for, or more than 0xFFFF if `at` is something else.
ALWAYS_INLINE uint32_t json_read_unit(const char *at)
{
    // Each hexadecimal digit's value, plus one.
    // clang-format off
    static const uint8_t ranks[256] = {['0'] = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10,
                                       ['A'] = 11, 12, 13, 14, 15, 16,
                                       ['a'] = 11, 12, 13, 14, 15, 16};
    // clang-format on
    if (at[0] != '\\' || at[1] != 'u')
        return UINT32_MAX;
    const uint8_t *digits = (const uint8_t *)at + 2;
    return (ranks[digits[0]] - 1u) << 12 | (ranks[digits[1]] - 1u) << 8 |
           (ranks[digits[2]] - 1u) << 4 | (ranks[digits[3]] - 1u);
}

ALWAYS_INLINE size_t json_write_character(uint32_t character, char *out)
{
    if (character < 0x80) {
        out[0] = (char)character;
        return 1;
    }
    size_t size = character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i > 0; i--, character >>= 6)
        out[i] = (char)(0x80 | (character & 0x3F));
    out[0] = (char)(0xFF00 >> size | character);
    return size;
}

// Writes the character that the escape at `at` stands for, and adds its bytes to *size. Returns
// where the escape ends, or NULL if it is unknown or half a surrogate pair.
ALWAYS_INLINE const char *json_read_escape(const char *at, char *out, size_t *size)
{
    static const char meanings[256] = {['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
                                       ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};
    char meaning = meanings[(uint8_t)at[1]];
    if (meaning) {
        *out = meaning;
        ++*size;
        return at + 2;
    }
    uint32_t character = json_read_unit(at);
    if (UNLIKELY(character > 0xFFFF))
        return NULL;
    if (character - 0xD800 < 0x800) {
        at += 6;
        uint32_t high = character - 0xD800, low = json_read_unit(at) - 0xDC00;
        if (high >= 0x400 || low >= 0x400)
            return NULL;
        character = 0x10000 + (high << 10 | low);
    }
    *size += json_write_character(character, out);
    return at + 6;
}
