"""Diffusion out of the metal into a liquid that is a perfect sink.

Then the diffusivity and the layer only rescale time, so the solve is in progress, ∫ D dt, and
serves any value of them.
"""

from math import ceil, sqrt

import numpy as np
from scipy.interpolate import CubicHermiteSpline

from mechanobio.core.arrays import Array
from mechanobio.core.cache import compiled
from mechanobio.core.parallel import total
from mechanobio.models.degradation.band import DiffusionBand
from mechanobio.models.degradation.front import due_to_dissolve, longest_step
from mechanobio.models.degradation.layer import CorrosionLayer
from mechanobio.models.degradation.phases import Phases
from mechanobio.models.degradation.remains import Gauge, Remains

_SAMPLES = 16  # of the curve in each step
_ALL_GONE = 1 - 1e-9
_SMALLEST_CORE = 0.05  # of the volume: the last of it hardly matters to the loss


class PerfectSink:
    """Its steps depend only on the implant, so one cached solve serves any output times."""

    def __init__(
        self, phases: Phases, gauge: Gauge, saturation: float, tolerance: float, resistance: float
    ) -> None:
        """`resistance` is the liquid's, around the intact implant."""
        self._resistance = resistance
        self.phases, self.gauge, self._saturation = phases, gauge, saturation
        self._band = DiffusionBand(phases.stencil)
        self._growth = 4 * sqrt(tolerance)  # of the progress, in a step of second order
        self._longest = longest_step(phases, saturation, tolerance)
        self.concentration = phases.fresh_metal()
        self._before = self.concentration.copy()
        self._remains = [gauge.measure(self.concentration)]
        self._progress, self._losses = np.zeros(1), np.zeros(1)
        self._begin_step()

    @property
    def steps(self) -> int:
        return len(self._remains) - 1

    @property
    def intact(self) -> Remains:
        return self._remains[0]

    def curve(self, layer: CorrosionLayer) -> Array:
        """Rows of a drive and its volume loss, as far as is solved."""
        return np.column_stack([self._drives(layer), self._losses])

    def progress_at(self, drive: float, layer: CorrosionLayer) -> float:
        """Solves as much further as that takes."""
        while (drives := self._drives(layer))[-1] <= drive and self._losses[-1] < _ALL_GONE:
            self._step()
        if drive >= drives[-1]:
            return float(self._progress[-1])
        at = np.searchsorted(drives, drive, side="right") - 1
        slope = np.diff(self._losses[at : at + 2]) / np.diff(self._progress[at : at + 2])
        return self._progress[at] + layer.progress(drive - drives[at], self._losses[at], *slope)

    def remains_at(self, progress: float) -> Remains:
        step, share = self._locate(progress)
        return self._remains[step].towards(self._remains[step + 1], share)

    def remains_at_loss(self, loss: float) -> Remains:
        """Solves as much further as that takes."""
        while self._losses[-1] <= loss and self._losses[-1] < _ALL_GONE:
            self._step()
        return self.remains_at(float(np.interp(loss, self._losses, self._progress)))

    def concentration_at(self, progress: float) -> Array:
        """Within the last step."""
        return self._before + self._locate(progress)[1] * (self.concentration - self._before)

    def error_of_sink(self, progress: float, layer: CorrosionLayer, contrast: float) -> float:
        """The share by which the liquid would lessen the volume loss, to first order.

        `contrast` is the solid's diffusivity over the liquid's. The flux raises the concentration
        at the surface. Each rise acts on the metal as the first fall to 0 did, and it slows the
        front by its share of the saturation. That the layer then damps less is left out.
        """
        if not (progress and contrast):
            return 0.0
        ends = np.append(self._progress[self._progress < progress], progress)
        losses = self._loss_at(ends)
        solid = [each.solid_nodes / self.intact.solid_nodes for each in self._remains]
        gone = 1 - np.interp(ends, self._progress[::_SAMPLES], solid)

        # Liquid takes the place of dissolved metal, around a surface that shrinks.
        thickness = self.gauge.volume / self.phases.area_at_first
        resistance = self._resistance + thickness**2 * gone / np.maximum(1 - gone, _SMALLEST_CORE)
        flux = layer.damping(losses[:-1]) * np.diff(losses) / np.diff(ends)
        rises = contrast * resistance[1:] * flux
        effects = -np.diff(self._loss_at(progress - ends)) + np.diff(gone) / (self._saturation or 1)
        return float(effects @ rises / losses[-1])

    def _loss_at(self, progress: Array) -> Array:
        return np.interp(progress, self._progress, self._losses)

    def _drives(self, layer: CorrosionLayer) -> Array:
        each = layer.drive(np.diff(self._progress), self._losses[:-1], np.diff(self._losses))
        return np.cumulative_sum(each, include_initial=True)

    def _locate(self, progress: float) -> tuple[int, float]:
        """The step, and the share of its loss that this progress has seen."""
        step = min(int(np.searchsorted(self._progress[::_SAMPLES], progress, "right")), self.steps)
        before, after = (each.volume_loss for each in self._remains[step - 1 : step + 1])
        share = (
            (self._loss_at(np.array(progress)) - before) / (after - before) if after > before else 0
        )
        return step - 1, float(share)

    def _begin_step(self) -> None:
        """Choose the next step and its nodes, and find their rates and the slope of the loss."""
        phases = self.phases
        wanted = self._growth * (self._progress[-1] + 0.5 / phases.bonds.total)
        self._size = min(wanted, self._longest)
        self._nodes = phases.metal_within(phases.front_depth + self._band.width_after(self._size))
        self._diagonal = -phases.bonded(self._nodes)
        self._start = self._nodes.gather(self.concentration)
        self._first_rates = self._rates(self._start)
        flux = -total(phases.comm, self._first_rates.sum())
        self._slope = flux / (phases.count_at_first * (1 - self._saturation))

    def _step(self) -> None:
        self._before[:] = self.concentration
        end = self._legendre_step()
        dissolved = due_to_dissolve(end, end - self._start, self._saturation)
        end[dissolved] = 0
        self._nodes.scatter(end, self.concentration)
        self.phases.dissolve(self._nodes.indices_of(dissolved))
        self._band.advance(self._size)
        self._remains.append(self.gauge.measure(self.concentration))

        ends, first_slope = self._progress[-1] + np.array([0, self._size]), self._slope
        losses = [each.volume_loss for each in self._remains[-2:]]
        samples = np.linspace(ends[0], ends[1], _SAMPLES + 1)[1:]
        self._progress = np.append(self._progress, samples)
        self._begin_step()
        curve = CubicHermiteSpline(ends, losses, [first_slope, self._slope])(samples)
        self._losses = np.append(self._losses, np.maximum.accumulate(curve.clip(*losses)))

    def _legendre_step(self) -> Array:
        """RKL2 of Meyer, Balsara and Aslam (2014): explicit, with stages enough to be stable."""
        stiffness = self._size * self.phases.bonds.total  # no eigenvalue is above twice the total
        stages = max(ceil((sqrt(9 + 16 * stiffness) - 1) / 2), 2)
        scale = 4 * self._size / (stages**2 + stages - 2)
        b = [1 / 3] * 2 + [(j**2 + j - 2) / (2 * j * (j + 1)) for j in range(2, stages + 1)]
        older, old = self._start.copy(), self._start + b[1] * scale * self._first_rates
        for j in range(2, stages + 1):
            mu, nu = (2 * j - 1) / j * b[j] / b[j - 1], (1 - j) / j * b[j] / b[j - 2]
            rates = self._rates(old)
            _stage(older, old, self._start, rates, self._first_rates, mu, nu, scale, 1 - b[j - 1])
            older, old = old, older
        return old

    def _rates(self, values: Array) -> Array:
        nodes = self._nodes
        nodes.scatter(values, self.concentration)
        self.phases.slab.exchange(self.concentration)
        rates = np.empty(nodes.count)
        return self.phases.bonds.couple(nodes, self._diagonal, values, self.concentration, 1, rates)


@compiled
def _stage(
    older: Array,
    old: Array,
    start: Array,
    rates: Array,
    first_rates: Array,
    mu: float,
    nu: float,
    scale: float,
    lag: float,
) -> None:
    """Overwrites `older` with the next stage."""
    for node in range(len(start)):
        older[node] = (
            start[node]
            + mu * (old[node] - start[node] + scale * (rates[node] - lag * first_rates[node]))
            + nu * (older[node] - start[node])
        )
