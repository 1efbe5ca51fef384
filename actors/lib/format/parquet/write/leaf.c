// format/parquet/write/leaf.c: picks a leaf's encoding from samples, and cuts it into pages.
#include "format/parquet/write/leaf.h"
#include "format/parquet/write/bounds.h"
#include "format/parquet/write/dictionary.h"
#include "format/parquet/write/encoding.h"
#include "format/parquet/write/pack.h"
#include "format/parquet/write/page.h"
#include "format/parquet/write/schema.h"

enum {
    PAGE_VALUES = 32 * 1024,
    PAGE_BYTES = 1024 * KIB, // a page ends with the row that passes either limit
    DICTIONARY_BYTES_MAX = 128 * MIB,
    CHOICE_VALUES_MIN = 16, // no encoding makes up for its headers on fewer
    LARGE_COLUMN = 8192,    // values enough to repay a closer look
    TRIAL_COUNT = 3,
    TRIAL_VALUES = 129, // a first value, and one block of deltas
    TRIAL_BYTES = 32 * KIB,
};

// An encoding that is slower to write and read has to get below this share of the bytes.
static const double WORTHWHILE_SHARE = 0.875;

struct leaf_writer {
    page_writer_t pages;
    dictionary_t dictionary;
    encoding_memory_t encoding_memory;
    slice_builder_t spare;
    bounds_t bounds;
    arena_t arena;

    // The leaf at hand.
    const type_t *type;
    values_t values;
    group_column_t *column;
    buffer_t *out;
};

typedef struct {
    parquet_encoding_t encoding;
    double value_bytes; // on average
} choice_t;

leaf_writer_t *leaf_writer_new(parquet_compression_t compression)
{
    leaf_writer_t *self = NEW(leaf_writer_t, 1);
    self->pages = page_writer_make(compression);
    return self;
}

void leaf_writer_destroy(leaf_writer_t **self_p)
{
    leaf_writer_t *self = *self_p;
    if (!self)
        return;
    page_writer_free(&self->pages);
    dictionary_free(&self->dictionary);
    encoding_memory_free(&self->encoding_memory);
    slice_builder_free(&self->spare);
    bounds_free(&self->bounds);
    arena_free(&self->arena);
    free(self);
    *self_p = NULL;
}

// Adds values from `first` on to the page's body, and returns how many.
static size_t print_stretch(leaf_writer_t *self, parquet_encoding_t encoding, size_t first,
                            size_t count_max, size_t bytes_max)
{
    values_cursor_t cursor = {.piece = self->values.pieces};
    values_skip(&cursor, first);
    size_t count = values_measure(&self->values, cursor, count_max, bytes_max);
    slice_t stretch = values_read(&self->values, &cursor, count, &self->spare);
    encoding_print(encoding, &stretch, &self->encoding_memory, &self->pages.body);
    return count;
}

// Encodes a few short stretches from across the column.
static choice_t try_encoding(leaf_writer_t *self, parquet_encoding_t encoding)
{
    size_t count = self->values.count, tried = 0;
    size_t trial_count = count < LARGE_COLUMN ? 1 : TRIAL_COUNT;
    for (size_t i = 0; i < trial_count; i++)
        tried += print_stretch(self, encoding, count / trial_count * i, TRIAL_VALUES, TRIAL_BYTES);
    choice_t choice = {encoding, (double)self->pages.body.size / (double)tried};
    self->pages.body.size = 0;
    return choice;
}

static choice_t better_of(choice_t fast, choice_t slow)
{
    return slow.value_bytes < fast.value_bytes * WORTHWHILE_SHARE ? slow : fast;
}

static choice_t choose_without_dictionary(leaf_writer_t *self, choice_t plain)
{
    switch (schema_physical_type(self->type)) {
    case PARQUET_TYPE_INT32:
    case PARQUET_TYPE_INT64:
        return better_of(plain, try_encoding(self, PARQUET_ENCODING_DELTA_BINARY_PACKED));
    case PARQUET_TYPE_BYTE_ARRAY:
        return better_of(try_encoding(self, PARQUET_ENCODING_DELTA_LENGTH_BYTE_ARRAY),
                         try_encoding(self, PARQUET_ENCODING_DELTA_BYTE_ARRAY));
    default:
        return plain;
    }
}

static unsigned index_width(size_t entry_count)
{
    return MAX_OF(pack_width(entry_count - 1), 1);
}

// Builds the dictionary, unless a sample shows that it would not beat `rival`, or it turns out so.
static bool try_dictionary(leaf_writer_t *self, choice_t plain, choice_t rival)
{
    double count = (double)self->values.count;
    size_t expected = dictionary_estimate(&self->dictionary, &self->values);
    double bytes = (double)expected * plain.value_bytes + count * index_width(expected) / 8;
    // Readers filter fastest on a dictionary, so one that is small in any case always wins.
    double budget = count * MAX_OF(rival.value_bytes * WORTHWHILE_SHARE, 0.5);
    // The estimate is rough and tends to be low, and giving up late is costly.
    return expected <= DICTIONARY_ENTRIES_MAX / 2 && bytes <= budget &&
           dictionary_build(&self->dictionary, &self->values, expected,
                            (size_t)MIN_OF(budget, DICTIONARY_BYTES_MAX));
}

// Leaves the dictionary built if that is the choice.
static parquet_encoding_t choose_encoding(leaf_writer_t *self)
{
    const values_t *values = &self->values;
    if (values->count < CHOICE_VALUES_MIN || self->type->kind == TYPE_BOOLEAN)
        return PARQUET_ENCODING_PLAIN;
    bool came_as_dictionary = values->stored_count <= values->count / 8;
    if (came_as_dictionary && dictionary_build(&self->dictionary, values, 1, DICTIONARY_BYTES_MAX))
        return PARQUET_ENCODING_RLE_DICTIONARY;
    choice_t plain = try_encoding(self, PARQUET_ENCODING_PLAIN);
    choice_t direct = choose_without_dictionary(self, plain);
    return !came_as_dictionary && try_dictionary(self, plain, direct)
               ? PARQUET_ENCODING_RLE_DICTIONARY
               : direct.encoding;
}

