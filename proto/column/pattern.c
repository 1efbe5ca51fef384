// column/pattern.c: compiles a datetime pattern to a list of steps, and reads text by them.
#include "column/pattern.h"

#include "column/calendar.h"
#include "column/cursor.h"

#include <ctype.h>

enum { PATTERN_BYTES_MAX = 256, FRACTION_DIGITS_MAX = 9, YEAR_DIGITS_MAX = 6 };

typedef enum {
    PART_YEAR,
    PART_MONTH,
    PART_DAY,
    PART_DAY_OF_YEAR,
    PART_WEEKDAY,
    PART_HOUR,
    PART_HALF_DAY, // 0 before noon, 1 after
    PART_HOUR_OF_HALF_DAY,
    PART_MINUTE,
    PART_SECOND,
    PART_MICROSECOND,
    PART_COUNT,
} part_t;

typedef enum {
    STEP_LITERAL,
    STEP_SECTION, // an opening bracket
    STEP_NUMBER,
    STEP_YEAR,
    STEP_FRACTION,
    STEP_NAME,
    STEP_OFFSET,
    STEP_ZONE,
} step_kind_t;

// What a letter means when it is repeated from `min_count` to `max_count` times.
typedef struct {
    const char *letters;
    uint8_t min_count, max_count;
    step_kind_t kind;
    part_t part;
    int32_t min, max;         // of a number, or of the values that `names` stand for
    const char *const *names; // a pattern of up to three letters wants their first three
    int32_t modulus;          // for clocks that show 12 or 24 in place of 0
} meaning_t;

typedef struct {
    step_kind_t kind;
    const meaning_t *meaning;
    char letter;         // or the byte of a literal
    uint32_t count;      // of letters; or of the steps inside a section
    uint32_t owed_count; // digits that belong to the numbers right after it, as in yyyyMMdd
} step_t;

struct pattern {
    step_t *steps;
    uint32_t step_count;
};

static const char *const months[] = {"January",   "February", "March",    "April",
                                     "May",       "June",     "July",     "August",
                                     "September", "October",  "November", "December"};
static const char *const weekdays[] = {"Sunday",   "Monday", "Tuesday", "Wednesday",
                                       "Thursday", "Friday", "Saturday"};
static const char *const half_days[] = {"AM", "PM"};

static const meaning_t meanings[] = {
    {"y", 1, YEAR_DIGITS_MAX, STEP_YEAR, .part = PART_YEAR},
    {"ML", 1, 2, STEP_NUMBER, PART_MONTH, 1, .max = 12},
    {"ML", 3, 4, STEP_NAME, PART_MONTH, 1, 12, .names = months},
    {"d", 1, 2, STEP_NUMBER, PART_DAY, 1, .max = 31},
    {"D", 1, 3, STEP_NUMBER, PART_DAY_OF_YEAR, 1, .max = 366},
    {"E", 1, 4, STEP_NAME, PART_WEEKDAY, 0, 6, .names = weekdays},
    {"a", 1, 1, STEP_NAME, PART_HALF_DAY, 0, 1, .names = half_days},
    {"H", 1, 2, STEP_NUMBER, PART_HOUR, 0, .max = 23},
    {"k", 1, 2, STEP_NUMBER, PART_HOUR, 1, 24, .modulus = 24},
    {"K", 1, 2, STEP_NUMBER, PART_HOUR_OF_HALF_DAY, 0, .max = 11},
    {"h", 1, 2, STEP_NUMBER, PART_HOUR_OF_HALF_DAY, 1, 12, .modulus = 12},
    {"m", 1, 2, STEP_NUMBER, PART_MINUTE, 0, .max = 59},
    {"s", 1, 2, STEP_NUMBER, PART_SECOND, 0, .max = 59},
    {"S", 1, FRACTION_DIGITS_MAX, STEP_FRACTION, .part = PART_MICROSECOND},
    {"XxZO", 1, 5, .kind = STEP_OFFSET},
    {"Vz", 1, 4, .kind = STEP_ZONE},
};

static const char *advice_for(char letter)
{
    switch (letter) {
    case 'Y':
    case 'u':
        return "write yyyy for the year";
    case 'T':
        return "put plain letters in single quotes, as in 'T'";
    default:
        return "write a pattern such as dd/MM/yyyy HH:mm:ss.SSS, with plain letters in single "
               "quotes";
    }
}

