// format/csv/convert.c: one loop over a column's cells, which the compiler copies for each type.
// The usual spellings are scanned in place; the others take a slower way round.
#include "format/csv/convert.h"

#include "column/cursor.h"
#include "column/scan.h"
#include "column/text.h"

enum { SHORT_COPY_BYTES = 32 };

void csv_converter_free(csv_converter_t *self)
{
    buffer_free(&self->misfits);
    buffer_free(&self->text);
    buffer_free(&self->number);
}

// Has no branch on the value, which is often a toss-up.
ALWAYS_INLINE bool scan_boolean(span_t text, int64_t *value)
{
    uint64_t word = scan_word(text.data) | SCAN_EACH_BYTE(0x20);
    bool is_true = (text.size == 4) & (word << 32 == scan_word("true\0\0\0") << 32);
    bool is_false = (text.size == 5) & (word << 24 == scan_word("false\0\0") << 24);
    *value = is_true;
    return is_true | is_false;
}

// Reads all of `text` if it has the usual spelling. `kind` is the type's, as a constant.
ALWAYS_INLINE bool scan_value(type_kind_t kind, const type_t *type, const zone_t *zone, span_t text,
                              scalar_t *value)
{
    const char *at = text.data, *end = at + text.size;
    float single = 0;
    int32_t days = 0;
    switch (kind) {
    case TYPE_BOOLEAN:
        return scan_boolean(text, &value->integer);
    case TYPE_BYTE:
        return scan_integer(at, &value->integer) == end && value->integer == (int8_t)value->integer;
    case TYPE_SHORT:
        return scan_integer(at, &value->integer) == end &&
               value->integer == (int16_t)value->integer;
    case TYPE_INT:
        return scan_integer(at, &value->integer) == end &&
               value->integer == (int32_t)value->integer;
    case TYPE_LONG:
        return scan_integer(at, &value->integer) == end;
    case TYPE_FLOAT:
        at = scan_float(at, &single);
        value->real = single;
        return at == end;
    case TYPE_DOUBLE:
        return scan_double(at, &value->real) == end;
    case TYPE_DECIMAL:
        return scan_decimal(at, type, &value->decimal) == end;
    case TYPE_DATE:
        at = scan_date(at, &days);
        value->integer = days;
        return at == end;
    case TYPE_TIMESTAMP:
        return scan_timestamp(at, zone, &value->integer) == end;
    default:
        return scan_timestamp_ntz(at, &value->integer) == end;
    }
}

ALWAYS_INLINE void store_value(type_kind_t kind, void *values, size_t row, scalar_t value)
{
    switch (kind) {
    case TYPE_BOOLEAN:
        ((uint8_t *)values)[row / 8] |= (uint8_t)(value.integer << row % 8);
        break;
    case TYPE_BYTE:
        ((int8_t *)values)[row] = (int8_t)value.integer;
        break;
    case TYPE_SHORT:
        ((int16_t *)values)[row] = (int16_t)value.integer;
        break;
    case TYPE_INT:
    case TYPE_DATE:
        ((int32_t *)values)[row] = (int32_t)value.integer;
        break;
    case TYPE_FLOAT:
        ((float *)values)[row] = (float)value.real;
        break;
    case TYPE_DOUBLE:
        ((double *)values)[row] = value.real;
        break;
    case TYPE_DECIMAL:
        ((int128_t *)values)[row] = value.decimal;
        break;
    default:
        ((int64_t *)values)[row] = value.integer;
    }
}

static bool has_fraction(const type_t *type)
{
    return type->kind == TYPE_FLOAT || type->kind == TYPE_DOUBLE || type->kind == TYPE_DECIMAL;
}

static bool is_number(const type_t *type)
{
    return has_fraction(type) || (type->kind >= TYPE_BYTE && type->kind <= TYPE_LONG);
}

static bool parse_value(csv_converter_t *self, const type_t *type, span_t text, scalar_t *value)
{
    const zone_t *zone = self->settings->zone;
    const pattern_t *pattern = settings_pattern(self->settings, type);
    if (pattern)
        return pattern_parse(pattern, type, text, zone, value);
    const csv_locale_t *locale = &self->layout->dialect.locale;
    if (locale->group_marks && is_number(type)) {
        self->number.size = 0;
        if (!csv_locale_respell(locale, text, &self->number))
            return false;
        text = (span_t){buffer_text(&self->number), self->number.size};
    }
    return scan_value(type->kind, type, zone, text, value) ||
           text_parse_exact(type, text, zone, value);
}

static void flag_misfit(csv_converter_t *self, const csv_run_t *run, size_t row, uint32_t position)
{
    size_t width = self->layout->width, count = run->row_count * width;
    if (self->misfits.size == 0)
        memset(buffer_extend(&self->misfits, count), false, count);
    self->misfits.data[row * width + position] = true;
}

