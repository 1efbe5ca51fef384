// source/delta/rows.c: adds the change feed's and the hidden columns to a data file's rows.
#include "source/delta/rows.h"
#include "column/conform.h"
#include "column/ddl.h"
#include "column/utf8.h"
#include "delta/action.h"
#include "delta/file_reader.h"
#include "delta/uri.h"
#include "source/delta/recipe.h"

#include <inttypes.h>

enum { CHANGE_TYPE, COMMIT_VERSION, COMMIT_TIME, CHANGE_COLUMNS };
enum { PATH, NAME, SIZE, BLOCK_START, BLOCK_LENGTH, MODIFIED, ROW_INDEX, METADATA_FIELDS };

struct rows_maker {
    const char *table;
    arena_t arena;
    delta_head_t head;
    const zone_t *zone;
    const type_t *schema;
    const type_t *with_changes; // the table's own columns and the feed's; NULL for a plain reader
    const type_t *metadata, *actions;
    const delta_layout_t *data_layout, *change_layout;
};

struct rows_file {
    const rows_maker_t *maker;
    delta_file_reader_t *reader;
    arena_t arena;
    const char *change, *path;
    int64_t version, time_ms, size_bytes, modified_ms;
};

const type_t *rows_metadata_type(arena_t *arena)
{
    const type_t *text = type_simple(TYPE_STRING), *number = type_simple(TYPE_LONG);
    field_t fields[METADATA_FIELDS] = {
        {"file_path", text, true},
        {"file_name", text, true},
        {"file_size", number, true},
        {"file_block_start", number, true},
        {"file_block_length", number, true},
        {"file_modification_time", type_simple(TYPE_TIMESTAMP), true},
        {"row_index", number, true},
    };
    return type_struct(arena, fields, METADATA_FIELDS);
}

const type_t *rows_with_change_columns(arena_t *arena, const type_t *schema)
{
    field_t *fields = ARENA_NEW(arena, field_t, schema->field_count + CHANGE_COLUMNS);
    field_t *added = fields + schema->field_count;
    for (uint32_t i = 0; i < schema->field_count; i++)
        fields[i] = schema->fields[i];
    added[CHANGE_TYPE] = (field_t){"_change_type", type_simple(TYPE_STRING), true};
    added[COMMIT_VERSION] = (field_t){"_commit_version", type_simple(TYPE_LONG), true};
    added[COMMIT_TIME] = (field_t){"_commit_timestamp", type_simple(TYPE_TIMESTAMP), true};
    return type_struct(arena, fields, schema->field_count + CHANGE_COLUMNS);
}

static span_t span_at(const json_t *object, const char *key)
{
    const json_t *text = json_object_get(object, key);
    return (span_t){json_is_string(text) ? json_string_value(text) : "", json_string_length(text)};
}

rows_maker_t *rows_maker_new(const char *table, const json_t *shape, err_t *err)
{
    rows_maker_t *self = NEW(rows_maker_t, 1);
    self->table = table;
    span_t zone = span_at(shape, "timeZone");
    bool ok = shape_head(shape, &self->head, err) &&
              (self->schema = ddl_parse_schema(&self->arena, span_at(shape, "schema"), err)) &&
              (zone_find(zone, &self->zone) ||
               err_set(err, ERR_REFUSED, "the time zone %s is unknown here", zone.data));
    if (!ok) {
        rows_maker_destroy(&self);
        return NULL;
    }
    self->metadata = rows_metadata_type(&self->arena);
    self->actions = delta_action_type(&self->arena);
    if (document_flag(shape, "changeFeed"))
        self->with_changes = rows_with_change_columns(&self->arena, self->head.schema);
    return self;
}

void rows_maker_destroy(rows_maker_t **self_p)
{
    rows_maker_t *self = *self_p;
    if (!self)
        return;
    delta_head_free(&self->head);
    arena_free(&self->arena);
    free(self);
    *self_p = NULL;
}

const type_t *rows_maker_schema(const rows_maker_t *self)
{
    return self->schema;
}

bool rows_maker_choose(rows_maker_t *self, const bool *is_needed, err_t *err)
{
    const type_t *own = self->head.schema;
    bool *is_wanted = ARENA_NEW(&self->arena, bool, own->field_count);
    for (uint32_t i = 0, next = 0; i < own->field_count; i++) {
        int at = conform_find_field(self->schema, own->fields[i].name, &next);
        is_wanted[i] = at >= 0 && (!is_needed || is_needed[at]);
    }
    self->data_layout =
        delta_layout_new(&self->arena, self->table, &self->head, is_wanted, self->zone, err);
    if (self->data_layout && self->with_changes)
        self->change_layout = delta_layout_with_column(
            &self->arena, self->data_layout, self->with_changes->fields[own->field_count]);
    return self->data_layout != NULL;
}

// The file is row 0 of `actions`, and the vector that it is `within`, if any, that of row 1.
static bool open_reader(rows_file_t *self, const json_t *file, builder_t *actions, err_t *err)
{
    const rows_maker_t *maker = self->maker;
    if (!json_object_get(file, "partitionValues") &&
        json_array_size(json_object_get(maker->head.metadata, "partitionColumns")) > 0)
        return err_set(err, ERR_REFUSED, "the log does not give the partition values of %s",
                       self->path);
    json_t *within = json_object_get(file, "within");
    json_t *own = json_pack("{sO}", "add", file);
    json_t *other = json_pack("{s{sO*}}", "add", "deletionVector", within);
    bool ok = delta_action_append(actions, own, err) && delta_action_append(actions, other, err);
    json_decref(own);
    json_decref(other);
    if (!ok)
        return false;
    const column_t *adds = &builder_view(actions, &self->arena).children[DELTA_ADD];
    bool is_recorded = strcmp(self->change, "recorded") == 0;
    self->reader = delta_file_reader_open(is_recorded ? maker->change_layout : maker->data_layout,
                                          adds, 0, err);
    return self->reader && (!within || delta_file_reader_keep_marked(self->reader, adds, 1, err));
}

