// query/select/flow.h: how rows move through a query.
//
// A source is split into numbered pieces, such as row groups. Each thread takes the next piece and
// pushes its rows up a chain of consumers, so memory holds one piece a thread. A consumer that
// cares about order, or that is not safe for threads, first waits until all earlier pieces are
// through.
#pragma once
#include "expr/expr.h"

// One thread's work on one piece.
typedef struct {
    expr_run_t run;  // its arena is reset after the piece
    uint32_t thread; // below cpu_count()
    struct flow *flow;
} task_t;

// For rows that are in memory, on the calling thread.
task_t task_make(arena_t *arena, int64_t now_us);

// Returns once no earlier piece is under way. From then on the task has its consumers to itself.
// False if one of those pieces failed, and so this one's rows are to be dropped.
MUST_USE bool task_await_turn(task_t *self);

typedef struct consumer consumer_t;
struct consumer {
    // Keeps nothing of `rows`, which are never empty.
    bool (*take)(consumer_t *self, task_t *task, const column_t *rows, err_t *err);
    consumer_t *next;      // the one that it feeds while it takes, if any
    _Atomic bool is_sated; // wants no more rows
};

bool consumer_is_sated(const consumer_t *self);
MUST_USE bool consumer_feed(consumer_t *self, task_t *task, const column_t *rows, err_t *err);

typedef struct source source_t;
struct source {
    // Sets the next piece aside for the thread, or clears `*has_piece`. One thread at a time.
    bool (*claim)(source_t *self, uint32_t thread, bool *has_piece, err_t *err);
    bool (*read)(source_t *self, task_t *task, column_t *rows, err_t *err);
};

// Feeds all pieces to the consumer, or until it is sated. The error is that of the earliest piece.
MUST_USE bool flow_run(source_t *source, consumer_t *consumer, int64_t now_us, err_t *err);
// The same for rows that are in memory, on the calling thread.
MUST_USE bool flow_rows(const column_t *rows, consumer_t *consumer, int64_t now_us, err_t *err);
