// supervisor/usage.h: the table of commands, which drives both parsing and help.
#pragma once
#include "supervisor/command.h"

typedef enum { ACTOR_NEVER, ACTOR_OPTIONAL, ACTOR_REQUIRED } actor_argument_t;

typedef struct {
    const char *name;
    exit_status_t (*run)(const invocation_t *invocation);
    actor_argument_t actor;
    unsigned flags;        // those that it takes
    bool bears_bad_actors; // goes on with the top-level settings if the rest of the file is wrong
    const char *summary;
    const char *details;
} command_t;

typedef struct {
    const command_t *command; // NULL if help or the version was asked for, and has been printed
    const char *pipeline;
    const char *actor;
    unsigned flags;
} usage_t;

// Fails with ERR_CONFIG.
MUST_USE bool usage_parse(char **arguments, usage_t *usage, err_t *err);
