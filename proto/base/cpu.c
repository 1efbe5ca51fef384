// base/cpu.c: what this process may use of the processor.
#include "base/cpu.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool cpu_has_avx2(void)
{
#ifdef __x86_64__
    const char *portable = getenv("WEIR_PORTABLE");
    return !(portable && strcmp(portable, "1") == 0) && __builtin_cpu_supports("avx2") &&
           __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("pclmul");
#else
    return false;
#endif
}

// Finds the first line of a file that starts with `prefix`, and copies the rest of it.
static bool read_line(const char *path, const char *prefix, char line[PATH_MAX])
{
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    bool found = false;
    while (!found && fgets(line, PATH_MAX, file))
        found = strncmp(line, prefix, strlen(prefix)) == 0;
    fclose(file);
    if (found) {
        line[strcspn(line, "\n")] = '\0';
        memmove(line, line + strlen(prefix), strlen(line) - strlen(prefix) + 1);
    }
    return found;
}

// The tightest quota of this process's cgroup (version 2) and those above it.
static long quota_cores(long cores)
{
    char group[PATH_MAX], path[PATH_MAX + 32], line[PATH_MAX];
    if (!read_line("/proc/self/cgroup", "0::", group))
        return cores;
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        *end = '\0';
        snprintf(path, sizeof path, "/sys/fs/cgroup%s/cpu.max", group);
        if (!read_line(path, "", line))
            continue;
        char *rest;
        long quota = strtol(line, &rest, 10), period = strtol(rest, NULL, 10);
        if (quota > 0 && period > 0)
            cores = MIN_OF(cores, (quota + period - 1) / period);
    }
    return cores;
}

uint32_t cpu_count(void)
{
    cpu_set_t allowed;
    long cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    return (uint32_t)quota_cores(cores);
}
