"""Measures Kafka to Delta, for rate and for delay, and Kafka to Kafka under realTime."""

import contextlib
import itertools
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median, quantiles
from typing import Any

import duckdb
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic
from deltalake import DeltaTable

from faults import wait_until
from kafka_broker import Broker
from measure import HERE, Bench, Run, execute, self_timed, timed
from workloads import ORDERS

PARTITIONS = 4  # as in kafka_client.c
PACED_MESSAGES = 250_000  # 25 seconds of them
WARM_UP_SHARE = 0.4  # of those, whose delays do not count
PACED_SCHEMA = "id BIGINT, sent_us BIGINT"
Command = list[str | Path]


class Rig:
    def __init__(self, bench: Bench, address: str) -> None:
        self.bench, self.address = bench, address
        self.admin = AdminClient({"bootstrap.servers": address, "log_level": 0})
        self.numbers = itertools.count()
        self.program = bench.scratch / "kafka_client"
        execute(["gcc", "-O2", "-o", self.program, HERE / "kafka_client.c", "-lrdkafka"], {})

    def topic(self) -> str:
        name = f"topic-{next(self.numbers)}"
        self.admin.create_topics([NewTopic(name, PARTITIONS)])[name].result()
        return name

    def folder(self) -> Path:
        folder = self.bench.scratch / f"run-{next(self.numbers)}"
        folder.mkdir()
        return folder

    def client(self, mode: str, topic: str, count: int = 0) -> Command:
        return [self.program, mode, self.address, topic, str(count)]

    def spark(self, topic: str, schema: str, table: Path) -> Command:
        return [sys.executable, HERE / "kafka_spark.py", self.address, topic, schema, table]

    def kafka(self, **options: str) -> dict[str, str]:
        return {"format": "kafka", "kafka.bootstrap.servers": self.address} | options

    def pipeline(self, source: dict[str, str], sink: dict[str, str]) -> Path:
        file = self.folder() / "pipeline.yaml"
        sinks = {"out": sink | {"from": "landing"}}
        file.write_text(json.dumps({"sources": {"landing": source}, "sinks": sinks}))
        return file

    def to_delta(self, topic: str, schema: str) -> Path:
        source = self.kafka(subscribe=topic, valueFormat="json", schema=schema)
        return self.pipeline(source, {"path": "out"})

    @contextlib.contextmanager
    def running(self, file: Path) -> Iterator[None]:
        quiet = subprocess.DEVNULL
        with subprocess.Popen([self.bench.weir, "run", file], stdout=quiet, stderr=quiet) as weir:
            try:
                time.sleep(1)
                yield
            finally:
                weir.terminate()


def select(columns: str, files: list[str]) -> list[Any]:
    return duckdb.connect().read_parquet(files).select(columns).fetchall()


def check_count(table: Path, count: int) -> None:
    rows = duckdb.connect().read_parquet(DeltaTable(table).file_uris())
    if (found := rows.aggregate("count(*), count(DISTINCT #1)").fetchall()) != [(count, count)]:
        sys.exit(f"{table} has {found} rows and ids, not {count}")


def fill(rig: Rig, source: Path) -> tuple[str, int]:
    """With half of the files."""
    topic = rig.topic()
    lines = b"".join(file.read_bytes() for file in sorted(source.iterdir())[::2])
    subprocess.run(rig.client("fill", topic), input=lines, check=True)
    os.sync()  # or the runs would wait for the broker's writes
    return topic, lines.count(b"\n")


def report_rates(rig: Rig, source: Path, repeats: int, with_spark: bool) -> None:
    topic, count = fill(rig, source)
    discard = rig.client("discard", topic, count)
    timed(discard, {})  # warms the broker up
    runs: dict[str, list[Run]] = {"A consumer that discards": [], "weir": []}
    for _ in range(repeats):
        runs["A consumer that discards"].append(timed(discard, {}))
        file = rig.to_delta(topic, ORDERS.ddl)
        runs["weir"].append(timed([rig.bench.weir, "run", file, "--available-now"], {}))
        check_count(file.parent / "out", count)
        if with_spark:
            table = rig.folder()
            run = self_timed(rig.spark(topic, ORDERS.ddl, table), {})
            runs.setdefault("Spark", []).append(run)
            check_count(table, count)

    print(f"| {count:,} JSON messages to Delta | Rows a second | Share | Rows a CPU second |")
    print("|---|---:|---:|---:|")
    fastest = median(run.seconds for run in runs["A consumer that discards"])
    for engine, done in runs.items():
        seconds, cpu = median(r.seconds for r in done), median(r.cpu_seconds for r in done)
        print(
            f"| {engine} | {count / seconds:,.0f} | {fastest / seconds:.0%} | {count / cpu:,.0f} |"
        )


