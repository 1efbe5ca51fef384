// expr/functions/timeline.h: what the date and time functions share: units, and moves in time.
#pragma once
#include "column/calendar.h"
#include "expr/function.h"

#define TIMELINE_MINUTE_US (60 * CALENDAR_SECOND_US)
#define TIMELINE_HOUR_US (60 * TIMELINE_MINUTE_US)

typedef enum {
    UNIT_UNKNOWN = -1,
    UNIT_MICROSECOND,
    UNIT_MILLISECOND,
    UNIT_SECOND,
    UNIT_MINUTE,
    UNIT_HOUR,
    UNIT_DAY,
    UNIT_WEEK,
    UNIT_MONTH,
    UNIT_QUARTER,
    UNIT_YEAR,
    UNIT_COUNT,
} time_unit_t;

// In microseconds, or from UNIT_MONTH on in months.
static inline int64_t timeline_unit_size(time_unit_t unit)
{
    static const int64_t sizes[UNIT_COUNT] = {1,
                                              1000,
                                              CALENDAR_SECOND_US,
                                              TIMELINE_MINUTE_US,
                                              TIMELINE_HOUR_US,
                                              CALENDAR_DAY_US,
                                              7 * CALENDAR_DAY_US,
                                              1,
                                              3,
                                              12};
    return sizes[unit];
}

// Whether `word`, in any letter case, is one of `spellings`, which have spaces between them.
bool timeline_is_spelled(span_t word, const char *spellings);

typedef struct {
    span_t word;
    int position;
} timeline_choice_t;

int timeline_choose_anew(call_t *call, span_t word, const char *const *choices, int count);

// Which of the choices, each a list of spellings, an argument names; or -1. The answer is kept in
// the call's scratch, so that a constant is looked up once.
ALWAYS_INLINE int timeline_choose(call_t *call, uint32_t index, uint32_t row,
                                  const char *const *choices, int count)
{
    span_t word = call_bytes(call, index, row);
    const timeline_choice_t *last = call->scratch;
    if (LIKELY(last && last->word.data == word.data && last->word.size == word.size))
        return last->position;
    return timeline_choose_anew(call, word, choices, count);
}

// The zone whose clocks show an argument: none for a TIMESTAMP_NTZ.
ALWAYS_INLINE const zone_t *timeline_zone(const call_t *call, uint32_t index)
{
    return call_type(call, index)->kind == TYPE_TIMESTAMP ? call->zone : NULL;
}

// What the clock shows for an argument that is a timestamp of either kind.
ALWAYS_INLINE int64_t timeline_local(const call_t *call, uint32_t index, uint32_t row)
{
    const zone_t *zone = timeline_zone(call, index);
    int64_t us = call_long(call, index, row);
    return zone ? zone_to_local(zone, us) : us;
}

// An argument that is an interval of either kind.
ALWAYS_INLINE int64_t timeline_interval(const call_t *call, uint32_t index, uint32_t row)
{
    return call_type(call, index)->kind == TYPE_DAY_TIME ? call_long(call, index, row)
                                                         : call_int(call, index, row);
}

// The instant at which the clock shows `local_us`. Of two such, the one with this offset from UTC.
int64_t timeline_instant(const zone_t *zone, int64_t local_us, int64_t offset_us);

// Fails the row, as one whose result no date or timestamp can hold.
void timeline_overflow(call_t *call, uint32_t row);

// These two give a result as its type holds it, or fail the row.
ALWAYS_INLINE int32_t timeline_date(call_t *call, uint32_t row, int64_t days)
{
    if (UNLIKELY(days != (int32_t)days))
        timeline_overflow(call, row);
    return (int32_t)days;
}

ALWAYS_INLINE int64_t timeline_micros(call_t *call, uint32_t row, int128_t us)
{
    if (UNLIKELY(us != (int64_t)us))
        timeline_overflow(call, row);
    return (int64_t)us;
}

// The same day of another month, or the last day of that month if it is too short.
int64_t timeline_add_months(int64_t days, int32_t months);

// A timestamp argument, moved by months or by microseconds; or the row fails. Months and whole days
// keep the time on the clock, even when the clocks change in between.
int64_t timeline_move_months(call_t *call, uint32_t index, uint32_t row, int128_t months);
int64_t timeline_move(call_t *call, uint32_t index, uint32_t row, int128_t us);

// The zone that an argument names. If there is none the call fails, even under FUNCTION_TRY.
const zone_t *timeline_named_zone(call_t *call, uint32_t index, uint32_t row);
