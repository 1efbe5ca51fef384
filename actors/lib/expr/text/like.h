// expr/text/like.h: matches the patterns of SQL's LIKE.
#pragma once
#include "base/buffer.h"

// A zeroed value is ready for like_compile, which may be called again and again.
typedef struct {
    buffer_t bytes;  // of the pieces
    buffer_t pieces; // the parts of the pattern between its % signs
} like_t;

// Returns NULL, or Spark's error class if `escape` comes before anything but %, _ or itself.
MUST_USE const char *like_compile(like_t *self, span_t pattern, int32_t escape);
void like_free(like_t *self);

// Takes at most the product of the two lengths, and linear time if the pattern has no _.
bool like_matches(const like_t *self, span_t text);
