"""The functions on structs, arrays and maps give what Spark gives."""

import pytest

from support import generators as g

SMALL = g.INT.between(-3, 6)
WORD = g.STRING.of("", "a", "b", "ab", "é", "a long word that fills more than one vector")
# Spark prints 0.0 for -0.0 once it has hashed it, where weir keeps the sign.
REAL = g.DOUBLE.of(0.0, 1.5, -2.0, float("nan"), float("inf"))
ELEMENTS = {
    "int": SMALL,
    "string": WORD,
    "double": REAL,
    "boolean": g.BOOLEAN,
    "decimal": g.decimal(20, 2),
    "struct": g.struct_of(p=SMALL.between(0, 1), q=WORD.of("a", "b")),
    "array": g.array(SMALL.between(0, 1), 2),
}


def lines(text):
    return [line.strip() for line in text.strip().splitlines()]


@pytest.mark.parametrize("kind", ELEMENTS)
def test_array_functions_match_spark(oracle, kind):
    element = ELEMENTS[kind]
    columns = {"a": g.array(element, 7), "b": g.array(element), "x": element, "n": SMALL}
    calls = """
        array(x, NULL, x)
        array_repeat(x, n)
        size(a)
        cardinality(a) + array_size(b)
        element_at(a, n)
        try_element_at(a, n - 2)
        get(a, n)
        array_contains(a, x)
        array_position(a, x)
        array_remove(a, x)
        array_distinct(a)
        array_compact(a)
        array_append(a, x)
        array_prepend(a, x)
        array_insert(a, n, x)
        array_insert(b, n * 2 - 5, NULL)
        array_union(a, b)
        array_intersect(a, b)
        array_except(a, b)
        arrays_overlap(a, b)
        arrays_zip(a, b, array(n))
        array_min(a)
        array_max(a)
        sort_array(a)
        sort_array(a, false)
        array_sort(a)
        slice(a, n, 2)
        slice(a, -2, n)
        flatten(array(a, b))
        concat(a, b, array(x))
        reverse(a)
        map_from_arrays(array_distinct(array_compact(a)), array_distinct(array_compact(a)))
        transform(a, (e, i) -> struct(e AS e, i + n AS i, x))
        filter(a, (e, i) -> e > x OR i = n)
        exists(a, e -> e = x)
        forall(a, e -> e <= x)
        aggregate(a, x, (best, e) -> if(e > best, e, best))
        reduce(a, b, (seen, e) -> array_prepend(seen, e), seen -> slice(seen, 1, 3))
        zip_with(a, b, (l, r) -> coalesce(l, r, x))
        array_sort(a, (l, r) -> CASE WHEN l <=> r THEN 0 WHEN l > r OR r IS NULL THEN -1 ELSE 1 END)
        """
    oracle.check(columns, lines(calls))


# A bad key spoils the rows after it in Spark, so such keys are tried only among the odd calls.
@pytest.mark.parametrize("kind", ["int", "string", "struct"])
def test_map_functions_match_spark(oracle, kind):
    key = ELEMENTS[kind]
    columns = {"m": g.map_of(key, SMALL), "o": g.map_of(key, SMALL, 1), "k": key, "j": key}
    calls = """
        if(k != j, map(k, 1, j, 2.5), NULL)
        size(m)
        map_keys(m)
        map_values(m)
        map_entries(m)
        map_from_entries(map_entries(m))
        map_from_entries(array(struct(k, m), if(j != k, struct(j AS k, o AS m), NULL)))
        map_concat(m, map_filter(o, (key, v) -> NOT map_contains_key(m, key)))
        map_contains_key(m, k)
        element_at(m, k)
        try_element_at(m, k)
        transform_keys(m, (key, v) -> struct(key, v))
        transform_values(m, (key, v) -> array(key, k))
        map_filter(m, (key, v) -> v > 1 OR key = k)
        """
    oracle.check(columns, lines(calls))


