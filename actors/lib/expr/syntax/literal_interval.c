// expr/syntax/literal_interval.c: reads INTERVAL 1 DAY 2 HOURS, INTERVAL '1 day 2 hours' and
// INTERVAL '1 02' DAY TO HOUR. Only the unit after it tells `1 DAY - 2 HOURS` from a subtraction.
#include "column/interval.h"
#include "column/text.h"
#include "expr/syntax/grammar.h"
#include "expr/syntax/tree.h"

#include <strings.h>

typedef struct {
    const char *name;
    interval_field_t field;
    int64_t size; // in months or microseconds
} unit_t;

static const unit_t units[] = {
    {"YEARS", INTERVAL_YEAR, 12},          {"MONTHS", INTERVAL_MONTH, 1},
    {"WEEKS", INTERVAL_DAY, 604800000000}, {"DAYS", INTERVAL_DAY, 86400000000},
    {"HOURS", INTERVAL_HOUR, 3600000000},  {"MINUTES", INTERVAL_MINUTE, 60000000},
    {"SECONDS", INTERVAL_SECOND, 1000000}, {"MILLISECONDS", INTERVAL_SECOND, 1000},
    {"MICROSECONDS", INTERVAL_SECOND, 1},
};

// A signed amount, and the unit after it if there is one.
typedef struct {
    int sign;
    token_t amount, last;
    const unit_t *unit;
} term_t;

typedef struct {
    int128_t value;
    interval_field_t start, end;
    token_t last;
    const char *fault;
} sum_t;

static const unit_t *find_unit(token_t word)
{
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (word.text.size + 1 >= strlen(units[i].name) &&
            strncasecmp(word.text.data, units[i].name, word.text.size) == 0)
            return &units[i];
    }
    return NULL;
}

static term_t read_term(syntax_t *self, token_t before)
{
    term_t term = {.sign = 1, .amount = lexer_after(self, before)};
    if (term.amount.kind == TK_PLUS || term.amount.kind == TK_MINUS) {
        term.sign = term.amount.kind == TK_MINUS ? -1 : 1;
        term.amount = lexer_after(self, term.amount);
    }
    if (term.amount.kind == TK_NUMBER || term.amount.kind == TK_STRING) {
        term.last = lexer_after(self, term.amount);
        term.unit = find_unit(term.last);
    }
    return term;
}

static bool is_of_months(interval_field_t field)
{
    return field <= INTERVAL_MONTH;
}

static void add_term(syntax_t *self, sum_t *sum, term_t term)
{
    enum { DIGITS = 28, NANOS = 9 };
    span_t text = term.amount.kind == TK_STRING ? term.amount.value : term.amount.text;
    bool is_seconds = term.unit->size == interval_field_size(INTERVAL_SECOND);
    scalar_t amount;
    if (is_seconds &&
        text_parse_exact(type_decimal(self->arena, DIGITS, NANOS), text, NULL, &amount))
        sum->value += term.sign * (amount.decimal / 1000);
    else if (text_parse_exact(type_simple(TYPE_LONG), text, NULL, &amount))
        sum->value += (int128_t)term.sign * amount.integer * term.unit->size;
    else
        sum->fault = "an amount is too large, or not a whole number";
    sum->start = MIN_OF(sum->start, term.unit->field);
    sum->end = MAX_OF(sum->end, term.unit->field);
    sum->last = term.last;
}

static sum_t read_terms(syntax_t *self, token_t before)
{
    sum_t sum = {.start = INTERVAL_SECOND, .end = INTERVAL_YEAR, .last = before};
    for (term_t term; (term = read_term(self, sum.last)).unit;)
        add_term(self, &sum, term);
    return sum;
}

static sum_t read_quoted_terms(syntax_t *self, term_t quoted)
{
    syntax_t inner = {.arena = self->arena, .text = quoted.amount.value, .failed = true};
    token_t start = {.text = {inner.text.data, 0}}, first = lexer_after(&inner, start);
    sum_t sum = read_terms(&inner, token_is(first, "INTERVAL") ? first : start);
    if (sum.start > sum.end || lexer_after(&inner, sum.last).text.size > 0)
        sum.fault = "expected amounts and units, such as '1 day 2 hours'";
    sum.last = quoted.amount;
    return sum;
}

static sum_t read_range(syntax_t *self, term_t term, token_t to)
{
    sum_t sum = {.start = term.unit->field, .last = lexer_after(self, to)};
    const unit_t *end = find_unit(sum.last);
    int64_t value;
    if (!end || end->field <= sum.start || is_of_months(sum.start) != is_of_months(end->field) ||
        end->size != interval_field_size(end->field) ||
        term.unit->size != interval_field_size(sum.start))
        sum.fault = "the units must lie within YEAR TO MONTH, or within DAY TO SECOND";
    else if (!interval_parse(type_interval(sum.start, sum.end = end->field), term.amount.value,
                             &value))
        sum.fault = "expected a string such as '1-6' or '2 03:04:05', with just these units";
    else
        sum.value = (int128_t)term.sign * value;
    return sum;
}

static const char *find_fault(sum_t sum)
{
    if (sum.fault)
        return sum.fault;
    if (is_of_months(sum.start) != is_of_months(sum.end))
        return "one interval cannot mix years and months with smaller units; add them one by one";
    bool fits =
        is_of_months(sum.end) ? sum.value == (int32_t)sum.value : sum.value == (int64_t)sum.value;
    return fits ? NULL : "the interval is too long";
}

ast_t *literal_interval(syntax_t *self, token_t keyword)
{
    term_t first = read_term(self, keyword);
    sum_t sum;
    if (first.unit) {
        token_t next = lexer_after(self, first.last);
        sum = token_is(next, "TO") ? read_range(self, first, next) : read_terms(self, keyword);
    } else if (lexer_after(self, keyword).kind == TK_STRING) {
        sum = read_quoted_terms(self, first);
    } else {
        return NULL;
    }
    ast_t *node = literal_plain(self, tree_cover(keyword.text, sum.last.text), TYPE_LONG,
                                (scalar_t){.integer = (int64_t)sum.value});
    const char *fault = find_fault(sum);
    if (fault)
        syntax_fail(self, "INVALID_INTERVAL_FORMAT", keyword.text.data, "%s", fault);
    else
        node->type = type_interval(sum.start, sum.end);
    return node;
}
