// expr/functions/time_steps.c: moves dates and timestamps, cuts them down, and measures between.
#include "expr/functions/timeline.h"

#include <math.h>

// The variant is the direction.
KERNEL(int32_t, date_add)
{
    return timeline_date(call, row,
                         call_int(call, 0, row) + (int64_t)call->variant * call_int(call, 1, row));
}

KERNEL(int32_t, date_diff)
{
    return timeline_date(call, row, (int64_t)call_int(call, 0, row) - call_int(call, 1, row));
}

KERNEL(int32_t, add_months)
{
    return timeline_date(call, row,
                         timeline_add_months(call_int(call, 0, row), call_int(call, 1, row)));
}

static int32_t days_left_in_month(calendar_date_t date)
{
    return calendar_month_days(date.year, date.month) - date.day;
}

static int64_t months_apart(calendar_date_t start, calendar_date_t end)
{
    return ((int64_t)end.year - start.year) * 12 + end.month - start.month;
}

KERNEL(int32_t, last_day)
{
    int64_t days = call_int(call, 0, row);
    return timeline_date(call, row, days + days_left_in_month(calendar_from_days(days)));
}

KERNEL(int32_t, next_day)
{
    static const char *const names[] = {"su sun sunday",    "mo mon monday",   "tu tue tuesday",
                                        "we wed wednesday", "th thu thursday", "fr fri friday",
                                        "sa sat saturday"};
    int wanted = timeline_choose(call, 1, row, names, COUNT_OF(names));
    if (wanted < 0)
        return call_fail(call, row, "ILLEGAL_DAY_OF_WEEK", "%s is no day such as Mon or Monday",
                         call_show(call, 1, row));
    int64_t next = (int64_t)call_int(call, 0, row) + 1;
    return timeline_date(call, row, next + (wanted + 7 - calendar_weekday(next)) % 7);
}

KERNEL(double, months_between)
{
    int64_t end_us = timeline_local(call, 0, row), start_us = timeline_local(call, 1, row);
    calendar_date_t end = calendar_from_us(end_us).date, start = calendar_from_us(start_us).date;
    double months = (double)months_apart(start, end);
    if (end.day == start.day || (days_left_in_month(end) == 0 && days_left_in_month(start) == 0))
        return months;
    // The time of day is what has passed since midnight, which a change of the clocks alters.
    int64_t seconds = (end.day - start.day) * CALENDAR_DAY_SECONDS;
    for (uint32_t i = 0; i < 2; i++) {
        int64_t day = calendar_floor(i == 0 ? end_us : start_us, CALENDAR_DAY_US);
        int64_t midnight =
            zone_to_utc(call->zone, timeline_micros(call, row, (int128_t)day * CALENDAR_DAY_US));
        int64_t passed =
            (int64_t)((int128_t)call_long(call, i, row) - midnight) / CALENDAR_SECOND_US;
        seconds += i == 0 ? passed : -passed;
    }
    months += (double)seconds / (31 * CALENDAR_DAY_SECONDS);
    return call_boolean(call, 2, row) ? floor(months * 1e8 + 0.5) / 1e8 : months;
}

ALWAYS_INLINE time_unit_t truncation_unit(call_t *call, uint32_t index, uint32_t row)
{
    static const char *const names[UNIT_COUNT] = {
        "microsecond", "millisecond", "second",       "minute",  "hour",
        "day dd",      "week",        "month mon mm", "quarter", "year yyyy yy"};
    return timeline_choose(call, index, row, names, UNIT_COUNT);
}

// For a week or longer.
ALWAYS_INLINE int64_t first_day_of(time_unit_t unit, int64_t days)
{
    if (unit == UNIT_WEEK)
        return days - calendar_weekday(days - 1);
    calendar_date_t date = calendar_from_days(days);
    if (unit == UNIT_MONTH)
        return days - date.day + 1;
    int32_t month = unit == UNIT_YEAR ? 1 : calendar_quarter(date) * 3 - 2;
    return calendar_to_days((calendar_date_t){date.year, month, 1});
}

KERNEL(int32_t, truncate_date)
{
    time_unit_t unit = truncation_unit(call, 1, row);
    if (unit >= UNIT_WEEK)
        return timeline_date(call, row, first_day_of(unit, call_int(call, 0, row)));
    call_null(call, row);
    return 0;
}

// Each case divides by a constant, which is several times faster than by a variable.
ALWAYS_INLINE int64_t time_into(time_unit_t unit, int64_t local_us)
{
    switch (unit) {
    case UNIT_MICROSECOND:
        return 0;
    case UNIT_MILLISECOND:
        return calendar_rest(local_us, 1000);
    case UNIT_SECOND:
        return calendar_rest(local_us, CALENDAR_SECOND_US);
    case UNIT_MINUTE:
        return calendar_rest(local_us, TIMELINE_MINUTE_US);
    case UNIT_HOUR:
        return calendar_rest(local_us, TIMELINE_HOUR_US);
    case UNIT_DAY:
        return calendar_rest(local_us, CALENDAR_DAY_US);
    default: {
        int64_t days = calendar_floor(local_us, CALENDAR_DAY_US);
        return (days - first_day_of(unit, days)) * CALENDAR_DAY_US +
               calendar_rest(local_us, CALENDAR_DAY_US);
    }
    }
}

