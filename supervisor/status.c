// supervisor/status.c: `weir status`.
#include "runtime/control.h"
#include "runtime/lock.h"
#include "runtime/process.h"
#include "supervisor/command.h"
#include "supervisor/print.h"

// A process that is leaving never answers, so the wait is cut into short tries that grow.
enum { FIRST_TRY_MS = 50, LAST_TRY_MS = 800 };

// NULL if nobody holds the folder's lock, or its holder does not answer.
static json_t *ask_status(const plan_t *plan, const char *owner, const char *folder)
{
    json_t *request = json_pack("{ss}", "ask", "status"), *answer = NULL;
    for (int64_t try_ms = FIRST_TRY_MS;
         !answer && try_ms <= LAST_TRY_MS && lock_is_held(folder, NULL); try_ms *= 2) {
        err_t err;
        sockets_t *sockets = sockets_open(plan->checkpoint, false, &err);
        answer = sockets ? control_ask(sockets, owner, request, try_ms) : NULL;
        sockets_destroy(&sockets);
    }
    json_decref(request);
    return answer;
}

static bool has_state(const json_t *report, const char *states)
{
    const char *state = document_text(report, "state");
    return state && option_find_choice(states, state).size > 0;
}

static void copy_member(json_t *to, const json_t *from, const char *key)
{
    json_t *value = json_object_get(from, key);
    if (value && !json_is_null(value))
        json_object_set(to, key, value);
}

// One damaged checkpoint must not hide the other actors.
static json_t *stored_report(const plan_actor_t *actor)
{
    err_t err;
    json_t *report = process_stored_report(actor, &err);
    if (report)
        return report;
    return json_pack("{ss ss sn ss sb s{ss sb sb} sn s[] s{so}}", "name", actor->name, "kind",
                     plan_role_name(actor->kind->role), "pid", "state", "FAILED", "isActive", false,
                     "status", "message", "Stopped", "isDataAvailable", false, "isTriggerActive",
                     false, "lastProgress", "recentProgress", "exception", "message",
                     document_string(err.text));
}

// For an actor that gave no answer: its checkpoint, and what its supervisor and its lock say.
static json_t *piece_together(const plan_actor_t *actor, const json_t *supervised)
{
    json_t *report = stored_report(actor);
    copy_member(report, supervised, "state");
    copy_member(report, supervised, "pid");
    copy_member(report, supervised, "exception");
    copy_member(report, json_object_get(supervised, "report"), "runId");
    pid_t holder;
    if (lock_is_held(actor->checkpoint, &holder)) {
        document_set_integer(report, "pid", holder);
        if (!has_state(report, "STARTING"))
            document_set_text(report, "state", "UNRESPONSIVE");
    } else if (has_state(report, "RUNNING|STOPPING")) {
        // It has died since the supervisor answered.
        json_object_set_new(report, "pid", json_null());
        document_set_text(report, "state", has_state(report, "RUNNING") ? "RESTARTING" : "STOPPED");
    }
    if (has_state(report, "STARTING|RESTARTING|UNRESPONSIVE")) {
        json_object_set_new(report, "isActive", json_true());
        document_set_text(json_object_get(report, "status"), "message", "Waiting for the process");
    }
    return report;
}

static json_t *gather_report(const plan_t *plan, const plan_actor_t *actor,
                             const json_t *supervisor)
{
    const json_t *supervised = json_object_get(json_object_get(supervisor, "actors"), actor->name);
    json_t *report = ask_status(plan, actor->name, actor->checkpoint);
    if (!report)
        report = piece_together(actor, supervised);
    document_set_integer(report, "restarts", document_integer(supervised, "restarts"));
    json_object_update(json_object_get(report, "totals"), json_object_get(supervised, "totals"));
    return report;
}

static const char *text_or_dash(const json_t *object, const char *key)
{
    const char *text = document_text(object, key);
    return text ? text : "-";
}

#define ROW_FORMAT "%-*s  %-6s  %-12s  %7s  %8s  %13s  %9s  %-24s  %s"

static void print_row(const json_t *report, int name_width)
{
    char pid[24] = "-";
    if (document_integer(report, "pid"))
        snprintf(pid, sizeof pid, "%lld", (long long)document_integer(report, "pid"));
    int64_t rows = document_integer(json_object_get(report, "totals"), "rows");
    int64_t backlog_bytes = document_integer(json_object_get(report, "backlog"), "bytes");
    print_line(stdout, ROW_FORMAT, name_width, text_or_dash(report, "name"),
               text_or_dash(report, "kind"), text_or_dash(report, "state"), pid,
               phrase_count(document_integer(report, "restarts")).text,
               document_text(report, "runId") ? phrase_count(rows).text : "-",
               backlog_bytes ? phrase_bytes(backlog_bytes).text : "-",
               text_or_dash(json_object_get(report, "lastProgress"), "timestamp"),
               text_or_dash(json_object_get(report, "status"), "message"));
}

static void print_table(const json_t *reports)
{
    size_t index, name_width = strlen("ACTOR");
    json_t *report;
    json_array_foreach (reports, index, report)
        name_width = MAX_OF(name_width, strlen(text_or_dash(report, "name")));
    print_line(stdout, ROW_FORMAT, (int)name_width, "ACTOR", "KIND", "STATE", "PID", "RESTARTS",
               "ROWS THIS RUN", "BACKLOG", "LAST BATCH", "STATUS");
    json_array_foreach (reports, index, report)
        print_row(report, (int)name_width);
    json_array_foreach (reports, index, report) {
        const char *message = document_text(json_object_get(report, "exception"), "message");
        if (message)
            print_line(stdout, "%s: %s", text_or_dash(report, "name"), message);
    }
}

static void print_json(const plan_t *plan, json_t *reports)
{
    json_t *status = json_pack("{so sO}", "name", document_string(plan->name), "actors", reports);
    json_dumpf(status, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12));
    putchar('\n');
    json_decref(status);
}

exit_status_t command_status(const invocation_t *invocation)
{
    const plan_t *plan = invocation->plan;
    err_t err;
    if (!command_can_see(plan, &err))
        return command_fail(&err);
    json_t *supervisor = ask_status(plan, CONTROL_SUPERVISOR, plan->checkpoint);
    json_t *reports = json_array();
    for (size_t i = 0; i < plan->actor_count; i++)
        if (!invocation->actor || invocation->actor == &plan->actors[i])
            json_array_append_new(reports, gather_report(plan, &plan->actors[i], supervisor));
    if (invocation->flags[FLAG_JSON])
        print_json(plan, reports);
    else
        print_table(reports);
    json_decref(reports);
    json_decref(supervisor);
    return STATUS_DONE;
}
