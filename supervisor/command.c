// supervisor/command.c: how every command reports an error.
#include "supervisor/command.h"
#include "supervisor/print.h"

exit_status_t command_fail(const err_t *err)
{
    fflush(stdout);
    print_line(stderr, "weir: %s", err->text);
    if (err->kind == ERR_CONFIG)
        return STATUS_USAGE;
    return err->kind == ERR_LOCKED ? STATUS_RUNNING : STATUS_FAILED;
}
