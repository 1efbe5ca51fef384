"""The CSV decoder against Python's csv module, pyarrow and published test files."""

import csv
import io
import json
import os
import random
import subprocess
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

ADDED = ["_rescued_data", "_corrupt_record"]


@pytest.fixture
def rng():
    return random.Random(os.environ.get("WEIR_SEED", "1"))


@pytest.fixture
def decode(tool):
    def run(data: bytes, schema: str, **options) -> pa.Table:
        command = [tool("csv_to_parquet"), json.dumps({"schema": schema, **options})]
        output = subprocess.run(command, input=data, stdout=subprocess.PIPE, check=True).stdout
        return pq.ParquetFile(pa.BufferReader(output)).read()

    return run


def clean_rows(table: pa.Table) -> list[dict]:
    assert all(table[name].null_count == len(table) for name in ADDED)
    return table.drop_columns(ADDED).to_pylist()


def strings(names) -> str:
    return ", ".join(f"`{name}` STRING" for name in names)


def test_published_files_give_their_published_rows(decode, public_data):
    paths = sorted((public_data / "csv").glob("*.csv"))
    assert paths
    for path in paths:
        expected = json.loads(path.with_suffix(".json").read_bytes())
        assert clean_rows(decode(path.read_bytes(), strings(expected[0]))) == expected, path.name


@pytest.mark.parametrize("width", [1, 3, 500])
@pytest.mark.parametrize(
    ("dialect", "options"),
    [
        ({"lineterminator": "\r\n"}, {}),
        ({"lineterminator": "\r", "quoting": csv.QUOTE_ALL}, {}),
        ({"delimiter": "\t", "quotechar": "'"}, {"sep": "\t", "quote": "'"}),
        ({"doublequote": False, "escapechar": "\\", "quoting": csv.QUOTE_ALL}, {"escape": "\\"}),
    ],
)
def test_what_python_writes_reads_back(decode, rng, width, dialect, options):
    pieces = ["a", "long text " * 5, "東京", " ", ",", "\t", '"', "'", "\\", "\n", "\r\n"]
    names = [f"c{i}" for i in range(width)]
    rows = [
        {name: "".join(rng.choices(pieces, k=rng.randrange(1, 5))) for name in names}
        for _ in range(15000 // width)
    ]
    text = io.StringIO()
    writer = csv.DictWriter(text, rng.sample(names, width), **dialect)
    writer.writeheader()
    writer.writerows(rows)
    assert clean_rows(decode(text.getvalue().encode(), strings(names), **options)) == rows


@pytest.mark.parametrize("quoting", ["needed", "all_valid"])
def test_what_pyarrow_writes_reads_back(decode, rng, quoting):
    def moment():
        return datetime(1900, 1, 1) + timedelta(microseconds=rng.randrange(2**53))

    columns = {
        "BOOLEAN": (pa.bool_(), lambda: rng.random() < 0.5),
        "TINYINT": (pa.int8(), lambda: rng.randrange(-128, 128)),
        "INT": (pa.int32(), lambda: rng.randrange(-(2**31), 2**31)),
        "BIGINT": (pa.int64(), lambda: rng.randrange(-(2**63), 2**63) >> rng.randrange(64)),
        "FLOAT": (pa.float32(), lambda: rng.uniform(-1, 1) * 10 ** rng.randrange(-30, 30)),
        "DOUBLE": (pa.float64(), lambda: rng.uniform(-1, 1) * 10.0 ** rng.randrange(-300, 300)),
        "DECIMAL(28,4)": (pa.decimal128(28, 4), lambda: Decimal(rng.randrange(10**28)) / 10**4),
        "DATE": (pa.date32(), lambda: date.fromordinal(rng.randrange(1, 3_000_000))),
        "TIMESTAMP": (pa.timestamp("us", "UTC"), lambda: moment().replace(tzinfo=UTC)),
        "TIMESTAMP_NTZ": (pa.timestamp("us"), moment),
        "STRING": (pa.string(), lambda: "x" * rng.randrange(3)),
    }
    table = pa.table(
        {
            name: pa.array([make() if rng.random() < 0.9 else None for _ in range(3000)], kind)
            for name, (kind, make) in columns.items()
        }
    )
    data = io.BytesIO()
    pyarrow.csv.write_csv(table, data, pyarrow.csv.WriteOptions(quoting_style=quoting))
    schema = ", ".join(f"`{name}` {name}" for name in columns)
    assert clean_rows(decode(data.getvalue(), schema)) == table.to_pylist()


def test_nested_columns_are_json_in_a_cell(decode):
    text = io.StringIO()
    csv.writer(text).writerows(
        [
            ["s", "a", "m"],
            ['{\n  "x": 1\n}', "[1, null]", '{"k": "v"}'],
            ["", "null", ""],
            ['{"x": "one", "y": 2}', '[1],"a":[2]', "{"],
            ['{"x": 4}'],
        ]
    )
    table = decode(
        text.getvalue().encode(), "s STRUCT<x: INT>, a ARRAY<INT>, m MAP<STRING, STRING>"
    )
    assert table["s"].to_pylist() == [{"x": 1}, None, {"x": None}, {"x": 4}]
    assert table["a"].to_pylist() == [[1, None], None, None, None]
    assert table["m"].to_pylist() == [[("k", "v")], None, None, None]
    assert [text and json.loads(text) for text in table["_rescued_data"].to_pylist()] == [
        None,
        None,
        {"s": {"x": "one", "y": 2}, "a": '[1],"a":[2]', "m": "{", "_file_path": "f"},
        None,
    ]
    assert table["_corrupt_record"].to_pylist() == [None, None, None, '"{""x"": 4}"']
