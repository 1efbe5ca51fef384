// format/csv/index.h: finds the marks of many records at once, 64 bytes at a time.
//
// It knows only RFC 4180's quoting and a separator of one byte. It stops where the text departs
// from that, and leaves that record to format/csv/record.h.
#pragma once
#include "format/csv/dialect.h"

typedef struct {
    buffer_t marks;  // uint32_t offsets of the separators and line breaks that are outside quotes
    buffer_t breaks; // uint32_t positions in `marks` of the line breaks
    bool has_quoted_breaks; // set if a record may have several lines
    bool has_escapes;       // set if a cell may need csv_unescape
} csv_index_t;

// Indexes `text` from `start`, where a record starts. Adds to `marks`, with start - 1 in front, and
// replaces `breaks`.
typedef void csv_indexer_t(csv_index_t *self, const csv_dialect_t *dialect, span_t text,
                           size_t start);

csv_indexer_t csv_index_portable, csv_index_avx2;
