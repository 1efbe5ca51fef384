// supervisor/progress.h: tells the user how a run is going, and how it went.
#pragma once
#include "supervisor/crew.h"

typedef struct {
    const crew_t *crew;
    bool is_live; // redraws in place, and otherwise logs a line now and then
    int64_t started_ms, shown_ms;
    int64_t sampled_ms, sampled_rows, rows_per_second;
} progress_t;

// Times are the steady clock's.
progress_t progress_start(const crew_t *crew, int64_t now_ms);
// Call it at least every second; it does nothing unless something is due.
void progress_update(progress_t *self, int64_t now_ms);
// Clears the display and prints the summary on standard output. `outcome` is as in "Finished".
void progress_finish(const progress_t *self, const char *outcome, int64_t now_ms);

// One of the reports' totals, over all actors of a role.
int64_t progress_total(const progress_t *self, plan_role_t role, const char *name);
