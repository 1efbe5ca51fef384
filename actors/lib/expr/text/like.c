// expr/text/like.c: matches the patterns of SQL's LIKE.
//
// The first piece must start the text and the last must end it. Each of the others is taken at its
// earliest place, which leaves the most room for the rest, so nothing is ever tried again.
#include "expr/text/like.h"
#include "expr/text/chars.h"

// Stands for _ in a piece; UTF-8 has no such byte.
static const char ANY_CHARACTER = (char)0xFF;

typedef struct {
    size_t start, end; // in `bytes`
    size_t characters;
    bool has_wildcard;
} piece_t;

static piece_t *start_piece(like_t *self)
{
    piece_t *piece = BUFFER_PUSH(&self->pieces, piece_t);
    *piece = (piece_t){.start = self->bytes.size, .end = self->bytes.size};
    return piece;
}

const char *like_compile(like_t *self, span_t pattern, int32_t escape)
{
    self->bytes.size = self->pieces.size = 0;
    buffer_reserve(&self->bytes, pattern.size);
    piece_t *piece = start_piece(self);
    for (size_t at = 0; at < pattern.size;) {
        int32_t character = chars_next(pattern, &at);
        if (character == escape) {
            if (at == pattern.size)
                return "INVALID_FORMAT.ESC_AT_THE_END";
            character = chars_next(pattern, &at);
            if (character != '%' && character != '_' && character != escape)
                return "INVALID_FORMAT.ESC_IN_THE_MIDDLE";
            chars_append(&self->bytes, character);
        } else if (character == '%') {
            piece = start_piece(self);
            continue;
        } else if (character == '_') {
            buffer_append_byte(&self->bytes, ANY_CHARACTER);
            piece->has_wildcard = true;
        } else {
            chars_append(&self->bytes, character);
        }
        piece->end = self->bytes.size;
        piece->characters++;
    }
    return NULL;
}

void like_free(like_t *self)
{
    buffer_free(&self->bytes);
    buffer_free(&self->pieces);
}

static span_t bytes_of(const like_t *self, const piece_t *piece)
{
    return chars_between(buffer_span(&self->bytes), piece->start, piece->end);
}

// Drops the piece from the start of `*text`, if it is there.
static inline bool take_start(span_t piece, span_t *text)
{
    size_t at = 0;
    for (size_t i = 0; i < piece.size; i++) {
        if (at == text->size)
            return false;
        if (piece.data[i] == ANY_CHARACTER)
            at += chars_width(text->data[at]);
        else if (piece.data[i] != text->data[at++])
            return false;
    }
    *text = chars_from(*text, at);
    return true;
}

static bool take_end(const like_t *self, const piece_t *piece, span_t *text)
{
    size_t start = text->size;
    for (size_t i = 0; i < piece->characters; i++) {
        if (start == 0)
            return false;
        start = chars_back(*text, start);
    }
    span_t end = chars_from(*text, start);
    text->size = start;
    return take_start(bytes_of(self, piece), &end);
}

// Drops all up to the end of the piece's first occurrence.
static bool take_first(const like_t *self, const piece_t *piece, span_t *text)
{
    span_t bytes = bytes_of(self, piece);
    if (!piece->has_wildcard) {
        const char *found = chars_find(*text, bytes);
        if (found)
            *text = chars_from(*text, (size_t)(found - text->data) + bytes.size);
        return found;
    }
    for (; text->size >= bytes.size; *text = chars_from(*text, chars_width(*text->data)))
        if (take_start(bytes, text))
            return true;
    return false;
}

bool like_matches(const like_t *self, span_t text)
{
    const piece_t *first = BUFFER_ITEMS(&self->pieces, piece_t);
    const piece_t *last = first + BUFFER_COUNT(&self->pieces, piece_t) - 1;
    if (!take_start(bytes_of(self, first), &text))
        return false;
    if (first == last)
        return text.size == 0;
    if (!take_end(self, last, &text))
        return false;
    for (const piece_t *piece = first + 1; piece < last; piece++)
        if (!take_first(self, piece, &text))
            return false;
    return true;
}
