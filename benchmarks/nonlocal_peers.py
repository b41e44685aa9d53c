"""The usual ways to solve the degradation model: an assembled matrix, and FFT convolution."""

import numpy as np
from scipy import fft, sparse

from mechanobio.core.arrays import Array, Mask


def assembled(
    metal: Mask, ratio: float, spacing: float, solid: float, liquid: float
) -> sparse.csr_array:
    """The rate of change for each concentration, with pure liquid all round the array.

    `ratio` is the horizon over the spacing. This shares no code with the package.
    """
    reach, dimensions = int(ratio), metal.ndim
    cube = np.argwhere(np.ones([2 * reach + 1] * dimensions)) - reach
    steps = cube[cube.any(axis=1) & (np.linalg.norm(cube, axis=1) <= ratio)]
    lengths = np.linalg.norm(steps, axis=1)
    weights = np.minimum(1, ratio + 0.5 - lengths) / lengths**dimensions
    weights *= 2 / (weights @ steps[:, 0] ** 2) / spacing**2

    numbers = np.pad(np.arange(metal.size).reshape(metal.shape), reach, constant_values=-1)
    padded, diagonal = np.pad(metal, reach), np.zeros(metal.size)
    rows, columns, values = [], [], []
    for step, weight in zip(steps, weights, strict=True):
        there = tuple(
            slice(reach + s, reach + s + n) for s, n in zip(step, metal.shape, strict=True)
        )
        conductance = weight * np.where(metal | padded[there], solid, liquid).ravel()
        diagonal -= conductance
        inside = np.flatnonzero(numbers[there] >= 0)
        rows.append(inside)
        columns.append(numbers[there].ravel()[inside])
        values.append(conductance[inside])
    entries = np.concatenate(values), (np.concatenate(rows), np.concatenate(columns))
    return sparse.csr_array(entries, shape=[metal.size] * 2) + sparse.diags_array(diagonal)


def dissolve_by_fft(
    metal: Mask, spacing: Array, horizon: float, depth_a_step: float, saturation: float, steps: int
) -> list[int]:
    """PeriFast's method on a periodic box. Returns the count of solid nodes after each step."""
    axes = np.ix_(*(fft.fftfreq(n, 1 / (n * h)) for n, h in zip(metal.shape, spacing, strict=True)))
    distance = np.sqrt(sum(axis**2 for axis in axes))
    distance[(distance == 0) | (distance > horizon)] = np.inf
    kernel = fft.rfftn(3 * depth_a_step * spacing.prod() / (np.pi * horizon**3 * distance))
    metal, concentration, counts = metal.copy(), metal.astype(float), []
    for _ in range(steps):
        concentration -= fft.irfftn(kernel * fft.rfftn(~metal), metal.shape)
        metal &= concentration >= saturation
        counts.append(int(np.count_nonzero(metal)))
    return counts
