"""Compaction, log cleanup and `weir table`."""

import json
import os
import random
import shutil
import signal
import time
from collections import Counter

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from support import DEADLINE_S, wait_until
from support.delta_log import (
    add_action,
    data_file,
    field,
    log_file,
    metadata,
    protocol,
    read_entry,
    write_entry,
)
from support.tables import read_table

TIER = 16
SCHEMA = "id BIGINT"


def live_files(pipeline):
    return DeltaTable(pipeline.table()).file_uris()


def history(pipeline, *flags):
    lines = pipeline.weir("table", "history", pipeline.table(), "--format", "json", *flags).stdout
    return [json.loads(line) for line in lines.splitlines()]


def operations(pipeline):
    return Counter(entry["operation"] for entry in history(pipeline))


def scatter(pipeline, count, **sink):
    """A table of `count` files of one row each, and a pipeline that adds to it."""
    adds = [{"add": data_file_in(pipeline, id=[n])} for n in range(count)]
    write_entry(pipeline.table(), 0, protocol(), metadata(), *adds)
    pipeline.define(SCHEMA, sink={"appendToExisting": True} | sink)
    return [add["add"] for add in adds]


def data_file_in(pipeline, **columns):
    pipeline.table().mkdir(parents=True, exist_ok=True)
    return data_file(pipeline.table(), **columns)


def feed(pipeline, *ids):
    pipeline.land(f"{ids[0]}.json", [{"id": n} for n in ids])
    return pipeline.run()


def is_append(entry):
    deadline = time.monotonic() + DEADLINE_S
    while not entry.exists() and time.monotonic() < deadline:
        time.sleep(0.001)
    return "STREAMING UPDATE" in entry.read_text()


def commit_each(pipeline, ids):
    """Gives each id once a running pipeline has committed it. The table has no append yet."""
    version = -1
    for n in ids:
        pipeline.land(f"{n}.json", [{"id": n}])
        while not is_append(log_file(pipeline.table(), version := version + 1)):
            pass
        yield n


def log_files(pipeline, suffix):
    return sorted((pipeline.table() / "_delta_log").glob(f"[0-9]*.{suffix}"))


def age(*paths, days=40):
    then = time.time() - days * 86400
    for path in paths:
        os.utime(path, (then, then), follow_symlinks=False)


def vacuum(pipeline, *flags, **options):
    return pipeline.weir("table", "vacuum", pipeline.table(), *flags, **options)


# Compaction


@pytest.mark.full
def test_500_one_row_batches_leave_few_files_and_idling_commits_nothing(pipeline):
    trigger = {"processingTime": "1 millisecond"}
    run = pipeline.define(SCHEMA, trigger=trigger).start()
    list(commit_each(pipeline, range(500)))
    wait_until(lambda: len(live_files(pipeline)) <= 50, "compaction")
    time.sleep(0.2)
    assert run.stop() == 0
    assert len(live_files(pipeline)) <= 50
    assert pipeline.values("id") == list(range(500))
    assert operations(pipeline)["STREAMING UPDATE"] == 500
    rewritten = 0
    for entry in history(pipeline)[:-1]:
        adds = read_entry(pipeline.table(), entry["version"], "add")
        assert adds
        if entry["operation"] == "OPTIMIZE":
            removes = read_entry(pipeline.table(), entry["version"], "remove")
            assert not any(action["dataChange"] for action in adds + removes)
            rewritten += int(entry["operationMetrics"]["numOutputRows"])
    assert rewritten <= 2 * 500  # 16**2 < 500 < 16**3


def test_short_runs_compact_once_a_tier_is_full(pipeline):
    scatter(pipeline, TIER - 2)
    feed(pipeline, 100)
    assert len(live_files(pipeline)) == TIER - 1
    feed(pipeline, 101)
    assert len(live_files(pipeline)) == 1
    feed(pipeline, 102)
    assert pipeline.values("id") == [*range(TIER - 2), 100, 101, 102]
    assert operations(pipeline)["OPTIMIZE"] == 1


@pytest.mark.parametrize(
    "sink",
    [
        {"autoCompact": False},
        {"tableProperties": {"delta.autoOptimize.autoCompact": "false"}},
        {"tableProperties": {"delta.enableRowTracking": "true"}},
        {"targetFileSize": 100},
    ],
)
def test_what_is_not_to_be_compacted_is_left_alone(pipeline, sink):
    pipeline.define(SCHEMA, sink=sink).run()
    adds = [{"add": data_file_in(pipeline, id=[n])} for n in range(TIER)]
    write_entry(pipeline.table(), 1, *adds)
    pipeline.define(SCHEMA, sink=sink | {"appendToExisting": True})
    feed(pipeline, 100)
    assert len(live_files(pipeline)) == TIER + 1


