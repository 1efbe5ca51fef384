"""Starts a broker, feeds it readings while weir runs, and shows the outcome: demo.py WEIR."""

import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from kafka_broker import Broker

HERE = Path(__file__).parent
PIPELINE = HERE / "pipeline.yaml"
DEVICES, ROUNDS = 5, 200
SUMMARY = """
    SELECT device_id, count(*) AS readings, max(temperature) AS hottest
    FROM readings GROUP BY device_id ORDER BY device_id"""


def create_topics(address: str) -> None:
    admin = AdminClient({"bootstrap.servers": address})
    topics = [NewTopic("sensor-readings", 3), NewTopic("sensor-alerts", 1)]
    for creation in admin.create_topics(topics).values():
        creation.result()


def feed(address: str) -> None:
    producer, chance = Producer({"bootstrap.servers": address}), random.Random(1)
    for _ in range(ROUNDS):
        for device in (f"sensor-{number}" for number in range(DEVICES)):
            reading = {
                "device_id": device,
                "temperature": round(chance.gauss(21, 4), 1),
                "read_at": datetime.now(UTC).isoformat(),
            }
            producer.produce("sensor-readings", json.dumps(reading), device)
        time.sleep(0.01)
    producer.flush()


def show_first_alert(address: str) -> None:
    consumer = Consumer({"bootstrap.servers": address, "group.id": "demo"})
    consumer.assign([TopicPartition("sensor-alerts", 0, 0)])
    if alert := consumer.poll(60):
        print(f"The first alert: {alert.key()!r} {alert.value()!r}")
    consumer.close()


def run(weir: str, address: str) -> None:
    os.environ["KAFKA_BROKER"] = address
    create_topics(address)
    with subprocess.Popen([weir, "run", PIPELINE]) as running:
        try:
            feed(address)
        finally:
            running.terminate()
    # A second run goes on from the checkpoint, and takes whatever the first one left.
    subprocess.run([weir, "run", PIPELINE, "--available-now"], check=True)
    subprocess.run([weir, "sql", PIPELINE, SUMMARY], check=True)
    show_first_alert(address)


if __name__ == "__main__":
    # The broker is a new one, so what an earlier run left would not fit it.
    for output in ("checkpoints", "tables"):
        shutil.rmtree(HERE / output, ignore_errors=True)
    with tempfile.TemporaryDirectory() as folder:
        print("Starting a Kafka broker", flush=True)
        broker = Broker(Path(folder))
        try:
            broker.start()
            run(sys.argv[1], broker.address)
        finally:
            broker.kill()
