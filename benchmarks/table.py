"""One comparison with a peer, and how it is timed and printed."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from pathlib import Path

HEADER = "| feature | ours | peer | ratio | target | accuracy | met |\n" + "|---" * 7 + "|"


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
        bounds = {"at least": self.at_least, "aim": self.aim}
        cells = [
            self.feature,
            *(f"{cost:.3g} {self.unit}".strip() for cost in (self.ours, self.peer)),
            f"{self.ratio:.1f}" if self.ratio >= 10 else f"{self.ratio:.2f}",
            ", ".join(f"{name} {bound:.3g}" for name, bound in bounds.items() if bound),
            self.accuracy,
            "yes" if self.met else "NO",
        ]
        return f"| {' | '.join(cells)} |"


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
