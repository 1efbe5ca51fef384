// delta/moment.h: dates and timestamps as partition values and statistics spell them.
#pragma once
#include "column/scalar.h"

// False for a date or a timestamp outside the years 1 to 9999, whose text not every reader takes.
bool moment_is_portable(const type_t *type, scalar_t value);

// Appends a portable timestamp in ISO form, with 3 or 6 digits after the seconds. One that is an
// instant is in UTC, and ends in Z.
void moment_print(const type_t *type, int64_t time_us, char separator, int digits, buffer_t *out);
