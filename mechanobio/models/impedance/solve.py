"""One run: each driving pair at each instant, and what the electrodes read."""

from collections.abc import Callable

import numpy as np
import xarray as xr
from dolfinx import fem

from mechanobio.core.job import Job
from mechanobio.fem.domain import Domain
from mechanobio.models.impedance import pulse as waveforms
from mechanobio.models.impedance.case import ImpedanceCase
from mechanobio.models.impedance.condensed_system import CondensedSystem
from mechanobio.models.impedance.conduction import AffineTerm, Complex, Pulse, terms_of
from mechanobio.models.impedance.motion import MeshMotion
from mechanobio.models.impedance.output import Solution, ThoraxSimulation
from mechanobio.models.impedance.reduced_basis import ReducedBasis

_MM_IN_A_METRE = 1000
_ENERGY_MARGIN = 0.05  # one cycle of multigrid can underrate an error's energy


def solve(case: ImpedanceCase, level: str, job: Job) -> xr.Dataset:
    body = Domain(lambda: case.mesh(level), job.comm)
    space = body.space(case.named_levels[level].degree)
    admittivity, pulse = case.materials.of_cells(body) / _MM_IN_A_METRE, pulse_of(case, body)
    solution = _solve_all(case, body, space, terms_of(space, admittivity, pulse), job.report)
    simulation = ThoraxSimulation(case, body, space, admittivity, pulse, solution)
    return job.run(simulation, case.times.tolist() if case.heartbeat else None)


def _solve_all(
    case: ImpedanceCase,
    body: Domain,
    space: fem.FunctionSpace,
    terms: list[AffineTerm],
    report: Callable[[float, str], None],
) -> Solution:
    """All instants at once, as they share a subspace. That of the first drive is kept."""
    names = case.electrodes.attached()
    ground, *floating = (body.dofs_on(space, name) for name in names)
    real = sum(matrix * (weights.real + weights.imag)[0] for matrix, weights in terms)
    unknowns = CondensedSystem(space, real, ground, floating)
    shares = np.vstack([np.zeros(len(ground)), unknowns.shares])

    pairs = np.array(
        [[list(map(names.index, pair)) for pair in both] for both in case.electrodes.pairs()]
    )
    drives, instants = list(dict.fromkeys(map(tuple, pairs[:, 0]))), _extremes_first(terms)
    impedance = np.empty((len(terms[0][1]), len(pairs)), complex)
    for index, (source, sink) in enumerate(reversed(drives)):
        driven = (pairs[:, 0] == (source, sink)).all(axis=1)
        # The error is the energy's if it is read at the driving pair, and its root if elsewhere.
        elsewhere = not np.isin(pairs[driven, 1], (source, sink)).all()
        tolerance = _ENERGY_MARGIN * case.solver.tolerance ** (2 if elsewhere else 1)
        basis = ReducedBasis(terms, unknowns, shares[source] - shares[sink])
        for done, instant in enumerate(instants):
            fraction = (index + done / len(instants)) / len(drives)
            report(fraction, f"{names[source]} to {names[sink]}")
            basis.solve(instant, tolerance)
        readings = basis.readings(shares)
        impedance[:, driven] = readings[:, pairs[driven, 1, 0]] - readings[:, pairs[driven, 1, 1]]

    def potential(instant: int) -> Complex:
        return case.electrodes.current * (basis.potential(instant) - readings[instant, sink])

    effort = {"unknowns": unknowns.count, "iterations": unknowns.iterations}
    return Solution(impedance, potential, effort)


def pulse_of(case: ImpedanceCase, body: Domain) -> Pulse | None:
    if not (beat := case.heartbeat):
        return None
    axis = "xyz".index(beat.axis) if beat.axis else int(body.extent_of(beat.lumen).argmax())
    motion = MeshMotion(body, case.lumens(body), axis)
    strains = waveforms.strain(beat, case.times)
    motion.require_room(strains)
    along = waveforms.gain_along_flow(beat, case.times, motion.radius_of(beat.lumen))
    gains = np.outer(along, np.where(np.arange(3) == axis, 1, beat.flow.across))
    return Pulse(motion, body.cells_in([beat.lumen]), axis, strains, gains)


def _extremes_first(terms: list[AffineTerm]) -> list[int]:
    """The distinct instants in farthest-point order, so that later ones need few solves."""
    weights = np.abs(np.column_stack([each for _, each in terms]))
    weights /= np.maximum(np.ptp(weights, axis=0), 1e-9 * weights.max(axis=0) + 1e-300)
    order, gaps = [0], np.full(len(weights), np.inf)
    while (gaps := np.minimum(gaps, np.linalg.norm(weights - weights[order[-1]], axis=1))).any():
        order.append(int(gaps.argmax()))
    return order
