// delta/log_clean.h: removes the files of a table's log that have expired.
#pragma once
#include "base/err.h"

// Keeps the newest checkpoint that is both past delta.logRetentionDuration and not after the
// version `needed`, with its own entry and all that follows. Temporary files go after a day.
// `*pause_ms` says how soon another call is worth its listing of the whole log.
MUST_USE bool delta_log_clean(const char *table, int64_t needed, int64_t *pause_ms, err_t *err);
