// column/utf8.h: checks and repairs UTF-8.
#pragma once
#include "base/buffer.h"

// Whether all of `text` is well formed.
typedef bool utf8_check_t(span_t text);

// The fastest of the two below that this processor runs. Ask once per object, not per call.
utf8_check_t *utf8_checker(void);
utf8_check_t utf8_check_portable, utf8_check_avx2;

// The offset of the first byte that belongs to no character, or the size if there is none.
size_t utf8_valid_size(span_t text);

// Appends `text`, with each byte that belongs to no character written as \xNN.
void utf8_repair(span_t text, buffer_t *out);

// The same, and so are the bytes of control characters, so that the text cannot drive a terminal.
void utf8_make_printable(span_t text, buffer_t *out);
