// format/json/tokens.h: reads and checks JSON without regard to a schema.
//
// Compiled once for each processor, after its kernels:
//   STRIDE              how many bytes a kernel looks at
//   count_plain(at)     how many of them come before a quote, a backslash or a control character
//   count_same(at, b)   how many of them come before the first that differs
#pragma once
#include "format/json/escape.h"
#include "format/json/syntax.h"

#define QUOTED(number) #number
#define TOO_DEEP(limit) "objects and arrays are nested more than " QUOTED(limit) " deep"

static const char *fail_in_string(json_parser_t *parser, const char *at)
{
    return json_parser_fail(parser, at,
                            *at == '\\' ? "an escape is unknown, or is half a surrogate pair"
                                        : "a control character in a string is not escaped");
}

// Goes on from within a string to its end. `out` may be NULL.
ALWAYS_INLINE const char *finish_string(json_parser_t *parser, const char *at, buffer_t *out)
{
    buffer_t unused;
    size_t *size = out ? &out->size : &unused.size;
    for (unused.size = 0;;) {
        char discarded[STRIDE + JSON_ESCAPED_BYTES_MAX];
        char *to = out ? buffer_reserve(out, sizeof discarded) : discarded;
        size_t count = count_plain(at);
        *size += count;
        memcpy(to, at, STRIDE);
        if (count == STRIDE) {
            at += STRIDE;
            continue;
        }
        at += count;
        if (*at == '"')
            return at + 1;
        const char *end = *at == '\\' ? json_read_escape(at, to + count, size) : NULL;
        if (UNLIKELY(!end))
            return fail_in_string(parser, at);
        at = end;
    }
}

static __attribute__((noinline)) const char *read_string(json_parser_t *parser, const char *at,
                                                         buffer_t *out)
{
    WEIR_ASSERT(out);
    return finish_string(parser, at + 1, out);
}

// The same, with no call for a string that is short and plain.
ALWAYS_INLINE const char *read_likely_short_string(json_parser_t *parser, const char *at,
                                                   buffer_t *out)
{
    size_t count = count_plain(at + 1), size = out->size;
    if (UNLIKELY(at[1 + count] != '"' || out->capacity - size <= STRIDE))
        return read_string(parser, at, out);
    memcpy(out->data + size, at + 1, STRIDE);
    out->size = size + count;
    return at + count + 2;
}

static const char *fail_at_key(json_parser_t *parser, const char *at)
{
    return json_parser_fail(parser, at, "expected a key in double quotes");
}

ALWAYS_INLINE bool starts_with(const char *at, const char *word)
{
    return memcmp(at, word, strlen(word)) == 0;
}

// NULL if there is no digit.
static const char *skip_digits(const char *at)
{
    if (!scan_is_digit(*at))
        return NULL;
    for (uint64_t unused = 0; scan_is_digit(*at);)
        at = scan_digits(at, &unused);
    return at;
}

static const char *skip_number(json_parser_t *parser, const char *start)
{
    const char *at = start + (*start == '-');
    // Not JSON, but Python writes them and Spark reads them.
    if (starts_with(start, "NaN") && !parser->refuses_non_finite)
        return at + strlen("NaN");
    if (starts_with(at, "Infinity") && !parser->refuses_non_finite)
        return at + strlen("Infinity");
    at = *at == '0' ? at + 1 : skip_digits(at);
    if (at && *at == '.')
        at = skip_digits(at + 1);
    if (at && (*at | 0x20) == 'e')
        at = skip_digits(at + 1 + (at[1] == '-' || at[1] == '+'));
    return at ? at : json_parser_fail(parser, start, "expected a value");
}

static const char *skip_value(json_parser_t *parser, const char *at, uint32_t depth);

static const char *skip_items(json_parser_t *parser, const char *at, uint32_t depth)
{
    if (depth >= JSON_DEPTH_MAX)
        return json_parser_fail(parser, at, TOO_DEEP(JSON_DEPTH_MAX));
    char closer = *at == '{' ? '}' : ']';
    for (bool more = json_first_item(&at, closer); more; more = json_next_item(&at)) {
        if (closer == '}')
            at = *at == '"' ? json_skip_colon(parser, finish_string(parser, at + 1, NULL))
                            : fail_at_key(parser, at);
        if (!at || !(at = skip_value(parser, at, depth + 1)))
            return NULL;
    }
    return json_close(parser, at, closer);
}

static const char *skip_value(json_parser_t *parser, const char *at, uint32_t depth)
{
    if (*at == '"')
        return finish_string(parser, at + 1, NULL);
    if (*at == '{' || *at == '[')
        return skip_items(parser, at, depth);
    if (starts_with(at, "null") || starts_with(at, "true"))
        return at + 4;
    return starts_with(at, "false") ? at + 5 : skip_number(parser, at);
}
