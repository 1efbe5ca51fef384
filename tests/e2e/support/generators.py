"""Columns of SQL values for the oracle: each type's edge values, random ones, and nulls.

Dates are days and timestamps microseconds since 1970, structs are tuples, and maps are lists of
pairs.
"""

import math
import random
import struct
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

import pyarrow as pa

NULL_SHARE = 0.08
DAY_US = 86_400_000_000


@dataclass(frozen=True)
class Generator:
    ddl: str
    arrow: pa.DataType
    edges: Sequence[Any]
    fresh: Callable[[random.Random], Any] | None = None

    def of(self, *values: Any) -> "Generator":
        """Only these values, and nulls."""
        return replace(self, edges=values, fresh=None)

    def plus(self, *values: Any) -> "Generator":
        return replace(self, edges=[*self.edges, *values])

    def drawn(self, fresh: Callable[[random.Random], Any], *edges: Any) -> "Generator":
        """What `fresh` makes, and these edge values."""
        return replace(self, edges=edges, fresh=fresh)

    def between(self, low: int, high: int) -> "Generator":
        return self.drawn(lambda rng: rng.randint(low, high), low, high)

    def value(self, rng: random.Random) -> Any:
        if self.fresh and (not self.edges or rng.random() < 0.6):
            return self.fresh(rng)
        return rng.choice(self.edges)

    def value_or_null(self, rng: random.Random) -> Any:
        return None if rng.random() < NULL_SHARE else self.value(rng)

    def column(self, rng: random.Random, count: int) -> list[Any]:
        """Holds a null and every edge value."""
        values = [None, *self.edges]
        assert len(values) <= count, f"{count} rows cannot hold the edge values of {self.ddl}"
        values += [self.value_or_null(rng) for _ in range(count - len(values))]
        rng.shuffle(values)
        return values


def any_size(rng: random.Random, limit: int) -> int:
    """A number of either sign below `limit`, as likely to have few digits as many."""
    return rng.choice([1, -1]) * rng.randrange(min(limit, 2 ** rng.randint(1, limit.bit_length())))


def integer(ddl: str, arrow: pa.DataType) -> Generator:
    limit = 2 ** (arrow.bit_width - 1)
    edges = [0, 1, -1, 2, 10, -limit, 1 - limit, limit - 1]
    return Generator(ddl, arrow, edges, lambda rng: any_size(rng, limit))


def floating(ddl: str, arrow: pa.DataType, code: str, *extremes: float) -> Generator:
    def narrow(value: float) -> float:
        return struct.unpack(code, struct.pack(code, value))[0]

    def fresh(rng: random.Random) -> float:
        short = round(rng.uniform(-1000, 1000), rng.randrange(4))
        return narrow(rng.choice([short, rng.uniform(-1, 1) * 10 ** rng.randint(-12, 22)]))

    sizes = [0.0, 1.0, 0.1, 0.5, 1.5, 2.5, 1e7, 1e-3, 2.0**31, 2.0**63, math.inf, *extremes]
    edges = [narrow(sign * size) for size in sizes for sign in (1, -1)]
    return Generator(ddl, arrow, [math.nan, *edges], fresh)


