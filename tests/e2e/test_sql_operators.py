"""Operators, casts and conditionals agree with Spark on generated columns."""

from itertools import product

import pytest

from support import generators as g

NUMBERS = {
    "y": g.TINYINT,
    "h": g.SMALLINT,
    "i": g.INT,
    "l": g.BIGINT,
    "f": g.FLOAT,
    "d": g.DOUBLE,
    "m": g.decimal(10, 2),
    "w": g.decimal(38, 18),
    "x": g.decimal(38, 0),
    "z": g.decimal(38, 38),
}
TEXTS = g.STRING.of(
    *"1|-7| 42 |+7|1.5|.5|1e3|300|99999999999|1.005|NaN|-inf|true|n||abc|1,5".split("|"),
    *"2024-02-29|2023-02-29|2024-03-10 02:30:00|2024-11-03T01:30:00.5+01:00|2024-3".split("|"),
)
OTHERS = {"s": TEXTS, "b": g.BOOLEAN, "a": g.DATE, "t": g.TIMESTAMP, "n": g.TIMESTAMP_NTZ}
NESTED = {
    "arr": g.array(g.INT),
    "rec": g.struct_of(p=g.INT.between(0, 2), q=g.STRING.of("1", "a")),
    "recs": g.array(g.struct_of(p=g.INT, q=TEXTS)),
    "dic": g.map_of(g.STRING.of("1", "2", "a"), g.BIGINT),
}
SMALL = {"k": g.INT.between(-2, 3), "j": g.INT.between(-2, 3)}


@pytest.fixture
def check(oracle):
    """Java 17 prints some floats with more digits than they need, so the hash is what is exact."""

    def compare(columns, expressions, **options):
        oracle.check(columns, expressions, tolerance=2e-7, rows=100, **options)
        oracle.check(columns, [f"xxhash64({sql})" for sql in expressions], rows=100, **options)

    return compare


def doubled(columns):
    """Each column, and another of its type whose name ends in 2."""
    return columns | {f"{name}2": generator for name, generator in columns.items()}


PAIRS = [(name, f"{name}2") for name in NUMBERS] + [
    tuple(pair.split())
    for pair in "y i,i l,i f,l m,m d,m w,w x,z m,m 3,100 w,m NULL,NULL m,s i,m s,s s2".split(",")
]


@pytest.mark.parametrize("form", ["{} + {}", "{} - {}", "{} * {}", "{} / {}", "{} % {}"])
def test_arithmetic(check, form):
    check(doubled(NUMBERS | {"s": TEXTS}), [form.format(*pair) for pair in PAIRS])


def test_the_other_arithmetic(check):
    names = ["pmod", "try_add", "try_subtract", "try_multiply", "try_divide", "try_mod"]
    operands = ["y, y2", "i, i2", "l, i", "d, d2", "m, m2", "w, x"]
    check(
        doubled(NUMBERS),
        [
            *(f"{name}({pair})" for name, pair in product(names, operands)),
            *(f"{a} DIV {b}" for a, b in ["ii", "yh", "mi", "mm", "dd"]),
            *("l DIV -1", "l DIV l2", "m DIV m2", "NULL + NULL", "+m", "-NULL", "-'1'"),
            # Spark rounds a negated decimal to 34 digits.
            *(f"-{name}" for name in "yhilfdm"),
            *(f"{a} {sign} {b}" for sign, (a, b) in product("&|^", ["yh", "il", "dd"])),
            *(f"{a} {sign} i2" for sign, a in product(["<<", ">>", ">>>"], "yil")),
            *("~y", "~l"),
        ],
    )


def test_comparisons(check):
    pairs = [(name, f"{name}2") for name in [*"yhilfdmsbat", "arr", "rec", "dic"]]
    pairs += ["if", "lm", "wx", "si", "sa", "sb", "at", "tn", "ib", ("d", "0"), ("1", "m")]
    signs = ["=", "<", ">=", "<=>"]
    check(
        doubled(NUMBERS | OTHERS | NESTED),
        [
            *(f"{a} {sign} {b}" for sign, (a, b) in product(signs, pairs)),
            *("d > d2", "d <= d2", "i != i2", "i IS DISTINCT FROM i2", "b IS NOT FALSE"),
            *("i BETWEEN y AND l", "d + 1 NOT BETWEEN -1 AND d2", "s IN ('1', 'abc', '')"),
            *("i IN (0, 1, -1)", "l IN (2, NULL)", "y IN (y2, 1, h)", "m IN (1, 2.5)"),
            *("d IN (0, double('NaN'))", "rec IN (rec2, (1, 'a'))", "a IN ('2024-02-29')"),
            f"h IN ({', '.join(map(str, range(-300, 300, 3)))})",
        ],
        zone="America/New_York",
    )


