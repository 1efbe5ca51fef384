// format/parquet/write/thrift.c: prints structs in Thrift's compact protocol.
#include "format/parquet/write/thrift.h"

enum { NIBBLE_MAX = 15 };

void put_varint(buffer_t *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        buffer_append_byte(out, (char)(value | 0x80));
    buffer_append_byte(out, (char)value);
}

void put_zigzag(buffer_t *out, int64_t value)
{
    put_varint(out, (uint64_t)value << 1 ^ (uint64_t)(value >> 63));
}

void put_sized(buffer_t *out, span_t bytes)
{
    put_varint(out, bytes.size);
    buffer_append(out, bytes.data, bytes.size);
}

static void put_field(thrift_out_t *self, int id, thrift_type_t type)
{
    WEIR_ASSERT(id > self->last_id && id - self->last_id <= NIBBLE_MAX);
    buffer_append_byte(self->out, (char)((id - self->last_id) << 4 | type));
    self->last_id = id;
}

void thrift_put_bool(thrift_out_t *self, int id, bool value)
{
    put_field(self, id, value ? THRIFT_TRUE : THRIFT_FALSE);
}

void thrift_put_byte(thrift_out_t *self, int id, int8_t value)
{
    put_field(self, id, THRIFT_BYTE);
    buffer_append_byte(self->out, (char)value);
}

void thrift_put_i32(thrift_out_t *self, int id, int64_t value)
{
    WEIR_ASSERT(value >= INT32_MIN && value <= INT32_MAX);
    put_field(self, id, THRIFT_I32);
    put_zigzag(self->out, value);
}

void thrift_put_i64(thrift_out_t *self, int id, int64_t value)
{
    put_field(self, id, THRIFT_I64);
    put_zigzag(self->out, value);
}

void thrift_put_binary(thrift_out_t *self, int id, span_t bytes)
{
    put_field(self, id, THRIFT_BINARY);
    put_sized(self->out, bytes);
}

void thrift_put_list(thrift_out_t *self, int id, thrift_type_t item_type, size_t count)
{
    put_field(self, id, THRIFT_LIST);
    buffer_append_byte(self->out, (char)(MIN_OF(count, NIBBLE_MAX) << 4 | item_type));
    if (count >= NIBBLE_MAX)
        put_varint(self->out, count);
}

void thrift_put_empty_struct(thrift_out_t *self, int id)
{
    thrift_out_t empty = thrift_put_struct(self, id);
    thrift_put_stop(&empty);
}

thrift_out_t thrift_put_struct(thrift_out_t *self, int id)
{
    put_field(self, id, THRIFT_STRUCT);
    return (thrift_out_t){.out = self->out};
}

void thrift_put_stop(thrift_out_t *self)
{
    buffer_append_byte(self->out, THRIFT_STOP);
}
