"""The growing layer of corrosion products, which damps transport by 10^(-V_L / l).

*Progress* is the integral over time of the solid's damped rate constant, and *drive* that of the
undamped one. Over a step, the volume loss is taken to rise linearly with progress.
"""

from math import log, log1p

from numpy import exp
from scipy.special import exprel


class CorrosionLayer:
    def __init__(self, depth: float | None) -> None:
        self._steepness = log(10) / depth if depth else 0.0

    def damping[T](self, loss: T) -> T:
        return exp(-self._steepness * loss)  # type: ignore[operator]

    def drive[T](self, progress: T, loss: T, further_loss: T) -> T:
        """The undamped progress that gives this damped progress, starting from `loss`."""
        return progress * exprel(self._steepness * further_loss) / self.damping(loss)  # type: ignore[operator]

    def progress(self, drive: float, loss: float, slope: float) -> float:
        """The inverse of `drive`, where the loss rises by `slope` for each unit of progress."""
        at_first = drive * self.damping(loss)
        slowing = self._steepness * slope * at_first
        return at_first * log1p(slowing) / slowing if slowing > 0 else at_first
