// expr/text/regexp.c: Java's regular expressions, run by PCRE2.
#include "expr/text/regexp.h"
#include "base/memory.h"
#include "expr/text/chars.h"
#include "expr/text/java_regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum { NAME_BYTES = 64 };

struct regexp {
    buffer_t pattern;
    buffer_t literal; // all that the pattern matches, if that is one text; then there is no `code`
    pcre2_code *code;
    uint32_t group_count;
};

struct regexp_search {
    const regexp_t *regexp;
    span_t text, match;
    size_t next; // where to look from; past the size at the end
    pcre2_match_context *context;
    pcre2_match_data *data;
    uint32_t group_count_max; // that `data` has room for
    pcre2_jit_stack *stack;   // only once the thread's own has proved too small
};

static bool read_literal(span_t pattern, buffer_t *literal)
{
    for (size_t at = 0; at < pattern.size; at++) {
        char byte = pattern.data[at];
        if (byte == '\\' && at + 1 < pattern.size &&
            !chars_is_ascii_alphanumeric(pattern.data[at + 1]))
            byte = pattern.data[++at];
        else if (chars_include("\\^$.|?*+()[{", byte))
            return false;
        buffer_append_byte(literal, byte);
    }
    return pattern.size > 0;
}

static pcre2_code *compile(span_t pattern, err_t *err)
{
    buffer_t translated = {0};
    pcre2_code *code = NULL;
    PCRE2_UCHAR message[200];
    const char *problem = java_regex_translate(pattern, &translated);
    if (!problem) {
        int status;
        PCRE2_SIZE offset;
        code = pcre2_compile((PCRE2_SPTR)buffer_text(&translated), translated.size, PCRE2_UTF,
                             &status, &offset, NULL);
        pcre2_get_error_message(status, message, sizeof message);
        problem = (const char *)message;
    }
    if (!code)
        err_write(err, ERR_REFUSED, "cannot use the regular expression '%.*s': %s",
                  CHARS_SHOWN(pattern), problem);
    buffer_free(&translated);
    return code;
}

regexp_t *regexp_new(span_t pattern, bool is_reused, err_t *err)
{
    regexp_t *self = NEW(regexp_t, 1);
    chars_append_span(&self->pattern, pattern);
    buffer_text(&self->pattern);
    if (read_literal(pattern, &self->literal))
        return self;
    self->code = compile(pattern, err);
    if (!self->code) {
        regexp_destroy(&self);
        return NULL;
    }
    pcre2_pattern_info(self->code, PCRE2_INFO_CAPTURECOUNT, &self->group_count);
    if (is_reused)
        pcre2_jit_compile(self->code, PCRE2_JIT_COMPLETE);
    return self;
}

void regexp_destroy(regexp_t **self_p)
{
    regexp_t *self = *self_p;
    if (!self)
        return;
    pcre2_code_free(self->code);
    buffer_free(&self->pattern);
    buffer_free(&self->literal);
    free(self);
    *self_p = NULL;
}

span_t regexp_pattern(const regexp_t *self)
{
    return buffer_span(&self->pattern);
}

uint32_t regexp_group_count(const regexp_t *self)
{
    return self->group_count;
}

regexp_search_t *regexp_search_new(void)
{
    regexp_search_t *self = NEW(regexp_search_t, 1);
    self->context = pcre2_match_context_create(NULL);
    WEIR_ASSERT(self->context);
    pcre2_set_match_limit(self->context, REGEXP_STEPS_MAX);
    pcre2_set_heap_limit(self->context, REGEXP_MEMORY_MAX_MIB * KIB);
    return self;
}

void regexp_search_destroy(regexp_search_t **self_p)
{
    regexp_search_t *self = *self_p;
    if (!self)
        return;
    pcre2_match_data_free(self->data);
    pcre2_match_context_free(self->context);
    pcre2_jit_stack_free(self->stack);
    free(self);
    *self_p = NULL;
}

