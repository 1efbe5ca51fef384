"""The Kafka source: quick tests on librdkafka's mock cluster, and full ones on a real broker."""

import contextlib
import json
import random
import statistics
import time
from datetime import UTC, datetime

import psutil
import pytest
from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import NewPartitions

from support import wait_until


def define(pipeline, cluster, topic, decoded=True, **options):
    source = {"format": "kafka", "kafka.bootstrap.servers": cluster.address}
    source |= {"subscribe": topic} if topic else {}
    source |= {"valueFormat": "json", "schema": "id BIGINT"} if decoded else {}
    sink = {"from": "landing", "table": "bronze"}
    return pipeline.write({"sources": {"landing": source | options}, "sinks": {"bronze": sink}})


def source_progress(pipeline):
    return pipeline.actor("landing")["lastProgress"]["sources"][0]


def wait_for_message(pipeline, text):
    wait_until(lambda: text in pipeline.actor("landing")["status"]["message"], text)


def test_the_columns_are_sparks(pipeline, mock_kafka):
    topic = mock_kafka.topic()
    headers = [("a", b"1"), ("a", None)]
    mock_kafka.send(topic, [b"\xff"], 2, key=b"k", timestamp=1_700_000_000_123, headers=headers)
    mock_kafka.send(topic, [None], 2, timestamp=5)
    define(pipeline, mock_kafka, topic, decoded=False, includeHeaders=True).run()
    first, tombstone = pipeline.rows(order_by="offset")
    assert first == {
        "key": b"k",
        "value": b"\xff",
        "topic": topic,
        "partition": 2,
        "offset": 0,
        "timestamp": datetime(2023, 11, 14, 22, 13, 20, 123000, UTC),
        "timestampType": first["timestampType"],
        "headers": [{"key": "a", "value": b"1"}, {"key": "a", "value": None}],
    }
    assert (tombstone["key"], tombstone["value"], tombstone["headers"]) == (None, None, None)
    progress = source_progress(pipeline)
    assert progress["description"] == f"KafkaV2[Subscribe[{topic}]]"
    assert progress["endOffset"] == {topic: {"0": 0, "1": 0, "2": 2, "3": 0}}
    assert progress["metrics"]["maxOffsetsBehindLatest"] == "0"


def test_json_values_decode_like_a_file(pipeline, mock_kafka):
    topic = mock_kafka.topic()
    values = [1, b'{\n  "id": "x",\n  "new": 2\n}', b"not\njson", None, b'[{"id":5},{"id":6}]', b""]
    mock_kafka.send(topic, values, key=b"k")
    steps = [{"withColumn": {"at": "_metadata.offset", "key": "string(_metadata.key)"}}]
    define(pipeline, mock_kafka, topic, steps=steps).run()
    rows = sorted(pipeline.rows(), key=lambda row: (row["at"], row["id"] or 0))
    assert [(row["at"], row["id"], row["_corrupt_record"], row["key"]) for row in rows] == [
        (0, 1, None, "k"),
        (1, None, None, "k"),
        (2, None, "not\njson", "k"),
        (3, None, None, "k"),
        (4, 5, None, "k"),
        (4, 6, None, "k"),
        (5, None, None, "k"),
    ]
    assert json.loads(rows[1]["_rescued_data"]).items() >= {"id": "x", "new": 2}.items()


def test_a_failing_row_is_named_by_its_offset_and_can_be_skipped(pipeline, mock_kafka):
    topic = mock_kafka.topic()
    mock_kafka.send(topic, [1, 0, 2], partition=3)
    define(pipeline, mock_kafka, topic, steps=[{"withColumn": {"share": "1 / id"}}])
    assert f"{topic}:3:1" in pipeline.run(expect=1).stderr
    pipeline.weir("skip", pipeline.file, "landing", "--offset", f"{topic}:3:1")
    pipeline.run()
    assert pipeline.values("id") == [1, 2]


