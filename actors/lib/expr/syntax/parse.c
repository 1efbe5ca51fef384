// expr/syntax/parse.c: runs the grammar over a text, and says where in it an error is.
#include "column/utf8.h"
#include "expr/syntax/grammar.h"
#include "expr/syntax/syntax.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { EXCERPT_BYTES = 32 };

static bool continues_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

static int excerpt_size(const char *at)
{
    int size = 0;
    while ((unsigned char)at[size] >= ' ' &&
           (size < EXCERPT_BYTES || continues_character(at[size])))
        size++;
    return size;
}

void syntax_fail(syntax_t *self, const char *error_class, const char *at, const char *format, ...)
{
    if (self->failed)
        return;
    self->failed = true;
    char what[ERR_TEXT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);

    size_t line = 1, column = 1;
    for (const char *byte = self->text.data; byte < at; byte++) {
        line += *byte == '\n';
        column = *byte == '\n' ? 1 : column + !continues_character(*byte);
    }
    if (*at)
        err_write(self->err, ERR_CONFIG, "[%s] at '%.*s' (line %zu, column %zu): %s", error_class,
                  excerpt_size(at), at, line, column, what);
    else
        err_write(self->err, ERR_CONFIG, "[%s] at the end: %s", error_class, what);
}

// `goal` is the token that tells the grammar what the text should be.
static syntax_t parse(arena_t *arena, const char *text, int goal, err_t *err)
{
    syntax_t self = {.arena = arena, .text.size = strlen(text), .err = err, .failed = true};
    if (self.text.size > AST_TEXT_BYTES_MAX) {
        err_write(err, ERR_CONFIG, "[PARSE_SYNTAX_ERROR] the SQL is longer than %d bytes",
                  AST_TEXT_BYTES_MAX);
        return self;
    }
    self.text.data = arena_strdup(arena, text);
    if (!utf8_checker()(self.text)) {
        err_write(err, ERR_CONFIG, "[PARSE_SYNTAX_ERROR] the SQL is not valid UTF-8");
        return self;
    }
    self.failed = false;
    buffer_t tokens = tokens_read(&self);
    void *parser = grammarAlloc(memory_alloc, &self);
    grammar(parser, goal, (token_t){.text = self.text});
    for (size_t i = 0; i < BUFFER_COUNT(&tokens, token_t) && !self.failed; i++) {
        token_t token = BUFFER_ITEMS(&tokens, token_t)[i];
        grammar(parser, token.kind, token);
    }
    grammarFree(parser, free);
    buffer_free(&tokens);
    return self;
}

const ast_t *ast_parse_expression(arena_t *arena, const char *text, err_t *err)
{
    syntax_t syntax = parse(arena, text, TK_GOAL_EXPRESSION, err);
    return syntax.failed ? NULL : syntax.list.items[0];
}

bool ast_parse_list(arena_t *arena, const char *text, ast_list_t *list, err_t *err)
{
    syntax_t syntax = parse(arena, text, TK_GOAL_LIST, err);
    *list = syntax.list;
    return !syntax.failed;
}

const ast_query_t *ast_parse_query(arena_t *arena, const char *text, err_t *err)
{
    syntax_t syntax = parse(arena, text, TK_GOAL_QUERY, err);
    return syntax.failed ? NULL : syntax.query;
}

const ast_merge_t *ast_parse_merge(arena_t *arena, const char *text, err_t *err)
{
    syntax_t syntax = parse(arena, text, TK_GOAL_MERGE, err);
    return syntax.failed ? NULL : arena_copy(arena, &syntax.merge, sizeof syntax.merge);
}
