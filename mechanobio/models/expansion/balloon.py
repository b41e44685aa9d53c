"""The balloon: a closed box on a fixed base, in frictionless contact with the skin."""

import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray

from mechanobio.fem.field import Field
from mechanobio.fem.meshes import distribute, share_of
from mechanobio.mechanics.cavity import Cavity
from mechanobio.mechanics.contact import Contact, Obstacle
from mechanobio.mechanics.membrane import Membrane
from mechanobio.models.expansion.expander import Expander
from mechanobio.models.expansion.layout import Layout

_OVERLAP = 0.03  # of the balloon's cell width, so it vanishes with the mesh's other errors
_FIRST_OVERLAP = 0.03  # of the balloon's width


class Balloon:
    def __init__(
        self,
        layout: Layout,
        expander: Expander,
        skin: Field,
        underside: NDArray[np.int64],
        comm: MPI.Comm,
    ) -> None:
        """`underside` lists the nodes of the skin's facets that it may touch."""
        assert expander.wall is not None
        assert expander.height is not None
        self._wall, self._width = expander.wall, expander.footprint.width
        self._skin = skin
        centre = np.tile(layout.centre(expander), (2, 1))
        top, base = layout.under_skin(centre, np.array([0, expander.height]))
        self._up = (top - base) / expander.height
        self._spacing = layout.balloon_spacing(expander)

        bag = layout.bag(expander)
        points = bag.points[share_of(len(bag.points), comm)]
        cells = bag.cells[share_of(len(bag.cells), comm)]
        field = self.field = Field(distribute(comm, points, cells, "quadrilateral"))
        field.fixed[:] = layout.symmetry.on_plane(field.reference)
        field.fixed[bag.on_base[field.node_numbers]] = True

        self.membrane = Membrane(field, self._wall.shear_modulus, self._wall.thickness)
        self.fluid = Cavity(field, self.membrane.dx, self.membrane.normal, apex=base)
        obstacle = Obstacle(field, *bag.control_net())
        hints = bag.control_near(skin.reference[underside].mean(axis=1), obstacle.net)
        self.contact = Contact(skin, underside, obstacle, hints)

    def breach(self) -> NDArray[np.float64] | None:
        """Its highest node at rest, if that is now a cell's width above all of the skin.

        Contact acts at the centres of facets, and a huge fill can force the wall between them.
        """
        (height, node), (skin_height, _) = (
            _summit(each, self._up) for each in (self.field, self._skin)
        )
        return np.array(node) if height > skin_height + self._spacing else None

    def touches(self, other: "Balloon") -> bool:
        """Whether a node of this one is behind the other's wall."""
        mine = np.concatenate(self.field.mesh.comm.allgather(self.field.positions))
        return other.contact.reaches(mine)

    def engage(self, fraction: float) -> None:
        """Set the contact for a fraction of the first fill step. It starts soft and with no offset.

        Contact begins `overlap` early. Under the pressure that is typical of the wall, the skin
        then rests just half the wall's thickness from its mid-surface.
        """
        overlap = max(_OVERLAP * self._spacing, _FIRST_OVERLAP * self._width * (1 - fraction))
        typical_pressure = self._wall.shear_modulus * self._wall.thickness / self._width
        self.contact.stiffness = typical_pressure / overlap**2
        self.contact.clearance = self._wall.thickness / 2 * min(2 * fraction, 1) + overlap


def _summit(field: Field, up: NDArray[np.float64]) -> tuple[float, list[float]]:
    heights = field.positions @ up
    highest = (
        (heights.max(), field.reference[heights.argmax()].tolist())
        if heights.size
        else (-np.inf, [])
    )
    return field.mesh.comm.allreduce(highest, MPI.MAX)