static void flush_page(leaf_writer_t *self, parquet_page_type_t type, parquet_encoding_t encoding,
                       size_t entry_count)
{
    self->column->encodings |= 1u << encoding;
    self->column->uncompressed_bytes +=
        page_writer_flush(&self->pages, type, encoding, entry_count, self->out);
}

static void print_values(leaf_writer_t *self, parquet_encoding_t encoding, const slice_t *values)
{
    bounds_add_values(&self->bounds, self->type, values);
    encoding_print(encoding, values, &self->encoding_memory, &self->pages.body);
}

static void print_indices(leaf_writer_t *self, size_t first, size_t count)
{
    unsigned width = index_width(self->dictionary.entries.slice.count);
    buffer_append_byte(&self->pages.body, (char)width);
    pack_hybrid(BUFFER_ITEMS(&self->dictionary.indices, uint16_t) + first, count, width,
                &self->pages.body);
}

static void write_dictionary_page(leaf_writer_t *self)
{
    const slice_t *entries = &self->dictionary.entries.slice;
    page_writer_forget(&self->pages);
    print_values(self, PARQUET_ENCODING_PLAIN, entries);
    flush_page(self, PARQUET_PAGE_DICTIONARY, PARQUET_ENCODING_PLAIN, entries->count);
}

static void write_data_pages(leaf_writer_t *self, const levels_t *levels,
                             parquet_encoding_t encoding)
{
    const values_t *values = &self->values;
    values_cursor_t cursor = {.piece = values->pieces};
    bool is_indexed = encoding == PARQUET_ENCODING_RLE_DICTIONARY;
    size_t done = 0;
    page_writer_forget(&self->pages);
    for (size_t first = 0, end; first < levels->count; first = end) {
        size_t count =
            is_indexed ? PAGE_VALUES : values_measure(values, cursor, PAGE_VALUES, PAGE_BYTES);
        if (done + count >= values->count)
            count = SIZE_MAX; // the last page takes the nulls that follow
        end = levels_page_end(levels, first, &count);
        WEIR_ASSERT(count <= values->count - done);

        levels_print(levels, first, end, &self->pages.body);
        if (is_indexed) {
            print_indices(self, done, count);
        } else if (count > 0) {
            slice_t page = values_read(values, &cursor, count, &self->spare);
            print_values(self, encoding, &page);
        }
        // The DELTA encodings have a header even for no values, which readers disagree on.
        flush_page(self, PARQUET_PAGE_DATA,
                   is_indexed || count > 0 ? encoding : PARQUET_ENCODING_PLAIN, end - first);
        done += count;
    }
    WEIR_ASSERT(done == values->count);
}

// What PLAIN and Snappy would make of the values, on the low side, since Snappy does a little
// better on whole pages than on a sample.
static double usual_size_bytes(leaf_writer_t *self)
{
    size_t count = print_stretch(self, PARQUET_ENCODING_PLAIN, self->values.count / 2,
                                 PAGE_SAMPLE_BYTES / sizeof(int64_t), PAGE_SAMPLE_BYTES);
    double value_bytes = (double)page_writer_try_snappy(&self->pages) / (double)count;
    return value_bytes * (double)self->values.count * WORTHWHILE_SHARE;
}

static void write_pages(leaf_writer_t *self, const levels_t *levels)
{
    group_column_t *column = self->column;
    parquet_encoding_t encoding = choose_encoding(self);
    if (encoding == PARQUET_ENCODING_RLE_DICTIONARY)
        write_dictionary_page(self);
    column->data_start = self->out->size;
    double credit_bytes = self->pages.credit_bytes;
    write_data_pages(self, levels, encoding);
    column->end = self->out->size;

    bool is_usual =
        encoding == PARQUET_ENCODING_PLAIN || encoding == PARQUET_ENCODING_RLE_DICTIONARY;
    if (!is_usual && self->pages.codec == PARQUET_CODEC_SNAPPY &&
        self->values.count >= LARGE_COLUMN)
        self->pages.credit_bytes =
            credit_bytes + usual_size_bytes(self) - (double)(column->end - column->start);
}

static void copy_bound(scalar_t *bound, arena_t *arena)
{
    bound->bytes.data = arena_copy(arena, bound->bytes.data, bound->bytes.size);
}

void leaf_writer_run(leaf_writer_t *self, const type_t *type, const levels_t *levels,
                     const column_t *chunks, size_t chunk_count, parquet_group_t *group)
{
    arena_reset(&self->arena);
    self->type = type;
    self->values = values_of(type, chunks, chunk_count, &self->arena);
    self->out = &group->bytes;
    self->bounds.statistics =
        (parquet_statistics_t){.null_count = (int64_t)(levels->count - self->values.count)};
    if (group->columns.size == 0)
        self->pages.credit_bytes = 0;
    group->codec = self->pages.codec;
    group_column_t *column = self->column = BUFFER_PUSH(&group->columns, group_column_t);
    *column = (group_column_t){.start = group->bytes.size,
                               .entry_count = levels->count,
                               .encodings = 1u << PARQUET_ENCODING_RLE};

    write_pages(self, levels);

    column->statistics = self->bounds.statistics;
    if (type_is_bytes(type) && column->statistics.has_bounds) {
        copy_bound(&column->statistics.min, &group->arena);
        copy_bound(&column->statistics.max, &group->arena);
    }
}