def test_structs_text_and_nested_lambdas_match_spark(oracle):
    columns = {
        "s": g.struct_of(p=SMALL, q=WORD),
        "a": g.array(SMALL),
        "aa": g.array(g.array(SMALL)),
        "w": g.array(WORD),
        "x": WORD,
        "t": g.STRING.of("", "a:1,b:2", "a,b:,c:1:2", "k=v;l=w", "a,", "é:ü"),
    }
    calls = """
        struct(x, s.p, a[0], 1, x AS y)
        struct(*)
        struct(s.*, x)
        named_struct('l', x, 'r', s)
        arrays_zip(a, w)
        array_join(w, x)
        array_join(w, ', ', x)
        array_join(a, '-')
        str_to_map(t)
        str_to_map(t, ';', '=')
        str_to_map(t, '[,;]', '[:=]')
        flatten(aa)
        transform(aa, inner -> transform(inner, e -> e + size(inner) + s.p))
        transform(aa, inner -> aggregate(inner, 0, (sum, e) -> sum + coalesce(e, size(a))))
        aggregate(aa, 0, (sum, inner) -> sum + aggregate(inner, 0, (n, e) -> n + 1))
        aggregate(w, '', (text, e) -> concat_ws(x, text, e), text -> length(text))
        transform(a, (e, i) -> a[size(a) - 1 - i] + element_at(a, i + 1))
        transform(a, e -> struct(array_contains(a, e + 1), slice(a, 1, abs(e)), get(aa, e)))
        transform(a, e -> 6 DIV e)
        exists(a, e -> 6 DIV e > 1)
        forall(a, e -> 6 DIV e > 1)
        array_sort(a, (l, r) -> l - r)
        array_sort(array_compact(w), (l, r) -> length(l) - length(r))
        array_union(a, array(1L))
        array_contains(a, 1.0)
        array_append(a, 3000000000)
        """
    oracle.check(columns, lines(calls))


@pytest.mark.parametrize("zone", ["UTC", "America/New_York"])
def test_sequences_match_spark(oracle, zone):
    start = g.micros("2024-03-08T05:00")
    columns = {
        "i": SMALL,
        "j": SMALL,
        "n": SMALL,
        "d": g.DATE.between(19750, 19900),
        "e": g.DATE.between(19750, 19900),
        "t": g.TIMESTAMP.between(start, start + 5 * g.DAY_US),
        "u": g.TIMESTAMP.between(start, start + 70 * g.DAY_US),
    }
    calls = """
        sequence(i, j)
        sequence(i, j, n)
        sequence(CAST(i AS TINYINT), 127Y, 50Y)
        sequence(9223372036854775800 + i, 9223372036854775807, 3)
        sequence(d, e)
        sequence(d, e, INTERVAL 1 MONTH)
        sequence(d, e, INTERVAL -7 DAYS)
        sequence(d, e, INTERVAL 1 HOUR)
        sequence(t, u)
        sequence(t, u, INTERVAL 11 HOURS)
        sequence(t, u, INTERVAL 36 HOURS)
        sequence(u, t, INTERVAL -1 MONTH)
        sequence(CAST(t AS TIMESTAMP_NTZ), CAST(u AS TIMESTAMP_NTZ), INTERVAL 2 DAYS)
        """
    oracle.check(columns, lines(calls), zone=zone, rows=60)


def test_odd_and_wrong_calls_match_spark(oracle):
    calls = """
        array()
        array(1, '2')
        array(1, array(1))
        map()
        map(1)
        map(NULL, 1)
        map(map(1, 1), 1)
        map(1, 1, 1, 2)
        map_concat()
        map_concat(map(1, 2), map(1L, 3))
        map_from_arrays(array(1), array(1, 2))
        map_from_arrays(array(1, NULL), array(1, 2))
        map_from_entries(array((1, 2), (1, 3)))
        transform_keys(map(1, 0, 2, 0), (k, v) -> v)
        str_to_map('a:1,a:2')
        struct()
        named_struct('a')
        named_struct(1, 1)
        size(NULL)
        size(1)
        array_size(map(1, 1))
        array_repeat(NULL, 2)
        array_append(array(), 1)
        array_append(array('a'), 2)
        array_contains(array(1), '1')
        array_contains(array(1), NULL)
        array_position(array(1), NULL)
        array_union(array(1), array('2'))
        array_union(array(), array(1))
        array_distinct(array(map(1, 1)))
        arrays_zip()
        element_at(array(1), 1L)
        element_at(map(1, 2), 1L)
        element_at(map('1', 2), 1)
        flatten(array(1))
        sort_array(array(map(1, 1)))
        sequence(1, 3000000000)
        sequence(1.0, 3.0)
        str_to_map('a', ',', NULL)
        aggregate(array(1L), 0, (a, b) -> a + b)
        transform(array(1), (a, b, c) -> a)
        transform(array(), x -> x)
        filter(array(1), x -> 1)
        """
    oracle.check({"n": SMALL}, lines(calls), rows=4)
