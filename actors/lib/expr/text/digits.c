// expr/text/digits.c: a number as decimal digits, for the functions that lay numbers out.
#include "expr/text/digits.h"
#include "column/text.h"

#include <math.h>
#include <stdio.h>

// Enough of a double's exact digits to tell it from any other number of 17 digits.
enum { EXACT_DIGITS = 60 };

static void drop_trailing_zeros(digits_t *self)
{
    while (self->count > 0 && self->digits[self->count - 1] == '0')
        self->count--;
    if (self->count == 0)
        self->point = 0;
}

static digits_t parse(const char *text)
{
    digits_t self = {.is_negative = *text == '-'};
    bool is_fraction = false;
    for (text += self.is_negative; *text && *text != 'E'; text++) {
        if (*text == '.') {
            is_fraction = true;
        } else if (*text == '0' && self.count == 0) {
            self.point -= is_fraction;
        } else {
            self.digits[self.count++] = *text;
            self.point += !is_fraction;
        }
    }
    if (*text == 'E')
        self.point += (int)strtol(text + 1, NULL, 10);
    drop_trailing_zeros(&self);
    return self;
}

static int find_excess(const digits_t *self, double value)
{
    char exact[EXACT_DIGITS + 16];
    snprintf(exact, sizeof exact, "%.*e", EXACT_DIGITS, fabs(value));
    exact[1] = exact[0];
    const char *last = exact + self->count;
    if (*last < '5')
        return 1;
    return *last == '5' && last[1 + strspn(last + 1, "0")] == 'e' ? 0 : -1;
}

digits_t digits_of(const type_t *type, scalar_t value, buffer_t *scratch)
{
    bool is_real = type->kind == TYPE_FLOAT || type->kind == TYPE_DOUBLE;
    size_t start = scratch->size;
    text_print(is_real ? type_simple(TYPE_DOUBLE) : type, value, NULL, scratch);
    digits_t self = parse(buffer_text(scratch) + start);
    scratch->size = start;
    if (is_real && self.count > 0 && self.digits[self.count - 1] == '5')
        self.excess = find_excess(&self, value.real);
    return self;
}

static bool rounds_up(const digits_t *self, int kept, digits_rounding_t rounding)
{
    bool is_tie = self->digits[kept] == '5' && kept + 1 == self->count;
    if (!is_tie || rounding == DIGITS_HALF_UP)
        return self->digits[kept] >= '5';
    return self->excess ? self->excess < 0 : kept > 0 && self->digits[kept - 1] % 2;
}

void digits_round(digits_t *self, int places, digits_rounding_t rounding)
{
    int kept = self->point + places;
    if (kept >= self->count)
        return;
    bool is_up = kept >= 0 && rounds_up(self, kept, rounding);
    self->count = MAX_OF(kept, 0);
    if (!is_up) {
        drop_trailing_zeros(self);
        return;
    }
    while (self->count > 0 && self->digits[self->count - 1] == '9')
        self->count--;
    if (self->count == 0) {
        self->digits[self->count++] = '0';
        self->point++;
    }
    self->digits[self->count - 1]++;
}

void digits_append_whole(const digits_t *self, int count_min, int group_size, buffer_t *out)
{
    for (int power = MAX_OF(self->point, count_min) - 1; power >= 0; power--) {
        buffer_append_byte(out, digits_at(self, power));
        if (group_size > 0 && power > 0 && power % group_size == 0)
            buffer_append_byte(out, ',');
    }
}

void digits_append_fraction(const digits_t *self, int count, buffer_t *out)
{
    for (int place = 1; place <= count; place++)
        buffer_append_byte(out, digits_at(self, -place));
}
