// format/json/lines.c: cuts text into lines, and makes rows of them.
#include "format/json/lines.h"
#include "column/utf8.h"
#include "format/head.h"
#include "format/json/strays.h"
#include "format/json/syntax.h"

#include <stdio.h>

// A first value that is still open and sound after this many lines is no record that was cut short.
enum { DOCUMENT_LINES = 3 };

struct decoder {
    arena_t arena;
    settings_t settings;
    json_node_t *root;
    json_parser_t parser;
    rescue_t rescue;
    utf8_check_t *is_utf8;
    buffer_t copy; // of text that lacks the newline that the parser needs
};

static void destroy(decoder_t **self_p)
{
    decoder_t *self = *self_p;
    if (!self)
        return;
    json_parser_free(&self->parser);
    rescue_free(&self->rescue);
    buffer_free(&self->copy);
    arena_free(&self->arena);
    free(self);
    *self_p = NULL;
}

static decoder_t *create(const json_t *options, err_t *err)
{
    decoder_t *self = NEW(decoder_t, 1);
    const settings_t *settings = &self->settings;
    json_parser_init(&self->parser, settings);
    self->rescue = (rescue_t){.settings = settings, .path = ""};
    self->is_utf8 = utf8_checker();
    if (settings_parse(&self->settings, &self->arena, options, err)) {
        const type_t *data =
            type_struct(&self->arena, settings->schema->fields, settings->data_count);
        self->root = json_node_new(&self->arena, data, settings, err);
    }
    if (!self->root)
        destroy(&self);
    return self;
}

// The text from `at` up to its next newline, or up to `end` if it has none.
static span_t line_at(const char *at, const char *end)
{
    const char *newline = memchr(at, '\n', (size_t)(end - at));
    return (span_t){at, (size_t)((newline ? newline : end) - at)};
}

static format_status_t refuse_document(err_t *err)
{
    err_set(err, ERR_DATA,
            "the file is JSON that spreads over several lines (pretty-printed, or multiLine in "
            "Spark), not one record a line");
    err_hint(err, "write it as JSON lines, for instance with `jq -c .`");
    return FORMAT_FAILED;
}

// Joins the first lines, one more at a time, to see whether one value runs through them.
static format_status_t check_first_value(decoder_t *self, span_t text, bool is_final, err_t *err)
{
    json_parser_t *parser = &self->parser;
    self->copy.size = 0;
    int line_count = 0;
    for (const char *at = text.data, *end = at + text.size; at < end;) {
        span_t line = line_at(at, end);
        at += line.size + 1;
        if (at > end && !is_final)
            break;
        size_t start = self->copy.size;
        buffer_append(&self->copy, line.data, line.size);
        buffer_append_byte(&self->copy, '\n');
        char *newline = &self->copy.data[self->copy.size - 1];
        if (json_skip_space(self->copy.data + start) == newline) {
            self->copy.size = start;
            continue;
        }
        line_count++;
        if (parser->code->skip_value(parser, json_skip_space(self->copy.data), 0))
            return line_count == 1 ? FORMAT_OK : refuse_document(err);
        if (parser->fault_at != newline)
            return FORMAT_OK;
        if (line_count == DOCUMENT_LINES)
            return refuse_document(err);
        *newline = '\r'; // white space to the parser, and as wrong in a string as a newline
    }
    return is_final ? FORMAT_OK : FORMAT_NEEDS_MORE;
}

static format_status_t open_file(decoder_t *self, const char *path, span_t head, bool is_final,
                                 size_t *start, err_t *err)
{
    self->rescue.path = path;
    format_status_t status = head_check(head, is_final, start, err);
    if (status != FORMAT_OK || head.size == 0)
        return status;
    return check_first_value(self, (span_t){head.data + *start, head.size - *start}, is_final, err);
}

static size_t find_start(decoder_t *self, span_t text)
{
    (void)self;
    size_t size = line_at(text.data, text.data + text.size).size;
    return size < text.size ? size + 1 : SIZE_MAX;
}