static bool compile_letters(pattern_t *self, const char **at, err_t *err)
{
    char letter = **at;
    uint32_t count = (uint32_t)strspn(*at, (char[]){letter, '\0'});
    for (const meaning_t *meaning = meanings; meaning < meanings + COUNT_OF(meanings); meaning++) {
        if (strchr(meaning->letters, letter) && count >= meaning->min_count &&
            count <= meaning->max_count) {
            self->steps[self->step_count++] = (step_t){meaning->kind, meaning, letter, count, 0};
            *at += count;
            return true;
        }
    }
    return err_set(err, ERR_CONFIG, "cannot read %.*s; %s", (int)count, *at, advice_for(letter));
}

// Compiles up to the end of the text, or of the section that `depth` says it is in.
static bool compile_steps(pattern_t *self, const char **at, int depth, err_t *err)
{
    bool is_quoted = false;
    while (**at) {
        char byte = **at;
        if (!is_quoted && isalpha((uint8_t)byte)) {
            if (!compile_letters(self, at, err))
                return false;
            continue;
        }
        ++*at;
        if (byte == '\'' && **at != '\'') {
            is_quoted = !is_quoted;
        } else if (!is_quoted && byte == '[') {
            uint32_t opening = self->step_count++;
            if (!compile_steps(self, at, depth + 1, err))
                return false;
            self->steps[opening] = (step_t){STEP_SECTION, .count = self->step_count - opening - 1};
        } else if (!is_quoted && byte == ']') {
            return depth > 0 || err_set(err, ERR_CONFIG, "a ] has no [ before it");
        } else if (!is_quoted && byte == '%' && isalpha((uint8_t) * *at)) {
            return err_set(err, ERR_CONFIG, "this is strftime's notation; %s", advice_for(byte));
        } else {
            *at += byte == '\'';
            self->steps[self->step_count++] = (step_t){STEP_LITERAL, .letter = byte};
        }
    }
    return !is_quoted || err_set(err, ERR_CONFIG, "a single quote is not closed");
}

static bool is_numeric(const step_t *step)
{
    return step->kind == STEP_NUMBER || step->kind == STEP_YEAR || step->kind == STEP_FRACTION;
}

const pattern_t *pattern_compile(arena_t *arena, const char *text, err_t *err)
{
    size_t size = strlen(text);
    if (size == 0 || size > PATTERN_BYTES_MAX) {
        err_write(err, ERR_CONFIG, "a pattern must have 1 to %d bytes", PATTERN_BYTES_MAX);
        return NULL;
    }
    pattern_t *self = ARENA_NEW(arena, pattern_t, 1);
    self->steps = ARENA_NEW(arena, step_t, size);
    const char *at = text;
    if (!compile_steps(self, &at, 0, err)) {
        err_prepend(err, "the pattern %s", text);
        return NULL;
    }
    for (uint32_t i = self->step_count; i-- > 1;) {
        const step_t *step = &self->steps[i];
        if (is_numeric(step))
            self->steps[i - 1].owed_count = step->count + step->owed_count;
    }
    return self;
}

// What has been read so far.
typedef struct {
    span_t rest;
    int32_t parts[PART_COUNT];
    uint32_t seen; // a bit for each part
    bool has_zone;
    const zone_t *zone;
} reading_t;

static bool has_part(const reading_t *reading, part_t part)
{
    return reading->seen >> part & 1;
}

// False if the text has already said otherwise.
static bool set_part(reading_t *reading, part_t part, int32_t value)
{
    if (has_part(reading, part) && reading->parts[part] != value)
        return false;
    reading->seen |= 1u << part;
    reading->parts[part] = value;
    return true;
}

// How many of the digits ahead are this step's, given that it wants from `min` to `max`.
static size_t own_digits(const step_t *step, span_t rest, size_t min, size_t max)
{
    rest.size = MIN_OF(rest.size, max + step->owed_count);
    size_t count = cursor_count_digits(rest);
    return count >= min + step->owed_count ? count - step->owed_count : MIN_OF(count, min);
}

static bool read_number(reading_t *reading, const step_t *step)
{
    const meaning_t *meaning = step->meaning;
    size_t count = own_digits(step, reading->rest, step->count, meaning->max_count);
    int32_t value;
    return cursor_take_number(&reading->rest, step->count, count, &value) &&
           value >= meaning->min && value <= meaning->max &&
           set_part(reading, meaning->part, value == meaning->modulus ? 0 : value);
}

// yy is a year from 2000 to 2099. Four letters or more want just that many digits.
static bool read_year(reading_t *reading, const step_t *step)
{
    size_t max = step->count == 2 || step->count >= 4 ? step->count : YEAR_DIGITS_MAX;
    size_t count = own_digits(step, reading->rest, step->count, max);
    int32_t year;
    return cursor_take_number(&reading->rest, step->count, count, &year) &&
           set_part(reading, PART_YEAR, step->count == 2 ? 2000 + year : year);
}

