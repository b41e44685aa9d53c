"""The surface of a box without its base, and a spline control net that is wrapped over it."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from mechanobio.geometry.symmetry import Symmetry
from mechanobio.models.expansion.geometry.grid import Grid

if TYPE_CHECKING:
    from scipy import sparse  # slow to import, and checking a case needs no net

type Placement = Callable[[NDArray[np.float64]], NDArray[np.float64]]


class BalloonMesh:
    """The top and sides of `box`, bent by `place`.

    The mesh covers the solved part, and the net the whole.
    """

    def __init__(self, box: Grid, symmetry: Symmetry, place: Placement) -> None:
        self._box, self._place = box, place
        self._symmetry = symmetry
        self._part = box.part(symmetry)
        self._grid_nodes, self.cells = np.unique(self._faces(), return_inverse=True)
        in_box = self._part.points(self._grid_nodes)
        self.points = place(in_box)
        self.on_base = in_box[:, 2] == box.lines[2][0]

    def control_net(self) -> tuple[NDArray[np.float64], "sparse.csr_array"]:
        """The net at rest, and the matrix that moves it by the displacements of `points`.

        The top's nodes are the middle of the net. Each ring around them samples the next level
        down the sides, so that one regular net covers the corners too.
        """
        from scipy import sparse

        nx, ny, levels = self._box.cells_along
        i, j = np.meshgrid(
            np.arange(-levels, nx + levels + 1), np.arange(-levels, ny + levels + 1), indexing="ij"
        )
        ring = np.max([-i, i - nx, -j, j - ny, 0 * i], axis=0)
        s, t = (i + ring) * nx / (nx + 2 * ring), (j + ring) * ny / (ny + 2 * ring)
        beyond = (s % 1 + t % 1).ravel()  # on a ring, one of the two is a whole number

        net = np.zeros((ring.size, 3))
        follows = sparse.csr_array((net.size, self.points.size))
        for rounded, weight in ((np.floor, 1 - beyond), (np.ceil, beyond)):
            index = np.array([rounded(s), rounded(t), levels - ring], dtype=np.int64).reshape(3, -1)
            points = np.column_stack(
                [lines[at] for lines, at in zip(self._box.lines, index, strict=True)]
            )
            signs = self._symmetry.signs(points)
            folded = np.where(signs.T < 0, np.array([[nx], [ny], [levels]]) - index, index)
            nodes = np.searchsorted(self._grid_nodes, self._part_numbers()[tuple(folded)])
            columns = (3 * nodes[:, None] + np.arange(3)).ravel()
            entries = (weight[:, None] * signs).ravel()
            follows += sparse.csr_array(
                (entries, (np.arange(net.size), columns)), shape=follows.shape
            )
            net += weight[:, None] * self._place(points)
        return net.reshape(*ring.shape, 3), follows

    def control_near(
        self, points: NDArray[np.float64], net: NDArray[np.float64]
    ) -> NDArray[np.int64]:
        """The row and column of the top's control point that is nearest to each point."""
        from scipy.spatial import KDTree

        levels = self._box.cells_along[2]
        top = net[levels:-levels, levels:-levels]
        nearest = KDTree(top.reshape(-1, 3)).query(points)[1]
        return np.column_stack(np.unravel_index(nearest, top.shape[:2])) + levels

    def _part_numbers(self) -> NDArray[np.int64]:
        return np.arange(self._part.node_count).reshape([lines.size for lines in self._part.lines])

    def _faces(self) -> NDArray[np.int64]:
        """Quadrilaterals whose first edge crossed with their second points outward."""
        nodes = self._part_numbers()
        sides = [nodes[:, :, -1], nodes[0].T, nodes[:, 0]]
        if 0 not in self._symmetry.planes:
            sides.append(nodes[-1])
        if 1 not in self._symmetry.planes:
            sides.append(nodes[:, -1].T)
        quads = [np.stack([s[:-1, :-1], s[1:, :-1], s[:-1, 1:], s[1:, 1:]], axis=-1) for s in sides]
        return np.concatenate([quad.reshape(-1, 4) for quad in quads])
