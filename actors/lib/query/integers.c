// query/integers.c: widens columns to int64_t, and narrows them again.
#include "query/integers.h"

bool integers_can_hold(const type_t *type)
{
    size_t width = type_width(type);
    return type->kind == TYPE_BOOLEAN || (width > 0 && width <= sizeof(int64_t) &&
                                          type->kind != TYPE_FLOAT && type->kind != TYPE_DOUBLE);
}

const int64_t *integers_from_column(arena_t *arena, const column_t *column)
{
    column_t flat = column_flatten(arena, column);
    if (type_width(flat.type) == sizeof(int64_t))
        return flat.values;
    int64_t *wide = arena_alloc(arena, flat.length * sizeof *wide);
#define WIDEN(type)                                                                                \
    case sizeof(type):                                                                             \
        for (uint32_t i = 0; i < flat.length; i++)                                                 \
            wide[i] = (int64_t)((const type *)flat.values)[i];                                     \
        break
    switch (type_width(flat.type)) {
        WIDEN(int8_t);
        WIDEN(int16_t);
        WIDEN(int32_t);
    default:
        for (uint32_t i = 0; i < flat.length; i++)
            wide[i] = bits_get(flat.values, i);
    }
#undef WIDEN
    return wide;
}

column_t integers_to_column(arena_t *arena, const type_t *type, const int64_t *values,
                            uint32_t count)
{
    size_t width = type_width(type);
    if (width == sizeof(int64_t))
        return (column_t){.type = type, .length = count, .values = values};
    void *narrow = arena_zeroed(arena, width > 0 ? count * width : bits_bytes(count));
#define NARROW(type)                                                                               \
    case sizeof(type):                                                                             \
        for (uint32_t i = 0; i < count; i++)                                                       \
            ((type *)narrow)[i] = (type)values[i];                                                 \
        break
    switch (width) {
        NARROW(int8_t);
        NARROW(int16_t);
        NARROW(int32_t);
    default:
        for (uint32_t i = 0; i < count; i++) {
            if (values[i])
                bits_set(narrow, i);
        }
    }
#undef NARROW
    return (column_t){.type = type, .length = count, .values = narrow};
}
