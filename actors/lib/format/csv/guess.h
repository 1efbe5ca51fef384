// format/csv/guess.h: guesses where a record starts in the middle of a file.
#pragma once
#include "format/csv/record.h"

// As format_t's find_start. `scratch` is overwritten.
size_t csv_guess_start(const csv_input_t *input, buffer_t *scratch);
