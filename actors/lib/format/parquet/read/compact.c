// format/parquet/read/compact.c: reads Thrift's compact protocol.
#include "format/parquet/read/compact.h"

enum { SKIP_DEPTH_MAX = 32, LONG_LIST = 15, UUID_BYTES = 16 };

bool compact_next(input_t *in, compact_field_t *field)
{
    uint32_t header = input_fixed(in, 1);
    field->type = header & 0xf;
    if (field->type == THRIFT_STOP)
        return false;
    field->id = (int16_t)(header >> 4 ? field->id + (header >> 4) : input_zigzag(in));
    return !in->failed;
}

static bool expect(input_t *in, bool condition)
{
    return condition || input_fail(in);
}

static size_t begin_list(input_t *in, thrift_type_t *type)
{
    uint32_t header = input_fixed(in, 1);
    *type = header & 0xf;
    uint64_t count = header >> 4 == LONG_LIST ? input_varint(in) : header >> 4;
    return expect(in, count <= input_left(in)) ? count : 0;
}

static void skip_value(input_t *in, thrift_type_t type, int depth);

// In a list or a map, unlike in a struct, a boolean takes a byte.
static void skip_element(input_t *in, thrift_type_t type, int depth)
{
    skip_value(in, type == THRIFT_TRUE || type == THRIFT_FALSE ? THRIFT_BYTE : type, depth + 1);
}

static void skip_value(input_t *in, thrift_type_t type, int depth)
{
    if (!expect(in, depth < SKIP_DEPTH_MAX))
        return;
    switch (type) {
    case THRIFT_TRUE:
    case THRIFT_FALSE:
        break;
    case THRIFT_BYTE:
        input_take(in, 1);
        break;
    case THRIFT_I16:
    case THRIFT_I32:
    case THRIFT_I64:
        input_varint(in);
        break;
    case THRIFT_DOUBLE:
        input_take(in, sizeof(double));
        break;
    case THRIFT_UUID:
        input_take(in, UUID_BYTES);
        break;
    case THRIFT_BINARY:
        input_take(in, input_varint(in));
        break;
    case THRIFT_LIST:
    case THRIFT_SET:
        for (size_t count = begin_list(in, &type); count > 0 && !in->failed; count--)
            skip_element(in, type, depth);
        break;
    case THRIFT_MAP: {
        uint64_t count = input_varint(in);
        uint32_t types = count > 0 ? input_fixed(in, 1) : 0;
        for (; count > 0 && !in->failed; count--) {
            skip_element(in, types >> 4, depth);
            skip_element(in, types & 0xf, depth);
        }
        break;
    }
    case THRIFT_STRUCT:
        for (compact_field_t field = {0}; compact_next(in, &field);)
            skip_value(in, field.type, depth + 1);
        break;
    default:
        input_fail(in);
    }
}

void compact_skip(input_t *in, compact_field_t field)
{
    skip_value(in, field.type, 0);
}

bool compact_boolean(input_t *in, compact_field_t field)
{
    expect(in, field.type == THRIFT_TRUE || field.type == THRIFT_FALSE);
    return field.type == THRIFT_TRUE;
}

int64_t compact_integer(input_t *in, compact_field_t field, int64_t max)
{
    expect(in, field.type >= THRIFT_BYTE && field.type <= THRIFT_I64);
    int64_t value = field.type == THRIFT_BYTE ? input_fixed(in, 1) : input_zigzag(in);
    return expect(in, value >= 0 && value <= max) ? value : 0;
}

span_t compact_binary(input_t *in, compact_field_t field)
{
    expect(in, field.type == THRIFT_BINARY);
    input_t bytes = input_take(in, input_varint(in));
    return (span_t){(const char *)bytes.at, input_left(&bytes)};
}

compact_field_t compact_struct(input_t *in, compact_field_t field)
{
    expect(in, field.type == THRIFT_STRUCT);
    return (compact_field_t){0};
}

size_t compact_structs(input_t *in, compact_field_t field)
{
    expect(in, field.type == THRIFT_LIST);
    thrift_type_t type;
    size_t count = begin_list(in, &type);
    return expect(in, count == 0 || type == THRIFT_STRUCT) ? count : 0;
}
