"""The Delta log: opening, preparing, racing and checkpoints, judged by delta-rs and Spark."""

import json
import os
import random
import re
import shutil
import signal
import time
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from support.delta_log import (
    Log,
    LogError,
    add_action,
    clean_log,
    data_file,
    field,
    log_file,
    metadata,
    protocol,
    read_checkpoint,
    read_entry,
    struct,
    write_entry,
)
from support.tables import read_rows, read_table


@pytest.fixture
def table(tmp_path):
    return tmp_path / "table"


@pytest.fixture
def make_log(table):
    made = []

    def make(fail_points: str = "", path: Path = table) -> Log:
        made.append(Log(path, fail_points))
        return made[-1]

    yield make
    for log in made:
        log.close()


@pytest.fixture
def log(make_log):
    return make_log()


def fails(pattern):
    return pytest.raises(LogError, match=pattern)


def ids(table):
    return sorted(read_table(table)["id"].to_pylist())


def rival_append(table, *values, **options):
    write_deltalake(table, pa.table({"id": values}), mode="append", **options)


def live_paths(table):
    return sorted(map(unquote, pa.table(DeltaTable(table).get_add_actions())["path"].to_pylist()))


def fill(log, count):
    log.start()
    for batch in range(1, count + 1):
        log.append(batch)


# Opening


def test_public_tables_open_as_delta_rs_sees_them(public_data, make_log):
    paths = [path for path in (public_data / "delta").iterdir() if path.is_dir()]
    assert len(paths) > 10
    for path in paths:
        ours, theirs = make_log(path=path)("snapshot"), DeltaTable(path)
        assert ours["version"] == theirs.version(), path
        assert ours["schema"] == json.loads(theirs.schema().to_json()), path
        assert sorted(map(unquote, ours["files"])) == live_paths(path), path


def test_a_folder_with_no_log_is_at_version_minus_one(log, table):
    assert log("open") == {"version": -1, "id": None, "txns": {}}
    assert not log("has_files")
    assert not table.exists()


@pytest.mark.parametrize("hint", [None, "", '{"vers', '{"version":2}', '{"version":99}', "[3]"])
def test_the_last_checkpoint_is_only_a_hint(log, table, hint):
    fill(log, 5)
    log("checkpoint", version=2)
    log("checkpoint", version=4)
    clean_log(table, before=4)
    path = table / "_delta_log/_last_checkpoint"
    path.unlink() if hint is None else path.write_text(hint)
    assert log("open")["txns"]["app"]["version"] == 5
    log("checkpoint", version=5)
    assert json.loads(path.read_text()) == {"version": 5, "size": 8}


def test_a_checkpoint_in_parts_counts_only_when_complete(log, table):
    fill(log, 4)
    log("checkpoint", version=3)
    whole = log_file(table, 3, "checkpoint.parquet")
    rows = pq.read_table(whole)
    whole.unlink()
    for part in range(3):
        assert log("snapshot")["checkpoint"] == -1
        path = log_file(table, 3, f"checkpoint.{part + 1:010}.{3:010}.parquet")
        pq.write_table(rows.slice(2 * part, 2), path)
    clean_log(table, before=3)
    assert len(log("snapshot")["files"]) == 4


def test_a_torn_checkpoint_gives_way_to_the_entries(log, table):
    fill(log, 3)
    log("checkpoint", version=2)
    os.truncate(log_file(table, 2, "checkpoint.parquet"), 100)
    assert len(log("snapshot")["files"]) == 3
    log_file(table, 0).unlink()
    with fails("data.*version 0 is missing.*checkpoint.parquet"):
        log("open")


def test_a_gap_is_an_error(log, table):
    fill(log, 3)
    log_file(table, 2).unlink()
    with fails("data.*gap: version 2 is missing"):
        log("open")


@pytest.mark.parametrize("text", ["", '{"add":{"path":"a', "[]\n", "\0\0\0", '{"txn":{}}'])
def test_a_damaged_entry_is_an_error(log, table, text):
    fill(log, 1)
    log_file(table, 1).write_text(text)
    with fails("data.*damaged"):
        log("open")


