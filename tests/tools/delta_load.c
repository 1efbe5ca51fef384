// tests/tools/delta_load.c: appends the rows of a Parquet file to a Delta table, in one commit.
//
//     delta_load TABLE FILE OPTIONS
//
// OPTIONS is a JSON object that may have "partitionBy", "properties" and "targetBytes".
#include "delta/data.h"
#include "format/parquet/reader.h"

#include <stdio.h>

enum { CHUNKS_PER_GROUP = 3 };

static bool append_rows(const parquet_reader_t *reader, const delta_shape_t *shape,
                        delta_files_t *files, err_t *err)
{
    parquet_encoder_t *encoder = parquet_encoder_new(PARQUET_SNAPPY);
    arena_t arena = {0};
    column_t chunks[CHUNKS_PER_GROUP];
    bool ok = true;
    for (size_t i = 0, count = 0, total = parquet_reader_group_count(reader); ok && i < total;) {
        ok = parquet_reader_read(reader, i++, parquet_reader_schema(reader), &arena,
                                 &chunks[count++], err);
        if (!ok || (count < CHUNKS_PER_GROUP && i < total))
            continue;
        delta_encoded_t *encoded = delta_encode(shape, encoder, chunks, count, err);
        ok = encoded && delta_files_append(files, encoded, err);
        delta_encoded_destroy(&encoded);
        arena_reset(&arena);
        count = 0;
    }
    arena_free(&arena);
    parquet_encoder_destroy(&encoder);
    return ok;
}

static bool load(delta_table_t *table, const char *path, const parquet_reader_t *reader,
                 const json_t *options, err_t *err)
{
    delta_wish_t wish = {.schema = parquet_reader_schema(reader),
                         .partition_by = json_object_get(options, "partitionBy"),
                         .properties = json_object_get(options, "properties")};
    const delta_shape_t *shape;
    if (!delta_table_prepare(table, &wish, &shape, err))
        return false;
    size_t target_bytes = (size_t)document_integer(options, "targetBytes");
    delta_files_t *files =
        delta_files_new(path, shape, PARQUET_SNAPPY, target_bytes > 0 ? target_bytes : GIB);
    json_t *adds = append_rows(reader, shape, files, err) ? delta_files_finish(files, err) : NULL;
    bool ok =
        adds && delta_table_append(table, &(delta_append_t){.shape = shape, .adds = adds}, err);
    json_decref(adds);
    delta_files_destroy(&files);
    return ok;
}

int main(int argc, char **argv)
{
    WEIR_ASSERT(argc == 4);
    err_t err;
    json_t *options = json_loads(argv[3], 0, NULL);
    parquet_reader_t *reader = parquet_reader_open(argv[2], &err);
    delta_table_t *table = reader ? delta_table_open(argv[1], &err) : NULL;
    bool ok = table && load(table, argv[1], reader, options, &err);
    if (!ok)
        puts(err.text);
    delta_table_destroy(&table);
    parquet_reader_destroy(&reader);
    json_decref(options);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
