// source/source.c: serves a driver's input to each consumer as numbered batches.
//
// 1. A batch's END leaves only after its recipe is durable. Its chunks leave at once, and are void
//    without the END.
// 2. Each link has a cursor. One behind the ledger's end reads recipes again, and if that fails,
//    only its link is refused. The consumer's main link alone may lead: read new input.
// 3. A reading outlives its jobs and its sealing, even when its consumer has gone.
#include "base/clock.h"
#include "base/fail_point.h"
#include "base/log.h"
#include "base/secret.h"
#include "runtime/steps.h"
#include "source/driver.h"
#include "source/ledger.h"
#include "wire/packed.h"

#include <inttypes.h>

enum { REPLAY_RETRY_MS = 1000, REPLAY_RETRIES_MAX = 30 };

typedef struct source source_t;

typedef struct {
    source_t *source;
    outlet_t *outlet;
    lane_t jobs;
    reading_t *reading; // NULL between batches
    uint64_t session;   // that the reading is for
    ledger_entry_t entry;
    uint64_t rows; // before the steps
    int64_t started_ms;

    passage_t passage;
    arena_t own_steps; // holds those of a batch that has a schema of its own
    tally_t tally;
    json_t *range;    // of the last reading
    uint32_t retries; // of a side link's replay, in a row
    int64_t retry_ms;
} cursor_t;

typedef struct {
    task_t task;
    source_t *source;
    changes_t changes;
    ledger_t ledger;
    json_t *progress; // NULL if there were no rows, and so no batch
    bool ok;
    err_t err;
} sealing_t;

struct source {
    actor_t *actor;
    const driver_t *driver;
    void *input;
    ledger_t ledger;
    buffer_t cursors; // of cursor_t *, one for each of the hub's outlets
    cursor_t *leader;
    buffer_t steps;  // their definition, as the ledger holds it
    arena_t *arenas; // for the steps, on each of the pool's threads

    lane_t sealings;
    int64_t previous_wall_ms;
    err_t failure; // one that no restart cures; it waits until consumers have the batches before it
};

static bool is_wanted(const cursor_t *cursor)
{
    const outlet_t *outlet = cursor->outlet;
    return outlet->state == OUTLET_OPEN && outlet->session == cursor->session &&
           outlet->outcome == OUTCOME_NONE && cursor->source->actor->outcome == OUTCOME_NONE;
}

static void fail(source_t *self, const err_t *err)
{
    if (err->kind == ERR_TRANSIENT)
        actor_fail(self->actor, err);
    if (self->failure.kind != ERR_NONE)
        return;
    self->failure = *err;
    // Told now, since a consumer that is paused or far behind can put off the end for long.
    report_set_exception(&self->actor->report, err->text);
    self->actor->is_stopping = true;
}

// What only a consumer that is behind has to read must not cost the others their source.
static void retry_replay(cursor_t *cursor, const err_t *err)
{
    if (cursor->retries == 0)
        log_warn("%s; trying again for %s", err->text, cursor->outlet->name);
    cursor->retry_ms =
        cursor->source->actor->now_ms + (cursor->retries++ > 0 ? REPLAY_RETRY_MS : 0);
    outlet_restart(cursor->outlet);
}

static void fail_reading(cursor_t *cursor, const err_t *err)
{
    source_t *self = cursor->source;
    bool is_transient = err->kind == ERR_TRANSIENT;
    if (cursor == self->leader ||
        (is_transient && cursor->outlet == hub_outlet(self->actor->hub, 0))) {
        fail(self, err);
    } else if (is_transient && cursor->retries < REPLAY_RETRIES_MAX) {
        retry_replay(cursor, err);
    } else {
        cursor->retries = 0;
        outlet_refuse(cursor->outlet, err->text);
    }
}

static cursor_t *cursor_at(const source_t *self, size_t index)
{
    return BUFFER_ITEMS(&self->cursors, cursor_t *)[index];
}

static void note_range(cursor_t *cursor)
{
    json_decref(cursor->range);
    cursor->range = json_incref(cursor->reading->range);
}

static void drop_reading(cursor_t *cursor, bool is_stored)
{
    cursor->reading->methods->destroy(cursor->reading, is_stored);
    cursor->reading = NULL;
    if (cursor->source->leader == cursor)
        cursor->source->leader = NULL;
}