static bool read_fraction(reading_t *reading, const step_t *step)
{
    size_t count = own_digits(step, reading->rest, 1, step->count);
    return count > 0 &&
           set_part(reading, PART_MICROSECOND, cursor_take_microseconds(&reading->rest, count));
}

static bool read_name(reading_t *reading, const step_t *step)
{
    const meaning_t *meaning = step->meaning;
    for (int32_t value = meaning->min; value <= meaning->max; value++) {
        const char *name = meaning->names[value - meaning->min];
        if (cursor_take_word(&reading->rest, name,
                             step->count < 4 ? strnlen(name, 3) : strlen(name)))
            return set_part(reading, meaning->part, value);
    }
    return false;
}

// Every spelling of an offset is taken, whichever the letters ask for: none can be misread.
static bool read_zone(reading_t *reading, const step_t *step)
{
    span_t name = {reading->rest.data, 0};
    for (; name.size < reading->rest.size; name.size++) {
        char byte = name.data[name.size];
        bool is_of_region = byte == '/' || byte == '_';
        if (!isalnum((uint8_t)byte) && byte != '+' && byte != '-' && byte != ':' &&
            !(is_of_region && step->kind == STEP_ZONE))
            break;
    }
    cursor_skip(&reading->rest, name.size);
    reading->has_zone = true;
    return zone_find(name, &reading->zone);
}

static bool read_step(reading_t *reading, const step_t *step)
{
    switch (step->kind) {
    case STEP_LITERAL:
        return cursor_take(&reading->rest, step->letter) ||
               cursor_take_word(&reading->rest, &step->letter, 1);
    case STEP_NUMBER:
        return read_number(reading, step);
    case STEP_YEAR:
        return read_year(reading, step);
    case STEP_FRACTION:
        return read_fraction(reading, step);
    case STEP_NAME:
        return read_name(reading, step);
    default:
        return read_zone(reading, step);
    }
}

static bool read_steps(reading_t *reading, const step_t *steps, uint32_t count)
{
    for (const step_t *step = steps; step < steps + count; step++) {
        if (step->kind == STEP_SECTION) {
            reading_t attempt = *reading;
            if (read_steps(&attempt, step + 1, step->count))
                *reading = attempt;
            step += step->count;
        } else if (!read_step(reading, step)) {
            return false;
        }
    }
    return true;
}

// Works out the month, day and hour from the parts that say them in another way.
static bool resolve(reading_t *reading)
{
    const int32_t *parts = reading->parts;
    if (has_part(reading, PART_DAY_OF_YEAR)) {
        int64_t new_year = calendar_to_days((calendar_date_t){parts[PART_YEAR], 1, 1});
        calendar_date_t date = calendar_from_days(new_year + parts[PART_DAY_OF_YEAR] - 1);
        if (date.year != parts[PART_YEAR] || !set_part(reading, PART_MONTH, date.month) ||
            !set_part(reading, PART_DAY, date.day))
            return false;
    }
    if (has_part(reading, PART_HOUR) && !set_part(reading, PART_HALF_DAY, parts[PART_HOUR] / 12))
        return false;
    return !has_part(reading, PART_HOUR_OF_HALF_DAY) ||
           set_part(reading, PART_HOUR, parts[PART_HALF_DAY] * 12 + parts[PART_HOUR_OF_HALF_DAY]);
}

bool pattern_parse(const pattern_t *self, const type_t *type, span_t text, const zone_t *zone,
                   scalar_t *value)
{
    reading_t reading = {
        text, {[PART_YEAR] = 1970, [PART_MONTH] = 1, [PART_DAY] = 1}, .zone = zone};
    if (text.size == 0 || !read_steps(&reading, self->steps, self->step_count) ||
        reading.rest.size > 0 || !resolve(&reading))
        return false;

    const int32_t *parts = reading.parts;
    calendar_time_t time = {{parts[PART_YEAR], parts[PART_MONTH], parts[PART_DAY]},
                            parts[PART_HOUR],
                            parts[PART_MINUTE],
                            parts[PART_SECOND],
                            parts[PART_MICROSECOND]};
    int64_t local_us;
    if (!calendar_to_us(time, &local_us))
        return false;
    int64_t days = calendar_floor(local_us, CALENDAR_DAY_US);
    value->integer = type->kind == TYPE_DATE        ? days
                     : type->kind == TYPE_TIMESTAMP ? zone_to_utc(reading.zone, local_us)
                                                    : local_us;
    // A wall clock has no place for a zone, and dropping it would change the meaning.
    return set_part(&reading, PART_WEEKDAY, calendar_weekday(days)) &&
           !(reading.has_zone && type->kind == TYPE_TIMESTAMP_NTZ);
}
