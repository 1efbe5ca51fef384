// base/document.c: short ways to write JSON trees.
#include "base/document.h"
#include "base/memory.h"

#include <utf8proc.h>

json_t *document_string(const char *text)
{
    if (!text)
        return json_null();
    char *copy = memory_strdup(text);
    for (char *at = copy; *at;) {
        utf8proc_int32_t code_point;
        utf8proc_ssize_t size = utf8proc_iterate((const uint8_t *)at, -1, &code_point);
        if (size < 0)
            *at = '?';
        at += MAX_OF(size, 1);
    }
    json_t *string = json_string_nocheck(copy);
    free(copy);
    return string;
}
