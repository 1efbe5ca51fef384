// delta/restore.c: tells which version a RESTORE by Spark or delta-rs went back to.
#include "column/text.h"
#include "delta/commit.h"
#include "delta/walk.h"

bool delta_info_is_restore(const json_t *commit_info)
{
    const char *operation = document_text(commit_info, "operation");
    return operation && strcmp(operation, "RESTORE") == 0;
}

static bool parse_member(const json_t *object, const char *key, type_kind_t kind, int64_t *value)
{
    const char *text = document_text(object, key);
    scalar_t parsed;
    if (!text || !text_parse(type_simple(kind), (span_t){text, strlen(text)}, NULL, &parsed))
        return false;
    *value = parsed.integer;
    return true;
}

// A number, bare or in a string; or -1.
static int64_t read_number(const json_t *object, const char *key)
{
    int64_t number = document_integer(object, key);
    bool ok = json_is_integer(json_object_get(object, key)) ||
              parse_member(object, key, TYPE_LONG, &number);
    return ok && number >= 0 ? number : -1;
}

static bool read_commit_time(delta_table_t *self, int64_t version, int64_t *time_ms)
{
    err_t ignored;
    store_info_t file;
    delta_path_t path = delta_entry_path(self->path, version);
    if (!store_stat(path.text, &file, &ignored))
        return false;
    json_t *info = delta_table_commit_info(self, version, &ignored);
    int64_t inside_ms = document_integer(info, "inCommitTimestamp");
    *time_ms = inside_ms > 0 ? inside_ms : file.modified_ns / 1000000;
    json_decref(info);
    return true;
}

// The newest version, not after `newest`, that was there at that time; or -1.
static int64_t version_at(delta_table_t *self, int64_t newest, int64_t moment_ms)
{
    int64_t time_ms;
    for (int64_t version = newest; version >= 0 && read_commit_time(self, version, &time_ms);
         version--) {
        if (time_ms <= moment_ms)
            return version;
    }
    return -1;
}

// Whether the version has as many files and bytes as Spark says that its RESTORE left.
static bool matches_metrics(delta_table_t *self, int64_t version, const json_t *metrics)
{
    err_t ignored;
    arena_t arena = {0};
    delta_segment_t segment;
    uint64_t files = 0, bytes = 0;
    bool ok = delta_segment_find(&arena, self->path, version, version, &segment, &ignored);
    delta_walk_t *walk = ok ? delta_walk_new(&segment, CLOCK_NEVER) : NULL;
    for (column_t rows; ok && (ok = delta_walk_next(walk, &rows, &ignored)) && rows.length > 0;) {
        const uint64_t *sizes = rows.children[DELTA_ADD].children[DELTA_FILE_SIZE].values;
        files += rows.length;
        for (uint32_t row = 0; row < rows.length; row++)
            bytes += sizes[row];
    }
    delta_walk_destroy(&walk);
    arena_free(&arena);
    return ok && (int64_t)files == read_number(metrics, "numOfFilesAfterRestore") &&
           (int64_t)bytes == read_number(metrics, "tableSizeAfterRestore");
}

// Spark writes the time in its own zone and does not say which. Each offset in use is tried, and
// counts only if the version that it gives is the one that the metrics describe.
static int64_t version_at_local_time(delta_table_t *self, int64_t newest, int64_t local_ms,
                                     const json_t *metrics)
{
    enum { HOUR_MS = 3600000, STEP_MS = HOUR_MS / 4 };
    int64_t tried = -1, found = -1;
    for (int64_t offset_ms = -12 * HOUR_MS; offset_ms <= 14 * HOUR_MS; offset_ms += STEP_MS) {
        int64_t version = version_at(self, tried < 0 ? newest : tried, local_ms - offset_ms);
        if (version < 0)
            break;
        // Of versions that look alike, the oldest is given: it claims the fewest commits.
        if (version != tried && version < newest && matches_metrics(self, version, metrics))
            found = version;
        tried = version;
    }
    return found;
}

int64_t delta_table_restored_to(delta_table_t *self, const json_t *commit_info)
{
    if (!delta_info_is_restore(commit_info))
        return -1;
    const json_t *parameters = json_object_get(commit_info, "operationParameters");
    int64_t version = read_number(parameters, "version");
    if (version >= 0)
        return version;
    int64_t newest = read_number(commit_info, "readVersion");
    int64_t moment_ms = read_number(parameters, "datetime"), local_us;
    if (moment_ms >= 0)
        return version_at(self, newest, moment_ms);
    if (!parse_member(parameters, "timestamp", TYPE_TIMESTAMP, &local_us))
        return -1;
    return version_at_local_time(self, newest, local_us / 1000,
                                 json_object_get(commit_info, "operationMetrics"));
}
