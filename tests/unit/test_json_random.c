// tests/unit/test_json_random.c: the JSON decoder on generated and damaged lines.
#include "json_rows.h"

#define PICK(seed, choices) (choices)[unit_below(seed, COUNT_OF(choices))]
#define LONG_KEY "a_key_that_is_longer_than_one_vector"
#define LONGER_KEY LONG_KEY "_and_too_long_for_the_parser_to_learn"

static const char schema[] =
    "i BIGINT, d DOUBLE, b BOOLEAN, s STRING, " LONG_KEY " STRING, " LONGER_KEY " BIGINT, "
    "o STRUCT<i: BIGINT, s: STRING, o: STRUCT<b: BOOLEAN>>, "
    "a ARRAY<STRUCT<d: DOUBLE, a: ARRAY<STRING>>>, m MAP<STRING, MAP<STRING, BIGINT>>";

static reader_t open_reader(bool is_portable)
{
    return reader_open(json_pack("{ss}", "schema", schema), is_portable);
}

static void write_space(uint64_t *seed, buffer_t *out)
{
    while (unit_below(seed, 8) == 0)
        buffer_append_byte(out, " \t\r"[unit_below(seed, 3)]);
}

static void write_string(uint64_t *seed, buffer_t *out)
{
    static const char *const pieces[] = {"\\\"", "\\\\",    "\\n",     "\\u0000",        "é",
                                         "東",   "\\u20AC", "\\u00e9", "\\ud83d\\ude00", "😀"};
    buffer_append_byte(out, '"');
    for (uint32_t count = unit_below(seed, 4); count > 0; count--) {
        for (uint32_t size = unit_below(seed, 40); size > 0; size--)
            buffer_append_byte(out, "xyz !#[{,:"[unit_below(seed, 10)]);
        if (unit_below(seed, 2))
            buffer_append_text(out, PICK(seed, pieces));
    }
    buffer_append_byte(out, '"');
}

static void write_value(uint64_t *seed, const type_t *type, buffer_t *out);

static void write_items(uint64_t *seed, const type_t *type, buffer_t *out)
{
    buffer_append_byte(out, type->kind == TYPE_ARRAY ? '[' : '{');
    for (uint32_t i = 0, count = unit_below(seed, type->field_count + 3); i < count; i++) {
        buffer_append_text(out, i > 0 ? "," : "");
        write_space(seed, out);
        const field_t *field = &type->fields[unit_below(seed, type->field_count)];
        if (type->kind == TYPE_MAP) {
            buffer_printf(out, "\"k%u\":", unit_below(seed, 9));
            field = &field->type->fields[1];
        } else if (type->kind == TYPE_STRUCT) {
            buffer_printf(out, "\"%s%s\"", field->name, unit_below(seed, 16) ? "" : "2");
            write_space(seed, out);
            buffer_append_byte(out, ':');
        }
        write_value(seed, field->type, out);
    }
    buffer_append_byte(out, type->kind == TYPE_ARRAY ? ']' : '}');
}

static void write_value(uint64_t *seed, const type_t *type, buffer_t *out)
{
    static const char *const others[] = {"null", "null", "\"x\"", "0.5", "[[1],{}]", "{\"z\":-0}"};
    write_space(seed, out);
    int64_t number = (int64_t)unit_random(seed) >> unit_below(seed, 64);
    if (unit_below(seed, 10) == 0)
        buffer_append_text(out, PICK(seed, others));
    else if (type_is_nested(type))
        write_items(seed, type, out);
    else if (type->kind == TYPE_STRING)
        write_string(seed, out);
    else if (type->kind == TYPE_BOOLEAN)
        buffer_append_text(out, number % 2 ? "true" : "false");
    else if (type->kind == TYPE_DOUBLE)
        buffer_printf(out, "%.*g", (int)unit_below(seed, 22), (double)number / 3e7);
    else
        buffer_printf(out, "%lld", (long long)number);
    write_space(seed, out);
}

