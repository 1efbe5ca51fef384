"""What the collection and JSON functions promise besides agreeing with Spark."""

import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.oracle import ask_weir

STORE = json.dumps(
    {
        "Owner": "amy",
        "zip code": 94025,
        "a.b": {"none": None},
        "books": [{"price": 8.5}, {"isbn": "0-55"}],
        "baskets": [[1, 2], [3]],
    },
    indent=2,
)


@pytest.fixture
def evaluate(tmp_path):
    """Gives an expression's value, or its class of error, for each of the values of `x`."""

    def run(sql, values=(STORE,)):
        pq.write_table(pa.table({"x": list(values)}), tmp_path / "rows.parquet")
        [answer] = ask_weir(tmp_path / "rows.parquet", "UTC", [sql])
        return [v["error"] if isinstance(v, dict) else v for v in answer.get("values", [answer])]

    return run


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("x:owner", "amy"),
        ("x:['Owner']", "amy"),
        ("x:['owner']", None),
        ("x:`ZIP code`::int + 1", "94026"),
        ("x:['a.b']", '{"none":null}'),
        ("x:['a.b'].none", None),
        ("x:books[1].isbn", "0-55"),
        ("x:books[2]", None),
        ("x:books[*].isbn", '[null,"0-55"]'),
        ("x:baskets[*][0]", "[1,3]"),
        ("x:baskets[*][*]", "[1,2,3]"),
        ("x:owner[*]", None),
        ("get_json_object(x, '$.books[*].isbn')", '"0-55"'),
        ("json_array_length(x:books)", "2"),
        ("json_object_keys(x:books[0])", "[price]"),
        (
            'schema_of_json(\'[{"b": 1}, {"a": [], "b": 0.5}]\')',
            "ARRAY<STRUCT<a: ARRAY<STRING>, b: DOUBLE>>",
        ),
        ("from_json(x, 'books ARRAY<INT>, Owner STRING')", "{null, amy}"),
        (
            "from_json(x, 'Owner INT', map('MODE', 'failfast'))",
            "MALFORMED_RECORD_IN_PARSING.WITHOUT_SUGGESTION",
        ),
        ("from_json(x, 'a INT', map('allowComments', 'true'))", "UNSUPPORTED_FEATURE.JSON_OPTION"),
        ("from_json('{\"k\": 1, \"k\": 2}', 'MAP<STRING, INT>')", "{k -> 2}"),
        (r"""from_json('["\\ud800", [-0]]', 'ARRAY<STRING>')""", "[?, [0]]"),
        (
            "to_json(map(DATE '2024-02-29', array(0.00000012, NULL)))",
            '{"2024-02-29":[1.2E-7,null]}',
        ),
        ("array_repeat(x, 2000000000)", "RESULT_TOO_LARGE"),
        ("array_insert(array(x), -2147483648, x)", "RESULT_TOO_LARGE"),
        ("sequence(1, 2, -1)", "INVALID_PARAMETER_VALUE.STEP"),
        (
            "sequence(DATE '2024-01-31', DATE '2024-03-01', INTERVAL 1 MONTH)",
            "[2024-01-31, 2024-02-29]",
        ),
        ("str_to_map('a:1,b')", "{a -> 1, b -> null}"),
        ("exists(array(1, 0), e -> 1 DIV e = 1)", "true"),
    ],
)
def test_expression_gives_its_value(evaluate, sql, expected):
    assert evaluate(sql) == [expected]


def test_array_functions_agree_with_python(evaluate):
    rng = random.Random(1)
    arrays = [rng.choices(range(40), k=rng.choice([0, 1, 2, 7, 100])) for _ in range(50)]
    models = {
        "array_distinct(x)": lambda x: list(dict.fromkeys(x)),
        "array_except(x, array(1, 2))": lambda x: [e for e in dict.fromkeys(x) if e not in (1, 2)],
        "sort_array(x, false)": lambda x: sorted(x, reverse=True),
        "array_sort(x, (a, b) -> int(a % 5 - b % 5))": lambda x: sorted(x, key=lambda e: e % 5),
        "aggregate(x, slice(x, 1, 0), (seen, e) -> array_prepend(seen, e))": lambda x: x[::-1],
        "filter(x, (e, i) -> i % 2 = 0)": lambda x: x[::2],
        "zip_with(x, array(1), (a, b) -> coalesce(b, a))": lambda x: [1, *x[1:]],
        "flatten(array(x, reverse(x)))": lambda x: x + x[::-1],
        "from_json(to_json(x), 'ARRAY<INT>')": lambda x: x,
    }
    for sql, model in models.items():
        assert evaluate(sql, arrays) == [str(model(x)) for x in arrays], sql


def test_a_lambda_looks_into_a_long_outer_array_without_copying_it(evaluate):
    sql = "array_max(transform(x, (e, i) -> e + x[size(x) - 1 - i] + element_at(x, 1)))"
    assert evaluate(sql, [list(range(100_000))]) == ["99999"]


def test_damaged_json_is_null_or_read_but_never_an_error(evaluate):
    rng = random.Random(1)
    texts = [STORE[:size] for size in range(len(STORE))]
    for _ in range(500):
        at = rng.randrange(len(STORE))
        texts.append(STORE[:at] + rng.choice("\"'\\{}[],:\n0é") + STORE[at + rng.randrange(2) :])
    schema = "books ARRAY<MAP<STRING, DOUBLE>>, baskets ARRAY<ARRAY<INT>>, `a.b` STRING"
    sql = f"struct(x:baskets[*][*], get_json_object(x, '$'), from_json(x, '{schema}'))"
    values = evaluate(sql, texts)
    assert all(value.startswith("{") for value in values)
    assert set(values[1 : len(STORE)]) == {"{null, null, {null, null, null}}"}
