// format/csv/nested.c: hands a cell to the JSON parser as the record {"column":cell}, so that it is
// read and rescued just as that field of a JSON file would be.
#include "format/csv/nested.h"

#include "format/json/strays.h"
#include "format/json/syntax.h"

typedef struct {
    json_node_t *record; // a struct of this field alone
    const char *opening; // {"column":
} nested_field_t;

struct csv_nested {
    arena_t arena;
    nested_field_t *fields;
    json_parser_t parser;
    buffer_t record;
};

static bool prepare_field(csv_nested_t *self, const settings_t *settings, uint32_t index,
                          err_t *err)
{
    const field_t *field = &settings->schema->fields[index];
    json_t *name = document_string(field->name);
    char *key = json_dumps(name, JSON_ENCODE_ANY);
    self->fields[index] = (nested_field_t){
        json_node_new(&self->arena, type_struct(&self->arena, field, 1), settings, err),
        arena_printf(&self->arena, "{%s:", key)};
    free(key);
    json_decref(name);
    return self->fields[index].record;
}

csv_nested_t *csv_nested_new(const settings_t *settings, err_t *err)
{
    csv_nested_t *self = NEW(csv_nested_t, 1);
    json_parser_init(&self->parser, settings);
    self->fields = ARENA_NEW(&self->arena, nested_field_t, settings->data_count);
    for (uint32_t i = 0; self && i < settings->data_count; i++) {
        if (type_is_nested(settings->schema->fields[i].type) &&
            !prepare_field(self, settings, i, err))
            csv_nested_destroy(&self);
    }
    return self;
}

void csv_nested_destroy(csv_nested_t **self_p)
{
    csv_nested_t *self = *self_p;
    if (!self)
        return;
    json_parser_free(&self->parser);
    buffer_free(&self->record);
    arena_free(&self->arena);
    free(self);
    *self_p = NULL;
}

// The parser ends at a newline. A CR is white space to it, and just as wrong within a string.
static span_t write_record(csv_nested_t *self, const char *opening, span_t text)
{
    self->record.size = 0;
    buffer_append_text(&self->record, opening);
    buffer_append(&self->record, text.data, text.size);
    buffer_append_text(&self->record, "}\n");
    char *end = self->record.data + self->record.size - 1;
    for (char *at = self->record.data; (at = memchr(at, '\n', (size_t)(end - at)));)
        *at = '\r';
    return (span_t){self->record.data, self->record.size - 1};
}

bool csv_nested_read(csv_nested_t *self, span_t text, builder_t *rows, uint32_t field, uint32_t row,
                     rescue_t *rescue)
{
    json_parser_t *parser = &self->parser;
    const nested_field_t *nested = &self->fields[field];
    span_t record = write_record(self, nested->opening, text);

    // Checking the cell first keeps text such as `1,"other":2` from passing as more members.
    const char *start = json_skip_space(record.data + strlen(nested->opening));
    const char *end = parser->code->skip_value(parser, start, 1);
    bool is_json = end && json_skip_space(end) == record.data + record.size - 1;
    if (is_json) {
        builder_t holder = {.length = row, .children = &rows->children[field]};
        end = parser->code->read_fields(parser, nested->record, &holder, record.data);
        WEIR_ASSERT(end);
        if (rescue && parser->strays.size > 0)
            json_strays_rescue(parser, record, rescue);
    }
    json_parser_reset(parser);
    return is_json;
}