def test_random_damage_is_reported_or_harmless(log, table):
    log.start("id BIGINT, m MAP<STRING,ARRAY<DECIMAL(5,2)>>")
    log.append(1)
    rng, outcomes = random.Random(1), set()
    for _ in range(300):
        path = log_file(table, rng.randrange(2))
        sound = path.read_text()
        token = rng.choice(list(re.finditer(r'(?<=:)("[^"\\]*"|\w+|\{\}|\[\])|\w+', sound)))
        junk = rng.choice(["null", "-1", "{}", "[1]", '"x"', "x", ""])
        path.write_text(sound[: token.start()] + junk + sound[token.end() :])
        try:
            log("snapshot")
            log.start()
            outcomes.add("harmless")
        except LogError as error:
            outcomes.add(str(error).split(":")[0])
        path.write_text(sound)
        log_file(table, 2).unlink(missing_ok=True)
    assert outcomes == {"harmless", "data", "refused"}


def test_has_files_sees_through_removes(log, table):
    fill(log, 2)
    log("checkpoint", version=2)
    assert log("has_files")
    DeltaTable(table).delete()
    log("open")
    assert not log("has_files")


# Preparing


def test_every_type_makes_the_round_trip(log, table):
    ddl = (
        "a BOOLEAN, b TINYINT, c SMALLINT, d INT NOT NULL, e BIGINT, f FLOAT, g DOUBLE, "
        "h DECIMAL(38,9), i DATE, j TIMESTAMP, k TIMESTAMP_NTZ, l STRING, m BINARY, "
        "n STRUCT<`x y`: ARRAY<MAP<STRING, INT>>>"
    )
    log.start(ddl, partition_by=["I", "b"])
    assert log("snapshot")["ddl"].replace(" ", "") == ddl.replace(" ", "")
    assert DeltaTable(table).metadata().partition_columns == ["i", "b"]
    assert log("snapshot")["schema"] == json.loads(DeltaTable(table).schema().to_json())
    assert log("prepare", schema=ddl)["version"] == 0


def test_new_columns_leave_the_rest_of_the_metadata_whole(log, table):
    def fields(*added):
        inner = struct(field("x", comment="inner", weight=0.1), *added)
        array = {"type": "array", "elementType": inner, "containsNull": False}
        return field("id", nullable=False, comment="ż"), field("s", inner), field("a", array)

    members = {"name": "n", "description": "d", "configuration": {"k": "v"}, "future": [1]}
    write_entry(table, 0, protocol(), metadata(*fields(), **members))
    ddl = "ID INT, s STRUCT<y: BIGINT NOT NULL>, a ARRAY<STRUCT<X: BIGINT, y: BIGINT>>, z BIGINT"
    with fails("refused.*`z`.*mergeSchema"):
        log.start(ddl)
    log.start(ddl, merge=True)
    [written] = read_entry(table, 1, "metaData")
    assert json.loads(written.pop("schemaString")) == struct(*fields(field("y")), field("z"))
    assert written.items() < metadata(**members)["metaData"].items()
    assert len(written) == 7
    assert not read_entry(table, 1, "protocol")


