// tests/unit/test_parquet_encoders.c: the Parquet writer's kernels, against bit-by-bit decoders.
#include "format/parquet/write/bounds.h"
#include "format/parquet/write/dictionary.h"
#include "format/parquet/write/pack.h"
#include "unit.h"

enum { VALUES_MAX = 700 };

typedef struct {
    const uint8_t *bytes;
    size_t bit;
} reader_t;

static uint64_t take_bits(reader_t *reader, unsigned width)
{
    uint64_t value = 0;
    for (unsigned i = 0; i < width; i++)
        value |= (uint64_t)bits_get(reader->bytes, reader->bit++) << i;
    return value;
}

static uint64_t take_varint(reader_t *reader)
{
    uint64_t low = take_bits(reader, 7);
    return take_bits(reader, 1) ? low | take_varint(reader) << 7 : low;
}

static uint64_t take_zigzag(reader_t *reader)
{
    uint64_t value = take_varint(reader);
    return value >> 1 ^ -(value & 1);
}

static uint64_t random_bits(uint64_t *seed, unsigned width)
{
    return width ? unit_random(seed) >> (64 - width) : 0;
}

static void assert_hybrid(const buffer_t *packed, const uint16_t *values, size_t count,
                          unsigned width)
{
    reader_t reader = {.bytes = (const uint8_t *)packed->data};
    for (size_t at = 0; at < count;) {
        uint64_t header = take_varint(&reader);
        bool is_run = header % 2 == 0;
        uint64_t repeated = is_run ? take_bits(&reader, (width + 7) / 8 * 8) : 0;
        for (size_t left = header / 2 * (is_run ? 1 : 8); left > 0; left--, at++)
            assert_int_equal(is_run ? repeated : take_bits(&reader, width),
                             at < count ? values[at] : 0);
    }
    assert_int_equal(reader.bit, packed->size * 8);
}

static void runs_and_packed_bits_decode_at_every_width(void **state)
{
    (void)state;
    uint64_t seed = unit_seed();
    buffer_t packed = {0};
    for (unsigned round = 0; round < 1600; round++) {
        unsigned width = round % 16 + 1, run_length = 1 + unit_below(&seed, 80) * (round % 3);
        size_t count = 1 + unit_below(&seed, VALUES_MAX);
        uint16_t values[VALUES_MAX];
        for (size_t i = 0; i < count; i++)
            values[i] =
                i && unit_below(&seed, run_length) ? values[i - 1] : random_bits(&seed, width);
        packed.size = 0;
        pack_hybrid(values, count, width, &packed);
        assert_hybrid(&packed, values, count, width);
    }
    buffer_free(&packed);
}

static void assert_deltas(const buffer_t *packed, const char *values, size_t count, size_t size)
{
    reader_t reader = {.bytes = (const uint8_t *)packed->data};
    uint64_t block = take_varint(&reader), miniblocks = take_varint(&reader);
    assert_int_equal(take_varint(&reader), count);
    uint64_t value = take_zigzag(&reader);
    assert_memory_equal(&value, values, size);
    for (size_t at = 1; at < count;) {
        uint64_t least = take_zigzag(&reader);
        reader_t widths = reader;
        reader.bit += miniblocks * 8;
        for (size_t mini = 0; mini < miniblocks && at < count; mini++) {
            unsigned width = take_bits(&widths, 8);
            assert_true(width <= size * 8);
            for (size_t i = 0; i < block / miniblocks; i++, at++) {
                value += least + take_bits(&reader, width);
                assert_true(at >= count || memcmp(&value, values + at * size, size) == 0);
            }
        }
    }
    assert_int_equal(reader.bit, packed->size * 8);
}

static void deltas_decode_at_every_width_and_wrap_around(void **state)
{
    (void)state;
    uint64_t seed = unit_seed();
    buffer_t packed = {0};
    for (unsigned round = 0; round < 1300; round++) {
        size_t size = round % 2 ? 4 : 8, count = 1 + unit_below(&seed, VALUES_MAX);
        uint64_t values[VALUES_MAX], value = unit_random(&seed);
        for (size_t i = 0; i < count; i++, value += random_bits(&seed, round % 65) - 3)
            memcpy((char *)values + i * size, &value, size);
        packed.size = 0;
        pack_deltas(values, count, size, &packed);
        assert_deltas(&packed, (const char *)values, count, size);
    }
    buffer_free(&packed);
}

