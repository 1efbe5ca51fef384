// plan/links.c: joins each actor to its inputs, and settles the triggers along the links.
#include "base/suggest.h"
#include "plan/draft.h"

static const plan_actor_t **appended(arena_t *arena, const plan_actor_t **list, size_t *count,
                                     const plan_actor_t *actor)
{
    const plan_actor_t **longer = ARENA_NEW(arena, const plan_actor_t *, *count + 1);
    for (size_t i = 0; i < *count; i++)
        longer[i] = list[i];
    longer[(*count)++] = actor;
    return longer;
}

static draft_actor_t *draft_of(const draft_t *self, const plan_actor_t *actor)
{
    return &self->actors[actor - self->plan->actors];
}

static bool fail_unknown_input(const draft_t *self, const char *name, size_t line, err_t *err)
{
    suggest_t nearest = {.word = name};
    for (size_t i = 0; i < self->plan->actor_count; i++)
        if (self->plan->actors[i].kind->role != PLAN_SINK)
            suggest_offer(&nearest, self->plan->actors[i].name);
    err_write(err, ERR_CONFIG, "from: there is no source named '%.200s'", name);
    if (nearest.best)
        err_append(err, "did you mean '%s'?", nearest.best);
    else
        err_append(err, "name one such as '%s'", self->plan->actors[0].name);
    return origin_blame(self->origin, line, err);
}

static bool add_link(draft_t *self, const char *name, plan_actor_t *consumer, size_t line,
                     err_t *err)
{
    const plan_actor_t *found = plan_find_actor(self->plan, name);
    if (!found || found->kind->role == PLAN_SINK)
        return fail_unknown_input(self, name, line, err);
    plan_actor_t *input = draft_of(self, found)->actor;
    if (input->consumer_count > 0 && input->consumers[input->consumer_count - 1] == consumer)
        return origin_fail(self->origin, line, err,
                           "from: '%s' is listed twice, which would double its rows; remove one",
                           name);
    arena_t *arena = &self->origin->arena;
    consumer->inputs = appended(arena, consumer->inputs, &consumer->input_count, input);
    input->consumers = appended(arena, input->consumers, &input->consumer_count, consumer);
    return true;
}

static bool link_inputs(draft_t *self, const draft_actor_t *entry, err_t *err)
{
    const node_item_t *item = section_find(&entry->section, "from");
    if (entry->actor->kind->role == PLAN_SOURCE)
        return !item || origin_fail(self->origin, item->line, err,
                                    "a source takes no 'from'; say where it reads with 'path'");
    if (item) {
        json_t *names =
            section_value(self->origin, option_find(plan_actor_options, "from"), item, err);
        bool ok = names != NULL;
        for (size_t i = 0; ok && i < json_array_size(names); i++)
            ok = add_link(self, json_string_value(json_array_get(names, i)), entry->actor,
                          item->line, err);
        json_decref(names);
        if (!ok)
            return false;
    }
    return entry->actor->input_count > 0 ||
           origin_fail(self->origin, entry->section.line, err,
                       "%s has no input; add one such as 'from: %s'", entry->section.title,
                       self->plan->actors[0].name);
}

static bool triggers_equal(trigger_t left, trigger_t right)
{
    return left.kind == right.kind && left.interval_ms == right.interval_ms;
}

// Spark puts the trigger on the writing side, so either end of a link may set it for both.
static trigger_t settle_trigger(const draft_t *self, const draft_actor_t *entry)
{
    const plan_actor_t *actor = entry->actor;
    if (self->request->available_now)
        return (trigger_t){.kind = TRIGGER_AVAILABLE_NOW};
    if (entry->has_trigger)
        return actor->trigger;
    bool is_source = actor->input_count == 0;
    const plan_actor_t **linked = is_source ? actor->consumers : actor->inputs;
    for (size_t i = 0; i < (is_source ? actor->consumer_count : actor->input_count); i++) {
        if (!draft_of(self, linked[i])->has_trigger ||
            !triggers_equal(linked[i]->trigger, linked[0]->trigger))
            return self->trigger;
    }
    return linked[0]->trigger;
}

static bool check_end(const draft_t *self, const draft_actor_t *entry, err_t *err)
{
    const plan_actor_t *actor = entry->actor;
    for (size_t i = 0; actor->trigger.kind == TRIGGER_AVAILABLE_NOW && i < actor->input_count;
         i++) {
        if (actor->inputs[i]->trigger.kind != TRIGGER_AVAILABLE_NOW)
            return origin_fail(self->origin, section_line(&entry->section, "trigger"), err,
                               "%s cannot end while '%s' runs on; remove one of the two triggers, "
                               "or give this sink a source of its own",
                               entry->section.title, actor->inputs[i]->name);
    }
    return true;
}

static bool check_real_time(const draft_t *self, const draft_actor_t *entry, err_t *err)
{
    const plan_actor_t *actor = entry->actor;
    const char *title = entry->section.title;
    if (actor->trigger.kind != TRIGGER_REAL_TIME)
        return true;
    if (!actor->kind->serves_real_time)
        err_write(
            err, ERR_CONFIG,
            "%s cannot run under realTime, which is from Kafka to Kafka, and not for %s; give it "
            "'trigger: 0 seconds', which takes each batch as it comes",
            title, actor->format);
    else if (actor->input_count > 1)
        err_write(err, ERR_CONFIG,
                  "%s has several inputs, which under realTime would wait for each other; write "
                  "a sink for each, or subscribe to all the topics in one source",
                  title);
    else if (actor->input_count == 1 && actor->inputs[0]->trigger.kind != TRIGGER_REAL_TIME)
        err_write(err, ERR_CONFIG,
                  "%s runs under realTime, and '%s' does not; give both 'trigger: realTime', or "
                  "neither",
                  title, actor->inputs[0]->name);
    else
        return true;
    return origin_blame(self->origin, section_line(&entry->section, "trigger"), err);
}

bool draft_link(draft_t *self, err_t *err)
{
    plan_t *plan = self->plan;
    for (size_t i = 0; i < plan->actor_count; i++)
        if (!link_inputs(self, &self->actors[i], err))
            return false;
    plan->available_now = true;
    for (size_t i = 0; i < plan->actor_count; i++) {
        const section_t *section = &self->actors[i].section;
        plan_actor_t *actor = &plan->actors[i];
        if (actor->kind->role != PLAN_SINK && actor->consumer_count == 0)
            return origin_fail(self->origin, section->line, err,
                               "nothing reads %s; add a sink with 'from: %s', or remove it",
                               section->title, actor->name);
        actor->trigger = settle_trigger(self, &self->actors[i]);
        if (actor->input_count == 0)
            plan->available_now &= actor->trigger.kind == TRIGGER_AVAILABLE_NOW;
        if (!check_end(self, &self->actors[i], err) ||
            !check_real_time(self, &self->actors[i], err))
            return false;
    }
    return true;
}
