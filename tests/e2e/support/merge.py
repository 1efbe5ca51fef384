"""Generated cases for merges, and models of what they must give."""

import random
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
from deltalake import DeltaTable

SCHEMA = "id BIGINT, part STRING, seq INT, op STRING, note STRING"
COLUMNS = ["id", "part", "seq", "op", "note"]
ARROW = pa.schema(zip(COLUMNS, ["int64", "string", "int32", "string", "string"], strict=True))
FEED = {"delta.enableChangeDataFeed": "true"}
KEYED = {"keys": ["id"], "sequenceBy": "seq", "deleteWhen": "op = 'D'"}

Row = dict


def change(id_: int | None, seq: int | None = 0, op: str = "U", note: str | None = None) -> Row:
    return {"id": id_, "part": "a", "seq": seq, "op": op, "note": note}


def changes(rng: random.Random, ids: Iterable[int | None]) -> list[Row]:
    def one(id_):
        note = rng.choice([None, f"{rng.random():.6f}"])
        part = rng.choice(["a", "b c", "ż/="])
        return change(id_, rng.randrange(8), rng.choice("UUD"), note) | {"part": part}

    return [one(id_) for id_ in ids]


def keyed_batches(seed: int, count: int = 12) -> list[list[Row]]:
    """With late rows, ties, and keys that repeat within a batch."""
    rng = random.Random(seed)
    return [changes(rng, rng.choices(range(60), k=rng.randint(1, 25))) for _ in range(count)]


def keyed_model(batches: list[list[Row]], keys=("id",), order=("seq",)) -> list[Row]:
    latest: dict[tuple, Row] = {}
    for row in (row for batch in batches for row in batch):
        known = latest.setdefault(key := tuple(row[name] for name in keys), row)
        if [row[name] for name in order] >= [known[name] for name in order]:
            latest[key] = row
    return [row for row in latest.values() if row["op"] != "D"]


def unique_batches(seed: int, count: int) -> list[list[Row]]:
    """No key repeats within a batch, but for null."""
    rng = random.Random(seed)
    return [changes(rng, [*rng.sample(range(30), 12), None]) for _ in range(count)]


STATEMENT = """
    MERGE INTO target AS t USING batch s ON s.id = t.id AND t.seq <> 3
    WHEN MATCHED AND s.op = 'D' THEN DELETE
    WHEN MATCHED AND s.seq > t.seq THEN UPDATE SET *
    WHEN MATCHED AND s.note IS NOT NULL THEN UPDATE SET t.note = s.note || t.op, op = 'N'
    WHEN NOT MATCHED AND op = 'U' THEN INSERT *
    WHEN NOT MATCHED BY TARGET AND seq > 5 THEN INSERT (id, part, seq) VALUES (id, part, seq - 5)
    WHEN NOT MATCHED BY SOURCE AND seq = 0 THEN DELETE
    WHEN NOT MATCHED BY SOURCE AND part = 'a' THEN UPDATE SET seq = seq - 1
"""


def statement_model(table: list[Row], batch: list[Row]) -> list[Row]:
    by_id = {s["id"]: s for s in batch if s["id"] is not None}
    rows, matched = [], set()
    for t in table:
        s = by_id.get(t["id"]) if t["seq"] != 3 else None
        if s is None:
            if t["seq"] != 0:
                rows.append(t | {"seq": t["seq"] - (t["part"] == "a")})
            continue
        matched.add(s["id"])
        if s["op"] == "D":
            continue
        if s["seq"] > t["seq"]:
            rows.append(s)
        elif s["note"] is not None:
            rows.append(t | {"note": t["op"] and s["note"] + t["op"], "op": "N"})
        else:
            rows.append(t)
    for s in (s for s in batch if s["id"] not in matched):
        if s["op"] == "U":
            rows.append(s)
        elif s["seq"] > 5:
            rows.append(s | {"seq": s["seq"] - 5, "op": None, "note": None})
    return rows


def bag(rows: Iterable[Row], columns=COLUMNS) -> Counter:
    return Counter(tuple(row[name] for name in columns) for row in rows)


def read_feed(table: Path) -> list[Row]:
    return pa.table(DeltaTable(table).load_cdf(starting_version=0).read_all()).to_pylist()


def replay(feed: list[Row], columns=COLUMNS) -> Counter:
    """The rows that a change feed leaves."""
    comes = {"insert", "update_postimage"}
    rows = bag((row for row in feed if row["_change_type"] in comes), columns)
    rows.subtract(bag((row for row in feed if row["_change_type"] not in comes), columns))
    return rows
