// format/settings.c: reads the options that every text format takes.
#include "format/settings.h"
#include "column/text.h"
#include "format/format.h"

#define DAY_US INT64_C(86400000000)

static bool parse_pattern(arena_t *arena, const json_t *options, const char *name,
                          const pattern_t **pattern, err_t *err)
{
    const char *text = document_text(options, name);
    if (text && !(*pattern = pattern_compile(arena, text, err)))
        return err_context(err, "%s", name);
    return true;
}

static bool parse_zone(const char *name, const zone_t **zone, err_t *err)
{
    if (!name || zone_find((span_t){name, strlen(name)}, zone))
        return true;
    err_set(err, ERR_CONFIG, "timeZone: there is no zone named '%s'", name);
    return err_hint(err, "write UTC, a name such as Europe/Berlin, or an offset such as +05:30");
}

static settings_mode_t parse_mode(const char *name)
{
    if (name && strcmp(name, "FAILFAST") == 0)
        return MODE_FAIL_FAST;
    return name && strcmp(name, "DROPMALFORMED") == 0 ? MODE_DROP_MALFORMED : MODE_PERMISSIVE;
}

bool settings_parse(settings_t *self, arena_t *arena, const json_t *options, err_t *err)
{
    *self = (settings_t){.schema = format_schema(arena, options, err),
                         .mode = parse_mode(document_text(options, "mode"))};
    if (!self->schema)
        return false;
    self->data_count = self->schema->field_count - 2;
    return parse_zone(document_text(options, "timeZone"), &self->zone, err) &&
           parse_pattern(arena, options, "dateFormat", &self->date_format, err) &&
           parse_pattern(arena, options, "timestampFormat", &self->timestamp_format, err) &&
           parse_pattern(arena, options, "timestampNTZFormat", &self->timestamp_ntz_format, err);
}

const pattern_t *settings_pattern(const settings_t *self, const type_t *type)
{
    return type->kind == TYPE_DATE            ? self->date_format
           : type->kind == TYPE_TIMESTAMP     ? self->timestamp_format
           : type->kind == TYPE_TIMESTAMP_NTZ ? self->timestamp_ntz_format
                                              : NULL;
}

// CAST to a date passes over whatever follows the day.
static bool is_midnight(span_t text, int64_t days)
{
    scalar_t moment;
    return text_parse(type_simple(TYPE_TIMESTAMP_NTZ), text, NULL, &moment) &&
           moment.integer % DAY_US == 0 && moment.integer / DAY_US == days;
}

// CAST to a wall-clock time passes over a zone. Text that names one means the same moment anywhere.
static bool names_zone(span_t text)
{
    const type_t *type = type_simple(TYPE_TIMESTAMP);
    const zone_t *elsewhere;
    scalar_t here, there;
    return zone_find((span_t){"+01:00", 6}, &elsewhere) && text_parse(type, text, NULL, &here) &&
           text_parse(type, text, elsewhere, &there) && here.integer == there.integer;
}

bool settings_parse_time(const settings_t *self, const type_t *type, span_t text, scalar_t *value)
{
    const pattern_t *pattern = settings_pattern(self, type);
    if (pattern)
        return pattern_parse(pattern, type, text, self->zone, value);
    if (!text_parse(type, text, self->zone, value))
        return false;
    if (type->kind == TYPE_DATE)
        return is_midnight(text, value->integer);
    return type->kind == TYPE_TIMESTAMP || !names_zone(text);
}
