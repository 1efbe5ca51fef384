"""Writing under constraints, generated columns, defaults and column mapping."""

import datetime
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from support.delta_log import field, metadata, protocol, read_entry, struct, write_entry

FEATURES = ["invariants", "checkConstraints", "generatedColumns", "allowColumnDefaults"]
POSITIVE = {"delta.constraints.Positive": "amount > 0"}
NESTED = "id BIGINT, `the p` STRING, s STRUCT<x: BIGINT>, l ARRAY<STRUCT<y: BIGINT>>, "
NESTED += "m MAP<STRING, STRUCT<z: BIGINT>>"
REST = "`the p`, s, l, m"
NESTED_ROW = {"id": 1, "the p": "a", "s": {"x": 2}, "l": [{"y": 3}], "m": {"k": {"z": 4}}}


def create(pipeline, *fields, **members):
    write_entry(pipeline.table(), 0, protocol(writers=FEATURES), metadata(*fields, **members))


def feed(pipeline, *rows, expect=0):
    pipeline.land(f"{len(list(pipeline.landing.iterdir()))}.json", rows)
    return pipeline.run(expect=expect).stderr


def select(pipeline, columns="*"):
    query = f"SELECT {columns} FROM bronze ORDER BY id"
    lines = pipeline.weir("sql", pipeline.file, query, "--format", "json").stdout.splitlines()
    return [tuple(json.loads(line).values()) for line in lines]


def generated(name, type_, sql):
    return field(name, type_, False, **{"delta.generationExpression": sql})


def create_with_fillers(pipeline):
    fields = field("id"), field("at", "timestamp"), generated("day", "date", "CAST(at AS DATE)")
    default = field("kind", "string", False, CURRENT_DEFAULT="'plain'")
    create(pipeline, *fields, default, partitionColumns=["day"])


@pytest.mark.parametrize(("amount", "shown"), [(-5, "-5"), (None, "null")])
def test_a_violation_stops_the_sink_with_the_name_and_the_values(pipeline, amount, shown):
    pipeline.define("id BIGINT, amount BIGINT", sink={"tableProperties": POSITIVE})
    feed(pipeline, {"id": 1, "amount": 1})
    said = feed(pipeline, {"id": 2, "amount": 1}, {"id": 3, "amount": amount}, expect=1)
    assert f"positive (amount > 0) is violated by a row with amount = {shown}" in said
    assert pipeline.values("id") == [1]
    rows = pa.table({"id": [4], "amount": [0]})
    with pytest.raises(Exception, match="failed validation"):
        write_deltalake(pipeline.table(), rows, mode="append", schema_mode="merge")


def test_a_new_constraint_must_hold_for_the_present_rows(pipeline):
    pipeline.define("id BIGINT, amount BIGINT")
    feed(pipeline, {"id": 1, "amount": 1}, {"id": 2, "amount": 0})
    pipeline.define("id BIGINT, amount BIGINT", sink={"tableProperties": POSITIVE})
    assert "present rows" in feed(pipeline, {"id": 3, "amount": 3}, expect=1)
    assert DeltaTable(pipeline.table()).metadata().configuration == {}
    DeltaTable(pipeline.table()).delete("id = 2")
    pipeline.run()
    assert DeltaTable(pipeline.table()).protocol().min_writer_version == 3
    assert pipeline.values("id") == [1, 3]


def test_a_constraint_that_a_rival_adds_binds_the_next_commit(pipeline):
    pipeline.define("id BIGINT").land("0.json", [{"id": 1}])
    run = pipeline.start()
    pipeline.wait_for_rows(1)
    DeltaTable(pipeline.table()).alter.add_constraint({"small": "id < 10"})
    pipeline.land("1.json", [{"id": 10}])
    assert run.wait() == 1
    assert "small (id < 10) is violated" in run.output
    assert pipeline.values("id") == [1]


def limited(type_, limit):
    return field("v", type_, __CHAR_VARCHAR_TYPE_STRING=limit)


STRINGS = {"type": "array", "elementType": "string", "containsNull": True}
LISTS = {"type": "map", "keyType": "string", "valueType": STRINGS, "valueContainsNull": True}
INVARIANT = {"delta.invariants": json.dumps({"expression": {"expression": "v.x > 3"}})}


@pytest.mark.parametrize(
    ("column", "ddl", "good", "bad"),
    [
        (limited("string", "varchar(3)"), "STRING", ["äöü", None], "abcd"),
        (limited(STRINGS, "array<char(1)>"), "ARRAY<STRING>", [["a", None], None], ["a", "bc"]),
        (
            limited(LISTS, "map<string,array<varchar(1)>>"),
            "MAP<STRING, ARRAY<STRING>>",
            [{"long": ["a"], "none": None}],
            {"k": ["ab"]},
        ),
        (
            limited(
                struct(field("d", "decimal(3,1)"), field("t", "string")),
                "struct<d:decimal(3,1),t:varchar(1)>",
            ),
            "STRUCT<t: STRING>",
            [{"t": "a"}, None],
            {"t": "ab"},
        ),
        (field("v", struct(field("x", **INVARIANT))), "STRUCT<x: BIGINT>", [{"x": 4}], {"x": 3}),
        (generated("v", "long", "id + 1"), "BIGINT", [1], 2),
    ],
)
def test_the_rules_of_a_column_are_checked(pipeline, column, ddl, good, bad):
    create(pipeline, field("id"), column)
    pipeline.define(f"id BIGINT, v {ddl}")
    feed(pipeline, *({"id": 0, "v": value} for value in good))
    said = feed(pipeline, {"id": 0, "v": bad}, expect=1)
    assert "`v`" in said and "is violated by a row with" in said
    assert len(select(pipeline)) == len(good)


