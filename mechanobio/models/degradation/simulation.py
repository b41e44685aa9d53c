"""One run: choose the solver, and take it through the output times."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr
from mpi4py import MPI

from mechanobio.core.model import Job, Outcome, simulation
from mechanobio.core.parallel import on_root
from mechanobio.core.stepping import StepFailed
from mechanobio.fem.start import start_petsc
from mechanobio.models.degradation.activation import Dissolution
from mechanobio.models.degradation.model import Degradation
from mechanobio.models.degradation.phases import Phases
from mechanobio.models.degradation.record import Record
from mechanobio.models.degradation.remains import Gauge
from mechanobio.models.degradation.settings import Activation, Diffusion
from mechanobio.models.degradation.sink import Sink

if TYPE_CHECKING:
    from mechanobio.models.degradation.two_phase import TwoPhase

_SOLVES_KEPT = 3  # one for each level of a usual study


@simulation
def simulate(case: Degradation, level: str, job: Job) -> Outcome:
    if isinstance(case.kinetics, Diffusion):
        tried = case.solver.fast_path or not case.kinetics.liquid_diffusivity
        if tried and (result := _by_sink(case, case.kinetics, level, job)) is not None:
            return Outcome(result)
    return _by_marching(case, level, job)


def _share_done(case: Degradation, time: float) -> float:
    """Steps lengthen as things slow down."""
    return (time / (case.output.times[-1] or 1)) ** 0.5


def _start(case: Degradation, level: str, comm: MPI.Intracomm) -> tuple[Phases, Gauge]:
    lattice, stencil = on_root(comm, lambda: (case.lattice(level), case.stencil(level)))
    phases = Phases(case.implant, lattice, stencil, comm)
    cells = case.stiffness.cells if case.stiffness else 0
    return phases, Gauge(phases, case.alloy.saturation_ratio, case.output.grip, cells)


def _by_marching(case: Degradation, level: str, job: Job) -> Outcome:
    phases, gauge = _start(case, level, job.comm)
    tolerance = case.solver.step_tolerance
    process: Dissolution | TwoPhase
    if isinstance(case.kinetics, Activation):
        method, process = "activation", Dissolution(phases, case.kinetics, case.alloy, tolerance)
    else:
        start_petsc()
        from mechanobio.models.degradation import two_phase

        assert isinstance(case.kinetics, Diffusion)
        saturation = case.alloy.saturation_ratio
        method = "two-phase"
        process = two_phase.TwoPhase(phases, case.kinetics, saturation, tolerance)
    record = Record(case, gauge, gauge.measure(process.concentration), job)
    curve = [(0.0, 0.0)]

    def after_step(time: float, loss: float) -> None:
        curve.append((time, loss))
        job.report(_share_done(case, time), f"day {time:.3g}, {loss:.1%} lost")

    with closing(process):
        try:
            for time in case.output.times:
                process.advance(time, after_step)
                record.add(time, gauge.measure(process.concentration), process.concentration)
        except StepFailed as error:
            cause = f"stopped on day {process.time:.6g}: {error}, however short the step"
            return Outcome(record.finish(np.array(curve), method=method), cause)
        return Outcome(record.finish(np.array(curve), None, method=method, **process.effort()))


def _by_sink(case: Degradation, kinetics: Diffusion, level: str, job: Job) -> xr.Dataset | None:
    """None if the liquid is not a perfect sink, to within the tolerance."""
    with _sink_of(case, kinetics, level, job) as sink:
        record = Record(case, sink.gauge, sink.intact, job)
        contrast = kinetics.solid_diffusivity / (kinetics.liquid_diffusivity or np.inf)
        error = 0.0
        for time in case.output.times:
            job.report(_share_done(case, time), f"day {time:.3g}")
            progress = sink.progress_at(kinetics.solid_diffusivity * time, kinetics.layer)
            error = max(error, sink.error_of_sink(progress, kinetics.layer, contrast))
            if error > case.solver.sink_tolerance:
                return None
            field = sink.concentration_at(progress) if job.folder else None
            record.add(time, sink.remains_at(progress), field)
        curve = sink.curve(kinetics.layer) / [kinetics.solid_diffusivity, 1]
        return record.finish(curve, sink.remains_at_loss, method="perfect sink", sink_error=error)


_solves: dict[tuple[object, ...], Sink] = {}


@contextmanager
def _sink_of(case: Degradation, kinetics: Diffusion, level: str, job: Job) -> Iterator[Sink]:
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
            start_petsc()
            from mechanobio.models.degradation.transport import liquid_resistance

            resistance = liquid_resistance(phases)
        saturation, tolerance = case.alloy.saturation_ratio, case.solver.step_tolerance
        solve = Sink(phases, gauge, saturation, tolerance, resistance)
    yield solve
    if shared:
        _solves[key] = solve
        if len(_solves) > _SOLVES_KEPT:
            del _solves[next(iter(_solves))]