@pytest.mark.parametrize(
    ("wish", "error"),
    [
        ({"schema": "id STRING, p INT"}, "refused.*`id` is STRING"),
        ({"schema": "p INT, v INT"}, "refused.*`id` is NOT NULL"),
        ({"schema": "id INT, nothing INT", "merge": True}, "refused.*nothing"),
        ({"partition_by": []}, r'refused.*partitioned by \["p"\], not by \[\]'),
        ({"partition_by": ["id"]}, "refused.*partitioned by"),
        ({"partition_by": ["q"]}, "config.*no column `q`"),
        ({"partition_by": ["p", "P"]}, "config.*twice"),
        ({"partition_by": ["p", "id"]}, "config.*not a partition column"),
        ({"schema": "id INT, p ARRAY<INT>", "partition_by": ["p"]}, "config.*array"),
        ({"properties": {"delta.feature.clustering": "supported"}}, "config.*CLUSTER BY"),
        ({"properties": {"delta.apendOnly": "true"}}, "config.*did you mean 'delta.appendOnly'"),
        ({"properties": {"delta.appendOnly": "maybe"}}, "config.*delta.appendOnly.*maybe"),
        ({"properties": {"delta.checkpointInterval": "0"}}, "config.*checkpointInterval"),
        ({"properties": {"delta.logRetentionDuration": "1 month"}}, "config.*interval"),
        ({"properties": {"delta.columnMapping.mode": "name"}}, "refused.*columnMapping"),
        ({"properties": {"delta.constraints.c": "id >"}}, "config.*PARSE_SYNTAX"),
        ({"properties": {"delta.feature.rowTraking": "supported"}}, "config.*mean 'rowTracking'"),
    ],
)
def test_a_wish_that_cannot_be_met_says_why(log, table, wish, error):
    fields = field("id", nullable=False), field("p"), field("v"), field("nothing", "void")
    write_entry(table, 0, protocol(), metadata(*fields, partitionColumns=["p"]))
    with fails(error):
        log.start(**{"schema": "id INT, p INT"} | wish)
    assert not log_file(table, 1).exists()


def test_the_change_feed_keeps_its_own_column_names(log):
    with fails("refused.*`_change_type`"):
        log.start("_change_type STRING", properties={"delta.enableChangeDataFeed": "true"})


def test_properties_are_spelled_as_readers_expect(log, table):
    wished = {"DELTA.APPENDONLY": "TRUE", "delta.logRetentionDuration": "2 days", "Team": "X"}
    log.start(properties=wished | {"delta.feature.domainMetadata": "supported"})
    assert DeltaTable(table).metadata().configuration == {
        "delta.appendOnly": "true",
        "delta.logRetentionDuration": "interval 2 days",
        "Team": "X",
    }
    assert log("prepare", schema="id BIGINT", properties=wished)["version"] == 0


BASE = "appendOnly invariants"


@pytest.mark.parametrize("exists", [False, True])
@pytest.mark.parametrize(
    ("properties", "versions", "readers", "writers"),
    [
        ({"delta.enableDeletionVectors": "false"}, (1, 2), "", ""),
        ({"delta.enableChangeDataFeed": "true"}, (1, 4), "", ""),
        ({"delta.minWriterVersion": "3"}, (1, 3), "", ""),
        ({"delta.enableDeletionVectors": "true"}, (3, 7), "deletionVectors", BASE),
        ({"delta.enableTypeWidening": "true"}, (3, 7), "typeWidening", BASE),
        ({"delta.enableRowTracking": "true"}, (1, 7), "", f"{BASE} rowTracking domainMetadata"),
        ({"delta.enableInCommitTimestamps": "true"}, (1, 7), "", f"{BASE} inCommitTimestamp"),
        (
            {"delta.checkpointPolicy": "v2", "delta.enableChangeDataFeed": "true"},
            (3, 7),
            "v2Checkpoint",
            f"{BASE} changeDataFeed",
        ),
    ],
)
def test_properties_raise_the_protocol(log, table, exists, properties, versions, readers, writers):
    if exists:
        log.start()
    log.start(properties=properties)
    found = DeltaTable(table).protocol()
    assert (found.min_reader_version, found.min_writer_version) == versions
    assert sorted(found.reader_features or []) == readers.split()
    assert sorted(found.writer_features or []) == sorted(f"{readers} {writers}".split())


def test_a_zoneless_timestamp_keeps_what_the_old_protocol_implied(log, table):
    write_entry(table, 0, {"protocol": {"minReaderVersion": 2, "minWriterVersion": 5}}, metadata())
    log.start("id BIGINT, s STRUCT<t: TIMESTAMP_NTZ>", merge=True)
    [raised] = read_entry(table, 1, "protocol")
    assert raised["readerFeatures"] == ["columnMapping", "timestampNtz"]
    implied = f"{BASE} checkConstraints changeDataFeed generatedColumns columnMapping timestampNtz"
    assert raised["writerFeatures"] == implied.split()


