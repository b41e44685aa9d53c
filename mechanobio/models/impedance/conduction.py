"""The matrix of div((σ + iωε) grad V) at every instant, as a sum of a few real ones."""

from dataclasses import dataclass
from math import ceil

import numpy as np
from dolfinx import fem
from numpy.polynomial.chebyshev import chebpts2
from numpy.typing import NDArray
from scipy import sparse
from scipy.interpolate import BarycentricInterpolator

from mechanobio.core.arrays import Array, Mask
from mechanobio.models.impedance.diffusion_matrix import DiffusionMatrix
from mechanobio.models.impedance.motion import MeshMotion

type Complex = NDArray[np.complexfloating]
type AffineTerm = tuple[sparse.csr_array, Complex]
"""A matrix, and its weight at each instant."""


@dataclass(frozen=True)
class Pulse:
    """A heartbeat on this rank's cells."""

    motion: MeshMotion
    flowing: Mask
    axis: int
    strains: Array
    gains: Array
    """Of the flowing blood's conductivity: a row for each instant, along x, y and z."""


def terms_of(
    space: fem.FunctionSpace, admittivity: Complex, pulse: Pulse | None
) -> list[AffineTerm]:
    """`admittivity` is of each cell at rest."""
    if pulse is None:
        return _real_and_imaginary(space, np.ones(len(admittivity), bool), admittivity, np.ones(1))
    motion, strains = pulse.motion, pulse.strains
    still = ~motion.lumen & ~motion.yielding
    terms = _real_and_imaginary(space, still, admittivity, np.ones_like(strains))

    # A swollen lumen conducts as before across its axis, and by its area along it.
    along = np.diag(np.arange(3) == pulse.axis)
    stretches = [
        (along, (1 + strains) ** 2, pulse.axis),
        (np.eye(3) - along, np.ones(1), pulse.axis - 1),
    ]
    for cells, flows in ((pulse.flowing, True), (motion.lumen & ~pulse.flowing, False)):
        for value, blood in _by_tissue(space, cells, admittivity):
            terms += [
                (
                    blood.assemble(1, tensor),
                    area * (value + flows * value.real * pulse.gains[:, axis]),
                )
                for tensor, area, axis in stretches
            ]

    # Elsewhere the matrix is a smooth function of the strain, so a few moved meshes give all.
    count = 4 + ceil(12 * np.abs(strains).max())
    shapes = np.unique(strains)
    if len(shapes) > count:
        shapes = np.interp(chebpts2(count), [-1, 1], shapes[[0, -1]])
    shares = np.ones((len(strains), 1))
    if len(shapes) > 1:
        shares = BarycentricInterpolator(shapes, np.eye(len(shapes)), rng=0)(strains)
    for value, tissue in _by_tissue(space, motion.yielding, admittivity):
        for shape, share in zip(shapes, shares.T, strict=True):
            motion.swell(shape)
            terms.append((tissue.assemble(), value * share))
    motion.swell(0)
    return terms


def _real_and_imaginary(
    space: fem.FunctionSpace, cells: Mask, admittivity: Complex, ones: Array
) -> list[AffineTerm]:
    matrix = DiffusionMatrix(space, cells)
    return [
        (matrix.assemble(admittivity.real), ones + 0j),
        (matrix.assemble(admittivity.imag), 1j * ones),
    ]


def _by_tissue(
    space: fem.FunctionSpace, cells: Mask, admittivity: Complex
) -> list[tuple[complex, DiffusionMatrix]]:
    values = np.unique(np.concatenate(space.mesh.comm.allgather(np.unique(admittivity[cells]))))
    return [(value, DiffusionMatrix(space, cells & (admittivity == value))) for value in values]
