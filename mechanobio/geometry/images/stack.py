"""The slices of a scan, whatever its format."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mechanobio.core.arrays import Array
from mechanobio.core.memory import usable_memory

type Slice = NDArray[Any]

BYTES_A_VOXEL = 2
"""A mask of the whole, and its cropped copy."""


@dataclass(frozen=True)
class Stack:
    """Iterating over it gives the slices anew, with the file's own scale on their values."""

    shape: tuple[int, ...]
    """Along z, y and x."""
    read: Callable[[int], Slice]
    voxel: Array
    """In mm along x, y and z. NaN where the file states none."""
    corner: Array = field(default_factory=lambda: np.zeros(3))
    """Of its first voxel, in voxels from the file's origin."""
    left: Sequence[str] = ()
    """What else the file has, in words."""
    has_polarity: bool = True
    """Programs write bits with white as zero whichever value they mean by the solid."""

    def __iter__(self) -> Iterator[Slice]:
        return map(self.read, range(self.shape[0]))


def check_memory(shape: Sequence[int], bytes_to_decode: int = 0) -> None:
    needed, memory = (BYTES_A_VOXEL + bytes_to_decode) * prod(shape), usable_memory()
    if needed > memory:
        raise ValueError(
            f"its {' by '.join(map(str, shape[::-1]))} voxels need {needed / 1e9:.3g} GB, "
            f"and this job may use {memory / 1e9:.3g} GB; crop the scan or bin its voxels"
        )


def choose_series[T](options: Sequence[T], names: Sequence[str], number: int | None) -> T:
    if (number is None and len(options) > 1) or (number or 1) > len(options):
        listed = ", ".join(f"{at} ({name})" for at, name in enumerate(names[:20], 1))
        raise ValueError(f"it holds {len(options)} series; set `series` to one of {listed}")
    return options[(number or 1) - 1]
