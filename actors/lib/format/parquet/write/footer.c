// format/parquet/write/footer.c: gathers and prints a file's FileMetaData.
#include "format/parquet/write/bounds.h"
#include "format/parquet/write/group.h"
#include "format/parquet/write/schema.h"

// parquet-java distrusts the statistics of a writer whose name it cannot parse.
#define CREATED_BY "weir version " WEIR_VERSION " (build release)"

struct parquet_footer {
    const type_t *schema;
    const int32_t *ids;
    arena_t arena;
    buffer_t leaves; // schema_leaf_t
    size_t leaf_count;
    bounds_t *bounds; // for each leaf
    buffer_t groups;  // printed RowGroup structs
    size_t group_count;
    int64_t row_count;
    int64_t size_bytes; // of the file so far
};

parquet_footer_t *parquet_footer_new(const type_t *schema)
{
    parquet_footer_t *self = NEW(parquet_footer_t, 1);
    self->schema = schema;
    self->size_bytes = sizeof PARQUET_MAGIC - 1;
    schema_list_leaves(schema, &self->arena, &self->leaves);
    self->leaf_count = BUFFER_COUNT(&self->leaves, schema_leaf_t);
    self->bounds = ARENA_NEW(&self->arena, bounds_t, self->leaf_count);
    return self;
}

void parquet_footer_destroy(parquet_footer_t **self_p)
{
    parquet_footer_t *self = *self_p;
    if (!self)
        return;
    for (size_t i = 0; i < self->leaf_count; i++)
        bounds_free(&self->bounds[i]);
    buffer_free(&self->leaves);
    buffer_free(&self->groups);
    arena_free(&self->arena);
    free(self);
    *self_p = NULL;
}

void parquet_footer_set_ids(parquet_footer_t *self, const int32_t *ids)
{
    self->ids = ids;
}

static void put_column_chunk(parquet_footer_t *self, const schema_leaf_t *leaf,
                             const group_column_t *column, parquet_codec_t codec)
{
    thrift_out_t chunk = {.out = &self->groups};
    thrift_put_i64(&chunk, 2, 0); // file_offset: required, but deprecated
    thrift_out_t meta = thrift_put_struct(&chunk, 3);
    thrift_put_i32(&meta, 1, schema_physical_type(leaf->type));
    thrift_put_list(&meta, 2, THRIFT_I32, (size_t)__builtin_popcount(column->encodings));
    for (uint32_t left = column->encodings; left; left &= left - 1)
        put_zigzag(meta.out, __builtin_ctz(left));
    thrift_put_list(&meta, 3, THRIFT_BINARY, leaf->depth);
    buffer_append(meta.out, leaf->path.data, leaf->path.size);
    thrift_put_i32(&meta, 4, codec);
    thrift_put_i64(&meta, 5, (int64_t)column->entry_count);
    thrift_put_i64(&meta, 6, (int64_t)column->uncompressed_bytes);
    thrift_put_i64(&meta, 7, (int64_t)(column->end - column->start));
    thrift_put_i64(&meta, 9, self->size_bytes + (int64_t)column->data_start);
    if (column->start < column->data_start)
        thrift_put_i64(&meta, 11, self->size_bytes + (int64_t)column->start);
    bounds_put(&column->statistics, leaf->type, &meta, 12);
    thrift_put_stop(&meta);
    thrift_put_stop(&chunk);
}

void parquet_footer_add(parquet_footer_t *self, const parquet_group_t *group)
{
    if (group->row_count == 0)
        return;
    WEIR_ASSERT(BUFFER_COUNT(&group->columns, group_column_t) == self->leaf_count);
    size_t uncompressed_bytes = 0;
    thrift_out_t row_group = {.out = &self->groups};
    thrift_put_list(&row_group, 1, THRIFT_STRUCT, self->leaf_count);
    for (size_t i = 0; i < self->leaf_count; i++) {
        const schema_leaf_t *leaf = &BUFFER_ITEMS(&self->leaves, schema_leaf_t)[i];
        const group_column_t *column = &BUFFER_ITEMS(&group->columns, group_column_t)[i];
        put_column_chunk(self, leaf, column, group->codec);
        bounds_merge(&self->bounds[i], leaf->type, &column->statistics);
        uncompressed_bytes += column->uncompressed_bytes;
    }
    thrift_put_i64(&row_group, 2, (int64_t)uncompressed_bytes);
    thrift_put_i64(&row_group, 3, (int64_t)group->row_count);
    thrift_put_i64(&row_group, 5, self->size_bytes);
    thrift_put_i64(&row_group, 6, (int64_t)group->bytes.size);
    thrift_put_stop(&row_group);

    self->group_count++;
    self->row_count += (int64_t)group->row_count;
    self->size_bytes += (int64_t)group->bytes.size;
}

void parquet_footer_print(const parquet_footer_t *self, buffer_t *out)
{
    size_t start = out->size;
    thrift_out_t file = {.out = out};
    thrift_put_i32(&file, 1, 1); // version
    schema_put_elements(self->schema, self->ids, &file, 2);
    thrift_put_i64(&file, 3, self->row_count);
    thrift_put_list(&file, 4, THRIFT_STRUCT, self->group_count);
    buffer_append(out, self->groups.data, self->groups.size);
    thrift_put_binary(&file, 6, (span_t){CREATED_BY, sizeof CREATED_BY - 1});
    thrift_put_list(&file, 7, THRIFT_STRUCT, self->leaf_count);
    for (size_t i = 0; i < self->leaf_count; i++) {
        thrift_out_t column_order = {.out = out};
        thrift_put_empty_struct(&column_order, 1); // the order that the type defines
        thrift_put_stop(&column_order);
    }
    thrift_put_stop(&file);

    uint32_t size_bytes = (uint32_t)(out->size - start);
    buffer_append(out, &size_bytes, sizeof size_bytes);
    buffer_append_text(out, PARQUET_MAGIC);
}

int64_t parquet_footer_row_count(const parquet_footer_t *self)
{
    return self->row_count;
}

const parquet_statistics_t *parquet_footer_statistics(const parquet_footer_t *self, size_t leaf)
{
    WEIR_ASSERT(leaf < self->leaf_count);
    return &self->bounds[leaf].statistics;
}
