// tests/tools/csv_to_parquet.c: decodes a CSV file, and hands its rows to Python as Parquet.
//
//     csv_to_parquet OPTIONS-AS-JSON < CSV > PARQUET
#include "format/csv/csv.h"
#include "format/parquet/writer.h"

#include <stdio.h>

static bool decode(decoder_t *decoder, span_t file, builder_t *rows, err_t *err)
{
    size_t start;
    if (csv_format.open_file(decoder, "f", file, true, &start, err) != FORMAT_OK)
        return false;
    format_block_t block = {{file.data + start, file.size - start}, SIZE_MAX, .is_final = true};
    return csv_format.decode(decoder, &block, rows, err);
}

static void print_parquet(const column_t *rows, buffer_t *out)
{
    parquet_encoder_t *encoder = parquet_encoder_new(PARQUET_UNCOMPRESSED);
    parquet_group_t *group = parquet_encode(encoder, rows->type, rows, 1);
    parquet_footer_t *footer = parquet_footer_new(rows->type);
    parquet_footer_add(footer, group);
    buffer_append_text(out, PARQUET_MAGIC);
    buffer_append(out, parquet_group_bytes(group).data, parquet_group_bytes(group).size);
    parquet_footer_print(footer, out);
    parquet_footer_destroy(&footer);
    parquet_group_destroy(&group);
    parquet_encoder_destroy(&encoder);
}

int main(int argc, char **argv)
{
    WEIR_ASSERT(argc == 2);
    buffer_t file = {0}, out = {0};
    while (!feof(stdin) && !ferror(stdin))
        file.size += fread(buffer_reserve(&file, MIB), 1, MIB, stdin);

    arena_t arena = {0};
    err_t err;
    json_t *options = json_loads(argv[1], 0, NULL);
    decoder_t *decoder = csv_format.create(options, &err);
    builder_t *rows = decoder ? builder_new(format_schema(&arena, options, &err)) : NULL;
    bool ok = rows && decode(decoder, buffer_span(&file), rows, &err);
    if (ok) {
        column_t view = builder_view(rows, &arena);
        print_parquet(&view, &out);
        ok = fwrite(out.data, 1, out.size, stdout) == out.size;
    } else {
        (void)fprintf(stderr, "%s\n", err.text);
    }
    builder_destroy(&rows);
    csv_format.destroy(&decoder);
    json_decref(options);
    arena_free(&arena);
    buffer_free(&file);
    buffer_free(&out);
    return !ok;
}
