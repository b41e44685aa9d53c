"""A tumour and its T cells through time."""

from math import ceil

import numpy as np

from mechanobio.models.tumour.agents import STEP, T_CELL, TUMOUR_CELL, TUMOUR_RADIUS, Agents, Rules
from mechanobio.models.tumour.cells import CELL_TYPES, Cells
from mechanobio.models.tumour.engine import advance
from mechanobio.models.tumour.outline import outline_of

STEPS_A_DAY = round(24 / STEP)
_TURN = 6.283  # the original's 2π, which sets how many cells a ring has
_T_CELL_BAND = 500.0  # around the tumour, where T cells start


class Culture:
    def __init__(self, rules: Rules, rings: int, t_ratio: float, seed: int) -> None:
        self._rules, self._random = rules, np.random.default_rng(seed)
        self.tumour = _rings_of_cells(rings)
        self.t_cells = self._t_cells_around(int(t_ratio * len(self.tumour)), rings)
        self._outline, self._owed = outline_of(self.tumour), 0.0
        self.steps = 0

    def advance_towards(self, step: int) -> None:
        """As far as that step, or the outline's next renewal: after step 1, and then each day."""
        renewal = self.steps + STEPS_A_DAY - (self.steps - 1) % STEPS_A_DAY
        stop = min(step, renewal)
        self.tumour, self.t_cells, self._owed = advance(
            self.tumour,
            self.t_cells,
            self._owed,
            self._outline,
            self._rules,
            stop - self.steps,
            self._random,
        )
        self.steps = stop
        if stop == renewal and len(self.tumour):
            self._outline = outline_of(self.tumour)

    def cells(self) -> Cells:
        tumour, t_cells, code = self.tumour, self.t_cells, CELL_TYPES.index
        types = [
            np.where(tumour["dead"], code("dead_tumour"), code("tumour")),
            np.where(t_cells["active"], code("active_t"), code("suppressed_t")),
        ]
        return Cells(
            np.column_stack([np.append(tumour[axis], t_cells[axis]) for axis in "xy"]),
            np.concatenate(types).astype(np.int8),
            np.append(tumour["pdl1"], np.zeros(len(t_cells))),
        )

    def _t_cells_around(self, count: int, rings: int) -> Agents:
        cells, random = np.zeros(count, T_CELL), self._random
        radii = 2 * TUMOUR_RADIUS * rings + random.uniform(0, _T_CELL_BAND, count)
        angles = random.uniform(0, _TURN, count)
        cells["x"], cells["y"] = radii * np.cos(angles), radii * np.sin(angles)
        cells["depth"], cells["active"] = (
            np.abs(random.normal(0, self._rules.depth_spread, count)),
            True,
        )
        return cells


def _rings_of_cells(rings: int) -> Agents:
    places = [
        2 * TUMOUR_RADIUS * ring * np.exp(1j * np.arange(ceil(_TURN * ring)) / ring)
        for ring in range(1, rings)
    ]
    centres = np.concatenate([[0j], *places])
    cells = np.zeros(len(centres), TUMOUR_CELL)
    cells["x"], cells["y"] = centres.real, centres.imag
    return cells
