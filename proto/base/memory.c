// base/memory.c: allocation that never returns NULL.
#include "base/memory.h"
#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void *checked(void *memory)
{
    if (!memory) {
        log_error("out of memory");
        abort();
    }
    return memory;
}

void *memory_alloc(size_t size_bytes)
{
    return checked(malloc(MAX_OF(size_bytes, 1)));
}

void *memory_zeroed(size_t count, size_t size_bytes)
{
    return checked(calloc(MAX_OF(count, 1), size_bytes));
}

void *memory_resize(void *memory, size_t size_bytes)
{
    return checked(realloc(memory, MAX_OF(size_bytes, 1)));
}

char *memory_strdup(const char *text)
{
    return checked(strdup(text));
}

char *memory_printf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text;
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(size < 0 ? NULL : text);
}

void memory_prefer_huge_pages(void *memory, size_t size_bytes)
{
    size_t before = (uintptr_t)memory % (size_t)getpagesize();
    if (size_bytes >= 4 * MIB)
        (void)madvise((char *)memory - before, before + size_bytes, MADV_HUGEPAGE);
}