static bool find_path(rows_file_t *self, span_t uri, err_t *err)
{
    buffer_t path = {0}, shown = {0};
    bool ok = delta_uri_resolve(self->maker->table, uri, &path, err);
    utf8_repair(buffer_span(&path), &shown);
    self->path = arena_strdup(&self->arena, buffer_text(&shown));
    buffer_free(&path);
    buffer_free(&shown);
    return ok;
}

static bool blame_version(const rows_file_t *self, err_t *err)
{
    return err_context(err, "version %" PRId64, self->version);
}

rows_file_t *rows_file_open(const rows_maker_t *maker, const json_t *file, err_t *err)
{
    rows_file_t *self = NEW(rows_file_t, 1);
    *self = (rows_file_t){.maker = maker,
                          .version = document_integer(file, "version"),
                          .time_ms = document_integer(file, "time"),
                          .size_bytes = document_integer(file, "size"),
                          .modified_ms = document_integer(file, "modificationTime")};
    self->change = arena_strdup(&self->arena, span_at(file, "change").data);
    builder_t *actions = builder_new(maker->actions);
    if (!find_path(self, span_at(file, "path"), err) || !open_reader(self, file, actions, err)) {
        blame_version(self, err);
        rows_file_destroy(&self);
    }
    builder_destroy(&actions);
    return self;
}

void rows_file_destroy(rows_file_t **self_p)
{
    rows_file_t *self = *self_p;
    if (!self)
        return;
    delta_file_reader_destroy(&self->reader);
    arena_free(&self->arena);
    free(self);
    *self_p = NULL;
}

size_t rows_file_group_count(const rows_file_t *self)
{
    return delta_file_reader_group_count(self->reader);
}

static column_t repeat_number(arena_t *arena, type_kind_t kind, int64_t number, uint32_t length)
{
    column_t one = {type_simple(kind), .length = 1,
                    .values = arena_copy(arena, &number, sizeof number)};
    return column_repeat(arena, &one, length);
}

static column_t repeat_time(arena_t *arena, int64_t time_ms, uint32_t length)
{
    return repeat_number(arena, TYPE_TIMESTAMP, (int64_t)((uint64_t)time_ms * 1000), length);
}

static column_t repeat_text(arena_t *arena, const char *text, uint32_t length)
{
    uint32_t offsets[] = {0, (uint32_t)strlen(text)};
    column_t one = {type_simple(TYPE_STRING), .length = 1, .values = arena_strdup(arena, text),
                    .offsets = arena_copy(arena, offsets, sizeof offsets)};
    return column_repeat(arena, &one, length);
}

static column_t add_change_columns(const rows_file_t *self, arena_t *arena, column_t rows)
{
    const type_t *schema = self->maker->with_changes;
    column_t *columns = ARENA_NEW(arena, column_t, schema->field_count);
    column_t *added = columns + schema->field_count - CHANGE_COLUMNS;
    added[CHANGE_TYPE] = repeat_text(arena, self->change, rows.length);
    added[COMMIT_VERSION] = repeat_number(arena, TYPE_LONG, self->version, rows.length);
    added[COMMIT_TIME] = repeat_time(arena, self->time_ms, rows.length);
    // The rows of a change file bring their own type, as their last column.
    for (uint32_t i = 0; i < rows.type->field_count; i++)
        columns[i] = rows.children[i];
    return (column_t){schema, .length = rows.length, .children = columns};
}

static column_t make_metadata(const rows_file_t *self, arena_t *arena, column_t positions)
{
    uint32_t length = positions.length;
    column_t fields[METADATA_FIELDS] = {
        [PATH] = repeat_text(arena, self->path, length),
        [NAME] = repeat_text(arena, basename(self->path), length),
        [SIZE] = repeat_number(arena, TYPE_LONG, self->size_bytes, length),
        [BLOCK_START] = repeat_number(arena, TYPE_LONG, 0, length),
        [BLOCK_LENGTH] = repeat_number(arena, TYPE_LONG, self->size_bytes, length),
        [MODIFIED] =
            repeat_time(arena, self->modified_ms ? self->modified_ms : self->time_ms, length),
        [ROW_INDEX] = positions,
    };
    return (column_t){self->maker->metadata, .length = length,
                      .children = arena_copy(arena, fields, sizeof fields)};
}

bool rows_file_read(const rows_file_t *self, size_t group, plan_hidden_t wanted, arena_t *arena,
                    traced_t *rows, err_t *err)
{
    *rows = (traced_t){0};
    column_t own;
    if (!delta_file_reader_read(self->reader, group, arena, &own, err))
        return blame_version(self, err);
    if (self->maker->with_changes)
        own = add_change_columns(self, arena, own);
    if (!conform_column(arena, &own, self->maker->schema, &rows->columns, err))
        return err_context(err, "%s", self->path);
    if (!wanted.metadata && !wanted.origin)
        return true;
    column_t positions = delta_file_reader_positions(self->reader, group, arena);
    if (wanted.metadata)
        rows->metadata = make_metadata(self, arena, positions);
    if (wanted.origin) {
        const char *label = arena_printf(arena, "%s, row_index:", self->path);
        rows->origin = traced_origin(arena, repeat_text(arena, label, own.length), positions);
    }
    return true;
}