def nested(**marks):
    return metadata(field("id"), field("s", struct(field("x", **marks))))


@pytest.mark.parametrize(
    ("feature", "active"),
    [
        ("columnMapping", metadata(configuration={"delta.columnMapping.mode": "id"})),
        ("icebergCompatV2", metadata(configuration={"delta.enableIcebergCompatV2": "true"})),
        ("invariants", nested(**{"delta.invariants": "{}"})),
        ("generatedColumns", nested(**{"delta.generationExpression": "id"})),
        ("identityColumns", nested(**{"delta.identity.start": 1})),
        ("allowColumnDefaults", nested(CURRENT_DEFAULT="1")),
    ],
)
def test_a_feature_is_refused_only_while_it_is_in_use(log, table, feature, active):
    write_entry(table, 0, protocol(writers=[feature]), metadata())
    log.start().append(1)
    write_entry(table, 2, active)
    with fails(f"transient.*{feature}"):
        log.append(2)
    with fails(f"refused.*{feature}.*; "):
        log.start()


@pytest.mark.parametrize(
    ("actions", "error"),
    [
        ([protocol(["catalogManaged"]), metadata()], "catalogManaged.*catalog"),
        ([protocol(["teleport"]), metadata()], "teleport"),
        ([protocol(writers=["teleport"]), metadata()], "teleport"),
        ([{"protocol": {"minReaderVersion": 1, "minWriterVersion": 8}}, metadata()], "Version 8"),
        ([protocol(), metadata(field("id"), field("s", struct()))], "`s`.*no fields"),
        ([protocol(), nested(__CHAR_VARCHAR_TYPE_STRING="array<char(3)>")], "`x`.*VARCHAR"),
        ([protocol(), metadata(configuration={"delta.constraints.c": "odd(id)"})], "constraint c"),
    ],
)
def test_what_weir_lacks_is_refused_by_name(log, table, actions, error):
    write_entry(table, 0, *actions)
    with fails(f"refused.*{error}"):
        log.start()


# Committing


def test_a_commit_describes_itself(log, table):
    log.start()
    adds = [data_file(table, id=[1, 2]), data_file(table, id=[3])]
    log("append", adds=adds, app_id="app", batch=7, info={"userMetadata": "note"})
    info, created = DeltaTable(table).history()
    assert (info["operation"], created["operation"]) == ("STREAMING UPDATE", "CREATE TABLE")
    assert info["txnId"] != created["txnId"]
    assert info["isBlindAppend"]
    assert info["userMetadata"] == "note"
    assert info["operationMetrics"]["numOutputRows"] == "3"
    assert DeltaTable(table).transaction_version("app") == 7
    assert ids(table) == [1, 2, 3]


def test_a_rivals_column_and_compaction_are_kept(log, table):
    fill(log, 2)
    rows = pa.table({"id": [3], "extra": ["x"]})
    write_deltalake(table, rows, mode="append", schema_mode="merge")
    DeltaTable(table).optimize.compact()
    assert log.append(4) == 5
    assert [row["extra"] for row in read_rows(table, "id")] == [None, None, "x", None]
    assert len(live_paths(table)) == 2


def test_writers_that_start_together_share_one_table(make_log, table):
    logs = [make_log() for _ in range(4)]
    for log in logs:
        log("open")
    for n, log in enumerate(logs):
        wish = {"properties": {"delta.enableRowTracking": "true"}, "merge": True}
        log.send("prepare", schema=f"id BIGINT, c{n} INT", **wish)
    assert len({log.receive()["id"] for log in logs}) == 1
    for batch in range(40):
        logs[batch % 4].send_append(batch, app_id=str(batch % 4))
    versions = [logs[batch % 4].receive()["version"] for batch in range(40)]
    assert sorted(versions) == list(range(4, 44))
    assert ids(table) == list(range(40))
    assert len(DeltaTable(table).schema().fields) == 5
    for version in versions:
        [add] = read_entry(table, version, "add")
        assert (add["baseRowId"], add["defaultRowCommitVersion"]) == (version - 4, version)


