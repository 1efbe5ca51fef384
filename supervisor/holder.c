// supervisor/holder.c: waits for the process that holds a folder's lock.
#include "supervisor/holder.h"
#include "base/clock.h"
#include "runtime/lock.h"

#include <poll.h>
#include <sys/pidfd.h>
#include <unistd.h>

// The id of a holder in another container means nothing here, so the lock itself has the last word.
enum { RECHECK_MS = 50 };

bool holder_wait(const char *folder, int64_t timeout_ms)
{
    int64_t deadline_ms = clock_steady_ms() + timeout_ms;
    for (pid_t holder; lock_is_held(folder, &holder);) {
        if (clock_steady_ms() >= deadline_ms)
            return false;
        struct pollfd process = {.fd = pidfd_open(holder, 0), .events = POLLIN};
        poll(&process, 1, RECHECK_MS);
        if (process.fd >= 0)
            close(process.fd);
    }
    return true;
}
