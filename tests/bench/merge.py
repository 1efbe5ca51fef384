"""Merges 100,000 changes into 10 million rows. As a program, it is one timed run of a peer."""

import json
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
from deltalake import DeltaTable, write_deltalake

from measure import Bench, Run, median_run, read_probe, self_timed, timed
from peers import delta_settings, print_times, start_spark

ROWS, CHANGES, FILE_ROWS = 10_000_000, 100_000, 500_000
SCHEMA = "id BIGINT, customer STRING, amount DOUBLE, day DATE, status STRING, seq BIGINT"
STATEMENT = """MERGE INTO target t USING batch s ON t.id = s.id
    WHEN MATCHED AND s.status = 'void' THEN DELETE
    WHEN MATCHED THEN UPDATE SET *
    WHEN NOT MATCHED AND s.status <> 'void' THEN INSERT *"""


def rows_sql(ids: str, seq: int) -> str:
    """Of changes, one in ten is a delete."""
    return f"""SELECT id, 'customer-' || hash(id, {seq}) % 1000000 AS customer,
        (hash(id, {seq}, 1) % 100000 / 100)::DOUBLE AS amount,
        DATE '2024-01-01' + (id // 30000)::INT AS day,
        CASE WHEN {seq} > 0 AND hash(id, 2) % 10 = 0 THEN 'void'
            ELSE ['new', 'paid', 'sent'][(hash(id, {seq}, 3) % 3 + 1)::INT] END AS status,
        {seq}::BIGINT AS seq FROM ({ids}) ids(id)"""


def write_table(path: Path, rows: int, file_rows: int) -> None:
    for first in range(0, rows, file_rows):
        part = duckdb.sql(rows_sql(f"FROM range({first}, {min(first + file_rows, rows)})", 0))
        assert part is not None
        write_deltalake(path, part.to_arrow_table(), mode="append")


def write_changes(folder: Path, rows: int, count: int, stride: int) -> None:
    """Four in five keys are in the table, `stride` apart and up to its end. The others are new."""
    known = count * 4 // 5
    ids = f"""SELECT {rows - 1} - range * {stride} FROM range({known})
        UNION ALL FROM range({rows}, {rows + count - known})"""
    (folder / "landing").mkdir(parents=True)
    for name in ("changes.parquet", "landing/changes.json"):
        duckdb.execute(f"COPY ({rows_sql(ids, 1)} ORDER BY hash(id)) TO '{folder / name}'")


def delta_rs_job(table: str, changes: str) -> Callable[[], object]:
    # Unless it has the whole source at hand, delta-rs skips no files.
    return lambda: (
        DeltaTable(table)
        .merge(pq.read_table(changes), "t.id = s.id", "s", "t", streamed_exec=False)
        .when_matched_delete("s.status = 'void'")
        .when_matched_update_all()
        .when_not_matched_insert_all("s.status <> 'void'")
        .execute()
    )


def spark_job(table: str, changes: str) -> Callable[[], object]:
    spark = start_spark(delta_settings())
    spark.read.parquet(changes).createOrReplaceTempView("batch")
    return lambda: spark.sql(STATEMENT.replace("target", f"delta.`{table}`")).collect()


def run_weir(bench: Bench, table: Path, changes: Path, env: dict[str, str]) -> Run:
    source = {"format": "json", "path": str(changes / "landing"), "schema": SCHEMA}
    sink = {"from": "changes", "path": str(table), "merge": {"sql": STATEMENT}}
    steps = {"steps": [{"drop": ["_rescued_data", "_corrupt_record"]}]}
    pipeline = table.parent / "pipeline.yaml"
    pipeline.write_text(json.dumps({"sources": {"changes": source | steps}, "sinks": {"t": sink}}))
    return timed([bench.weir, "run", pipeline, "--available-now"], env)


def run(bench: Bench, engine: str, original: Path, changes: Path) -> Run:
    folder = bench.scratch / engine
    shutil.rmtree(folder, ignore_errors=True)
    table = shutil.copytree(original, folder / "table", copy_function=os.link)
    os.sync()
    notes = folder / "probe"
    env = {} if engine == "Spark" else {"LD_PRELOAD": str(bench.probe), "WEIR_PROBE": str(notes)}
    if engine == "weir":
        result = run_weir(bench, table, changes, env)
    else:
        result = self_timed(
            [sys.executable, __file__, engine, table, changes / "changes.parquet"], env
        )
    if env:
        read_probe(notes, engine, result)
    return result


def digest(table: Path) -> object:
    files = DeltaTable(table).file_uris()
    columns = ", ".join(column.split()[0] for column in SCHEMA.split(", "))
    return duckdb.read_parquet(files).aggregate(f"count(*), sum(hash({columns}))").fetchall()


def race(bench: Bench, engines: list[str], table: Path, changes: Path, repeats: int) -> list[Run]:
    runs = [[run(bench, engine, table, changes) for engine in engines] for _ in range(repeats)]
    digests = [digest(bench.scratch / engine / "table") for engine in engines]
    if any(other != digests[0] for other in digests):
        sys.exit(f"the tables of {engines} differ: {digests}")
    return [median_run(done) for done in zip(*runs, strict=True)]


def report(bench: Bench, scale: float, repeats: int, with_spark: bool) -> None:
    rows, count, file_rows = (int(size * scale) for size in (ROWS, CHANGES, FILE_ROWS))
    print("| Keys | Table rows | Engine | s | CPU s | Peak MiB | weir's speed, times this |")
    print("|---|---:|---|---:|---:|---:|---:|")
    peers = ["delta-rs", "Spark"] if with_spark else ["delta-rs"]
    # The smaller table shows whether memory grows with it.
    cases = [("clustered", rows, peers), ("scattered", rows, peers), ("scattered", rows // 4, [])]
    for keys, size, rivals in cases:
        table, changes = bench.scratch / f"table-{size}", bench.scratch / f"{keys}-{size}"
        if not table.exists():
            write_table(table, size, file_rows)
        write_changes(changes, size, count, 1 if keys == "clustered" else size * 5 // 4 // count)
        engines = ["weir", *rivals]
        results = race(bench, engines, table, changes, repeats)
        for engine, result in zip(engines, results, strict=True):
            used = f"{result.cpu_seconds:.2f} | {result.peak_mib:.0f}" if result.peak_mib else " | "
            times = result.seconds / results[0].seconds
            print(f"| {keys} | {size:,} | {engine} | {result.seconds:.2f} | {used} | {times:.1f} |")
    print(f"\nMedians of {repeats}, with {count:,} changes. The rows are equal.")


if __name__ == "__main__":
    print_times({"delta-rs": delta_rs_job, "Spark": spark_job}[sys.argv[1]](*sys.argv[2:]))
