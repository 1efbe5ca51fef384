// sink/delta/merge_job.h: merges one batch into a set of files, on as many threads as the sink has.
#pragma once
#include "delta/head.h"
#include "query/merge/match.h"
#include "sink/delta/merge_writer.h"

// What all the jobs of a sink share.
typedef struct {
    const char *table;
    const zone_t *zone;
    uint32_t threads;
    parquet_compression_t compression;
    size_t target_bytes;
} merge_site_t;

typedef struct {
    const merge_site_t *site;
    const char *folder; // of the new files, as in merge_writer_t
    const delta_head_t *head;
    const delta_shape_t *shape;
    const delta_shape_t *feed_shape; // NULL unless the change feed is on
    merge_match_t *match;
    const json_t *files; // an array of the adds that the batch may match
    size_t forced_count; // so many of the first are written again even if no row changes
} merge_job_t;

// Each array holds the bodies of add actions.
typedef struct {
    json_t *adds, *removes, *changes;
    merge_counts_t counts;
} merge_result_t;

// Blocks. Free the result even if this fails; it then lists the files that were left behind.
MUST_USE bool merge_job_run(const merge_job_t *job, merge_result_t *result, err_t *err);
void merge_result_free(merge_result_t *self);