// One in three is damaged. `letters` are what the damage may write, beside punctuation.
static void write_line(uint64_t *seed, const type_t *type, const char *letters, buffer_t *out)
{
    static const char marks[] = "{}[]\",:\\ 0-+.eu\x01\x80\xC3\xED\xF4";
    size_t start = out->size;
    write_items(seed, type, out);
    if (unit_below(seed, 3) > 0)
        return;
    size_t at = start + 1 + unit_below(seed, (uint32_t)(out->size - start - 1));
    uint32_t damage = unit_below(seed, 4);
    if (damage == 0)
        out->size = at;
    else if (damage == 1)
        memmove(out->data + at, out->data + at + 1, --out->size - at);
    else if (damage == 2)
        out->data[at] = marks[unit_below(seed, sizeof marks - 1)];
    else
        out->data[at] = letters[unit_below(seed, (uint32_t)strlen(letters))];
}

static void check_value(const column_t *column, uint32_t row, json_t *given, json_t *rescued);

static void check_struct(const column_t *column, uint32_t row, json_t *given, json_t *rescued)
{
    const char *key;
    json_t *member;
    json_object_foreach (given, key, member) {
        int index = type_find_field(column->type, key);
        if (index < 0 || *key == '_')
            assert_true(json_equal(member, json_object_get(rescued, key)));
        else
            check_value(&column->children[index], row, member, json_object_get(rescued, key));
    }
    for (uint32_t i = 0; i < column->type->field_count; i++) {
        key = column->type->fields[i].name;
        assert_true(*key == '_' || json_object_get(given, key) ||
                    column_is_null(&column->children[i], row));
    }
}

static void check_list(const column_t *column, uint32_t row, json_t *given, json_t *rescued)
{
    uint32_t first = column->offsets[row], count = column->offsets[row + 1] - first;
    assert_int_equal(count, json_array_size(given) + json_object_size(given));
    for (uint32_t i = 0; i < count; i++) {
        if (column->type->kind == TYPE_ARRAY) {
            char position[16];
            snprintf(position, sizeof position, "%u", i);
            check_value(column->children, first + i, json_array_get(given, i),
                        json_object_get(rescued, position));
        } else {
            span_t key = column_bytes(&column->children->children[0], first + i);
            check_value(&column->children->children[1], first + i,
                        json_object_getn(given, key.data, key.size),
                        json_object_getn(rescued, key.data, key.size));
        }
    }
}

