// base/err.h: the error that a failing function fills in for its caller.
#pragma once
#include "base/base.h"

typedef enum {
    ERR_NONE,
    ERR_CONFIG,    // the command line or the pipeline file is wrong
    ERR_DATA,      // an input is malformed, or past a limit
    ERR_REFUSED,   // going on would lose or repeat rows, or needs a feature that weir lacks
    ERR_DENIED,    // no permission, or a read-only file system
    ERR_NOT_FOUND, // no such file
    ERR_EXISTS,    // a file that had to be new is there
    ERR_LOCKED,    // another process runs this pipeline or actor
    ERR_TRANSIENT, // a retry may help: a full disk, an I/O error, a lost race
} err_kind_t;

enum { ERR_TEXT_BYTES = 2048 };

// The text reads "where: what happened; what to do".
typedef struct {
    err_kind_t kind;
    char text[ERR_TEXT_BYTES];
} err_t;

// Each of these evaluates to false, so that `return err_set(...)` fails a function.
#define err_set(self, kind, ...) (err_write(self, kind, __VA_ARGS__), err_false())
// Takes the kind, the cause and any advice from an errno value.
#define err_system(self, code, ...) (err_write_system(self, code, __VA_ARGS__), err_false())
// Puts "context: " in front.
#define err_context(self, ...) (err_prepend(self, __VA_ARGS__), err_false())
// Puts "; advice" behind.
#define err_hint(self, ...) (err_append(self, __VA_ARGS__), err_false())

PRINTF_LIKE(3) void err_write(err_t *self, err_kind_t kind, const char *format, ...);
PRINTF_LIKE(3) void err_write_system(err_t *self, int code, const char *format, ...);
PRINTF_LIKE(2) void err_prepend(err_t *self, const char *format, ...);
PRINTF_LIKE(2) void err_append(err_t *self, const char *format, ...);

static inline bool err_false(void)
{
    return false;
}
