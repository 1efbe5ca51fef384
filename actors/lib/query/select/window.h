// query/select/window.h: window functions.
#pragma once
#include "query/select/relation.h"

// Adds a column for `over`, a call with OVER, whose parts `scope` binds over the input's rows.
MUST_USE const relation_t *relation_window(const relation_t *input, const expr_scope_t *scope,
                                           const ast_t *over, err_t *err);
