// supervisor/command.c: what several commands share.
#include "supervisor/command.h"
#include "supervisor/print.h"

#include <errno.h>
#include <unistd.h>

exit_status_t command_fail(const err_t *err)
{
    fflush(stdout);
    print_line(stderr, "weir: %s", err->text);
    if (err->kind == ERR_CONFIG)
        return STATUS_USAGE;
    return err->kind == ERR_LOCKED ? STATUS_RUNNING : STATUS_FAILED;
}

bool command_can_see(const plan_t *plan, err_t *err)
{
    return access(plan->checkpoint, X_OK) == 0 || errno == ENOENT ||
           err_system(err, errno, "cannot look into %s", plan->checkpoint);
}

bool command_resumes(const plan_actor_t *actor)
{
    return access(actor->checkpoint, F_OK) == 0;
}
