// column/utf8.c: checks and repairs UTF-8 in plain C.
#include "column/utf8.h"
#include "base/cpu.h"
#include "column/scan.h"

#include <utf8proc.h>

utf8_check_t *utf8_checker(void)
{
#ifdef __x86_64__
    if (cpu_has_avx2())
        return utf8_check_avx2;
#endif
    return utf8_check_portable;
}

size_t utf8_valid_size(span_t text)
{
    size_t at = 0;
    while (at < text.size) {
        const char *next = text.data + at;
        if (text.size - at >= 16 &&
            !((scan_word(next) | scan_word(next + 8)) & SCAN_EACH_BYTE(0x80))) {
            at += 16;
        } else if ((uint8_t)*next < 0x80) {
            at++;
        } else {
            int32_t character;
            ssize_t size =
                utf8proc_iterate((const uint8_t *)next, (ssize_t)(text.size - at), &character);
            if (size < 0)
                break;
            at += (size_t)size;
        }
    }
    return at;
}

bool utf8_check_portable(span_t text)
{
    return utf8_valid_size(text) == text.size;
}

void utf8_repair(span_t text, buffer_t *out)
{
    for (;;) {
        size_t size = utf8_valid_size(text);
        buffer_append(out, text.data, size);
        if (size == text.size)
            return;
        buffer_printf(out, "\\x%02X", (uint8_t)text.data[size]);
        text = (span_t){text.data + size + 1, text.size - size - 1};
    }
}

void utf8_make_printable(span_t text, buffer_t *out)
{
    for (const char *at = text.data, *end = at + text.size; at < end;) {
        utf8proc_int32_t code_point;
        utf8proc_ssize_t size = utf8proc_iterate((const uint8_t *)at, end - at, &code_point);
        if (size < 0 || utf8proc_category(code_point) == UTF8PROC_CATEGORY_CC) {
            buffer_printf(out, "\\x%02x", (unsigned char)*at++);
        } else {
            buffer_append(out, at, (size_t)size);
            at += size;
        }
    }
}
