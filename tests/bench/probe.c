// tests/bench/probe.c: preloaded into measured processes, notes each one's peak memory and syncs.
//
// Sampling from outside would take a core's time from the run and still miss the last moments.
// Each process adds two lines to the file that WEIR_PROBE names: "start", and "end KIB SYNCS".
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_long syncs;

int fsync(int file)
{
    syncs++;
    return (int)syscall(SYS_fsync, file);
}

int fdatasync(int file)
{
    syncs++;
    return (int)syscall(SYS_fdatasync, file);
}

// LMDB ends each commit with a write that is a sync as well.
ssize_t pwrite(int file, const void *bytes, size_t size, off_t offset)
{
    syncs += (fcntl(file, F_GETFL) & O_DSYNC) != 0;
    return syscall(SYS_pwrite64, file, bytes, size, offset);
}

// Not from getrusage, which also counts what the parent held before the exec.
static long peak_kib(void)
{
    static const char label[] = "VmHWM:";
    FILE *status = fopen("/proc/self/status", "re");
    if (!status)
        abort();
    long kib = 0;
    for (char line[256]; fgets(line, sizeof line, status);)
        if (strncmp(line, label, strlen(label)) == 0)
            kib = strtol(line + strlen(label), NULL, 10);
    fclose(status);
    return kib;
}

static void note(const char *line)
{
    const char *path = getenv("WEIR_PROBE");
    FILE *notes = path ? fopen(path, "ae") : NULL;
    if (!notes)
        abort();
    fputs(line, notes);
    fclose(notes);
}

__attribute__((constructor)) static void note_start(void)
{
    note("start\n");
}

__attribute__((destructor)) static void note_end(void)
{
    char line[64];
    snprintf(line, sizeof line, "end %ld %ld\n", peak_kib(), (long)syncs);
    note(line);
}
