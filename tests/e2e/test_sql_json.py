"""The JSON functions give what Spark gives."""

import json
import random

import pytest

from support import generators as g

LEAVES = [
    *("null", "true", "false", "0", "-0.0", "7", "-12", "3000000000", "12345678901234567890"),
    *("1.5", "1.255", "1.10", "-2e3", "1e400", "NaN", '"NaN"', '"-Infinity"', '""', '"x"', '"7.0"'),
    *('"1,000.5"', r'"\u00e9\/\n\"\u001f"', '"é東😀"', "'single!'", '"YWJj"', '"2024-02-29"'),
    *('"2024-03-10T02:30:00"', '"2024-03-10 02:30:00.123456+01:00"', '"2024-13-01"'),
]


def random_json(rng, depth=3, shape=None):
    shape = shape or rng.choice(["leaf"] * 3 + ["array", "object"] * (depth > 0))
    comma = rng.choice([",", ",", ", ", ",\n  "])
    if shape == "leaf":
        return rng.choice(LEAVES)
    if shape == "array":
        inner = rng.choice([None, "object", "array"]) if depth > 0 else None
        items = [random_json(rng, depth - 1, inner) for _ in range(rng.randrange(4))]
        return f"[{comma.join(items)}]"
    keys = rng.sample(["a", "b", "A", "c d"], rng.randrange(5))
    return "{" + comma.join(f'"{key}":{random_json(rng, depth - 1)}' for key in keys) + "}"


BROKEN = [
    "",
    " \n",
    "null",
    "7",
    "nonsense",
    "{",
    '{"a":1',
    '{"a":1,}',
    '{"a":1} x',
]
DOCUMENT = g.STRING.drawn(
    lambda rng: random_json(rng, shape=rng.choice(["object", "object", "array"])), *BROKEN
)
SCALAR_TYPES = "BOOLEAN INT BIGINT FLOAT DOUBLE DECIMAL(8,2) STRING DATE TIMESTAMP".split()


@pytest.mark.parametrize("zone", ["UTC", "America/New_York"])
def test_from_json_converts_each_leaf_as_spark_does(oracle, zone):
    leaf = g.STRING.of(*(f'{{"a":{leaf}}}' for leaf in LEAVES))
    calls = [f"from_json(j, 'a {name}')" for name in [*SCALAR_TYPES, "TIMESTAMP_NTZ", "BINARY"]]
    oracle.check({"j": leaf}, calls, zone=zone, rows=40)


def test_from_json_keeps_the_same_parts_as_spark(oracle):
    field = {"name": "a", "type": "long", "nullable": False, "metadata": {}}
    schemas = [
        "a STRING, b INT, `c d` DOUBLE",
        "a STRUCT<a: INT, b: STRING>, b ARRAY<STRING>",
        "a ARRAY<INT>, b ARRAY<STRUCT<a: STRING, b: BOOLEAN>>",
        "a ARRAY<ARRAY<STRING>>, b MAP<STRING, STRING>",
        "a INT NOT NULL, _corrupt_record STRING",
        "STRUCT<b: MAP<STRING, BIGINT>>",
        "ARRAY<STRING>",
        "ARRAY<STRUCT<a: DOUBLE, b: STRING>>",
        "MAP<STRING, STRING>",
        json.dumps({"type": "struct", "fields": [field]}),
        json.dumps({"type": "array", "elementType": "string", "containsNull": False}),
        *("INT", "a b c", "MAP<INT, INT>", "_corrupt_record INT"),
    ]
    calls = [f"from_json(j, '{schema}')" for schema in schemas]
    calls += [
        f"from_json(j, 'a INT', map('mode', '{mode}'))" for mode in ("failfast", "DROPMALFORMED")
    ]
    calls += ["from_json(j, 'a INT, bad STRING', map('columnNameOfCorruptRecord', 'bad'))"]
    calls += ["from_json(j, j)"]
    oracle.check({"j": DOCUMENT}, calls, rows=400)


def test_paths_match_spark(oracle):
    paths = (
        """$ $.a $.A $.a.b $[0] $[1].a $[*] $[*].a $[*][*] $[*][0] $[0][*] $.a[*] $.a[1]
        $.a[*].b $[*].a[*] $[*][*].a $[*][*][*] $.b[*].a[*].b
        $.* $['*'] $..a a $. $[-1] $[a] $.a[""".split()
        + ["$['c d']", "$.c d"]
    )
    calls = [f'get_json_object(j, "{path}")' for path in paths]
    calls += ["get_json_object(j, p)", "json_array_length(j)", "json_object_keys(j)"]
    oracle.check({"j": DOCUMENT, "p": g.STRING.of(*paths)}, calls, rows=600)


def test_schema_of_json_matches_spark(oracle):
    rng = random.Random(1)
    texts = [random_json(rng, shape=shape) for shape in ["object", "array", "leaf"] * 30]
    texts += ["", "{", "[{}]", "[[{}]]", "[1, 12345678901234567890123]", '{"":1}']
    quoted = [text.replace("\\", "\\\\").replace("'", "\\'") for text in texts]
    calls = [f"schema_of_json('{text}')" for text in quoted] + ["schema_of_json(j)"]
    oracle.check({"j": g.STRING.of("1")}, calls, rows=2)


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin"])
def test_to_json_matches_spark(oracle, zone):
    times = g.struct_of(d=g.DATE, t=g.TIMESTAMP, n=g.TIMESTAMP_NTZ)
    columns = {
        "s": g.struct_of(b=g.BOOLEAN, i=g.BIGINT, x=g.STRING.plus('"\\\b\x1f/'), y=g.BINARY),
        "r": g.array(g.DOUBLE.of(0.0, -1.5, 1e7, 1e-4, float("nan"), float("-inf"))),
        "c": g.array(g.decimal(20, 10)),
        "m": g.map_of(g.INT, g.array(g.struct_of(x=g.STRING))),
        "t": times,
    }
    formats = "'dateFormat', 'd/M/y', 'timestampFormat', 'd/M/y H:m:s.SSSSSS'"
    calls = [f"to_json({name})" for name in [*columns, "struct(*)", "1", "array(INTERVAL 1 DAY)"]]
    calls += [
        "to_json(s, map('ignoreNullFields', 'false'))",
        "to_json(struct(s, m), map('pretty', 'true'))",
        "to_json(t, map('timeZone', 'Asia/Kolkata'))",
        f"to_json(t, map({formats}))",
        f"from_json(to_json(t, map({formats})), '{times.ddl}', map({formats}))",
        f"to_json(from_json(to_json(s), '{columns['s'].ddl}'))",
    ]
    oracle.check(columns, calls, zone=zone)