def test_a_race_lost_at_the_last_moment_is_run_again(make_log, table):
    log = make_log("delta.commit.before_log:stop:2").start()
    log.send_append(1)
    log.wait_until_stopped()
    rival_append(table, 2)
    log.process.send_signal(signal.SIGCONT)
    assert log.receive()["version"] == 2
    assert ids(table) == [1, 2]


def test_a_lost_reply_is_read_back(make_log, table):
    fill(make_log("delta.commit.after_log:ETIMEDOUT:0"), 2)
    assert DeltaTable(table).version() == 2
    assert ids(table) == [1, 2]


def test_a_lost_reply_is_read_back_after_a_rival_commits_next(make_log, table):
    log = make_log("delta.commit.after_log:stop:2,delta.commit.after_log:ETIMEDOUT:2").start()
    log.send_append(1)
    log.wait_until_stopped()
    rival_append(table, 2)
    log.process.send_signal(signal.SIGCONT)
    assert log.receive()["version"] == 1
    assert log.append(3) == 3
    assert ids(table) == [1, 2, 3]


def test_a_failed_write_commits_nothing(make_log, table):
    log = make_log("delta.commit.before_log:ENOSPC:2").start()
    with fails("transient.*No space"):
        log.append(1)
    assert log.append(1) == 1


def test_a_second_copy_of_the_pipeline_is_noticed_even_by_prepare(make_log, table):
    first, second = make_log().start(), make_log().start()
    first.append(1)
    second("prepare", schema="id BIGINT")
    with fails("transient.*transaction 'app'"):
        second.append(1)
    assert ids(table) == [1]


@pytest.mark.parametrize(
    "change",
    [
        metadata(field("id", "string"), field("v")),
        metadata(field("id", nullable=False), field("v")),
        metadata(field("id"), field("v"), field("w", nullable=False)),
        metadata(field("id")),
        metadata(field("id"), field("v"), partitionColumns=["v"]),
        metadata(field("id"), field("v"), id="another"),
        protocol(writers=["teleport"]),
    ],
)
def test_a_change_that_makes_the_files_unfit_ends_the_append(log, table, change):
    write_entry(table, 0, protocol(), metadata(field("id"), field("v")))
    log.start()
    write_entry(table, 1, change)
    for _ in range(2):
        with fails("transient"):
            log.append(1)
    assert not log_file(table, 2).exists()


@pytest.mark.parametrize("commits", [0, 1, 3, 5])
def test_a_dropped_or_rebuilt_table_ends_the_append(log, table, commits):
    fill(log, 2)
    shutil.rmtree(table)
    for value in range(commits):
        rival_append(table, value)
    with fails("transient.*dropped, replaced"):
        log.append(9)
    assert len(list(table.glob("_delta_log/*.json"))) == commits


def test_a_table_put_back_from_a_backup_ends_the_append(log, table, tmp_path):
    fill(log, 1)
    shutil.copytree(table, tmp_path / "backup")
    log.append(2)
    shutil.rmtree(table)
    (tmp_path / "backup").rename(table)
    with fails("transient.*backup"):
        log.append(3)
    assert log("open")["txns"]["app"]["version"] == 1


@pytest.mark.parametrize("cleaned", [range(4), [2]])
def test_a_name_that_cleanup_freed_is_not_used_again(log, table, cleaned):
    fill(log, 1)
    for value in (2, 3, 4):
        rival_append(table, value)
    DeltaTable(table).create_checkpoint()
    for version in cleaned:
        log_file(table, version).unlink()
    with fails("transient.*cleaned"):
        log.append(5)
    assert log.start().append(5) == 5
    assert ids(table) == [1, 2, 3, 4, 5]


def test_a_table_that_appeared_and_was_cleaned_is_not_created_again(log, table):
    log("open")
    for value in (1, 2):
        rival_append(table, value)
    DeltaTable(table).create_checkpoint()
    clean_log(table, before=1)
    assert log("prepare", schema="id BIGINT")["version"] == 1


