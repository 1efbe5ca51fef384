// runtime/pool.h: threads that run tasks, whose results return to the loop thread in order.
#pragma once
#include "base/base.h"

typedef struct pool pool_t;
typedef struct task task_t;

// The tasks of a lane come back in the order that they went in. A zeroed lane is ready for use.
typedef struct {
    task_t *first, *last;
    size_t count; // submitted, and not yet handed back
} lane_t;

// The first member of the struct that holds the work.
struct task {
    // On a pool thread; `worker` numbers it from 0.
    void (*run)(task_t *self, uint32_t worker);
    // On the loop thread, which may free the task or submit it again. May be NULL.
    void (*done)(task_t *self);

    lane_t *lane;
    task_t *next_in_lane, *next_in_pool;
    bool has_run;
};

pool_t *pool_new(uint32_t thread_count, const char *name);
// Runs what is still queued and hands everything back first.
void pool_destroy(pool_t **self_p);

// Tasks start in the order of submission, so those of a pool of one never overlap.
void pool_submit(pool_t *self, lane_t *lane, task_t *task);

// Readable when pool_collect has something to hand back.
int pool_descriptor(const pool_t *self);
void pool_collect(pool_t *self);

// The longest that a running task has gone without using the processor, as seen from these calls.
int64_t pool_stalled_ms(pool_t *self, int64_t now_ms);
