// format/parquet/write/pack.c: packs integers into bits, a word at a time.
#include "format/parquet/write/pack.h"
#include "format/parquet/write/thrift.h"
#include "format/parquet/write/word.h"

enum {
    GROUP = 8,    // values that fill a whole number of bytes at any width
    RUN_MIN = 32, // shorter runs save little, and slow readers down
    MINIBLOCK = 32,
    MINIBLOCKS = 4,
    BLOCK = MINIBLOCK * MINIBLOCKS,
};

// Closes the gaps between four 16-bit lanes.
ALWAYS_INLINE uint64_t squeeze(uint64_t lanes, unsigned width)
{
    const uint64_t even = 0x0000FFFF0000FFFFu;
    uint64_t pairs = (lanes & even) | (lanes >> 16 & even) << width;
    return (uint32_t)pairs | pairs >> 32 << 2 * width;
}

ALWAYS_INLINE void pack_group(const uint16_t *values, unsigned width, char *out)
{
    uint64_t low = squeeze(word_load(values), width), high = squeeze(word_load(values + 4), width);
    // With an odd width the halves share a byte.
    word_store(out, low);
    word_store(out + width / 2, width % 2 ? high << 4 | low >> (4 * width - 4) : high);
}

// Makes a shift by `width` a constant, which is several times faster.
#define CASE(width, call)                                                                          \
    case (width):                                                                                  \
        call(width);                                                                               \
        break;
#define CASES_4(from, call)                                                                        \
    CASE(from, call) CASE((from) + 1, call) CASE((from) + 2, call) CASE((from) + 3, call)
#define CASES_16(from, call)                                                                       \
    CASES_4(from, call)                                                                            \
    CASES_4((from) + 4, call) CASES_4((from) + 8, call) CASES_4((from) + 12, call)

ALWAYS_INLINE void pack_groups(const uint16_t *values, size_t groups, unsigned width, char *out)
{
    for (size_t i = 0; i < groups; i++)
        pack_group(values + i * GROUP, width, out + i * width);
}

void pack_bits(const uint16_t *values, size_t count, unsigned width, buffer_t *out)
{
    size_t groups = count / GROUP;
    char *packed = buffer_extend(out, groups * width);
#define PACK(constant) pack_groups(values, groups, constant, packed)
    switch (width) {
        CASES_16(1, PACK)
    default:
        WEIR_ASSERT(!"a width of 1 to 16");
    }
#undef PACK
    if (count % GROUP) {
        uint16_t last[GROUP] = {0};
        memcpy(last, values + groups * GROUP, count % GROUP * sizeof *values);
        pack_group(last, width, buffer_extend(out, width));
    }
}

void pack_run(uint16_t value, size_t count, unsigned width, buffer_t *out)
{
    put_varint(out, count << 1);
    buffer_append(out, &value, (width + 7) / 8);
}

static void pack_literals(const uint16_t *values, size_t count, unsigned width, buffer_t *out)
{
    if (count == 0)
        return;
    put_varint(out, (count + GROUP - 1) / GROUP << 1 | 1);
    pack_bits(values, count, width, out);
}

ALWAYS_INLINE bool all_are(const uint16_t *values, size_t count, uint16_t value)
{
    uint64_t difference = 0;
    for (size_t i = 0; i < count; i += 4)
        difference |= word_load(values + i) ^ value * 0x0001000100010001u;
    return difference == 0;
}

void pack_hybrid(const uint16_t *values, size_t count, unsigned width, buffer_t *out)
{
    size_t done = 0;
    for (size_t at = 0; at + RUN_MIN <= count;) {
        uint16_t value = values[at];
        if (!all_are(values + at, RUN_MIN, value)) {
            at += RUN_MIN;
            continue;
        }
        size_t end = at + RUN_MIN;
        while (at > done && all_are(values + at - GROUP, GROUP, value))
            at -= GROUP;
        while (end + GROUP <= count && all_are(values + end, GROUP, value))
            end += GROUP;
        while (end < count && values[end] == value)
            end++;
        pack_literals(values + done, at - done, width, out);
        pack_run(value, end - at, width, out);
        at = done = end;
    }
    pack_literals(values + done, count - done, width, out);
}

