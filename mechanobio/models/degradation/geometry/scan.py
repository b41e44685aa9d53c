"""The metal in a scan, or one label of a segmentation."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mechanobio.core.arrays import Array, Mask
from mechanobio.core.cache import compiled
from mechanobio.core.reading import errors_named_after, report_reading
from mechanobio.core.text import extents, listing
from mechanobio.geometry.images.scan_files import open_scan
from mechanobio.geometry.images.stack import Slice, Stack, check_memory
from mechanobio.models.degradation.geometry.pieces import drop_specks
from mechanobio.models.degradation.geometry.threshold import automatic_threshold
from mechanobio.models.degradation.geometry.voxel_area import exposed_area

_ALIKE = 0.01  # a size as typed, and as the file states it
_ON_FACE = 1e-6  # of a voxel


class Scan:
    """A solid made of voxels. `threshold` is None for a mask that needed none."""

    def __init__(self, mask: Mask, voxel: Array, corner: Array, threshold: float | None) -> None:
        """The axes of `mask` run z, y, x, as in the file, and those of `voxel` x, y, z."""
        box = _bounding_box(mask)
        self._mask = mask[*map(slice, *box)].copy()
        self._dimensions = 2 if len(mask) == 1 else 3
        self._voxel = voxel[: self._dimensions]
        self.bounds = (box[:, ::-1] + corner)[:, : self._dimensions] * self._voxel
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


def read_scan(
    path: Path,
    voxel: Sequence[float] | None = None,
    threshold: float | None = None,
    *,
    label: Sequence[int] = (),
    series: int | None = None,
    override_voxel: bool = False,
) -> Scan:
    """Raises `ValueError`, starting with the path, for a file that shows no solid beyond doubt."""
    with errors_named_after(path), open_scan(path, series) as stack:
        sizes = _voxel_sizes(voxel, stack, override_voxel)
        check_memory(stack.shape)
        if label:
            mask, rule = (
                _where(stack, lambda image: np.isin(image, label)),
                listing(map(str, label), "of label"),
            )
            if not mask.any():
                raise ValueError(f"no voxel is {rule}")
        elif not stack.has_polarity:
            air = _fills_corners(mask := _brighter(stack, 0.5))
            mask, rule, threshold = np.logical_xor(mask, air, out=mask), f"of label {1 - air}", None
        elif threshold is not None:
            mask, rule = _brighter(stack, threshold), f"above {threshold:g}"
        else:
            mask, rule, threshold = _unaided(stack)
    before = np.count_nonzero(mask)
    drop_specks(mask)
    after, scan = np.count_nonzero(mask), Scan(mask, sizes, stack.corner, threshold)
    each = " by ".join(f"{1000 * size:.4g}" for size in sizes[: len(scan.bounds.T)])
    taken = f"the {after:,} voxels {rule}, each {each} um, across {extents(scan.bounds)}"
    specks = f"{before - after:,} voxels in specks" * bool(before - after)
    report_reading(path, [taken], [f"{mask.size - before:,} other voxels", specks, *stack.left])
    return scan


def _voxel_sizes(voxel: Sequence[float] | None, stack: Stack, override: bool) -> Array:
    stated = stack.voxel[: 2 if stack.shape[0] == 1 else 3]
    written = ", ".join(
        '"? um"' if np.isnan(size) else f'"{1000 * size:.6g} um"' for size in stated
    )
    if voxel is None:
        if np.isnan(stated).any():
            raise ValueError(f"it does not state its voxels' size; complete `voxel = [{written}]`")
        return np.resize(stated, 3)
    if len(voxel) not in (1, 3, len(stated)):
        raise ValueError(f"`voxel` needs one size, or one for each axis, not {len(voxel)}")
    sizes = np.resize(np.array(voxel, float), 3)
    if not override and (np.abs(sizes[: len(stated)] / stated - 1) > _ALIKE).any():
        raise ValueError(
            f"`voxel` contradicts the file, which states [{written}]; leave it out, or add "
            "`override_voxel = true` if the file is wrong"
        )
    return sizes


def _unaided(stack: Stack) -> tuple[Mask, str, float | None]:
    """With the rule in words, and the threshold unless the image is a mask."""
    threshold, is_mask = automatic_threshold(stack)
    mask, side = _brighter(stack, threshold), "above"
    if _fills_corners(mask):
        del mask
        mask, side = _darker(stack, threshold), "below"
    return mask, f"{side} {threshold:.5g}", None if is_mask else threshold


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
