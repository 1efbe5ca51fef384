// format/json/lines.h: JSON lines, where each line is an object or an array of objects.
#pragma once
#include "format/format.h"

extern const format_t json_lines_format;
