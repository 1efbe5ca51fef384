"""Compares weir's expressions with Spark's on generated columns.

Both sides answer for an expression with {"type", "values"}, or with {"error", "message"} if they
refuse it. A value is null, text as CAST gives it (hexadecimal for BINARY), or such an error. The
error is a class, which is empty where Spark has no name for it; then any error of weir's will do.
"""

import hashlib
import json
import math
import os
import random
import re
import subprocess
from collections.abc import Iterable
from decimal import Decimal
from functools import cached_property
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import CACHE, DEADLINE_S, tool
from support.generators import Generator

SOURCE = Path(__file__).with_name("Oracle.java")
JAVA_OPTIONS = [
    *("-Xmx1g", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"),
    *("-XX:-StackTraceInThrowable", "-Duser.timezone=UTC", "-Dfile.encoding=UTF-8"),
    "-Dlog4j2.level=OFF",
    *(f"--add-opens=java.base/{name}=ALL-UNNAMED" for name in ("sun.nio.ch", "sun.util.calendar")),
]
ROWS_SHOWN = 3
NUMBER = re.compile(r"(-?\d+\.\d+(?:E-?\d+)?)")

Answer = dict[str, Any]


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def plain(value: Any) -> Any:
    """The value as JSON can carry it without loss."""
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return json.dumps(value)
    if isinstance(value, bytes):
        return value.hex()
    return str(value) if isinstance(value, Decimal) else value


class Catalyst:
    """Spark's answers. They are kept on disk, and Java starts only when one is missing."""

    def __init__(self) -> None:
        spark = distribution("pyspark")
        self.jars = spark.locate_file("pyspark/jars/*")
        self.folder = CACHE / "oracle" / digest(spark.version, SOURCE.read_text())

    @cached_property
    def java(self) -> subprocess.Popen[bytes]:
        if not (self.folder / "Oracle.class").exists():
            draft = self.folder / f".classes-{os.getpid()}"
            javac = ["javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", self.jars]
            subprocess.run([*javac, "-d", draft, SOURCE], check=True)
            (draft / "Oracle.class").replace(self.folder / "Oracle.class")
            draft.rmdir()
        command = ["java", *JAVA_OPTIONS, "-cp", f"{self.folder}:{self.jars}", "Oracle"]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def close(self) -> None:
        if "java" in vars(self):
            self.java.communicate()

    def ask(self, inputs: dict[str, Any], expressions: list[str]) -> list[Answer]:
        path = self.folder / f"{digest(inputs)}.json"
        known = json.loads(path.read_text()) if path.exists() else {}
        if missing := [sql for sql in expressions if sql not in known]:
            self.java.stdin.write(json.dumps(inputs | {"expressions": missing}).encode() + b"\n")
            self.java.stdin.flush()
            known.update(zip(missing, json.loads(self.java.stdout.readline()), strict=True))
            draft = self.folder / f".answers-{os.getpid()}"
            draft.write_text(json.dumps(known))
            draft.replace(path)
        return [known[sql] for sql in expressions]


def ask_weir(path: Path, zone: str, expressions: list[str]) -> list[Answer]:
    done = subprocess.run(
        [tool("expr_evaluate"), path, zone],
        input=json.dumps(expressions).encode(),
        capture_output=True,
        timeout=DEADLINE_S,
    )
    answers = [json.loads(line.decode(errors="replace")) for line in done.stdout.splitlines()]
    assert done.returncode == 0, f"{expressions[len(answers) :][:1]}: {done.stderr.decode()}"
    return answers


def is_close(ours: str, theirs: str, tolerance: float) -> bool:
    parts = NUMBER.split(ours), NUMBER.split(theirs)
    return parts[0][::2] == parts[1][::2] and all(
        math.isclose(float(a), float(b), rel_tol=tolerance)
        for a, b in zip(parts[0][1::2], parts[1][1::2], strict=True)
    )


def agree(ours: Any, theirs: Any, tolerance: float) -> bool:
    if isinstance(ours, dict) and isinstance(theirs, dict):
        return theirs["error"].split(".")[0] in ("", ours["error"].split(".")[0])
    if tolerance and isinstance(ours, str) and isinstance(theirs, str):
        return is_close(ours, theirs, tolerance)
    return ours == theirs


def show(value: Any) -> str:
    return f"<{value['message'][:160]}>" if isinstance(value, dict) else repr(value)[:160]


def bare_type(answer: Answer) -> str:
    return re.sub(r"not null|[ `]", "", answer["type"].lower())


def differences(
    sql: str, ours: Answer, theirs: Answer, columns: dict[str, list[Any]], tolerance: float
) -> list[str]:
    """An expression that is refused counts as failing on every row.

    weir may refuse at once what Spark fails on for each row that is not null.
    """
    if "type" in ours and "type" in theirs and bare_type(ours) != bare_type(theirs):
        return [f"{sql}: weir's type is {ours['type']}, Spark's {theirs['type']}"]
    count = len(next(iter(columns.values())))
    pairs = zip(*(side.get("values", [side] * count) for side in (ours, theirs)), strict=True)
    wrong = [(row, a, b) for row, (a, b) in enumerate(pairs) if not agree(a, b, tolerance)]
    if "type" not in ours and len(wrong) < count:
        wrong = [(row, a, b) for row, a, b in wrong if b is not None]
    lines = [f"{sql}: {len(wrong)} of {count} rows differ"] if wrong else []
    names = [name for name in columns if re.search(rf"\b{re.escape(name)}\b", sql)]
    is_per_row = names and "type" in ours and "type" in theirs
    for row, a, b in wrong[: ROWS_SHOWN if is_per_row else 1]:
        given = " ".join(f"{name}={show(columns[name][row])}" for name in names)
        lines.append(f"    {given}: weir {show(a)}, Spark {show(b)}")
    return lines


class Oracle:
    def __init__(self, scratch: Path) -> None:
        self.path = scratch / "rows.parquet"
        self.catalyst = Catalyst()

    def check(
        self,
        generators: dict[str, Generator],
        expressions: Iterable[str],
        *,
        zone: str = "UTC",
        rows: int = 200,
        tolerance: float = 0,
    ) -> None:
        """Fails unless the types agree, and each row's value or class of error.

        `tolerance` is relative, and applies to each number with a decimal point in a value.
        """
        __tracebackhide__ = True
        expressions = list(expressions)
        seed = os.environ.get("WEIR_SEED", "1")
        columns = {
            name: generator.column(random.Random(f"{seed} {name}"), rows)
            for name, generator in generators.items()
        }
        arrays = {name: pa.array(columns[name], g.arrow) for name, g in generators.items()}
        pq.write_table(pa.table(arrays), self.path)
        inputs = {
            "schema": ", ".join(f"`{name}` {g.ddl}" for name, g in generators.items()),
            "rows": plain(list(zip(*columns.values(), strict=True))),
            "zone": zone,
        }
        theirs = self.catalyst.ask(inputs, expressions)
        ours = ask_weir(self.path, zone, expressions)
        answers = zip(expressions, ours, theirs, strict=True)
        if lines := [line for each in answers for line in differences(*each, columns, tolerance)]:
            pytest.fail("\n".join(lines), pytrace=False)