static json_t *describe_batch(const cursor_t *cursor, uint64_t batch)
{
    json_t *source = cursor->source->driver->describe(cursor->source->input);
    json_object_set_new(source, "startOffset",
                        batch > 0 ? json_pack("{sI}", "batchId", (json_int_t)batch - 1)
                                  : json_null());
    json_object_set_new(source, "endOffset", json_pack("{sI}", "batchId", (json_int_t)batch));
    if (!json_object_get(source, "latestOffset"))
        json_object_set_new(source, "latestOffset", json_null());
    if (cursor->range)
        json_object_update(source, cursor->range);
    document_set_integer(source, "numInputRows", (int64_t)cursor->rows);
    return source;
}

static void send_end(cursor_t *cursor, uint64_t hash)
{
    json_t *source = describe_batch(cursor, cursor->outlet->position.batch);
    json_object_set_new(source, TALLY_MEMBER, tally_save(&cursor->tally));
    buffer_t packed = {0};
    packed_from_document(source, &packed);
    frame_t *progress = frame_copy(buffer_span(&packed));
    outlet_end(cursor->outlet, hash, progress);
    frame_destroy(&progress);
    buffer_free(&packed);
    json_decref(source);
}

void job_give_rows(job_t *self, uint32_t worker, uint64_t part, traced_t rows)
{
    const cursor_t *cursor = self->cursor;
    arena_t *arena = &cursor->source->arenas[worker];
    self->rows_read += rows.columns.length;
    err_t err;
    if (!passage_run(&cursor->passage, part, arena, &rows, &self->tally, &err)) {
        self->failure = err;
    } else if (rows.columns.length > 0) {
        message_t chunk = {.kind = MESSAGE_CHUNK,
                           .rows = rows.columns.length,
                           .payload = traced_pack(&rows, cursor->source->actor->spec, arena)};
        queue_push(&self->chunks, &chunk);
        frame_destroy(&chunk.payload);
    }
    // Now, since what it holds may refer to the steps of a replay, which end with their batch.
    arena_reset(arena);
}

// Rows that were read make a batch, even if the steps leave none of them.
static void send_rows(cursor_t *cursor, job_t *job)
{
    if (job->failure.kind != ERR_NONE) {
        fail_reading(cursor, &job->failure);
        return;
    }
    if (!cursor->outlet->in_batch)
        outlet_begin(cursor->outlet, cursor->entry.time_ms);
    while (job->chunks.count > 0) {
        message_t chunk = queue_pop(&job->chunks);
        outlet_chunk(cursor->outlet, chunk.payload, chunk.rows);
        frame_destroy(&chunk.payload);
    }
    cursor->rows += job->rows_read;
    tally_add(&cursor->tally, &job->tally);
}

static void job_done(task_t *task)
{
    job_t *job = (job_t *)task;
    cursor_t *cursor = job->cursor;
    const reading_methods_t *methods = cursor->reading->methods;
    err_t err;
    if (is_wanted(cursor) && cursor->source->failure.kind == ERR_NONE) {
        if (!FAIL_POINT("source.before_chunk", &err) ||
            !methods->take_in(cursor->reading, job, &err)) {
            fail_reading(cursor, &err);
        } else if (job->rows_read > 0) {
            send_rows(cursor, job);
        }
    }
    queue_clear(&job->chunks);
    tally_free(&job->tally);
    methods->destroy_job(job);
}

static void sealing_run(task_t *task, uint32_t worker)
{
    (void)worker;
    sealing_t *self = (sealing_t *)task;
    self->ok = FAIL_POINT("source.before_recipe", &self->err) &&
               checkpoint_apply(self->ledger.checkpoint, &self->changes, &self->err) &&
               FAIL_POINT("source.after_recipe", &self->err);
}

static void sealing_done(task_t *task)
{
    sealing_t *sealing = (sealing_t *)task;
    source_t *self = sealing->source;
    cursor_t *cursor = self->leader;
    drop_reading(cursor, sealing->ok);
    if (!sealing->ok) {
        // The recipe may be stored or not, so only a fresh look at the checkpoint can go on.
        self->ledger.checkpoint = NULL;
        actor_fail(self->actor, &sealing->err);
    } else if (sealing->progress) {
        self->ledger.hash = sealing->ledger.hash;
        self->ledger.history.batch_count++;
        hub_set_head(self->actor->hub, ledger_head(&self->ledger));
        self->actor->report.totals.batches++;
        self->actor->report.totals.rows += (int64_t)cursor->rows;
        report_add_tally(&self->actor->report, &cursor->tally);
        report_add_progress(&self->actor->report, json_incref(sealing->progress));
        if (is_wanted(cursor))
            send_end(cursor, self->ledger.hash);
    }
    json_decref(sealing->progress);
    buffer_free(&sealing->changes.bytes);
    free(sealing);
}