// Stores the run's `row` whatever its spelling. False if it is null.
__attribute__((noinline)) static bool convert_slowly(csv_converter_t *self, const csv_run_t *run,
                                                     size_t row, uint32_t position,
                                                     builder_t *column)
{
    const csv_dialect_t *dialect = &self->layout->dialect;
    const uint32_t *marks = run->marks + run->rows[row].first_mark + position;
    csv_cell_t cell = csv_cell_at(dialect, run->text, marks);
    span_t text = cursor_trim(csv_cell_text(dialect, cell, &self->text));
    if (csv_is_null(dialect, (csv_cell_t){text, false}))
        return false;
    scalar_t value;
    if (!parse_value(self, column->type, text, &value)) {
        flag_misfit(self, run, row, position);
        return false;
    }
    store_value(column->type->kind, column->values, column->length + row, value);
    return true;
}

// The loops work on copies of what they need, since a store of bytes could alias anything else.

ALWAYS_INLINE void convert_values(csv_converter_t *self, const csv_run_t *run, uint32_t position,
                                  builder_t *column, type_kind_t kind)
{
    const csv_dialect_t dialect = self->layout->dialect;
    const csv_run_t cells = *run;
    const type_t *type = column->type;
    const zone_t *zone = self->settings->zone;
    bool is_scannable = !settings_pattern(self->settings, type) &&
                        (dialect.locale.decimal_mark == '.' || !has_fraction(type));
    void *values = column->values;
    size_t first = column->length;
    for (size_t i = 0; i < cells.row_count; i++) {
        const uint32_t *marks = cells.marks + position + cells.rows[i].first_mark;
        csv_cell_t cell = csv_cell_at(&dialect, cells.text, marks);
        bool is_null = csv_is_null(&dialect, cell);
        scalar_t value = {.decimal = 0};
        if (LIKELY(!is_null && is_scannable && scan_value(kind, type, zone, cell.text, &value))) {
            store_value(kind, values, first + i, value);
        } else if (is_null || !convert_slowly(self, run, i, position, column)) {
            store_value(kind, values, first + i, (scalar_t){.decimal = 0});
            bits_clear(column->validity, first + i);
        }
    }
}

static void convert_bytes(csv_converter_t *self, const csv_run_t *run, uint32_t position,
                          builder_t *column)
{
    const csv_dialect_t dialect = self->layout->dialect;
    const csv_run_t cells = *run;
    buffer_t bytes = column->bytes;
    uint32_t *ends = column->offsets + column->length + 1;
    uint8_t *validity = column->validity;
    for (size_t i = 0, row = column->length; i < cells.row_count; i++, row++) {
        const uint32_t *marks = cells.marks + position + cells.rows[i].first_mark;
        csv_cell_t cell = csv_cell_at(&dialect, cells.text, marks);
        bool is_null = csv_is_null(&dialect, cell);
        validity[row / 8] ^= (uint8_t)(is_null << row % 8);
        size_t size = cell.text.size & ((size_t)is_null - 1);
        if (UNLIKELY(bytes.capacity - bytes.size <= size)) {
            column->bytes.size = bytes.size;
            buffer_grow(&column->bytes, size);
            bytes = column->bytes;
        }
        char *out = bytes.data + bytes.size;
        if (UNLIKELY(cells.has_escapes && cell.is_quoted))
            size = csv_unescape(&dialect, (span_t){cell.text.data, size}, out);
        else if (LIKELY(size <= SHORT_COPY_BYTES))
            memcpy(out, cell.text.data, SHORT_COPY_BYTES);
        else
            memcpy(out, cell.text.data, size);
        bytes.size += size;
        ends[i] = (uint32_t)bytes.size;
    }
    column->bytes.size = bytes.size;
}

void csv_convert(csv_converter_t *self, const csv_run_t *run, uint32_t position, builder_t *column)
{
    builder_reserve(column, run->row_count);
    switch (column->type->kind) {
#define CONVERT(kind)                                                                              \
    case kind:                                                                                     \
        convert_values(self, run, position, column, kind);                                         \
        break
        CONVERT(TYPE_BOOLEAN);
        CONVERT(TYPE_BYTE);
        CONVERT(TYPE_SHORT);
        CONVERT(TYPE_INT);
        CONVERT(TYPE_LONG);
        CONVERT(TYPE_FLOAT);
        CONVERT(TYPE_DOUBLE);
        CONVERT(TYPE_DECIMAL);
        CONVERT(TYPE_DATE);
        CONVERT(TYPE_TIMESTAMP);
        CONVERT(TYPE_TIMESTAMP_NTZ);
#undef CONVERT
    default:
        WEIR_ASSERT(type_is_bytes(column->type));
        convert_bytes(self, run, position, column);
    }
    column->length += run->row_count;
}
