// source/kafka/offsets.h: an offset for each partition, as the JSON that Spark shows and stores:
//
//     {"orders": {"0": 23, "1": 7}}
#pragma once
#include "base/document.h"

enum { OFFSET_LATEST = -1, OFFSET_EARLIEST = -2, OFFSET_ABSENT = -3 };

// `self` may be NULL.
int64_t offsets_get(const json_t *self, const char *topic, int32_t partition);
void offsets_set(json_t *self, const char *topic, int32_t partition, int64_t offset);

// Whether a tree has that shape, with no number below `least`.
bool offsets_are_sound(const json_t *self, int64_t least);

typedef struct {
    const char *topic; // borrowed from the tree
    int32_t partition;
    int64_t offset;
    void *topics, *partitions;
} offsets_walk_t;

// Start with a zeroed walk. Offsets may be changed meanwhile, but none added or removed.
bool offsets_next(const json_t *self, offsets_walk_t *walk);
