// column/calendar.h: dates and times of the proleptic Gregorian calendar, to and from counts.
#pragma once
#include "base/base.h"

#define CALENDAR_SECOND_US INT64_C(1000000)
#define CALENDAR_DAY_SECONDS INT64_C(86400)
#define CALENDAR_DAY_US (CALENDAR_DAY_SECONDS * CALENDAR_SECOND_US)

// The year before 1 is 0. Months and days count from 1.
typedef struct {
    int32_t year, month, day;
} calendar_date_t;

typedef struct {
    calendar_date_t date;
    int32_t hour, minute, second, microsecond;
} calendar_time_t;

// The calendar repeats every 400 years. Counting from 1 March puts each leap day last in its year.
enum { CALENDAR_CYCLE_DAYS = 146097, CALENDAR_MARCH_OF_YEAR_0 = -719468 };

// Divides by a positive number, rounding down: 1 µs before 1970 lies in day -1.
static inline int64_t calendar_floor(int64_t count, int64_t unit)
{
    return count / unit - (count % unit < 0);
}

// What calendar_floor leaves over; never negative.
static inline int64_t calendar_rest(int64_t count, int64_t unit)
{
    return count % unit + (count % unit < 0 ? unit : 0);
}

static inline bool calendar_is_leap(int32_t year)
{
    return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
}

static inline int32_t calendar_month_days(int32_t year, int32_t month)
{
    return month == 2 ? 28 + calendar_is_leap(year) : 30 + ((month + month / 8) & 1);
}

static inline bool calendar_is_valid(calendar_date_t date)
{
    return date.month >= 1 && date.month <= 12 && date.day >= 1 &&
           (date.day <= 28 || date.day <= calendar_month_days(date.year, date.month));
}

// Days since 1970-01-01, for a valid date.
static inline int64_t calendar_to_days(calendar_date_t date)
{
    int64_t year = (int64_t)date.year - (date.month <= 2);
    int64_t cycle = calendar_floor(year, 400);
    uint32_t years = (uint32_t)(year - cycle * 400);
    uint32_t months = (uint32_t)(date.month <= 2 ? date.month + 9 : date.month - 3);
    uint32_t days = years * 365 + years / 4 - years / 100 + (153 * months + 2) / 5;
    return CALENDAR_MARCH_OF_YEAR_0 + cycle * CALENDAR_CYCLE_DAYS + days + date.day - 1;
}

static inline calendar_date_t calendar_from_days(int64_t days)
{
    int64_t cycle = calendar_floor(days - CALENDAR_MARCH_OF_YEAR_0, CALENDAR_CYCLE_DAYS);
    int32_t left = (int32_t)(days - CALENDAR_MARCH_OF_YEAR_0 - cycle * CALENDAR_CYCLE_DAYS);
    int32_t centuries = (4 * left + 3) / CALENDAR_CYCLE_DAYS;
    left -= centuries * CALENDAR_CYCLE_DAYS / 4;
    int32_t years = (4 * left + 3) / 1461;
    left -= years * 1461 / 4;
    int32_t months = (5 * left + 2) / 153;
    return (calendar_date_t){
        .year = (int32_t)(cycle * 400) + centuries * 100 + years + (months >= 10),
        .month = months >= 10 ? months - 9 : months + 3,
        .day = left - (153 * months + 2) / 5 + 1,
    };
}

static inline int32_t calendar_quarter(calendar_date_t date)
{
    return (date.month + 2) / 3;
}

static inline int32_t calendar_day_of_year(calendar_date_t date)
{
    return (int32_t)(calendar_to_days(date) -
                     calendar_to_days((calendar_date_t){date.year, 1, 1})) +
           1;
}

// From 0 for Sunday to 6 for Saturday.
static inline int32_t calendar_weekday(int64_t days)
{
    return (int32_t)calendar_rest(days + 4, 7);
}

// Microseconds since 1970-01-01T00:00. False if there is no such time, or it does not fit.
MUST_USE static inline bool calendar_to_us(calendar_time_t time, int64_t *us)
{
    if (!calendar_is_valid(time.date) || time.hour > 23 || time.minute > 59 || time.second > 59)
        return false;
    int32_t of_day = time.hour * 3600 + time.minute * 60 + time.second;
    int64_t seconds = calendar_to_days(time.date) * CALENDAR_DAY_SECONDS + of_day;
    int128_t wide = (int128_t)seconds * CALENDAR_SECOND_US + time.microsecond;
    *us = (int64_t)wide;
    return *us == wide;
}

static inline calendar_time_t calendar_from_us(int64_t us)
{
    int32_t seconds = (int32_t)(calendar_rest(us, CALENDAR_DAY_US) / CALENDAR_SECOND_US);
    return (calendar_time_t){.date = calendar_from_days(calendar_floor(us, CALENDAR_DAY_US)),
                             .hour = seconds / 3600,
                             .minute = seconds / 60 % 60,
                             .second = seconds % 60,
                             .microsecond = (int32_t)calendar_rest(us, CALENDAR_SECOND_US)};
}
