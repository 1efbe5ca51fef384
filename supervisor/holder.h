// supervisor/holder.h: waits for the process that holds a folder's lock.
#pragma once
#include "base/base.h"

// Returns as soon as that process has ended, or at once if there is none. False if the lock is
// still held after `timeout_ms`.
bool holder_wait(const char *folder, int64_t timeout_ms);