static json_t *compose_progress(source_t *self, cursor_t *cursor)
{
    int64_t duration_ms = self->actor->now_ms - cursor->started_ms;
    progress_t progress = {
        .batch = self->ledger.history.batch_count,
        .started_wall_ms = cursor->entry.time_ms,
        .previous_wall_ms = self->previous_wall_ms,
        .duration_ms = duration_ms,
        .phases = json_pack("{sI}", "getBatch", (json_int_t)duration_ms),
        .sources = json_pack("[o]", describe_batch(cursor, self->ledger.history.batch_count)),
        .tally = &cursor->tally,
    };
    self->previous_wall_ms = cursor->entry.time_ms;
    return report_compose_progress(&self->actor->report, progress);
}

static void seal(source_t *self, cursor_t *cursor)
{
    sealing_t *sealing = NEW(sealing_t, 1);
    *sealing = (sealing_t){
        .task = {.run = sealing_run, .done = sealing_done}, .source = self, .ledger = self->ledger};
    buffer_t recipe = {0};
    cursor->reading->methods->seal(cursor->reading, &recipe, &sealing->changes);
    note_range(cursor);
    if (cursor->outlet->in_batch) {
        cursor->entry.rows = cursor->rows;
        cursor->entry.recipe = buffer_span(&recipe);
        cursor->entry.steps = buffer_span(&self->steps);
        sealing->ledger = ledger_append(&self->ledger, cursor->entry, &sealing->changes);
        sealing->progress = compose_progress(self, cursor);
        report_store_progress(sealing->progress, &sealing->changes);
    }
    buffer_free(&recipe);
    if (sealing->changes.bytes.size > 0) {
        pool_submit(self->actor->syncer, &self->sealings, &sealing->task);
    } else {
        drop_reading(cursor, true);
        free(sealing);
    }
}

static void end_replay(cursor_t *cursor)
{
    bool may_differ = cursor->reading->may_differ || cursor->entry.rows == LEDGER_ROWS_UNKNOWN;
    note_range(cursor);
    drop_reading(cursor, false);
    err_t err;
    if (cursor->rows == cursor->entry.rows || may_differ) {
        cursor->retries = 0;
        send_end(cursor, cursor->entry.hash);
        return;
    }
    err_set(&err, ERR_REFUSED, "batch %" PRIu64 " had %" PRIu64 " rows, and now has %" PRIu64,
            cursor->outlet->position.batch, cursor->entry.rows, cursor->rows);
    fail_reading(cursor, &err);
}

static plan_hidden_t hidden_wanted(const cursor_t *cursor)
{
    plan_hidden_t sent = cursor->source->actor->spec->sends.hidden;
    const steps_t *steps = cursor->passage.steps;
    return (plan_hidden_t){.metadata = sent.metadata || (steps && steps_read_metadata(steps)),
                           .origin = sent.origin || (steps && steps_can_fail(steps))};
}

static void feed(source_t *self, cursor_t *cursor)
{
    const reading_methods_t *methods = cursor->reading->methods;
    while (cursor->jobs.count + cursor->outlet->backlog.count <= self->actor->spec->threads) {
        job_t *job = methods->next_job(cursor->reading);
        if (job) {
            job->cursor = cursor;
            job->wanted = hidden_wanted(cursor);
            job->task.done = job_done;
            pool_submit(self->actor->workers, &cursor->jobs, &job->task);
            continue;
        }
        if (cursor->jobs.count > 0 || cursor->reading->is_waiting)
            return;
        if (cursor == self->leader)
            seal(self, cursor);
        else
            end_replay(cursor);
        // Something else may have become possible, with no event to tell of it.
        actor_wake_at(self->actor, 0);
        return;
    }
}

static void set_steps(cursor_t *cursor, const steps_t *steps)
{
    cursor->passage = passage_of_batch(steps, cursor->source->ledger.stream.text,
                                       cursor->outlet->position.batch, cursor->entry.time_ms);
}

