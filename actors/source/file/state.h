// source/file/state.h: how far each file has been read, as stored in the checkpoint.
#pragma once
#include "runtime/checkpoint.h"
#include "store/store.h"

typedef enum {
    FILE_SOUND,
    FILE_CORRUPTED, // cannot be read on; tried again when it or the options change
    FILE_MODIFIED,  // no longer starts with what was read of it
    FILE_SKIPPED,   // by `weir skip`; looked at again only when it changes
} file_verdict_t;

// Hashes of the bytes before an offset; all 0 at the start of a file. See source/file/window.h.
typedef struct {
    int64_t offset;
    uint64_t fingerprint;
    uint64_t digest;
} file_mark_t;

// A zeroed state is that of a file never seen.
typedef struct {
    store_info_t seen; // as it was listed when last read
    file_mark_t read;  // every record before this has been sent
    bool is_closed;    // its last line was read with no newline, so nothing can follow
    file_verdict_t verdict;
    uint64_t options_hash; // of the options under which it was found corrupted
} file_state_t;

// `path` is relative to the source's folder. `scratch` saves an allocation per file.
MUST_USE bool file_state_load(checkpoint_t *checkpoint, const char *path, buffer_t *scratch,
                              file_state_t *state, err_t *err);
void file_state_store(const file_state_t *self, const char *path, buffer_t *scratch,
                      changes_t *changes);

bool file_state_equal(const file_state_t *self, const file_state_t *other);

static inline bool file_has_changed(const file_state_t *self, store_info_t info)
{
    return self->seen.size_bytes != info.size_bytes || self->seen.modified_ns != info.modified_ns;
}