def decimal(precision: int, scale: int) -> Generator:
    def scaled(unscaled: int) -> Decimal:
        return Decimal(f"{unscaled}E-{scale}")

    limit, one = 10**precision, 10**scale
    sizes = [n for n in (0, 1, one, one // 2, one * 5 // 2, limit - 1) if n < limit]
    return Generator(
        f"DECIMAL({precision},{scale})",
        pa.decimal128(precision, scale),
        [scaled(sign * size) for size in sizes for sign in (1, -1)],
        lambda rng: scaled(any_size(rng, limit)),
    )


def days(text: str) -> int:
    return (date.fromisoformat(text) - date(1970, 1, 1)).days


def micros(text: str) -> int:
    return (datetime.fromisoformat(text) - datetime(1970, 1, 1)) // timedelta(microseconds=1)


def array(element: Generator, longest: int = 5) -> Generator:
    return Generator(
        f"ARRAY<{element.ddl}>",
        pa.list_(element.arrow),
        [[], [None], list(element.edges[:longest]), list(element.edges[:1]) * 2],
        lambda rng: [element.value_or_null(rng) for _ in range(rng.randint(1, longest))],
    )


def map_of(key: Generator, value: Generator, longest: int = 4) -> Generator:
    def fresh(rng: random.Random) -> list[tuple[Any, Any]]:
        count = rng.randint(1, longest)
        return list({key.value(rng): value.value_or_null(rng) for _ in range(count)}.items())

    return Generator(f"MAP<{key.ddl},{value.ddl}>", pa.map_(key.arrow, value.arrow), [[]], fresh)


def struct_of(**fields: Generator) -> Generator:
    return Generator(
        f"STRUCT<{','.join(f'`{name}`:{field.ddl}' for name, field in fields.items())}>",
        pa.struct({name: field.arrow for name, field in fields.items()}),
        [(None,) * len(fields)],
        lambda rng: tuple(field.value_or_null(rng) for field in fields.values()),
    )


def random_text(rng: random.Random) -> str:
    letters = rng.choice(["ab ", "abcXYZ 019,.-_%", "aéßİ東😀 "])
    return "".join(rng.choices(letters, k=rng.randint(1, rng.choice([3, 10, 40]))))


def random_time(rng: random.Random) -> int:
    unit = rng.choice([1, 1000, 1_000_000, 3_600_000_000])
    return rng.randint(-30_000 * DAY_US, 40_000 * DAY_US) // unit * unit


# The ends of years and months, the calendar's reform, and the days when clocks changed in New York
# and Berlin. The times lie around those changes, both on the wall clock and in UTC.
EDGE_DAYS = """0001-01-01 1582-10-10 1900-02-28 1969-12-31 1970-01-01 2000-02-29 2020-12-31
    2021-01-03 2023-02-28 2024-01-31 2024-02-29 2024-03-10 2024-03-31 2024-10-27 2024-11-03
    2024-12-30 9999-12-31""".split()
EDGE_TIMES = """1969-12-31T23:59:59.999999 2024-02-29T12:00:00.5 2024-03-09T07:30 2024-03-10T02:30
    2024-03-10T06:59:59.999999 2024-03-10T07:00 2024-03-31T01:00 2024-03-31T02:30 2024-10-27T00:30
    2024-10-27T01:30 2024-10-27T02:30 2024-11-03T01:30 2024-11-03T05:30 2024-11-03T06:30
    9999-12-31T23:59:59.999999""".split()
EDGE_TEXTS = [
    "",
    " ",
    "a",
    "A",
    "abc",
    "  two words ",
    "a,b,,c",
    "\t\n",
    "é",
    "Straße",
    "東京",
    "😀",
]

BOOLEAN = Generator("BOOLEAN", pa.bool_(), [False, True])
TINYINT = integer("TINYINT", pa.int8())
SMALLINT = integer("SMALLINT", pa.int16())
INT = integer("INT", pa.int32())
BIGINT = integer("BIGINT", pa.int64())
FLOAT = floating("FLOAT", pa.float32(), "f", 3.4028234e38, 1e-45)
DOUBLE = floating("DOUBLE", pa.float64(), "d", sys.float_info.max, 5e-324)
STRING = Generator("STRING", pa.string(), EDGE_TEXTS, random_text)
BINARY = Generator(
    "BINARY",
    pa.binary(),
    [b"", b"\0", b"abc", b"\xff\xfe", "é".encode()],
    lambda rng: rng.randbytes(rng.randint(1, 40)),
)
DATE = Generator(
    "DATE", pa.date32(), [*map(days, EDGE_DAYS)], lambda rng: rng.randint(-30_000, 40_000)
)
TIMESTAMP = Generator(
    "TIMESTAMP", pa.timestamp("us", "UTC"), [*map(micros, EDGE_DAYS + EDGE_TIMES)], random_time
)
TIMESTAMP_NTZ = replace(TIMESTAMP, ddl="TIMESTAMP_NTZ", arrow=pa.timestamp("us"))
