"""Runs `weir sql`."""

import json
import subprocess
from collections import Counter
from collections.abc import Iterable

from support import DEADLINE_S, WEIR


def run_sql(*arguments: str, status: int = 0) -> subprocess.CompletedProcess:
    result = subprocess.run([WEIR, "sql", *arguments], capture_output=True, timeout=DEADLINE_S)
    # Decoded here, since text mode would change carriage returns.
    result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
    assert result.returncode == status, f"{arguments[0][:500]}: {result.stderr}"
    return result


def query(sql: str) -> list[tuple]:
    """The rows, as JSON has them. Names may repeat, so rows and structs come as tuples."""
    lines = run_sql(sql, "--format", "json").stdout.split("\n")[:-1]
    decoder = json.JSONDecoder(object_pairs_hook=lambda pairs: tuple(value for _, value in pairs))
    return [decoder.decode(line) for line in lines]


def refusal(sql: str, status: int = 2) -> str:
    return run_sql(sql, status=status).stderr


def unordered(rows: Iterable[Iterable]) -> Counter:
    return Counter(json.dumps(tuple(row)) for row in rows)
