// expr/functions/string_similar.c: measures how alike strings look and sound.
#include "expr/text/arguments.h"
#include "expr/text/chars.h"

// The pairs of characters that one edit distance may compare.
static const int64_t LEVENSHTEIN_PAIRS_MAX = 1000 * 1000 * 1000;

typedef struct {
    int32_t character;
    int32_t cost; // of making the text up to this character from what was read of the other
} cell_t;

// Exact if it is at most `band`: no path that cheap strays further from the diagonal.
static int32_t edit_distance(span_t text, span_t other, int64_t band, buffer_t *scratch)
{
    int32_t count = 0;
    *BUFFER_PUSH(scratch, cell_t) = (cell_t){0};
    for (size_t at = 0; at < text.size;)
        *BUFFER_PUSH(scratch, cell_t) = (cell_t){chars_next(text, &at), ++count};
    cell_t *cells = BUFFER_ITEMS(scratch, cell_t);
    int32_t read = 0;
    for (size_t at = 0; at < other.size;) {
        int32_t character = chars_next(other, &at);
        read++;
        int64_t first = MAX_OF(read - band, 1), last = MIN_OF(read + band, count);
        int32_t diagonal = cells[first - 1].cost;
        cells[first - 1].cost = read;
        for (cell_t *cell = cells + first; cell <= cells + last; cell++) {
            int32_t replacing = diagonal + (cell->character != character);
            diagonal = cell->cost;
            cell->cost = MIN_OF(replacing, MIN_OF(diagonal, cell[-1].cost) + 1);
        }
    }
    return cells[count].cost;
}

KERNEL(int32_t, levenshtein)
{
    span_t left = call_bytes(call, 0, row), right = call_bytes(call, 1, row);
    int64_t left_count = (int64_t)chars_count(left), right_count = (int64_t)chars_count(right);
    int64_t band = call->count > 2 ? call_int(call, 2, row) : INT32_MAX;
    if (labs(left_count - right_count) > band)
        return -1;
    if (right_count * MIN_OF(left_count, 2 * band + 1) > LEVENSHTEIN_PAIRS_MAX)
        return call_fail(call, row, "INVALID_PARAMETER_VALUE.LENGTH",
                         "the strings are too long to compare; cut them, or give a threshold");
    int32_t distance = edit_distance(left, right, band, arguments_scratch(call));
    return distance <= band ? distance : -1;
}

// H and W, which neither count nor keep two like sounds apart, have a dash.
static char sound_of(char byte)
{
    return chars_is_ascii_letter(byte) ? "0123012-02245501262301-202"[(byte | 0x20) - 'a'] : '0';
}

KERNEL_BYTES(soundex)
{
    span_t text = call_bytes(call, 0, row);
    if (text.size == 0 || !chars_is_ascii_letter(*text.data)) {
        chars_append_span(out, text);
        return;
    }
    char code[] = {(char)(*text.data & ~0x20), '0', '0', '0'}, previous = sound_of(*text.data);
    for (size_t at = 1, size = 1; at < text.size && size < sizeof code; at++) {
        char sound = sound_of(text.data[at]);
        if (sound == '-')
            continue;
        if (sound != '0' && sound != previous)
            code[size++] = sound;
        previous = sound;
    }
    buffer_append(out, code, sizeof code);
}

const function_t functions_string_similar[] = {
    {"levenshtein", "str STRING, other STRING, threshold INT? -> INT",
     "The edits that turn str into other; -1 if they are more than threshold.",
     .kernel = levenshtein},
    {"soundex", "str STRING -> STRING", "The Soundex code of an English name.", .kernel = soundex},
    {0},
};
