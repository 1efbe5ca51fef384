// expr/functions/timeline.c: looks up units and zones, and moves dates and timestamps.
#include "expr/functions/timeline.h"

#include <strings.h>

bool timeline_is_spelled(span_t word, const char *spellings)
{
    while (*spellings) {
        size_t size = strcspn(spellings, " ");
        if (size == word.size && strncasecmp(spellings, word.data, size) == 0)
            return true;
        spellings += size + (spellings[size] == ' ');
    }
    return false;
}

int timeline_choose_anew(call_t *call, span_t word, const char *const *choices, int count)
{
    if (!call->scratch)
        call->scratch = ARENA_NEW(call->arena, timeline_choice_t, 1);
    int position = count - 1;
    while (position >= 0 && !timeline_is_spelled(word, choices[position]))
        position--;
    *(timeline_choice_t *)call->scratch = (timeline_choice_t){word, position};
    return position;
}

int64_t timeline_instant(const zone_t *zone, int64_t local_us, int64_t offset_us)
{
    int64_t us;
    if (!__builtin_sub_overflow(local_us, offset_us, &us) && zone_to_local(zone, us) == local_us)
        return us;
    return zone_to_utc(zone, local_us);
}

void timeline_overflow(call_t *call, uint32_t row)
{
    (void)call_fail(call, row, "DATETIME_OVERFLOW", "the result for %s%s%s is out of range",
                    call_show(call, 0, row), call->count > 1 ? " and " : "",
                    call->count > 1 ? call_show(call, 1, row) : "");
}

int64_t timeline_add_months(int64_t days, int32_t months)
{
    calendar_date_t date = calendar_from_days(days);
    int64_t total = (int64_t)date.year * 12 + date.month - 1 + months;
    date.year = (int32_t)calendar_floor(total, 12);
    date.month = (int32_t)calendar_rest(total, 12) + 1;
    date.day = MIN_OF(date.day, calendar_month_days(date.year, date.month));
    return calendar_to_days(date);
}

static int64_t move_days(call_t *call, uint32_t index, uint32_t row, int128_t days)
{
    int64_t local = timeline_local(call, index, row);
    return timeline_instant(timeline_zone(call, index),
                            timeline_micros(call, row, local + days * CALENDAR_DAY_US),
                            local - call_long(call, index, row));
}

int64_t timeline_move_months(call_t *call, uint32_t index, uint32_t row, int128_t months)
{
    if (months != (int32_t)months)
        timeline_overflow(call, row);
    int64_t days = calendar_floor(timeline_local(call, index, row), CALENDAR_DAY_US);
    return move_days(call, index, row, timeline_add_months(days, (int32_t)months) - days);
}

int64_t timeline_move(call_t *call, uint32_t index, uint32_t row, int128_t us)
{
    int64_t step = timeline_micros(call, row, us), start = call_long(call, index, row);
    if (timeline_zone(call, index) && step / CALENDAR_DAY_US != 0) {
        start = move_days(call, index, row, step / CALENDAR_DAY_US);
        step %= CALENDAR_DAY_US;
    }
    return timeline_micros(call, row, (int128_t)start + step);
}

const zone_t *timeline_named_zone(call_t *call, uint32_t index, uint32_t row)
{
    const zone_t *zone = NULL;
    if (!call->has_failed && !zone_find(call_bytes(call, index, row), &zone))
        call_raise(call, row, "INVALID_TIMEZONE",
                   "%s is no time zone; write a region such as Europe/Berlin, or an offset such "
                   "as +05:30",
                   call_show(call, index, row));
    return zone;
}
