"""delta-rs and Spark find every row by the partitions and statistics that weir writes."""

import json
import math
import os
import random
import resource
import subprocess
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, QueryBuilder, write_deltalake

import support
from support import columns
from support.tables import read_rows

INSTANT = pa.timestamp("us", "UTC")
TOP = "\U0010ffff"
TIMES = [
    datetime(2024, 5, 6, 12, 0, 0, 123999),
    datetime(1850, 1, 2, 3, 4, 5, 678901),
    datetime(1969, 12, 31, 23, 59, 59, 999999),
    datetime(1500, 3, 1),
    datetime(9999, 12, 31, 23, 59, 59, 999999),
]
NINES = Decimal("9" * 28 + "." + "9" * 10)
# Values that are easily lost on the way through the log, with their type in SQL.
EDGES = {
    "instant": ("TIMESTAMP", INSTANT, [time.replace(tzinfo=UTC) for time in TIMES]),
    "wall": ("TIMESTAMP_NTZ", pa.timestamp("us"), TIMES),
    "day": ("DATE", pa.date32(), [date(1, 1, 1), date(1582, 10, 4), date(9999, 12, 31)]),
    "text": ("STRING", pa.string(), ["z" * 99, "é" * 33, "a" * 32 + TOP + "b", 'q"\n', "😀" * 40]),
    "wide": (
        "DECIMAL(38,10)",
        pa.decimal128(38, 10),
        [NINES, NINES.copy_negate(), Decimal("1E-10")],
    ),
    "long": ("BIGINT", pa.int64(), [2**63 - 1, -(2**63), 2**53 + 1]),
    "tiny": ("TINYINT", pa.int8(), [-128, 127]),
    "single": ("FLOAT", pa.float32(), [0.1, 3.4e38, 1e-45]),
    "real": ("DOUBLE", pa.float64(), [0.1, -1e300, 5e-324, math.inf, 0.0]),
    "flag": ("BOOLEAN", pa.bool_(), [True, False]),
}
AWKWARD = [
    *["a:b c", "a+b", "100%", "%2F", "../../up", "/abs", ".", "..", "_delta_log", "é東😀", " "],
    *["\"#'*=?\\{[]^}", "tab\tline\n\x7f", "x" * 5000, "x" * 5000 + "y", "é" * 200, ":" * 200],
]


def edge_rows() -> pa.Table:
    arrays = {
        name: pa.array((values + [None] * 6)[:6], kind) for name, (_, kind, values) in EDGES.items()
    }
    return pa.table({"id": range(6)} | arrays)


def try_load(table: Path, rows: pa.Table, group_rows=None, env=None, **options: Any) -> str:
    """Gives the error, if any. The rows are encoded three times `group_rows` at a time."""
    source = table.with_suffix(".parquet")
    pq.write_table(rows, source, row_group_size=group_rows)
    command = [support.tool("delta_load"), table, source, json.dumps(options)]
    done = subprocess.run(
        command,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | (env or {}),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (80, 80)),
    )
    assert done.returncode == bool(done.stdout)
    return done.stdout


def load(table: Path, rows: pa.Table, **options: Any) -> list[dict[str, Any]]:
    """Gives the add actions."""
    assert try_load(table, rows, **options) == ""
    entry = max((table / "_delta_log").glob("*.json"))
    actions = map(json.loads, entry.read_bytes().splitlines())
    return [action["add"] for action in actions if "add" in action]


def statistics(add: dict[str, Any]) -> dict[str, Any]:
    return json.loads(add["stats"], parse_float=Decimal)


def data_files(table: Path) -> set[Path]:
    return set(table.rglob("*.parquet"))


@pytest.fixture
def table(tmp_path) -> Path:
    return tmp_path / "table"


