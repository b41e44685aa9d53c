"""A closed surface, split into closed shells that each enclose a volume."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from mechanobio.core.arrays import Indices
from mechanobio.core.rows import distinct_rows
from mechanobio.geometry.connectivity import connected_components
from mechanobio.geometry.surface import Surface


@dataclass(frozen=True)
class Shells:
    """A point is in a shell when the shell's winding number there has any of its `bits` set."""

    surface: Surface
    shell_of: Indices
    """For each triangle."""
    weights: Indices
    """How many times each triangle counts. It is negative for one that has to be turned over."""
    bits: Indices
    """For each shell: all, or only the lowest where its sides cannot be told apart."""


def closed_shells(surface: Surface) -> Shells:
    """Raises `ValueError` for an open surface.

    A patch reaches as far as edges have exactly two triangles. One that is closed is a shell.
    The others are where bodies touch, and make a shell together with those that they meet.
    """
    first, copy_of = distinct_rows(np.sort(surface.triangles, axis=1))
    distinct = Surface(surface.points, surface.triangles[first])
    directions = _edge_directions(distinct.triangles)
    patch_of, turn = _oriented_patches(distinct.edges[1], directions)
    rims = sparse.coo_array(
        ((turn[:, None] * directions).ravel(), (distinct.edges[1].ravel(), patch_of.repeat(3)))
    ).tocsr()
    rims.eliminate_zeros()
    edges, patches = rims.nonzero()
    count = rims.shape[1]
    shell_of = connected_components(count + rims.shape[0], patches, count + edges)[:count]

    # A wall between two bodies is in the file twice, and cancels. Stray copies count for nothing.
    layers = np.full(count, len(copy_of))
    np.minimum.at(layers, patch_of, np.bincount(copy_of))
    layers[np.bincount(patches, minlength=count) == 0] = 1
    facing = _edge_directions(surface.triangles).sum(axis=1)
    forward = facing == (turn * directions.sum(axis=1))[copy_of]
    share = np.bincount(patch_of[copy_of], forward) / np.bincount(patch_of[copy_of])
    weights = 2 * np.rint(layers * share).astype(np.int64) - layers

    unmatched = rims @ weights
    _check_closed(distinct, unmatched % 2 == 1)
    bits = np.full(shell_of.max() + 1, -1)
    bits[shell_of[patches[unmatched[edges] != 0]]] = 1
    weights = turn * (weights & bits[shell_of])[patch_of]
    kept = weights != 0
    _check_volume(surface, kept)
    outline = Surface(surface.points, distinct.triangles[kept])
    return Shells(outline, shell_of[patch_of[kept]], weights[kept], bits)


def _edge_directions(triangles: Indices) -> Indices:
    return np.sign(np.roll(triangles, -1, axis=1) - triangles)


def _oriented_patches(edge_of: Indices, directions: Indices) -> tuple[Indices, Indices]:
    """The patch of each triangle, and -1 for those to turn so that all of a patch face alike."""
    count, edges = len(edge_of), edge_of.ravel()
    order = np.argsort(edges, kind="stable")
    one, other = order[np.bincount(edges)[edges[order]] == 2].reshape(-1, 2).T
    # Link the fronts and backs of triangles. Two that run along their edge the same way disagree.
    disagree = directions.ravel()[one] == directions.ravel()[other]
    front, back = connected_components(
        2 * count,
        np.append(one // 3, one // 3 + count),
        np.append(other // 3 + count * disagree, other // 3 + count * ~disagree),
    ).reshape(2, count)
    patch_of = np.unique(np.minimum(front, back), return_inverse=True)[1]
    return patch_of, np.where(front <= back, 1, -1)


def _check_closed(surface: Surface, is_open: NDArray[np.bool_]) -> None:
    if is_open.any():
        x, y, z = surface.points[surface.edges[0][is_open.argmax()]].mean(axis=0)
        raise ValueError(
            f"the surface is not closed: it has {is_open.sum():,} open edges, one of them at "
            f"({x:.6g}, {y:.6g}, {z:.6g}) mm"
        )


def _check_volume(surface: Surface, kept: NDArray[np.bool_]) -> None:
    thinnest = np.linalg.eigh(np.cov(surface.points.T)).eigenvectors[:, 0]
    if not kept.any() or np.ptp(surface.points @ thinnest) < surface.tolerance:
        raise ValueError("the surface encloses no volume")
