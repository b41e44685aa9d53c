"""One run: each driving pair at each instant, and what the electrodes read."""

import numpy as np

from mechanobio.core.model import Job, Outcome, simulation
from mechanobio.core.parallel import root_only
from mechanobio.fem.factorisation import freeing_solvers
from mechanobio.fem.named import Distributed
from mechanobio.fem.unknowns import Unknowns
from mechanobio.models.impedance import pulse as waveforms
from mechanobio.models.impedance.conduction import Pulse, Term, terms_of
from mechanobio.models.impedance.model import Impedance
from mechanobio.models.impedance.motion import Motion
from mechanobio.models.impedance.record import dataset
from mechanobio.models.impedance.subspace import Subspace

_MM_IN_A_METRE = 1000
_ENERGY_MARGIN = 0.05  # one cycle of multigrid can underrate an error's energy


@simulation
def simulate(case: Impedance, level: str, job: Job) -> Outcome:
    with freeing_solvers(job.comm):
        return _run(case, level, job)


def _run(case: Impedance, level: str, job: Job) -> Outcome:
    body = Distributed(root_only(job.comm, lambda: case.mesh(level)), job.comm)
    space = body.space(case.named_levels[level].degree)
    admittivity = case.materials.of_cells(body) / _MM_IN_A_METRE
    pulse = pulse_of(case, body)
    terms = terms_of(space, admittivity, pulse)

    names = case.electrodes.attached()
    ground, *floating = (body.dofs_on(space, name) for name in names)
    real = sum(matrix * (weights.real + weights.imag)[0] for matrix, weights in terms)
    unknowns = Unknowns(space, real, ground, floating)
    shares = np.vstack([np.zeros(len(ground)), unknowns.shares])

    pairs = np.array(
        [[list(map(names.index, pair)) for pair in both] for both in case.electrodes.pairs()]
    )
    drives, instants = list(dict.fromkeys(map(tuple, pairs[:, 0]))), _extremes_first(terms)
    impedance = np.empty((len(terms[0][1]), len(pairs)), complex)
    files = None
    for index, (source, sink) in enumerate(drives):
        driven = (pairs[:, 0] == (source, sink)).all(axis=1)
        # Read at the driving pair, the error is the energy. Read elsewhere, it is its root.
        elsewhere = not np.isin(pairs[driven, 1], (source, sink)).all()
        tolerance = _ENERGY_MARGIN * case.solver.tolerance ** (2 if elsewhere else 1)
        subspace = Subspace(terms, unknowns, shares[source] - shares[sink])
        for done, instant in enumerate(instants):
            job.report(
                (index + done / len(instants)) / len(drives), f"{names[source]} to {names[sink]}"
            )
            subspace.solve(instant, tolerance)
        potentials = subspace.readings(shares)
        impedance[:, driven] = (
            potentials[:, pairs[driven, 1, 0]] - potentials[:, pairs[driven, 1, 1]]
        )
        if job.folder and index == 0:
            from mechanobio.models.impedance.files import Files

            files = Files(job.folder, case, body, space, admittivity, pulse)
            for instant, time in enumerate(case.times):
                job.report(1 / len(drives), f"writing the fields at {time:g} s")
                potential = subspace.potential(instant) - potentials[instant, sink]
                files.add(instant, time, case.electrodes.current * potential)

    result = dataset(case, impedance)
    result.attrs.update(unknowns=unknowns.count, iterations=unknowns.iterations)
    if files:
        job.report_drawing()
        files.finish(result)
    return Outcome(result)


def pulse_of(case: Impedance, body: Distributed) -> Pulse | None:
    if not (beat := case.heartbeat):
        return None
    axis = "xyz".index(beat.axis) if beat.axis else int(body.extent_of(beat.lumen).argmax())
    motion = Motion(body, case.lumens(body), axis)
    strains = waveforms.strain(beat, case.times)
    motion.require_room(strains)
    along = waveforms.gain_along_flow(beat, case.times, motion.radius_of(beat.lumen))
    gains = np.outer(along, np.where(np.arange(3) == axis, 1, beat.flow.across))
    return Pulse(motion, body.cells_in([beat.lumen]), axis, strains, gains)


def _extremes_first(terms: list[Term]) -> list[int]:
    """Each distinct instant, the least like those before it first. The others then lie between."""
    weights = np.abs(np.column_stack([each for _, each in terms]))
    weights /= np.maximum(np.ptp(weights, axis=0), 1e-9 * weights.max(axis=0) + 1e-300)
    order, gaps = [0], np.full(len(weights), np.inf)
    while (gaps := np.minimum(gaps, np.linalg.norm(weights - weights[order[-1]], axis=1))).any():
        order.append(int(gaps.argmax()))
    return order