static void check_string(span_t text, json_t *given)
{
    json_t *stored = json_is_string(given)
                         ? json_stringn(text.data, text.size)
                         : json_loadb(text.data, text.size, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    assert_true(json_equal(stored, given));
    json_decref(stored);
}

// What was given is either in the column or in the rescued data.
static void check_value(const column_t *column, uint32_t row, json_t *given, json_t *rescued)
{
    type_kind_t kind = column->type->kind;
    if (column_is_null(column, row))
        assert_true(rescued ? json_equal(given, rescued) : json_is_null(given));
    else if (kind == TYPE_STRUCT)
        check_struct(column, row, given, rescued);
    else if (type_is_list(column->type))
        check_list(column, row, given, rescued);
    else if (kind == TYPE_STRING)
        check_string(column_bytes(column, row), given);
    else if (kind == TYPE_DOUBLE)
        assert_true(json_is_number(given) &&
                    json_number_value(given) == column_get(column, row).real);
    else if (kind == TYPE_BOOLEAN)
        assert_true(given == json_boolean(column_get(column, row).integer));
    else
        assert_true(json_is_integer(given) &&
                    json_integer_value(given) == column_get(column, row).integer);
}

static void check_line(span_t line, const column_t *rows, uint32_t row)
{
    json_error_t error;
    json_t *given = json_loadb(line.data, line.size, JSON_ALLOW_NUL, &error);
    if (!given && (json_error_code(&error) == json_error_numeric_overflow ||
                   json_error_code(&error) == json_error_null_byte_in_key))
        return; // jansson's limits, not JSON's
    const column_t *added = &rows->children[rows->type->field_count - 2];
    if (column_is_null(&added[1], row) != (given != NULL))
        fail_msg("jansson disagrees on %.*s", (int)line.size, line.data);
    json_decref(given);

    json_t *rescued = NULL;
    if (!column_is_null(added, row)) {
        span_t text = column_bytes(added, row);
        rescued = json_loadb(text.data, text.size, JSON_ALLOW_NUL, NULL);
        assert_non_null(rescued);
    }
    given = json_loadb(line.data, line.size, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, NULL);
    if (given)
        check_value(rows, row, given, rescued);
    json_decref(given);
    json_decref(rescued);
}

static void validity_and_values_agree_with_jansson(void **state)
{
    (void)state;
    uint64_t seed = unit_seed();
    for (int is_portable = 0; is_portable < 2; is_portable++) {
        reader_t reader = open_reader(is_portable);
        size_t starts[10000 + 1] = {0}, count = COUNT_OF(starts) - 1;
        buffer_t text = {0};
        for (size_t i = 1; i <= count; i++) {
            write_line(&seed, reader.rows->type, "abdt19", &text);
            buffer_append_byte(&text, '\n');
            starts[i] = text.size;
        }
        assert_true(reader_decode(&reader, buffer_span(&text), text.size, true));
        column_t rows = builder_view(reader.rows, &reader.arena);
        assert_int_equal(rows.length, count);
        assert_in_range(reader.corrupt_count, count / 10, count / 3);
        for (uint32_t i = 0; i < count; i++)
            check_line((span_t){text.data + starts[i], starts[i + 1] - starts[i]}, &rows, i);
        buffer_free(&text);
        reader_close(&reader);
    }
}

// Decodes the records that start in [from, to) through small windows, and returns where they end.
static size_t decode_part(uint64_t *seed, reader_t *reader, span_t text, size_t from, size_t to)
{
    while (from < to) {
        size_t size = unit_below(seed, 3000);
        size = MIN_OF(size, text.size - from);
        assert_true(reader_decode(reader, (span_t){text.data + from, size}, to - from,
                                  from + size == text.size));
        from += reader->used;
    }
    return from;
}

static void rows_depend_on_neither_the_cuts_nor_the_decoder(void **state)
{
    (void)state;
    uint64_t seed = unit_seed();
    reader_t readers[] = {open_reader(false), open_reader(true), open_reader(false)};
    buffer_t text = {0}, whole = {0}, parts = {0};
    for (int i = 0; i < 5000; i++) {
        buffer_append_text(&text, unit_below(&seed, 8) ? "\n" : "\r\n\n");
        write_line(&seed, readers->rows->type, "IDSOA\n", &text);
    }
    assert_true(reader_decode(readers, buffer_span(&text), text.size, true));
    reader_print(readers, &whole);

    for (size_t from = 0; from < text.size;) {
        reader_t *reader = &PICK(&seed, readers);
        size_t to = from + 1 + unit_below(&seed, 4000);
        to = MIN_OF(to, text.size);
        from = decode_part(&seed, reader, buffer_span(&text), from, to);
        size_t guess = reader->format->find_start(reader->decoder,
                                                  (span_t){text.data + to - 1, text.size - to + 1});
        assert_int_equal(guess == SIZE_MAX ? text.size : to - 1 + guess, from);
        reader_print(reader, &parts);
    }
    assert_int_equal(parts.size, whole.size);
    assert_memory_equal(parts.data, whole.data, whole.size);
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        reader_close(&readers[i]);
    buffer_free(&text);
    buffer_free(&whole);
    buffer_free(&parts);
}

static void both_variants_see_every_byte_at_every_place_in_a_string(void **state)
{
    (void)state;
    buffer_t printed[2] = {0};
    for (int is_portable = 0; is_portable < 2; is_portable++) {
        reader_t reader = reader_open(json_pack("{ss}", "schema", "s STRING"), is_portable);
        for (int place = 0; place < 70; place++) {
            for (int byte = 0; byte < 256; byte++) {
                char line[128];
                int size = sprintf(line, "{\"s\":\"%*s%c!\"}", place, "", byte);
                reader.corrupt_count = 0;
                assert_true(reader_decode(&reader, (span_t){line, (size_t)size}, SIZE_MAX, true));
                assert_int_equal(reader.corrupt_count > 0,
                                 byte < ' ' || byte > 0x7F || byte == '"' || byte == '\\');
            }
        }
        reader_print(&reader, &printed[is_portable]);
        reader_close(&reader);
    }
    assert_int_equal(printed[0].size, printed[1].size);
    assert_memory_equal(printed[0].data, printed[1].data, printed[0].size);
    buffer_free(&printed[0]);
    buffer_free(&printed[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(validity_and_values_agree_with_jansson),
        cmocka_unit_test(rows_depend_on_neither_the_cuts_nor_the_decoder),
        cmocka_unit_test(both_variants_see_every_byte_at_every_place_in_a_string),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
