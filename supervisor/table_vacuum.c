// supervisor/table_vacuum.c: `weir table vacuum`.
#include "base/clock.h"
#include "delta/property.h"
#include "delta/vacuum.h"
#include "runtime/readers.h"
#include "supervisor/print.h"
#include "supervisor/table.h"

#include <inttypes.h>

// A file that is still being written looks like one that no commit will name.
#define SAFE_RETENTION_MS (DELTA_DAY_MS / 24)

static bool choose_retention(const invocation_t *invocation, const delta_table_t *table,
                             int64_t *retention_ms, err_t *err)
{
    const char *own = delta_table_property(table, DELTA_FILE_RETENTION);
    const char *asked = invocation->flags[FLAG_RETAIN];
    int64_t own_ms = DELTA_FILE_RETENTION_MS;
    if (own && !delta_interval_parse(own, &own_ms))
        return err_set(err, ERR_REFUSED,
                       "the table's " DELTA_FILE_RETENTION " is '%.200s', which weir cannot read; "
                       "set it to an interval such as '7 days'",
                       own);
    *retention_ms = own_ms;
    if (asked && !delta_interval_parse(asked, retention_ms))
        return err_set(err, ERR_CONFIG,
                       "--retain takes an interval such as '7 days' or '36 hours', not '%.200s'",
                       asked);
    if (*retention_ms >= MAX_OF(own_ms, SAFE_RETENTION_MS) || invocation->flags[FLAG_FORCE])
        return true;
    return err_set(err, ERR_CONFIG,
                   "a retention shorter than %s can delete files that are being read or written; "
                   "add --force if nothing else is using the table",
                   own_ms < SAFE_RETENTION_MS ? "an hour"
                   : own                      ? own
                                              : "the table's 7 days");
}

static bool find_strays(const plan_t *plan, const char *path, int64_t cutoff_ms, int64_t *needed,
                        delta_strays_t *strays, err_t *err)
{
    *needed = INT64_MAX;
    return (!plan ||
            (command_can_see(plan, err) && readers_oldest_version(plan, path, needed, err))) &&
           delta_strays_find(strays, path, cutoff_ms, *needed, err);
}

static void print_total(const delta_strays_t *strays, const char *verb)
{
    size_t count = BUFFER_COUNT(&strays->files, delta_stray_t);
    int64_t size_bytes = 0;
    for (size_t i = 0; i < count; i++)
        size_bytes += BUFFER_ITEMS(&strays->files, delta_stray_t)[i].size_bytes;
    print_line(stdout, "%s %s (%s).", verb, phrase_counted((int64_t)count, "file").text,
               phrase_bytes(size_bytes).text);
}

static void tell(const plan_t *plan, const delta_strays_t *strays, int64_t needed)
{
    for (size_t i = 0; i < BUFFER_COUNT(&strays->files, delta_stray_t); i++)
        print_line(stdout, "%s", BUFFER_ITEMS(&strays->files, delta_stray_t)[i].path);
    if (needed < INT64_MAX)
        print_line(stdout,
                   "Pipeline '%s' still reads from version %" PRId64 " on, so those files stay.",
                   plan->name, needed);
    if (strays->files.size == 0) {
        print_line(stdout, "There is nothing to delete.");
        return;
    }
    if (!plan)
        print_line(stdout, "weir cannot know whether a stream still needs these; --pipeline keeps "
                           "what the sources of a pipeline need.");
    print_total(strays, "This would delete");
}

// The answer may have been long in coming, and a RESTORE or a reset may have come first.
static bool remove_strays(const plan_t *plan, const char *path, int64_t cutoff_ms,
                          const delta_strays_t *shown, err_t *err)
{
    delta_strays_t strays = {0};
    bool ok = find_strays(plan, path, cutoff_ms, &(int64_t){0}, &strays, err);
    delta_strays_intersect(&strays, shown);
    ok = ok && delta_strays_remove(&strays, path, err);
    if (ok)
        print_total(&strays, "Deleted");
    delta_strays_free(&strays);
    return ok;
}

bool table_vacuum(const invocation_t *invocation, const char *path, delta_table_t *table,
                  err_t *err)
{
    int64_t retention_ms, needed;
    if (!choose_retention(invocation, table, &retention_ms, err))
        return false;
    int64_t cutoff_ms = clock_wall_ms() - retention_ms;
    delta_strays_t strays = {0};
    bool ok = find_strays(invocation->plan, path, cutoff_ms, &needed, &strays, err);
    if (ok)
        tell(invocation->plan, &strays, needed);
    if (ok && strays.files.size > 0 && !invocation->flags[FLAG_DRY_RUN])
        ok = command_confirm(invocation, err) &&
             remove_strays(invocation->plan, path, cutoff_ms, &strays, err);
    delta_strays_free(&strays);
    return ok;
}
