"""`weir reset`: backfills, restored tables and new streams, also when it is killed halfway."""

import os
import pty
import shutil
import subprocess

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from support import DEADLINE_S, WEIR
from support.orders import command, define, expect, ids, land, pids, start, wait_for_state


def load(pipeline, files=3, **options):
    """Version N of each table then holds the first N files."""
    define(pipeline, **options)
    for n in range(files):
        land(pipeline, n)
        pipeline.run()
    return pipeline


def reset(pipeline, *arguments, **options):
    return command(pipeline, "reset", *arguments, "--yes", **options)


def version(pipeline, table="copy"):
    return DeltaTable(pipeline.table(table)).version()


def test_reset_asks_first(pipeline):
    load(pipeline, 1)
    result = command(pipeline, "reset", "copy", "--truncate", expect=2)
    assert "will be removed" in result.stdout and "--yes" in result.stderr
    assert "--truncate removes them" in reset(pipeline, "copy", expect=2).stderr
    reset(pipeline, "copy", "--keep", "--truncate", expect=2)
    for answer, status in ((b"\n", 1), (b"y\n", 0)):
        assert version(pipeline) == 1
        keyboard, terminal = pty.openpty()
        os.write(keyboard, answer)
        arguments = [WEIR, "reset", pipeline.file, "copy", "--truncate"]
        assert subprocess.run(arguments, stdin=terminal, timeout=DEADLINE_S).returncode == status
        os.close(keyboard)
        os.close(terminal)
    assert pipeline.values("id", "copy") == []


def test_truncate_is_one_commit_and_warns_of_other_rows(pipeline):
    load(pipeline, 2)
    assert "other writers" not in command(pipeline, "reset", "copy", "--truncate", expect=2).stdout
    write_deltalake(
        pipeline.table("copy"), pa.table({"id": [-1]}), mode="append", schema_mode="merge"
    )
    assert "other writers" in reset(pipeline, "copy", "--truncate").stdout
    assert (version(pipeline), pipeline.values("id", "copy")) == (4, [])
    pipeline.run()
    assert pipeline.values("id", "copy") == ids(0, 1)
    assert version(pipeline, "bronze") == 2


def test_keep_appends_everything_again(pipeline):
    load(pipeline, 2, copy={"tableProperties": {"delta.appendOnly": "true"}})
    assert "appendOnly" in reset(pipeline, "copy", "--truncate", expect=1).stderr
    reset(pipeline, "copy", "--keep")
    pipeline.run()
    pipeline.run()
    assert pipeline.values("id", "copy") == ids(0, 0, 1, 1)


@pytest.mark.parametrize("damage", [os.remove, lambda path: path.write_text('{"id": 7}\n' * 20)])
def test_nothing_changes_if_the_history_is_gone(pipeline, damage):
    load(pipeline, 2)
    damage(pipeline.landing / "1.json")
    assert "1.json" in reset(pipeline, "copy", "--truncate", expect=1).stderr
    assert version(pipeline) == 2
    assert pipeline.actor("copy")["state"] == "FINISHED"


def test_from_table_writes_once_what_a_restore_took_out(pipeline):
    load(pipeline)
    DeltaTable(pipeline.table("copy")).restore(2)
    (pipeline.landing / "0.json").unlink()
    run = start(pipeline)
    wait_for_state(pipeline, "copy", "FAILED")
    assert "copy --from-table" in pipeline.actor("copy")["exception"]["message"]
    reset(pipeline, "copy", "--from-table")
    expect(pipeline, "copy", 0, 1, 2)
    assert run.stop() == 0
    reset(pipeline, "copy", "--from-table")
    land(pipeline, 3)
    pipeline.run()
    assert pipeline.values("id", "copy") == ids(0, 1, 2, 3)


def test_from_table_follows_a_table_that_was_put_back(pipeline):
    load(pipeline, 1)
    backup = shutil.copytree(pipeline.table("copy"), pipeline.folder / "backup")
    land(pipeline, 1)
    pipeline.run()
    shutil.rmtree(pipeline.table("copy"))
    backup.rename(pipeline.table("copy"))
    pipeline.run(expect=1)
    reset(pipeline, "copy", "--from-table")
    pipeline.run()
    assert pipeline.values("id", "copy") == ids(0, 1)


def test_a_running_backfill_takes_the_edit_and_leaves_the_others_alone(pipeline):
    run = start(load(pipeline, 2))
    others = {name: pipeline.pid(name) for name in ("landing", "landing.fanout", "bronze")}
    define(pipeline, copy={"table": "moved"})
    command(pipeline, "reload", expect=2)
    reset(pipeline, "copy")
    expect(pipeline, "moved", 0, 1)
    reset(pipeline, "copy", "--truncate")
    land(pipeline, 2)
    expect(pipeline, "moved", 0, 1, 2)
    assert others.items() < pids(pipeline).items()
    assert run.stop() == 0


def test_a_reset_source_is_refused_by_sinks_until_they_are_reset(pipeline):
    load(pipeline, 1)
    assert "'copy' has rows of the old stream" in reset(pipeline, "landing").stdout
    reset(pipeline, "bronze", "--keep")
    assert "--truncate" in pipeline.run(expect=1).stderr
    reset(pipeline, "copy", "--truncate")
    pipeline.run()
    assert (pipeline.values("id"), pipeline.values("id", "copy")) == (ids(0, 0), ids(0))


def test_a_running_source_moves_to_another_folder(pipeline):
    run = start(load(pipeline, 1))
    pipeline.landing = pipeline.folder / "elsewhere"
    land(define(pipeline, source={"path": "elsewhere"}), 1)
    reset(pipeline, "landing", "--keep")
    expect(pipeline, "bronze", 0, 1)
    expect(pipeline, "copy", 0, 1)
    assert run.stop() == 0


@pytest.mark.parametrize("edit", [{"name": "new"}, {"sinks": ["new"], "new": {"table": "bronze"}}])
def test_truncate_is_the_way_forward_after_a_renaming(pipeline, edit):
    load(pipeline, 1, sinks=["bronze"])
    define(pipeline, **({"sinks": ["bronze"]} | edit))
    reset(pipeline, edit.get("sinks", ["bronze"])[0], "--truncate")
    pipeline.run()
    assert pipeline.values("id") == ids(0)


@pytest.mark.parametrize(
    "point", ["reset.before_erase", "reset.before_commit", "reset.after_commit"]
)
@pytest.mark.parametrize("actor", ["copy", "landing"])
def test_a_killed_reset_never_loses_or_repeats_a_row(pipeline, point, actor):
    load(pipeline, 1)
    pipeline.arm(point)
    reset(pipeline, actor, "--truncate", expect=-9)
    land(pipeline, 1)
    if pipeline.run(expect=None).returncode != 0:
        assert actor == "landing" and pipeline.values("id", "copy") == ids(0)
        reset(pipeline, actor, "--truncate")
        pipeline.run()
    assert pipeline.values("id") == pipeline.values("id", "copy") == ids(0, 1)


def test_a_sink_stays_paused_if_its_reset_is_killed(pipeline):
    run = start(load(pipeline, 1))
    pipeline.arm("delta.commit.after_log")
    reset(pipeline, "copy", "--truncate", expect=-9)
    assert pipeline.actor("copy")["state"] == "STOPPED"
    command(pipeline, "start", "copy")
    expect(pipeline, "copy", 0)
    assert run.stop() == 0
