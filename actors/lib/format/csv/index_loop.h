// format/csv/index_loop.h: the loop of the index kernels. Each includes it, and defines the three
// steps that depend on the processor.
#pragma once
#include "format/csv/index.h"

enum { STRIDE_BYTES = 64 };
_Static_assert((int)STRIDE_BYTES <= SLACK_BYTES, "the last stride reads past the text");

// A bit for each of the 64 bytes at `at` that equals one of two.
ALWAYS_INLINE uint64_t find_bytes(const char *at, char one, char other);
// Each bit becomes the parity of itself and all below it.
ALWAYS_INLINE uint64_t running_parity(uint64_t bits);
// The position of the lowest bit; anything if there is none.
ALWAYS_INLINE uint32_t lowest_bit(uint64_t bits);

// What one stride hands to the next.
typedef struct {
    uint64_t inside;                  // all ones within quotes
    uint64_t after_mark, after_close; // 1 if the last byte was a mark, or a closing quote
    uint64_t quoted_breaks;           // not 0 once a line break was met within quotes
    uint64_t doubled;                 // not 0 once a doubled quote was met
} carry_t;

typedef struct {
    uint64_t marks, breaks;
    uint64_t irregular;
} stride_t;

// Counts quotes to tell inside from outside, so a doubled quote closes and opens again. That holds
// while quotes open only after a mark, and close only before one.
ALWAYS_INLINE stride_t classify(const char *at, char separator, char quote, char escape,
                                carry_t *carry)
{
    uint64_t breaks = find_bytes(at, '\n', '\r');
    uint64_t marks = find_bytes(at, separator, separator) | breaks;
    uint64_t quotes = find_bytes(at, quote, quote) & ~breaks;
    if ((quotes | carry->inside | carry->after_close) == 0) {
        carry->after_mark = marks >> 63;
        return (stride_t){marks, breaks, 0};
    }
    uint64_t inside = running_parity(quotes) ^ carry->inside;
    marks &= ~inside;

    uint64_t opening = quotes & inside, closing = quotes & ~inside;
    uint64_t after_mark = marks << 1 | carry->after_mark;
    uint64_t after_close = closing << 1 | carry->after_close;
    uint64_t irregular =
        (opening & ~(after_mark | after_close)) | (after_close & ~(marks | opening));
    if (escape != quote)
        irregular |= find_bytes(at, escape, escape) & inside;
    *carry = (carry_t){-(inside >> 63), marks >> 63, closing >> 63,
                       carry->quoted_breaks | (breaks & inside),
                       carry->doubled | (opening & after_close)};
    return (stride_t){marks, breaks & marks, irregular};
}

// Both write more than they need to, since a branch for each bit would often be mispredicted.

// The stores are volatile because packing them into vectors, as GCC would, is slower.
ALWAYS_INLINE uint32_t *write_marks(uint32_t *out, uint64_t marks, uint32_t offset)
{
    enum { GROUP = 12 };
    uint32_t *end = out + __builtin_popcountll(marks);
    do {
#pragma GCC unroll GROUP
        for (int i = 0; i < GROUP; i++, marks &= marks - 1)
            *(volatile uint32_t *)out++ = offset + lowest_bit(marks);
    } while (out < end);
    return end;
}

ALWAYS_INLINE uint32_t *write_breaks(uint32_t *out, stride_t stride, uint32_t mark_count)
{
    uint64_t breaks = stride.breaks;
    uint32_t *end = out + __builtin_popcountll(breaks);
    do {
#pragma GCC unroll 2
        for (int i = 0; i < 2; i++, breaks &= breaks - 1)
            *out++ =
                mark_count + (uint32_t)__builtin_popcountll(stride.marks & (breaks - 1) & ~breaks);
    } while (out < end);
    return end;
}

ALWAYS_INLINE void index_text(csv_index_t *self, const csv_dialect_t *dialect, span_t text,
                              size_t start)
{
    *BUFFER_PUSH(&self->marks, uint32_t) = (uint32_t)start - 1;
    self->breaks.size = 0;
    size_t room = (text.size - start + STRIDE_BYTES) * sizeof(uint32_t);
    uint32_t *marks = (void *)buffer_reserve(&self->marks, room);
    uint32_t *breaks = (void *)buffer_reserve(&self->breaks, room);
    const uint32_t *first_mark = BUFFER_ITEMS(&self->marks, uint32_t);

    char separator = *dialect->separator.data, quote = dialect->quote, escape = dialect->escape;
    carry_t carry = {.after_mark = 1};
    for (size_t at = start; at < text.size; at += STRIDE_BYTES) {
        stride_t stride = classify(text.data + at, separator, quote, escape, &carry);
        if (UNLIKELY(stride.irregular || text.size - at < STRIDE_BYTES)) {
            if (text.size - at < STRIDE_BYTES)
                stride.irregular |= UINT64_C(1) << (text.size - at);
            stride.marks &= (stride.irregular - 1) & ~stride.irregular;
            stride.breaks &= stride.marks;
            text.size = at; // which makes this stride the last
        }
        breaks = write_breaks(breaks, stride, (uint32_t)(marks - first_mark));
        marks = write_marks(marks, stride.marks, (uint32_t)at);
    }
    self->marks.size = (size_t)((char *)marks - self->marks.data);
    self->breaks.size = (size_t)((char *)breaks - self->breaks.data);
    self->has_quoted_breaks |= carry.quoted_breaks != 0;
    self->has_escapes |= carry.doubled != 0;
}
