"""Other readers find the same rows and statistics in the files of weir's Parquet writer."""

import json
import math
import os
import random
import struct
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import deltalake
import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import columns

UNCOMPRESSED, SNAPPY, ZSTD = range(3)
Rows = list[dict[str, Any]]


@dataclass
class Written:
    path: Path
    schema: pa.Schema
    groups: list[Rows]
    statistics: list[dict[str, Any]]

    @property
    def rows(self) -> Rows:
        return [row for group in self.groups for row in group]

    def chunk(self, leaf: int = 0) -> pq.ColumnChunkMetaData:
        return pq.read_metadata(self.path).row_group(0).column(leaf)


def write(
    folder: Path,
    schema: pa.Schema,
    groups: list[list[Rows]],
    compression: int = SNAPPY,
    rng: random.Random | None = None,
) -> Written:
    """Each group is a list of chunks."""
    kind, path = pa.struct(schema), folder / "rows.parquet"
    parts = [columns.spell_type(kind), columns.numbers(len(groups))]
    for chunks in groups:
        parts.append(columns.numbers(len(chunks)))
        parts += [columns.spell_flat(kind, chunk, rng) for chunk in chunks]
    tool = Path(os.environ["WEIR_BUILD"]) / "tests" / "parquet_write"
    command = [str(tool), str(compression), str(path)]
    done = subprocess.run(command, input=b"".join(parts), stdout=subprocess.PIPE, check=True)
    merged = [[row for chunk in chunks for row in chunk] for chunks in groups]
    return Written(path, schema, merged, [json.loads(line) for line in done.stdout.splitlines()])


def write_values(folder: Path, kind: pa.DataType, values: list[Any], **more: Any) -> Written:
    rows = [{"c": value} for value in values]
    chunks = [rows[first : first + 50_000] for first in range(0, len(rows), 50_000)]
    return write(folder, pa.schema({"c": kind}), [chunks], **more)


def write_random(folder: Path, seed: int, fields: list[pa.Field] | None = None) -> Written:
    rng = random.Random(seed)
    fields = fields or [columns.random_field(rng, f"c{n}", 3) for n in range(5)]
    groups = []
    for _ in range(3):
        makers = {field.name: columns.field_maker(rng, field) for field in fields}
        sizes = rng.choices([0, 1, 7, 64, 129, 300], k=rng.randint(1, 4))
        groups.append(
            [[{name: make() for name, make in makers.items()} for _ in range(n)] for n in sizes]
        )
    return write(folder, pa.schema(fields), groups, seed % 3, rng)


def leaves(kind: pa.DataType, values: list[Any]) -> Iterator[tuple[pa.DataType, list[Any]]]:
    if not kind.num_fields:
        yield kind, values
    for field, child in zip(
        columns.fields_of(kind), columns.children_of(kind, values), strict=True
    ):
        yield from leaves(field.type, child)


def assert_same_rows(table: pa.Table, written: Written) -> None:
    expected = pa.Table.from_pylist(written.rows, written.schema)
    assert table.column_names == expected.column_names
    for name, found in zip(table.column_names, table.columns, strict=True):
        # NaN differs from itself, but its text does not.
        if not found.equals(expected[name]):
            assert repr(found.to_pylist()) == repr(expected[name].to_pylist()), name


def assert_readable(written: Written) -> None:
    table = pq.read_table(written.path)
    assert table.schema == written.schema
    assert_same_rows(table, written)
    with duckdb.connect(config={"threads": 1}) as db:
        db.execute("SET TimeZone = 'UTC'")
        assert_same_rows(db.read_parquet(str(written.path)).to_arrow_table(), written)


def as_number(kind: pa.DataType, value: Any) -> Any:
    """A decimal becomes its unscaled integer."""
    return int(f"{value:f}".replace(".", "")) if pa.types.is_decimal(kind) else value


def bounds(kind: pa.DataType, values: list[Any]) -> tuple[Any, Any] | None:
    ordered = [as_number(kind, v) for v in values if v is not None and not is_nan(v)]
    return (min(ordered), max(ordered)) if ordered else None


def is_nan(value: Any) -> bool:
    return isinstance(value, float) and math.isnan(value)


def parse_bound(kind: pa.DataType, digits: str) -> Any:
    data = bytes.fromhex(digits)
    if kind in (pa.string(), pa.binary()):
        return data
    if pa.types.is_floating(kind):
        return struct.unpack("<d", data)[0]
    return int.from_bytes(data, "little", signed=True)


def assert_exact_statistics(written: Written) -> None:
    every_leaf = leaves(pa.struct(written.schema), written.rows)
    for leaf, ((kind, values), found) in enumerate(
        zip(every_leaf, written.statistics, strict=True)
    ):
        assert found["nan"] == any(map(is_nan, values))
        ends = tuple(parse_bound(kind, found[end]) for end in ("min", "max") if end in found)
        assert (ends or None) == bounds(kind, values)
        if not pq.read_metadata(written.path).schema.column(leaf).max_repetition_level:
            assert found["nulls"] == values.count(None)