ALWAYS_INLINE const char *read_row(decoder_t *self, format_block_t *block, builder_t *rows,
                                   const char *at)
{
    json_parser_t *parser = &self->parser;
    if (UNLIKELY(*at != '{'))
        return json_parser_fail(parser, at, "expected an object");
    const char *end = parser->code->read_fields(parser, self->root, rows, at);
    if (UNLIKELY(!end))
        return NULL;
    if (UNLIKELY(parser->strays.size > 0))
        json_strays_rescue(parser, (span_t){at, (size_t)(end - at)}, &self->rescue);
    rescue_close_row(&self->rescue, block, rows);
    return end;
}

static const char *read_rows(decoder_t *self, format_block_t *block, builder_t *rows,
                             const char *at)
{
    for (bool more = json_first_item(&at, ']'); more; more = json_next_item(&at)) {
        at = read_row(self, block, rows, at);
        if (!at)
            return NULL;
    }
    return json_close(&self->parser, at, ']');
}

// Returns where the next line starts.
ALWAYS_INLINE const char *read_line(decoder_t *self, format_block_t *block, builder_t *rows,
                                    const char *at)
{
    at = json_skip_space(at);
    if (LIKELY(*at != '\n')) {
        at = UNLIKELY(*at == '[') ? read_rows(self, block, rows, at)
                                  : read_row(self, block, rows, at);
        if (UNLIKELY(!at))
            return NULL;
        at = json_skip_space(at);
    }
    return LIKELY(*at == '\n') ? at + 1
                               : json_parser_fail(&self->parser, at, "text follows the value");
}

static bool reject_line(decoder_t *self, format_block_t *block, builder_t *rows, span_t line,
                        bool is_utf8, err_t *err)
{
    char cause[128] = "it is not valid UTF-8";
    if (is_utf8)
        snprintf(cause, sizeof cause, "%s (byte %td of the line)", self->parser.fault,
                 self->parser.fault_at - line.data + 1);
    json_parser_reset(&self->parser);
    line.size -= line.data[line.size - 1] == '\r';
    return rescue_corrupt_row(&self->rescue, block, rows, line, cause, err);
}

// `text` is whole lines, which follow the block's used ones. Returns how many of its bytes were
// read, which is all unless it fails.
static size_t read_lines(decoder_t *self, format_block_t *block, builder_t *rows, span_t text,
                         err_t *err)
{
    bool is_all_utf8 = self->is_utf8(text);
    const char *at = text.data, *end = at + text.size;
    while (at < end) {
        uint32_t row_count = rows->length, rescued_count = block->rescued_count;
        bool is_utf8 = LIKELY(is_all_utf8) || self->is_utf8(line_at(at, end));
        const char *next = is_utf8 ? read_line(self, block, rows, at) : NULL;
        if (UNLIKELY(!next)) {
            builder_truncate(rows, row_count);
            block->rescued_count = rescued_count;
            span_t line = line_at(at, end);
            if (!reject_line(self, block, rows, line, is_utf8, err))
                break;
            next = at + line.size + 1;
        }
        format_note_start(block, rows->length, block->used + (size_t)(at - text.data));
        at = next;
    }
    return (size_t)(at - text.data);
}

// The size of the lines that start before `stop` and have their newline.
static size_t whole_lines_size(span_t text, size_t stop)
{
    const char *newline = memchr(text.data + stop - 1, '\n', text.size - stop + 1);
    if (!newline)
        newline = memrchr(text.data, '\n', stop);
    return newline ? (size_t)(newline - text.data) + 1 : 0;
}

static bool decode(decoder_t *self, format_block_t *block, builder_t *rows, err_t *err)
{
    span_t text = block->text;
    size_t stop = MIN_OF(block->stop, text.size);
    block->used = 0;
    if (stop == 0)
        return true;
    size_t size = whole_lines_size(text, stop);
    block->used = read_lines(self, block, rows, (span_t){text.data, size}, err);
    if (block->used < size)
        return false;
    if (size >= stop || !block->is_final)
        return true;

    self->copy.size = 0;
    buffer_append(&self->copy, text.data + size, text.size - size);
    buffer_append_byte(&self->copy, '\n');
    if (read_lines(self, block, rows, buffer_span(&self->copy), err) < self->copy.size)
        return false;
    block->used = text.size;
    return true;
}

const format_t json_lines_format = {
    .name = "json",
    .options = (const option_t[]){{0}},
    .create = create,
    .destroy = destroy,
    .open_file = open_file,
    .find_start = find_start,
    .decode = decode,
};
