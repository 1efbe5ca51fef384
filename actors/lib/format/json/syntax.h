// format/json/syntax.h: steps over JSON's white space and punctuation.
//
//   for (bool more = json_first_item(&at, ']'); more; more = json_next_item(&at))
//       at = ...the end of the item...;
//   return json_close(parser, at, ']');
#pragma once
#include "column/cursor.h"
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

// The rest is for text that was checked before.

static inline span_t json_checked_value(json_parser_t *parser, const char *at)
{
    return (span_t){at, (size_t)(parser->code->skip_value(parser, at, 0) - at)};
}

static inline bool json_starts_number(char byte)
{
    return (byte >= '0' && byte <= '9') || byte == '-' || byte == 'N' || byte == 'I';
}

static inline bool json_is_whole(span_t number)
{
    cursor_take(&number, '-');
    return cursor_count_digits(number) == number.size;
}

// A place in an array or an object.
typedef struct {
    const char *key;   // NULL in an array
    const char *value; // NULL past the last item
} json_item_t;

static inline json_item_t json_item_at(json_parser_t *parser, const char *at, bool has_key)
{
    return has_key ? (json_item_t){at, json_member_value(parser, at)} : (json_item_t){NULL, at};
}

static inline json_item_t json_item_first(json_parser_t *parser, const char *at)
{
    bool is_object = *at == '{';
    return json_first_item(&at, is_object ? '}' : ']') ? json_item_at(parser, at, is_object)
                                                       : (json_item_t){0};
}

static inline json_item_t json_item_next(json_parser_t *parser, json_item_t item)
{
    const char *at = parser->code->skip_value(parser, item.value, 0);
    return json_next_item(&at) ? json_item_at(parser, at, item.key != NULL) : (json_item_t){0};
}

#define JSON_EACH_ITEM(item, parser, container)                                                    \
    for (json_item_t item = json_item_first(parser, container); (item).value;                      \
         (item) = json_item_next(parser, item))
