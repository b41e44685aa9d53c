"""A pocket case as plain numbers, for the peers."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mechanobio import Case
from mechanobio.mechanics.growth.laws import HillGrowth
from mechanobio.mechanics.materials.energies import NeoHookean
from mechanobio.models.expansion import Expansion


@dataclass(frozen=True)
class Pocket:
    """In mm, MPa and days."""

    cells: tuple[int, int, int]
    size: tuple[float, float, float]
    footprint: NDArray[np.float64]
    volume: float
    mu: float
    lam: float
    growth: HillGrowth

    @classmethod
    def of(cls, case: Case, level: str) -> "Pocket":
        model = case.settings
        assert isinstance(model, Expansion)
        skin, expander, cells = model.skin, model.expander, model.levels[level].cells
        assert expander
        assert cells
        assert skin.size
        assert skin.thickness
        assert isinstance(skin.material, NeoHookean)
        assert isinstance(skin.growth, HillGrowth)
        return cls(
            cells=cells,
            size=(*skin.size, skin.thickness),
            footprint=model.layout(level).centre(expander)[:, None]
            + np.outer(expander.footprint.size, [-0.5, 0.5]),
            volume=expander.schedule()[0][1],
            mu=skin.material.shear_modulus,
            lam=skin.material.first_lame_parameter(),
            growth=skin.growth,
        )

    def over_pocket(self, x: NDArray[np.float64], slack: float) -> NDArray[np.bool_]:
        """Which columns of `x` lie, in plan, in the footprint widened by `slack`."""
        low, high = self.footprint.T[:, :, None]
        return ((x[:2] > low - slack) & (x[:2] < high + slack)).all(axis=0)

    def is_roof(self, x: NDArray[np.float64]) -> NDArray[np.bool_]:
        return np.isclose(x[2], 0) & self.over_pocket(x, 1e-6)

    def is_fixed(self, x: NDArray[np.float64]) -> NDArray[np.bool_]:
        sides = np.isclose(x[:2], 0) | np.isclose(x[:2], np.array(self.size[:2])[:, None])
        return sides.any(axis=0) | (np.isclose(x[2], 0) & ~self.over_pocket(x, -1e-6))
