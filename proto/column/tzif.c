// column/tzif.c: reads a zone's listed changes of offset, and the yearly rule that follows them.
#include "column/tzif.h"

#include "base/memory.h"
#include "column/calendar.h"
#include "column/cursor.h"

#include <ctype.h>
#include <stdio.h>

enum { FILE_BYTES_MAX = 16384, HEADER_BYTES = 44, TYPE_BYTES = 6, HOUR_SECONDS = 3600 };

// "M3.5.0/2" is 02:00 on the last Sunday of March.
typedef struct {
    int32_t month, week, weekday, seconds;
} yearly_t;

typedef struct {
    int64_t utc_seconds;
    int32_t offset;
} change_t;

struct tzif {
    bool has_daylight; // whether the yearly rule applies after the last change
    int32_t standard, daylight;
    yearly_t daylight_start, daylight_end;
    size_t change_count;
    change_t changes[]; // the first is at the dawn of time
};

static uint32_t read_u32(const char *bytes)
{
    uint32_t value;
    memcpy(&value, bytes, sizeof value);
    return __builtin_bswap32(value);
}

// The parts of a header and the data behind it.
typedef struct {
    size_t time_count, type_count;
    const char *times, *time_types, *types;
} section_t;

static bool take_section(span_t *file, size_t time_bytes, section_t *section)
{
    if (file->size < HEADER_BYTES || memcmp(file->data, "TZif", 4) != 0)
        return false;
    const char *counts = file->data + 20;
    size_t flag_count = (size_t)read_u32(counts) + read_u32(counts + 4);
    size_t leap_count = read_u32(counts + 8), name_bytes = read_u32(counts + 20);
    section->time_count = read_u32(counts + 12);
    section->type_count = read_u32(counts + 16);
    size_t size = HEADER_BYTES + section->time_count * (time_bytes + 1) +
                  section->type_count * TYPE_BYTES + name_bytes + leap_count * (time_bytes + 4) +
                  flag_count;
    if (size > file->size || section->type_count == 0)
        return false;
    section->times = file->data + HEADER_BYTES;
    section->time_types = section->times + section->time_count * time_bytes;
    section->types = section->time_types + section->time_count;
    cursor_skip(file, size);
    return true;
}

static bool read_changes(tzif_t *self, const section_t *section)
{
    self->changes[0] = (change_t){INT64_MIN, (int32_t)read_u32(section->types)};
    for (size_t i = 0; i < section->time_count; i++) {
        size_t type = (uint8_t)section->time_types[i];
        if (type >= section->type_count)
            return false;
        const char *time = section->times + i * 8;
        self->changes[i + 1] =
            (change_t){(int64_t)((uint64_t)read_u32(time) << 32 | read_u32(time + 4)),
                       (int32_t)read_u32(section->types + type * TYPE_BYTES)};
    }
    self->change_count = section->time_count + 1;
    return true;
}

// "CET" or "<+0530>".
static bool take_abbreviation(span_t *rule)
{
    size_t size_before = rule->size;
    bool is_bracketed = cursor_take(rule, '<');
    while (rule->size > 0 && (is_bracketed ? *rule->data != '>' : isalpha((uint8_t)*rule->data)))
        cursor_skip(rule, 1);
    return is_bracketed ? cursor_take(rule, '>') : rule->size < size_before;
}

// "-5:30". Gives the seconds times `direction`, since the rule counts offsets westwards.
static bool take_hours(span_t *rule, int direction, int32_t *total)
{
    int sign = cursor_take_sign(rule) < 0 ? -direction : direction;
    int32_t hours, minutes = 0, seconds = 0;
    if (!cursor_take_number(rule, 1, 3, &hours) ||
        (cursor_take(rule, ':') && !cursor_take_number(rule, 2, 2, &minutes)) ||
        (cursor_take(rule, ':') && !cursor_take_number(rule, 2, 2, &seconds)))
        return false;
    *total = sign * (hours * HOUR_SECONDS + minutes * 60 + seconds);
    return true;
}

// POSIX also allows a day of the year here, but no zone has one.
static bool take_yearly(span_t *rule, yearly_t *when)
{
    when->seconds = 2 * HOUR_SECONDS;
    return cursor_take_word(rule, ",M", 2) && cursor_take_number(rule, 1, 2, &when->month) &&
           cursor_take(rule, '.') && cursor_take_number(rule, 1, 1, &when->week) &&
           cursor_take(rule, '.') && cursor_take_number(rule, 1, 1, &when->weekday) &&
           (!cursor_take(rule, '/') || take_hours(rule, 1, &when->seconds));
}

// The footer holds a POSIX TZ string between newlines, such as CET-1CEST,M3.5.0,M10.5.0/3.
static bool read_rule(tzif_t *self, span_t rule)
{
    if (!cursor_take(&rule, '\n'))
        return false;
    if (take_abbreviation(&rule) && take_hours(&rule, -1, &self->standard) &&
        take_abbreviation(&rule)) {
        self->has_daylight = true;
        if (!take_hours(&rule, -1, &self->daylight))
            self->daylight = self->standard + HOUR_SECONDS;
        if (!take_yearly(&rule, &self->daylight_start) || !take_yearly(&rule, &self->daylight_end))
            return false;
    }
    return cursor_take(&rule, '\n');
}

const tzif_t *tzif_load(const char *path)
{
    FILE *stream = fopen(path, "rbe");
    if (!stream)
        return NULL;
    char bytes[FILE_BYTES_MAX];
    span_t file = {bytes, fread(bytes, 1, sizeof bytes, stream)};
    (void)fclose(stream);

    // The first section is for readers that know only 32-bit times.
    section_t section;
    if (!take_section(&file, 4, &section) || !take_section(&file, 8, &section))
        return NULL;
    tzif_t *self = memory_zeroed(1, sizeof *self + (section.time_count + 1) * sizeof(change_t));
    if (read_changes(self, &section) && read_rule(self, file))
        return self;
    free(self);
    return NULL;
}

static int64_t yearly_local_seconds(yearly_t when, int32_t year)
{
    int64_t first = calendar_to_days((calendar_date_t){year, when.month, 1});
    int32_t days = (when.weekday - calendar_weekday(first) + 7) % 7 + 7 * (when.week - 1);
    if (days >= calendar_month_days(year, when.month))
        days -= 7;
    return (first + days) * CALENDAR_DAY_SECONDS + when.seconds;
}

static int32_t rule_offset(const tzif_t *self, int64_t utc_seconds)
{
    int64_t days = calendar_floor(utc_seconds + self->standard, CALENDAR_DAY_SECONDS);
    int32_t year = calendar_from_days(days).year;
    int64_t start = yearly_local_seconds(self->daylight_start, year) - self->standard;
    int64_t end = yearly_local_seconds(self->daylight_end, year) - self->daylight;
    bool is_daylight = start < end ? utc_seconds >= start && utc_seconds < end
                                   : utc_seconds >= start || utc_seconds < end;
    return is_daylight ? self->daylight : self->standard;
}

int32_t tzif_offset(const tzif_t *self, int64_t utc_seconds)
{
    size_t last = 0;
    for (size_t count = self->change_count; count > 1; count -= count / 2) {
        if (self->changes[last + count / 2].utc_seconds <= utc_seconds)
            last += count / 2;
    }
    if (last + 1 == self->change_count && self->has_daylight)
        return rule_offset(self, utc_seconds);
    return self->changes[last].offset;
}
