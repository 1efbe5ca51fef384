// source/file/sample.c: reads a folder's first rows, for a preview.
#include "source/file/sample.h"
#include "base/log.h"
#include "source/file/backlog.h"
#include "source/file/piece.h"

#define SAMPLE_BYTES (256 * KIB)

typedef struct {
    piece_reader_t *reader;
    sample_fn *on_rows;
    void *context;
    bool wants_more;
} sampler_t;

// As in a run, a file that cannot be read is passed over with a warning.
static bool take_failure(err_t *failure, err_t *err)
{
    *err = *failure;
    free(failure);
    if (err->kind != ERR_DATA && err->kind != ERR_DENIED)
        return false;
    log_warn("SKIPPED_CORRUPTED %s", err->text);
    return true;
}

static bool sample_file(sampler_t *self, const backlog_file_t *file, err_t *err)
{
    int64_t size = file->info.size_bytes;
    for (file_mark_t read = {0}; self->wants_more && read.offset < size;) {
        piece_t piece = {.path = file->path,
                         .limit = size,
                         .modified_ms = file->info.modified_ns / 1000000,
                         .from = read.offset,
                         .to = MIN_OF(read.offset + (int64_t)SAMPLE_BYTES, size),
                         .is_exact = true,
                         .expected = read};
        traced_t rows = piece_reader_read(self->reader, &piece, 1, true,
                                          (plan_hidden_t){.metadata = true, .origin = true});
        if (piece.outcome == PIECE_FAILED)
            return take_failure(piece.failure, err);
        if (rows.columns.length > 0)
            self->wants_more = self->on_rows(self->context, &rows);
        if (piece.end.offset <= read.offset)
            break;
        read = piece.end;
    }
    return true;
}

bool sample_files(const plan_t *plan, const plan_actor_t *spec, sample_fn *on_rows, void *context,
                  err_t *err)
{
    (void)plan;
    sampler_t self = {.reader = piece_reader_new(spec->location, format_find(spec->format),
                                                 spec->options, spec->input_schema, err),
                      .on_rows = on_rows,
                      .context = context,
                      .wants_more = true};
    backlog_t backlog = {0};
    bool ok =
        self.reader && backlog_fill(&backlog, &(backlog_rules_t){.folder = spec->location}, err);
    for (size_t i = 0; ok && self.wants_more && i < backlog.count; i++)
        ok = sample_file(&self, &backlog.files[i], err);
    backlog_free(&backlog);
    piece_reader_destroy(&self.reader);
    return ok;
}
