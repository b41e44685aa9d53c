"""The area of the smooth surface that a voxel mask approximates.

Each face of a voxel counts by the cosine between it and the smoothed surface. Smoothing rounds
sharp edges off, and loses area in proportion to its width, so two widths are extrapolated to none.
"""

from collections.abc import Iterator

import numpy as np

from mechanobio.core.arrays import Array, Mask
from mechanobio.core.cache import compiled
from mechanobio.models.degradation.geometry.pieces import outside

_NARROW, _WIDE = 1.75, 3.0  # standard deviations in voxels; less would leave the steps showing
_FACES_SAMPLED = 60_000


def exposed_area(mask: Mask, voxel: Array) -> float:
    """Axes run z, y, x in both. A `voxel` with no z gives the perimeter of the one slice."""
    flat = voxel.size == 2
    voxel = np.append(1.0, voxel)[-3:]
    liquid = outside(np.pad(mask, [(0, 0) if flat else (1, 1), (1, 1), (1, 1)]))
    axes = range(flat, 3)
    total = sum(np.count_nonzero(faces) for axis in axes for faces in _faces(liquid, axis))
    share = min(_FACES_SAMPLED / total, 1.0)
    random = np.random.default_rng(0)

    area = 0.0
    for axis in axes:
        count, sampled = 0, []
        for z, faces in enumerate(_faces(liquid, axis)):
            places = np.flatnonzero(faces)
            count += places.size
            y, x = np.divmod(places[random.random(places.size) < share], faces.shape[1])
            sampled.append(np.column_stack([np.full_like(y, z), y, x]))
        centres = np.vstack(sampled) + np.eye(3)[axis] / 2
        if centres.size:
            narrow, wide = (_cosine(liquid, centres, w, voxel, axis) for w in (_NARROW, _WIDE))
            cosine = (_WIDE * narrow - _NARROW * wide) / (_WIDE - _NARROW)
            area += count * cosine * voxel.prod() / voxel[axis]
    return float(area)


def _faces(liquid: Mask, axis: int) -> Iterator[Mask]:
    """Slice by slice, the voxels that differ from the next along the axis."""
    for z in range(len(liquid) - (axis == 0)):
        yield liquid[z] != liquid[z + 1] if axis == 0 else np.diff(liquid[z], axis=axis - 1)


def _cosine(liquid: Mask, centres: Array, width: float, voxel: Array, axis: int) -> float:
    """The mean over the faces at `centres`."""
    gradients = _gradients(liquid, centres, width) / voxel
    gradients[:, axis] = np.abs(gradients[:, axis]) + 1e-9 / voxel[axis]  # if all sides cancel
    return float(np.mean(gradients[:, axis] / np.linalg.norm(gradients, axis=1)))


@compiled
def _gradients(liquid: Mask, centres: Array, width: float) -> Array:
    """Of the solid under a Gaussian blur, up to a factor."""
    reach = np.ceil(3 * width)
    bell = np.exp(-((np.arange(2 * reach + 1) / 2 / width) ** 2) / 2)  # by half voxels
    gradients = np.zeros_like(centres)
    # Summing along z and y first leaves rows along x, which the processor adds several at a time.
    mass, along_z, along_y = np.empty(len(bell)), np.empty(len(bell)), np.empty(len(bell))
    for n in range(len(centres)):
        z, y, x = centres[n]
        across = _window(x, reach, liquid.shape[2])
        mass[:], along_z[:], along_y[:] = 0.0, 0.0, 0.0
        for k in _window(z, reach, liquid.shape[0]):
            for j in _window(y, reach, liquid.shape[1]):
                row = liquid[k, j, across.start : across.stop]
                weight = bell[int(2 * abs(k - z))] * bell[int(2 * abs(j - y))]
                for i in range(len(row)):
                    solid = weight * (1 - row[i])
                    mass[i] += solid
                    along_z[i] += solid * (k - z)
                    along_y[i] += solid * (j - y)
        for i, place in enumerate(across):
            weight = bell[int(2 * abs(place - x))]
            gradients[n, 0] += weight * along_z[i]
            gradients[n, 1] += weight * along_y[i]
            gradients[n, 2] += weight * mass[i] * (place - x)
    return gradients


@compiled
def _window(centre: float, reach: float, size: int) -> range:
    return range(max(int(np.ceil(centre - reach)), 0), min(int(centre + reach) + 1, size))
