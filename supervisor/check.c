// supervisor/check.c: `weir check`.
#include "column/ddl.h"
#include "supervisor/command.h"
#include "supervisor/print.h"

#include <unistd.h>

static void print_links(const char *label, const plan_actor_t **actors, size_t count)
{
    for (size_t i = 0; i < count; i++)
        print_line(stdout, "  %-12s%s", i == 0 ? label : "", actors[i]->name);
}

static void print_trigger(trigger_t trigger)
{
    if (trigger.kind == TRIGGER_INTERVAL)
        print_line(stdout, "  trigger     every %s", phrase_duration(trigger.interval_ms).text);
    else
        print_line(stdout, "  trigger     %s",
                   trigger.kind == TRIGGER_AVAILABLE_NOW ? "availableNow" : "as data arrives");
}

static void print_columns(const type_t *schema)
{
    buffer_t text = {0};
    for (uint32_t i = 0; i < schema->field_count; i++) {
        text.size = 0;
        type_t column = {.kind = TYPE_STRUCT, .field_count = 1, .fields = &schema->fields[i]};
        ddl_print_schema(&column, &text);
        print_line(stdout, "  %-12s%s", i == 0 ? "columns" : "", buffer_text(&text));
    }
    buffer_free(&text);
}

static void print_actor(const plan_actor_t *actor)
{
    plan_role_t role = actor->kind->role;
    if (role == PLAN_FANOUT) {
        print_line(stdout, "%s %s", plan_role_name(role), actor->name);
        print_links("from", actor->inputs, actor->input_count);
        print_links("feeds", actor->consumers, actor->consumer_count);
        return;
    }
    print_line(stdout, "%s %s (%s)", plan_role_name(role), actor->name, actor->format);
    print_links("from", actor->inputs, actor->input_count);
    print_line(stdout, "  %-12s%s%s", role == PLAN_SOURCE ? "reads" : "writes", actor->location,
               access(actor->location, F_OK) == 0 ? "" : " (not there yet)");
    print_links("feeds", actor->consumers, actor->consumer_count);
    print_trigger(actor->trigger);
    print_line(stdout, "  checkpoint  %s (%s)", actor->checkpoint,
               command_resumes(actor) ? "resumes" : "new");
    print_columns(actor->schema);
}

exit_status_t command_check(const invocation_t *invocation)
{
    const plan_t *plan = invocation->plan;
    print_line(stdout, "Pipeline '%s' is valid. Its time zone is %s.", plan->name, plan->time_zone);
    for (size_t i = 0; i < plan->actor_count; i++) {
        putchar('\n');
        print_actor(&plan->actors[i]);
    }
    return STATUS_DONE;
}