TYPES = """BOOLEAN TINYINT INT BIGINT FLOAT DOUBLE DECIMAL(5,2) DECIMAL(38,10) STRING DATE TIMESTAMP
    TIMESTAMP_NTZ""".split()


@pytest.mark.parametrize("name", [*"yilfdmwsbatn"])
def test_casts(check, name):
    columns = NUMBERS | OTHERS | {"w": g.decimal(30, 18)}
    if name in "fd":  # a float becomes a string or a decimal through its digits
        columns[name] = columns[name].of(
            *(v for v in columns[name].edges if not 1e7 < abs(v) < 1e30), 1.005, 123456.75
        )
    if name == "l":  # up to the last timestamps that every zone can show
        columns[name] = g.BIGINT.between(-(2**43), 2**43)
    casts = [f"CAST({name} AS {kind})" for kind in TYPES]
    tries = [f"TRY_CAST({name} AS {kind})" for kind in ["SMALLINT", "DECIMAL(5,2)"]]
    check(columns, casts + tries, zone="America/New_York")


def test_nested_and_interval_casts(check):
    spans = ["YEAR", "YEAR TO MONTH", "DAY", "HOUR TO MINUTE", "DAY TO SECOND", "SECOND"]
    intervals = [f"CAST({name} AS INTERVAL {span})" for name, span in product("im", spans)]
    check(
        NUMBERS | NESTED,
        [
            *(f"CAST({name} AS STRING)" for name in NESTED),
            *(f"{cast}(arr AS ARRAY<TINYINT>)" for cast in ["CAST", "TRY_CAST"]),
            *(f"{cast}(rec AS STRUCT<u:STRING,v:INT>)" for cast in ["CAST", "TRY_CAST"]),
            *("CAST(dic AS MAP<INT,DOUBLE>)", "TRY_CAST(dic AS MAP<STRING,INT>)"),
            *("CAST(arr AS INT)", "CAST(NULL AS ARRAY<INT>)", "float(m)", "decimal(d)"),
            *intervals,
            *(f"CAST({sql} AS DECIMAL(12,1))" for sql in intervals[6:]),
            *(
                f"CAST(string({sql}) AS INTERVAL {s})"
                for sql, s in zip(intervals[:6], spans, strict=True)
            ),
        ],
    )


def test_conditionals_and_extraction(check):
    pairs = ["i, l", "f, i", "m, i", "w, x", "s, s2", "s, i", "b, b2", "a, t", "arr, arr2", "i, a"]
    forms = ["if(b, {})", "coalesce({})", "nullif({})", "greatest({}, NULL)", "least({})"]
    check(
        doubled(NUMBERS | OTHERS | NESTED) | SMALL,
        [
            *(form.format(pair) for form, pair in product(forms, pairs)),
            *("b AND b2", "b OR b2", "NOT b", "b AND NULL", "b OR i", "nvl2(s, i, m)"),
            *("nanvl(d, i)", "nanvl(f, f2)", "isnan(f)", "isnull(rec)", "isnotnull(dic)"),
            *("nullifzero(m)", "zeroifnull(y)", "ifnull(rec, rec2)", "equal_null(k, j)"),
            *("assert_true(b)", "if(b, 1, raise_error(s))", "typeof(recs)", "typeof(dic)"),
            *("CASE k WHEN 1 THEN s WHEN 2 THEN 'two' END", "CASE WHEN b THEN dic ELSE dic2 END"),
            *("REC.P", "rec['q']", "recs.q", "recs[k].p", "arr[k]", "dic[s]", "dic.a", "dic[1]"),
            *("rec.nope", "i.nope", "arr['a']"),
        ],
    )


def test_no_error_comes_from_a_row_that_is_not_evaluated(check):
    check(
        SMALL | {"s": TEXTS, "i": g.INT},
        [
            *("if(k = 0, 0, j / k)", "k != 0 AND j % k = 0", "k = 0 OR j / k > 0"),
            "CASE WHEN k = 0 THEN 0 WHEN j / k > 1 THEN int(s) ELSE if(j = 0, 1, k DIV j) END",
            *("coalesce(nullif(k, 0), 1 / j)", "nullif(k, 1) + 1 % (k - 1)", "if(k > 5, 1 / 0, 1)"),
            *("k IN (0, 2 / k)", "k BETWEEN 1 AND 4 / k", "if(i < 5, i + 5, i - 5)"),
        ],
    )