def test_awkward_partition_values_read_back_and_stay_in_plain_sight(table):
    values = [*AWKWARD, "", None]
    adds = load(table, pa.table({"id": range(len(values)), "_p": values}), partitionBy=["_p"])
    assert [row["_p"] for row in read_rows(table, "id")] == [*AWKWARD, None, None]
    paths = {table / unquote(add["path"]) for add in adds}
    assert paths == data_files(table)
    assert len({path.parent for path in paths}) == len(AWKWARD) + 1
    assert all(path.parent.parent == table and path.parent.name[0] not in "._" for path in paths)
    assert all(pq.read_schema(path).names == ["id"] for path in paths)


def test_paths_are_escaped_twice(table):
    rows = pa.table({"id": [1], "p": ["a:b c"], "q": pa.nulls(1, pa.int32())})
    [add] = load(table, rows, partitionBy=["q", "p"])
    assert add["path"].startswith("q=__HIVE_DEFAULT_PARTITION__/p=a%253Ab%20c/part-")
    assert add["partitionValues"] == {"q": None, "p": "a:b c"}
    [path] = (table / "q=__HIVE_DEFAULT_PARTITION__/p=a%3Ab c").iterdir()
    assert add["size"] == path.stat().st_size


def test_many_long_partition_values_fit_in_one_path(table):
    values = {f"p{n}": ["x" * 300] for n in range(20)}
    rows = pa.table({"id": [1]} | values)
    load(table, rows, partitionBy=list(values))
    assert read_rows(table) == rows.to_pylist()


def test_every_type_can_be_a_partition_column(table):
    load(table, edge_rows(), partitionBy=list(EDGES))
    assert read_rows(table, "id") == edge_rows().to_pylist()


def test_the_time_zone_does_not_reach_the_log(tmp_path):
    times = pa.array(TIMES[:1], INSTANT)
    for zone in ("Asia/Kolkata", "America/New_York"):
        table = tmp_path / Path(zone).name
        [add] = load(table, pa.table({"p": times, "t": times}), partitionBy=["p"], env={"TZ": zone})
        assert add["partitionValues"] == {"p": "2024-05-06T12:00:00.123999Z"}
        assert statistics(add)["minValues"] == {"t": "2024-05-06T12:00:00.123Z"}
        assert statistics(add)["maxValues"] == {"t": "2024-05-06T12:00:00.124Z"}
        assert read_rows(table) == [{"p": times[0].as_py(), "t": times[0].as_py()}]


@pytest.mark.parametrize(
    ("field", "value", "why"),
    [
        (pa.field("p", pa.binary()), b"\xff", "not UTF-8"),
        (pa.field("p", pa.string(), nullable=False), "", "NOT NULL"),
        (pa.field("p", pa.date32()), 3_000_000, "outside the years"),
    ],
)
def test_a_partition_value_that_would_not_read_back_is_refused(table, field, value, why):
    rows = pa.table([[1], [value]], pa.schema([("id", pa.int64()), field]))
    error = try_load(table, rows, partitionBy=["p"])
    assert "partition column `p`" in error and why in error