def test_a_sink_that_merges_compacts_too(pipeline):
    scatter(pipeline, TIER, merge={"keys": "id", "deleteWhen": "id = 3"})
    feed(pipeline, 100)
    assert len(live_files(pipeline)) == 1
    feed(pipeline, 3, 4)
    assert pipeline.values("id") == [0, 1, 2, *range(4, TIER), 100]


@pytest.mark.parametrize("action", ["kill", "EIO"])
@pytest.mark.parametrize("point", ["before_commit", "after_commit"])
def test_a_failure_in_compaction_loses_and_repeats_nothing(pipeline, point, action):
    scatter(pipeline, TIER)
    fired = pipeline.arm(f"compact.{point}", action)
    feed(pipeline, 100)
    assert fired.exists()
    feed(pipeline, 101)
    assert pipeline.values("id") == [*range(TIER), 100, 101]
    assert len(live_files(pipeline)) <= 2


def test_rows_that_a_rival_deletes_during_compaction_stay_deleted(pipeline):
    scatter(pipeline, 5)
    pipeline.arm("compact.before_commit", "stop")
    optimize = pipeline.spawn("table", "optimize", pipeline.table())
    os.waitid(os.P_PID, optimize.pid, os.WSTOPPED)
    DeltaTable(pipeline.table()).delete("id = 3")
    assert optimize.stop(signal.SIGCONT) == 0
    assert pipeline.values("id") == [0, 1, 2, 4]
    assert len(list(pipeline.table().glob("part-*"))) == len(live_files(pipeline)) == 1


@pytest.mark.parametrize("seed", range(2))
def test_optimize_keeps_every_row_and_leaves_a_file_for_each_partition(pipeline, seed):
    rng = random.Random(seed)
    for batch in range(5):
        count = rng.choice([1, 50, 40_000])
        rows = {
            "id": [batch * 100_000 + n for n in range(count)],
            "p": pa.array([rng.choice(["a:b c", "ü", None]) for _ in range(count)], pa.string()),
            "text": [rng.randbytes(100).hex() for _ in range(count)],
            "list": pa.array([[n] * (n % 3) for n in range(count)], pa.list_(pa.int64())),
        }
        write_deltalake(pipeline.table(), pa.table(rows), mode="append", partition_by=["p"])
    before = pipeline.rows(order_by="id")
    assert "Merged" in pipeline.weir("table", "optimize", pipeline.table()).stdout
    assert pipeline.rows(order_by="id") == before
    assert len(live_files(pipeline)) == 3
    assert "no small files" in pipeline.weir("table", "optimize", pipeline.table()).stdout


def test_optimize_copies_partition_values_as_they_are(pipeline):
    values = {"partitionValues": {"at": "2024-01-01 10:00:00"}}
    adds = [{"add": data_file_in(pipeline, id=[n]) | values} for n in range(2)]
    table = metadata(field("id"), field("at", "timestamp"), partitionColumns=["at"])
    write_entry(pipeline.table(), 0, protocol(), table, *adds)
    pipeline.weir("table", "optimize", pipeline.table())
    [add] = read_entry(pipeline.table(), 1, "add")
    assert add["partitionValues"] == values["partitionValues"]


def test_spark_reads_a_table_with_deletion_vectors_after_optimize_and_vacuum(pipeline, spark):
    properties = {"delta.enableDeletionVectors": "true"}
    feed(pipeline.define(SCHEMA, sink={"tableProperties": properties}), *range(10))
    table = f"delta.`{pipeline.table()}`"
    spark.sql(f"DELETE FROM {table} WHERE id % 2 = 1")
    assert "nothing to delete" in vacuum(pipeline, "--retain", "0 hours", "--force").stdout
    pipeline.weir("table", "optimize", pipeline.table())
    deleted = vacuum(pipeline, "--retain", "0 hours", "--force", "--yes").stdout
    assert "deletion_vector_" in deleted and "Deleted 2 files" in deleted
    assert sorted(row.id for row in spark.table(table).collect()) == [0, 2, 4, 6, 8]


# Log cleanup


def checkpoint_often(pipeline, **properties):
    properties["delta.checkpointInterval"] = "2"
    pipeline.define(SCHEMA, sink={"tableProperties": properties})
    for n in range(5):
        feed(pipeline, n)


