"""One run: each driving pair at each instant, and what the electrodes read."""

import numpy as np
import xarray as xr

from mechanobio.core.model import Job
from mechanobio.core.results import label
from mechanobio.core.threads import one_thread
from mechanobio.fem.factorisation import freeing_solvers
from mechanobio.fem.named import Distributed
from mechanobio.fem.unknowns import Array, Unknowns
from mechanobio.models.impedance import pulse as waveforms
from mechanobio.models.impedance.conduction import Complex, Pulse, Term, terms_of
from mechanobio.models.impedance.model import Impedance
from mechanobio.models.impedance.motion import Motion
from mechanobio.models.impedance.subspace import Subspace

_MM_IN_A_METRE = 1000
_ENERGY_MARGIN = 0.05  # one cycle of multigrid can underrate an error's energy
_LABELS = {
    "time": ("s", "time"),
    "resistance": ("ohm", "resistance"),
    "reactance": ("ohm", "reactance"),
    "admittance": ("S", "magnitude of the admittance"),
    "voltage": ("mV", "amplitude of the voltage"),
    "impedance_change": ("ohm", "magnitude of the impedance, less its mean over the times"),
}


def simulate(case: Impedance, level: str, job: Job) -> xr.Dataset:
    with one_thread(), freeing_solvers(job.comm):
        return _simulate(case, level, job)


def _simulate(case: Impedance, level: str, job: Job) -> xr.Dataset:
    body = Distributed(case.mesh(level), job.comm)
    space = body.space(case.named_levels[level].degree)
    admittivity = case.materials.of_cells(body.whole)[body.cells] / _MM_IN_A_METRE
    pulse = pulse_of(case, body)
    terms = terms_of(space, admittivity, pulse)

    names = case.electrodes.attached()
    ground, *floating = (body.dofs_on(space, body.whole.surfaces[name]) for name in names)
    real = sum(matrix * (weights.real + weights.imag)[0] for matrix, weights in terms)
    unknowns = Unknowns(space, real, ground, floating)
    shares = np.vstack([np.zeros(len(ground)), unknowns.shares])

    pairs = np.array(
        [[list(map(names.index, pair)) for pair in both] for both in case.electrodes.pairs()]
    )
    drives, instants = list(dict.fromkeys(map(tuple, pairs[:, 0]))), _extremes_first(terms)
    impedance = np.empty((len(terms[0][1]), len(pairs)), complex)
    fields = None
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
            from mechanobio.models.impedance.files import Files  # loads the mesh writer

            fields = Files(job.folder, case, body, space, admittivity, pulse)
            for instant, time in enumerate(case.times):
                potential = subspace.potential(instant) - potentials[instant, sink]
                fields.add(instant, time, case.electrodes.current * potential)

    result = _labelled(case, impedance)
    result.attrs.update(unknowns=unknowns.count, iterations=unknowns.iterations)
    if fields:
        fields.finish(result)
    return result


def pulse_of(case: Impedance, body: Distributed) -> Pulse | None:
    if not (beat := case.heartbeat):
        return None
    lumen = body.whole.points[body.whole.cells[body.whole.regions[beat.lumen]]]
    axis = "xyz".index(beat.axis) if beat.axis else int(np.ptp(lumen, axis=(0, 1)).argmax())
    motion = Motion(body, case.lumens(body.whole), axis)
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


def _labelled(case: Impedance, impedance: Complex) -> xr.Dataset:
    size: Array = np.abs(impedance)
    variables = {
        "resistance": impedance.real,
        "reactance": impedance.imag,
        "admittance": 1 / np.maximum(size, np.finfo(float).tiny),
        "voltage": case.electrodes.current * size,
        **({"impedance_change": size - size.mean(axis=0)} if case.heartbeat else {}),
    }
    result = xr.Dataset(
        {name: (("time", "measurement"), values) for name, values in variables.items()},
        coords={"time": case.times, "measurement": list(case.electrodes.measurements) or [""]},
    )
    absent = {"time": not case.heartbeat, "measurement": not case.electrodes.measurements}
    return label(result.squeeze([name for name in absent if absent[name]], drop=True), _LABELS)
