// expr/text/charset.h: converts between UTF-8 and the character sets that Spark allows.
#pragma once
#include "base/arena.h"
#include "base/buffer.h"

#define CHARSET_NAMES "US-ASCII, ISO-8859-1, UTF-8, UTF-16, UTF-16BE, UTF-16LE and UTF-32"

// Converts one way, for one thread, and lasts as long as its arena.
typedef struct charset_converter charset_converter_t;
typedef enum { CHARSET_DONE, CHARSET_UNKNOWN, CHARSET_MALFORMED } charset_outcome_t;

charset_converter_t *charset_converter_new(arena_t *arena, bool is_encoding);
MUST_USE charset_outcome_t charset_convert(charset_converter_t *self, span_t name, span_t input,
                                           buffer_t *out);

// Appends `bytes`, with U+FFFD for each piece that is not UTF-8. An encoded surrogate is one piece
// for Java's decoder, and a piece a byte for Unicode.
void charset_repair_utf8(span_t bytes, bool is_as_java, buffer_t *out);
