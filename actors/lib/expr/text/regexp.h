// expr/text/regexp.h: Java's regular expressions, run by PCRE2. All text is valid UTF-8.
#pragma once
#include "base/buffer.h"
#include "base/err.h"

// What one match may take before it is given up.
enum { REGEXP_STEPS_MAX = 50 * 1000 * 1000, REGEXP_MEMORY_MAX_MIB = 64 };

// Never changes, so threads may share it.
typedef struct regexp regexp_t;

// Machine code is made only if `is_reused`. Fails with ERR_REFUSED, saying what is wrong.
MUST_USE regexp_t *regexp_new(span_t pattern, bool is_reused, err_t *err);
void regexp_destroy(regexp_t **self_p);
span_t regexp_pattern(const regexp_t *self);
uint32_t regexp_group_count(const regexp_t *self);

// Walks through the matches in a text, as Java's Matcher does. For one thread.
typedef struct regexp_search regexp_search_t;
typedef enum { REGEXP_FOUND, REGEXP_NO_MORE, REGEXP_PAST_LIMIT } regexp_outcome_t;

regexp_search_t *regexp_search_new(void);
void regexp_search_destroy(regexp_search_t **self_p);
// Borrows `regexp` and `text`.
void regexp_search_start(regexp_search_t *self, const regexp_t *regexp, span_t text);
regexp_outcome_t regexp_search_next(regexp_search_t *self);

// A part of the text that was just found; 0 is the whole match. Empty if the group took no part.
span_t regexp_search_group(const regexp_search_t *self, uint32_t group);
// Appends `replacement` with $1 and ${name} filled in. False if it is malformed or names no group.
MUST_USE bool regexp_search_expand(const regexp_search_t *self, span_t replacement, buffer_t *out);
