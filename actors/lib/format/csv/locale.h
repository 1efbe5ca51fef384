// format/csv/locale.h: how a language writes numbers, as in 1.234,5.
#pragma once
#include "base/buffer.h"
#include "base/err.h"

typedef struct {
    char decimal_mark;
    const char *const *group_marks; // ends with NULL; is NULL if no locale was given
} csv_locale_t;

// Finds a tag such as "de", "de-CH" or "pt_BR". NULL gives a point and no groups.
MUST_USE bool csv_locale_find(const char *tag, csv_locale_t *locale, err_t *err);

// Appends the number with a point and without group marks. False if its marks are out of place.
MUST_USE bool csv_locale_respell(const csv_locale_t *self, span_t number, buffer_t *out);
