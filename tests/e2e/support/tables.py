"""Reads Delta tables through delta-rs, which shares no code with weir."""

from pathlib import Path

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder


def table_exists(path: Path) -> bool:
    return any((path / "_delta_log").glob("[0-9]*.json"))


def read_table(path: Path, version: int | None = None) -> pa.Table:
    table = DeltaTable(path, version=version)
    return pa.table(QueryBuilder().register("t", table).execute("SELECT * FROM t").read_all())


def read_rows(path: Path, order_by: str | None = None) -> list[dict]:
    """The rows, or none if there is no table yet. Nulls sort last."""
    rows = read_table(path).to_pylist() if table_exists(path) else []
    if order_by:
        rows.sort(key=lambda row: (row[order_by] is None, row[order_by]))
    return rows
