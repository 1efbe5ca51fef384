// base/suggest.c: the edit distance between names.
#include "base/suggest.h"

#include <ctype.h>
#include <string.h>

// Longer words get no suggestion.
enum { WORD_BYTES_MAX = 80 };

static bool same(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

// Counts insertions, deletions, replacements and swaps of neighbours.
static size_t edit_distance(const char *a, size_t a_size, const char *b, size_t b_size)
{
    uint8_t cost[WORD_BYTES_MAX + 1][WORD_BYTES_MAX + 1];
    for (size_t i = 0; i <= a_size; i++) {
        for (size_t j = 0; j <= b_size; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = (uint8_t)(i + j);
                continue;
            }
            int least = MIN_OF(cost[i - 1][j], cost[i][j - 1]) + 1;
            least = MIN_OF(least, cost[i - 1][j - 1] + !same(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1]))
                least = MIN_OF(least, cost[i - 2][j - 2] + 1);
            cost[i][j] = (uint8_t)least;
        }
    }
    return cost[a_size][b_size];
}

void suggest_offer(suggest_t *self, const char *name)
{
    size_t word_size = strlen(self->word), name_size = strlen(name);
    if (word_size > WORD_BYTES_MAX || name_size > WORD_BYTES_MAX)
        return;
    size_t distance = edit_distance(self->word, word_size, name, name_size);
    bool is_typo = distance <= (MAX_OF(word_size, name_size) + 1) / 3;
    bool is_part = word_size >= 4 && strcasestr(name, self->word);
    if ((is_typo || is_part) && (!self->best || distance < self->distance)) {
        self->best = name;
        self->distance = distance;
    }
}
