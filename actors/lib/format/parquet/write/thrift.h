// format/parquet/write/thrift.h: prints structs in Thrift's compact protocol.
#pragma once
#include "base/buffer.h"
#include "format/parquet/spec.h"

// One open struct. Its fields go in the order of their ids, at most 15 apart.
typedef struct {
    buffer_t *out;
    int last_id;
} thrift_out_t;

void put_varint(buffer_t *out, uint64_t value);
void put_zigzag(buffer_t *out, int64_t value);
// The bytes behind their size.
void put_sized(buffer_t *out, span_t bytes);

void thrift_put_bool(thrift_out_t *self, int id, bool value);
void thrift_put_byte(thrift_out_t *self, int id, int8_t value);
void thrift_put_i32(thrift_out_t *self, int id, int64_t value);
void thrift_put_i64(thrift_out_t *self, int id, int64_t value);
void thrift_put_binary(thrift_out_t *self, int id, span_t bytes);
// The caller appends the `count` items.
void thrift_put_list(thrift_out_t *self, int id, thrift_type_t item_type, size_t count);
void thrift_put_empty_struct(thrift_out_t *self, int id);
// Opens a struct, which the caller stops before going on with `self`.
thrift_out_t thrift_put_struct(thrift_out_t *self, int id);
void thrift_put_stop(thrift_out_t *self);
