"""trigger: realTime, on librdkafka's mock cluster."""

import os
import signal

import pytest

from support import wait_until

NEVER = {"realTime": "1 day"}
FILES = {"format": "json", "path": "landing", "schema": "id BIGINT"}


def source(cluster, topic):
    return {"format": "kafka", "kafka.bootstrap.servers": cluster.address, "subscribe": topic}


def sink(cluster, topic):
    place = {"kafka.bootstrap.servers": cluster.address, "topic": topic}
    return {"from": "landing", "format": "kafka"} | place


def write(pipeline, trigger, landing, **sinks):
    return pipeline.write({"trigger": trigger, "sources": {"landing": landing}, "sinks": sinks})


def trickle(cluster, inbound, outbound, ids):
    for number in ids:
        cluster.send(inbound, [number], number % 3)
        wait_until(lambda number=number: number in cluster.ids(outbound))


def test_rows_pass_steps_and_a_fan_out_before_any_checkpoint(pipeline, mock_kafka):
    inbound, every, odd = (mock_kafka.topic() for _ in range(3))
    landing = source(mock_kafka, inbound) | {"kafka.fetch.max.wait.ms": 10}
    steps = [{"filter": "CAST(value AS STRING) RLIKE '[13579]'"}]
    sinks = {"every": sink(mock_kafka, every), "odd": sink(mock_kafka, odd) | {"steps": steps}}
    run = write(pipeline, NEVER, landing, **sinks).start()
    trickle(mock_kafka, inbound, every, range(4))
    wait_until(lambda: mock_kafka.ids(odd) == [1, 3])
    assert not pipeline.actor("every")["lastProgress"]
    assert run.stop() == 0
    assert pipeline.actor("every")["lastProgress"]["numInputRows"] == 4

    # A sink that comes later has the batch made again from its recipe.
    write(pipeline, NEVER, landing, late={"from": "landing", "table": "bronze"}, **sinks).run()
    assert sorted(pipeline.column("offset")) == [0, 0, 0, 1]
    assert mock_kafka.ids(every) == [0, 1, 2, 3]


@pytest.mark.parametrize("victim", ["landing", "out"])
def test_a_kill_repeats_only_what_came_since_the_checkpoint(pipeline, mock_kafka, victim):
    inbound, outbound = mock_kafka.topic(), mock_kafka.topic()
    landing = source(mock_kafka, inbound) | {"kafka.fetch.max.wait.ms": 10}
    run = write(pipeline, {"realTime": "100 ms"}, landing, out=sink(mock_kafka, outbound)).start()
    trickle(mock_kafka, inbound, outbound, [0])
    wait_until(lambda: pipeline.actor("out")["lastProgress"])
    assert run.stop() == 0

    write(pipeline, NEVER, landing, out=sink(mock_kafka, outbound)).start()
    trickle(mock_kafka, inbound, outbound, [1])
    os.kill(pipeline.pid(victim), signal.SIGKILL)
    wait_until(lambda: mock_kafka.ids(outbound) == [0, 1, 1])


def test_check_refuses_what_real_time_cannot_serve(pipeline, mock_kafka):
    def refusal(trigger, landing, out):
        write(pipeline, trigger, landing, out=out)
        return pipeline.weir("check", pipeline.file, expect=2).stderr

    topic, out = source(mock_kafka, "a"), sink(mock_kafka, "b")
    table = {"from": "landing", "table": "t"}
    assert "not for json; give it 'trigger: 0 seconds'" in refusal("realTime", FILES, out)
    assert "not for delta; give it 'trigger: 0 seconds'" in refusal("realTime", topic, table)
    assert "at least once" in refusal("realTime", topic, out | {"transactional": True})
    assert "give both" in refusal("1s", topic | {"trigger": "1s"}, out | {"trigger": "realTime"})
    assert "between its checkpoints" in refusal({"realTime": "0 seconds"}, topic, out)

    union = {"sources": {"a": topic, "b": topic}, "sinks": {"out": out | {"from": ["a", "b"]}}}
    pipeline.write(union | {"trigger": "realTime"})
    assert "a sink for each" in pipeline.weir("check", pipeline.file, expect=2).stderr
    write(pipeline, "realTime", topic, out=out, table=table | {"trigger": "0 seconds"})
    assert "a checkpoint every 5" in pipeline.weir("check", pipeline.file).stdout
