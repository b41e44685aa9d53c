"""The deformed body, coloured by growth, beside its mean growth."""

from pathlib import Path

import numpy as np

from mechanobio.geometry.body_picture import BodyPicture
from mechanobio.geometry.snapshot import Snapshot

_VIEW = (-115, 20)  # into an octant, with its cut faces in view


def draw(path: Path, body: Snapshot, title: str, curve: list[tuple[float, float]]) -> None:
    growth = body.in_cells["growth"]
    faces, owners = body.outer_faces(np.ones(len(body.cells), bool))
    picture = BodyPicture(_VIEW, ("volume growth", growth), ("mean growth", curve))
    picture.show(title, (body.points + body.displacement)[faces], growth[owners])
    picture.save(path)
