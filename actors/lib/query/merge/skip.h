// query/merge/skip.h: tells from a file's statistics and partition that a batch cannot touch it.
#pragma once
#include "base/document.h"
#include "query/merge/match.h"

typedef struct merge_skip merge_skip_t;

// `physical` is the table's schema under the names that the log gives its columns, and `zone` that
// of partition timestamps. The result lives in `arena`, borrows the rest, and serves one thread.
merge_skip_t *merge_skip_new(arena_t *arena, const merge_match_t *match, const type_t *physical,
                             const zone_t *zone);

// `file` is the body of an add or a remove. False only if the merge need not read it.
bool merge_skip_needs(merge_skip_t *self, const json_t *file);
