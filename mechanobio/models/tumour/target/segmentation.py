"""Bright cells on a dark, uneven and noisy background. Lengths are in pixels."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.measure import block_reduce
from skimage.restoration import inpaint_biharmonic
from skimage.segmentation import clear_border
from skimage.transform import resize
from skimage.util import view_as_blocks

from mechanobio.core.arrays import Mask

type Plane = NDArray[np.float32]
type Centres = NDArray[np.intp]
"""A row and a column for each."""

_INNER, _OUTER = 0.22, 0.4  # the widths of the two Gaussians, in diameters
_SIGNIFICANT = 7.0  # standard deviations of the noise
_FAINTEST = 0.12  # of a bright cell's response
_CLOSEST = 0.55  # diameters between centres
_ELONGATED = 0.35  # the ratio of a peak's curvatures, as in Lowe's test for an edge
_MOST_ON_LINES = 0.2
_SAMPLE = 512  # the side of the square in which diameters are tried
_BACKGROUND_TILES = 32  # along a side
_ENOUGH_TILES = 200
_COARSEST_NOISE = 15  # times the response to white noise of the same grain


def despeckled(plane: Plane) -> tuple[Plane, float]:
    """With no pixel brighter than all its neighbours, and how much the speckle stood out."""
    around = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], bool)
    even = np.minimum(plane, ndimage.maximum_filter(plane, footprint=around, mode="mirror"))
    return even, float(np.quantile((plane - even)[::2, ::2], 0.99))


def likeliest_diameter(plane: Plane, diameters: Sequence[float], grain: float) -> float:
    """The one at which the most cells respond best, by Lindeberg's selection of scale."""
    coarse = block_reduce(plane, _SAMPLE // 8, np.std, cval=float(np.median(plane[::8, ::8])))
    busiest = np.unravel_index(ndimage.uniform_filter(coarse, 4).argmax(), coarse.shape)
    starts = ((np.array(busiest) - 4) * (_SAMPLE // 8)).clip(0, np.subtract(plane.shape, _SAMPLE))
    sample = plane[tuple(slice(start, start + _SAMPLE) for start in starts.clip(min=0))]
    responses = np.array([_response(sample, diameter) for diameter in diameters])
    peaks = responses == ndimage.maximum_filter(responses, 3, mode="nearest")
    # An edge breaks into more peaks the finer the scale, so each counts by its length.
    votes = [
        diameter * np.square(response[peak & _significant(sample, response, diameter, grain)]).sum()
        for response, peak, diameter in zip(responses, peaks, diameters, strict=True)
    ]
    return diameters[int(np.argmax(votes))] if any(votes) else diameters[len(diameters) // 2]


def find_cells(plane: Plane, diameter: float, grain: float) -> tuple[Centres, Mask, bool]:
    """Their centres, the pixels that they cover, and whether they could be counted.

    `grain` is the least step that matters.
    """
    response = _response(plane, diameter)
    spots = _significant(plane, response, diameter, grain)
    peaks = response == ndimage.maximum_filter(response, 3)
    if not (peaks & spots).any():
        return np.empty((0, 2), np.intp), spots, True
    spots &= response > _FAINTEST * np.quantile(response[peaks & spots], 0.9)
    stained = _stained(plane, spots, peaks & spots, diameter)
    inside = ndimage.minimum_filter(stained, 2 * round(0.15 * diameter) + 1)

    def strongest_first(chosen: Mask) -> Centres:
        return np.argwhere(chosen)[np.argsort(-response[chosen], kind="stable")]

    # A cell among brighter ones has a weak peak. Cells with no seam between them have none,
    # and are placed on a lattice.
    step = max(round(0.45 * diameter), 1)
    lattice = np.zeros_like(inside)
    lattice[::step, ::step] = inside[::step, ::step]
    centres = _spaced(strongest_first(peaks & spots), _CLOSEST * diameter)
    on_lines = np.average(
        _on_lines(plane, response, centres, diameter), weights=response[*centres.T]
    )
    for candidates, spacing in ((peaks & inside & ~spots, 0.7), (lattice, 0.9)):
        points = strongest_first(candidates)
        points = points[KDTree(centres).query(points)[0] > spacing * diameter]
        centres = np.concatenate([centres, _spaced(points, spacing * diameter)])
    return centres, spots | stained, on_lines <= _MOST_ON_LINES


def _on_lines(plane: Plane, response: Plane, centres: Centres, diameter: float) -> Mask:
    """The peaks that are pieces of a ring or a fibre, and not spots or the rim of a sheet."""
    around = sliding_window_view(np.pad(response, 2, "reflect"), (5, 5))[*centres.T]
    hessians = np.array([np.gradient(s, axis=(1, 2)) for s in np.gradient(around, axis=(1, 2))])
    steep, gentle = np.linalg.eigvalsh(hessians[..., 2, 2].transpose(2, 0, 1)).T
    smooth = ndimage.gaussian_filter(plane, 0.15 * diameter)
    narrow, whole = (
        ndimage.white_tophat(smooth, round(diameter)),
        smooth - ndimage.minimum_filter(smooth, round(4 * diameter)),
    )
    return (gentle > _ELONGATED * steep) & (narrow[*centres.T] > 0.4 * whole[*centres.T])


def mean_above_background(
    plane: Plane, centres: Centres, covered: Mask, diameter: float
) -> NDArray[np.float64]:
    """Over each cell, which is the pixels within its radius that are nearest to it."""
    owners = np.zeros(plane.shape, np.int32)
    owners[tuple(centres.T)] = np.arange(1, len(centres) + 1)
    distance, nearest = ndimage.distance_transform_edt(owners == 0, return_indices=True)
    owners = np.where(distance <= diameter / 2, owners[tuple(nearest)], 0)
    clear = (distance > 0.7 * diameter) & ~covered
    signal = plane - _background(plane, clear, diameter)
    return ndimage.mean(signal, owners, np.arange(1, len(centres) + 1)).clip(min=0)


def _response(plane: Plane, diameter: float) -> Plane:
    """A difference of Gaussians, which is blind to a background that varies slowly."""
    inner = ndimage.gaussian_filter(plane, _INNER * diameter)
    return inner - ndimage.gaussian_filter(inner, np.sqrt(_OUTER**2 - _INNER**2) * diameter)


def _significant(plane: Plane, response: Plane, diameter: float, grain: float) -> Mask:
    """Where the response is more than noise or the background's curvature could give."""
    tile = max(min(round(4 * diameter), *plane.shape), 1)
    whole = tuple(slice(size // tile * tile) for size in plane.shape)
    measured = block_reduce(response[whole], tile, np.std)
    finest = block_reduce(ndimage.laplace(plane)[whole], tile, np.std) / np.sqrt(20)
    impulse = np.pad(np.ones((1, 1), np.float32), round(2 * diameter))
    white = finest * np.linalg.norm(_response(impulse, diameter))
    # The quieter tiles measure the noise, unless cells fill them too. Even tiles are margins.
    seen = finest > 0
    if seen.mean() < 0.1:
        seen = np.ones_like(seen)
    quiet = seen & (measured <= np.median(measured[seen]))
    tiles = view_as_blocks(response[whole], (tile, tile))[quiet][:_ENOUGH_TILES]
    # Noise is coarser than white once an image is resampled, but unlike cells it stays normal.
    most = _COARSEST_NOISE if _is_normal(tiles) else 1.5
    noise = min(np.median(measured[quiet]), most * np.quantile(white[seen], 0.25))

    # At the frame, the filter counts mirrored noise twice.
    down, across = (
        np.sqrt(1 + np.exp(-((np.minimum(at, at[::-1]) / (_OUTER * diameter)) ** 2)))
        for at in (np.arange(size, dtype=np.float32) for size in plane.shape)
    )
    least = np.maximum(_SIGNIFICANT * noise, np.maximum(0.005 * np.abs(plane), 0.7 * grain))
    return response > least * down[:, None] * across


def _is_normal(tiles: Plane) -> bool:
    """By skewness and kurtosis."""
    tiles = tiles - tiles.mean(axis=(1, 2), keepdims=True)
    scores = (tiles / (tiles.std(axis=(1, 2), keepdims=True) + 1e-30)).ravel()
    return bool(abs(np.mean(scores**3)) < 0.2 and np.mean(scores**4) > 2.7)


def _spaced(points: Centres, spacing: float) -> Centres:
    """Of two that are too close, the later is dropped."""
    kept = [True] * len(points)
    for earlier, later in sorted(KDTree(points).query_pairs(spacing)):
        kept[later] &= not kept[earlier]
    return points[np.array(kept, bool)]


def _stained(plane: Plane, spots: Mask, centres: Mask, diameter: float) -> Mask:
    """What is well above the background, and is near the spots or enclosed by them."""
    smooth = ndimage.gaussian_filter(plane, 0.15 * diameter)
    relief = smooth - ndimage.minimum_filter(smooth, round(4 * diameter))
    raised = relief > 0.5 * np.median(relief[centres])
    distance = ndimage.distance_transform_edt(~spots).astype(np.float32) / diameter

    # A region without spots is a sheet of cells if it is as bright as the spots along its rim.
    sheets = np.zeros_like(spots)
    for gap in (0.3, 1.0):
        regions, count = ndimage.label(distance > gap)
        rims = (regions > 0) & (distance < gap + 0.5)
        votes = np.bincount(regions[rims], raised[rims] - 0.4, count + 1)
        sheets |= (votes > 0)[regions]
    # What the cells enclose may be dim cells, so it does not tell the background.
    outside = (distance > 1) & ~clear_border(distance > 1) & ~sheets
    clear = outside if outside.mean() > 0.2 else (distance > 0.6) & ~sheets
    height = smooth - _background(smooth, clear & ~raised, diameter)
    return (height > 0.4 * np.median(height[centres])) & (raised | ~outside)


def _background(plane: Plane, clear: Mask, diameter: float) -> Plane:
    """The medians of tiles away from the cells, continued smoothly beneath them."""
    counts = [int(np.clip(size / (2 * diameter), 1, _BACKGROUND_TILES)) for size in plane.shape]
    tiles = np.arange(1, np.prod(counts) + 1).reshape(counts)
    stride = (slice(None, None, max(min(plane.shape) // 300, 1)),) * 2
    sample, clear = plane[stride], clear[stride]
    owners = resize(tiles, sample.shape, order=0)
    known = ndimage.mean(clear, owners, tiles) > 0.25
    if known.mean() < 0.1:  # the cells fill the frame
        return np.full_like(plane, np.quantile(sample, 0.01))
    medians = np.zeros(counts)
    medians[known] = ndimage.median(sample[clear], owners[clear], tiles[known])
    smooth = medians if known.all() else inpaint_biharmonic(medians, ~known)
    return resize(smooth.astype(np.float32), plane.shape, order=1, mode="edge")
