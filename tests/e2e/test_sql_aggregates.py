"""The aggregate functions agree with Spark's, through `weir sql`."""

import json
import os
import random
import subprocess

import pyarrow as pa
import pytest
from deltalake import write_deltalake

from support import DEADLINE_S, WEIR
from support import generators as g
from support.oracle import agree

ROWS = 600
COLUMNS = {
    "k": g.INT.between(0, 120),  # past 128 groups Spark sorts, and loses the order of rows
    "yes": g.BOOLEAN,
    "b": g.TINYINT,
    "i": g.INT,
    "l": g.BIGINT.drawn(lambda rng: rng.randint(-(2**40), 2**40)),
    "w": g.INT.between(0, 3),
    "f": g.FLOAT.drawn(lambda rng: rng.randint(-99, 99) / 8),
    "x": g.DOUBLE.drawn(lambda rng: rng.uniform(1, 9), float("nan"), float("inf")),
    "p": g.decimal(14, 3),
    "wide": g.decimal(33, 2),
    "s": g.STRING,
    "d": g.DATE.between(0, 30_000),
    "a": g.array(g.INT.between(0, 2), longest=2),
}


def each(functions: str, arguments: str) -> list[str]:
    return [f"{f}({x.strip()})" for f in functions.split() for x in arguments.split(";")]


CALLS = [
    *each("count", "*; s; i, s; NULL"),
    *each("sum avg", "b; l; f; x; p; wide; NULL; CAST(w AS STRING); w * INTERVAL 1 HOUR"),
    *each("try_sum try_avg mean", "i; p"),
    *each("min max", "yes; b; f; x; p; s; d; a"),
    *each("min_by max_by", "s, w; a, x; i, s"),
    *each("first last any_value", "s; i, true"),
    *each("count_if bool_and bool_or", "yes"),
    *each("bit_and bit_or bit_xor", "b; l"),
    *each("stddev stddev_pop variance var_pop", "i; x"),
    *each("collect_list", "s; a"),
    *each("median", "i; p"),
    *each("percentile", "f, 0.3; i, array(0, 0.25, 1); b, 0.6, w"),
    *each("percentile_approx", "p, 0.3; d, 0.5, 100000; b, array(0, 0.9, 1)"),
    *each("approx_count_distinct", "w; k, 0.01"),
    *each("count sum avg", "DISTINCT b"),
    "sort_array(collect_set(s))",
    "sum(b) FILTER (WHERE yes)",
    "max(8 / w) FILTER (WHERE w > 0)",
]


@pytest.mark.parametrize("key", ["k", None])
def test_values_and_types_are_sparks(spark, tmp_path, key):
    rng = random.Random(os.environ.get("WEIR_SEED", "1"))
    arrays = {name: pa.array(c.column(rng, ROWS), c.arrow) for name, c in COLUMNS.items()}
    write_deltalake(tmp_path, pa.table(arrays))
    # Spark loses the order of rows in a query that has a DISTINCT aggregate.
    for calls in [c for c in CALLS if "DISTINCT" not in c], [c for c in CALLS if "DISTINCT" in c]:
        items = [
            f"concat(typeof({call}), ' ', nvl(CAST({call} AS STRING), 'null')) AS c{i}"
            for i, call in enumerate(calls)
        ]
        query = f"SELECT {', '.join(items)} FROM {{}}.`{tmp_path}`"
        query += f" GROUP BY {key} ORDER BY {key}" if key else ""
        theirs = spark.sql(query.format("parquet")).collect()
        command = [WEIR, "sql", query.format("delta"), "--format", "json"]
        done = subprocess.run(command, capture_output=True, timeout=DEADLINE_S)
        assert done.returncode == 0, done.stderr.decode()
        ours = [json.loads(line).values() for line in done.stdout.splitlines()]
        wrong = {
            call: (a, b)
            for our_row, their_row in zip(ours, theirs, strict=True)
            for call, a, b in zip(calls, our_row, their_row, strict=True)
            if not agree(a, b, 1e-12 if b.startswith("double") else 0)
        }
        assert wrong == {}