// Strings that differ only in their size or in one byte, which may be a zero.
static void make_similar_strings(uint64_t *seed, uint32_t longest, slice_builder_t *strings)
{
    slice_builder_reset(strings, 0);
    for (size_t i = 0; i < VALUES_MAX; i++) {
        char bytes[100] = {0};
        bytes[unit_below(seed, longest)] = (char)(unit_below(seed, 3) * 0x7F);
        slice_builder_add(strings, (span_t){bytes, longest - unit_below(seed, MIN_OF(longest, 4))});
    }
}

static int compare(span_t left, span_t right)
{
    return scalar_compare(type_simple(TYPE_BINARY), (scalar_t){.bytes = left},
                          (scalar_t){.bytes = right});
}

static values_t values_in(const slice_t *slice, piece_t *piece)
{
    *piece = (piece_t){.count = slice->count, .stored = *slice};
    return (values_t){slice->count, slice->count, slice->width, piece, piece + 1};
}

static void a_dictionary_holds_each_of_many_similar_strings_once(void **state)
{
    (void)state;
    uint64_t seed = unit_seed();
    dictionary_t dictionary = {0};
    slice_builder_t strings = {0};
    for (uint32_t longest = 1; longest < 80; longest++) {
        make_similar_strings(&seed, longest, &strings);
        values_t values = values_in(&strings.slice, &(piece_t){0});
        assert_true(dictionary_build(&dictionary, &values, 1, MIB));
        const slice_t *entries = &dictionary.entries.slice;
        for (size_t i = 0; i < values.count; i++) {
            span_t entry = slice_get(entries, BUFFER_ITEMS(&dictionary.indices, uint16_t)[i]);
            assert_int_equal(compare(entry, slice_get(&strings.slice, i)), 0);
        }
        for (size_t i = 0; i < entries->count; i++) {
            for (size_t j = 0; j < i; j++)
                assert_true(compare(slice_get(entries, i), slice_get(entries, j)) != 0);
        }
        assert_false(dictionary_build(&dictionary, &values, 1, slice_size_bytes(entries) - 1));
    }
    slice_builder_free(&strings);
    dictionary_free(&dictionary);
}

static void a_dictionary_is_sized_by_a_sample_and_stops_at_its_limit(void **state)
{
    (void)state;
    enum { COUNT = 200000 };
    static int32_t numbers[COUNT + SLACK_BYTES];
    const size_t periods[] = {1, 12, 5000, DICTIONARY_ENTRIES_MAX, DICTIONARY_ENTRIES_MAX + 1};
    values_t values =
        values_in(&(slice_t){COUNT, sizeof *numbers, (const char *)numbers, NULL}, &(piece_t){0});
    dictionary_t dictionary = {0};
    for (const size_t *period = periods; period < periods + COUNT_OF(periods); period++) {
        for (size_t i = 0; i < COUNT; i++)
            numbers[i] = (int32_t)(i % *period);
        assert_in_range(dictionary_estimate(&dictionary, &values), *period / 2, *period * 2);
        assert_int_equal(dictionary_build(&dictionary, &values, 1, MIB),
                         *period <= DICTIONARY_ENTRIES_MAX);
    }
    dictionary_free(&dictionary);
}

static void the_bounds_of_similar_strings_are_exact(void **state)
{
    (void)state;
    uint64_t seed = unit_seed();
    slice_builder_t strings = {0};
    for (uint32_t longest = 1; longest < 80; longest++) {
        make_similar_strings(&seed, longest, &strings);
        bounds_t bounds = {0};
        bounds_add_values(&bounds, type_simple(TYPE_BINARY), &strings.slice);
        bool has_min = false, has_max = false;
        for (size_t i = 0; i < strings.slice.count; i++) {
            int above_min = compare(slice_get(&strings.slice, i), bounds.statistics.min.bytes);
            int above_max = compare(slice_get(&strings.slice, i), bounds.statistics.max.bytes);
            assert_true(above_min >= 0 && above_max <= 0);
            has_min |= above_min == 0;
            has_max |= above_max == 0;
        }
        assert_true(has_min && has_max);
        bounds_free(&bounds);
    }
    slice_builder_free(&strings);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(runs_and_packed_bits_decode_at_every_width),
        cmocka_unit_test(deltas_decode_at_every_width_and_wrap_around),
        cmocka_unit_test(a_dictionary_holds_each_of_many_similar_strings_once),
        cmocka_unit_test(a_dictionary_is_sized_by_a_sample_and_stops_at_its_limit),
        cmocka_unit_test(the_bounds_of_similar_strings_are_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
