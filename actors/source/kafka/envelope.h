// source/kafka/envelope.h: records as the columns that Spark's Kafka or Event Hubs source has.
#pragma once
#include "column/builder.h"
#include "source/kafka/record.h"

typedef struct {
    bool is_event_hubs, with_headers;
    bool with_value; // false for `_metadata`
} envelope_t;

const type_t *envelope_type(envelope_t self, arena_t *arena);

// Appends a row for each record to a builder of that type.
void envelope_append(envelope_t self, const record_t *records, size_t count, builder_t *rows);
