// source/kafka/envelope.c: records as the columns of Spark's sources.
#include "source/kafka/envelope.h"
#include "column/ddl.h"
#include "column/utf8.h"

#include <inttypes.h>

typedef enum {
    PART_NONE,
    PART_KEY,
    PART_VALUE,
    PART_TOPIC,
    PART_PARTITION,
    PART_OFFSET,
    PART_TIME,
    PART_TIME_TYPE,
    PART_HEADERS,
} part_t;

typedef struct {
    const char *definition;
    part_t part;
} slot_t;

static const slot_t kafka_slots[] = {
    {"key BINARY", PART_KEY},
    {"value BINARY", PART_VALUE},
    {"topic STRING", PART_TOPIC},
    {"partition INT", PART_PARTITION},
    {"offset BIGINT", PART_OFFSET},
    {"timestamp TIMESTAMP", PART_TIME},
    {"timestampType INT", PART_TIME_TYPE},
    {"headers ARRAY<STRUCT<key: STRING, value: BINARY>>", PART_HEADERS},
    {0},
};

static const slot_t event_hubs_slots[] = {
    {"body BINARY", PART_VALUE},
    {"partition STRING", PART_PARTITION},
    {"offset STRING", PART_OFFSET},
    {"sequenceNumber BIGINT", PART_OFFSET},
    {"enqueuedTime TIMESTAMP", PART_TIME},
    {"publisher STRING", PART_NONE},
    {"partitionKey STRING", PART_KEY},
    {"properties MAP<STRING, STRING>", PART_HEADERS},
    {"systemProperties MAP<STRING, STRING>", PART_NONE},
    {0},
};

// The slot after `slot`, or the first for NULL; NULL after the last.
static const slot_t *next_slot(envelope_t self, const slot_t *slot)
{
    slot = slot ? slot + 1 : self.is_event_hubs ? event_hubs_slots : kafka_slots;
    while ((slot->part == PART_VALUE && !self.with_value) ||
           (slot->part == PART_HEADERS && !self.with_headers))
        slot++;
    return slot->definition ? slot : NULL;
}

const type_t *envelope_type(envelope_t self, arena_t *arena)
{
    buffer_t text = {0};
    for (const slot_t *slot = NULL; (slot = next_slot(self, slot));)
        buffer_printf(&text, "%s, ", slot->definition);
    err_t err;
    const type_t *type = ddl_parse_schema(arena, buffer_span(&text), &err);
    WEIR_ASSERT(type);
    buffer_free(&text);
    return type;
}

static void append_bytes(builder_t *column, span_t bytes)
{
    if (!bytes.data) {
        builder_append_null(column);
    } else if (column->type->kind == TYPE_STRING) {
        utf8_repair(bytes, &column->bytes);
        builder_close_bytes(column);
    } else {
        builder_append_bytes(column, bytes.data, bytes.size);
    }
}

static void append_number(builder_t *column, int64_t number)
{
    if (column->type->kind == TYPE_STRING) {
        buffer_printf(&column->bytes, "%" PRId64, number);
        builder_close_bytes(column);
    } else if (column->type->kind == TYPE_INT) {
        BUILDER_APPEND(column, int32_t, (int32_t)number);
    } else {
        BUILDER_APPEND(column, int64_t, number);
    }
}

static bool is_repeated_later(const record_t *record, const header_t *header)
{
    for (const header_t *later = header + 1; later < record->headers + record->header_count;
         later++) {
        if (later->name.size == header->name.size &&
            memcmp(later->name.data, header->name.data, header->name.size) == 0)
            return true;
    }
    return false;
}

static void append_headers(builder_t *column, const record_t *record)
{
    bool is_map = column->type->kind == TYPE_MAP;
    if (!is_map && record->header_count == 0) {
        builder_append_null(column);
        return;
    }
    builder_t *entries = column->children;
    for (size_t i = 0; i < record->header_count; i++) {
        if (is_map && is_repeated_later(record, &record->headers[i]))
            continue;
        append_bytes(&entries->children[0], record->headers[i].name);
        append_bytes(&entries->children[1], record->headers[i].value);
        builder_close_struct(entries);
    }
    builder_close_list(column);
}

ALWAYS_INLINE void append_part(builder_t *column, part_t part, const record_t *record)
{
    int64_t time_us;
    switch (part) {
    case PART_KEY:
    case PART_VALUE:
        append_bytes(column, part == PART_KEY ? record->key : record->value);
        break;
    case PART_TOPIC:
        builder_append_bytes(column, record->topic, strlen(record->topic));
        break;
    case PART_PARTITION:
        append_number(column, record->partition);
        break;
    case PART_OFFSET:
        append_number(column, record->offset);
        break;
    case PART_TIME:
        if (record->time_ms < 0 || __builtin_mul_overflow(record->time_ms, 1000, &time_us))
            builder_append_null(column);
        else
            append_number(column, time_us);
        break;
    case PART_TIME_TYPE:
        append_number(column, record->time_type);
        break;
    case PART_HEADERS:
        append_headers(column, record);
        break;
    case PART_NONE:
        builder_append_null(column);
    }
}

void envelope_append(envelope_t self, const record_t *records, size_t count, builder_t *rows)
{
    builder_t *column = rows->children;
    for (const slot_t *slot = NULL; (slot = next_slot(self, slot)); column++) {
        for (size_t i = 0; i < count; i++)
            append_part(column, slot->part, &records[i]);
    }
    for (size_t i = 0; i < count; i++)
        builder_close_struct(rows);
}