def versions(pipeline, suffix="json"):
    return [int(path.name[:20]) for path in log_files(pipeline, suffix)]


def test_the_log_is_cleaned_up_to_the_newest_expired_checkpoint(pipeline):
    checkpoint_often(pipeline)
    stale, fresh = (pipeline.table() / f"_delta_log/.{name}.tmp" for name in ("stale", "fresh"))
    stale.touch()
    fresh.touch()
    age(stale, *log_files(pipeline, "json")[:4], *log_files(pipeline, "parquet")[:1])
    feed(pipeline, 5)
    assert versions(pipeline) == [2, 3, 4, 5, 6]
    assert fresh.exists() and not stale.exists()
    assert len(read_table(pipeline.table(), version=2)) == 2
    assert [entry["version"] for entry in history(pipeline)] == [6, 5, 4, 3, 2]
    feed(pipeline, 6)
    assert pipeline.values("id") == list(range(7))


def test_a_crash_in_the_cleanup_leaves_no_gap(pipeline):
    checkpoint_often(pipeline)
    age(*log_files(pipeline, "*"))
    fired = pipeline.arm("log_clean.before_remove", hit=2)
    feed(pipeline, 5)
    assert fired.exists() and versions(pipeline) == list(range(1, 7))
    assert pipeline.values("id") == list(range(6))


def test_a_torn_checkpoint_does_not_take_the_place_of_entries(pipeline):
    checkpoint_often(pipeline)
    log_file(pipeline.table(), 2, "checkpoint.parquet").write_bytes(b"torn")
    age(*log_files(pipeline, "json")[:4])
    feed(pipeline, 5)
    assert versions(pipeline) == list(range(7))


@pytest.mark.parametrize(
    "properties",
    [{"delta.enableExpiredLogCleanup": "false"}, {"delta.logRetentionDuration": "50 days"}],
)
def test_properties_hold_off_the_cleanup(pipeline, properties):
    checkpoint_often(pipeline, **properties)
    age(*log_files(pipeline, "*"))
    feed(pipeline, 5)
    assert versions(pipeline) == list(range(7))


# The command


def test_history_finds_a_table_by_name_and_shows_the_newest_first(pipeline):
    feed(pipeline.define(SCHEMA), 1, 2)
    DeltaTable(pipeline.table()).delete("id = 1")
    newest, ours = history(pipeline, "--limit", "2")
    assert (newest["version"], newest["operation"]) == (2, "DELETE")
    assert ours["operationMetrics"]["numOutputRows"] == "2"
    shown = pipeline.weir("table", "history", "bronze", "--pipeline", pipeline.file).stdout
    assert shown.index("DELETE") < shown.index("STREAMING UPDATE") < shown.index("CREATE TABLE")


@pytest.mark.parametrize(
    ("arguments", "status", "error"),
    [
        (["shrink", "tables/bronze"], 2, "history, optimize or vacuum"),
        (["history"], 2, "no TABLE"),
        (["history", "bronze"], 1, "--pipeline"),
        (["vacuum", "landing", "--yes"], 1, "not a Delta table"),
        (["optimize", "tables/bronze", "--dry-run"], 2, "no option '--dry-run'"),
        (["history", "tables/bronze", "--limit", "x"], 2, "--limit"),
        (["vacuum", "tables/bronze", "--retain", "7"], 2, "such as '7 days'"),
        (["vacuum", "tables/bronze", "--retain", "6 days", "--yes"], 2, "--force"),
    ],
)
def test_a_wrong_request_says_what_to_do(pipeline, arguments, status, error):
    scatter(pipeline, 1)
    assert error in pipeline.weir("table", *arguments, expect=status).stderr


def removal(add, days_ago):
    then = int((time.time() - days_ago * 86400) * 1000)
    return {"remove": {"path": add["path"], "deletionTimestamp": then, "dataChange": True}}


