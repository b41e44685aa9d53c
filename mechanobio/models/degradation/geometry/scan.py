"""The metal in a micro-CT scan."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import product
from math import prod
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mechanobio.core.arrays import Array, Mask
from mechanobio.core.cache import compiled
from mechanobio.core.memory import usable_memory
from mechanobio.geometry.files import errors_named_after
from mechanobio.geometry.stack import Slice, Stack, open_stack
from mechanobio.models.degradation.geometry.pieces import drop_specks
from mechanobio.models.degradation.geometry.threshold import automatic_threshold
from mechanobio.models.degradation.geometry.voxel_area import exposed_area

BYTES_A_VOXEL = 2
"""The whole mask and its cropped copy."""

_ON_FACE = 1e-6  # of a voxel


class Scan:
    """A solid made of voxels. `threshold` is None for a mask that needed none."""

    def __init__(self, mask: Mask, voxel: Array, threshold: float | None) -> None:
        """The axes of `mask` run z, y, x, as in the file, and those of `voxel` x, y, z."""
        box = _bounding_box(mask)
        self._mask = mask[*map(slice, *box)].copy()
        self._dimensions = 2 if len(mask) == 1 else 3
        self._voxel = voxel[: self._dimensions]
        self.bounds = box[:, ::-1][:, : self._dimensions] * self._voxel
        self.threshold = threshold

    @cached_property
    def area(self) -> float:
        return exposed_area(self._mask, self._voxel[::-1])

    def contains(self, lines: Sequence[Array]) -> Mask:
        """Of the nodes that lie on a face between voxels, half take the voxel on each side."""
        places = [
            (line - low) / size
            for line, low, size in zip(lines, self.bounds[0], self._voxel, strict=True)
        ]
        x, y, z = [*places, np.array([0.5])][:3]
        return _look_up(self._mask, x, y, z).reshape([place.size for place in places])


def read_scan(path: Path, voxel: Sequence[float], threshold: float | None) -> Scan:
    """Raises `ValueError`, starting with the path, for a file that shows no solid beyond doubt."""
    with errors_named_after(path), open_stack(path) as stack:
        sizes = _voxel_sizes(voxel, stack)
        _check_memory(stack)
        if threshold is not None:
            return Scan(_brighter(stack, threshold), sizes, threshold)
        threshold, is_mask = automatic_threshold(stack)
        mask = _brighter(stack, threshold)
        if _fills_corners(mask):
            del mask
            mask = _darker(stack, threshold)
        return Scan(mask, sizes, None if is_mask else threshold)


def _voxel_sizes(voxel: Sequence[float], stack: Stack) -> Array:
    if len(voxel) not in (1, 3) and (len(voxel), stack.shape[0]) != (2, 1):
        raise ValueError(f"`voxel` needs one size, or one for each axis, not {len(voxel)}")
    if not all(0 < size < np.inf for size in voxel):
        raise ValueError("`voxel` has to be positive")
    return np.resize(np.array(voxel, float), 3)


def _check_memory(stack: Stack) -> None:
    needed, memory = BYTES_A_VOXEL * prod(stack.shape), usable_memory()
    if needed > memory:
        raise ValueError(
            f"its {' by '.join(map(str, stack.shape[::-1]))} voxels need {needed / 1e9:.3g} GB, "
            f"and this job may use {memory / 1e9:.3g} GB; crop the scan or bin its voxels"
        )


def _where(stack: Stack, is_metal: Callable[[Slice], Mask]) -> Mask:
    mask = np.empty(stack.shape, bool)
    for z, image in enumerate(stack):
        mask[z] = is_metal(image)
    return mask


def _brighter(stack: Stack, threshold: float) -> Mask:
    mask = _where(stack, lambda image: image > threshold)
    if mask.all() or not mask.any():
        which = "every" if mask.any() else "no"
        raise ValueError(f"the image shows nothing: {which} voxel is above {threshold:g}")
    drop_specks(mask)
    return mask


def _darker(stack: Stack, threshold: float) -> Mask:
    """The solid of an inverted image: one piece that the bright phase surrounds."""
    mask = _where(stack, lambda image: image <= threshold)
    pieces = drop_specks(mask)
    long_axes = np.array(mask.shape) > 1
    if pieces > 1 or (_bounding_box(mask) == [(0, 0, 0), mask.shape])[:, long_axes].any():
        raise ValueError(
            "the bright phase fills the image's corners, so either the image is inverted or the "
            "metal is cropped tight; invert the image so that metal is bright, or give "
            f"`threshold` = {threshold:.5g} if it is bright already"
        )
    return mask


def _fills_corners(mask: Mask) -> bool:
    """By most of a few voxels at each, since one alone may be noise."""
    ends = [(slice(n), slice(-n, None)) for n in np.clip(np.array(mask.shape) // 10, 1, 3)]
    return all(mask[corner].mean() > 0.5 for corner in product(*ends))


def _bounding_box(mask: Mask) -> NDArray[np.int64]:
    plan = mask.any(axis=0)
    shadows = (mask.any(axis=(1, 2)), plan.any(axis=1), plan.any(axis=0))
    return np.column_stack([np.flatnonzero(shadow)[[0, -1]] + [0, 1] for shadow in shadows])


@compiled
def _look_up(mask: Mask, x: Array, y: Array, z: Array) -> Mask:
    solid = np.zeros((x.size, y.size, z.size), np.bool_)
    for b in range(y.size):  # z is slowest in the mask and x in the result, so y goes outermost
        for a in range(x.size):
            for c in range(z.size):
                i = _voxel_at(x[a], y[b], z[c])
                j = _voxel_at(y[b], z[c], x[a])
                k = _voxel_at(z[c], x[a], y[b])
                if 0 <= k < mask.shape[0] and 0 <= j < mask.shape[1] and 0 <= i < mask.shape[2]:
                    solid[a, b, c] = mask[k, j, i]
    return solid


@compiled
def _voxel_at(place: float, across: float, up: float) -> int:
    """A tie on a face is broken by position, so the result does not depend on the partition."""
    above = np.floor(place + _ON_FACE)
    if place - above > _ON_FACE:
        return int(above)
    return int(above) - ((0.7548776662 * across + 0.569840291 * up + 0.1) % 1 < 0.5)
