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


def test_signs(oracle):
    names = ["abs", "negative", "positive", "sign"]
    # Spark rounds to 34 digits when it negates a decimal; weir keeps them all.
    columns = NUMBERS | {"w": decimal(34, 0), "t": decimal(34, 34)}
    oracle.check(columns, [f"{f}({x})" for f in names for x in [*columns, "NULL", DAYS, MONTHS]])


def test_rounding_to_whole_numbers(oracle):
    names = ["round", "bround", "floor", "ceil", "rint"]
    oracle.check(NUMBERS, [f"{f}({x})" for f in names for x in [*NUMBERS, "NULL"]])


def test_rounding_to_a_scale(oracle):
    scales = [-40, -18, -2, 1, 2, 12, 30, "NULL"]
    names = ["round", "bround", "floor", "ceiling"]
    calls = [f"{f}({x}, {scale})" for f in names for x in "blfdpwt" for scale in scales]
    oracle.check(NUMBERS, [*calls, "round(d, i)", "round(s, 1)"])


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
    calls = ["v, low, high, n", "x, low, high, n", "v, x, high, n"]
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