def test_vacuum_shows_and_asks_and_then_deletes_only_what_has_expired(pipeline):
    table = pipeline.table()
    live, old, recent = scatter(pipeline, 3)
    changes = [table / f"_change_data/{name}.parquet" for name in ("old", "recent")]
    changes[0].parent.mkdir()
    for version, (add, days, change) in enumerate([(old, 10, changes[0]), (recent, 3, changes[1])]):
        change.touch()
        cdc = {"cdc": add_action(f"_change_data/{change.name}", dataChange=False)}
        write_entry(table, version + 1, removal(add, days), cdc)
    orphan = data_file_in(pipeline, id=[9])
    age(*table.rglob("*"))
    age(log_file(table, 1), days=10)
    age(log_file(table, 2), days=3)
    unfinished = data_file_in(pipeline, id=[9])
    before = set(table.rglob("*.parquet"))

    expired = {old["path"], orphan["path"], "_change_data/old.parquet"}
    asked = vacuum(pipeline, expect=2)
    assert expired < set(asked.stdout.splitlines()) and "cannot know" in asked.stdout
    assert "would delete 3 files" in vacuum(pipeline, "--dry-run", "--yes").stdout
    assert "would delete 1 file" in vacuum(pipeline, "--dry-run", "--retain", "2 weeks").stdout
    assert set(table.rglob("*.parquet")) == before
    vacuum(pipeline, "--yes")
    kept = {table / add["path"] for add in (live, recent, unfinished)}
    assert set(table.rglob("*.parquet")) == kept | {changes[1]}


def test_vacuum_stays_inside_its_table(pipeline):
    table, outside = pipeline.table(), pipeline.folder / "outside"
    [live] = scatter(pipeline, 1)
    outside.mkdir()
    names = ["_state/a.parquet", ".hidden/a.parquet", "notes.txt", "inner/a.parquet", "x y.parquet"]
    kept = [table / name for name in names] + [outside / "a.parquet", table / "absolute.parquet"]
    for path in kept:
        path.parent.mkdir(exist_ok=True)
        shutil.copy(table / live["path"], path)
    (table / "inner/_delta_log").mkdir()
    (table / "folder").symlink_to(outside)
    (table / "link.parquet").symlink_to(outside / "a.parquet")
    (pipeline.folder / "alias").symlink_to(table)
    spellings = ["./x%20y.parquet", f"file://{pipeline.folder}/alias/absolute.parquet"]
    adds = [{"add": add_action(path)} for path in spellings]
    write_entry(
        table, 1, *adds, removal({"path": "../../outside/a.parquet"}, 30), removal(live, 30)
    )
    age(*table.rglob("*"), *kept)
    assert "Deleted 1 file" in pipeline.weir("table", "vacuum", "alias/", "--yes").stdout
    assert all(path.exists() for path in [*kept, table / "link.parquet"])


# Beside a stream that reads the table


def start_chain(pipeline, **sink):
    """`landing` feeds `bronze`, which `tail` reads into `silver`."""
    sources = {
        "landing": {"format": "json", "path": "landing", "schema": SCHEMA},
        "tail": {"format": "delta", "table": "bronze"},
    }
    sinks = {
        "bronze": {"from": "landing", "table": "bronze"} | sink,
        "silver": {"from": "tail", "table": "silver"},
    }
    return pipeline.write({"sources": sources, "sinks": sinks}).start()


def test_each_row_arrives_once_downstream_while_others_compact_too(pipeline):
    run, count = start_chain(pipeline), 3 * TIER
    for n in commit_each(pipeline, range(count)):
        if n == 5:
            DeltaTable(pipeline.table()).optimize.compact()
        if n == 10:
            pipeline.weir("table", "optimize", pipeline.table())
    pipeline.wait_for_rows(count, "silver")
    wait_until(lambda: operations(pipeline)["OPTIMIZE"] >= 3, "the sink's own compaction")
    assert run.stop() == 0
    assert pipeline.values("id") == pipeline.values("id", "silver") == list(range(count))


def test_cleanup_and_vacuum_keep_what_a_paused_reader_needs(pipeline):
    properties = {"delta.checkpointInterval": "2", "delta.logRetentionDuration": "0 seconds"}
    run = start_chain(pipeline, tableProperties=properties)
    for n in commit_each(pipeline, range(10)):
        if n == 0:
            pipeline.wait_for_rows(1, "silver")
            pipeline.weir("stop", pipeline.file, "tail")
    pipeline.weir("table", "optimize", pipeline.table())
    at_once = ["--retain", "0 seconds", "--force"]
    assert "would delete 10 files" in vacuum(pipeline, *at_once, "--dry-run").stdout
    assert "still reads" in vacuum(pipeline, *at_once, "--yes", "--pipeline", pipeline.file).stdout
    pipeline.weir("start", pipeline.file, "tail")
    pipeline.wait_for_rows(10, "silver")
    assert run.stop() == 0
    pipeline.run()
    feed(pipeline, 10)
    assert pipeline.values("id", "silver") == list(range(11))
    assert versions(pipeline)[0] >= 8
