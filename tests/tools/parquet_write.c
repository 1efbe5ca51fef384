// tests/tools/parquet_write.c: `parquet_write COMPRESSION OUT` turns the columns spelt on stdin
// into a file, and prints each leaf's statistics as JSON.
//
// The input is 32-bit numbers and blobs (a size, then the bytes); e2e/support/columns.py makes it.
#include "format/parquet/writer.h"

#include <inttypes.h>
#include <stdio.h>

static arena_t arena;

static uint32_t read_number(void)
{
    uint32_t number;
    WEIR_ASSERT(fread(&number, sizeof number, 1, stdin) == 1);
    return number;
}

// Each blob is an allocation of its own with just the promised slack, for the sanitizer's sake.
static buffer_t blobs;

static void *read_blob(void)
{
    size_t size = read_number();
    char *blob = *BUFFER_PUSH(&blobs, char *) = memory_alloc(size + SLACK_BYTES);
    WEIR_ASSERT(fread(blob, 1, size, stdin) == size);
    memset(blob + size, 0xA5, SLACK_BYTES);
    return blob;
}

static const type_t *read_type(void)
{
    type_t *type = ARENA_NEW(&arena, type_t, 1);
    type->kind = read_number();
    type->precision = (uint8_t)read_number();
    type->scale = (uint8_t)read_number();
    type->field_count = read_number();
    field_t *fields = ARENA_NEW(&arena, field_t, type->field_count);
    for (uint32_t i = 0; i < type->field_count; i++) {
        fields[i].name = read_blob();
        fields[i].nullable = read_number();
        fields[i].type = read_type();
    }
    type->fields = fields;
    return type;
}

static column_t read_column(const type_t *type)
{
    column_t column = {.type = type, .encoding = read_number()};
    column.length = read_number();
    column.values = read_blob();
    column_t *children = ARENA_NEW(&arena, column_t, type->field_count + 1);
    column.children = children;
    if (column.encoding != COLUMN_FLAT) {
        children[0] = read_column(type);
        return column;
    }
    column.null_count = read_number();
    column.validity = column.null_count > 0 ? read_blob() : NULL;
    column.offsets = type_has_offsets(type) ? read_blob() : NULL;
    for (uint32_t i = 0; i < type->field_count; i++)
        children[i] = read_column(type->fields[i].type);
    return column;
}

static parquet_group_t *read_group(parquet_encoder_t *encoder, const type_t *schema)
{
    size_t chunk_count = read_number();
    column_t *chunks = ARENA_NEW(&arena, column_t, chunk_count);
    for (size_t i = 0; i < chunk_count; i++)
        chunks[i] = read_column(schema);
    return parquet_encode(encoder, schema, chunks, chunk_count);
}

// As the hex digits of its bytes in memory.
static void print_bound(const char *name, const type_t *type, scalar_t value)
{
    span_t bytes = {(const char *)&value, type->kind == TYPE_DECIMAL ? 16 : 8};
    if (type_is_bytes(type))
        bytes = value.bytes;
    printf(", \"%s\": \"", name);
    for (size_t i = 0; i < bytes.size; i++)
        printf("%02x", (uint8_t)bytes.data[i]);
    printf("\"");
}

static void print_statistics(const parquet_footer_t *footer, const type_t *type, size_t *leaf)
{
    for (uint32_t i = 0; i < type->field_count; i++)
        print_statistics(footer, type->fields[i].type, leaf);
    if (type_is_nested(type))
        return;
    const parquet_statistics_t *statistics = parquet_footer_statistics(footer, (*leaf)++);
    printf("{\"nulls\": %" PRId64 ", \"nan\": %d", statistics->null_count, statistics->has_nan);
    if (statistics->has_bounds) {
        print_bound("min", type, statistics->min);
        print_bound("max", type, statistics->max);
    }
    printf("}\n");
}

int main(int argc, char **argv)
{
    WEIR_ASSERT(argc == 3);
    parquet_encoder_t *encoder = parquet_encoder_new(strtol(argv[1], NULL, 10));
    const type_t *schema = read_type();
    parquet_footer_t *footer = parquet_footer_new(schema);
    buffer_t file = {0};
    buffer_append_text(&file, PARQUET_MAGIC);
    for (uint32_t left = read_number(); left > 0; left--) {
        parquet_group_t *group = read_group(encoder, schema);
        buffer_append(&file, parquet_group_bytes(group).data, parquet_group_bytes(group).size);
        parquet_footer_add(footer, group);
        parquet_group_destroy(&group);
    }
    parquet_footer_print(footer, &file);
    print_statistics(footer, schema, &(size_t){0});

    FILE *out = fopen(argv[2], "wb");
    WEIR_ASSERT(out && fwrite(file.data, 1, file.size, out) == file.size && fclose(out) == 0);
    buffer_free(&file);
    parquet_footer_destroy(&footer);
    parquet_encoder_destroy(&encoder);
    for (size_t i = 0; i < BUFFER_COUNT(&blobs, char *); i++)
        free(BUFFER_ITEMS(&blobs, char *)[i]);
    buffer_free(&blobs);
    arena_free(&arena);
    return 0;
}