// A replay goes through the steps as they were, and any batch with the columns that it has.
static bool bind_steps(cursor_t *cursor, span_t packed, err_t *err)
{
    const plan_actor_t *spec = cursor->source->actor->spec;
    set_steps(cursor, NULL);
    if (packed.size == 0)
        return true;
    json_t *hidden = packed_to_document(packed), *definition = secret_reveal(hidden);
    json_decref(hidden);
    if (!definition)
        return checkpoint_damaged(cursor->source->actor->checkpoint, "of a batch", err);
    steps_request_t request = {spec->name, definition, cursor->reading->schema, spec->metadata};
    if (secret_is_missing(definition) && !json_equal(definition, spec->steps_definition))
        err_write(err, ERR_REFUSED,
                  "they use a ${secret:...} that the pipeline file no longer "
                  "names; put it back until every sink has the batch");
    else
        set_steps(cursor, steps_bind(&cursor->own_steps, &request, &(size_t){0}, err));
    json_decref(definition);
    if (cursor->passage.steps)
        return true;
    err->kind = ERR_REFUSED;
    return err_context(err, "batch %" PRIu64 " cannot go through its steps",
                       cursor->outlet->position.batch);
}

// Drops the reading if it fails.
static bool suit_steps(cursor_t *cursor, span_t packed, err_t *err)
{
    reading_t *reading = cursor->reading;
    arena_t *arena = &cursor->own_steps;
    arena_reset(arena);
    if (!bind_steps(cursor, packed, err)) {
        drop_reading(cursor, false);
        return false;
    }
    const steps_t *steps = cursor->passage.steps;
    const bool *is_sent = traced_sent_columns(steps ? steps_schema(steps) : reading->schema,
                                              cursor->source->actor->spec, arena);
    reading->is_needed = steps ? steps_needed_columns(steps, arena, is_sent) : is_sent;
    return true;
}

static void start_new(source_t *self, cursor_t *cursor)
{
    self->leader = cursor;
    cursor->entry = (ledger_entry_t){.time_ms = clock_wall_ms()};
    set_steps(cursor, self->actor->spec->steps);
    cursor->reading = self->driver->read_new(self->input);
    err_t err;
    if (cursor->reading->schema && !suit_steps(cursor, buffer_span(&self->steps), &err))
        fail(self, &err);
}

static void start_replay(source_t *self, cursor_t *cursor)
{
    buffer_t storage = {0};
    err_t err;
    if (ledger_read(&self->ledger, cursor->outlet->position.batch, &storage, &cursor->entry, &err))
        cursor->reading = self->driver->read_again(self->input, cursor->entry.recipe, &err);
    bool ok = cursor->reading && suit_steps(cursor, cursor->entry.steps, &err);
    buffer_free(&storage);
    if (ok)
        outlet_begin(cursor->outlet, cursor->entry.time_ms);
    else
        fail_reading(cursor, &err);
}

static void start_reading(source_t *self, cursor_t *cursor)
{
    outlet_t *outlet = cursor->outlet;
    cursor->session = outlet->session;
    cursor->rows = 0;
    tally_free(&cursor->tally);
    cursor->started_ms = self->actor->now_ms;
    if (self->actor->is_stopping) {
        outlet_finish(outlet, OUTCOME_STOPPED);
    } else if (self->actor->now_ms < cursor->retry_ms) {
        actor_wake_at(self->actor, cursor->retry_ms);
    } else if (outlet->position.batch < self->ledger.history.batch_count) {
        start_replay(self, cursor);
    } else if (cursor == cursor_at(self, 0)) {
        supply_t supply = self->driver->poll(self->input, true);
        if (supply == SUPPLY_EXHAUSTED)
            outlet_finish(outlet, OUTCOME_FINISHED);
        if (supply == SUPPLY_READY)
            start_new(self, cursor);
    }
}

static void answer_hello(source_t *self, outlet_t *outlet)
{
    err_t err;
    uint64_t batch = MIN_OF(outlet->position.batch, self->ledger.history.batch_count), own_hash;
    if (!ledger_hash_before(&self->ledger, batch, &own_hash, &err)) {
        actor_fail(self->actor, &err);
    } else if (history_admits(self->ledger.history, outlet->position, own_hash, &err)) {
        outlet_welcome(outlet);
    } else {
        err_append(&err,
                   "put back the newest copy of %s, or load the sink's table afresh with 'weir "
                   "reset %s SINK --truncate'",
                   self->actor->spec->checkpoint, self->actor->plan->path);
        outlet_refuse(outlet, err.text);
    }
}

