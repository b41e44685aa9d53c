"""The balloon: a closed box on a fixed base, in frictionless contact with the skin."""

import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray

from mechanobio.fem.field import DisplacementField
from mechanobio.fem.meshes import distribute, share_of
from mechanobio.mechanics.loads.cavity import Cavity
from mechanobio.mechanics.loads.contact import Contact, Obstacle
from mechanobio.mechanics.loads.penalty import Penalty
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
        skin: DisplacementField,
        underside: NDArray[np.int64],
        comm: MPI.Comm,
    ) -> None:
        """`underside` lists the nodes of the skin's facets that it may touch."""
        assert expander.wall is not None
        assert expander.height is not None
        wall, width = expander.wall, expander.footprint.width
        self._skin = skin
        centre = np.tile(layout.centre(expander), (2, 1))
        top, base = layout.under_skin(centre, np.array([0, expander.height]))
        self._up = (top - base) / expander.height
        self._spacing = layout.balloon_spacing(expander)

        mesh = layout.balloon_mesh(expander)
        points = mesh.points[share_of(len(mesh.points), comm)]
        cells = mesh.cells[share_of(len(mesh.cells), comm)]
        field = self.field = DisplacementField(distribute(comm, points, cells, "quadrilateral"))
        field.fixed[:] = layout.symmetry.on_plane(field.reference)
        field.fixed[mesh.on_base[field.node_numbers]] = True

        self.membrane = Membrane(field, wall.shear_modulus, wall.thickness)
        self.fluid = Cavity(
            field,
            self.membrane.dx,
            self.membrane.normal,
            base,
            expander.volume_at_rest,
            layout.symmetry.copies,
        )
        obstacle = Obstacle(field, *mesh.control_net(), offset=wall.thickness / 2)
        hints = mesh.control_near(skin.reference[underside].mean(axis=1), obstacle.net)
        usual_pressure = wall.shear_modulus * wall.thickness / width
        penalty = Penalty(usual_pressure, _OVERLAP * self._spacing, _FIRST_OVERLAP * width)
        self.contact = Contact(skin, underside, obstacle, hints, penalty)

    def breach(self) -> NDArray[np.float64] | None:
        """Its highest node at rest, if that is now a cell's width above all of the skin.

        Contact acts at the centres of facets, and a huge fill can force the wall between them.
        """
        (height, node), (skin_height, _) = (
            _highest_node(each, self._up) for each in (self.field, self._skin)
        )
        return np.array(node) if height > skin_height + self._spacing else None

    def touches(self, other: "Balloon") -> bool:
        """Whether a node of this one is behind the other's wall."""
        mine = np.concatenate(self.field.mesh.comm.allgather(self.field.positions))
        return other.contact.reaches(mine)


def _highest_node(field: DisplacementField, up: NDArray[np.float64]) -> tuple[float, list[float]]:
    heights = field.positions @ up
    highest = (
        (heights.max(), field.reference[heights.argmax()].tolist())
        if heights.size
        else (-np.inf, [])
    )
    return field.mesh.comm.allreduce(highest, MPI.MAX)
