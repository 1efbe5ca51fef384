// expr/functions/time_text.c: dates and timestamps to and from text, by a pattern.
#include "column/pattern.h"
#include "expr/functions/timeline.h"

#include <ctype.h>

// Spark names the error differently if its releases before 3.0 would have taken the pattern.
static const char *refusal_class(const char *text)
{
    bool is_quoted = false, was_taken = true;
    for (; *text; text++) {
        is_quoted ^= *text == '\'';
        if (is_quoted || !isalpha((uint8_t)*text))
            continue;
        if (strchr("YWwuec", *text))
            return "INCONSISTENT_BEHAVIOR_CROSS_VERSION.DATETIME_WEEK_BASED_PATTERN";
        was_taken &= strchr("GyMdkHmsSEDFahKzZXL", *text) != NULL;
    }
    return was_taken && !is_quoted
               ? "INCONSISTENT_BEHAVIOR_CROSS_VERSION.DATETIME_PATTERN_RECOGNITION"
               : "INVALID_DATETIME_PATTERN";
}

// The pattern for a call that gives `result`. If there is none, `error_class` and `why` say why.
static const pattern_t *compile(arena_t *arena, span_t given, const type_t *result,
                                const zone_t *zone, const char **error_class, err_t *why)
{
    const char *text = given.size > 0 ? arena_copy(arena, given.data, given.size) : "[]";
    const pattern_t *pattern = pattern_compile(arena, text, why);
    if (!pattern) {
        *error_class = refusal_class(text);
    } else if (result->kind == TYPE_STRING && zone && pattern_has_letter(pattern, 'z')) {
        *error_class = "UNSUPPORTED_FEATURE";
        err_write(why, ERR_CONFIG, "z prints the name of no zone but UTC; write VV or XXX");
        return NULL;
    }
    return pattern;
}

// A constant pattern is compiled once, and so is refused before any row is read.
static bool bind_pattern(binding_t *binding, err_t *err)
{
    scalar_t text;
    if (!binding_constant(binding, 1, &text))
        return true;
    const char *error_class = NULL;
    err_t why;
    binding->state = compile(binding->arena, text.bytes, binding->type, binding->scope->zone,
                             &error_class, &why);
    return binding->state || binding_fail(binding, err, error_class, "%s", why.text);
}

static void free_arena(void *arena)
{
    arena_free(arena);
}

// The result lasts until the next row's. NULL fails the call, even under FUNCTION_TRY.
static const pattern_t *compile_for_row(call_t *call, uint32_t row)
{
    if (call->has_failed)
        return NULL;
    if (!call->scratch) {
        call->scratch = ARENA_NEW(call->arena, arena_t, 1);
        arena_defer(call->arena, free_arena, call->scratch);
    }
    arena_reset(call->scratch);
    const char *error_class = NULL;
    err_t why;
    const pattern_t *pattern = compile(call->scratch, call_bytes(call, 1, row), call->type,
                                       call->zone, &error_class, &why);
    if (!pattern)
        call_raise(call, row, error_class, "%s", why.text);
    return pattern;
}

ALWAYS_INLINE const pattern_t *pattern_of(call_t *call, uint32_t row)
{
    return call->state ? call->state : compile_for_row(call, row);
}

KERNEL_BYTES(format)
{
    const pattern_t *pattern = pattern_of(call, row);
    if (pattern)
        pattern_print(pattern, call_type(call, 0), (scalar_t){.integer = call_long(call, 0, row)},
                      call->zone, out);
}

static int64_t parse(call_t *call, uint32_t row, const type_t *type)
{
    const pattern_t *pattern = pattern_of(call, row);
    scalar_t value = {0};
    if (!pattern)
        return 0;
    span_t text = call_bytes(call, 0, row);
    if (type->kind == TYPE_TIMESTAMP_NTZ ? !pattern_parse_clock(pattern, text, &value.integer)
                                         : !pattern_parse(pattern, type, text, call->zone, &value))
        return call_fail(
            call, row, "CANNOT_PARSE_TIMESTAMP",
            "%s is no time of the pattern %s; use try_to_timestamp to get NULL instead",
            call_show(call, 0, row), call_show(call, 1, row));
    return value.integer;
}

KERNEL(int64_t, parse_timestamp)
{
    return parse(call, row, call->type);
}

