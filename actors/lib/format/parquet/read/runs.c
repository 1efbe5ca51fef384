// format/parquet/read/runs.c: expands Parquet's packed integers, eight at a time.
#include "format/parquet/read/runs.h"
#include "column/bits.h"

enum { GROUP = 8, MINIBLOCK_STEP = 32, WORD_BITS_MAX = 57 };

ALWAYS_INLINE uint64_t load_word(const uint8_t *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

// The value that starts at `bit`. `width` is from 1 to 64.
ALWAYS_INLINE uint64_t load_packed(const uint8_t *bytes, size_t bit, unsigned width)
{
    uint64_t word = load_word(bytes + bit / 8) >> bit % 8;
    if (width > WORD_BITS_MAX)
        word |= (uint64_t)bytes[bit / 8 + 8] << 1 << (63 - bit % 8);
    return word & UINT64_MAX >> (64 - width);
}

static void unpack_bits(const uint8_t *packed, uint8_t *out, size_t count)
{
    for (size_t i = 0; i < count; i += GROUP) {
        // Copies the byte eight times, keeps another bit of each copy, and carries it to bit 7.
        uint64_t kept = packed[i / GROUP] * 0x0101010101010101u & 0x8040201008040201u;
        uint64_t flags = (kept + 0x7f7f7f7f7f7f7f7fu) >> 7 & 0x0101010101010101u;
        memcpy(out + i, &flags, sizeof flags);
    }
}

static void unpack_levels(const uint8_t *packed, unsigned width, uint8_t *out, size_t count)
{
    if (width == 1) {
        unpack_bits(packed, out, count);
        return;
    }
    for (size_t i = 0; i < count; i += GROUP, packed += width) {
        uint64_t word = load_word(packed);
#pragma GCC unroll 8
        for (size_t j = 0; j < GROUP; j++, word >>= width)
            out[i + j] = word & ((1u << width) - 1);
    }
}

ALWAYS_INLINE void unpack_indices_of(const uint8_t *restrict packed, unsigned width,
                                     uint32_t *restrict out, size_t count)
{
    for (size_t i = 0; i < count; i += GROUP, packed += width) {
#pragma GCC unroll 8
        for (size_t j = 0; j < GROUP; j++)
            out[i + j] = (uint32_t)load_packed(packed, j * width, width);
    }
}

// The widths that dictionaries have in practice get loops of their own, with constant shifts.
static void unpack_indices(const uint8_t *packed, unsigned width, uint32_t *out, size_t count)
{
#define WIDTH(bits)                                                                                \
    case bits:                                                                                     \
        unpack_indices_of(packed, bits, out, count);                                               \
        break;
#define WIDTHS(first) WIDTH(first) WIDTH((first) + 1) WIDTH((first) + 2) WIDTH((first) + 3)
    switch (width) {
        WIDTHS(1) WIDTHS(5) WIDTHS(9) WIDTHS(13) WIDTHS(17);
    case 0:
        memset(out, 0, count * sizeof *out);
        break;
    default:
        unpack_indices_of(packed, width, out, count);
    }
#undef WIDTHS
#undef WIDTH
}

bool runs_read_bits(input_t *in, uint8_t *out, size_t count)
{
    input_t packed = input_take(in, bits_bytes(count));
    if (!in->failed)
        unpack_bits(packed.at, out, count);
    return !in->failed;
}

typedef struct {
    size_t count;
    const uint8_t *packed; // NULL if `value` is repeated
    uint32_t value;
} run_t;

// The last run may be padded, and some writers leave the padding out.
ALWAYS_INLINE bool next_run(input_t *in, unsigned width, size_t wanted, run_t *run)
{
    uint64_t header = input_varint(in);
    if (header > UINT32_MAX)
        return input_fail(in);
    if (header & 1) {
        *run = (run_t){.count = MIN_OF((header >> 1) * GROUP, wanted)};
        run->packed = input_take(in, bits_bytes(run->count * width)).at;
    } else {
        *run = (run_t){.count = MIN_OF(header >> 1, wanted)};
        run->value = input_fixed(in, bits_bytes(width));
    }
    return !in->failed;
}

bool runs_read_levels(input_t *in, unsigned bit_width, uint8_t *out, size_t count)
{
    for (run_t run; count > 0; count -= run.count, out += run.count) {
        if (!next_run(in, bit_width, count, &run))
            return false;
        if (run.packed)
            unpack_levels(run.packed, bit_width, out, run.count);
        else
            memset(out, (int)run.value, run.count);
    }
    return true;
}

bool runs_read_indices(input_t *in, unsigned bit_width, uint32_t *out, size_t count)
{
    if (bit_width > 32)
        return input_fail(in);
    for (run_t run; count > 0; count -= run.count, out += run.count) {
        if (!next_run(in, bit_width, count, &run))
            return false;
        if (run.packed) {
            unpack_indices(run.packed, bit_width, out, run.count);
        } else {
            for (size_t i = 0; i < run.count; i++)
                out[i] = run.value;
        }
    }
    return true;
}

// Sums wrap around, as they did for the writer. Returns the last one.
ALWAYS_INLINE uint64_t add_deltas(const uint8_t *packed, unsigned width, uint64_t least,
                                  uint64_t sum, size_t value_bytes, char *out, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        sum += least + (width > 0 ? load_packed(packed, i * width, width) : 0);
        memcpy(out + i * value_bytes, &sum, value_bytes);
    }
    return sum;
}

ALWAYS_INLINE bool read_deltas(input_t *in, size_t value_bytes, char *out, size_t count)
{
    uint64_t block_count = input_varint(in), miniblocks = input_varint(in);
    uint64_t total = input_varint(in), sum = (uint64_t)input_zigzag(in);
    if (total != count || miniblocks == 0 || block_count > INT32_MAX || block_count < miniblocks)
        return input_fail(in);
    size_t per_miniblock = block_count / miniblocks;
    if (per_miniblock % MINIBLOCK_STEP != 0)
        return input_fail(in);
    memcpy(out, &sum, value_bytes);
    for (size_t done = 1; done < count && !in->failed;) {
        uint64_t least = (uint64_t)input_zigzag(in);
        input_t widths = input_take(in, miniblocks);
        while (done < count && input_left(&widths) > 0) {
            unsigned width = input_fixed(&widths, 1);
            size_t used = MIN_OF(per_miniblock, count - done);
            if (width > 64 || bits_bytes(used * width) > input_left(in))
                return input_fail(in);
            sum =
                add_deltas(in->at, width, least, sum, value_bytes, out + done * value_bytes, used);
            input_take(in, MIN_OF(per_miniblock / 8 * width, input_left(in)));
            done += used;
        }
    }
    return !in->failed;
}

bool runs_read_deltas(input_t *in, size_t value_bytes, void *out, size_t count)
{
    return value_bytes == sizeof(int32_t) ? read_deltas(in, sizeof(int32_t), out, count)
                                          : read_deltas(in, sizeof(int64_t), out, count);
}
