"""Prints the first rows of a Delta table, as delta-rs reads them: show_table.py TABLE_PATH."""

import sys

from deltalake import DeltaTable, QueryBuilder

ROWS_MAX = 50


def show(path: str) -> None:
    table = DeltaTable(path)
    names = [field.name for field in table.schema().fields]
    as_text = ", ".join(
        f"""coalesce(CAST("{name}" AS VARCHAR), '') AS "{name}" """ for name in names
    )
    query = f"SELECT {as_text} FROM t ORDER BY 1 LIMIT {ROWS_MAX}"
    result = QueryBuilder().register("t", table).execute(query).read_all()
    columns = [[name, *result[name].to_pylist()] for name in names]
    widths = [max(map(len, column)) for column in columns]
    for row in zip(*columns, strict=True):
        print("  ".join(map(str.ljust, row, widths)).rstrip())


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    show(sys.argv[1])
