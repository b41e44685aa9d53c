"""What is left of the implant.

The model smears the loss of metal over a layer, where a scan would show a sharp surface. So the
shape that remains is made of the richest nodes, as many as hold the volume that remains.
"""

from collections.abc import Callable
from dataclasses import astuple, dataclass
from math import prod

import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray

from mechanobio.core.arrays import Array
from mechanobio.core.cache import compiled
from mechanobio.core.parallel import total
from mechanobio.geometry.resampling import area_averaging
from mechanobio.models.degradation.geometry.pieces import Pieces
from mechanobio.models.degradation.nodes import NodeSet
from mechanobio.models.degradation.phases import Phases

_GRADES = 2**15


@dataclass(frozen=True)
class Remains:
    volume_loss: float
    solid_nodes: float
    smallest_section: float
    deepest_attack: float
    fill: Array
    """The share of metal in each cell of a coarse grid between the grips."""

    def towards(self, later: "Remains", share: float) -> "Remains":
        pairs = zip(astuple(self), astuple(later), strict=True)
        return Remains(*(first + share * (second - first) for first, second in pairs))


type RemainsAtLoss = Callable[[float], Remains]


class Gauge:
    """Measures the remains. Cross-sections and stiffness are those between two grips."""

    def __init__(self, phases: Phases, saturation: float, grip: float, cells: int) -> None:
        self.phases, self._saturation = phases, saturation
        slab, lattice = phases.slab, phases.slab.lattice
        self._nodes = NodeSet(slab.owned(phases.metal_at_first))
        self._depths = self._nodes.gather(phases.depth)
        self._shares, self._bears_load = slab.zeros(), cells > 0
        self.volume = float(phases.count_at_first * lattice.cell.prod())
        """Of the intact implant."""

        length, *across = lattice.across_body
        gripped = min(round(grip * length), (length - 1) // 2)
        self._between_grips = slice(gripped, length - gripped)
        counts = np.array([length - 2 * gripped, *across])
        size = counts * lattice.cell
        side = (size[counts > 1].prod() / max(cells, 1)) ** (1 / max(int((counts > 1).sum()), 1))
        coarse = np.rint(size / side).astype(int).clip(1, counts)
        self.coarse_cell = size / coarse
        along, *self._averages_across = map(area_averaging, coarse, counts)
        self._average_along = np.pad(along, ((0, 0), (gripped, gripped)))[:, slab.planes_of_body]

    def measure(self, concentration: Array) -> Remains:
        phases, slab = self.phases, self.phases.slab
        loss, shape = self.shape(concentration)
        cell = slab.lattice.cell

        sections = np.zeros(slab.lattice.across_body[0])
        sections[slab.planes_of_body] = shape.sum(axis=(1, 2)) * prod(cell[1:])
        smallest = total(phases.comm, sections)[self._between_grips].min()
        attack = _deepest(
            self._nodes.gather(self._shares), self._depths, slab.lattice.spacing.min()
        )
        rows, columns = self._averages_across
        fill = np.tensordot(self._average_along, rows @ shape @ columns.T, axes=1)
        return Remains(
            loss,
            phases.count,
            smallest,
            float(total(phases.comm, attack, MPI.MAX)),
            total(phases.comm, fill).clip(0, 1)
            * (not self._bears_load or self._joins_grips(shape)),
        )

    def _joins_grips(self, shape: Array) -> bool:
        """Judged node by node, because a coarse cell would bridge a narrow gap."""
        slab = self.phases.slab
        between = range(slab.lattice.across_body[0])[self._between_grips]
        held = np.isin(slab.planes_of_body, between)[:, None, None]
        pieces = Pieces((shape > 0) & held, slab.comm)
        first, last = (pieces.reaching([end]) for end in slab.ends_of(between))
        return bool(first & last)

    def shape(self, concentration: Array) -> tuple[float, Array]:
        """The volume loss, and the share of each node in the bounding box that remains."""
        phases, nodes = self.phases, self._nodes
        grades, counts, lost = _grade(
            nodes.gather(concentration), nodes.gather(phases.metal), self._saturation
        )
        counts, lost = total(phases.comm, counts), float(total(phases.comm, lost))
        worse = phases.count_at_first - np.cumsum(counts)
        kept = 1 - ((lost - worse) / np.maximum(counts, 1)).clip(0, 1)
        nodes.scatter(kept[grades], self._shares)
        return lost / phases.count_at_first, self._shares[phases.slab.body]


@compiled
def _grade(
    concentration: Array, metal: NDArray[np.bool_], saturation: float
) -> tuple[NDArray[np.uint16], Array, float]:
    """Sort nodes into grades by their loss. Returns those, their counts, and the total loss."""
    grades, counts = np.empty(len(metal), np.uint16), np.zeros(_GRADES)
    lost = 0.0
    for node in range(len(metal)):
        loss = min(max((1 - concentration[node]) / (1 - saturation), 0), 1) if metal[node] else 1.0
        # A float's leading bits approximate its logarithm. Log odds resolve both 0 and 1.
        grades[node] = np.float32(loss / (1 - loss)).view(np.uint32) >> 16 & (_GRADES - 1)
        counts[grades[node]] += 1
        lost += loss
    return grades, counts, lost


@compiled
def _deepest(shares: Array, depths: NDArray[np.float32], spacing: float) -> float:
    deepest = 0.0
    for node in range(len(shares)):
        if shares[node] < 1 - 1e-9:
            deepest = max(deepest, depths[node] - shares[node] * spacing)
    return deepest