def table_delays(table: Path, count: int) -> list[tuple[int, float]]:
    """Each id, and the microseconds until the log entry that has it got its name."""
    check_count(table, count)
    delays = []
    for entry in table.glob("_delta_log/0*.json"):
        adds = (json.loads(line).get("add", {}) for line in entry.read_text().splitlines())
        # Compaction adds rows that were visible before.
        if files := [str(table / add["path"]) for add in adds if add.get("dataChange")]:
            delays += select(f"id, {entry.stat().st_ctime_ns // 1000} - sent_us", files)
    if len(delays) != count:
        sys.exit(f"{table} gives {len(delays)} delays for {count} messages")
    return delays


def weir_delays(rig: Rig, count: int) -> list[tuple[int, float]]:
    topic = rig.topic()
    file = rig.to_delta(topic, PACED_SCHEMA)
    status: Command = [rig.bench.weir, "status", file, "out", "--json"]
    with rig.running(file):
        execute(rig.client("pace", topic, count), {})
        wait_until(lambda: json.loads(execute(status, {}))["actors"][0]["totals"]["rows"] >= count)
    return table_delays(file.parent / "out", count)


def spark_delays(rig: Rig, count: int) -> list[tuple[int, float]]:
    topic, table, pipe = rig.topic(), rig.folder(), subprocess.PIPE
    command = [*rig.spark(topic, PACED_SCHEMA, table), "follow"]
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as spark:
        if not spark.stdout or b"running\n" not in spark.stdout:
            sys.exit("Spark did not start")
        execute(rig.client("pace", topic, count), {})
        spark.communicate()
    return table_delays(table, count)


def topic_delays(rig: Rig, inbound: str, outbound: str, count: int) -> list[tuple[int, float]]:
    notes = rig.folder() / "delays"
    listen = rig.client("listen", outbound, count)
    with notes.open("w") as output, subprocess.Popen(listen, stdout=output) as listener:
        execute(rig.client("pace", inbound, count), {})
    if listener.returncode != 0:
        sys.exit("messages were lost")
    return [(int(n), int(us)) for n, us in map(str.split, notes.read_text().splitlines())]


def real_time_delays(rig: Rig, count: int) -> list[tuple[int, float]]:
    inbound, outbound = rig.topic(), rig.topic()
    source = rig.kafka(subscribe=inbound, trigger="realTime")
    with rig.running(rig.pipeline(source, rig.kafka(topic=outbound))):
        return topic_delays(rig, inbound, outbound, count)


def report_delays(rig: Rig, count: int, with_spark: bool) -> None:
    def row(title: str, delays: list[tuple[int, float]]) -> None:
        warm = [us / 1000 for number, us in delays if number >= len(delays) * WARM_UP_SHARE]
        cuts = quantiles(warm, n=100)
        print(f"| {title} | {cuts[49]:,.1f} | {cuts[98]:,.1f} |", flush=True)

    print("\n| At 10,000 messages a second, from produce to | p50, ms | p99, ms |\n|---|---:|---:|")
    row("a Delta table, by weir", weir_delays(rig, count))
    if with_spark:
        row("a Delta table, by Spark", spark_delays(rig, count))
    row("a consumer of another topic, by weir under realTime", real_time_delays(rig, count))
    topic = rig.topic()
    row("a consumer of the same topic", topic_delays(rig, topic, topic, count // 4))


def report(bench: Bench, source: Path, repeats: int, with_spark: bool, scale: float) -> None:
    broker = Broker(bench.scratch / "broker", java_options=())
    try:
        broker.start()
        rig = Rig(bench, broker.address)
        report_rates(rig, source, repeats, with_spark)
        report_delays(rig, max(1000, round(PACED_MESSAGES * scale)), with_spark)
    finally:
        broker.kill()