def test_a_record_that_stops_a_sink_can_be_skipped_in_its_stored_batch(pipeline, mock_kafka):
    topic = mock_kafka.topic()
    mock_kafka.send(topic, [1, 0, 2])
    define(pipeline, mock_kafka, topic)
    pipeline.arm("sink.before_commit", "EACCES")
    pipeline.run(expect=1)
    pipeline.weir("skip", pipeline.file, "landing", "--offset", f"{topic}:0:1")
    pipeline.run()
    assert pipeline.values("id") == [1, 2]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"startingOffsets": "latest"}, [100]),
        ({"startingOffsets": '{"T": {"0": 2, "1": -1, "2": -2, "3": -2}}'}, [2, 100]),
        ({"subscribe": None, "assign": '{"T": [1]}'}, [10]),
        ({"subscribe": None, "subscribePattern": "T|other"}, [0, 1, 2, 10, 100]),
    ],
)
def test_where_a_first_run_starts(pipeline, mock_kafka, options, expected):
    topic = mock_kafka.topic()
    mock_kafka.send(topic, range(3))
    mock_kafka.send(topic, [10], partition=1)
    given = {name: value.replace("T", topic) for name, value in options.items() if value}
    define(pipeline, mock_kafka, None if "subscribe" in options else topic, **given).run()
    mock_kafka.send(topic, [100])
    pipeline.run()
    assert pipeline.values("id") == expected


def test_batches_are_capped_and_progress_reaches_the_group(pipeline, mock_kafka):
    topic = mock_kafka.topic()
    mock_kafka.send(topic, range(25))
    define(pipeline, mock_kafka, topic, maxOffsetsPerTrigger=10, **{"kafka.group.id": topic}).run()
    assert pipeline.values("id") == list(range(25))
    assert pipeline.actor("landing")["lastProgress"]["batchId"] == 2
    assert mock_kafka.committed(topic, topic) == 25


@pytest.mark.parametrize(
    "point",
    ["source.before_chunk", "source.before_recipe", "source.after_recipe", "sink.before_commit"],
)
def test_a_kill_repeats_and_loses_nothing(pipeline, mock_kafka, point):
    topic = mock_kafka.topic()
    for n in range(8):
        mock_kafka.send(topic, range(n * 50, n * 50 + 50), partition=n % 4)
    define(pipeline, mock_kafka, topic, maxOffsetsPerTrigger=130)
    marker = pipeline.arm(point, hit=2 if point.startswith("source") else 1)
    pipeline.run()
    assert marker.exists()
    assert pipeline.values("id") == list(range(400))


def test_the_start_outlives_a_first_batch_that_is_cut_off(pipeline, mock_kafka):
    topic = mock_kafka.topic()
    define(pipeline, mock_kafka, topic, startingOffsets="latest", **{"kafka.debug": "fetch"})
    pipeline.arm("source.before_chunk")
    source = pipeline.spawn("actor", pipeline.file, "landing")
    wait_until(lambda: "Fetch topic" in source.output, "the first fetch")
    mock_kafka.send(topic, [1])
    wait_until(lambda: "Enqueue 1 message" in source.output, "the record")
    sink = pipeline.spawn("actor", pipeline.file, "bronze")
    assert source.wait() < 0
    sink.close()
    pipeline.run()
    assert pipeline.values("id") == [1]


def test_a_reset_tells_of_batches_and_topics(pipeline, mock_kafka):
    topic = mock_kafka.topic()
    mock_kafka.send(topic, [1])
    define(pipeline, mock_kafka, topic).run()
    for actor, text in {"bronze": "have 1 batch read again", "landing": topic}.items():
        assert text in pipeline.weir("reset", pipeline.file, actor, "--truncate", "--yes").stdout


def test_a_broker_that_is_down_is_named_and_waited_for(pipeline, mock_kafka):
    define(pipeline, mock_kafka, "t", outageTimeout="1 second")
    assert "landing can connect" in pipeline.weir("check", pipeline.file, "--connect").stdout
    pipeline.file.write_text(pipeline.file.read_text().replace(mock_kafka.address, "127.0.0.1:1"))
    run = pipeline.start()
    wait_for_message(pipeline, "Connection refused")
    assert "is retrying" in pipeline.weir("status", pipeline.file, "--check", expect=1).stderr
    run.close()
    message = pipeline.run(expect=1).stderr
    assert "Connection refused; check that the broker is up" in message
    assert "refused" in pipeline.weir("check", pipeline.file, "--connect", expect=1).stderr


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"kafka.auto.offset.reset": "latest"}, "set `startingOffsets`"),
        ({"kafka.fetch.max.byts": "1"}, "No such configuration property"),
        ({"kafka.ssl.truststore.location": "a.jks"}, "keytool"),
        ({"kafka.sasl.jaas.config": 'a.PlainLoginModule required password="hunter2'}, "malformed"),
        ({"startingOffsets": "first"}, "write earliest, latest"),
        ({"assign": '{"t": [0]}'}, "exactly one of"),
    ],
)
def test_a_wrong_option_gets_its_fix(pipeline, mock_kafka, options, advice):
    define(pipeline, mock_kafka, "t", **options)
    message = pipeline.weir("check", pipeline.file, expect=2).stderr
    assert advice in message
    assert "hunter2" not in message


