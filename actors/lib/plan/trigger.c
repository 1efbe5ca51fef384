// plan/trigger.c: reads a trigger, in weir's spelling or as the arguments of Spark's trigger().
#include "plan/draft.h"

static bool is_one_of(const char *choices, const char *text)
{
    return option_find_choice(choices, text).size > 0;
}

#define REAL_TIME "realTime|continuous"
enum { REAL_TIME_CHECKPOINT_MS = 5000 };

// {processingTime: 10 seconds} and {realTime: 1 minute} give the interval, and
// {availableNow: true} the key.
static const char *trigger_text(const node_t *node, bool *is_real_time)
{
    if (node->kind != NODE_MAP || node->count != 1)
        return node->text;
    const char *key = node->items[0].key, *value = node->items[0].value->text;
    if (value && is_one_of("true", value))
        return key;
    *is_real_time = is_one_of(REAL_TIME, key);
    return *is_real_time || is_one_of("processingTime", key) ? value : NULL;
}

bool draft_read_trigger(origin_t *origin, const node_item_t *item, trigger_t *trigger, err_t *err)
{
    static const option_t interval = {.kind = OPTION_DURATION, .max = 366 * 86400000LL};
    bool is_real_time = false;
    const char *text = trigger_text(item->value, &is_real_time);
    if (text && is_one_of("availableNow|once", text)) {
        *trigger = (trigger_t){.kind = TRIGGER_AVAILABLE_NOW};
        return true;
    }
    if (text && is_one_of(REAL_TIME, text)) {
        *trigger = (trigger_t){TRIGGER_REAL_TIME, REAL_TIME_CHECKPOINT_MS};
        return true;
    }
    json_t *value = text ? option_parse(&interval, text, err) : NULL;
    if (!value)
        return origin_fail(
            origin, item->line, err,
            "'%.200s' is not a trigger; write availableNow, realTime, or an interval of at "
            "most a year such as 10 seconds",
            text ? text : "{...}");
    int64_t interval_ms = json_integer_value(value);
    json_decref(value);
    if (is_real_time && interval_ms == 0)
        return origin_fail(
            origin, item->line, err,
            "realTime needs time between its checkpoints; write {realTime: 5 seconds}");
    trigger_kind_t kind = is_real_time ? TRIGGER_REAL_TIME : TRIGGER_INTERVAL;
    *trigger = (trigger_t){interval_ms > 0 ? kind : TRIGGER_ON_ARRIVAL, interval_ms};
    return true;
}