def age(table, versions, first_s, step_s):
    for version in versions:
        moment = first_s + version * step_s
        os.utime(log_file(table, version), (moment, moment))


@pytest.mark.parametrize("target", [2, datetime.fromtimestamp(1_700_000_025, UTC)])
def test_a_restore_ends_the_append_and_tells_its_version(log, table, target):
    fill(log, 3)
    age(table, range(4), 1_700_000_000, 10)
    log.start()
    DeltaTable(table).restore(target)
    with fails("transient.*version 4 restored"):
        log.append(4)
    assert log("restored_to", version=4) == 2
    assert log("restored_to", version=3) == -1


@pytest.mark.parametrize(("hour", "files", "version"), [(23, 2, 2), (20, 2, 2), (23, 9, -1)])
def test_sparks_restore_by_local_time_is_checked_by_its_metrics(log, table, hour, files, version):
    fill(log, 4)
    age(table, range(5), datetime(2024, 5, 1, 18, tzinfo=UTC).timestamp(), 3600)
    size = sum(read_entry(table, v, "add")[0]["size"] for v in (1, 2))
    info = {
        "operation": "RESTORE",
        "readVersion": 4,
        "operationParameters": {"version": None, "timestamp": f"2024-05-01 {hour}:10:00.0"},
        "operationMetrics": {"numOfFilesAfterRestore": files, "tableSizeAfterRestore": str(size)},
    }
    write_entry(table, 5, {"commitInfo": info})
    log("open")
    assert log("restored_to", version=5) == version


def test_timestamps_inside_commits_never_fall(log, table):
    log.start()
    future_s = int(time.time()) + 1000
    age(table, [0], future_s, 0)
    log.start(properties={"delta.enableInCommitTimestamps": "true"}).append(1)
    first_lines = [json.loads(log_file(table, v).read_text().splitlines()[0]) for v in (1, 2)]
    times = [line["commitInfo"]["inCommitTimestamp"] for line in first_lines]
    assert times == [future_s * 1000 + 1, future_s * 1000 + 2]
    properties = DeltaTable(table).metadata().configuration
    assert properties["delta.inCommitTimestampEnablementVersion"] == "1"
    assert properties["delta.inCommitTimestampEnablementTimestamp"] == str(times[0])


def test_row_tracking_is_not_turned_on_over_rows_without_ids(log):
    fill(log, 1)
    with fails("refused.*enableRowTracking"):
        log.start(properties={"delta.enableRowTracking": "true"})


# Checkpoints


@pytest.mark.parametrize(
    ("properties", "actions", "due"),
    [
        ({}, 1, [10, 20, 30]),
        ({}, 25_000, [25]),
        ({"delta.checkpointInterval": "12"}, 25_000, [12, 24]),
    ],
)
def test_checkpoints_fall_due_by_interval_and_size(log, table, properties, actions, due):
    log.start(properties=properties)
    (table / "_delta_log/_last_checkpoint").write_text(json.dumps({"version": 0, "size": actions}))
    assert [v for v in range(1, 31) if log("append", adds=[]) and log("claim")] == due


def without_nulls(value):
    if not isinstance(value, dict):
        return value
    return {key: without_nulls(member) for key, member in value.items() if member is not None}


def random_action(rng, now_ms):
    """An action, and the key under which it overrules earlier ones."""
    name, kind = f"n {rng.randrange(12)}", rng.choice(["add", "add", "remove", "txn", "domain"])
    if kind == "txn":
        return ("txn", name), {"txn": {"appId": name, "version": rng.randrange(99)}}
    if kind == "domain":
        body = {"domain": name, "configuration": str(rng.random()), "removed": rng.random() < 0.3}
        return ("domain", name), {"domainMetadata": body}
    body = add_action(name.replace(" ", rng.choice([" ", "%20"])), tags={"t": str(rng.random())})
    body |= {"baseRowId": rng.randrange(2**60), "defaultRowCommitVersion": 3, "stats": "{}"}
    if offset := rng.randrange(3):
        vector = {"storageType": "u", "pathOrInlineDv": "ab", "sizeInBytes": 4, "cardinality": 2}
        body["deletionVector"] = vector | {"offset": offset}
    if kind == "remove":
        del body["modificationTime"]
        body["deletionTimestamp"] = now_ms - rng.choice([6, 8]) * 86_400_000
    return ("file", name, offset), {kind: body}


