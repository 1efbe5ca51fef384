// delta/rule_text.h: what a table's metadata asks of each row, as SQL text.
#pragma once
#include "base/document.h"
#include "base/err.h"

#define DELTA_CONSTRAINT_PREFIX "delta.constraints."

// A new object with three others in it, each of SQL expressions: `checks` by what they are called
// in messages, and `generated` and `defaults` by column. `schema` may be NULL. Fails with
// ERR_REFUSED.
MUST_USE json_t *delta_rule_text(const json_t *schema, const json_t *properties, err_t *err);
