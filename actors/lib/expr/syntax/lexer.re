// expr/syntax/lexer.re: splits SQL into lexemes, and takes the quotes and escapes off. For re2c.
#include "expr/syntax/grammar.h"
#include "expr/syntax/syntax.h"

#include <stdlib.h>
#include <utf8proc.h>

/*!re2c
    re2c:define:YYCTYPE = "unsigned char";
    re2c:define:YYCURSOR = at;
    re2c:define:YYMARKER = marker;
    re2c:yyfill:enable = 0;

    any = [^\x00];
    hex = [0-9a-fA-F];
    letter = [a-zA-Z_\x80-\xff];
    number = ([0-9]+ ("." [0-9]*)? | "." [0-9]+) ('e' [+-]? [0-9]+)? ('bd' | [dDfF])?
           | [0-9]+ [lLsSyY];
*/

static int32_t read_digits(const char *digits, size_t count, int base)
{
    char copy[9] = {0};
    memcpy(copy, digits, count);
    return (int32_t)strtoll(copy, NULL, base);
}

// Half of a surrogate pair becomes a question mark, as it does in Java.
static void append_character(buffer_t *out, int32_t code)
{
    code = utf8proc_codepoint_valid(code) ? code : '?';
    out->size += (size_t)utf8proc_encode_char(code, (utf8proc_uint8_t *)buffer_reserve(out, 4));
}

// Appends what the escape at `start` stands for, and returns its end.
static const char *unescape(const char *start, buffer_t *out)
{
    static const char letters[] = "0bnrtZ", meanings[] = "\0\b\n\r\t\x1a";
    const char *at = start, *marker;
    int32_t code;
    /*!re2c
        "\\u" 'd' [89abAB] hex{2} "\\u" 'd' [c-fC-F] hex{2} {
            code = 0x10000 + ((read_digits(start + 2, 4, 16) & 0x3ff) << 10) +
                   (read_digits(start + 8, 4, 16) & 0x3ff);
            goto character;
        }
        "\\u" hex{4}       { code = read_digits(start + 2, 4, 16); goto character; }
        "\\U" hex{8}       { code = read_digits(start + 2, 8, 16); goto character; }
        "\\" [01] [0-7]{2} { code = read_digits(start + 1, 3, 8); goto character; }
        "\\" [0bnrtZ]      { code = meanings[strchr(letters, start[1]) - letters]; goto character; }
        "\\" [%_]          { buffer_append(out, start, 2); return at; } // kept for LIKE
        "\\" any           { buffer_append_byte(out, start[1]); return at; }
        *                  { return at; }
    */
character:
    append_character(out, code);
    return at;
}

// A doubled quote stands for one.
static span_t unquote(syntax_t *self, const char *start, const char *end)
{
    buffer_t out = {0};
    for (const char *at = start + 1; at < end - 1;) {
        if (*at == '\\' && *start != '`') {
            at = unescape(at, &out);
        } else {
            buffer_append_byte(&out, *at);
            at += *at == *start ? 2 : 1;
        }
    }
    span_t value = {arena_copy(self->arena, buffer_text(&out), out.size), out.size};
    buffer_free(&out);
    return value;
}

static span_t copy(syntax_t *self, const char *start, const char *end)
{
    size_t size = (size_t)(end - start);
    return (span_t){arena_copy(self->arena, start, size), size};
}

// Comments nest.
static const char *skip_comment(syntax_t *self, const char *start)
{
    const char *at = start + 2;
    for (size_t depth = 1; depth > 0; at++) {
        if (!*at) {
            syntax_fail(self, "UNCLOSED_BRACKETED_COMMENT", start, "the comment has no end");
            break;
        }
        if (at[0] == '/' && at[1] == '*')
            depth++, at++;
        else if (at[0] == '*' && at[1] == '/')
            depth--, at++;
    }
    return at;
}

token_t lexer_after(syntax_t *self, token_t previous)
{
    const char *at = previous.text.data + previous.text.size, *start, *marker;
    span_t value = {"", 0};
#define FOUND(code) return (token_t){code, {start, (size_t)(at - start)}, value, NULL}
again:
    start = at;
    /*!re2c
        [\x00]                   { at = start; FOUND(0); }
        [ \t\r\n\f\v]+ | "\xc2\xa0" | "--" [^\r\n\x00]* { goto again; }
        "/*"                     { at = skip_comment(self, start); goto again; }

        number                   { FOUND(TK_NUMBER); }
        (letter | [0-9])+        { value = copy(self, start, at); FOUND(TK_WORD); }
        "`" (any \ [`] | "``")* "`" { value = unquote(self, start, at); FOUND(TK_NAME); }

        ['] (any \ ['\\] | "\\" any | "''")* ['] | ["] (any \ ["\\] | "\\" any | ["]["])* ["] {
            value = unquote(self, start, at);
            FOUND(TK_STRING);
        }
        'r' (['] (any \ ['])* ['] | ["] (any \ ["])* ["]) {
            value = copy(self, start + 2, at - 1);
            FOUND(TK_STRING);
        }

        "("  { FOUND(TK_OPEN); }         ")"  { FOUND(TK_CLOSE); }
        "["  { FOUND(TK_OPEN_INDEX); }   "]"  { FOUND(TK_CLOSE_INDEX); }
        ","  { FOUND(TK_COMMA); }        "."  { FOUND(TK_DOT); }
        ":"  { FOUND(TK_COLON); }        "::" { FOUND(TK_COLONS); }
        ";"  { FOUND(TK_SEMICOLON); }    "->" { FOUND(TK_ARROW); }
        "+"  { FOUND(TK_PLUS); }         "-"  { FOUND(TK_MINUS); }
        "*"  { FOUND(TK_STAR); }         [/%] { FOUND(TK_SLASH); }
        "&"  { FOUND(TK_AMPERSAND); }    "^"  { FOUND(TK_CARET); }
        "|"  { FOUND(TK_BAR); }          "||" { FOUND(TK_BARS); }
        "~"  { FOUND(TK_TILDE); }        "!"  { FOUND(TK_NOT); }
        "<<" | ">>" | ">>>" { FOUND(TK_SHIFT); }
        "=" | "==" | "<=>" | "<>" | "!=" | "<" | "<=" | "!>" | ">" | ">=" | "!<" {
            FOUND(TK_COMPARE);
        }

        ['"`] { SYNTAX_ERROR(self, start, "the closing %c is missing", *start); FOUND(0); }
        *     { SYNTAX_ERROR(self, start, "this character has no meaning in SQL"); FOUND(0); }
    */
}