@pytest.mark.parametrize("seed", range(3))
def test_checkpoints_hold_what_a_replay_of_random_actions_leaves(log, table, seed):
    rng, now_ms = random.Random(seed), int(time.time() * 1000)
    features = protocol(["deletionVectors"], ["domainMetadata"])
    state = {"protocol": features, "metadata": metadata(name="n", configuration={"k": ""})}
    write_entry(table, 0, *state.values())
    for version in range(1, 41):
        actions = dict(random_action(rng, now_ms) for _ in range(rng.randrange(1, 9)))
        write_entry(table, version, *actions.values())
        state |= actions
        if version % 5:
            continue
        log("checkpoint", version=version)
        clean_log(table, before=version)
        for kind in ("add", "remove", "txn", "domainMetadata", "protocol", "metaData"):
            expected = [
                body
                for body in (action[kind] for action in state.values() if kind in action)
                if not body.get("removed")
                and body.get("deletionTimestamp", now_ms) > now_ms - 7 * 86_400_000
            ]
            found = map(without_nulls, read_checkpoint(table, version, kind))
            assert canonical(found) == canonical(expected)


def canonical(bodies):
    return sorted(json.dumps(body, sort_keys=True) for body in bodies)


def add_actions(table):
    return pa.table(DeltaTable(table).get_add_actions(flatten=True)).sort_by("path").to_pylist()


@pytest.mark.parametrize(
    "name",
    [
        "checkpoint-v2-table",
        "delta-0.8.0-null-partition",
        "delta-0.8.0-special-partition",
        "delta-1.2.1-only-struct-stats",
        "simple_table",
        "table-with-domain-metadata",
        "table-with-dv-small",
    ],
)
def test_a_checkpoint_of_a_public_table_stands_for_its_log(public_data, log, table, name):
    shutil.copytree(public_data / "delta" / name, table, copy_function=shutil.copyfile)
    (table / "_delta_log").chmod(0o755)
    before, version = add_actions(table), DeltaTable(table).version() + 1
    write_entry(table, version, {"commitInfo": {}})
    log("checkpoint", version=version)
    clean_log(table, before=version)
    after = add_actions(table)
    assert len(after) == len(before) > 0
    for ours, theirs in zip(after, before, strict=True):
        assert without_nulls(ours).items() >= without_nulls(theirs).items()
    if "struct-stats" in name:
        assert all(add["min.timestamp"] and add["num_records"] for add in after)


@pytest.mark.parametrize("point", ["mid_write:2", "before_file:1", "after_file:1", "after_hint:1"])
def test_a_kill_while_checkpointing_leaves_a_sound_log(make_log, table, point):
    name, hit = point.split(":")
    log = make_log(f"delta.checkpoint.{name}:kill:{hit}")
    fill(log, 3)
    with fails("ended: -9"):
        log("checkpoint", version=3)
    assert ids(table) == [1, 2, 3]
    log = make_log().start()
    log("checkpoint", version=log.append(4))
    clean_log(table, before=4)
    assert ids(table) == [1, 2, 3, 4]


def test_a_late_checkpoint_does_not_move_the_hint_back(log, table):
    fill(log, 3)
    for version in (3, 2, 3):
        log("checkpoint", version=version)
    assert json.loads((table / "_delta_log/_last_checkpoint").read_text())["version"] == 3


