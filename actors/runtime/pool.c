// runtime/pool.c: threads that run tasks.
#include "runtime/pool.h"
#include "base/memory.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

typedef struct {
    pool_t *pool;
    pthread_t thread;
    atomic_bool is_busy;
    int64_t used_ns, used_at_ms; // the loop thread's last sight of its processor time changing
} worker_t;

struct pool {
    pthread_mutex_t mutex;
    pthread_cond_t has_work;
    task_t *first, *last;
    task_t *finished;
    bool is_closing;
    int event;
    uint32_t thread_count;
    worker_t *workers;
};

static void *work(void *argument)
{
    worker_t *worker = argument;
    pool_t *self = worker->pool;
    pthread_mutex_lock(&self->mutex);
    while (self->first || !self->is_closing) {
        task_t *task = self->first;
        if (!task) {
            pthread_cond_wait(&self->has_work, &self->mutex);
            continue;
        }
        self->first = task->next_in_pool;
        pthread_mutex_unlock(&self->mutex);

        worker->is_busy = true;
        task->run(task, (uint32_t)(worker - self->workers));
        worker->is_busy = false;

        pthread_mutex_lock(&self->mutex);
        task->next_in_pool = self->finished;
        self->finished = task;
        pthread_mutex_unlock(&self->mutex);
        eventfd_write(self->event, 1);
        pthread_mutex_lock(&self->mutex);
    }
    pthread_mutex_unlock(&self->mutex);
    return NULL;
}

pool_t *pool_new(uint32_t thread_count, const char *name)
{
    pool_t *self = NEW(pool_t, 1);
    pthread_mutex_init(&self->mutex, NULL);
    pthread_cond_init(&self->has_work, NULL);
    self->event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    WEIR_ASSERT(self->event >= 0);
    self->thread_count = thread_count;
    self->workers = NEW(worker_t, thread_count);
    for (worker_t *worker = self->workers; worker < self->workers + thread_count; worker++) {
        worker->pool = self;
        WEIR_ASSERT(pthread_create(&worker->thread, NULL, work, worker) == 0);
        pthread_setname_np(worker->thread, name);
    }
    return self;
}

void pool_destroy(pool_t **self_p)
{
    pool_t *self = *self_p;
    if (!self)
        return;
    pthread_mutex_lock(&self->mutex);
    self->is_closing = true;
    pthread_mutex_unlock(&self->mutex);
    pthread_cond_broadcast(&self->has_work);
    for (uint32_t i = 0; i < self->thread_count; i++)
        pthread_join(self->workers[i].thread, NULL);
    pool_collect(self);
    close(self->event);
    free(self->workers);
    free(self);
    *self_p = NULL;
}

void pool_submit(pool_t *self, lane_t *lane, task_t *task)
{
    WEIR_ASSERT(!self->is_closing);
    task->lane = lane;
    task->next_in_lane = task->next_in_pool = NULL;
    task->has_run = false;
    *(lane->first ? &lane->last->next_in_lane : &lane->first) = task;
    lane->last = task;
    lane->count++;

    pthread_mutex_lock(&self->mutex);
    *(self->first ? &self->last->next_in_pool : &self->first) = task;
    self->last = task;
    pthread_mutex_unlock(&self->mutex);
    pthread_cond_signal(&self->has_work);
}

int pool_descriptor(const pool_t *self)
{
    return self->event;
}

void pool_collect(pool_t *self)
{
    eventfd_read(self->event, &(eventfd_t){0});
    pthread_mutex_lock(&self->mutex);
    task_t *finished = self->finished;
    self->finished = NULL;
    pthread_mutex_unlock(&self->mutex);

    while (finished) {
        lane_t *lane = finished->lane;
        finished->has_run = true;
        finished = finished->next_in_pool;
        while (lane->first && lane->first->has_run) {
            task_t *task = lane->first;
            lane->first = task->next_in_lane;
            lane->count--;
            if (task->done)
                task->done(task);
        }
    }
}

int64_t pool_stalled_ms(pool_t *self, int64_t now_ms)
{
    int64_t longest_ms = 0;
    for (worker_t *worker = self->workers; worker < self->workers + self->thread_count; worker++) {
        clockid_t clock;
        struct timespec used = {0};
        if (pthread_getcpuclockid(worker->thread, &clock) == 0)
            clock_gettime(clock, &used);
        int64_t used_ns = (int64_t)used.tv_sec * 1000000000 + used.tv_nsec;
        if (!worker->is_busy || used_ns != worker->used_ns || worker->used_at_ms == 0) {
            worker->used_ns = used_ns;
            worker->used_at_ms = now_ms;
        }
        longest_ms = MAX_OF(longest_ms, now_ms - worker->used_at_ms);
    }
    return longest_ms;
}
