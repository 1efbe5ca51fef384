// format/csv/guess.c: the first line break either ends a record or lies in a quoted cell. This
// tries both readings as far as the next quote that could close that cell, and takes the one that
// fits.
#include "format/csv/guess.h"

// After this many sound lines, a quote that ends an unquoted cell is likelier to mean inches.
enum { CONVINCING_RECORDS = 4 };

static bool is_boundary(const csv_dialect_t *dialect, char byte)
{
    return csv_is_line_break(byte) ||
           memchr(dialect->separator.data, byte, dialect->separator.size) ||
           ((dialect->trims_start || dialect->trims_end) && csv_is_space(byte));
}

// Whether records that start at `at` give the quote at `quote_at` a sound meaning.
static bool reads_as_records(const csv_input_t *input, size_t at, size_t quote_at,
                             buffer_t *scratch)
{
    for (uint32_t count = 1; at <= quote_at; count++) {
        scratch->size = 0;
        csv_record_t record = csv_record_read(input, at, scratch);
        if (record.kind == CSV_RECORD_INCOMPLETE)
            break;
        if (record.kind == CSV_RECORD_BROKEN ||
            (record.kind == CSV_RECORD_CELLS && record.cell_count != input->width))
            return false;
        if (count == CONVINCING_RECORDS)
            return true;
        at = csv_skip_line_breaks(input->text, record.end);
    }
    return is_boundary(input->dialect, input->text.data[quote_at - 1]);
}

size_t csv_guess_start(const csv_input_t *input, buffer_t *scratch)
{
    span_t text = input->text;
    size_t line_break = csv_find_line_break(text, 0);
    if (line_break == text.size)
        return SIZE_MAX;
    size_t next_line = csv_skip_line_breaks(text, line_break);
    if (input->dialect->quote == CSV_NONE)
        return next_line;

    size_t quote_at = csv_find_closing_quote(input->dialect, text, next_line);
    if (quote_at + 1 >= text.size || !is_boundary(input->dialect, text.data[quote_at + 1]) ||
        reads_as_records(input, next_line, quote_at, scratch))
        return next_line;

    csv_input_t rest_input = *input;
    rest_input.width = 0;
    scratch->size = 0;
    csv_record_t rest = csv_record_read(&rest_input, quote_at + 1, scratch);
    if (rest.kind == CSV_RECORD_INCOMPLETE)
        return SIZE_MAX;
    bool fits = rest.kind != CSV_RECORD_BROKEN && rest.cell_count <= input->width;
    return fits ? csv_skip_line_breaks(text, rest.end) : next_line;
}