// Text that names a zone may fall on another day in ours.
KERNEL(int32_t, parse_date)
{
    int64_t us = parse(call, row, type_simple(TYPE_TIMESTAMP));
    return (int32_t)calendar_floor(zone_to_local(call->zone, us), CALENDAR_DAY_US);
}

// Spark cuts the fraction off here, though unix_seconds rounds down.
KERNEL(int64_t, parse_seconds)
{
    return parse(call, row, type_simple(TYPE_TIMESTAMP)) / CALENDAR_SECOND_US;
}

KERNEL(int64_t, whole_seconds)
{
    return call_long(call, 0, row) / CALENDAR_SECOND_US;
}

// What is a date or a timestamp already has no use for the pattern.
static bool bind_parse(binding_t *binding, err_t *err)
{
    const type_t *given = binding_type(binding, 0);
    if (given->kind == TYPE_STRING)
        return bind_pattern(binding, err);
    if (binding->type->kind != TYPE_LONG) {
        binding->replacement = expr_cast(binding->scope, binding->arguments[0], binding->type, err);
        return binding->replacement != NULL;
    }
    binding->kernel = whole_seconds;
    binding->count = 1;
    return given->kind != TYPE_DATE || binding_cast(binding, 0, type_simple(TYPE_TIMESTAMP), err);
}

#define TEXT "expr STRING|DATE|TIMESTAMP|TIMESTAMP_NTZ"
#define USUAL_PATTERN "fmt STRING = 'yyyy-MM-dd HH:mm:ss'"

const function_t functions_time_text[] = {
    {"to_date", TEXT " -> DATE", "Casts to DATE.", .rewrite = "CAST(expr AS DATE)"},
    {"to_date", TEXT ", fmt STRING -> DATE", "Reads a date by a pattern such as 'dd/MM/yyyy'.",
     .kernel = parse_date, .bind = bind_parse},
    {"try_to_date", TEXT " -> DATE", "As to_date, but null for text that is no date.",
     .rewrite = "TRY_CAST(expr AS DATE)"},
    {"try_to_date", TEXT ", fmt STRING -> DATE",
     "As to_date, but null for text that does not match.", .kernel = parse_date, .bind = bind_parse,
     .flags = FUNCTION_TRY},
    {"to_timestamp to_timestamp_ltz", "expr ANY -> TIMESTAMP", "Casts to TIMESTAMP.",
     .rewrite = "CAST(expr AS TIMESTAMP)"},
    {"to_timestamp to_timestamp_ltz", TEXT ", fmt STRING -> TIMESTAMP",
     "Reads a timestamp by a pattern such as 'dd/MM/yyyy HH:mm'.", .kernel = parse_timestamp,
     .bind = bind_parse},
    {"try_to_timestamp", "expr ANY -> TIMESTAMP",
     "As to_timestamp, but null for text that is no timestamp.",
     .rewrite = "TRY_CAST(expr AS TIMESTAMP)"},
    {"try_to_timestamp", TEXT ", fmt STRING -> TIMESTAMP",
     "As to_timestamp, but null for text that does not match.", .kernel = parse_timestamp,
     .bind = bind_parse, .flags = FUNCTION_TRY},
    {"to_timestamp_ntz", TEXT " -> TIMESTAMP_NTZ", "Casts to TIMESTAMP_NTZ.",
     .rewrite = "CAST(expr AS TIMESTAMP_NTZ)"},
    {"to_timestamp_ntz", TEXT ", fmt STRING -> TIMESTAMP_NTZ", "Reads a clock time by a pattern.",
     .kernel = parse_timestamp, .bind = bind_parse},
    {"unix_timestamp", "-> BIGINT", "The seconds from 1970 until now.",
     .rewrite = "unix_seconds(now())"},
    {"unix_timestamp to_unix_timestamp", TEXT ", " USUAL_PATTERN " -> BIGINT",
     "The seconds since 1970 began in UTC; text is read by the pattern.", .kernel = parse_seconds,
     .bind = bind_parse},
    {"date_format", "timestamp TIMESTAMP, fmt STRING -> STRING",
     "Prints by a pattern such as 'EEE, d MMM yyyy'.", .kernel = format, .bind = bind_pattern},
    {"from_unixtime", "seconds BIGINT, " USUAL_PATTERN " -> STRING",
     "Prints the time so many seconds after 1970 began in UTC.",
     .rewrite = "date_format(timestamp_seconds(seconds), fmt)"},
    {0},
};
