"""A change feed into `merge` keeps one table equal to another."""

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from support.merge import ARROW, COLUMNS, FEED, bag, change


def mirror(pipeline, **source):
    feed = {"format": "delta", "table": "origin", "readChangeFeed": True} | source
    merge = {"keys": "id", "sequenceBy": "_commit_version", "deleteWhen": "_change_type = 'delete'"}
    sink = {"from": "feed", "table": "copy", "merge": merge}
    return pipeline.write({"sources": {"feed": feed}, "sinks": {"copy": sink}})


def write(pipeline, ids, mode="append"):
    rows = pa.Table.from_pylist([change(key, note=mode) for key in ids], ARROW)
    write_deltalake(pipeline.table("origin"), rows, mode=mode, configuration=FEED)


@pytest.mark.parametrize(
    ("runs_between", "source"), [(True, {"maxFilesPerTrigger": 1}), (False, {})]
)
def test_the_target_equals_a_source_that_is_compacted_and_restored(pipeline, runs_between, source):
    def origin():
        return DeltaTable(pipeline.table("origin"))

    write(pipeline, range(5))
    mirror(pipeline, **source).run()
    edits = [
        lambda: write(pipeline, range(5, 10)),
        lambda: origin().update({"seq": "seq + 1"}, predicate="id % 2 = 0"),
        lambda: origin().delete("id = 3"),
        lambda: write(pipeline, range(10, 12)),
        lambda: origin().optimize.compact(),
        lambda: origin().restore(1),
        lambda: write(pipeline, range(4, 14), "overwrite"),
        lambda: origin().restore(3),
    ]
    for edit in edits:
        edit()
        if runs_between or edit is edits[-1]:
            pipeline.run()
            assert bag(pipeline.rows("copy")) == bag(pipeline.rows("origin"))


def test_a_column_added_while_it_runs_reaches_the_target(pipeline):
    write(pipeline, range(3))
    process = mirror(pipeline).start()
    pipeline.wait_for_rows(3, "copy")
    wider = pa.Table.from_pylist(
        [change(3) | {"extra": 7}], ARROW.append(pa.field("extra", "int64"))
    )
    write_deltalake(pipeline.table("origin"), wider, mode="append", schema_mode="merge")
    pipeline.wait_for_rows(4, "copy")
    assert process.stop() == 0
    columns = [*COLUMNS, "extra"]
    assert bag(pipeline.rows("copy"), columns) == bag(pipeline.rows("origin"), columns)
