"""What the end-to-end tests share: where things are, and how to wait."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("WEIR_BUILD", ROOT / "build/test")).resolve()
WEIR = BUILD / "weir"
CACHE = Path(os.environ.get("WEIR_CACHE", Path.home() / ".cache/weir"))

# Only a test that is going to fail waits this long, so it can allow for a very busy machine.
DEADLINE_S = int(os.environ.get("WEIR_DEADLINE_S", "120"))


def tool(name: str) -> Path:
    """The program built from tests/tools/NAME.c."""
    path = BUILD / "tests" / name
    assert path.exists(), f"{path} is not built; run tests/run"
    return path


def wait_until(condition: Callable[[], T], what: str = "", deadline_s: float = DEADLINE_S) -> T:
    """Returns the first true value that `condition` gives."""
    deadline = time.monotonic() + deadline_s
    pause_s = 0.005
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what or condition}"
        time.sleep(pause_s)
        pause_s = min(pause_s * 1.5, 0.1)
    return value
