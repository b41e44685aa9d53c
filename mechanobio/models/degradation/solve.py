"""One run: by the fast path if the liquid is a perfect sink, and otherwise step by step."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr
from mpi4py import MPI

from mechanobio.core.arrays import Array
from mechanobio.core.job import Job
from mechanobio.core.parallel import on_root
from mechanobio.models.degradation.activation import Dissolution
from mechanobio.models.degradation.case import DegradationCase
from mechanobio.models.degradation.output import ImplantSimulation
from mechanobio.models.degradation.phases import Phases
from mechanobio.models.degradation.remains import Gauge
from mechanobio.models.degradation.settings import Activation, Diffusion
from mechanobio.models.degradation.sink import PerfectSink

if TYPE_CHECKING:
    from mechanobio.models.degradation.two_phase import TwoPhase

_SOLVES_KEPT = 3  # one for each level of a usual study


def solve(case: DegradationCase, level: str, job: Job) -> xr.Dataset:
    kinetics = case.kinetics
    if isinstance(kinetics, Diffusion) and (
        case.solver.fast_path or not kinetics.liquid_diffusivity
    ):
        with _sink_of(case, kinetics, level, job) as sink, suppress(_NotAPerfectSink):
            return job.run(_BySink(case, kinetics, sink, job), case.output.times)
        del sink  # before a second grid is made
    marching = _Marching(case, level, job)
    with closing(marching.process):
        return job.run(marching, case.output.times)


def _start(case: DegradationCase, level: str, comm: MPI.Intracomm) -> tuple[Phases, Gauge]:
    lattice, stencil = on_root(comm, lambda: (case.lattice(level), case.stencil(level)))
    phases = Phases(case.implant, lattice, stencil, comm)
    cells = case.stiffness.cells if case.stiffness else 0
    return phases, Gauge(phases, case.alloy.saturation_ratio, case.output.grip, cells)


class _Marching(ImplantSimulation):
    process: "Dissolution | TwoPhase"

    def __init__(self, case: DegradationCase, level: str, job: Job) -> None:
        (phases, gauge), tolerance = _start(case, level, job.comm), case.solver.step_tolerance
        if isinstance(case.kinetics, Activation):
            self._method = "activation"
            self.process = Dissolution(phases, case.kinetics, case.alloy, tolerance)
        else:
            from mechanobio.models.degradation.two_phase import TwoPhase  # loads PETSc

            assert isinstance(case.kinetics, Diffusion)
            self._method = "two-phase"
            self.process = TwoPhase(phases, case.kinetics, case.alloy.saturation_ratio, tolerance)
        super().__init__(case, gauge, gauge.measure(self.concentration()), job)
        self._curve = [(0.0, 0.0)]

    def advance(self, until: float, on_step: Callable[[], None]) -> None:
        def after_step(time: float, loss: float) -> None:
            self.time = time
            self._curve.append((time, loss))
            on_step()

        self.process.advance(until, after_step)
        self.remains.append(self.gauge.measure(self.concentration()))

    def concentration(self) -> Array:
        return self.process.concentration

    def curve(self) -> Array:
        return np.array(self._curve)

    def finish(self, result: xr.Dataset) -> xr.Dataset:
        return super().finish(result).assign_attrs(method=self._method, **self.process.effort())


class _NotAPerfectSink(Exception):
    """The fast path's error is beyond its tolerance."""


class _BySink(ImplantSimulation):
    def __init__(
        self, case: DegradationCase, kinetics: Diffusion, sink: PerfectSink, job: Job
    ) -> None:
        super().__init__(case, sink.gauge, sink.intact, job)
        self.remains_at_loss = sink.remains_at_loss
        self._kinetics, self._sink, self._error = kinetics, sink, 0.0

    def advance(self, until: float, on_step: Callable[[], None]) -> None:
        sink, layer, diffusivity = (
            self._sink,
            self._kinetics.layer,
            self._kinetics.solid_diffusivity,
        )
        contrast = diffusivity / (self._kinetics.liquid_diffusivity or np.inf)
        self.time, self._progress = until, sink.progress_at(diffusivity * until, layer)
        self._error = max(self._error, sink.error_of_sink(self._progress, layer, contrast))
        if self._error > self.case.solver.sink_tolerance:
            raise _NotAPerfectSink
        self.remains.append(sink.remains_at(self._progress))
        on_step()

    def concentration(self) -> Array:
        return self._sink.concentration_at(self._progress)

    def curve(self) -> Array:
        return self._sink.curve(self._kinetics.layer) / [self._kinetics.solid_diffusivity, 1]

    def finish(self, result: xr.Dataset) -> xr.Dataset:
        return super().finish(result).assign_attrs(method="perfect sink", sink_error=self._error)


_solves: dict[tuple[object, ...], PerfectSink] = {}


@contextmanager
def _sink_of(
    case: DegradationCase, kinetics: Diffusion, level: str, job: Job
) -> Iterator[PerfectSink]:
    """A solve that may have been begun by an earlier run.

    Fields need a fresh one, and so do ranks that share a run, whose earlier runs may differ.
    """
    shared = job.comm.size == 1 and not job.folder
    rescaling = {"solid_diffusivity", "liquid_diffusivity", "layer_depth"}
    key = (
        case.implant,
        case.levels[level],
        case.alloy.saturation_ratio,
        *kinetics.model_dump(exclude=rescaling).values(),
        bool(kinetics.liquid_diffusivity),
        case.output.grip,
        case.stiffness and case.stiffness.cells,
        case.solver.step_tolerance,
    )
    # Out of the store while it is in use, so that an interrupt leaves no half-taken step there.
    solve = _solves.pop(key, None) if shared else None
    if solve is None:
        phases, gauge = _start(case, level, MPI.COMM_SELF if shared else job.comm)
        resistance = 0.0
        if kinetics.liquid_diffusivity:
            from mechanobio.models.degradation.transport import liquid_resistance

            resistance = liquid_resistance(phases)
        saturation, tolerance = case.alloy.saturation_ratio, case.solver.step_tolerance
        solve = PerfectSink(phases, gauge, saturation, tolerance, resistance)
    yield solve
    if shared:
        _solves[key] = solve
        if len(_solves) > _SOLVES_KEPT:
            del _solves[next(iter(_solves))]
