// source/kafka/record.c: one Kafka record, from a message or from bytes that were kept.
#include "source/kafka/record.h"

record_t record_of_message(rd_kafka_message_t *message, bool with_headers, arena_t *arena)
{
    rd_kafka_timestamp_type_t time_type;
    record_t self = {.offset = message->offset,
                     .time_ms = rd_kafka_message_timestamp(message, &time_type),
                     .key = {message->key, message->key_len},
                     .value = {message->payload, message->len}};
    self.time_type = (int32_t)time_type - 1;
    rd_kafka_headers_t *headers;
    if (!with_headers || rd_kafka_message_headers(message, &headers) != 0)
        return self;
    self.header_count = rd_kafka_header_cnt(headers);
    self.headers = ARENA_NEW(arena, header_t, self.header_count);
    for (size_t i = 0; i < self.header_count; i++) {
        header_t *header = &self.headers[i];
        const void *value;
        rd_kafka_header_get_all(headers, i, &header->name.data, &value, &header->value.size);
        header->name.size = strlen(header->name.data);
        header->value.data = value;
    }
    return self;
}

// An array of the bytes alone, or an empty one for null.
static void pack_bytes(span_t bytes, msgpack_packer *packer)
{
    msgpack_pack_array(packer, bytes.data != NULL);
    if (bytes.data)
        msgpack_pack_bin_with_body(packer, bytes.data, bytes.size);
}

static span_t unpack_bytes(packed_items_t *items)
{
    packed_items_t bytes = packed_take_items(items);
    return packed_left(&bytes) > 0 ? packed_take_bytes(&bytes) : (span_t){0};
}

void record_pack(const record_t *self, msgpack_packer *packer)
{
    msgpack_pack_array(packer, 5 + 2 * self->header_count);
    msgpack_pack_uint64(packer, (uint64_t)self->offset);
    msgpack_pack_uint64(packer, (uint64_t)self->time_ms);
    msgpack_pack_int32(packer, self->time_type + 1);
    pack_bytes(self->key, packer);
    pack_bytes(self->value, packer);
    for (size_t i = 0; i < self->header_count; i++) {
        pack_bytes(self->headers[i].name, packer);
        pack_bytes(self->headers[i].value, packer);
    }
}

record_t record_unpack(packed_items_t *items, arena_t *arena)
{
    packed_items_t fields = packed_take_items(items);
    record_t self = {.offset = (int64_t)packed_take_number(&fields)};
    self.time_ms = (int64_t)packed_take_number(&fields);
    self.time_type = (int32_t)(packed_take_number(&fields) % 3) - 1;
    self.key = unpack_bytes(&fields);
    self.value = unpack_bytes(&fields);
    self.header_count = packed_left(&fields) / 2;
    self.headers = ARENA_NEW(arena, header_t, self.header_count);
    for (size_t i = 0; i < self.header_count; i++) {
        self.headers[i].name = unpack_bytes(&fields);
        self.headers[i].value = unpack_bytes(&fields);
    }
    return self;
}
