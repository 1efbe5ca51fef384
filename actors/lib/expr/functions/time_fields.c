// expr/functions/time_fields.c: the fields of dates, timestamps and intervals.
#include "column/interval.h"
#include "expr/functions/timeline.h"

ALWAYS_INLINE calendar_date_t date_of(const call_t *call, uint32_t row)
{
    return calendar_from_days(call_int(call, 0, row));
}

// From 0 for Monday.
ALWAYS_INLINE int32_t iso_weekday_of(const call_t *call, uint32_t row)
{
    return calendar_weekday((int64_t)call_int(call, 0, row) - 1);
}

// An ISO week belongs to the year that has its Thursday.
ALWAYS_INLINE calendar_date_t thursday_of(const call_t *call, uint32_t row)
{
    return calendar_from_days((int64_t)call_int(call, 0, row) + 3 - iso_weekday_of(call, row));
}

KERNEL(int32_t, year)
{
    return date_of(call, row).year;
}

KERNEL(int32_t, quarter)
{
    return calendar_quarter(date_of(call, row));
}

KERNEL(int32_t, month)
{
    return date_of(call, row).month;
}

KERNEL(int32_t, day)
{
    return date_of(call, row).day;
}

KERNEL(int32_t, day_of_year)
{
    return calendar_day_of_year(date_of(call, row));
}

KERNEL(int32_t, day_of_week)
{
    return calendar_weekday(call_int(call, 0, row)) + 1;
}

KERNEL(int32_t, weekday)
{
    return iso_weekday_of(call, row);
}

KERNEL(int32_t, iso_day_of_week)
{
    return iso_weekday_of(call, row) + 1;
}

KERNEL(int32_t, week_of_year)
{
    return (calendar_day_of_year(thursday_of(call, row)) + 6) / 7;
}

KERNEL(int32_t, year_of_week)
{
    return thursday_of(call, row).year;
}

KERNEL(int32_t, hour)
{
    return (int32_t)(calendar_rest(timeline_local(call, 0, row), CALENDAR_DAY_US) /
                     TIMELINE_HOUR_US);
}

KERNEL(int32_t, minute)
{
    return (int32_t)(calendar_rest(timeline_local(call, 0, row), TIMELINE_HOUR_US) /
                     TIMELINE_MINUTE_US);
}

KERNEL(int32_t, second)
{
    return (int32_t)(calendar_rest(timeline_local(call, 0, row), TIMELINE_MINUTE_US) /
                     CALENDAR_SECOND_US);
}

KERNEL(int128_t, exact_second)
{
    return calendar_rest(timeline_local(call, 0, row), TIMELINE_MINUTE_US);
}

// The variant of these three is an interval_field_t.
KERNEL(int32_t, interval_largest)
{
    return (int32_t)(timeline_interval(call, 0, row) / interval_field_size(call->variant));
}

KERNEL(int8_t, interval_middle)
{
    return (int8_t)(timeline_interval(call, 0, row) % interval_field_size(call->variant - 1) /
                    interval_field_size(call->variant));
}

KERNEL(int128_t, interval_seconds)
{
    return call_long(call, 0, row) % TIMELINE_MINUTE_US;
}

// The first six stand at their interval_field_t.
static const struct {
    const char *spellings;
    kernel_t *kernel, *interval_kernel;
} fields[] = {
    {"year y years yr yrs", year, interval_largest},
    {"month mon mons months", month, interval_middle},
    {"day d days", day, interval_largest},
    {"hour h hours hr hrs", hour, interval_middle},
    {"minute m min mins minutes", minute, interval_middle},
    {"second s sec seconds secs", exact_second, interval_seconds},
    {"yearofweek", year_of_week, NULL},
    {"quarter qtr", quarter, NULL},
    {"week w weeks", week_of_year, NULL},
    {"dayofweek dow", day_of_week, NULL},
    {"dayofweek_iso dow_iso", iso_day_of_week, NULL},
    {"doy", day_of_year, NULL},
};

static bool has_field(const type_t *type, size_t field)
{
    return type_is_interval(type) ? field >= type->start_field && field <= type->end_field
                                  : field < COUNT_OF(fields);
}

static bool bind_extract(binding_t *binding, err_t *err)
{
    scalar_t name;
    if (!expr_as_constant(binding->arguments[0]))
        return binding_fail(binding, err, "NON_FOLDABLE_ARGUMENT", "the field must be a constant");
    if (!binding_constant(binding, 0, &name)) {
        binding->replacement = expr_null(binding->arena, type_simple(TYPE_DOUBLE));
        return true;
    }
    size_t field = 0;
    while (field < COUNT_OF(fields) && !timeline_is_spelled(name.bytes, fields[field].spellings))
        field++;
    const type_t *source = binding_type(binding, 1);
    if (!has_field(source, field))
        return binding_fail(binding, err, "INVALID_EXTRACT_FIELD", "%s has no field '%.*s'",
                            ddl_simple_string(binding->arena, source), (int)name.bytes.size,
                            name.bytes.data);

    bool is_interval = type_is_interval(source);
    bool is_of_clock = field >= INTERVAL_HOUR && field <= INTERVAL_SECOND;
    if (!is_interval && !(is_of_clock && source->kind == TYPE_TIMESTAMP_NTZ) &&
        !binding_expect(binding, 1, type_simple(is_of_clock ? TYPE_TIMESTAMP : TYPE_DATE), err))
        return false;
    binding->arguments[0] = binding->arguments[1];
    binding->count = 1;
    binding->variant = (int)field;
    binding->kernel = is_interval ? fields[field].interval_kernel : fields[field].kernel;
    binding->type = field == INTERVAL_SECOND
                        ? type_decimal(binding->arena, 8, 6)
                        : type_simple(binding->kernel == interval_middle ? TYPE_BYTE : TYPE_INT);
    return true;
}

#define OF_DATE "date DATE -> INT"
#define OF_CLOCK "timestamp TIMESTAMP|TIMESTAMP_NTZ -> INT"

const function_t functions_time_fields[] = {
    {"year", OF_DATE, "The year.", .kernel = year},
    {"quarter", OF_DATE, "The quarter, from 1 to 4.", .kernel = quarter},
    {"month", OF_DATE, "The month, from 1 to 12.", .kernel = month},
    {"day dayofmonth", OF_DATE, "The day of the month.", .kernel = day},
    {"dayofyear", OF_DATE, "The day of the year, from 1.", .kernel = day_of_year},
    {"dayofweek", OF_DATE, "From 1 for Sunday to 7 for Saturday.", .kernel = day_of_week},
    {"weekday", OF_DATE, "From 0 for Monday to 6 for Sunday.", .kernel = weekday},
    {"weekofyear", OF_DATE, "The week as ISO 8601 counts it.", .kernel = week_of_year},
    {"dayname", "date DATE -> STRING", "Such as Mon.", .rewrite = "date_format(date, 'E')"},
    {"monthname", "date DATE -> STRING", "Such as Jan.", .rewrite = "date_format(date, 'MMM')"},
    {"hour", OF_CLOCK, "The hour, from 0 to 23.", .kernel = hour},
    {"minute", OF_CLOCK, "The minute of the hour.", .kernel = minute},
    {"second", OF_CLOCK, "The whole second of the minute.", .kernel = second},
    {"extract date_part datepart", "field STRING, source ANY -> number",
     "A field of a date, a timestamp or an interval: YEAR, YEAROFWEEK, QUARTER, MONTH, WEEK, DAY, "
     "DOW, DOW_ISO, DOY, HOUR, MINUTE, or SECOND with its fraction.",
     .bind = bind_extract},
    {0},
};