def assert_chunk_statistics(chunk: pq.ColumnChunkMetaData, kind: pa.DataType, values: list) -> None:
    found, expected = chunk.statistics, bounds(kind, values)
    assert found.null_count == chunk.num_values - len(values) + values.count(None)
    if expected is None or any(map(is_nan, values)):
        assert not found.has_min_max
        return
    ends = found.min_raw, found.max_raw
    if chunk.physical_type == "FIXED_LEN_BYTE_ARRAY":
        assert tuple(int.from_bytes(end, "big", signed=True) for end in ends) == expected
    elif chunk.physical_type == "BYTE_ARRAY" and max(map(len, expected)) > 128:
        assert found.min is not None and found.max is not None  # strings are still valid UTF-8
        assert ends[0] <= expected[0] and expected[1] <= ends[1]
        assert max(map(len, ends)) <= 128
    else:
        assert ends == expected


@pytest.mark.parametrize("seed", range(30))
def test_random_rows_and_their_statistics_read_back(tmp_path: Path, seed: int) -> None:
    written = write_random(tmp_path, seed)
    assert_readable(written)
    assert_exact_statistics(written)
    metadata = pq.read_metadata(written.path)
    for number, rows in enumerate(filter(None, written.groups)):
        for leaf, (kind, values) in enumerate(leaves(pa.struct(written.schema), rows)):
            assert_chunk_statistics(metadata.row_group(number).column(leaf), kind, values)


def write_every_type(folder: Path, seed: int) -> Written:
    rng = random.Random(seed)
    fields = [pa.field(f"leaf{n}", kind) for n, kind in enumerate(columns.LEAF_TYPES * 4)]
    return write_random(folder, seed, fields + [columns.random_field(rng, n, 3) for n in "abcdef"])


@pytest.mark.parametrize("seed", range(3))
def test_delta_rs_reads_every_type(tmp_path: Path, seed: int) -> None:
    written = write_every_type(tmp_path, seed)
    assert_readable(written)
    table = deltalake.DeltaTable.create(tmp_path, written.schema)
    added = deltalake.transaction.AddAction(
        written.path.name,
        written.path.stat().st_size,
        {},
        0,
        True,
        json.dumps({"numRecords": len(written.rows)}),
    )
    table.create_write_transaction([added], "append", written.schema)
    query = deltalake.QueryBuilder().register("t", deltalake.DeltaTable(tmp_path))
    assert_same_rows(pa.table(query.execute("SELECT * FROM t").read_all()), written)


@pytest.mark.full
@pytest.mark.parametrize("seed", range(3))
def test_spark_reads_every_type(tmp_path: Path, spark: Any, seed: int) -> None:
    written = write_every_type(tmp_path, seed)
    assert_same_rows(spark.read.parquet(str(written.path)).toArrow(), written)


