// query/select/scan.c: a Delta table as a relation, whose pieces are the row groups of its files.
#include "base/cpu.h"
#include "delta/file_reader.h"
#include "delta/walk.h"
#include "query/select/relation.h"

#include <errno.h>

typedef struct {
    relation_t base;
    const char *path;
    int64_t version; // fixed when the query is bound
} scan_t;

typedef struct {
    delta_file_reader_t *reader;
    uint32_t user_count;
} shared_file_t;

typedef struct {
    shared_file_t *file;
    size_t group;
} place_t;

typedef struct {
    source_t base;
    delta_walk_t *walk;
    const delta_layout_t *layout;
    column_t actions;
    uint32_t next_action;
    place_t next;
    place_t *claimed; // for each thread
} scanner_t;

static void release(place_t *place)
{
    if (place->file && --place->file->user_count == 0) {
        delta_file_reader_destroy(&place->file->reader);
        free(place->file);
    }
    *place = (place_t){0};
}

// Leaves no file at the end of the table.
static bool open_next_file(scanner_t *self, err_t *err)
{
    release(&self->next);
    if (self->next_action == self->actions.length) {
        self->next_action = 0;
        if (!delta_walk_next(self->walk, &self->actions, err))
            return false;
        if (self->actions.length == 0)
            return true;
    }
    delta_file_reader_t *reader = delta_file_reader_open(
        self->layout, &self->actions.children[DELTA_ADD], self->next_action++, err);
    if (!reader)
        return false;
    self->next.file = NEW(shared_file_t, 1);
    *self->next.file = (shared_file_t){reader, 1};
    return true;
}

static bool claim_group(source_t *base, uint32_t thread, bool *has_piece, err_t *err)
{
    scanner_t *self = (scanner_t *)base;
    release(&self->claimed[thread]);
    while (!self->next.file ||
           self->next.group == delta_file_reader_group_count(self->next.file->reader)) {
        if (!open_next_file(self, err))
            return false;
        if (!self->next.file) {
            *has_piece = false;
            return true;
        }
    }
    self->claimed[thread] = self->next;
    self->next.file->user_count++;
    self->next.group++;
    return true;
}

static bool read_group(source_t *base, task_t *task, column_t *rows, err_t *err)
{
    place_t place = ((scanner_t *)base)->claimed[task->thread];
    return delta_file_reader_read(place.file->reader, place.group, task->run.arena, rows, err);
}

static bool run_scan(const relation_t *base, const bool *is_needed, consumer_t *consumer,
                     err_t *err)
{
    const scan_t *self = (const scan_t *)base;
    const session_t *session = base->session;
    uint32_t thread_count = cpu_count();
    scanner_t scanner = {{claim_group, read_group},
                         delta_walk_open(self->path, self->version, err),
                         .claimed = ARENA_NEW(session->arena, place_t, thread_count)};
    if (!scanner.walk)
        return false;
    const delta_head_t *head = delta_walk_head(scanner.walk);
    if (head->schema && type_equal(head->schema, base->schema))
        scanner.layout = delta_layout_new(session->arena, self->path, head, is_needed,
                                          session->settings.zone, err);
    else
        err_write(err, ERR_TRANSIENT, "%s was replaced during the query; run it again", self->path);
    bool ok = scanner.layout && flow_run(&scanner.base, consumer, session->now_us, err);
    release(&scanner.next);
    for (uint32_t i = 0; i < thread_count; i++)
        release(&scanner.claimed[i]);
    delta_walk_destroy(&scanner.walk);
    return ok;
}

const relation_t *relation_scan(const session_t *session, const char *path, int64_t version,
                                err_t *err)
{
    char *absolute = realpath(path, NULL);
    if (!absolute) {
        err_write(err, ERR_CONFIG, "[TABLE_OR_VIEW_NOT_FOUND] there is no Delta table at %s: %s",
                  path, strerror(errno));
        return NULL;
    }
    path = arena_strdup(session->arena, absolute);
    free(absolute);
    delta_head_t head;
    delta_segment_t segment;
    scan_t *self = NULL;
    bool is_loaded = delta_head_load(&head, path, version, session->arena, &segment, err);
    if (is_loaded && head.version < 0) {
        err_write(err, ERR_CONFIG, "[TABLE_OR_VIEW_NOT_FOUND] there is no Delta table at %s", path);
    } else if (is_loaded) {
        self = ARENA_NEW(session->arena, scan_t, 1);
        *self = (scan_t){{run_scan, session, .schema = type_copy(session->arena, head.schema)},
                         path,
                         head.version};
    }
    delta_head_free(&head);
    return (const relation_t *)self;
}
