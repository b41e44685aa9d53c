"""What happens to the tissue: the pressures come on, with growth frozen, and then it grows."""

from math import inf

import numpy as np

from mechanobio.core.arrays import Vector
from mechanobio.core.stepping import Stepper
from mechanobio.fem.equilibrium import Goal
from mechanobio.mechanics.evolution import LEAST_GROWTH_SCALE, Evolution
from mechanobio.models.growth.model import TissueGrowth
from mechanobio.models.growth.tissue import Tissue

_FIRST_GROWTH = 0.01  # by the law in the first step, where it is fastest
_MOST_PRESCRIBED = 0.1  # growth in one step, lest it stride over the law's threshold


class Course(Evolution):
    _longest_extrapolation = inf  # prescribed growth does not slow down

    def __init__(self, case: TissueGrowth, tissue: Tissue) -> None:
        super().__init__(tissue.system, tissue.solid, case.solver.linear_solver)
        self.loaded = 0.0
        """The fraction of the pressures that is on."""
        self._case, self._tissue = case, tissue
        self._goal = Goal(np.zeros(0), case.solver.tolerance * tissue.size)

    def load(self) -> None:
        def attempt(_reached: float, fraction: float) -> float:
            self._tissue.load(fraction)
            self._keep(fraction, self._solve(fraction))
            self.loaded = fraction
            return 0.0

        Stepper(1.0).march(0.0, 1.0, attempt)
        self._begin_path(self.time)
        by_law, regions = self._solid.fastest_growth(), self._case.regions.values()
        prescribed = max((abs(each.prescribed_rate or 0) for each in regions), default=0)
        self._stepper = Stepper(
            _FIRST_GROWTH / by_law if by_law else inf,
            _MOST_PRESCRIBED / prescribed if prescribed else inf,
        )

    def revert(self) -> None:
        self._tissue.load(self.loaded)
        super().revert()

    def _solve(self, at: float) -> Vector:
        return self.equilibrium.solve(self._guess(at), self._goal).x

    def _allowed_error(self) -> float:
        grown = self._solid.gauss.root_mean_square(self._history.growth - 1)
        return self._case.solver.step_tolerance * max(grown, LEAST_GROWTH_SCALE)