void regexp_search_start(regexp_search_t *self, const regexp_t *regexp, span_t text)
{
    self->regexp = regexp;
    self->text = text;
    self->next = 0;
    if (self->data && regexp->group_count <= self->group_count_max)
        return;
    pcre2_match_data_free(self->data);
    self->group_count_max = regexp->group_count;
    self->data = pcre2_match_data_create(regexp->group_count + 1, NULL);
    WEIR_ASSERT(self->data);
}

static span_t captured(const regexp_search_t *self, uint32_t group)
{
    const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(self->data) + 2 * (size_t)group;
    return bounds[0] == PCRE2_UNSET ? chars_between(self->text, 0, 0)
                                    : chars_between(self->text, bounds[0], bounds[1]);
}

static regexp_outcome_t find_code(regexp_search_t *self)
{
    int status = pcre2_match(self->regexp->code, (PCRE2_SPTR)self->text.data, self->text.size,
                             self->next, PCRE2_NO_UTF_CHECK, self->data, self->context);
    if (status == PCRE2_ERROR_JIT_STACKLIMIT && !self->stack) {
        self->stack = pcre2_jit_stack_create(MIB, REGEXP_MEMORY_MAX_MIB * MIB, NULL);
        WEIR_ASSERT(self->stack);
        pcre2_jit_stack_assign(self->context, NULL, self->stack);
        return find_code(self);
    }
    if (status < 0)
        return status == PCRE2_ERROR_NOMATCH ? REGEXP_NO_MORE : REGEXP_PAST_LIMIT;
    self->match = captured(self, 0);
    return REGEXP_FOUND;
}

static regexp_outcome_t find_literal(regexp_search_t *self)
{
    span_t literal = buffer_span(&self->regexp->literal);
    self->match = (span_t){chars_find(chars_from(self->text, self->next), literal), literal.size};
    return self->match.data ? REGEXP_FOUND : REGEXP_NO_MORE;
}

regexp_outcome_t regexp_search_next(regexp_search_t *self)
{
    if (self->next > self->text.size)
        return REGEXP_NO_MORE;
    regexp_outcome_t outcome = self->regexp->code ? find_code(self) : find_literal(self);
    if (outcome != REGEXP_FOUND)
        return outcome;
    self->next = (size_t)(self->match.data - self->text.data) + self->match.size;
    if (self->match.size == 0)
        self->next += self->next < self->text.size ? chars_width(*self->match.data) : 1;
    return REGEXP_FOUND;
}

span_t regexp_search_group(const regexp_search_t *self, uint32_t group)
{
    return group == 0 ? self->match : captured(self, group);
}

// Reads what follows a $. Negative if it names no group.
static int read_reference(const regexp_t *regexp, span_t text, size_t *at)
{
    if (text.data[*at] == '{') {
        span_t rest = chars_from(text, *at + 1);
        size_t size = chars_until(rest, '}');
        char name[NAME_BYTES] = "";
        if (size == rest.size || size >= sizeof name || !regexp->code)
            return -1;
        *at += size + 2;
        return pcre2_substring_number_from_name(regexp->code, memcpy(name, rest.data, size));
    }
    int group = -1;
    for (; *at < text.size && chars_is_ascii_digit(text.data[*at]); ++*at) {
        int longer = MAX_OF(group, 0) * 10 + text.data[*at] - '0';
        if (longer > (int)regexp->group_count)
            break;
        group = longer;
    }
    return group;
}

bool regexp_search_expand(const regexp_search_t *self, span_t replacement, buffer_t *out)
{
    for (size_t at = 0; at < replacement.size;) {
        char byte = replacement.data[at++];
        if ((byte == '\\' || byte == '$') && at == replacement.size)
            return false;
        if (byte != '$') {
            buffer_append_byte(out, byte == '\\' ? replacement.data[at++] : byte);
            continue;
        }
        int group = read_reference(self->regexp, replacement, &at);
        if (group < 0)
            return false;
        chars_append_span(out, regexp_search_group(self, (uint32_t)group));
    }
    return true;
}