def test_transactions_give_what_was_committed_and_end_cleanly(pipeline, kafka):
    topic = kafka.topic(1)
    producer = Producer(kafka.settings | {"transactional.id": topic})
    producer.init_transactions()
    for ids, commits in [(range(5), True), (range(50, 53), False), (range(5, 7), True)]:
        producer.begin_transaction()
        for n in ids:
            producer.produce(topic, json.dumps({"id": n}))
        producer.flush()
        (producer.commit_transaction if commits else producer.abort_transaction)()
    run = define(pipeline, kafka, topic, **{"kafka.group.id": topic}).start()
    wait_until(lambda: kafka.committed(topic, topic) == 13, "a lag of 0")
    assert run.stop() == 0
    pipeline.run()
    assert pipeline.values("id") == list(range(7))


def test_expired_offsets_stop_the_source_unless_loss_is_allowed(pipeline, kafka):
    topic = kafka.topic(1)
    kafka.send(topic, range(100))
    define(pipeline, kafka, topic).run()
    kafka.send(topic, range(100, 160))
    for deletion in kafka.admin.delete_records([TopicPartition(topic, 0, 150)]).values():
        deletion.result()
    assert "offsets 100 to 149" in pipeline.run(expect=1).stderr
    assert len(pipeline.rows()) == 100
    assert "offsets 100 to 149" in define(pipeline, kafka, topic, failOnDataLoss=False).run().stderr
    assert pipeline.values("id") == [*range(100), *range(150, 160)]


def test_a_stored_batch_that_has_expired_is_not_made_up(pipeline, kafka):
    topic = kafka.topic(1)
    kafka.send(topic, range(10))
    define(pipeline, kafka, topic).arm("sink.before_commit", "EACCES")
    pipeline.run(expect=1)
    for deletion in kafka.admin.delete_records([TopicPartition(topic, 0, 4)]).values():
        deletion.result()
    assert "no longer holds" in pipeline.run(expect=1).stderr
    assert pipeline.rows() == []
    assert "no longer holds" in define(pipeline, kafka, topic, failOnDataLoss=False).run().stderr
    assert pipeline.values("id") == list(range(4, 10))


def test_a_batch_of_a_compacted_topic_is_replayed_from_its_bytes(pipeline, kafka):
    topic = kafka.topic(1, **{"cleanup.policy": "compact,delete"})
    kafka.send(topic, [1, 2, 3], key=b"same", headers=[("h", b"v")])
    define(pipeline, kafka, topic).arm("sink.before_commit", "EACCES")
    pipeline.run(expect=1)
    for deletion in kafka.admin.delete_records([TopicPartition(topic, 0, 3)]).values():
        deletion.result()
    pipeline.run()
    assert pipeline.values("id") == [1, 2, 3]


def test_a_topic_that_was_made_anew_is_data_loss(pipeline, kafka):
    topic = kafka.topic(1)
    kafka.send(topic, range(5))
    define(pipeline, kafka, topic).run()
    kafka.admin.delete_topics([topic])[topic].result()
    wait_until(lambda: topic not in kafka.admin.list_topics().topics)
    assert "is gone" in pipeline.run(expect=1).stderr
    kafka.topic(1, topic)
    kafka.send(topic, [0])
    assert "ends at offset 1" in pipeline.run(expect=1).stderr
    define(pipeline, kafka, topic, failOnDataLoss=False).run()
    kafka.send(topic, [5])
    pipeline.run()
    assert pipeline.values("id") == list(range(6))


