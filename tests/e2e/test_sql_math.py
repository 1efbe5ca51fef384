"""The mathematical functions agree with Spark's."""

from support.generators import (
    BIGINT,
    BOOLEAN,
    DOUBLE,
    FLOAT,
    INT,
    SMALLINT,
    STRING,
    TINYINT,
    decimal,
)

INTEGERS = {"b": TINYINT, "h": SMALLINT, "i": INT, "l": BIGINT}
NUMBERS = INTEGERS | {
    "f": FLOAT,
    "d": DOUBLE.plus(1.005, 2.675, 0.285, 1250.0, 123456789012345.5, 0.49999999999999994),
    "p": decimal(9, 3),
    "w": decimal(38, 0),
    "t": decimal(38, 38),
    "s": STRING.of("1.5", " -2 ", "x", "1e3"),
}
DAYS, MONTHS = "b * INTERVAL 1 DAY", "b * INTERVAL 1 MONTH"


def check_each(oracle, columns, templates, arguments):
    """Java before 19 prints needless digits of large reals, so those are compared as numbers."""
    calls = {t.format(x): x in ("f", "d") or "rint" in t for t in templates for x in arguments}
    reals = [call for call, is_real in calls.items() if is_real]
    oracle.check(columns, [call for call in calls if call not in reals])
    oracle.check(columns, [f"typeof({call})" for call in reals])
    oracle.check(columns, [f"CAST({call} AS DOUBLE)" for call in reals], tolerance=1e-20)


def test_signs(oracle):
    # Spark rounds to 34 digits when it negates a decimal; weir keeps them all.
    columns = NUMBERS | {"w": decimal(34, 0), "t": decimal(34, 34)}
    templates = ["abs({})", "negative({})", "positive({})", "sign({})"]
    check_each(oracle, columns, templates, [*columns, "NULL", DAYS, MONTHS])


def test_rounding_to_whole_numbers(oracle):
    templates = ["round({})", "bround({})", "floor({})", "ceil({})", "rint({})"]
    check_each(oracle, NUMBERS, templates, [*NUMBERS, "NULL"])


def test_rounding_to_a_scale(oracle):
    # Spark rounds a real's printed digits, so on an older Java the needless ones would count.
    short = {name: below(NUMBERS[name], 1e15) for name in "fd"}
    scales = [-40, -18, -2, 1, 2, 12, 30, "NULL", "i"]
    templates = [f"{f}({{}}, {n})" for f in ("round", "bround", "floor", "ceiling") for n in scales]
    check_each(oracle, NUMBERS | short, templates, "blfdpwt")


def below(reals, limit):
    def fresh(rng):
        value = reals.fresh(rng)
        return value if abs(value) < limit else fresh(rng)

    return reals.drawn(fresh, *(x for x in reals.edges if not limit <= abs(x) < 1e30))


def test_functions_of_doubles(oracle):
    of_one = """sqrt cbrt exp expm1 ln log log2 log10 log1p sin cos tan cot sec csc asin acos atan
        sinh cosh tanh atanh degrees radians""".split()
    calls = [f"{f}(x)" for f in of_one] + [f"{f}(x, y)" for f in ("pow", "log", "atan2", "hypot")]
    calls += ["pow(x, 2)", "pow(1, x)", "pow(-1, x)", "pi()", "e()", "sqrt('4')"]
    # Spark's formulas for these two lose digits far from 1.
    calls += ["asinh(m)", "acosh(m)"]
    modest = DOUBLE.drawn(lambda rng: rng.uniform(-9, 9), 0.0, 1.0)
    oracle.check({"x": DOUBLE, "y": DOUBLE, "m": modest}, calls, tolerance=1e-13)


def test_whole_results_are_exact(oracle):
    calls = ["cbrt(n * n * n)", "log10(pow(10, n))", "log2(pow(2, n))", "factorial(n)"]
    oracle.check({"n": INT.between(-2, 22)}, calls)


def test_width_bucket(oracle):
    small = DOUBLE.drawn(lambda rng: rng.randint(-8, 8) / 2)
    columns = {"x": DOUBLE, "v": small, "low": small, "high": small, "n": INT.between(-1, 9)}
    calls = ["v, low, high, n", "x, low, high, n", "v, x, high, 1"]
    calls += [f"{DAYS}, INTERVAL 0 DAY, INTERVAL 50 DAY, n"]
    oracle.check(columns | {"b": TINYINT}, [f"width_bucket({call})" for call in calls])


def test_bits_and_bases(oracle):
    def digits(rng):
        return rng.choice(["", "-", " "]) + "".join(rng.choices("0011fZ9", k=rng.randint(1, 18)))

    columns = INTEGERS | {
        "yes": BOOLEAN,
        "at": INT.between(-1, 64),
        "text": STRING.drawn(digits, "", " ", "-", "é", "f" * 16, "-" + "f" * 16, "0" * 70 + "1"),
        "base": INT.of(-37, -36, -16, -10, -2, 0, 1, 2, 10, 16, 36, 37),
    }
    calls = [f.format(x) for f in ("bin({})", "bit_count({})", "getbit({}, at)") for x in INTEGERS]
    calls += ["bit_count(yes)", "conv(text, base, 10)", "conv(text, 16, base)", "conv(l, 10, base)"]
    oracle.check(columns, calls)