ALWAYS_INLINE void pack_miniblock_as(const uint64_t *values, unsigned width, char *out)
{
#pragma GCC unroll 1
    for (size_t first = 0; first < MINIBLOCK; first += GROUP) {
        uint64_t word = 0;
#pragma GCC unroll 8
        for (size_t i = 0; i < GROUP; i++) {
            size_t shift = i * width % 64;
            word |= values[first + i] << shift;
            if (shift + width >= 64) {
                word_store(out + i * width / 64 * WORD_BYTES, word);
                word = shift ? values[first + i] >> (64 - shift) : 0;
            }
        }
        word_store(out + (size_t)width / WORD_BYTES * WORD_BYTES, word);
        out += width;
    }
}

static void pack_miniblock(const uint64_t *values, unsigned width, buffer_t *out)
{
    char *packed = buffer_extend(out, (size_t)width * MINIBLOCK / 8);
#define PACK(constant) pack_miniblock_as(values, constant, packed)
    switch (width) {
        CASES_16(1, PACK)
        CASES_16(17, PACK)
        CASES_16(33, PACK)
        CASES_16(49, PACK)
    default: // a width of 0 has no bytes
        break;
    }
#undef PACK
}

static void pack_block(uint64_t *deltas, size_t count, int64_t least, buffer_t *out)
{
    put_zigzag(out, least);
    size_t widths_at = out->size;
    memset(buffer_extend(out, MINIBLOCKS), 0, MINIBLOCKS);
    for (size_t i = count; i % MINIBLOCK; i++)
        deltas[i] = (uint64_t)least;
    for (size_t first = 0; first < count; first += MINIBLOCK) {
        uint64_t used_bits = 0;
        for (size_t i = 0; i < MINIBLOCK; i++)
            used_bits |= deltas[first + i] -= (uint64_t)least;
        out->data[widths_at++] = (char)pack_width(used_bits);
        pack_miniblock(deltas + first, pack_width(used_bits), out);
    }
}

// Differences wrap around at the width of the values, as readers expect.
ALWAYS_INLINE int64_t take_deltas(const void *values, size_t count, bool is_long, uint64_t *deltas)
{
    const uint32_t *ints = values;
    const uint64_t *longs = values;
    int64_t least = INT64_MAX;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        int64_t delta =
            is_long ? (int64_t)(longs[i + 1] - longs[i]) : (int32_t)(ints[i + 1] - ints[i]);
        least = MIN_OF(least, delta);
        deltas[i] = (uint64_t)delta;
    }
    return least;
}

void pack_deltas(const void *values, size_t count, size_t value_bytes, buffer_t *out)
{
    bool is_long = value_bytes == sizeof(int64_t);
    put_varint(out, BLOCK);
    put_varint(out, MINIBLOCKS);
    put_varint(out, count);
    put_zigzag(out, is_long ? *(const int64_t *)values : *(const int32_t *)values);
    for (size_t first = 0; first < count - 1; first += BLOCK) {
        uint64_t deltas[BLOCK];
        size_t size = MIN_OF(count - 1 - first, BLOCK);
        const char *block = (const char *)values + first * value_bytes;
        int64_t least = is_long ? take_deltas(block, size, true, deltas)
                                : take_deltas(block, size, false, deltas);
        pack_block(deltas, size, least, out);
    }
}

void pack_expand_bits(const uint8_t *bits, size_t count, uint16_t *values)
{
    // The product holds bit n of a nibble at the bottom of lane n.
    const uint64_t spread = 0x0000200040008001u, lanes = 0x0001000100010001u;
    for (size_t i = 0; i < count; i += GROUP) {
        uint64_t byte = bits[i / GROUP];
        word_store(values + i, (byte & 15) * spread & lanes);
        word_store(values + i + 4, (byte >> 4) * spread & lanes);
    }
}