def test_thousands_of_partitions_get_a_file_each(table):
    ids = range(6000)
    rows = pa.table({"id": ids, "p": [n % 40 for n in ids], "q": [str(n // 40 % 50) for n in ids]})
    assert len(load(table, rows, partitionBy=["p", "q"], group_rows=500)) == 2000
    assert read_rows(table, "id") == rows.to_pylist()


@pytest.mark.parametrize(("partitions", "row_bytes"), [(100, 40_000), (400, 70_000)])
def test_large_partitions_share_the_descriptors_and_the_memory(table, partitions, row_bytes):
    rng, ids = random.Random(1), range(3 * partitions)
    blobs = [rng.randbytes(row_bytes) for _ in ids]
    rows = pa.table({"id": ids, "p": [n % partitions for n in ids], "blob": blobs})
    adds = load(table, rows, partitionBy=["p"], group_rows=20)
    is_past_memory_limit = rows.nbytes > 64 << 20
    assert (len(adds) > partitions) == is_past_memory_limit
    assert read_rows(table, "id") == rows.to_pylist()


def test_a_full_file_is_followed_by_another(table):
    rows = pa.table({"id": random.Random(1).sample(range(2**62), 9000)})
    adds = load(table, rows, group_rows=100, targetBytes=20_000)
    assert len(adds) > 2 and all(20_000 <= add["size"] < 30_000 for add in adds[:-1])
    assert pa.concat_tables(pq.read_table(table / add["path"]) for add in adds) == rows


@pytest.mark.parametrize("step", ["create", "write", "finish"])
@pytest.mark.parametrize("side", ["before", "after"])
def test_a_failure_leaves_no_files(table, step, side):
    env = {"WEIR_FAIL_POINTS": f"delta.data.{side}_{step}:ENOSPC:2"}
    rows = pa.table({"id": [1, 2, 3], "p": [1, 2, 3]})
    assert "No space left" in try_load(table, rows, partitionBy=["p"], env=env)
    assert not data_files(table)


def test_rows_are_fitted_to_a_table_that_exists(table):
    inner = pa.struct([pa.field("x", pa.int64(), nullable=False), ("y", pa.string())])
    schema = pa.schema([("p", pa.int64()), ("s", inner), ("absent", pa.list_(pa.string()))])
    DeltaTable.create(table, schema, partition_by=["p"])
    narrow = pa.array([{"X": 1}, None, {"X": None}], pa.struct([("X", pa.int8())]))
    rows = pa.table({"S": narrow, "P": pa.array([1, 2, 3], pa.int16())})
    assert "column `s.x` is NOT NULL" in try_load(table, rows)
    load(table, rows[:2])
    write_deltalake(table, pa.Table.from_pylist([{"p": 3}], schema), mode="append")
    assert read_rows(table, "p") == [
        {"p": 1, "s": {"x": 1, "y": None}, "absent": None},
        {"p": 2, "s": None, "absent": None},
        {"p": 3, "s": None, "absent": None},
    ]


@pytest.mark.parametrize(
    ("properties", "covered"),
    [
        ({"delta.dataSkippingNumIndexedCols": "0"}, {}),
        ({"delta.dataSkippingNumIndexedCols": "2"}, {"s": {"a": 1}}),
        ({"delta.dataSkippingNumIndexedCols": "-1"}, {"s": {"a": 1, "b": 2}, "x,.` y": 3}),
        ({"delta.dataSkippingStatsColumns": "S.b, `x,.`` y`"}, {"s": {"b": 2}, "x,.` y": 3}),
        ({"delta.dataSkippingStatsColumns": "s"}, {"s": {"a": 1, "b": 2}}),
    ],
)
def test_properties_choose_the_columns_with_statistics(table, properties, covered):
    rows = pa.table(
        {"p": [0], "list": [[{"a": 7, "b": 8}]], "s": [{"a": 1, "b": 2}], "x,.` y": [3]}
    )
    [add] = load(table, rows, partitionBy=["p"], properties=properties)
    assert statistics(add)["minValues"] == statistics(add)["maxValues"] == covered


def test_the_first_32_columns_get_statistics_by_default(table):
    [add] = load(table, pa.table({f"c{n}": [n, None] for n in range(40)}))
    assert statistics(add)["nullCount"] == {f"c{n}": 1 for n in range(32)}


def check_statistics(kind: pa.DataType, values: list[Any], low: Any, high: Any, nulls: Any) -> int:
    """Gives the number of columns that have bounds."""
    if pa.types.is_struct(kind):
        return sum(
            check_statistics(
                field.type,
                [value and value[field.name] for value in values],
                *((part or {}).get(field.name) for part in (low, high, nulls)),
            )
            for field in kind
        )
    assert nulls == (None if kind.num_fields else values.count(None))
    assert (low is None) == (high is None)
    if low is None:
        return 0
    if pa.types.is_temporal(kind):
        parse = date.fromisoformat if kind == pa.date32() else datetime.fromisoformat
        low, high = parse(low), parse(high)
    elif pa.types.is_floating(kind):
        low, high = float(low), float(high)
    assert all(low <= value <= high for value in values if value is not None)
    return 1


def test_statistics_hold_for_random_rows(tmp_path):
    rng, bounded = random.Random(1), 0
    for number in range(25):
        fields = [columns.random_field(rng, f"c{n}", rng.randrange(3)) for n in range(3)]
        schema = pa.schema([*fields, ("p", pa.int8())])
        makers = [*(columns.field_maker(rng, field) for field in fields), lambda: rng.randrange(3)]
        rows = pa.table([[make() for _ in range(60)] for make in makers], schema)
        table = tmp_path / str(number)
        for add in load(table, rows, partitionBy=["p"], group_rows=7):
            partition = int(add["partitionValues"]["p"])
            expected = [row for row in rows.to_pylist() if row.pop("p") == partition]
            found = pq.ParquetFile(table / unquote(add["path"])).read().to_pylist()
            assert repr(found) == repr(expected)
            count, *parts = statistics(add).values()
            assert count == len(expected)
            bounded += check_statistics(pa.struct(fields), expected, *parts)
    assert bounded > 50


def load_edges_a_file_each(table: Path) -> list[tuple[str, str, str, int]]:
    """Gives each value's column, SQL type, text and row id."""
    rows = edge_rows()
    load(table, rows, partitionBy=["id"])
    return [
        (name, sql_type, format(value, "f") if isinstance(value, Decimal) else str(value), row)
        for name, (sql_type, _, _) in EDGES.items()
        for row, value in enumerate(rows[name].to_pylist())
        if value is not None
    ]


def test_a_filter_in_delta_rs_finds_each_value(table):
    edges, rows = load_edges_a_file_each(table), edge_rows()
    delta = DeltaTable(table)
    query, dataset = QueryBuilder().register("t", delta), delta.to_pyarrow_dataset()
    arrow_types = {"instant": 'Timestamp(Microsecond, Some("UTC"))'}
    arrow_types |= {"wall": "Timestamp(Microsecond, None)"}
    for name, sql_type, text, row in edges:
        literal = f"CAST('{text}' AS {sql_type})"
        if name in arrow_types:
            literal = f"arrow_cast('{text}', '{arrow_types[name]}')"
        found = query.execute(f'SELECT id FROM t WHERE "{name}" = {literal}').read_all()
        assert pa.table(found)["id"].to_pylist() == [row], (name, text)
        found = dataset.to_table(filter=pc.field(name) == rows[name][row])
        assert found["id"].to_pylist() == [row], (name, text)


def test_a_filter_in_spark_finds_each_value(spark, table):
    edges = load_edges_a_file_each(table)
    frame = spark.read.format("delta").load(str(table))
    for row in range(5):
        tests = [f"`{n}` = CAST(r'{text}' AS {kind})" for n, kind, text, at in edges if at == row]
        assert [found.id for found in frame.where(" AND ".join(tests)).collect()] == [row]


def test_spark_reads_partition_values_of_every_kind(spark, tmp_path):
    def texts(frame):
        return frame.orderBy("id").selectExpr("to_json(struct(*))").collect()

    awkward = [*AWKWARD, "nul\0"]
    blobs = [text.encode() for text in awkward]
    awkward_rows = pa.table({"id": range(len(awkward)), "_p": awkward, "blob": blobs})
    for number, rows in enumerate([edge_rows(), awkward_rows]):
        table = tmp_path / f"table{number}"
        load(table, rows, partitionBy=rows.column_names[1:])
        source = spark.read.parquet(str(table.with_suffix(".parquet")))
        assert texts(spark.read.format("delta").load(str(table))) == texts(source)