KERNEL(int64_t, truncate_timestamp)
{
    time_unit_t unit = truncation_unit(call, 0, row);
    if (unit == UNIT_UNKNOWN) {
        call_null(call, row);
        return 0;
    }
    int64_t local = timeline_local(call, 1, row);
    int64_t start = timeline_micros(call, row, (int128_t)local - time_into(unit, local));
    if (!call->zone)
        return start;
    return unit >= UNIT_WEEK ? zone_to_utc(call->zone, start)
                             : timeline_instant(call->zone, start, local - call_long(call, 1, row));
}

// Makes the unit, which is the first argument, the variant.
static bool bind_unit(binding_t *binding, err_t *err)
{
    static const char *const names[UNIT_COUNT] = {
        "microsecond",   "millisecond", "second", "minute",  "hour",
        "day dayofyear", "week",        "month",  "quarter", "year"};
    scalar_t name;
    for (int unit = 0; unit < UNIT_COUNT && binding_constant(binding, 0, &name); unit++) {
        if (timeline_is_spelled(name.bytes, names[unit])) {
            binding->variant = unit;
            binding->arguments++;
            binding->count--;
            return true;
        }
    }
    return binding_fail(binding, err, "INVALID_PARAMETER_VALUE.DATETIME_UNIT",
                        "the unit must be YEAR, QUARTER, MONTH, WEEK, DAY, HOUR, MINUTE, SECOND, "
                        "MILLISECOND or MICROSECOND");
}

KERNEL(int64_t, timestamp_add)
{
    int128_t step = (int128_t)call_long(call, 0, row) * timeline_unit_size(call->variant);
    if (call->variant < UNIT_DAY)
        return timeline_micros(call, row, call_long(call, 1, row) + step);
    return call->variant >= UNIT_MONTH ? timeline_move_months(call, 1, row, step)
                                       : timeline_move(call, 1, row, step);
}

static int64_t whole_months_between(int64_t start_us, int64_t end_us)
{
    int64_t months = months_apart(calendar_from_us(start_us).date, calendar_from_us(end_us).date);
    int64_t lead = time_into(UNIT_MONTH, end_us) - time_into(UNIT_MONTH, start_us);
    return months - (months > 0 && lead < 0) + (months < 0 && lead > 0);
}

KERNEL(int64_t, timestamp_diff)
{
    int64_t start = timeline_local(call, 0, row), end = timeline_local(call, 1, row);
    int128_t span =
        call->variant >= UNIT_MONTH ? whole_months_between(start, end) : (int128_t)end - start;
    return timeline_micros(call, row, span / timeline_unit_size(call->variant));
}

const function_t functions_time_steps[] = {
    {"date_add dateadd", "start DATE, days INT -> DATE", "The date so many days later.",
     .kernel = date_add, .variant = 1},
    {"date_sub", "start DATE, days INT -> DATE", "The date so many days earlier.",
     .kernel = date_add, .variant = -1},
    {"datediff date_diff", "end DATE, start DATE -> INT", "The days from start to end.",
     .kernel = date_diff},
    {"add_months", "start DATE, months INT -> DATE",
     "The same day so many months later, or the last day of a month that is too short.",
     .kernel = add_months},
    {"months_between", "end TIMESTAMP, start TIMESTAMP, roundOff BOOLEAN = true -> DOUBLE",
     "The months from start to end, with 31 days to a month in the fraction.",
     .kernel = months_between},
    {"last_day", "date DATE -> DATE", "The last day of the month.", .kernel = last_day},
    {"next_day", "start DATE, weekday STRING -> DATE",
     "The first date after start that is such a day, written as 'Mo', 'Mon' or 'Monday'.",
     .kernel = next_day},
    {"trunc", "date DATE, unit STRING -> DATE",
     "The first day of the 'year', 'quarter', 'month' or 'week'; null for another unit.",
     .kernel = truncate_date},
    {"date_trunc", "unit STRING, timestamp TIMESTAMP -> TIMESTAMP",
     "The start of the unit, from 'year' down to 'microsecond'; null for an unknown one.",
     .kernel = truncate_timestamp},
    {"timestampadd", "unit STRING, quantity BIGINT, start TIMESTAMP|TIMESTAMP_NTZ -> start",
     "The time so many units later. The unit is a bare word, from YEAR down to MICROSECOND.",
     .kernel = timestamp_add, .bind = bind_unit},
    {"timestampdiff", "unit STRING, start TIMESTAMP, end TIMESTAMP -> BIGINT",
     "The whole units that the clock moves from start to end.", .kernel = timestamp_diff,
     .bind = bind_unit},
    {0},
};
