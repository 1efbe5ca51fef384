"""The main job on files that others wrote and ship, checked against Python's own parsers."""

import csv
import gzip
import json
import re
from collections import Counter
from datetime import UTC, date, datetime
from decimal import Decimal
from importlib.metadata import distribution
from pathlib import Path

import pytest

CLEAN = {"_rescued_data": None, "_corrupt_record": None}
IEEE = Path("/usr/share/ieee-data")
ISO_CODES = Path("/usr/share/iso-codes/json")


def vega(name: str) -> Path:
    return distribution("vega-datasets").locate_file(f"vega_datasets/_data/{name}")


def assert_same_rows(actual: list[dict], expected: list[dict]) -> None:
    """In any order, and with nothing rescued or corrupt unless a row says so."""

    def tally(rows: list[dict]) -> Counter:
        return Counter(json.dumps(CLEAN | row, sort_keys=True, default=str) for row in rows)

    ours, theirs = tally(actual), tally(expected)
    extra, missing = list(ours - theirs)[:3], list(theirs - ours)[:3]
    assert expected
    assert (extra, missing) == ([], [])


def parse_csv(path: Path, parsers: dict) -> list[dict]:
    with path.open(newline="", encoding="utf-8") as file:
        return [
            {name: parsers.get(name, str)(cell) if cell else None for name, cell in row.items()}
            for row in csv.DictReader(file)
        ]


def elements_as_lines(path: Path) -> list[str]:
    """The flat objects of a JSON array, each with its own bytes but for the line breaks."""
    return [text.replace("\n", " ") for text in re.findall(r"\{[^{}]*\}", path.read_text("utf-8"))]


def test_ieee_registries_with_quoted_newlines(pipeline):
    files = sorted(IEEE.glob("*.csv"))
    expected = [row for file in files for row in parse_csv(file, {})]
    assert any("\n" in (row["Organization Address"] or "") for row in expected)
    for file in files:
        pipeline.land(file.name, file.read_bytes())
    schema = ", ".join(f"`{name}` STRING" for name in expected[0])
    pipeline.define(schema, {"format": "csv"}, {"partitionBy": ["Registry"]}).run()
    assert_same_rows(pipeline.rows(), expected)


def parse_date(pattern: str):
    return lambda text: datetime.strptime(text, pattern).date()


TYPED_CSV = {
    "airports.csv": (
        "iata STRING, name STRING, city STRING, state STRING, country STRING, "
        "latitude DOUBLE, longitude DOUBLE",
        {},
        {"latitude": float, "longitude": float},
    ),
    "seattle-weather.csv": (
        "date DATE, precipitation DECIMAL(4, 1), temp_max DOUBLE, temp_min DOUBLE, wind DOUBLE, "
        "weather STRING",
        {"dateFormat": "yyyy/MM/dd"},
        {"date": parse_date("%Y/%m/%d"), "precipitation": Decimal}
        | dict.fromkeys(["temp_max", "temp_min", "wind"], float),
    ),
    "sf-temps.csv": (
        "date TIMESTAMP, temp DOUBLE",
        {"timestampFormat": "yyyy/MM/dd HH:mm:ss"},
        {
            "date": lambda text: datetime.strptime(text, "%Y/%m/%d %H:%M:%S").replace(tzinfo=UTC),
            "temp": float,
        },
    ),
    "stocks.csv": (
        "symbol STRING, date DATE, price DOUBLE",
        {"dateFormat": "MMM d yyyy"},
        {"date": parse_date("%b %d %Y"), "price": float},
    ),
}


@pytest.mark.parametrize("name", TYPED_CSV)
def test_typed_csv(pipeline, name):
    schema, options, parsers = TYPED_CSV[name]
    pipeline.land(name, vega(name).read_bytes())
    pipeline.define(schema, {"format": "csv"} | options).run()
    assert_same_rows(pipeline.rows(), parse_csv(vega(name), parsers))


def test_json_lines_of_source_code_with_many_escapes(pipeline):
    packed = distribution("human-eval").locate_file("human_eval/data/HumanEval.jsonl.gz")
    content = gzip.decompress(packed.read_bytes())
    expected = [json.loads(line) for line in content.splitlines()]
    pipeline.land("problems.jsonl", content)
    pipeline.define(", ".join(f"{name} STRING" for name in expected[0])).run()
    assert_same_rows(pipeline.rows(), expected)


def test_json_with_numbers_dates_and_nulls(pipeline):
    lines = elements_as_lines(vega("cars.json"))
    pipeline.land("cars.json", "\n".join(lines))
    pipeline.define(
        "Name STRING, Miles_per_Gallon DOUBLE, Cylinders TINYINT, Displacement DOUBLE, "
        "Horsepower SMALLINT, Weight_in_lbs INT, Acceleration DOUBLE, Year DATE, Origin STRING"
    ).run()
    expected = json.loads(vega("cars.json").read_text())
    for car in expected:
        car["Year"] = date.fromisoformat(car["Year"])
        for name in ("Miles_per_Gallon", "Displacement", "Acceleration"):
            car[name] = None if car[name] is None else float(car[name])
    assert_same_rows(pipeline.rows(), expected)


def test_json_in_many_alphabets_keeps_the_fields_that_the_schema_lacks(pipeline):
    columns = ["name", "alpha_3", "flag", "code"]
    expected = []
    for standard in ("3166-1", "3166-2", "639-3"):
        path = ISO_CODES / f"iso_{standard}.json"
        pipeline.land(path.name, "\n".join(elements_as_lines(path)))
        for record in json.loads(path.read_bytes())[standard]:
            known = {name: record.pop(name, None) for name in columns}
            expected.append(known | {"_rescued_data": record})
    pipeline.define(", ".join(f"{name} STRING" for name in columns)).run()

    rows = pipeline.rows()
    for row in rows:
        row["_rescued_data"] = json.loads(row["_rescued_data"])
        del row["_rescued_data"]["_file_path"]
    assert_same_rows(rows, expected)


def test_nested_json_lines_from_the_logs_of_other_engines(pipeline, public_data):
    expected = []
    for number, log in enumerate(sorted(public_data.glob("delta/*/_delta_log/*[0-9].json"))):
        pipeline.land(f"{number}.json", log.read_bytes())
        for line in filter(None, log.read_bytes().splitlines()):
            if add := json.loads(line).get("add"):
                wanted = {name: add.get(name) for name in ("path", "size", "dataChange", "stats")}
                expected.append(wanted | {"partitionValues": list(add["partitionValues"].items())})
    pipeline.define(
        "add STRUCT<path: STRING, size: BIGINT, dataChange: BOOLEAN, stats: STRING, "
        "partitionValues: MAP<STRING, STRING>>"
    ).run()
    assert_same_rows([row["add"] for row in pipeline.rows() if row["add"]], expected)
