"""Measures bronze beside a sick consumer, and the time from kill -9 to the next commit."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import Any

from measure import HERE, Bench, execute
from workloads import WORKLOADS

POLL_S = 0.002
SLOW_SHARE = 0.1  # of the time that a slow consumer is let run
Ailment = Callable[["Running"], None]


class Running:
    """A pipeline that runs until it is told to stop, and starts on an empty folder."""

    def __init__(self, bench: Bench) -> None:
        self.weir, self.folder = bench.weir, bench.scratch / "faults"
        shutil.rmtree(self.folder, ignore_errors=True)
        self.landing, self.file = self.folder / "landing", self.folder / "pipeline.yaml"
        self.landing.mkdir(parents=True)
        pipeline = WORKLOADS["orders-fanout"].pipeline(self.landing)
        pipeline["sinks"]["branch"]["restart"] = {"maxRestarts": 1000}
        self.file.write_text(json.dumps(pipeline))
        quiet = subprocess.DEVNULL
        self.process = subprocess.Popen([self.weir, "run", self.file], stdout=quiet, stderr=quiet)
        wait_until(lambda: all(self.version(table) == 0 for table in ("out", "branch")))
        os.sync()
        time.sleep(0.3)

    def actor(self, name: str) -> Any:
        status = execute([self.weir, "status", self.file, name, "--json"], {})
        return json.loads(status)["actors"][0]

    def pid(self, name: str) -> int | None:
        """Without asking the pipeline, which would take a share of the processors."""
        children = Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children")
        for child in children.read_text().split():
            with contextlib.suppress(OSError):
                if Path(f"/proc/{child}/cmdline").read_bytes().endswith(f"\0{name}\0".encode()):
                    return int(child)
        return None

    def send(self, name: str, number: int) -> None:
        if pid := self.pid(name):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)

    def version(self, table: str) -> int:
        return len(list(self.folder.glob(f"{table}/_delta_log/0*.json"))) - 1

    def rows(self, table: str) -> int:
        entries = self.folder.glob(f"{table}/_delta_log/0*.json")
        infos = (
            json.loads(entry.read_text().partition("\n")[0])["commitInfo"] for entry in entries
        )
        appends = (info for info in infos if info["operation"] == "STREAMING UPDATE")
        return sum(int(info["operationMetrics"]["numOutputRows"]) for info in appends)

    def land(self, folder: Path) -> None:
        (self.landing / f"{time.monotonic_ns()}").symlink_to(folder)

    def close(self) -> None:
        self.process.kill()
        self.process.wait()


def wait_until(condition: Callable[[], bool], meanwhile: Callable[[], None] | None = None) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        if time.monotonic() > deadline:
            sys.exit("the pipeline did not get there in a minute")
        (meanwhile or (lambda: time.sleep(POLL_S)))()


def signal_branch(*steps: tuple[int, float]) -> Ailment:
    def afflict(running: Running) -> None:
        for number, pause_s in steps:
            running.send("branch", number)
            time.sleep(pause_s)

    return afflict


AILMENTS: dict[str, Ailment] = {
    "healthy": signal_branch((0, 0.01)),
    "slow": signal_branch(
        (signal.SIGCONT, 0.02 * SLOW_SHARE), (signal.SIGSTOP, 0.02 * (1 - SLOW_SHARE))
    ),
    "stopped (SIGSTOP)": signal_branch((signal.SIGSTOP, 0.01)),
    "killed whenever it starts": signal_branch((signal.SIGKILL, 0.01)),
    "failed for good": signal_branch((0, 0.01)),
}


def fail_branch(running: Running) -> None:
    table = running.folder / "branch"
    shutil.rmtree(table)
    table.write_text("a file in the table's way")
    running.send("branch", signal.SIGKILL)
    wait_until(lambda: running.actor("branch")["state"] == "FAILED")
    table.unlink()


def bronze_seconds(bench: Bench, source: Path, ailment: str, rows: tuple[int, int]) -> float:
    """Ends the program unless the sick consumer then catches up, with each row once."""
    with contextlib.closing(Running(bench)) as running:
        if ailment == "failed for good":
            fail_branch(running)
        AILMENTS[ailment](running)
        started = time.perf_counter()
        running.land(source)
        wait_until(lambda: running.rows("out") >= rows[0], lambda: AILMENTS[ailment](running))
        seconds = time.perf_counter() - started

        running.send("branch", signal.SIGCONT)
        if ailment == "failed for good":
            execute([running.weir, "start", running.file, "branch"], {})
        wait_until(lambda: running.rows("branch") >= rows[1])
        if (running.rows("out"), running.rows("branch")) != rows:
            sys.exit(f"with a consumer {ailment}, rows were written twice")
        return seconds


def one_file(bench: Bench, source: Path) -> Path:
    folder = bench.scratch / "one-file"
    if not folder.exists():
        folder.mkdir()
        shutil.copy(min(source.iterdir()), folder)
    return folder


def restart_seconds(bench: Bench, source: Path, actor: str) -> float:
    with contextlib.closing(Running(bench)) as running:
        running.land(one_file(bench, source))
        wait_until(lambda: running.version("out") == 1)
        time.sleep(0.3)
        started = time.perf_counter()
        running.send(actor, signal.SIGKILL)
        running.land(one_file(bench, source))
        wait_until(lambda: running.version("out") == 2)
        return time.perf_counter() - started


def spark_restart_seconds(bench: Bench, source: Path) -> Iterator[float]:
    """From the start of a job that has a checkpoint, to its commit of one new file."""
    landing, out = bench.scratch / "spark-landing", bench.scratch / "spark-out"
    landing.mkdir()
    for batch in range(sys.maxsize):
        shutil.copy(min(source.iterdir()), landing / f"{batch}.json")
        started = time.time()
        execute([sys.executable, HERE / "peers.py", "spark", "orders", landing, out], {})
        if batch > 0:
            yield (out / f"_spark_metadata/{batch}").stat().st_mtime - started


def report(bench: Bench, source: Path, repeats: int, with_spark: bool) -> None:
    bench.run("weir", "orders-fanout", source)
    rows = bench.row_count("weir"), bench.row_count("weir", "branch")
    runs = [{a: bronze_seconds(bench, source, a, rows) for a in AILMENTS} for _ in range(repeats)]
    seconds = {ailment: median(run[ailment] for run in runs) for ailment in AILMENTS}
    print("| The other consumer is | Bronze, s | Share of its healthy speed |\n|---|---:|---:|")
    for ailment, taken in seconds.items():
        print(f"| {ailment} | {taken:.2f} | {seconds['healthy'] / taken:.0%} |")

    print("\n| kill -9 of | To the next commit, s |\n|---|---:|")
    for title, actor in {"source": "landing", "fan-out": "landing.fanout", "sink": "out"}.items():
        taken = median(restart_seconds(bench, source, actor) for _ in range(repeats))
        print(f"| weir's {title} | {taken:.3f} |")
    if with_spark:
        restarts = spark_restart_seconds(bench, source)
        print(f"| Spark's job | {median(next(restarts) for _ in range(repeats)):.1f} |")
