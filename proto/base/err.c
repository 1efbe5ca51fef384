// base/err.c: composes error texts.
#include "base/err.h"
#include "base/secret.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append(err_t *self, const char *text)
{
    size_t used = strlen(self->text), size = MIN_OF(strlen(text), sizeof self->text - used - 1);
    memcpy(self->text + used, text, size);
    self->text[used + size] = '\0';
}

void err_write(err_t *self, err_kind_t kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    self->kind = kind;
    vsnprintf(self->text, sizeof self->text, format, arguments);
    va_end(arguments);
    secret_mask(self->text);
}

void err_write_system(err_t *self, int code, const char *format, ...)
{
    static const struct {
        int code;
        err_kind_t kind;
        const char *advice;
    } known[] = {
        {ENOENT, ERR_NOT_FOUND, NULL},
        {EEXIST, ERR_EXISTS, NULL},
        {EACCES, ERR_DENIED, "give this user access to it"},
        {EPERM, ERR_DENIED, "give this user access to it"},
        {EROFS, ERR_DENIED, "mount it writable or choose another path"},
        {ENOTDIR, ERR_REFUSED, "a file stands where the path needs a folder"},
        {EISDIR, ERR_REFUSED, NULL},
        {ENAMETOOLONG, ERR_REFUSED, NULL},
        {ENOSPC, ERR_TRANSIENT, "free some space on that disk"},
        {EDQUOT, ERR_TRANSIENT, "free some space or raise the quota"},
        {EMFILE, ERR_TRANSIENT, "raise the limit on open files (ulimit -n)"},
    };
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(self->text, sizeof self->text, format, arguments);
    va_end(arguments);
    secret_mask(self->text);
    char cause[128];
    append(self, ": ");
    append(self, strerror_r(code, cause, sizeof cause));
    self->kind = ERR_TRANSIENT;
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (known[i].code != code)
            continue;
        self->kind = known[i].kind;
        if (known[i].advice)
            err_append(self, "%s", known[i].advice);
    }
}

void err_prepend(err_t *self, const char *format, ...)
{
    err_t inner = *self;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(self->text, sizeof self->text, format, arguments);
    va_end(arguments);
    secret_mask(self->text);
    append(self, ": ");
    append(self, inner.text);
}

void err_append(err_t *self, const char *format, ...)
{
    append(self, "; ");
    size_t used = strlen(self->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(self->text + used, sizeof self->text - used, format, arguments);
    va_end(arguments);
    secret_mask(self->text);
}
