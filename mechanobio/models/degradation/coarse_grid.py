"""The coarse half of the preconditioner: Fick's law on blocks of nodes, by sine transforms.

Below a horizon the nonlocal operator is nearly its diagonal, so two levels are enough. Every rank
solves the whole coarse problem, which makes the iterations the same on any number of ranks.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from mechanobio.core.arrays import Array
from mechanobio.core.cache import compiled
from mechanobio.core.parallel import total
from mechanobio.models.degradation.phases import Phases


class CoarseGridCorrection:
    def __init__(self, phases: Phases) -> None:
        slab, stencil = phases.slab, phases.stencil
        self._comm, self._total_weight = phases.comm, stencil.total
        nodes = np.array(slab.lattice.shape)
        fewest = -(-nodes // (stencil.reach + 1))
        self._shape = tuple(map(min, map(fft.next_fast_len, fewest, [True] * 3), nodes))
        self._nodes_in_block = float(np.prod(nodes / self._shape))

        places = np.ix_(np.array(slab.planes, dtype=int), *map(np.arange, nodes[1:]))
        self.labels = np.zeros(slab.shape, np.uint32)
        """The block of each node."""
        self.labels[slab.own] = np.ravel_multi_index(
            [at * blocks // n for at, blocks, n in zip(places, self._shape, nodes, strict=True)],
            self._shape,
        )
        # The weight of the bonds that cross a block's face, for each node in the block.
        crossing = stencil.weights @ np.maximum(stencil.steps, 0) * self._shape / nodes
        angles = np.ix_(*(np.pi * np.arange(1, count + 1) / count for count in self._shape))
        self._eigenvalues = sum(
            weight * (2 - 2 * np.cos(angle)) for weight, angle in zip(crossing, angles, strict=True)
        )

    def conduct(self, storage: float, conductance: float) -> None:
        by_jacobi = 1 / (storage + conductance * self._total_weight)
        gains = 1 / (storage + conductance * self._eigenvalues) - by_jacobi
        self._gains = np.maximum(gains, 0) / self._nodes_in_block

    def correction(self, block_of: NDArray[np.uint32], residual: Array) -> Array:
        """For each block."""
        sums = total(self._comm, _sum_by_block(block_of, residual, self._gains.size))
        modes = fft.dstn(sums.reshape(self._shape), norm="ortho", overwrite_x=True)
        return fft.idstn(self._gains * modes, norm="ortho", overwrite_x=True).ravel()


@compiled
def _sum_by_block(block_of: NDArray[np.uint32], values: Array, blocks: int) -> Array:
    sums = np.zeros(blocks)
    for node in range(len(values)):
        sums[block_of[node]] += values[node]
    return sums
