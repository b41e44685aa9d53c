"""One comparison with a peer, and how it is timed and printed."""

import json
import re
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
HEADER = "| feature | ours | peer | ratio | target | accuracy |\n" + "|---" * 6 + "|"


@dataclass(frozen=True)
class Row:
    """`ours` and `peer` are costs, so a ratio above 1 is in our favour."""

    feature: str
    ours: float
    peer: float
    unit: str = "s"
    at_least: float | None = None
    aim: float | None = None
    accuracy: str = ""
    accurate: bool = True

    @property
    def ratio(self) -> float:
        return self.peer / self.ours

    @property
    def met(self) -> bool:
        """Missing an aim is no failure."""
        return self.accurate and self.ratio >= (self.at_least or 0)

    def __str__(self) -> str:
        bounds = [("at least", self.at_least, "MISSED"), ("aim", self.aim, "not reached")]
        targets = [
            f"{name} {bound:.3g}" + ("" if self.ratio >= bound else f" ({if_short})")
            for name, bound, if_short in bounds
            if bound
        ]
        cells = [
            self.feature,
            *(f"{_written(cost)} {self.unit}".strip() for cost in (self.ours, self.peer)),
            _written(self.ratio),
            ", ".join(targets),
            self.accuracy + ("" if self.accurate else " (MISSED)"),
        ]
        return f"| {' | '.join(cells)} |"


def _written(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def on_ranks(ranks: int, module: str, *arguments: object) -> Any:
    """Run a benchmark's module in fresh processes, and read the JSON that it prints."""
    command = ["mpirun", "-n", ranks, sys.executable, "-Wignore", "-m", module, *arguments]
    return json.loads(subprocess.check_output(list(map(str, command)), cwd=ROOT))


def timed[T](action: Callable[[], T], repeats: int = 1) -> tuple[float, T]:
    """The shortest wall time in seconds, and the last result."""
    best = inf
    for _ in range(repeats):
        start = time.perf_counter()
        result = action()
        best = min(best, time.perf_counter() - start)
    return best, result


def peak_gigabytes() -> float:
    """Of this process. `getrusage` would count the peak of the one that started it too."""
    (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) * 1024 / 1e9
