// supervisor/table.h: the actions of `weir table`.
#pragma once
#include "delta/table.h"
#include "supervisor/command.h"

// `table` is open, has at least one version, and lies at `path`.
typedef bool table_action_fn(const invocation_t *invocation, const char *path, delta_table_t *table,
                             err_t *err);

MUST_USE table_action_fn table_history, table_vacuum;
