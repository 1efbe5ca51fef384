// delta/rewind.h: the commit that sets txns to any version, and may empty the table with it.
#pragma once
#include "delta/table.h"

typedef struct {
    const json_t *versions; // an object from appIds to versions; -1 means no batch at all
    const json_t *info;     // members to add to commitInfo
    bool truncates;
} delta_rewind_t;

// Fails with ERR_REFUSED if the table does not allow it.
MUST_USE bool delta_table_check_rewind(const delta_table_t *self, bool truncates, err_t *err);
// Commits durably, as the next version. Data files stay on disk for VACUUM.
MUST_USE bool delta_table_rewind(delta_table_t *self, const delta_rewind_t *rewind, err_t *err);

// The version that a txn had as of an older version of the table, or -1 if it had none.
MUST_USE bool delta_table_txn_at(const delta_table_t *self, int64_t version, const char *app_id,
                                 int64_t *txn, err_t *err);