static void advance_cursor(source_t *self, cursor_t *cursor)
{
    outlet_t *outlet = cursor->outlet;
    if (cursor == self->leader && self->sealings.count > 0)
        return;
    if (outlet->state == OUTLET_ASKED)
        answer_hello(self, outlet);
    if (self->failure.kind != ERR_NONE)
        outlet_finish(outlet, OUTCOME_FAILED);
    // A replay may be waiting for input that is away, and the next run can make it as well.
    if (self->actor->is_stopping && cursor->reading && cursor->reading->is_waiting &&
        cursor != self->leader)
        outlet_finish(outlet, OUTCOME_STOPPED);
    if (cursor->reading && !is_wanted(cursor)) {
        if (cursor->jobs.count > 0)
            return;
        drop_reading(cursor, false);
    }
    if (!cursor->reading && outlet->state == OUTLET_OPEN && outlet->outcome == OUTCOME_NONE)
        start_reading(self, cursor);
    if (cursor->reading)
        feed(self, cursor);
}

static void end_if_settled(source_t *self)
{
    bool has_failed = self->failure.kind != ERR_NONE;
    outcome_t outcome = hub_outcome(self->actor->hub, 1, self->actor->is_stopping);
    // A consumer that is itself paused would never commit, and can have its batches again later.
    const outlet_t *outlet = cursor_at(self, 0)->outlet;
    if (self->actor->is_pausing && (has_failed || outlet->outcome == OUTCOME_STOPPED) &&
        outlet->backlog.count == 0)
        outcome = OUTCOME_STOPPED;
    if (outcome == OUTCOME_NONE || self->leader)
        return;
    if (has_failed)
        actor_fail(self->actor, &self->failure);
    actor_end(self->actor, outcome);
}

static void add_cursors(source_t *self)
{
    hub_t *hub = self->actor->hub;
    for (size_t i = BUFFER_COUNT(&self->cursors, cursor_t *); i < hub_count(hub); i++) {
        cursor_t *cursor = NEW(cursor_t, 1);
        *cursor = (cursor_t){.source = self, .outlet = hub_outlet(hub, i)};
        *BUFFER_PUSH(&self->cursors, cursor_t *) = cursor;
    }
}

void source_advance(void *state)
{
    source_t *self = state;
    report_t *report = &self->actor->report;
    self->driver->poll(self->input, false);
    err_kind_t failure_before = self->failure.kind;
    add_cursors(self);
    report->is_busy = false;
    for (size_t i = 0; i < hub_count(self->actor->hub); i++) {
        advance_cursor(self, cursor_at(self, i));
        report->is_busy |= cursor_at(self, i)->reading != NULL;
    }
    if (self->failure.kind != failure_before)
        actor_wake_at(self->actor, 0);
    self->ledger.history.committed =
        MAX_OF(self->ledger.history.committed, cursor_at(self, 0)->outlet->committed);
    bool has_interval = self->actor->spec->trigger.kind == TRIGGER_INTERVAL;
    report->message = report->is_busy ? "Processing new data"
                      : has_interval  ? "Waiting for next trigger"
                                      : "Waiting for data to arrive";
    end_if_settled(self);
}

void *source_open(actor_t *actor, const driver_t *driver, err_t *err)
{
    ledger_t ledger;
    const char *origin = actor->spec->origin ? actor->spec->origin : actor->spec->location;
    if (!ledger_open(&ledger, actor->checkpoint, origin, err))
        return NULL;
    void *input = driver->open(actor, err);
    if (!input)
        return NULL;
    source_t *self = NEW(source_t, 1);
    *self = (source_t){.actor = actor, .driver = driver, .input = input, .ledger = ledger};
    self->arenas = NEW(arena_t, actor->spec->threads);
    if (actor->spec->steps) {
        json_t *definition = secret_hide(actor->spec->steps_definition);
        packed_from_document(definition, &self->steps);
        json_decref(definition);
    }
    hub_set_head(actor->hub, ledger_head(&ledger));
    hub_open(actor->hub, ledger.stream.text);
    return self;
}

void source_close(void *state, changes_t *changes)
{
    source_t *self = state;
    for (size_t i = 0; i < BUFFER_COUNT(&self->cursors, cursor_t *); i++) {
        if (cursor_at(self, i)->reading)
            drop_reading(cursor_at(self, i), false);
        arena_free(&cursor_at(self, i)->own_steps);
        tally_free(&cursor_at(self, i)->tally);
        json_decref(cursor_at(self, i)->range);
        free(cursor_at(self, i));
    }
    for (uint32_t i = 0; i < self->actor->spec->threads; i++)
        arena_free(&self->arenas[i]);
    free(self->arenas);
    buffer_free(&self->steps);
    if (self->ledger.checkpoint)
        ledger_store(&self->ledger, changes);
    self->driver->close(self->input);
    buffer_free(&self->cursors);
    free(self);
}
