// column/pattern_steps.h: a compiled datetime pattern, as its reader and its printer see it.
#pragma once
#include "column/calendar.h"
#include "column/pattern.h"

enum { PATTERN_YEAR_DIGITS_MAX = 6 };

typedef enum {
    PART_YEAR,
    PART_ERA, // 0 before Christ, 1 after
    PART_QUARTER,
    PART_MONTH,
    PART_DAY,
    PART_DAY_OF_YEAR,
    PART_WEEKDAY,
    PART_ALIGNED_WEEKDAY, // in weeks that start on the first of the month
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
    const char *const *names; // for the values from `min` on
    uint8_t name_bytes;       // if not 0, only so much of a name is used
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
    bool has_era; // which makes the years before 1 count upwards
};

// The value of one part at a time that lies `days` after 1970-01-01.
static inline int32_t pattern_part(part_t part, const calendar_time_t *time, int64_t days)
{
    switch (part) {
    case PART_YEAR:
        return time->date.year;
    case PART_ERA:
        return time->date.year > 0;
    case PART_QUARTER:
        return calendar_quarter(time->date);
    case PART_MONTH:
        return time->date.month;
    case PART_DAY:
        return time->date.day;
    case PART_DAY_OF_YEAR:
        return calendar_day_of_year(time->date);
    case PART_WEEKDAY:
        return calendar_weekday(days);
    case PART_ALIGNED_WEEKDAY:
        return (time->date.day - 1) % 7 + 1;
    case PART_HOUR:
        return time->hour;
    case PART_HALF_DAY:
        return time->hour / 12;
    case PART_HOUR_OF_HALF_DAY:
        return time->hour % 12;
    case PART_MINUTE:
        return time->minute;
    case PART_SECOND:
        return time->second;
    default:
        return time->microsecond;
    }
}

static inline span_t pattern_name(const meaning_t *meaning, int32_t value)
{
    const char *name = meaning->names[value - meaning->min];
    return (span_t){name, meaning->name_bytes ? meaning->name_bytes : strlen(name)};
}
