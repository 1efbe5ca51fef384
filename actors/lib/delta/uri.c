// delta/uri.c: decodes percent escapes.
#include "delta/uri.h"

#include <ctype.h>
#include <stdlib.h>

void delta_uri_decode(span_t path, buffer_t *out)
{
    const char *at = path.data, *end = at + path.size;
    for (const char *percent; (percent = memchr(at, '%', (size_t)(end - at)));) {
        buffer_append(out, at, (size_t)(percent - at));
        at = percent + 1;
        if (end - at >= 2 && isxdigit((uint8_t)at[0]) && isxdigit((uint8_t)at[1])) {
            buffer_append_byte(out, (char)strtol((char[]){at[0], at[1], '\0'}, NULL, 16));
            at += 2;
        } else {
            buffer_append_byte(out, '%');
        }
    }
    buffer_append(out, at, (size_t)(end - at));
}