def test_a_large_checkpoint_has_row_groups_of_bounded_size(log, table):
    log.start()
    adds = [add_action(f"{n}", stats=json.dumps({"padding": "x" * 500})) for n in range(12_000)]
    write_entry(table, 1, *({"add": add} for add in adds))
    log("checkpoint", version=1)
    write_entry(table, 2, *({"remove": {"path": f"{n}"}} for n in range(0, 12_000, 3)))
    log("checkpoint", version=2)
    groups = pq.read_metadata(log_file(table, 2, "checkpoint.parquet")).to_dict()["row_groups"]
    assert max(group["num_rows"] for group in groups) < 5000
    paths = [int(add["path"]) for add in read_checkpoint(table, 2, "add")]
    assert sorted(paths) == [n for n in range(12_000) if n % 3]


# Odd names, and Spark

ODD_NAMES = ["unit price", "a.b", "x(y)", "z[0]", "żółć"]


def write_odd_names(log):
    log.start(", ".join(f"`{name}` BIGINT" for name in ODD_NAMES))
    log("append", adds=[data_file(log.path, **{name: [n] for n, name in enumerate(ODD_NAMES)})])
    log("checkpoint", version=1)
    return [{name: n for n, name in enumerate(ODD_NAMES)}]


def test_delta_rs_reads_odd_column_names(log, table):
    assert write_odd_names(log) == read_rows(table)


def test_spark_reads_and_appends_to_odd_column_names(spark, log, table):
    rows = write_odd_names(log)
    spark.sql(f"INSERT INTO delta.`{table}` VALUES (0, 1, 2, 3, 4)")
    found = spark.sql(f"SELECT * FROM delta.`{table}` WHERE `a.b` = 1").collect()
    assert [row.asDict() for row in found] == rows * 2


def test_spark_and_weir_take_turns_on_a_table_with_every_feature(spark, log, table):
    flags = "DeletionVectors RowTracking InCommitTimestamps ChangeDataFeed TypeWidening"
    properties = ", ".join(f"delta.enable{flag} = true" for flag in flags.split())
    name = f"delta.`{table}`"
    spark.sql(
        f"CREATE TABLE {name} (id BIGINT NOT NULL, t TIMESTAMP_NTZ) USING delta CLUSTER BY (id) "
        f"TBLPROPERTIES ({properties}, delta.checkpointPolicy = 'v2', delta.checkpointInterval = 2,"
        "delta.feature.vacuumProtocolCheck = 'supported')"
    )
    log.start().append(1, 2, 3)
    spark.sql(f"DELETE FROM {name} WHERE id = 2")
    assert log("snapshot")["checkpoint"] == 2
    log("checkpoint", version=log.append(4, 5))
    assert not (table / "_delta_log/._last_checkpoint.crc").exists()
    changes = spark.sql(f"SELECT id FROM table_changes('{name}', 3)").collect()
    assert sorted(row.id for row in changes) == [4, 5]

    # A copy is read from weir's checkpoint, since Spark remembers nothing of it.
    copy = shutil.copytree(table, table.with_name("copy"))
    clean_log(copy, before=3)
    spark.sql(f"INSERT INTO delta.`{copy}` (id) VALUES (6)")
    rows = spark.sql(f"SELECT id, _metadata.row_id FROM delta.`{copy}` ORDER BY id").collect()
    assert [tuple(row) for row in rows] == [(1, 0), (3, 2), (4, 3), (5, 4), (6, 5)]
    assert spark.sql(f"DESCRIBE DETAIL delta.`{copy}`").first().clusteringColumns == ["id"]


def test_sparks_restores_tell_their_versions(spark, log, table):
    flags = {"delta.enableRowTracking": "true", "delta.enableInCommitTimestamps": "true"}
    log.start(properties=flags)
    for batch in (1, 2, 3):
        log.append(batch)
    moment = datetime.fromtimestamp(read_entry(table, 2, "commitInfo")[0]["timestamp"] / 1000, UTC)
    spark.sql(f"RESTORE delta.`{table}` TO TIMESTAMP AS OF '{moment:%F %T.%f}'")
    spark.sql(f"RESTORE delta.`{table}` TO VERSION AS OF 1")
    assert [log("restored_to", version=version) for version in (4, 5)] == [2, 1]
