// format/csv/locale.c: the decimal and group marks of the common languages.
#include "format/csv/locale.h"

#include "column/cursor.h"

#include <ctype.h>
#include <stdio.h>

#define SPACES " ", "\u00A0", "\u202F"

static const char *const commas[] = {",", SPACES, NULL};
static const char *const points[] = {".", SPACES, NULL};
static const char *const apostrophes[] = {"'", "\u2019", SPACES, NULL};

// Tags are in lower case, between spaces.
static const struct {
    const char *tags;
    csv_locale_t locale;
} locales[] = {
    {" bn cy en fil ga he hi ja ko ms mt sw ta te th ur zh "
     "es-do es-gt es-hn es-mx es-ni es-pa es-pe es-pr es-sv es-us ",
     {'.', commas}},
    {" af az be bg bs ca cs da de el es et eu fi fr gl hr hu hy id is it ka kk lt lv mk nb nl nn "
     "no pl pt ro ru sk sl sq sr sv tr uk uz vi en-za ",
     {',', points}},
    {" de-ch de-li it-ch ", {'.', apostrophes}},
};

static bool find_tag(const char *tag, size_t size, csv_locale_t *locale)
{
    char key[16];
    (void)snprintf(key, sizeof key, " %.*s ", (int)size, tag);
    for (char *at = key; *at; at++)
        *at = (char)(*at == '_' ? '-' : tolower((uint8_t)*at));
    for (size_t i = 0; i < COUNT_OF(locales); i++) {
        if (strstr(locales[i].tags, key)) {
            *locale = locales[i].locale;
            return true;
        }
    }
    return false;
}

bool csv_locale_find(const char *tag, csv_locale_t *locale, err_t *err)
{
    *locale = (csv_locale_t){.decimal_mark = '.'};
    if (!tag || find_tag(tag, strcspn(tag, "."), locale) ||
        find_tag(tag, strcspn(tag, "-_"), locale))
        return true;
    err_set(err, ERR_CONFIG, "locale: '%s' is not known", tag);
    return err_hint(err, "write en-US for 1,234.5, de-DE for 1.234,5 or de-CH for 1'234.5");
}

// Takes a group mark only if a digit follows it.
static bool take_group_mark(const csv_locale_t *self, span_t *number)
{
    for (const char *const *mark = self->group_marks; *mark; mark++) {
        span_t rest = *number;
        if (rest.size > 0 && *rest.data == **mark &&
            cursor_take_word(&rest, *mark, strlen(*mark)) && cursor_count_digits(rest) > 0) {
            *number = rest;
            return true;
        }
    }
    return false;
}

static size_t move_digits(span_t *number, buffer_t *out)
{
    size_t count = cursor_count_digits(*number);
    buffer_append(out, number->data, count);
    cursor_skip(number, count);
    return count;
}

bool csv_locale_respell(const csv_locale_t *self, span_t number, buffer_t *out)
{
    int sign = cursor_take_sign(&number);
    if (sign != 0)
        buffer_append_byte(out, sign < 0 ? '-' : '+');

    // Groups are strict, so that 1.5 is never read as 15. India has pairs before the last three.
    bool may_group = number.size > 0 && *number.data != '0';
    size_t count = move_digits(&number, out);
    if (may_group && count >= 1 && count <= 3 && take_group_mark(self, &number)) {
        do {
            count = move_digits(&number, out);
        } while ((count == 2 || count == 3) && take_group_mark(self, &number));
        if (count != 3)
            return false;
    }
    if (cursor_take(&number, self->decimal_mark))
        buffer_append_byte(out, '.');
    buffer_append(out, number.data, number.size);
    return !memchr(number.data, '.', number.size);
}
