// plan/trigger.c: reads a trigger, in weir's spelling or as the arguments of Spark's trigger().
#include "plan/draft.h"

static bool is_one_of(const char *choices, const char *text)
{
    return option_find_choice(choices, text).size > 0;
}

// {processingTime: 10 seconds} gives the interval, and {availableNow: true} the key.
static const char *trigger_text(const node_t *node)
{
    if (node->kind != NODE_MAP || node->count != 1)
        return node->text;
    const char *key = node->items[0].key, *value = node->items[0].value->text;
    if (is_one_of("processingTime", key))
        return value;
    return value && (is_one_of("true", value) || is_one_of("realTime|continuous", key)) ? key
                                                                                        : NULL;
}

bool draft_read_trigger(origin_t *origin, const node_item_t *item, trigger_t *trigger, err_t *err)
{
    static const option_t interval = {.kind = OPTION_DURATION, .max = 366 * 86400000LL};
    const char *text = trigger_text(item->value);
    if (text && is_one_of("availableNow|once", text)) {
        *trigger = (trigger_t){.kind = TRIGGER_AVAILABLE_NOW};
        return true;
    }
    if (text && is_one_of("realTime|continuous", text))
        return origin_fail(origin, item->line, err,
                           "trigger: %s is not supported by this version; remove it, and files are "
                           "read as they arrive",
                           text);
    json_t *value = text ? option_parse(&interval, text, err) : NULL;
    if (!value)
        return origin_fail(origin, item->line, err,
                           "'%.200s' is not a trigger; write availableNow, or an interval of at "
                           "most a year such as 10 seconds",
                           text ? text : "{...}");
    int64_t interval_ms = json_integer_value(value);
    json_decref(value);
    *trigger = (trigger_t){interval_ms > 0 ? TRIGGER_INTERVAL : TRIGGER_ON_ARRIVAL, interval_ms};
    return true;
}
