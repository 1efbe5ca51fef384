// format/json/coerce.c: converts the JSON values that are not in their type's usual form.
#include "format/json/coerce.h"
#include "column/scan.h"
#include "column/text.h"

#include <math.h>

// The years 1 to 9999. A larger number counts something other than seconds.
#define EPOCH_SECONDS_MIN INT64_C(-62135596800)
#define EPOCH_SECONDS_MAX INT64_C(253402300799)

static bool read_epoch_seconds(span_t json, int64_t *utc_us)
{
    int64_t seconds = 0;
    if (scan_integer(json.data, &seconds) != json.data + json.size || seconds < EPOCH_SECONDS_MIN ||
        seconds > EPOCH_SECONDS_MAX)
        return false;
    *utc_us = seconds * 1000000;
    return true;
}

static bool read_non_finite(span_t text, double *value)
{
    static const struct {
        const char *name;
        double value;
    } names[] = {{"NaN", NAN},       {"Infinity", INFINITY},   {"+Infinity", INFINITY},
                 {"+INF", INFINITY}, {"-Infinity", -INFINITY}, {"-INF", -INFINITY}};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (json_same_text(text, (span_t){names[i].name, strlen(names[i].name)})) {
            *value = names[i].value;
            return true;
        }
    }
    return false;
}

// From 1 to 64, or 0 for a byte outside the alphabet. Random digits would mispredict any branch.
static unsigned base64_rank(uint8_t byte)
{
    return ((unsigned)(byte - 'A') < 26) * (byte - 'A' + 1u) +
           ((unsigned)(byte - 'a') < 26) * (byte - 'a' + 27u) +
           ((unsigned)(byte - '0') < 10) * (byte - '0' + 53u) + (byte == '+') * 63u +
           (byte == '/') * 64u;
}

// The padding may be left out.
static bool read_base64(span_t text, buffer_t *scratch, span_t *bytes)
{
    if (text.size > 0 && text.size % 4 == 0 && text.data[text.size - 1] == '=')
        text.size -= text.data[text.size - 2] == '=' ? 2 : 1;
    scratch->size = 0;
    char *out = buffer_reserve(scratch, text.size);
    *bytes = (span_t){out, text.size * 3 / 4};
    for (size_t i = 0, bits = 0, bit_count = 0; i < text.size; i++) {
        unsigned rank = base64_rank((uint8_t)text.data[i]);
        if (rank == 0)
            return false;
        bits = bits << 6 | (rank - 1);
        bit_count += 6;
        if (bit_count >= 8)
            *out++ = (char)(bits >> (bit_count -= 8));
    }
    return text.size % 4 != 1;
}

static bool from_string(json_parser_t *parser, const type_t *type, span_t text, scalar_t *value)
{
    switch (type->kind) {
    case TYPE_FLOAT:
    case TYPE_DOUBLE:
        return read_non_finite(text, &value->real);
    case TYPE_DECIMAL:
        return text_parse_exact(type, text, NULL, value);
    case TYPE_DATE:
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMP_NTZ:
        return settings_parse_time(parser->settings, type, text, value);
    case TYPE_BINARY:
        return read_base64(text, &parser->scratch, &value->bytes);
    default:
        return false;
    }
}

bool json_coerce(json_parser_t *parser, const type_t *type, span_t json, scalar_t *value)
{
    if (*json.data == '"')
        return from_string(parser, type, json_parser_unquote(parser, json.data), value);
    switch (type->kind) {
    case TYPE_STRING:
        value->bytes = json;
        return true;
    case TYPE_FLOAT:
    case TYPE_DOUBLE:
        return scan_whole_real(json, type->kind, &value->real);
    case TYPE_DECIMAL:
        return scan_whole_decimal(json, type, &value->decimal);
    case TYPE_TIMESTAMP:
        return read_epoch_seconds(json, &value->integer);
    default:
        return false;
    }
}
