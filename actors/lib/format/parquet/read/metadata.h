// format/parquet/read/metadata.h: the parts of the footer and of page headers that a reader needs.
//
// No number here is negative, unless -1 stands for an absent one. Nothing else has been checked,
// and an enum may hold a value that has no name.
#pragma once
#include "base/buffer.h"
#include "base/err.h"
#include "format/parquet/read/input.h"
#include "format/parquet/spec.h"

// One node of the schema, which the footer lists depth first.
typedef struct {
    span_t name;
    int32_t physical; // a parquet_type_t, or -1
    int32_t length_bytes;
    int32_t child_count;
    int64_t field_id;
    parquet_repetition_t repetition;
    parquet_converted_t converted;
    // An old converted type is translated into the members below.
    parquet_logical_t logical;
    int32_t precision, scale;
    int32_t bit_width;
    bool is_signed;
    bool is_utc;
    parquet_unit_t unit;
} metadata_element_t;

typedef struct {
    int64_t offset, size_bytes;
    int64_t value_count; // nulls and empty lists count too
    int32_t physical;
    parquet_codec_t codec;
} metadata_chunk_t;

typedef struct {
    int64_t row_count;
    size_t first_chunk, chunk_count;
} metadata_group_t;

// Whether Spark wrote early dates and times in the Julian calendar.
typedef struct {
    bool dates; // and INT64 timestamps
    bool int96;
} metadata_julian_t;

typedef struct {
    buffer_t elements; // of metadata_element_t
    buffer_t groups;   // of metadata_group_t
    buffer_t chunks;   // of metadata_chunk_t, group after group
    metadata_julian_t julian;
} metadata_t;

// Fills a zeroed `self`, which must be freed even after a failure. Names borrow from the input.
MUST_USE bool metadata_parse(metadata_t *self, input_t *in, err_t *err);
void metadata_free(metadata_t *self);

typedef struct {
    parquet_page_type_t type;
    int32_t size_bytes, stored_bytes; // before and after compression
    int32_t value_count;
    parquet_encoding_t encoding;
    parquet_encoding_t repetition_encoding, definition_encoding; // of version 1
    int32_t repetition_bytes, definition_bytes;                  // of version 2
    bool is_compressed;
    bool has_checksum;
    uint32_t checksum;
} metadata_page_t;

// Fails the input if the header is malformed.
metadata_page_t metadata_parse_page(input_t *in);
