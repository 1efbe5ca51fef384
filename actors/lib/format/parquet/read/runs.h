// format/parquet/read/runs.h: expands Parquet's packed integers.
//
// Each call decodes `count` values, and may write up to SLACK_BYTES past them. Malformed input
// fails the input and gives false.
#pragma once
#include "format/parquet/read/input.h"

// One bit to a byte.
MUST_USE bool runs_read_bits(input_t *in, uint8_t *out, size_t count);

// The hybrid of repeated and bit-packed runs. A repeated value may exceed `bit_width`.
MUST_USE bool runs_read_levels(input_t *in, unsigned bit_width, uint8_t *out, size_t count);
MUST_USE bool runs_read_indices(input_t *in, unsigned bit_width, uint32_t *out, size_t count);

// DELTA_BINARY_PACKED, into values of 4 or 8 bytes. Leaves the input just past them.
MUST_USE bool runs_read_deltas(input_t *in, size_t value_bytes, void *out, size_t count);