SHAPES = {
    "few words": (pa.string(), lambda r, n: r.choice([b"new", b"paid"]), "RLE_DICTIONARY"),
    "a long cycle": (pa.string(), lambda r, n: b"%r" % math.sin(n % 3000), "RLE_DICTIONARY"),
    "random bytes": (pa.binary(), lambda r, n: r.randbytes(30), "DELTA_LENGTH_BYTE_ARRAY"),
    "one prefix": (pa.string(), lambda r, n: b"order/%d" % r.getrandbits(30), "DELTA_BYTE_ARRAY"),
    "empty later": (
        pa.binary(),
        lambda r, n: r.randbytes(9 * (n < 37_000)),
        "DELTA_LENGTH_BYTE_ARRAY",
    ),
    "shared, empty later": (
        pa.binary(),
        lambda r, n: (b"shared/" + r.randbytes(3)) * (n < 37_000),
        "DELTA_BYTE_ARRAY",
    ),
    "a clock": (pa.int64(), lambda r, n: 10**15 + n * 99 + r.randrange(99), "DELTA_BINARY_PACKED"),
    "random longs": (pa.int64(), lambda r, n: r.getrandbits(64) - 2**63, "PLAIN"),
    "random doubles": (pa.float64(), lambda r, n: r.random(), "PLAIN"),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_encoding_suits_the_values(tmp_path: Path, shape: str) -> None:
    kind, make, encoding = SHAPES[shape]
    rng = random.Random(1)
    written = write_values(tmp_path, kind, [make(rng, n) if n % 9 else None for n in range(60_000)])
    assert_readable(written)
    assert_exact_statistics(written)
    assert encoding in written.chunk().encodings
    assert written.chunk().has_dictionary_page == (encoding == "RLE_DICTIONARY")


@pytest.mark.full
def test_spark_reads_every_encoding_over_several_pages(tmp_path: Path, spark: Any) -> None:
    rng = random.Random(1)
    shapes = {f"c{n}": shape for n, shape in enumerate(SHAPES.values())}
    rows = [
        {
            name: make(rng, n) if rng.random() < 0.9 else None
            for name, (_, make, _) in shapes.items()
        }
        for n in range(40_000)
    ]
    schema = pa.schema({name: kind for name, (kind, _, _) in shapes.items()})
    written = write(tmp_path, schema, [[rows[:37_000], rows[37_000:]]])
    assert all(shape[2] in written.chunk(n).encodings for n, shape in enumerate(SHAPES.values()))
    assert_same_rows(spark.read.parquet(str(written.path)).toArrow(), written)


def test_a_dictionary_is_dropped_when_a_sample_misled(tmp_path: Path) -> None:
    rng = random.Random(1)
    values = [rng.randbytes(9000) if n % 200 == 199 else b"" for n in range(20_000)]
    written = write_values(tmp_path, pa.binary(), values)
    assert_readable(written)
    assert not written.chunk().has_dictionary_page


@pytest.mark.parametrize("id_count", [0, 1, 3])
def test_a_file_is_no_larger_than_plain_with_snappy(tmp_path: Path, id_count: int) -> None:
    """Delta-encoded ids earn the right to skip Snappy on some prices, but not on all."""
    rng, count = random.Random(1), 20_000
    table = pa.table(
        {f"id{c}": range(count) for c in range(id_count)}
        | {f"price{c}": [rng.randrange(10**6) / 100 for _ in range(count)] for c in range(5)}
    )
    written = write(tmp_path, table.schema, [[table.to_pylist()]])
    assert_readable(written)
    pq.write_table(table, tmp_path / "usual", use_dictionary=False, compression="snappy")
    assert written.path.stat().st_size < 1.02 * (tmp_path / "usual").stat().st_size


def test_lists_and_long_strings_span_many_pages(tmp_path: Path) -> None:
    rng = random.Random(1)
    values = [[rng.randbytes(rng.choice([0, 9, 999])) for _ in range(n % 5)] for n in range(9000)]
    values += [[rng.randbytes(3 << 20), None, b"\xff" * 200], [b""] * 70_000, None]
    written = write_values(tmp_path, pa.list_(pa.field("element", pa.binary())), values)
    assert_readable(written)
    assert_exact_statistics(written)
    assert not written.chunk().statistics.has_min_max  # no short value is above that maximum
    assert pq.read_metadata(written.path).serialized_size < 500


def test_a_page_may_hold_nothing_but_nulls(tmp_path: Path) -> None:
    assert_readable(write_values(tmp_path, pa.int64(), [None] * 530_000 + list(range(1000))))


def test_a_column_of_nulls_takes_a_few_bytes(tmp_path: Path) -> None:
    written = write_values(tmp_path, pa.string(), [None] * 100_000)
    assert_readable(written)
    assert written.chunk().total_compressed_size < 40


def test_snappy_shrinks_pages_that_repeat_themselves(tmp_path: Path) -> None:
    values = [b"%d bottles of beer on the wall" % n for n in range(20_000)]
    written = write_values(tmp_path, pa.string(), values)
    assert_readable(written)
    assert written.chunk().total_compressed_size < written.chunk().total_uncompressed_size / 3


@pytest.mark.parametrize("zero", [0.0, -0.0])
def test_the_bounds_of_a_zero_cover_both_signs(tmp_path: Path, zero: float) -> None:
    statistics = write_values(tmp_path, pa.float32(), [zero]).chunk().statistics
    assert repr((statistics.min, statistics.max)) == "(-0.0, 0.0)"


def test_a_filter_finds_nan_above_all_numbers(tmp_path: Path) -> None:
    written = write_values(tmp_path, pa.float64(), [1.0, math.nan, 2.0])
    assert len(duckdb.read_parquet(str(written.path)).filter("c > 5").fetchall()) == 1


def test_a_file_may_have_no_rows(tmp_path: Path) -> None:
    assert_readable(write_values(tmp_path, pa.int32(), []))


def test_lists_nest_deeply(tmp_path: Path) -> None:
    kind, values = pa.int32(), [1, None]
    for _ in range(40):
        kind, values = pa.list_(pa.field("element", kind)), [values, [], None]
    assert_readable(write_values(tmp_path, kind, values, rng=random.Random(1)))


def test_a_table_may_be_wide_and_its_groups_tiny(tmp_path: Path) -> None:
    schema = pa.schema({f"c{n}": pa.int32() for n in range(600)})
    groups = [[[dict.fromkeys(schema.names, number)]] for number in range(16)]
    assert_readable(write(tmp_path, schema, groups))