def test_a_new_topic_that_has_outgrown_the_old_one_is_data_loss(pipeline, kafka):
    topic = kafka.topic(1)
    kafka.send(topic, range(3), timestamp=int(time.time() * 1000) - 1000)
    define(pipeline, kafka, topic).run()
    kafka.admin.delete_topics([topic])[topic].result()
    wait_until(lambda: topic not in kafka.admin.list_topics().topics)
    kafka.topic(1, topic)
    kafka.send(topic, range(10, 15))
    assert "has another record at offset 2" in pipeline.run(expect=1).stderr
    assert pipeline.values("id") == [0, 1, 2]
    assert "data loss" in define(pipeline, kafka, topic, failOnDataLoss=False).run().stderr
    kafka.send(topic, [15])
    define(pipeline, kafka, topic).run()
    assert pipeline.values("id") == [0, 1, 2, 13, 14, 15]


def test_new_partitions_and_topics_are_read_from_their_start(pipeline, kafka):
    first = kafka.topic(1, "grows-a")
    kafka.send(first, [-1])
    options = {"subscribePattern": "grows-.*", "startingOffsets": "latest"}
    run = define(pipeline, kafka, None, **options).start()
    wait_for_message(pipeline, "Waiting for data")
    kafka.admin.create_partitions([NewPartitions(first, 2)])[first].result()
    kafka.wait_for_partitions(first, 2)
    kafka.send(first, [1], partition=1)
    kafka.send(kafka.topic(1, "grows-b"), [2])
    pipeline.wait_for_rows(2)
    assert run.stop() == 0
    assert pipeline.values("id") == [1, 2]


def test_a_steady_stream_does_not_keep_a_batch_open_to_its_age_limit(pipeline, kafka):
    topic = kafka.topic(1)
    define(pipeline, kafka, topic).start()

    def durations():
        for n in range(50):
            kafka.send(topic, [n])
            time.sleep(0.01)
        recent = pipeline.actor("landing")["recentProgress"]
        return len(recent) >= 5 and [batch["durationMs"]["triggerExecution"] for batch in recent]

    assert statistics.median(wait_until(durations, "five batches")) < 2000


def test_a_starting_time_finds_its_offsets(make_pipeline, kafka):
    topic, now = kafka.topic(2), int(time.time() * 1000)
    for n in range(4):
        kafka.send(topic, [n], timestamp=now + n)
    pipeline = define(make_pipeline(), kafka, topic, startingTimestamp=now + 2)
    assert "partition 1" in pipeline.run(expect=1).stderr
    strategy = {"startingOffsetsByTimestampStrategy": "latest"}
    define(pipeline, kafka, topic, startingTimestamp=now + 2, **strategy).run()
    assert pipeline.values("id") == [2, 3]


def test_a_connection_that_falls_silent_is_replaced(pipeline, kafka):
    topic = kafka.topic(1)
    proxied = {"kafka.bootstrap.servers": f"127.0.0.1:{kafka.proxy.port}"}
    run = define(pipeline, kafka, topic, **proxied, **{"kafka.request.timeout.ms": 2000}).start()
    kafka.send(topic, range(5))
    pipeline.wait_for_rows(5)
    kafka.proxy.fall_silent()
    kafka.send(topic, range(5, 10))
    pipeline.wait_for_rows(10)
    assert run.stop() == 0
    assert pipeline.values("id") == list(range(10))


def test_actors_and_the_broker_are_killed_in_mid_stream(pipeline, kafka):
    rng, topic = random.Random(1), kafka.topic(3)
    run = define(pipeline, kafka, topic, restart={"maxRestarts": 1000}).start()
    for n in range(30):
        kafka.send(topic, range(n * 2000, n * 2000 + 2000), partition=n % 3)
        time.sleep(rng.random() * 0.2)
        with contextlib.suppress(psutil.NoSuchProcess, IndexError):
            rng.choice(psutil.Process(run.pid).children()).kill()
        if n == 15:
            kafka.broker.kill()
            try:
                wait_for_message(pipeline, "check that the broker is up")
            finally:
                kafka.broker.start()
    pipeline.wait_for_rows(60_000)
    run.stop()
    assert sorted(pipeline.column("id")) == list(range(60_000))