def test_absent_columns_are_generated_in_the_pipelines_zone_or_defaulted(pipeline):
    create_with_fillers(pipeline)
    pipeline.define("id BIGINT, at TIMESTAMP", timeZone="Asia/Tokyo")
    feed(pipeline, {"id": 1, "at": "2024-01-01T10:00:00Z"}, {"id": 2, "at": "2024-01-01T20:00:00Z"})
    assert select(pipeline, "day, kind") == [("2024-01-01", "plain"), ("2024-01-02", "plain")]
    assert len(list(pipeline.table().glob("day=2024-01-0[12]/*.parquet"))) == 2


def test_a_merge_generates_defaults_and_checks_too(pipeline):
    create_with_fillers(pipeline)
    sink = {"merge": {"keys": "id"}, "tableProperties": {"delta.constraints.c": "year(at) > 2000"}}
    pipeline.define("id BIGINT, at TIMESTAMP", sink=sink)
    feed(pipeline, {"id": 1, "at": "2024-01-01"}, {"id": 2, "at": "2024-01-01"})
    feed(pipeline, {"id": 2, "at": "2024-05-05"})
    assert "constraint c" in feed(pipeline, {"id": 1, "at": "1999-01-01"}, expect=1)
    assert select(pipeline, "day, kind") == [("2024-01-01", "plain"), ("2024-05-05", "plain")]


def load_mapped(pipeline, mode):
    properties = {"delta.columnMapping.mode": mode, "delta.dataSkippingStatsColumns": "s.x"}
    sink = {"partitionBy": ["the p"], "tableProperties": properties}
    feed(pipeline.define(NESTED, sink=sink), NESTED_ROW)
    feed(pipeline.define(NESTED + ", more BIGINT", sink=sink), NESTED_ROW | {"id": 2, "more": 5})


@pytest.mark.parametrize("mode", ["name", "id"])
def test_mapped_columns_are_stored_under_their_physical_names_and_ids(pipeline, mode):
    load_mapped(pipeline, mode)
    [table] = read_entry(pipeline.table(), 2, "metaData")
    marks = {item["name"]: item["metadata"] for item in json.loads(table["schemaString"])["fields"]}
    names = {name: mark["delta.columnMapping.physicalName"] for name, mark in marks.items()}
    highest = len(marks) + len("xyz")
    assert marks["more"]["delta.columnMapping.id"] == highest
    assert table["configuration"]["delta.columnMapping.maxColumnId"] == str(highest)

    [add] = read_entry(pipeline.table(), 3, "add")
    assert add["partitionValues"] == {names["the p"]: "a"}
    stored = pq.read_schema(pipeline.table() / add["path"])
    ids = {item.name: int(item.metadata[b"PARQUET:field_id"]) for item in stored}
    del marks["the p"]
    assert ids == {names[name]: mark["delta.columnMapping.id"] for name, mark in marks.items()}
    inner = stored.field(names["s"]).type[0].name
    assert json.loads(add["stats"])["minValues"] == {names["s"]: {inner: 2}}

    pipeline.weir("table", "optimize", pipeline.table())
    rest = list(NESTED_ROW.values())[1:]
    assert select(pipeline, f"id, {REST}, more") == [(1, *rest, None), (2, *rest, 5)]


@pytest.mark.parametrize("mode", ["name", "id"])
def test_spark_reads_and_changes_a_mapped_table(pipeline, spark, mode):
    load_mapped(pipeline, mode)
    table = f"delta.`{pipeline.table()}`"
    spark.sql(f"ALTER TABLE {table} DROP COLUMN more")
    spark.sql(f"INSERT INTO {table} (id, {REST}) SELECT 3, {REST} FROM {table} WHERE id = 1")
    feed(pipeline, NESTED_ROW | {"id": 4, "more": 6})
    pipeline.weir("table", "optimize", pipeline.table())
    query = f"SELECT id, {REST}, more FROM {table} WHERE s.x = 2 AND `the p` = 'a' ORDER BY id"
    rows = spark.sql(query).collect()
    expected = [NESTED_ROW | {"id": n, "more": 6 if n == 4 else None} for n in (1, 2, 3, 4)]
    assert [row.asDict(recursive=True) for row in rows] == expected


def test_the_rules_that_spark_sets_are_honoured(pipeline, spark):
    from delta.tables import DeltaTable as SparkTable

    table = f"delta.`{pipeline.table()}`"
    builder = SparkTable.create(spark).location(str(pipeline.table())).addColumn("id", "BIGINT")
    builder.addColumn("at", "TIMESTAMP").addColumn("kind", "STRING")
    builder.addColumn("day", "DATE", generatedAlwaysAs="CAST(at AS DATE)").partitionedBy("day")
    builder.property("delta.feature.allowColumnDefaults", "supported").execute()
    spark.sql(f"ALTER TABLE {table} ADD COLUMN code VARCHAR(2)")
    spark.sql(f"ALTER TABLE {table} ALTER COLUMN kind SET DEFAULT 'plain'")
    spark.sql(f"ALTER TABLE {table} ADD CONSTRAINT known CHECK (id IN (1, 2))")
    pipeline.define("id BIGINT, at TIMESTAMP, code STRING")
    feed(pipeline, {"id": 1, "at": "2024-03-04 05:06:07", "code": "ab"})
    rows = spark.sql(f"SELECT day, kind, code FROM {table} WHERE at > '2024-03-04'").collect()
    assert rows == [(datetime.date(2024, 3, 4), "plain", "ab")]
    assert "constraint known" in feed(pipeline, {"id": 3}, expect=1)
    pipeline.weir("skip", pipeline.file, "landing", "--file", pipeline.landing / "1.json")
    assert "varchar(2)" in feed(pipeline, {"id": 2, "code": "abc"}, expect=1)
