"""Drives weir's Delta log through tests/tools/delta_log.c, and plays the other writer."""

import json
import os
import subprocess
import uuid
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from support import tool


class LogError(Exception):
    """Reads "kind: text"."""


class Log:
    """One process with the table open."""

    def __init__(self, path: Path, fail_points: str = ""):
        self.path = path
        self.process = subprocess.Popen(
            [tool("delta_log"), path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"WEIR_FAIL_POINTS": fail_points},
        )

    def send(self, call: str, **arguments) -> None:
        print(json.dumps({"call": call, **arguments}), file=self.process.stdin, flush=True)

    def receive(self):
        assert self.process.stdout
        line = self.process.stdout.readline()
        if not line:
            raise LogError(f"ended: {self.process.wait()}")
        reply = json.loads(line)
        if "error" in reply:
            raise LogError(f"{reply['error']}: {reply['text']}")
        return reply["value"]

    def __call__(self, call: str, **arguments):
        self.send(call, **arguments)
        return self.receive()

    def start(self, schema: str = "id BIGINT", **wish) -> "Log":
        self("open")
        self("prepare", schema=schema, **wish)
        return self

    def send_append(self, *ids: int, app_id: str = "app") -> None:
        self.send("append", adds=[data_file(self.path, id=ids)], app_id=app_id, batch=ids[0])

    def append(self, *ids: int, app_id: str = "app") -> int:
        """Commits a file with these ids, as the batch numbered like the first."""
        self.send_append(*ids, app_id=app_id)
        return self.receive()["version"]

    def wait_until_stopped(self) -> None:
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED)

    def close(self) -> None:
        """Lets the process end by itself, which is when a sanitizer looks for leaks."""
        try:
            self.process.communicate(timeout=10)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.communicate()


def add_action(path: str, **members) -> dict:
    usual = {"partitionValues": {}, "size": 1, "modificationTime": 1, "dataChange": True}
    return {"path": path} | usual | members


def data_file(table: Path, **columns) -> dict:
    rows = pa.table({name: list(values) for name, values in columns.items()})
    file = table / f"{uuid.uuid4()}.parquet"
    table.mkdir(exist_ok=True)
    pq.write_table(rows, file)
    stats = json.dumps({"numRecords": len(rows)})
    return add_action(file.name, size=file.stat().st_size, stats=stats)


def log_file(table: Path, version: int, suffix: str = "json") -> Path:
    return table / "_delta_log" / f"{version:020}.{suffix}"


def read_entry(table: Path, version: int, kind: str) -> list[dict]:
    actions = map(json.loads, log_file(table, version).read_text().splitlines())
    return [action[kind] for action in actions if kind in action]


def write_entry(table: Path, version: int, *actions: dict) -> None:
    path = log_file(table, version)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = table / ".draft"  # an entry must appear whole, since a source may be watching
    draft.write_text(
        "".join(json.dumps(action, separators=(",", ":")) + "\n" for action in actions)
    )
    path.hardlink_to(draft)
    draft.unlink()


def read_checkpoint(table: Path, version: int, kind: str) -> list[dict]:
    rows = pq.read_table(log_file(table, version, "checkpoint.parquet"), columns=[kind])
    return rows[kind].drop_null().to_pylist(maps_as_pydicts="strict")


def clean_log(table: Path, before: int) -> None:
    for path in (table / "_delta_log").glob("[0-9]*"):
        if int(path.name[:20]) < before:
            path.unlink()


def field(name: str, type_: object = "long", nullable: bool = True, **metadata) -> dict:
    return {"name": name, "type": type_, "nullable": nullable, "metadata": metadata}


def struct(*fields: dict) -> dict:
    return {"type": "struct", "fields": list(fields)}


def metadata(*fields: dict, **members) -> dict:
    usual = {
        "id": "5fba94ed-9794-4965-ba6e-6ee3c0d22af9",
        "format": {"provider": "parquet", "options": {}},
        "schemaString": json.dumps(struct(*fields or [field("id")])),
        "partitionColumns": [],
        "configuration": {},
    }
    return {"metaData": usual | members}


def protocol(readers: list[str] | None = None, writers: list[str] | None = None) -> dict:
    body: dict = {"minReaderVersion": 1, "minWriterVersion": 2}
    if readers:
        body |= {"minReaderVersion": 3, "readerFeatures": readers}
    if readers or writers:
        body |= {"minWriterVersion": 7, "writerFeatures": (readers or []) + (writers or [])}
    return {"protocol": body}
