// expr/syntax/syntax.h: what the stages of reading SQL share.
//
//     text --lexer.re--> lexemes --tokens.c--> tokens --grammar.y, with tree.c--> trees
//
// After the first error each stage goes on with stand-ins, so none has to check for NULL.
#pragma once
#include "expr/ast_merge.h"
#include "expr/ast_query.h"

typedef struct {
    int kind; // a TK_ code of grammar.y, or 0 at the end
    span_t text;
    span_t value; // of a name or a string, without quotes and escapes, and terminated
    ast_t *node;  // of an interval; or for a type, a node that holds it
} token_t;

typedef struct {
    arena_t *arena;
    span_t text;
    err_t *err;
    bool failed;
    uint32_t deepest, query_count;
    ast_list_t list; // the result, for expressions
    const ast_query_t *query;
    ast_merge_t merge;
} syntax_t;

// Keeps the first error only. `error_class` is Spark's, and `at` points into the text.
PRINTF_LIKE(4)
void syntax_fail(syntax_t *self, const char *error_class, const char *at, const char *format, ...);
#define SYNTAX_ERROR(self, at, ...) syntax_fail(self, "PARSE_SYNTAX_ERROR", at, __VA_ARGS__)

// The lexeme that follows. Every bare word is a TK_WORD.
token_t lexer_after(syntax_t *self, token_t previous);

// All the tokens of the text, the closing one included, as an array of token_t.
buffer_t tokens_read(syntax_t *self);
// Whether the token is this word, in any letter case and without backticks.
bool token_is(token_t token, const char *word);

ast_t *literal_plain(syntax_t *self, span_t text, type_kind_t kind, scalar_t value);
// `sign` is the minus before the digits, or NULL.
ast_t *literal_number(syntax_t *self, const token_t *sign, token_t digits);
// DATE '…', X'…' and the like.
ast_t *literal_typed(syntax_t *self, token_t prefix, const ast_t *string);
// Reads what follows the word INTERVAL. NULL if that word is only a name.
ast_t *literal_interval(syntax_t *self, token_t keyword);

// What lemon makes of grammar.y.
void *grammarAlloc(void *(*allocate)(size_t), syntax_t *self);
void grammar(void *parser, int kind, token_t token);
void grammarFree(void *parser, void (*release)(void *));
