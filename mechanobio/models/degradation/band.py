"""How deep diffusion has reached. Below that nothing has changed, and no work is done."""

from math import log

import numpy as np

from mechanobio.core.arrays import Array
from mechanobio.models.degradation.stencil import Stencil

_NEGLIGIBLE = 1e-12  # change in concentration, as a share of the alloy's


class DiffusionBand:
    """Chernoff's bound on the random walk whose jumps are the stencil's bonds."""

    def __init__(self, stencil: Stencil) -> None:
        jumps = stencil.bonds[:, 0]
        self._tilts = np.geomspace(1e-3, 30, 60) / jumps.max()
        self._rates = (np.cosh(np.outer(self._tilts, jumps)) - 1) @ stencil.weights
        self._log_moments = np.zeros_like(self._tilts)

    def width_after(self, progress: float) -> float:
        """From the front, if one more step of this size is taken."""
        return float(((self._after(progress) - log(_NEGLIGIBLE)) / self._tilts).min())

    def advance(self, progress: float) -> None:
        self._log_moments = self._after(progress)

    def _after(self, progress: float) -> Array:
        """By an implicit Euler step, which spreads further than an exact one."""
        with np.errstate(divide="ignore"):
            return self._log_moments - np.log(np.maximum(1 - progress * self._rates, 0))
