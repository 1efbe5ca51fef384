// format/json/syntax.h: steps over JSON's white space and punctuation.
//
//   for (bool more = json_first_item(&at, ']'); more; more = json_next_item(&at))
//       at = ...the end of the item...;
//   return json_close(parser, at, ']');
#pragma once
#include "format/json/parser.h"

ALWAYS_INLINE bool json_is_space(char byte)
{
    return (uint8_t)byte <= ' ' && (byte == ' ' || byte == '\t' || byte == '\r');
}

ALWAYS_INLINE const char *json_skip_space(const char *at)
{
    while (UNLIKELY(json_is_space(*at)))
        at++;
    return at;
}

// Steps over an opening bracket. False if the closing one comes next.
ALWAYS_INLINE bool json_first_item(const char **at, char closer)
{
    *at = json_skip_space(*at + 1);
    return **at != closer;
}

// Steps over the comma after an item. False if there is none.
ALWAYS_INLINE bool json_next_item(const char **at)
{
    if (**at != ',') {
        *at = json_skip_space(*at);
        if (**at != ',')
            return false;
    }
    *at = json_skip_space(*at + 1);
    return true;
}

ALWAYS_INLINE const char *json_close(json_parser_t *parser, const char *at, char closer)
{
    if (LIKELY(*at == closer))
        return at + 1;
    return json_parser_fail(parser, at,
                            closer == '}' ? "expected ',' or '}'" : "expected ',' or ']'");
}

// Steps from the end of a key to its value. `at` may be NULL, after a fault in the key.
ALWAYS_INLINE const char *json_skip_colon(json_parser_t *parser, const char *at)
{
    if (UNLIKELY(!at))
        return NULL;
    at = json_skip_space(at);
    return LIKELY(*at == ':') ? json_skip_space(at + 1)
                              : json_parser_fail(parser, at, "expected ':'");
}

// Where the value starts, for a key that was checked before.
static inline const char *json_member_value(json_parser_t *parser, const char *key)
{
    const char *value = json_skip_colon(parser, parser->code->skip_value(parser, key, 0));
    WEIR_ASSERT(value);
    return value;
}
